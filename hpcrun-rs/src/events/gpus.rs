//! `-e gpu=NAME`, which has no rate and takes no samples.

use super::request::Request;
use anyhow::{Result, bail};

/// Each interface's name, and any other that it goes by.
pub const INTERFACES: [&[&str]; 2] = [&["opencl"], &["cuda", "nvidia"]];

/// What one `-e` asks for.
#[derive(Clone, Debug)]
pub enum Wanted {
    Event(Request),
    Gpu(&'static str),
}

pub fn parse(text: &str) -> Result<Wanted> {
    let lowered = text.trim().to_lowercase();
    let Some(name) = lowered.strip_prefix("gpu=").or((lowered == "gpu").then_some("")) else {
        return text.parse().map(Wanted::Event);
    };
    match INTERFACES.iter().find(|names| names.contains(&name)) {
        Some(names) => Ok(Wanted::Gpu(names[0])),
        None => bail!("GPUs are measured by gpu=opencl or gpu=cuda, with no rate or option"),
    }
}

impl super::Flags {
    pub(super) fn events(&self) -> impl Iterator<Item = &Request> {
        self.events.iter().filter_map(|it| if let Wanted::Event(it) = it { Some(it) } else { None })
    }

    pub(super) fn gpus(&self) -> Vec<String> {
        let is_wanted =
            |name: &&str| self.events.iter().any(|it| matches!(it, Wanted::Gpu(it) if it == name));
        INTERFACES.iter().map(|names| names[0]).filter(is_wanted).map(String::from).collect()
    }
}
