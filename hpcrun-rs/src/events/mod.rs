//! What to measure: `-e`, `-L`, `-t` and the flags that choose a part of a run.
//!
//! A name is looked up in the `table`, parsed into a `request`, tried by the `probe`, and becomes
//! a `measurement` of the `plan`.

mod gpus;
mod list;
mod measurement;
mod off_tick;
mod plan;
pub mod probe;
mod request;
mod table;

pub use list::list;
pub use measurement::Sampler;
pub use off_tick::OffTickClock;
pub use plan::Plan;

use anyhow::{Context, Result};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "What to measure")]
#[group(id = "event_flags")]
pub struct Flags {
    /// Also sample this event, such as page-faults, cpu-clock@f2000, PAPI_BR_MSP or gpu=cuda
    #[arg(short, long = "event", value_name = "EVENT[@PERIOD|@fHZ]", value_delimiter = ',')]
    #[arg(value_parser = gpus::parse)]
    events: Vec<gpus::Wanted>,

    /// The rate of the perf events that name none
    #[arg(short, long, value_name = "PERIOD|fHZ")]
    count: Option<String>,

    /// List the events that work here, and say why the others do not
    #[arg(short = 'L', short_alias = 'l', long)]
    pub list_events: bool,

    /// Keep every sample of each thread's timeline, at a rate that does not fall
    #[arg(short, long, alias = "ttrace")]
    trace: bool,

    /// Sample only once the program calls hpcrun_rs_start
    #[arg(long)]
    delay_sampling: bool,

    /// Profile only these ranks, such as 0,8-15
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = rank_range)]
    ranks: Vec<(u32, u32)>,

    /// Profile only this part of the ranks, such as 0.1 or 1/10
    #[arg(short = 'f', long, value_name = "FRACTION", value_parser = fraction)]
    #[arg(conflicts_with = "ranks")]
    process_fraction: Option<u32>,

    /// HPCToolkit's job scripts ask for this. Recursion is always kept.
    #[arg(short = 'r', long = "retain-recursion", hide = true)]
    _retain_recursion: bool,
}

fn rank_range(text: &str) -> Result<(u32, u32)> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let range = first.trim().parse().ok().zip(last.trim().parse().ok());
    range
        .filter(|(first, last)| first <= last)
        .context("write ranks and rising ranges, such as 0,8-15")
}

/// In parts of `u32::MAX`.
fn fraction(text: &str) -> Result<u32> {
    let (part, whole) = text.split_once('/').unwrap_or((text, "1"));
    let numbers = part.trim().parse::<f64>().ok().zip(whole.trim().parse::<f64>().ok());
    let share = numbers.map(|(part, whole)| part / whole).filter(|&it| 0.0 < it && it <= 1.0);
    let share = share.context("write a number above 0 and at most 1, such as 0.1 or 1/10")?;
    Ok((share * f64::from(u32::MAX)) as u32)
}
