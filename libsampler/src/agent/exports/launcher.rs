//! The agent inside a launcher: it samples nothing, and sees that the ranks preload both the agent
//! and the user's own libraries. Only here is the command line known, since a script may build it.

use super::children;
use crate::agent::loader::elf;
use crate::agent::system::{self, glibc, process};
use crate::launchers::preload::{self, SlurmExport};
use crate::launchers::programs::Evidence;
use crate::settings;
use core::ffi::{CStr, c_char};
use core::ops::ControlFlow;
use core::slice;

pub const PRELOAD: &CStr = c"LD_PRELOAD";
/// The flags by which Open MPI, Hydra, PALS and Flux set a variable, and `env` before the program.
const SETTERS: [&[u8]; 6] = [b"-x", b"--x", b"-genv", b"-env", b"--env", b"env"];
/// srun takes the first of these in place of `--export`.
const EXPORT_VARIABLES: [&CStr; 2] = [c"SRUN_EXPORT_ENV", c"SLURM_EXPORT_ENV"];

/// Whether the executable, which has this file name, only starts other programs.
pub fn is_launcher(file_name: &[u8]) -> bool {
    let Some(evidence) = Evidence::for_name(file_name) else { return false };
    let mut is_found = false;
    elf::each_image(|executable| {
        let constant = executable.segments(libc::PT_LOAD).filter(|it| it.p_flags & libc::PF_W == 0);
        let mut parts = constant.filter_map(|segment| executable.contents(segment));
        is_found = parts.any(|part| evidence.is_in(part.bytes));
        ControlFlow::Break(())
    });
    is_found
}

/// Runs before `main`, in a launcher.
#[inline(never)]
pub fn pass_agent_on() {
    let Some(inherited) = variable(PRELOAD) else { return };
    let Some(agent) = preload::agent_in(inherited) else { return };
    // SAFETY: the process began with the count of its arguments on the stack, and then the list
    // that `main` is yet to get.
    let words = unsafe {
        let count = glibc::first_stack_pointer() as *mut usize;
        slice::from_raw_parts_mut(count.add(1).cast::<Word>(), *count)
    };
    keep_agent_in_flags(words, agent);
    if words.first().is_some_and(|name| name.bytes().ends_with(b"srun")) {
        keep_both_in_export(words, agent, inherited);
    }
    super::open_mpi::start_forwarding();
}

/// One of the process's arguments.
#[derive(Clone, Copy)]
#[repr(transparent)]
struct Word(*const c_char);

impl Word {
    fn bytes(self) -> &'static [u8] {
        // SAFETY: it is a C string that is never freed.
        unsafe { CStr::from_ptr(self.0) }.to_bytes()
    }

    fn replace(&mut self, bytes: impl Iterator<Item = u8> + Clone) {
        self.0 = permanent_string(bytes).map_or(self.0, CStr::as_ptr);
    }
}

/// `-x LD_PRELOAD=lib` or `-genv LD_PRELOAD lib` would displace the agent.
fn keep_agent_in_flags(words: &mut [Word], agent: &[u8]) {
    let name = PRELOAD.to_bytes();
    for at in 2..words.len() {
        let [earlier, before, word] = [2, 1, 0].map(|back| words[at - back].bytes());
        let assigned = word.strip_prefix(name).and_then(|rest| rest.strip_prefix(b"="));
        if let Some(theirs) = assigned.filter(|_| SETTERS.contains(&before)) {
            let start = name.iter().chain(b"=").copied();
            words[at].replace(start.chain(preload::with_agent(agent, theirs)));
        } else if before == name && matches!(earlier, b"-genv" | b"-env") {
            words[at].replace(preload::with_agent(agent, word));
        }
    }
}

/// With `ALL`, srun's own `LD_PRELOAD` displaces the one in `--export`, and otherwise the reverse.
fn keep_both_in_export(words: &mut [Word], agent: &'static [u8], inherited: &'static [u8]) {
    // Returns what the list must end with from now on.
    let adjust = |list: &'static [u8]| {
        let export = SlurmExport(list);
        set_variable(PRELOAD, preload::with_agent(agent, export.preloads(inherited)?));
        let ours = [",", preload::VARIABLE, ",", settings::VARIABLE];
        (!export.has_all() && !needs_search_path(agent))
            .then(|| ours.into_iter().flat_map(str::bytes))
    };
    // Any unambiguous start of a flag will do, and the last flag counts. The program may have
    // such a flag too, but that does not mention the variable.
    let is_flag = |flag: &[u8]| flag.starts_with(b"--exp") && b"--export".starts_with(flag);
    let lists = (1..words.len()).filter_map(|at| {
        let mut parts = words[at].bytes().splitn(2, |&byte| byte == b'=');
        let joined = parts.next().filter(|flag| is_flag(flag)).and(parts.next());
        Some((at, joined.or(is_flag(words[at - 1].bytes()).then(|| words[at].bytes()))?))
    });
    let program = (1..words.len()).find(|&at| children::search(words[at].bytes()).is_some());
    let is_sruns = |&(at, list): &(usize, &[u8])| {
        program.is_none_or(|program| at < program)
            || SlurmExport(list).preloads(inherited).is_some()
    };
    let flagged = lists.rev().find(is_sruns);
    if let Some((at, list)) = flagged {
        if let Some(ending) = adjust(list) {
            let whole = words[at].bytes();
            words[at].replace(whole.iter().copied().chain(ending));
        }
    } else if let Some((name, list)) =
        EXPORT_VARIABLES.iter().find_map(|it| Some((it, variable(it)?)))
        && let Some(ending) = adjust(list)
    {
        set_variable(name, list.iter().copied().chain(ending));
    }
}

/// An agent whose path has a space in it is preloaded by its name, through `LD_LIBRARY_PATH`.
pub fn needs_search_path(agent: &[u8]) -> bool {
    !agent.contains(&b'/')
}

/// The address of the first definition of a symbol that is not the agent's own.
pub fn definition(name: &CStr) -> Option<usize> {
    let mut found = None;
    elf::each_image(|image| {
        if !image.contains(definition as *const () as u64) {
            found = image.dynamic().and_then(|dynamic| dynamic.symbols()?.lookup(name));
        }
        found.map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    });
    found
}

/// libc never frees a value that it replaces.
pub fn variable(name: &CStr) -> Option<&'static [u8]> {
    process::environment().find_map(|entry| {
        entry.strip_prefix(name.to_bytes())?.strip_prefix(b"=")?.strip_suffix(b"\0")
    })
}

/// Only before `main`.
pub fn set_variable(name: &CStr, value: impl Iterator<Item = u8> + Clone) {
    // SAFETY: there is no other thread yet, and both are C strings.
    permanent_string(value).map(|value| unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 1) });
}

/// A string of any length, which is never freed. A launcher needs only a few.
pub fn permanent_string(bytes: impl Iterator<Item = u8> + Clone) -> Option<&'static CStr> {
    let len = bytes.clone().count() + 1;
    // SAFETY: the mapping is new, that long, and full of zeros.
    let room = unsafe { slice::from_raw_parts_mut(system::map(len, None).ok()? as *mut u8, len) };
    room.iter_mut().zip(bytes).for_each(|(slot, byte)| *slot = byte);
    CStr::from_bytes_until_nul(room).ok()
}
