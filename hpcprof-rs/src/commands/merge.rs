//! `hpcprof-rs merge`.

use super::input::Input;
use crate::database::{self, Destination};
use crate::merge::{self, SingleWorker, Workers};
use anyhow::Result;
use std::{path::PathBuf, process::ExitCode};

#[derive(clap::Args)]
pub struct Arguments {
    /// A profile directory
    #[arg(value_name = "DIR")]
    profile: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "DATABASE")]
    output: PathBuf,
    #[command(flatten)]
    input: Input,
}

/// What the launchers of Open MPI, MPICH and Slurm set in a process that may start MPI.
const RANK_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"];

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let rank = RANK_VARIABLES.iter().find_map(std::env::var_os);
    match (database::open(&arguments.profile)?, rank) {
        (Some(profile), _) => {
            profile.details.verify()?;
            arguments.input.warn(&profile)?;
            Destination::new(&arguments.output)?.copy(&arguments.profile)?
        }
        #[cfg(feature = "mpi")]
        (None, Some(_)) => merge::Ranks::run(|ranks| write(&arguments, ranks))?,
        (None, rank) => {
            if rank.is_some_and(|rank| rank == "1") {
                crate::messages::tell(
                    "every rank does the whole merge; to share it, build with `--features mpi`",
                );
            }
            write(&arguments, &SingleWorker)?
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn write(Arguments { profile, output, input }: &Arguments, workers: &impl Workers) -> Result<()> {
    let destination = Destination::new(output)?;
    let mut merged = merge::lead(profile, &input.search(), destination.store()?, workers)?;
    super::steps::mention(profile, &mut merged);
    input.warn(&merged)?;
    destination.finish(merged)
}
