//! What one sample and one wrapped call cost. Each is too small to see in a run's wall time.

use crate::handler::Meter;
use crate::job::Job;
use crate::tool::{Extras, RATE, Tool};
use crate::{heading, median_of, numbers_after};
use scenarios::{Mpi, Scratch, processes};

const ROUNDS: usize = 5;

/// In seconds.
pub struct Prices {
    /// For each tool, what a sample takes from its thread besides the signal handler. In the
    /// place of `Native` is a signal on the tick to an empty handler.
    pub delivery: [f64; 4],
    /// The share of its time that the spinning thread lost to us, and what its profile says of that.
    pub lost_and_claimed: [f64; 2],
    pub mpi_call: f64,
    pub region: f64,
    pub barrier: f64,
}

impl Prices {
    pub fn measure(scratch: &Scratch, meter: &Meter) -> Self {
        let printed = |tool: Tool, job: &Job| {
            tool.command(scratch, job, Extras::default()).0.succeed().stdout
        };
        let spinner = Job::new("", &scratch.compile("cc", "bench/interruptions.c", &[]), "3");
        let empty = scratch.compile("cc", "bench/empty_handler.c", &["-shared", "-fPIC"]);
        let spin = |tool: Tool| {
            let extras = match tool {
                Tool::Native => Extras { preload: Some(&empty), ..Extras::default() },
                Tool::Perf => Extras { flags: &["--no-inherit"], ..Extras::default() },
                _ => Extras::default(),
            };
            let (run, folder) = tool.command(scratch, &spinner, extras);
            (numbers_after(&run.succeed().stdout, "second=")[0] / 1e9, folder)
        };
        let rounds = [(); ROUNDS].map(|()| Tool::ALL.map(spin));
        let lost = |tool: Tool| median_of(&rounds, |round| round[tool as usize].0);
        let [clock_rate, timer_rate, claimed] = [0, 1, 2].map(|nth| {
            median_of(&rounds, |round| {
                let thread = processes(&round[Tool::Ours as usize].1).remove(0).tracks.remove(0);
                let it = thread.sampling;
                let claimed = (it.signals_ns + it.handler_ns) as f64 / 1e9;
                [it.clock_signals as f64, it.timer_signals as f64, claimed][nth] * 1e9
                    / thread.usage.cpu_ns as f64
            })
        });
        let delivery = Tool::ALL.map(|tool| {
            let handler = meter.mean_seconds(tool, &spinner);
            match tool {
                Tool::Ours => {
                    let on_tick = timer_rate * (lost(Tool::Native) / RATE + handler);
                    (lost(tool) - on_tick) / clock_rate - handler
                }
                _ => lost(tool) / RATE - handler,
            }
        });
        let lost_and_claimed = [lost(Tool::Ours), claimed];

        let pings =
            scratch.compile(&Mpi::Open.tool("mpicc"), "bench/mpi_wrapper_cost.c", &["-ldl"]);
        let pings = [(); ROUNDS].map(|()| printed(Tool::Ours, &Job::new("", &pings, "").on(2)));
        // A message's two wrappers may overlap in time, so one call is charged for both.
        let mpi_call = median_of(&pings, |text| {
            numbers_after(text, "latency_ns=")[0] / 1e9 * (numbers_after(text, "ratio=")[0] - 1.0)
        });

        let regions = scratch.compile("cc", "bench/openmp_wrapper_cost.c", &["-fopenmp", "-ldl"]);
        let regions = Job { openmp_threads: 2, ..Job::new("", &regions, "") };
        let added = [(); ROUNDS].map(|()| numbers_after(&printed(Tool::Ours, &regions), "ns, and"));
        let [region, barrier] = [0, 1].map(|line| median_of(&added, |ns| ns[line] / 1e9));
        Self { delivery, lost_and_claimed, mpi_call, region, barrier }
    }

    pub fn print(&self) {
        heading("One | Costs");
        println!("| timer signal to an empty handler | {:.1} µs |", self.delivery[0] * 1e6);
        for tool in &Tool::ALL[1..] {
            let microseconds = self.delivery[*tool as usize] * 1e6;
            println!("| sample of {}, besides any handler | {microseconds:.1} µs |", tool.name());
        }
        let calls = ["MPI call", "OpenMP region", "OpenMP barrier"];
        for (call, seconds) in calls.iter().zip([self.mpi_call, self.region, self.barrier]) {
            println!("| {call} | {:.0} ns |", seconds * 1e9);
        }
        let [lost, claimed] = self.lost_and_claimed.map(|share| share * 100.0);
        println!(
            "\nThe spinning thread lost {lost:.2}% to hpcrun-rs. Its profile says {claimed:.2}%."
        );
    }
}
