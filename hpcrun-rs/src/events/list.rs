//! `-L`: what works on this machine for this user, and why the rest does not.

use super::measurement::Measurement;
use super::request::Request;
use super::table::{Definition, EVENTS};
use std::io::{self, Write};

const WORKS: &str = "Available:";

pub fn list(out: &mut impl Write) -> io::Result<()> {
    let mut groups: Vec<(String, Vec<&Definition>)> = Vec::new();
    for event in EVENTS {
        let heading = match Measurement::new(&Request::with_usual_rate(*event)) {
            Ok((_, None)) => WORKS.into(),
            Ok((_, Some(obstacle))) => format!("Replaced by a clock, because {obstacle}:"),
            Err(obstacle) => format!("Not available, because {obstacle}:"),
        };
        match groups.iter_mut().find(|(known, _)| *known == heading) {
            Some((_, events)) => events.push(event),
            None => groups.push((heading, vec![event])),
        }
    }
    for (heading, events) in groups {
        writeln!(out, "{heading}")?;
        for event in events {
            let others: Vec<_> = event.names.split(' ').skip(1).collect();
            let line = format!("  {:<25}{}", event.name(), others.join(", "));
            writeln!(out, "{}", line.trim_end())?;
        }
        writeln!(out)?;
    }
    let gpus = super::gpus::INTERFACES.map(|names| format!("gpu={}", names[0]));
    writeln!(out, "For kernels and copies on a GPU: {}.", gpus.join(", "))?;
    writeln!(out, "Use: hpcrun-rs -e NAME[@PERIOD|@fHZ] COMMAND, in any letter case.")?;
    writeln!(out, "Where there are hardware counters, raw codes such as r01c2 work too.")
}
