//! Adds the agent to the command's environment. Inside a launcher, the agent then passes itself on.

use libsampler::launchers::preload;
use libsampler::settings;
use std::env::var_os;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::process::Command;

const SEARCH_PATH: &str = "LD_LIBRARY_PATH";
/// Open MPI 5 has PMIx choose the variables for other nodes. Setting this replaces the default.
const PMIX_LIST: &str = "PMIX_MCA_pmdl_ompi_include_envars";
const PMIX_DEFAULT: &str = "OMPI_*,OPAL_*";

pub fn add_agent(command: &mut Command, agent: &Path, settings: &str) {
    let mut forwarded = vec![preload::VARIABLE, settings::VARIABLE];
    let injection = command.get_envs().any(|(name, _)| name == super::cupti::variable());
    forwarded.extend(super::cupti::variable().to_str().filter(|_| injection));
    let mut entry = agent.as_os_str();
    // LD_PRELOAD splits at spaces, but the search path does not.
    if entry.as_bytes().contains(&b' ')
        && let (Some(folder), Some(name)) = (agent.parent(), agent.file_name())
    {
        command.env(SEARCH_PATH, joined(folder.as_os_str(), ":", var_os(SEARCH_PATH)));
        forwarded.push(SEARCH_PATH);
        entry = name;
    }
    let theirs = var_os(preload::VARIABLE).unwrap_or_default();
    let both = preload::with_agent(entry.as_bytes(), theirs.as_bytes());
    command.env(preload::VARIABLE, OsString::from_vec(both.collect()));
    command.env(settings::VARIABLE, settings);
    let theirs = var_os(PMIX_LIST).or(Some(PMIX_DEFAULT.into()));
    command.env(PMIX_LIST, joined(forwarded.join(",").as_ref(), ",", theirs));
}

fn joined(ours: &OsStr, separator: &str, theirs: Option<OsString>) -> OsString {
    match theirs.filter(|theirs| !theirs.is_empty()) {
        Some(theirs) => [ours, &theirs].join(separator.as_ref()),
        None => ours.into(),
    }
}
