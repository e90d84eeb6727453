//! Reads a call's arguments as C values, whichever binding passed them.
//!
//! Every pointer that is followed here is one that MPI is about to follow too. A null pointer,
//! which MPI reports as an error, gives `None`.

use super::abi::{Handle, Kind};
use super::spelling::Binding;
use super::wrapper::Wrapper;
use crate::agent::loader::redirect::Call;

#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub call: &'a Call,
    pub wrapper: &'a Wrapper,
}

impl Arguments<'_> {
    #[inline(always)]
    pub fn word(self, position: u8) -> usize {
        self.call.argument(position.into())
    }

    #[inline(always)]
    pub fn by_value(self) -> bool {
        self.wrapper.function.binding == Binding::C
    }

    #[inline(always)]
    pub fn element<T>(self, position: u8, index: usize) -> Option<T> {
        let array = self.word(position) as *const T;
        // SAFETY: the table says that MPI reads this element.
        (!array.is_null()).then(|| unsafe { array.add(index).read_unaligned() })
    }

    #[inline(always)]
    pub fn integer(self, position: u8) -> Option<i32> {
        if self.by_value() { Some(self.word(position) as i32) } else { self.element(position, 0) }
    }

    /// An `MPI_Aint` or an `MPI_Count`, unless it is negative.
    #[inline(always)]
    pub fn size(self, position: u8) -> Option<u64> {
        let size: i64 =
            if self.by_value() { self.word(position) as i64 } else { self.element(position, 0)? };
        size.try_into().ok()
    }

    #[inline(always)]
    pub fn count(self, position: u8) -> Option<u64> {
        if self.wrapper.function.large {
            self.size(position)
        } else {
            self.integer(position)?.try_into().ok()
        }
    }

    /// The count of a partitioned message, which is large in C but not in every Fortran binding.
    pub fn partition_count(self, position: u8) -> Option<u64> {
        if self.by_value() { self.size(position) } else { self.count(position) }
    }

    pub fn count_in(self, position: u8, index: usize) -> Option<u64> {
        match self.wrapper.function.large {
            true => self.element::<i64>(position, index)?.try_into().ok(),
            false => self.element::<i32>(position, index)?.try_into().ok(),
        }
    }

    #[inline(always)]
    pub fn handle(self, kind: Kind, position: u8) -> Option<Handle> {
        match self.by_value() {
            true => self.wrapper.library.abi.c_handle(kind, self.word(position)),
            false => self.wrapper.library.abi.fortran_handle(kind, self.element(position, 0)?),
        }
    }

    #[inline(always)]
    pub fn handle_in(self, kind: Kind, position: u8, index: usize) -> Option<Handle> {
        match self.by_value() && self.wrapper.library.abi.has_pointer_handles() {
            true => self.wrapper.library.abi.c_handle(kind, self.element(position, index)?),
            false => self.wrapper.library.abi.fortran_handle(kind, self.element(position, index)?),
        }
    }

    pub fn is_in_place(self, position: u8) -> bool {
        let buffer = match self.wrapper.function.binding {
            // A descriptor starts with the address of its data.
            Binding::FortranDescriptors => self.element(position, 0),
            _ => Some(self.word(position)),
        };
        self.wrapper.in_place.is_some_and(|in_place| buffer == Some(in_place.get()))
    }

    /// Where MPI will put a status, or several. If the program wants none, it gets `spare`.
    #[inline(always)]
    pub fn statuses(self, position: u8, spare: usize) -> usize {
        let given = self.word(position);
        let is_ignored = match self.by_value() {
            true => given == self.wrapper.ignored_statuses[0],
            false => {
                self.wrapper.ignored_statuses.contains(&given)
                    || self.wrapper.library.is_fortrans_ignored_status(given)
            }
        };
        if !is_ignored {
            return given;
        }
        // SAFETY: the argument is the callee's own copy.
        unsafe { *self.call.argument_place(position.into()) = spare };
        spare
    }

    /// Whether a call that returned `result` succeeded. Fortran says so in its last argument,
    /// which `mpi_f08` lets the caller omit.
    #[inline(always)]
    pub fn succeeded(self, result: usize, error_position: u8) -> bool {
        let code = if self.by_value() { Some(result as i32) } else { self.integer(error_position) };
        code.unwrap_or(0) == 0
    }
}
