//! Counts the calls of OpenSHMEM that reach another PE or wait for one.

mod spelling;

use super::METRICS;
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Call, Caller, Hook, Object, Presence, Unresolved};
use crate::agent::record::note_about;
use crate::agent::sources::calls::{self, Direction, Metrics, Operation, Traffic};
use crate::agent::system::machine::stubs::observe_keeping_floats;
use core::ffi::CStr;
use spelling::{Moves, Routine};

const MARK: &CStr = c"shmem_barrier_all";
static ANY_SHMEM: Presence = Presence::of(MARK);

pub fn adopt(image: Image, object: Object) {
    let is_runtime = || object.lookup(MARK).is_some() || object.file_name().starts_with(b"mca_");
    if ANY_SHMEM.holds_for(image)
        && !is_runtime()
        && let Some(caller) = Caller::of(image, object)
        && redirect_all(&caller) > 0
    {
        note_about(object, "makes OpenSHMEM calls that are not counted. LD_BIND_NOW=1 may help.");
    }
}

/// Returns how many could not be redirected.
fn redirect_all(caller: &Caller) -> usize {
    let redirected = caller.object.imports().filter_map(|import| {
        let routine = Routine::named(import.name())?;
        Some(match caller.resolve(&import) {
            Ok(found) => caller.redirect(&import, found.address, observe, routine).is_some(),
            Err(reason) => reason == Unresolved::NotNeeded,
        })
    });
    redirected.filter(|is_done| !is_done).count()
}

impl Operation for Routine {
    const METRICS: &'static Metrics = &METRICS;

    fn name(&self) -> impl Iterator<Item = u8> + Clone {
        self.name.iter().copied().take_while(|&byte| byte != 0)
    }
}

#[unsafe(naked)]
extern "C" fn observe(_: &'static Hook<Routine>, _: Call) -> usize {
    observe_keeping_floats!(count)
}

extern "C" fn count(hook: &'static Hook<Routine>, call: Call) -> usize {
    let routine = &hook.data;
    let argument = |position: u8| {
        let word = call.argument(position.into());
        match routine.by_reference {
            // SAFETY: the routine is about to read the same integer.
            true => unsafe { (word as *const i32).as_ref() }.map_or(0, |&it| it as usize),
            false => word,
        }
    };
    let elements = routine.count.map_or(1, |position| match routine.count_is_int {
        true => argument(position) as u32 as u64,
        false => argument(position) as u64,
    });
    let bytes = elements.wrapping_mul(routine.element_bytes.into());
    let messages = calls::count_or_estimate(hook, &call, bytes);
    let direction = match routine.moves {
        Moves::Nothing => None,
        Moves::To(peer) => Some((Direction::Sent, peer)),
        Moves::From(peer) => Some((Direction::Fetched, peer)),
    };
    if let Some((direction, peer)) = direction
        && let Some(traffic) = Traffic::with(argument(peer) as u32)
    {
        traffic.add(direction, messages, bytes);
    }
    hook.target
}
