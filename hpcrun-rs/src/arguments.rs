//! The command line.

use clap::{CommandFactory, Parser, ValueHint};
use clap_complete::Shell;
use std::ffi::OsString;
use std::path::PathBuf;

const EXAMPLES: &str = "\
Examples:
  hpcrun-rs ./app input.dat
  hpcrun-rs mpirun -np 64 ./app
  srun hpcrun-rs -o profile ./app

Read the result with `hpcprof-rs DIR`.";

/// Profiles an unmodified program, or every rank of a parallel job, by sampling.
#[derive(Debug, Parser)]
#[command(version, after_help = EXAMPLES)]
pub struct Arguments {
    /// Write the profile here; %j is the batch job's ID and %h the host [default: a new directory named after the program]
    #[arg(short, long, value_name = "DIR")]
    pub output: Option<PathBuf>,

    /// The program or launcher to run, and its arguments
    #[arg(required_unless_present = "list_events", trailing_var_arg = true)]
    #[arg(value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,

    #[command(flatten)]
    pub events: crate::events::Flags,

    #[command(flatten)]
    pub overhead: crate::overhead::Flags,
}

/// Writes completions and the man page into the working directory, for `scripts/release`.
pub fn write_manuals() -> std::io::Result<()> {
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Arguments::command(), "hpcrun-rs", ".")?;
    }
    clap_mangen::generate_to(Arguments::command(), ".")
}
