//! The flags that choose a stretch of the run.

use crate::analysis::phrases::duration;
use crate::analysis::seconds;
use crate::model::Profile;
use crate::window;
use anyhow::{Result, ensure};
use std::time::Duration;

const HOW_TO_WRITE: &str =
    "write the time since the run began, as in 90, 1.5s, 250ms, 2m30s or 1:02:30";

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct StretchFlags {
    /// Only the run from this time on: seconds since it began, or such as 250ms, 5m or 1:30
    #[arg(long, value_name = "TIME", value_parser = nanoseconds, allow_negative_numbers = true)]
    from: Option<u64>,
    /// Only the run until this time
    #[arg(long, value_name = "TIME", value_parser = nanoseconds, allow_negative_numbers = true)]
    to: Option<u64>,
}

impl StretchFlags {
    pub fn is_given(&self) -> bool {
        self.from.or(self.to).is_some()
    }

    pub fn narrow(&self, profile: Profile) -> Result<Profile> {
        if !self.is_given() {
            return Ok(profile);
        }
        let times = self.from.unwrap_or(0)..self.to.unwrap_or(u64::MAX);
        ensure!(!times.is_empty(), "--to must be later than --from");
        let [from, to, length] = [times.start, times.end.min(profile.wall_ns()), profile.wall_ns()]
            .map(|time_ns| duration(seconds(time_ns)));
        let has_counts = !profile.metrics.iter().all(window::has_times);
        let counts = if has_counts { ", and counts of calls are left out" } else { "" };
        let mut profile = window::narrow(profile, &times)?;
        profile.notes.push(format!(
            "This is {from} to {to} of {length}. Only running and blocked time are known for it; \
             all else is the whole run's, in proportion{counts}"
        ));
        Ok(profile)
    }
}

fn nanoseconds(typed: &str) -> Result<u64, &'static str> {
    let typed = typed.trim().to_lowercase();
    let on_a_clock = typed.split(':').try_fold(0.0, |sum, part| {
        part.parse::<f64>().ok().filter(|it| it.is_sign_positive()).map(|it| sum * 60.0 + it)
    });
    let time = match on_a_clock {
        Some(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        None => humantime::parse_duration(&typed).ok(),
    };
    time.and_then(|time| time.as_nanos().try_into().ok()).ok_or(HOW_TO_WRITE)
}

#[test]
fn every_way_to_write_a_time_gives_the_same() {
    for typed in ["90", " 90.0 ", "90s", "90 S", "1.5m", "1m30s", "1min 30sec", "1:30", "0:01:30"] {
        assert_eq!(nanoseconds(typed), Ok(90_000_000_000), "{typed}");
    }
    for typed in ["", "-1", "soon", "nan", "inf", "1e30", "1:-3", "1,5"] {
        assert_eq!(nanoseconds(typed), Err(HOW_TO_WRITE), "{typed}");
    }
}
