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
    fn on_time(thread: &'static Thread, recorder: &mut Recorder, site: Site, _: u64) -> Site {
        match status_of(thread) {
            Some(status) if site.has_callers() => wait_of(recorder, status, site)
                .and_then(|wait| recorder.below(site, wait))
                .unwrap_or(site),
            _ => site,
        }
    }

    #[inline(always)]
    fn on_tick(thread: &'static Thread, recorder: &mut Recorder, site: Site, ns: u64) {
        if let Some(status) = status_of(thread).filter(|_| site.has_callers()) {
            share_blame(recorder, status, site, ns);
        }
    }

    #[inline(always)]
    fn wants_tick(thread: &'static Thread, recorder: &Recorder) -> bool {
        status_of(thread).is_some_and(|status| may_be_to_blame(recorder, status))
    }
}

#[inline(always)]
fn status_of(thread: &'static Thread) -> Option<&'static Status> {
    MEMBER.of(thread)?.status.get()
}

#[inline(never)]
fn may_be_to_blame(recorder: &Recorder, status: &Status) -> bool {
    status.keeps_locked_out() > 0 || status.census(recorder.samples()).idle > 0
}

/// What the thread waits for, if it does.
#[inline(never)]
fn wait_of(recorder: &Recorder, status: &Status, site: Site) -> Option<Label> {
    if status.is_locked_out() {
        return Some(LOCK_WAIT);
    }
    let waits = status.is_idle().then(|| is_in_runtime(recorder, site))?;
    status.set_strayed(!waits);
    waits.then_some(IDLE)
}

/// Charges the blame that `ns` of this thread's time earn.
#[inline(never)]
fn share_blame(recorder: &mut Recorder, status: &Status, site: Site, ns: u64) {
    if wait_of(recorder, status, site).is_some() {
        return;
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
