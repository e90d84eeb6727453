//! Prepares `-e gpu=cuda`: has the driver call the agent, and lists the CUPTI libraries that it may try.

use libsampler::settings::{self, Field};
use std::env::{split_paths, var_os};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

const OVERRIDE: &str = "HPCRUN_RS_CUPTI";
/// Every process of the job carries the list in its environment.
const MOST_LIBRARIES: usize = 6;
const ROOT_VARIABLES: [&str; 6] =
    ["VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "NVHPC_ROOT"];
const USUAL_ROOTS: [&str; 3] = ["/usr/local/cuda", "/opt/cuda", "/usr"];
/// Under an environment of conda or Python. `*` is any name.
const WHEELS: [&str; 2] = ["lib/*/site-packages/nvidia/*/lib", "lib/*/dist-packages/nvidia/*/lib"];
/// Under such an environment, a toolkit or NVIDIA's HPC SDK.
const FOLDERS: [&str; 7] = [
    "extras/CUPTI/lib64",
    "cuda/extras/CUPTI/lib64",
    "cuda/*/extras/CUPTI/lib64",
    "targets/*/lib",
    "lib64",
    "lib",
    "lib/*",
];

pub fn variable() -> &'static OsStr {
    OsStr::from_bytes(settings::CUDA_INJECTION.to_bytes())
}

/// Another tool that has set the variable keeps it, and the agent says so.
pub fn inject(command: &mut Command, agent: &Path) {
    if var_os(variable()).is_none_or(|theirs| theirs.is_empty()) {
        command.env(variable(), agent);
    }
}

/// Fields for the settings. `words` are the command's, any of which may name the program.
pub fn fields(words: &[OsString]) -> Vec<String> {
    let field = |path: &PathBuf| Field(settings::CUPTI, path.as_os_str().as_bytes()).to_string();
    candidates(words).iter().map(field).collect()
}

/// Those nearest to the program come first, and its own wheels before all: a package that is imported
/// later gets the copy that we load, and may need the very version that was installed with it.
fn candidates(words: &[OsString]) -> Vec<PathBuf> {
    if let Some(chosen) = var_os(OVERRIDE).filter(|chosen| !chosen.is_empty()) {
        return Vec::from_iter(std::path::absolute(chosen));
    }
    let list = |name| Vec::from_iter(var_os(name).iter().flat_map(split_paths));
    let search_path = list("PATH");
    let located = |word: &OsStr| match word.as_bytes().contains(&b'/') {
        true => Some(PathBuf::from(word)).filter(|path| path.is_file()),
        false => search_path.iter().map(|folder| folder.join(word)).find(|path| path.is_file()),
    };
    let prefix = |word| Some(std::path::absolute(located(word)?).ok()?.parent()?.parent()?.into());
    const FIRST_WORDS: usize = 32;
    let own: Vec<PathBuf> =
        words.iter().take(FIRST_WORDS).filter_map(|word| prefix(word)).collect();
    let named = ROOT_VARIABLES.iter().filter_map(var_os).map(PathBuf::from);
    let tools = ["nvcc", "python3"].into_iter().filter_map(|tool| prefix(tool.as_ref()));
    let home = var_os("HOME").map(|home| Path::new(&home).join(".local"));
    let mut roots: Vec<PathBuf> = Vec::new();
    for root in own
        .iter()
        .cloned()
        .chain(named)
        .chain(tools)
        .chain(home)
        .chain(USUAL_ROOTS.map(PathBuf::from))
    {
        roots.extend((!roots.contains(&root)).then_some(root));
    }
    let wheels = list("PYTHONPATH").into_iter().flat_map(|it| matching(&it, "nvidia/*/lib"));
    let wheels =
        wheels.chain(own.iter().flat_map(|root| WHEELS.map(|it| matching(root, it))).flatten());
    let under = |root| WHEELS.iter().chain(&FOLDERS).flat_map(move |it| matching(root, it));
    let folders =
        wheels.chain(list("LD_LIBRARY_PATH")).chain(roots.iter().flat_map(|it| under(it)));
    let mut found = Vec::new();
    for library in folders.flat_map(libraries_in) {
        found.extend((!found.contains(&library)).then_some(library));
    }
    found.truncate(MOST_LIBRARIES);
    found
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let listed = folder.read_dir().into_iter().flatten().flatten();
    let mut entries = Vec::from_iter(listed.map(|entry| entry.path()));
    entries.sort_by(|a, b| b.cmp(a));
    entries
}

fn matching(root: &Path, pattern: &str) -> Vec<PathBuf> {
    pattern.split('/').fold(vec![root.into()], |folders, step| match step {
        "*" => folders.iter().flat_map(|folder| entries(folder)).collect(),
        _ => folders.iter().map(|folder| folder.join(step)).filter(|it| it.is_dir()).collect(),
    })
}

fn libraries_in(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    let names = settings::CUPTI_NAMES.iter().map(|name| OsStr::from_bytes(name.to_bytes()));
    names.filter_map(move |name| folder.join(name).canonicalize().ok())
}
