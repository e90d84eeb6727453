//! What a sample adds in an OpenMP thread: whether it waits, or for whose waiting it is to blame.
//! The wrappers write the state that this reads.

mod link;
mod member;
mod roster;

pub use member::{Member, RegionId};
pub use roster::Status;

use crate::agent::record::handler::{Metric, PerThread, Recorder, Site, Thread};
use crate::agent::sources::handler::Sampler;
use crate::frame::{Frame, Marker};
use crate::shared::Label;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

pub struct OpenMp;

#[unsafe(link_section = ".bss.sample")]
// SAFETY: zeros are a thread that has had no part. `Member` says what other threads may read.
pub static MEMBER: PerThread<Member> = unsafe { PerThread::new() };
pub static IDLE_BLAME: Metric = Metric::new();

const IDLE: Label = Label::Frame(Frame::Marker(Marker::OpenMpIdle));
const LOCK_WAIT: Label = Label::Frame(Frame::Marker(Marker::OpenMpLockWait));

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

impl Sampler for OpenMp {
    #[inline(always)]
    fn on_time(thread: &'static Thread, recorder: &mut Recorder, site: Site, ns: u64) -> Site {
        match MEMBER.of(thread).and_then(|member| member.status.get()) {
            Some(status) if site.has_callers() => share_blame(recorder, status, site, ns),
            _ => site,
        }
    }
}

/// Charges the blame that `ns` of this thread's time earn. Returns where that time belongs.
#[inline(never)]
fn share_blame(recorder: &mut Recorder, status: &Status, site: Site, ns: u64) -> Site {
    if status.is_locked_out() {
        return recorder.below(site, LOCK_WAIT).unwrap_or(site);
    }
    if status.is_idle() {
        let waits = is_in_runtime(recorder, site);
        status.set_strayed(!waits);
        if waits {
            return recorder.below(site, IDLE).unwrap_or(site);
        }
    }
    let census = status.census(recorder.samples());
    if census.idle > 0 {
        recorder.add(site, &IDLE_BLAME, ns * census.idle / census.working);
    }
    let locked_out = status.keeps_locked_out();
    if locked_out > 0 {
        let wait = recorder.below(site, LOCK_WAIT).unwrap_or(site);
        recorder.add(wait, &IDLE_BLAME, ns * locked_out);
    }
    site
}

/// A waiting thread may be given work that we did not see coming, such as a reduction, a signal
/// handler, or a region that was opened in a way that we do not follow.
fn is_in_runtime(recorder: &Recorder, site: Site) -> bool {
    let frames = [site.frame].into_iter().chain(recorder.callers());
    let mut sides = frames.filter_map(|frame| match Frame::unpack(frame)? {
        Frame::Code { module, .. } => Some(SIDES[usize::from(module)].load(Relaxed)),
        _ => None,
    });
    sides.find(|&side| side != 0) == Some(Side::Runtime as u8)
}
