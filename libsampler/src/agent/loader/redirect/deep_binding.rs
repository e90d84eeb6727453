//! An object loaded with `RTLD_DEEPBIND` finds libc ahead of the agent. Its threads would go
//! unsampled, and its signal calls would reach the sampling signal.

use super::{Call, Caller, Hook, Object};
use crate::agent::loader::elf::Image;
use crate::agent::system::machine::own_dynamic_section;

const GLIBC_FILES: [&[u8]; 4] = [b"libc.so", b"libpthread.so", b"libdl.so", b"librt.so"];

/// Sends such an object's calls of what the agent exports to the agent.
pub fn adopt(image: Image, object: Object) {
    let binds_deeply = |caller: &Caller| {
        caller.scope.lists().flatten().next().is_some_and(|first| !first.is_executable())
    };
    let Some(caller) = Caller::of(image, object).filter(binds_deeply) else { return };
    let agent = Object::all().find(|object| object.dynamic().entries == own_dynamic_section());
    for import in object.imports() {
        if let Some(ours) = agent.and_then(|agent| agent.lookup(import.name()))
            && let Ok(real) = caller.resolve(&import)
            && GLIBC_FILES.iter().any(|file| real.object.file_name().starts_with(file))
        {
            caller.redirect(&import, ours, pass_on, ());
        }
    }
}

extern "C" fn pass_on(hook: &'static Hook<()>, _: Call) -> usize {
    hook.target
}
