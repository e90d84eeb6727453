//! What a sample adds in an OpenMP thread: whether it waits, or for whose waiting it is to blame.
//! `agent::openmp` writes the state that this reads.

mod link;
mod member;
mod origin;
mod roster;

pub use link::{REGION_FRAME, link_to_creator};
pub use member::{Member, RegionId};
pub use origin::{Origin, linked_return_address};
pub use roster::Status;

use super::{Sampler, Site};
use crate::frame::{Frame, Marker};
use crate::shared::Kind;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

/// What a module has to do with OpenMP.
#[derive(Clone, Copy)]
pub enum Side {
    Runtime = 1,
    Program = 2,
}

static SIDES: [AtomicU8; 1 << u16::BITS] = [const { AtomicU8::new(0) }; _];

/// Records the side of the module that holds this frame.
pub fn set_side(frame: Frame, side: Side) {
    if let Frame::Code { module, .. } = frame {
        SIDES[usize::from(module)].store(side as u8, Relaxed);
    }
}

impl Sampler {
    /// Charges the blame that `ns` of this thread's time earn. Returns where that time belongs.
    #[inline(never)]
    pub(super) fn share_blame(&mut self, member: &Member, site: Site, ns: u64) -> Site {
        let Some(status) = member.status.get().filter(|_| site.context != 0) else { return site };
        if status.is_locked_out() {
            return self.below(site, Marker::OpenMpLockWait);
        }
        if status.is_idle() {
            let waits = self.is_in_runtime(site);
            status.set_strayed(!waits);
            if waits {
                return self.below(site, Marker::OpenMpIdle);
            }
        }
        let census = status.census(self.record.sampling.samples.load(Relaxed));
        if census.idle > 0 {
            self.charge(site, Kind::IDLE_BLAME, ns * census.idle / census.working);
        }
        let locked_out = status.keeps_locked_out();
        if locked_out > 0 {
            let wait = self.below(site, Marker::OpenMpLockWait);
            self.charge(wait, Kind::IDLE_BLAME, ns * locked_out);
        }
        site
    }

    /// A waiting thread may be given work that we did not see coming, such as a reduction, a signal
    /// handler, or a region that was opened in a way that we do not follow.
    fn is_in_runtime(&self, site: Site) -> bool {
        let callers = self.path.frames.previous().iter().rev();
        let frames = [site.frame].into_iter().chain(callers.map(|step| step.frame));
        let mut sides = frames.filter_map(|frame| match Frame::unpack(frame)? {
            Frame::Code { module, .. } => Some(SIDES[usize::from(module)].load(Relaxed)),
            _ => None,
        });
        sides.find(|&side| side != 0) == Some(Side::Runtime as u8)
    }

    /// A leaf under the sampled instruction, or that instruction if the tree is full.
    fn below(&mut self, site: Site, leaf: Marker) -> Site {
        let add = || self.tree.find_or_add(site.context, Kind::CONTEXT, site.frame, self.record);
        let frame = Frame::Marker(leaf).pack();
        site.exact.then(add).flatten().map_or(site, |context| Site { context, frame, ..site })
    }
}
