//! The processes that share the work of a merge.

use serde::{Serialize, de::DeserializeOwned};

/// The leader is member 0. Each of its calls has a counterpart in the other members.
pub trait Workers {
    fn size(&self) -> usize;

    fn member(&self) -> usize;

    /// Sends a message to all the others, and gives it back.
    fn announce<T: Serialize>(&self, message: T) -> T;

    /// Joins the others' results to the leader's own, one at a time.
    fn collect<T: DeserializeOwned>(&self, own: T, join: impl Fn(T, T) -> T) -> T;

    /// The result of one item of a [shared](Self::share) list. The leader does only its own `work`.
    fn in_turn<T: DeserializeOwned>(&self, item: usize, work: impl FnOnce() -> T) -> T;

    /// This member's part of a list that all members have.
    fn share<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        items.into_iter().skip(self.member()).step_by(self.size()).collect()
    }
}

pub struct SingleWorker;

impl Workers for SingleWorker {
    fn size(&self) -> usize {
        1
    }

    fn member(&self) -> usize {
        0
    }

    fn announce<T>(&self, message: T) -> T {
        message
    }

    fn collect<T>(&self, own: T, _: impl Fn(T, T) -> T) -> T {
        own
    }

    fn in_turn<T>(&self, _: usize, work: impl FnOnce() -> T) -> T {
        work()
    }
}
