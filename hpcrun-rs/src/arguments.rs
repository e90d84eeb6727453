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
    pub overhead: OverheadFlags,
}

/// Writes completions and the man page into the working directory, for `scripts/release`.
pub fn write_manuals() -> std::io::Result<()> {
    for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
        clap_complete::generate_to(shell, &mut Arguments::command(), "hpcrun-rs", ".")?;
    }
    clap_mangen::generate_to(Arguments::command(), ".")
}

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "What profiling costs")]
#[group(id = "overhead_flags")]
pub struct OverheadFlags {
    /// Run the command natively and profiled, in turns, and compare the two
    #[arg(long, conflicts_with = "output")]
    pub overhead: bool,

    /// How many runs of each kind follow the warm-up
    #[arg(long, value_name = "N", default_value_t = 7, requires = "overhead")]
    #[arg(value_parser = clap::value_parser!(u16).range(2..=1000))]
    pub runs: u16,

    /// Also write the comparison to this file
    #[arg(long, value_name = "FILE", requires = "overhead")]
    pub json: Option<PathBuf>,
}

/// HPCToolkit's flags of one dash and two letters, which would otherwise be read as two flags.
const SPELLINGS: [(&str, &str); 3] =
    [("-ds", "--delay-sampling"), ("-fp", "--process-fraction"), ("-tt", "--trace")];

/// Gives [`SPELLINGS`] their long names.
pub fn respell(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let words: Vec<_> = words.collect();
    let respelt = |word: &OsString| {
        let long = SPELLINGS.iter().find(|(short, _)| word == short);
        long.map_or(word.clone(), |(_, long)| long.into())
    };
    let all: Vec<_> = words.iter().map(respelt).collect();
    // The command's own words stay as they are.
    let parsed = Arguments::try_parse_from(&all);
    let ours = words.len() - parsed.map_or(0, |arguments| arguments.command.len());
    [&all[..ours], &words[ours..]].concat()
}
