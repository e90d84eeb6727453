//! The result of `--overhead`, for people.

use super::comparison::{Accounted, AgentCost, Comparison, Quantity};
use super::interval::Change;
use std::fmt::{self, Display, Formatter};

impl Display for Comparison {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let Change { overhead_percent, low_percent, high_percent } = self.change;
        if self.within_noise {
            writeln!(out, "The difference in wall time is within the noise of these runs.")?;
            writeln!(
                out,
                "With 95% confidence profiling costs under {high_percent:.1}%; more --runs narrow that."
            )?;
        } else if low_percent > 0.0 {
            writeln!(out, "Profiling made the command {overhead_percent:.1}% slower.")?;
        } else {
            writeln!(out, "The command ran {:.1}% faster when profiled.", -overhead_percent)?;
        }

        // A program that was sampled from outside has no such account.
        if self.agent.worst_handler_ns > 0 {
            self.accounted.fmt(out)?;
        }

        let heading = format!("median of {} runs", self.runs);
        writeln!(
            out,
            "\n{heading:<18}{:>11}{:>11}{:>9}   95% interval",
            "native", "profiled", "change"
        )?;
        let seconds = |value: f64| format!("{value:.3} s");
        row(out, "wall time", &self.wall_seconds, seconds)?;
        row(out, "CPU time", &self.cpu_seconds, seconds)?;
        row(out, "peak memory", &self.peak_memory_bytes, |bytes| {
            format!("{:.1} MiB", bytes / f64::from(1 << 20))
        })?;
        writeln!(out, "\nCPU time is that of all processes on this node, the collector included.")?;
        writeln!(out, "Peak memory is that of the largest one.")?;
        self.agent.fmt(out)
    }
}

fn row(out: &mut Formatter, name: &str, of: &Quantity, show: fn(f64) -> String) -> fmt::Result {
    let Change { overhead_percent, low_percent, high_percent } = of.change;
    let noise = if of.change.is_within_noise() { " (noise)" } else { "" };
    write!(out, "{name:<18}{:>11}{:>11}", show(of.native), show(of.profiled))?;
    writeln!(out, "{overhead_percent:>+8.1}%   {low_percent:+.1}% to {high_percent:+.1}%{noise}")
}

impl Display for Accounted {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        writeln!(
            out,
            "Added up from its parts, it costs {:.2}% of the CPU time ({:.2}% to {:.2}% in single runs):",
            self.percent_of_cpu, self.least_percent, self.most_percent
        )?;
        writeln!(
            out,
            "signals {:.2}% (counted, at prices measured here), handler {:.2}%, wrappers {:.2}%, collector {:.2}%.",
            self.signals_percent,
            self.handler_percent,
            self.wrappers_percent,
            self.collector_percent
        )
    }
}

impl Display for AgentCost {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "By the agent's own account: {} samples a run", self.samples_per_run)?;
        if self.worst_handler_ns == 0 {
            return writeln!(out, ", and no time in its handler.");
        }
        writeln!(
            out,
            ", {:.1} µs each (worst {:.0} µs),\nwhich is {:.3}% of the CPU time.",
            self.mean_handler_ns as f64 / 1e3,
            self.worst_handler_ns as f64 / 1e3,
            self.handler_percent_of_cpu,
        )
    }
}
