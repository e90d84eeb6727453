//! The flags that choose a metric, a rank and a thread.

use super::stretch::StretchFlags;
use crate::model::{MetricId, Profile, Role, Selection, describe_numbers};
use anyhow::{Result, anyhow, bail};
use libsampler::metric::{BUILT_IN, CPU};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionFlags {
    #[arg(long, value_name = "NAME", help = metric_help())]
    pub metric: Option<String>,
    /// Only this rank
    #[arg(long, value_name = "R")]
    rank: Option<u32>,
    /// Only this thread of each process; the main thread is 0
    #[arg(long, value_name = "T")]
    thread: Option<u32>,
}

impl SelectionFlags {
    /// Fails, saying what there is to choose from, if the profile has no such thing.
    pub fn resolve(
        &self,
        profile: &Profile,
        stretch: &StretchFlags,
    ) -> Result<(MetricId, Selection)> {
        let named =
            |name| find_metric(profile, name).ok_or_else(|| no_metric(profile, name, stretch));
        let metric = self.metric.as_deref().map(str::trim).map_or(Ok(MetricId::CPU), named)?;
        if let Some(rank) = self.rank {
            let ranks = || profile.processes.iter().filter_map(|process| process.rank);
            if ranks().next().is_none() {
                bail!("this is not a profile of a parallel job, so it has no ranks; omit --rank");
            } else if ranks().all(|found| found != rank) {
                bail!(
                    "there is no rank {rank}; this profile has rank {}",
                    describe_numbers(ranks())
                );
            }
        }
        if let Some(thread) = self.thread {
            let candidates = Selection { rank: self.rank, thread: None };
            let numbers =
                || profile.selected_threads(candidates).map(|id| profile.thread(id).number);
            if numbers().all(|found| found != thread) {
                let owner = self.rank.map_or("this profile".into(), |rank| format!("rank {rank}"));
                bail!(
                    "there is no thread {thread}; {owner} has thread {}",
                    describe_numbers(numbers())
                );
            }
        }
        Ok((metric, Selection { rank: self.rank, thread: self.thread }))
    }
}

fn metric_help() -> String {
    let others = Vec::from_iter(BUILT_IN.iter().filter(|&&it| it != CPU).map(|it| it.name));
    format!("{} (the default), {} or an event's name", CPU.name, others.join(", "))
}

/// By its name, or else by that of its event.
fn find_metric(profile: &Profile, name: &str) -> Option<MetricId> {
    let is_its_event = |&id: &MetricId| profile.metrics[id].source.eq_ignore_ascii_case(name);
    profile.metric_named(name).or_else(|| profile.metrics.ids().find(is_its_event))
}

fn no_metric(profile: &Profile, name: &str, stretch: &StretchFlags) -> anyhow::Error {
    let names: Vec<_> = profile.metrics.iter().map(|metric| metric.name.as_str()).collect();
    let built_in = BUILT_IN.iter().find(|it| it.name.eq_ignore_ascii_case(name));
    let advice = match built_in.map_or(Role::Other, |it| it.role) {
        Role::ElapsedTime | Role::BlockedTime | Role::CpuWait => {
            "; it is measured in every new run of a dynamically linked program"
        }
        Role::CommunicationCalls | Role::CommunicationBytes if stretch.is_given() => {
            "; calls are counted for the whole run only, so omit --from and --to"
        }
        Role::CommunicationCalls | Role::CommunicationBytes => {
            "; no such call was counted in this run"
        }
        Role::RankWait | Role::WaitBlame => "; it needs two profiled ranks that meet in MPI",
        role if (role.is_of_files() || role.is_of_heap()) && stretch.is_given() => {
            "; it is known for the whole run only, so omit --from and --to"
        }
        role if role.is_of_files() => {
            "; files are counted in every new run of a dynamically linked program"
        }
        role if role.is_of_heap() => {
            "; for the heap, run a dynamically linked program under `hpcrun-rs -e HEAP`"
        }
        Role::IdleBlame => "; no OpenMP region was seen in this run",
        _ => "",
    };
    anyhow!("there is no metric {name:?}; this profile has {}{advice}", names.join(", "))
}
