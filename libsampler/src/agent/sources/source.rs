//! What a source is told of the process. `handler::Sampler` is its part in the signal handler.

use super::handler::Sampler;
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Definition, Object};
use crate::agent::record::Thread;
use core::ffi::CStr;

/// What happens to a thread. The first three are told in that thread itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Its state may still be that of the slot's last thread.
    Began,
    /// From now on it may be sent the sampling signal, or must not be.
    Signalling(bool),
    Ending,
    /// Profiling has ended for good, while the thread's handler may still be running.
    Silenced,
    Gone,
    /// It was the parent's, and this process is a forked child.
    LeftInParent,
}

pub trait Source: Sampler {
    /// Declares metrics and reserves per-thread state. It runs again in a forked child.
    fn start();

    fn on_thread(_thread: &'static Thread, _change: Change) {}

    /// A new object, whose imports may be redirected now. None of its code has run.
    fn on_object(_image: Image, _object: Object) {}

    /// After objects were loaded or unloaded, with the loader's list lock held.
    fn on_objects_changed() {}

    /// Whether it would like to see what `dlsym` finds for this name.
    fn wants_symbol(_name: &CStr) -> bool {
        false
    }

    /// What the program is to get in place of a symbol that it has looked up. The list lock is held.
    fn on_symbol(_name: &CStr, _found: Definition) -> Option<usize> {
        None
    }

    /// The program has looked up a wanted symbol, and what it got could not be seen.
    fn on_unseen_symbol(_name: &CStr) {}
}

impl<First: Source, Rest: Source> Source for (First, Rest) {
    fn start() {
        First::start();
        Rest::start();
    }

    fn on_thread(thread: &'static Thread, change: Change) {
        First::on_thread(thread, change);
        Rest::on_thread(thread, change);
    }

    fn on_object(image: Image, object: Object) {
        First::on_object(image, object);
        Rest::on_object(image, object);
    }

    fn on_objects_changed() {
        First::on_objects_changed();
        Rest::on_objects_changed();
    }

    fn wants_symbol(name: &CStr) -> bool {
        First::wants_symbol(name) || Rest::wants_symbol(name)
    }

    fn on_symbol(name: &CStr, found: Definition) -> Option<usize> {
        First::on_symbol(name, found).or_else(|| Rest::on_symbol(name, found))
    }

    fn on_unseen_symbol(name: &CStr) {
        First::on_unseen_symbol(name);
        Rest::on_unseen_symbol(name);
    }
}
