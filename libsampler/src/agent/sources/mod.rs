//! A source is one folder here, and one name in [`All`]. It declares its metrics, and records values
//! from the signal handler or from the wrappers that it installs. No source knows another, but for
//! `calls`, which serves those that count calls.

mod calls;
mod clock;
pub mod files;
mod gpu;
pub mod handler;
mod heap;
mod mpi;
mod openmp;
mod perf;
mod pgas;
mod python;
mod source;

pub use source::{Change, Source};

use crate::agent::loader::redirect::Call;
use crate::agent::record::{Recorder, Site};
use crate::frame::Frame;
use crate::shared::Label;
use crate::unwind::Registers;

/// Perf events come before the clock, so that they do not count the work of its sample.
pub type All =
    (perf::Perf, (clock::Clock, (python::Python, (openmp::OpenMp, (gpu::Gpu, Counting)))));
type Counting = (calls::Calls, (mpi::Mpi, (pgas::Pgas, (files::Files, heap::Heap))));

/// The path of a wrapper's caller, as a sample would find it.
#[inline(never)]
fn capture(recorder: &mut Recorder, caller: &Registers) -> Site {
    recorder.capture::<All>(caller).0
}

/// The same, ending inside the call instruction as a caller's frame does.
fn capture_caller(recorder: &mut Recorder, call: &Call) -> Site {
    let mut site = capture(recorder, &call.registers());
    if let Some(Label::Frame(Frame::Code { module, address })) = Label::unpack(site.frame) {
        site.frame = Frame::Code { module, address: address.saturating_sub(1) }.pack();
    }
    site
}
