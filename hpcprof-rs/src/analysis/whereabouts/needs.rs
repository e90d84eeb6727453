//! Works out which ranks a thread's call waits for.

use super::members::Member;
use super::spot::{Code, Spot};
use libsampler::profile::{Need, NeedKind};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::rc::Rc;

/// One thing that a call was given to wait for.
#[derive(Clone, Debug, Serialize)]
pub struct Awaited {
    pub kind: Kind,
    /// A message's other end, or the ranks that are not in the collective. `None` if it may be any.
    pub ranks: Option<Rc<[u32]>>,
    pub tag: Option<u32>,
    /// If not, only some of the ranks may be awaited, or none.
    #[serde(skip)]
    pub is_certain: bool,
    /// The other end is in the matching call, or all have joined.
    #[serde(skip)]
    pub is_under_way: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Receive,
    Send,
    Collective,
    Unknown,
}

/// The first rank, stride and size of a group, and the function if that tells the collective.
type Collective<'a> = ([u32; 3], Option<&'a str>);

pub struct Needs<'a> {
    code: Code<'a>,
    members: &'a [Member<'a>],
    /// How many ranks the job has.
    size: u32,
    /// The ranks that are not in each.
    absent: FxHashMap<Collective<'a>, Option<Rc<[u32]>>>,
}

impl<'a> Needs<'a> {
    pub fn new(code: Code<'a>, members: &'a [Member<'a>], size: u32) -> Self {
        let mut needs = Self { code, members, size, absent: FxHashMap::default() };
        let mut present = FxHashMap::<_, Vec<u32>>::default();
        for member in members {
            for spot in member.threads.iter().filter(|it| it.place.state.waits_for_ranks()) {
                for collective in needs.noted(spot).filter_map(|it| needs.collective(spot, it)) {
                    present.entry(collective).or_default().extend(member.owner.rank);
                }
            }
        }
        for (collective @ ([first, stride, size], _), present) in present {
            // Where most of a group is not profiled, a list of those ranks would say nothing.
            let is_known = stride != 0 && size as usize / 4 <= members.len();
            let ranks = (0..size).map_while(|nth| first.checked_add(nth.checked_mul(stride)?));
            let absent = ranks.filter(|rank| present.binary_search(rank).is_err());
            needs.absent.insert(collective, is_known.then(|| absent.collect()));
        }
        needs
    }

    /// The place of a rank among the members.
    pub fn find(&self, rank: u32) -> Option<usize> {
        self.members.binary_search_by_key(&Some(rank), |it| it.owner.rank).ok()
    }

    fn function(&self, spot: &Spot) -> &'a str {
        self.code.tree.name(spot.place.call)
    }

    /// The agent notes nothing for the end of MPI, which all ranks must come to.
    fn noted<'s>(&self, spot: &Spot<'s>) -> impl Iterator<Item = Need> + use<'s> {
        let end =
            Need { kind: NeedKind::CollectiveOfAll.into(), size: self.size, ..Need::default() };
        let end = (self.function(spot) == "MPI_Finalize").then_some(end);
        spot.position.needs.iter().copied().chain(end)
    }

    /// A rank that has posted its part of a collective may be anywhere afterwards.
    fn awaits_requests(&self, spot: &Spot) -> bool {
        spot.position.polling.is_some() || self.function(spot).starts_with("MPI_Wait")
    }

    fn collective(&self, spot: &Spot, need: Need) -> Option<Collective<'a>> {
        let group = match need.size == self.size {
            true => [0, 1, need.size],
            false => [need.peer.unwrap_or(0), need.stride, need.size],
        };
        let function = (!self.awaits_requests(spot)).then(|| self.function(spot));
        matches!(need.kind(), NeedKind::Collective | NeedKind::CollectiveOfAll)
            .then_some((group, function))
    }

    /// Whether the peer waits for the other end of a message of `rank`.
    fn is_matched(&self, rank: Option<u32>, need: Need) -> bool {
        let fits = |other: &Need| {
            let (send, receive) = match (need.kind(), other.kind()) {
                (NeedKind::Send, NeedKind::Receive) => (&need, other),
                (NeedKind::Receive, NeedKind::Send) => (other, &need),
                _ => return false,
            };
            (other.peer.is_none() || other.peer == rank)
                && (receive.tag.is_none() || receive.tag == send.tag)
        };
        let peer = need.peer.and_then(|peer| self.find(peer));
        peer.is_some_and(|it| {
            self.members[it].threads.iter().flat_map(|it| &it.position.needs).any(fits)
        })
    }

    /// Empty unless the thread waits for ranks and its call is known.
    pub fn of(&self, member: &Member, spot: &Spot) -> Vec<Awaited> {
        if !spot.place.state.waits_for_ranks() {
            return Vec::new();
        }
        let is_alone = self.noted(spot).count() == 1 && spot.position.polling.is_none();
        let awaited = |need: Need| {
            if let Some(collective) = self.collective(spot, need) {
                let ranks = self.absent.get(&collective).cloned().flatten();
                let is_of_all = need.kind() == NeedKind::CollectiveOfAll && collective.1.is_some();
                let sees_all = self.members.len() == self.size as usize;
                return Awaited {
                    kind: Kind::Collective,
                    is_certain: is_alone && is_of_all && sees_all,
                    is_under_way: ranks.as_ref().is_some_and(|it| it.is_empty()),
                    ranks,
                    tag: None,
                };
            }
            Awaited {
                kind: match need.kind() {
                    NeedKind::Receive => Kind::Receive,
                    NeedKind::Send => Kind::Send,
                    _ => Kind::Unknown,
                },
                ranks: need.peer.map(|peer| [peer].into()),
                tag: need.tag,
                is_certain: is_alone,
                is_under_way: self.is_matched(member.owner.rank, need),
            }
        };
        self.noted(spot).map(awaited).collect()
    }
}
