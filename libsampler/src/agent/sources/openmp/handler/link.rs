//! Continues a path from the call that opened its region, in whichever thread that was. This leaves
//! out the frames by which the runtime came to run the region's function, or a task.

use super::{OpenMp, RegionId};
use crate::agent::sources::handler::Links;
use crate::agent::system::machine::{linked_call::LINK_SLOTS, linked_return_address};
use crate::frame::{Frame, Marker};
use crate::unwind::arch;
use crate::unwind::{Detour, Key, Memory};

/// The frame from which a thread runs its share of an OpenMP region, or a task.
const REGION_FRAME: u64 = Frame::Marker(Marker::OpenMpRegion).pack();
const TASK_FRAME: u64 = Frame::Marker(Marker::OpenMpTask).pack();

impl Links for OpenMp {
    fn link_at(call: Key) -> Option<u64> {
        (call == Key::returning_to(linked_return_address())).then_some(REGION_FRAME)
    }

    #[inline(always)]
    fn is_link(frame: u64) -> bool {
        frame == REGION_FRAME
    }

    fn follow(
        _: u64,
        fp: u64,
        memory: &impl Memory,
        name: impl Fn(Key) -> Option<u64>,
    ) -> Option<Detour> {
        let [region, task_site] = LINK_SLOTS.map(|slot| memory.word(fp.wrapping_add_signed(slot)));
        let task_site = Some(arch::plain_address(task_site?)).filter(|&site| site != 0);
        let Some((origin, stack)) = RegionId(region?).origin() else {
            return task_site.map(|_| Detour::Rename(TASK_FRAME));
        };
        let inner = match task_site.map(Key::returning_to).map(name) {
            Some(Some(site)) => Some([TASK_FRAME, site]),
            // The code that created the task has been unloaded.
            Some(None) => return Some(Detour::Rename(TASK_FRAME)),
            None => None,
        };
        Some(Detour::Link { inner, caller: origin.registers(), stack })
    }
}
