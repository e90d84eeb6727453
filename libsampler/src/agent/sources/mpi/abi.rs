//! What Open MPI and the MPICH family each fix in their `mpi.h`.

use super::spelling::Binding;
use crate::agent::loader::elf;
use crate::agent::loader::redirect::{Object, Scope};
use core::ffi::CStr;
use core::num::NonZeroUsize;
use core::ops::{ControlFlow, Range};

/// A handle in its C form that is not a null handle.
pub type Handle = NonZeroUsize;

#[derive(Clone, Copy)]
pub enum Kind {
    Communicator,
    Datatype,
    Request,
    Window,
}

/// What a status says of a message that has arrived.
#[derive(Clone, Copy)]
pub struct Arrival {
    pub source: i32,
    pub tag: i32,
    pub bytes: u64,
}

/// Room for either family's status, which is laid out alike in every binding.
pub type Status = [u64; 3];

pub enum Abi {
    /// Handles are pointers, and Fortran's are indices. Both arrays go by [`Kind`].
    OpenMpi {
        null_handles: [usize; 4],
        from_fortran: [extern "C" fn(i32) -> usize; 4],
        world: usize,
        /// The variables of the executable and of the library, among which are the predefined objects.
        static_data: [Range<u64>; 2],
    },
    /// Handles are integers, the same in C and Fortran.
    Mpich,
}

/// An MPICH handle starts with 2 bits for its storage, which are 0 in a null handle, and 4 bits
/// for its kind.
const MPICH_STORAGE_SHIFT: u32 = 30;
const MPICH_BUILT_IN: usize = 1;
const MPICH_KIND_SHIFT: u32 = 26;
const MPICH_KINDS: [u32; 4] = [0x1, 0x3, 0xb, 0x8];
const MPICH_WORLD: usize = 0x4400_0000;

/// A function of the MPI library itself, so that no tool sees it called.
///
/// # Safety
/// `F` must be the function's type.
pub unsafe fn function<F: Copy>(library: Object, name: &CStr) -> Option<F> {
    // SAFETY: the caller's promise.
    library.lookup(name).map(|address| unsafe { core::mem::transmute_copy(&address) })
}

fn address_of(scope: Scope, name: &CStr) -> Option<usize> {
    scope.find(name).map(|found| found.address)
}

fn static_data(library: Object) -> [Range<u64>; 2] {
    let (mut ranges, mut index) = ([0..0, 0..0], 0);
    elf::each_image(|image| {
        let data = image.segments(libc::PT_LOAD).last();
        ranges[index] = data.map_or(0..0, |header| image.range(header));
        index = 1;
        match image.contains(library.dynamic().entries) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    ranges
}

impl Abi {
    pub fn of(library: Object, scope: Scope) -> Option<Self> {
        // Both projects can also build the standard's own ABI, which is a third.
        if library.file_name().starts_with(b"libmpi_abi") {
            return None;
        }
        if library.lookup(c"MPIR_Dup_fn").is_some() {
            return Some(Self::Mpich);
        }
        library.lookup(c"ompi_mpi_comm_world")?;
        // SAFETY: the standard's prototypes.
        let convert = |name| unsafe { function(library, name) };
        Some(Self::OpenMpi {
            static_data: static_data(library),
            // An executable may hold the copy of these that everyone uses.
            null_handles: [
                address_of(scope, c"ompi_mpi_comm_null")?,
                address_of(scope, c"ompi_mpi_datatype_null")?,
                address_of(scope, c"ompi_request_null")?,
                address_of(scope, c"ompi_mpi_win_null")?,
            ],
            from_fortran: [
                convert(c"PMPI_Comm_f2c")?,
                convert(c"PMPI_Type_f2c")?,
                convert(c"PMPI_Request_f2c")?,
                convert(c"PMPI_Win_f2c")?,
            ],
            world: address_of(scope, c"ompi_mpi_comm_world")?,
        })
    }

    #[inline(always)]
    pub fn has_pointer_handles(&self) -> bool {
        matches!(self, Self::OpenMpi { .. })
    }

    /// `MPI_PROC_NULL`.
    #[inline(always)]
    pub fn no_process(&self) -> i32 {
        if self.has_pointer_handles() { -2 } else { -1 }
    }

    pub fn world(&self) -> Option<Handle> {
        Handle::new(if let Self::OpenMpi { world, .. } = *self { world } else { MPICH_WORLD })
    }

    #[inline(always)]
    pub fn status_bytes(&self) -> usize {
        if self.has_pointer_handles() { 24 } else { 20 }
    }

    /// # Safety
    /// Both must be statuses.
    #[inline(always)]
    pub unsafe fn copy_status(&self, from: *const u8, to: *mut Status) {
        // SAFETY: the caller's promise. Fixed lengths need no call.
        unsafe {
            match self.has_pointer_handles() {
                true => to.cast::<[u8; 24]>().write(from.cast::<[u8; 24]>().read()),
                false => to.cast::<[u8; 20]>().write(from.cast::<[u8; 20]>().read()),
            }
        }
    }

    /// `None` if the receive was cancelled, or was from `MPI_PROC_NULL`.
    ///
    /// # Safety
    /// MPI must have filled in the status.
    #[inline(always)]
    pub unsafe fn arrival(&self, status: usize) -> Option<Arrival> {
        // SAFETY: the caller's promise.
        let word = |index| unsafe { (status as *const u32).add(index).read_unaligned() };
        let (source, tag, is_cancelled, [low, high]) = match self {
            Self::OpenMpi { .. } => (word(0), word(1), word(3), [word(4), word(5)]),
            Self::Mpich => (word(2), word(3), word(1) & 1, [word(0), word(1) >> 1]),
        };
        let bytes = u64::from(high) << u32::BITS | u64::from(low);
        (is_cancelled == 0 && source as i32 >= 0).then_some(Arrival {
            source: source as i32,
            tag: tag as i32,
            bytes,
        })
    }

    /// What stands for `MPI_STATUS_IGNORE` and `MPI_STATUSES_IGNORE`, in any form of a binding. In
    /// Fortran those are the addresses of variables.
    pub fn ignored_statuses(&self, binding: Binding, scope: Scope) -> [usize; 4] {
        let at = |name, words: usize| address_of(scope, name).map_or(0, |it| it + 4 * words);
        match (self, binding) {
            (Self::OpenMpi { .. }, Binding::C) => [0; 4],
            (Self::Mpich, Binding::C) => [1; 4],
            (Self::OpenMpi { .. }, _) => [
                at(c"mpi_fortran_status_ignore_", 0),
                at(c"mpi_fortran_statuses_ignore_", 0),
                at(c"mpi_fortran_status_ignore", 0),
                at(c"mpi_fortran_statuses_ignore", 0),
            ],
            (Self::Mpich, _) => [
                at(c"mpipriv1_", 2),
                at(c"mpipriv2_", 0),
                at(c"MPIR_F08_MPI_STATUS_IGNORE_OBJ", 0),
                at(c"MPIR_F08_MPI_STATUSES_IGNORE_OBJ", 0),
            ],
        }
    }

    /// Whether the datatype can never be freed, so that its handle keeps its meaning.
    pub fn is_predefined(&self, datatype: Handle) -> bool {
        match self {
            Self::OpenMpi { static_data, .. } => {
                static_data.iter().any(|range| range.contains(&(datatype.get() as u64)))
            }
            Self::Mpich => datatype.get() >> MPICH_STORAGE_SHIFT == MPICH_BUILT_IN,
        }
    }

    /// `MPI_CART` and `MPI_GRAPH`.
    pub fn topologies(&self) -> (i32, i32) {
        if self.has_pointer_handles() { (1, 2) } else { (2, 1) }
    }

    /// `MPI_IN_PLACE`, which in Fortran is the address of a variable.
    pub fn in_place(&self, binding: Binding, scope: Scope) -> Option<Handle> {
        Handle::new(match (self, binding) {
            (Self::OpenMpi { .. }, Binding::C) => 1,
            (Self::OpenMpi { .. }, _) => {
                let manglings = [c"mpi_fortran_in_place_", c"mpi_fortran_in_place"];
                manglings.iter().find_map(|name| address_of(scope, name))?
            }
            (Self::Mpich, Binding::C) => usize::MAX,
            // It follows `MPI_BOTTOM` in this common block.
            (Self::Mpich, Binding::Fortran) => address_of(scope, c"mpipriv1_")? + size_of::<i32>(),
            (Self::Mpich, Binding::FortranDescriptors) => {
                address_of(scope, c"MPIR_F08_MPI_IN_PLACE")?
            }
        })
    }

    /// Refuses what MPI would refuse, since asking about it would raise the error on the wrong
    /// communicator.
    #[inline(always)]
    pub fn c_handle(&self, kind: Kind, word: usize) -> Option<Handle> {
        match self {
            Self::OpenMpi { null_handles, .. } => {
                Handle::new(word).filter(|_| word != null_handles[kind as usize])
            }
            Self::Mpich => {
                let handle = word as u32;
                let valid = handle >> MPICH_STORAGE_SHIFT != 0
                    && handle >> MPICH_KIND_SHIFT & 0xf == MPICH_KINDS[kind as usize];
                Handle::new(handle as usize).filter(|_| valid)
            }
        }
    }

    #[inline(always)]
    pub fn fortran_handle(&self, kind: Kind, integer: i32) -> Option<Handle> {
        match self {
            Self::OpenMpi { from_fortran, .. } => {
                self.c_handle(kind, from_fortran[kind as usize](integer))
            }
            Self::Mpich => self.c_handle(kind, integer as usize),
        }
    }
}
