//! The phrases for whereabouts, which `now` and the finding of a hang share.

use super::needs::{Awaited, Kind};
use super::{Deadlock, Group, State, Threads, Wait, Whereabout};
use crate::analysis::phrases::{placed, ranks};
use crate::model::describe_numbers;

const MOST_NEEDS_NAMED: usize = 3;
const MOST_LINKS_NAMED: usize = 6;

/// The end of a path, after its nearest caller that has a name: `solve > MPI_Wait (cg.c:88)`.
pub fn with_caller(path: &[String], place: Option<&str>) -> String {
    let Some((last, callers)) = path.split_last() else { return String::new() };
    let calls = match callers.iter().rposition(|name| !name.contains("+0x")) {
        Some(nth) if nth + 1 == callers.len() => format!("{} > {last}", callers[nth]),
        Some(nth) => format!("{} > … > {last}", callers[nth]),
        None => last.clone(),
    };
    placed(&calls, place)
}

impl Group {
    /// `ranks 0-3`, or `process 4711`.
    pub fn who(&self) -> String {
        let pids = || describe_numbers(self.processes.iter().map(|it| it.pid));
        match self.processes.len() {
            _ if !self.ranks.is_empty() => ranks(&self.ranks),
            1 => format!("process {}", pids()),
            _ => format!("processes {}", pids()),
        }
    }
}

impl Threads {
    pub fn who(&self) -> String {
        let noun = if self.numbers.len() == 1 { "thread" } else { "threads" };
        format!("{noun} {}", describe_numbers(self.numbers.iter().copied()))
    }
}

impl Whereabout {
    /// `waiting in fetch > MPI_Recv (halo.c:20) for a message with tag 7 from rank 0`
    pub fn phrase(&self) -> String {
        let place = (!self.path.is_empty())
            .then(|| format!("in {}", with_caller(&self.path, self.place.as_deref())));
        Vec::from_iter([self.doing()].into_iter().chain(place).chain(self.object())).join(" ")
    }

    pub fn doing(&self) -> String {
        match (self.state, &self.polls) {
            (State::Polling, Some(function)) if self.path.last() != Some(function) => {
                return format!("polling with {function}");
            }
            (State::Polling, _) => "polling",
            (State::Unseen, _) => "at an unknown place",
            (State::WaitingForDevice, _) => "waiting for a device",
            (State::Blocked, _) => "blocked",
            (State::Dozing, _) => "mostly blocked",
            (State::Computing, _) => "computing",
            (State::Advancing, _) => "advancing",
            (State::WaitingForLock | State::WaitingForThreads | State::WaitingForRanks, _) => {
                "waiting"
            }
        }
        .into()
    }

    /// Its whole path, and its line.
    pub fn calls(&self) -> String {
        placed(&self.path.join(" > "), self.place.as_deref())
    }

    /// `for a message with tag 7 from rank 0`
    pub fn object(&self) -> Option<String> {
        let holders = describe_numbers(self.lock_holders.iter().copied());
        match (self.state, &self.waits[..]) {
            (State::WaitingForLock, _) => Some(match self.lock_holders.len() {
                0 => "for a lock".into(),
                1 => format!("for an OpenMP lock that thread {holders} holds"),
                _ => format!("for OpenMP locks that threads {holders} hold"),
            }),
            (State::WaitingForThreads, _) => Some("for other threads".into()),
            (_, []) => None,
            (_, [only]) => Some(only.object()),
            (_, [first, ..]) => {
                Some(format!("with {} waiting {}", ranks(&first.ranks), first.object()))
            }
        }
    }
}

impl Wait {
    pub fn object(&self) -> String {
        let named = Vec::from_iter(self.needs.iter().take(MOST_NEEDS_NAMED).map(Awaited::object));
        match self.needs.len() {
            1 => format!("for {}", named[0]),
            count if count == named.len() => format!("for some of: {}", named.join(", ")),
            count => format!("for some of {count} requests, such as {}", named.join(", ")),
        }
    }
}

impl Awaited {
    fn object(&self) -> String {
        let tag = self.tag.map_or("any tag".into(), |tag| format!("tag {tag}"));
        let whom = self.ranks.as_deref().map_or("any rank".into(), ranks);
        match (self.kind, self.ranks.as_deref()) {
            (Kind::Receive, _) => format!("a message with {tag} from {whom}"),
            (Kind::Send, _) => format!("{whom} to receive a message with {tag}"),
            (Kind::Unknown, _) => "an operation that is not known".into(),
            (Kind::Collective, None) => "the other ranks of its communicator".into(),
            (Kind::Collective, Some([])) => "a collective that all its ranks have joined".into(),
            (Kind::Collective, Some(_)) if self.is_certain => format!("{whom} to join"),
            (Kind::Collective, Some([_])) => format!("a collective in which {whom} is not seen"),
            (Kind::Collective, Some(_)) => format!("a collective in which {whom} are not seen"),
        }
    }
}

impl Deadlock {
    /// `rank 2 → 0 → 2`
    pub fn cycle(&self) -> String {
        let (noun, links) = match (&self.ranks[..], &self.threads[..]) {
            (ranks, []) => ("rank".into(), ranks),
            ([rank], threads) => (format!("in rank {rank}, thread"), threads),
            (_, threads) => ("thread".to_string(), threads),
        };
        let mut named = Vec::from_iter(links.iter().take(MOST_LINKS_NAMED).map(u32::to_string));
        named.extend((links.len() > named.len()).then(|| format!("… ({} in all)", links.len())));
        named.extend(links.first().map(u32::to_string));
        format!("{noun} {}", named.join(" → "))
    }
}
