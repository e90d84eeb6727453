//! What the rules have in common: the measurements, and ways to find a place in them.

use super::Finding;
use crate::analysis::calls::{CallId, Costs};
use crate::analysis::communication::{Counted, Site};
use crate::analysis::folding::Activity;
use crate::analysis::phrases::{bytes, count, placed};
use crate::analysis::teams::Team;
use crate::analysis::{Analysis, seconds};
use crate::model::*;
use anyhow::Result;
use std::collections::BTreeMap;

/// A finding needs this share of all working threads' time: a cure for less is lost in the difference
/// between two runs. It also needs ten samples at the first rate.
const LEAST_SHARE: f64 = 0.08;
const LEAST_SECONDS: f64 = 0.08;
/// A callee with this share of its caller's excess is where the excess is.
const EXPLAINS: f64 = 0.7;
/// A call that takes longer than this on average is waiting, rather than paying for the call.
const MOST_SECONDS_A_CALL: f64 = 30e-6;
const MOST_SECONDS_A_BYTE: f64 = 1e-9;
/// One to post it, and one to complete it.
const CALLS_A_MESSAGE: f64 = 2.0;
/// A network of one gigabit, shared by a node's ranks, takes this many times as long.
const SLOWEST_NETWORK: f64 = 100.0;
/// So does memory that is touched for the first time.
const SLOWEST_MEMORY: f64 = 10.0;
/// Up to about this size a message costs the same whatever it holds.
pub const MOST_SMALL_BYTES: u64 = 1024;

pub struct Evidence<'a> {
    pub analysis: &'a Analysis<'a>,
    pub sites: &'a [Site],
    pub kernel: Values,
    /// Without start-up.
    pub idle_blame: Values,
    /// Waiting at OpenMP locks, charged to their holders. It is no part of `idle_blame`.
    pub lock_blame: Values,
    /// The seconds that all working threads had between them.
    capacity: f64,
    /// The same with start-up, and with the time in which all of them slept.
    pub lives: f64,
}

/// The counted calls that one function makes.
pub struct Caller<'a> {
    pub name: &'a str,
    pub seconds: f64,
    /// The site that moves the most messages, or else that has the most calls.
    pub main: &'a Site,
    pub counts: &'a Counted,
    /// The calls of that site's MPI function from all of the caller's sites.
    calls: u64,
}

impl<'a> Evidence<'a> {
    pub fn new(analysis: &'a Analysis<'a>, sites: &'a [Site]) -> Result<Self> {
        let [lock_blame, blame] =
            analysis.folding.split_openmp_locks(&analysis.values_for(Role::IdleBlame)?);
        let counts = |&(context, _): &_| analysis.folding.activity(context) != Activity::StartUp;
        let life = |team: &Team| {
            let processes = team.processes.iter().map(|&id| &analysis.profile.processes[id]);
            let longest = processes.map(|it| it.wall_ns.saturating_sub(it.stopped_ns)).max();
            seconds(longest.unwrap_or(0)) * team.lanes.len() as f64
        };
        Ok(Self {
            analysis,
            sites,
            kernel: analysis.values_for(Role::KernelTime)?,
            idle_blame: blame.iter().filter(counts).collect::<Vec<_>>().into(),
            lock_blame,
            lives: analysis.teams.iter().map(life).sum(),
            capacity: analysis.teams.iter().map(|it| it.elapsed * it.lanes.len() as f64).sum(),
        })
    }

    pub fn matters(&self, seconds: f64) -> bool {
        seconds >= least_stake(self.capacity)
    }

    pub fn share_of_run(&self, seconds: f64) -> f64 {
        crate::analysis::ratio(seconds, self.capacity)
    }

    /// The same, of the time in which threads were blocked too.
    pub fn matters_in_elapsed_time(&self, seconds: f64) -> bool {
        self.matters(seconds) && seconds >= LEAST_SHARE * self.lives
    }

    pub fn costs_of(&self, values: &Values, activity: Activity) -> Costs<'a> {
        let does = |&(context, _): &_| self.analysis.folding.activity(context) == activity;
        self.analysis.tree.costs(values.iter().filter(does))
    }

    /// All metrics of a role, within calls that communicate.
    pub fn communication(&self, role: Role) -> Result<Costs<'a>> {
        let analysis = self.analysis;
        let metrics = analysis.profile.metrics_for(role);
        let values: Vec<Values> = metrics.map(|it| analysis.values(it)).collect::<Result<_>>()?;
        let values = values.iter().flat_map(Values::iter);
        Ok(analysis.tree.costs(values.filter(|it| analysis.folding.activity(it.0).communicates())))
    }

    pub fn bytes_explain(&self, bytes: u64, seconds: f64) -> bool {
        let processes = &self.analysis.profile.processes;
        let is_one_node = processes.windows(2).all(|pair| pair[0].host == pair[1].host);
        seconds
            <= bytes as f64
                * MOST_SECONDS_A_BYTE
                * if is_one_node { SLOWEST_MEMORY } else { SLOWEST_NETWORK }
    }

    /// The innermost calls whose time matters, and that no one callee explains. None lies in another.
    pub fn hot_spots(&self, costs: &Costs) -> Vec<CallId> {
        let (tree, mut spots) = (&self.analysis.tree, Vec::new());
        let time = |call| seconds(costs.inclusive(call).amount);
        let mut pending = vec![CallId::ROOT];
        while let Some(call) = pending.pop() {
            let is_ours = call == CallId::ROOT || !self.analysis.is_system(call);
            let callees =
                Vec::from_iter(tree.children(call).filter(|&it| is_ours && self.matters(time(it))));
            match callees.iter().map(|&it| time(it)).sum::<f64>() >= EXPLAINS * time(call) {
                false if call != CallId::ROOT => spots.push(call),
                _ => pending.extend(callees),
            }
        }
        spots
    }

    pub fn finding(
        &self,
        kind: &'static str,
        seconds: f64,
        call: CallId,
        sentence: String,
    ) -> Finding {
        let context = self.analysis.tree.calls[call].context;
        let context = match self.analysis.is_system(call) {
            true => self
                .analysis
                .context_of_program(context)
                .filter(|&it| it != ContextId::ROOT)
                .or(Some(context)),
            false => Some(context),
        };
        Finding { kind, seconds, sentence, place: self.analysis.place(call), context }
    }

    /// Words for where under a call most of something is, if that is in a callee of the program's.
    pub fn chiefly(&self, outer: CallId, amount: impl Fn(CallId) -> f64) -> String {
        let tree = &self.analysis.tree;
        let largest = |&call: &CallId| {
            let callees = tree.children(call).filter(|&it| !self.analysis.is_system(it));
            callees.max_by(|&a, &b| amount(a).total_cmp(&amount(b)))
        };
        let path = std::iter::successors(largest(&outer), largest);
        let named = || path.clone().filter(|&it| self.analysis.is_named(it));
        let [most, much] = [2.0, 4.0]
            .map(|parts| named().take_while(|&it| parts * amount(it) >= amount(outer)).last());
        match (most, much) {
            (Some(call), _) => format!(", chiefly in {}", tree.name(call)),
            (_, Some(call)) => format!(", much of it in {}", tree.name(call)),
            _ => String::new(),
        }
    }

    /// Words for the phase of the run that a deep call belongs to: its outermost caller that is one.
    pub fn phase(&self, call: CallId) -> String {
        const WHOLE_RUN: f64 = 0.9;
        let (analysis, tree) = (self.analysis, &self.analysis.tree);
        let cpu = tree.costs(analysis.cpu.iter());
        let whole = cpu.inclusive(tree.ancestry(call).last().unwrap_or(call)).amount as f64;
        let is_phase = |&it: &CallId| {
            (cpu.inclusive(it).amount as f64) < WHOLE_RUN * whole && analysis.is_named(it)
        };
        let phase = tree.ancestry(call).skip(2).filter(is_phase).last();
        phase.map_or(String::new(), |it| format!(", under {}", tree.name(it)))
    }

    /// The seconds for which working threads were ready to run but had no CPU.
    pub fn descheduled(&self) -> f64 {
        let lanes = self.analysis.teams.iter().flat_map(|team| &team.lanes);
        lanes.map(|lane| lane.descheduled(self.analysis.profile)).sum()
    }

    /// The deepest call under `outer` that explains why `slow` has more work there than the mean of
    /// `peers` that have `all` between them, and how many times the mean it has in that call.
    pub fn excess(
        &self,
        outer: CallId,
        slow: &Values,
        all: &Values,
        peers: usize,
    ) -> (CallId, f64) {
        let tree = &self.analysis.tree;
        let [slow, all] = [slow, all].map(|values| self.costs_of(values, Activity::Compute));
        let mean = |call| seconds(all.inclusive(call).amount) / peers as f64;
        let excess = |call| seconds(slow.inclusive(call).amount) - mean(call);
        let whole = excess(outer);
        let deeper = |&call: &CallId| {
            let child = tree.children(call).max_by(|&a, &b| excess(a).total_cmp(&excess(b)))?;
            (call == CallId::ROOT || excess(child) >= EXPLAINS * whole).then_some(child)
        };
        let call = std::iter::successors(Some(outer), deeper).last().unwrap_or(outer);
        (call, 1.0 + crate::analysis::ratio(excess(call), mean(call)))
    }

    /// The seconds in communication that neither the calls nor their bytes can have needed.
    pub fn waiting(&self) -> f64 {
        let needed = |it: &Counted| {
            it.calls as f64 * MOST_SECONDS_A_CALL + it.bytes as f64 * MOST_SECONDS_A_BYTE
        };
        let waiting = |site: &Site| {
            let beyond_need = site.seconds - site.counts.as_ref().map_or(0.0, needed);
            site.waiting_seconds.unwrap_or(beyond_need)
        };
        self.sites.iter().map(|site| waiting(site).max(0.0)).sum()
    }

    /// The functions whose time in communication goes to making calls, and matters.
    pub fn busy_callers(&self) -> Vec<Caller<'a>> {
        let mut by_caller = BTreeMap::<&str, Vec<(&Site, &Counted)>>::new();
        for site in self.sites {
            let Some(counts) = &site.counts else { continue };
            if without_waiting(site) <= MOST_SECONDS_A_CALL * counts.calls as f64
                && super::hidden_accesses::Access::at(site).is_none()
            {
                let name =
                    site.under.as_deref().or(site.caller.as_deref()).unwrap_or("unknown code");
                by_caller.entry(name).or_default().push((site, counts));
            }
        }
        let caller = |(name, sites): (&'a str, Vec<(&'a Site, &'a Counted)>)| {
            let seconds: f64 = sites.iter().map(|(site, _)| without_waiting(site)).sum();
            // Polls are calls too, but time that no message needed is a wait.
            let messages = sites.iter().filter(|it| it.1.bytes > 0).map(|it| it.1.calls as f64);
            let seconds =
                seconds.min(messages.sum::<f64>() * MOST_SECONDS_A_CALL * CALLS_A_MESSAGE);
            let with_data = sites.iter().rev().filter(|(_, counts)| counts.bytes > 0);
            let &(main, counts) = with_data.max_by_key(|(_, counts)| counts.calls)?;
            let alike = sites.iter().filter(|(site, _)| site.function == main.function);
            let calls = alike.map(|(_, counts)| counts.calls).sum();
            self.matters(seconds).then_some(Caller { name, seconds, main, counts, calls })
        };
        by_caller.into_iter().filter_map(caller).collect()
    }
}

/// What a finding needs, out of so many seconds.
pub fn least_stake(capacity: f64) -> f64 {
    LEAST_SECONDS.max(LEAST_SHARE * capacity)
}

fn without_waiting(site: &Site) -> f64 {
    site.seconds - site.waiting_seconds.unwrap_or(0.0)
}

impl Caller<'_> {
    /// `fetch (get.c:33) makes 102,400 MPI_Get calls of 8 bytes`
    pub fn describe(&self) -> String {
        let some = match self.counts.calls {
            calls if calls < self.calls => format!(", {} of them", count(calls)),
            _ => String::new(),
        };
        format!(
            "{} makes {} {} calls{some} of {}{}",
            placed(self.name, self.place()),
            count(self.calls),
            self.main.function,
            if self.counts.sizes.len() > 1 { "typically " } else { "" },
            bytes(self.counts.typical_bytes),
        )
    }

    fn place(&self) -> Option<&str> {
        self.main.place.as_deref().filter(|_| self.main.under.is_none())
    }

    pub fn finding(&self, kind: &'static str, sentence: String) -> Finding {
        let place = self.place().map(String::from);
        Finding { kind, seconds: self.seconds, sentence, place, context: None }
    }
}
