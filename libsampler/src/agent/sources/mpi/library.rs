//! A recognised MPI library, and the local questions that sizing a call asks of it.
//!
//! Only the sizes of predefined datatypes are kept here, so no answer goes stale when the program
//! frees a handle and MPI reuses it.

use super::abi::{Abi, Handle, function};
use super::groups::Groups;
use crate::agent::loader::redirect::{Object, Scope};
use crate::agent::record::handler::memory::allocate_bytes;
use crate::agent::record::store;
use crate::agent::system::handler::hash;
use crate::agent::system::process;
use core::cell::UnsafeCell;
use core::ffi::CStr;
use core::sync::atomic::Ordering::{Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};

/// Every MPI since version 3 has this, and tools have no reason to define it.
pub const MARK: &CStr = c"PMPI_Type_size_x";

/// An integer handle passes in the low half of the same register as a pointer.
type Query = extern "C" fn(Handle, &mut i32) -> i32;
type Flag = extern "C" fn(&mut i32) -> i32;

pub struct Library {
    pub abi: Abi,
    phase: AtomicU8,
    /// MPICH 4.0 does not convert the indices that `MPI_Waitany` and its kin give.
    pub f08_counts_from_0: AtomicBool,
    /// Each is a handle, and its size in the low bits.
    predefined_sizes: [AtomicU64; 1 << PREDEFINED_BITS],
    pub groups: Groups,
    /// The standard's variables that hold Fortran's `MPI_STATUS_IGNORE` and its kin.
    ignored_statuses: [Option<&'static AtomicUsize>; 4],
    type_size: extern "C" fn(Handle, &mut i64) -> i32,
    version: Option<extern "C" fn(*const AtomicU8, &mut i32) -> i32>,
    initialized: Flag,
    finalized: Flag,
    rank: Query,
    size: Query,
    remote_size: Query,
    is_inter: Query,
    topology: Query,
    grid_dimensions: Query,
    grid_shift: extern "C" fn(Handle, i32, i32, &mut i32, &mut i32) -> i32,
    graph_degree: extern "C" fn(Handle, i32, &mut i32) -> i32,
    distributed_degrees: extern "C" fn(Handle, &mut i32, &mut i32, &mut i32) -> i32,
}

/// Values of `Library::phase`.
const NOT_SEEN_RUNNING: u8 = 0;
const RUNNING: u8 = 1;
const ENDING: u8 = 2;

const PREDEFINED_BITS: u32 = 5;
const SIZE_BITS: u32 = 8;

const MOST_LIBRARIES: usize = 4;

struct Libraries([UnsafeCell<Option<Library>>; MOST_LIBRARIES]);

// SAFETY: each is written once, under the loader's lock, before any reference to it is given out.
unsafe impl Sync for Libraries {}

static LIBRARIES: Libraries = Libraries([const { UnsafeCell::new(None) }; MOST_LIBRARIES]);

/// Its frame tells a sample in the agent's own call from one in a call that the agent passes on.
#[inline(never)]
pub fn own_question(ask: impl FnOnce() -> i32) -> i32 {
    core::hint::black_box(ask())
}

/// What a call stores in its last argument, if it succeeds.
pub fn answer(ask: impl FnOnce(&mut i32) -> i32) -> Option<usize> {
    let mut value = 0;
    (own_question(|| ask(&mut value)) == 0).then_some(value)?.try_into().ok()
}

impl Library {
    /// Call it only under the loader's lock.
    pub fn recognise(object: Object, scope: Scope) -> Option<&'static Self> {
        let mark = object.lookup(MARK)?;
        LIBRARIES.0.iter().map(UnsafeCell::get).find_map(|place| {
            // SAFETY: see `Libraries`.
            let library = unsafe {
                if (*place).is_none() {
                    *place = Self::load(object, scope);
                }
                (*place).as_ref()
            };
            library.filter(|library| library.type_size as usize == mark)
        })
    }

    fn load(object: Object, scope: Scope) -> Option<Self> {
        // SAFETY: the fields' types follow the standard's prototypes.
        unsafe {
            Some(Self {
                abi: Abi::of(object, scope)?,
                phase: AtomicU8::new(NOT_SEEN_RUNNING),
                f08_counts_from_0: AtomicBool::new(false),
                predefined_sizes: [const { AtomicU64::new(0) }; _],
                groups: Groups::load(object)?,
                ignored_statuses: [
                    c"MPI_F_STATUS_IGNORE",
                    c"MPI_F_STATUSES_IGNORE",
                    c"MPI_F08_STATUS_IGNORE",
                    c"MPI_F08_STATUSES_IGNORE",
                ]
                .map(|name| (scope.find(name)?.address as *const AtomicUsize).as_ref()),
                type_size: function(object, MARK)?,
                version: function(object, c"PMPI_Get_library_version"),
                initialized: function(object, c"PMPI_Initialized")?,
                finalized: function(object, c"PMPI_Finalized")?,
                rank: function(object, c"PMPI_Comm_rank")?,
                size: function(object, c"PMPI_Comm_size")?,
                remote_size: function(object, c"PMPI_Comm_remote_size")?,
                is_inter: function(object, c"PMPI_Comm_test_inter")?,
                topology: function(object, c"PMPI_Topo_test")?,
                grid_dimensions: function(object, c"PMPI_Cartdim_get")?,
                grid_shift: function(object, c"PMPI_Cart_shift")?,
                graph_degree: function(object, c"PMPI_Graph_neighbors_count")?,
                distributed_degrees: function(object, c"PMPI_Dist_graph_neighbors_count")?,
            })
        }
    }

    /// Whether questions are allowed. Asking too early or too late would end the job with a
    /// complaint about our call instead of the program's.
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        self.phase.load(Relaxed) == RUNNING || self.says_it_is_running()
    }

    #[cold]
    fn says_it_is_running(&self) -> bool {
        let running = self.has_world();
        if running {
            // Callbacks may still communicate while it is ending.
            let _ = self.phase.compare_exchange(NOT_SEEN_RUNNING, RUNNING, Relaxed, Relaxed);
        }
        running
    }

    /// The standard allows this question at any time.
    pub fn record_version(&self) {
        /// Twice the largest `MPI_MAX_LIBRARY_VERSION_STRING`. Only what is written takes memory.
        const ROOM: usize = 16 << 10;
        if process::is_profiled()
            && let span = &store::header().mpi_library
            && span.len.load(Relaxed) == 0
            && let Some((version, offset)) = self.version.zip(allocate_bytes(ROOM))
            && let Some(room) = store::region().slice(offset, ROOM)
            && let Some(len) = answer(|len| version(room.as_ptr(), len))
        {
            let is_4_0 =
                room.iter().zip(b"MPICH Version:\t4.0").all(|(it, &byte)| it.load(Relaxed) == byte);
            self.f08_counts_from_0.store(is_4_0, Relaxed);
            span.offset.store(offset, Relaxed);
            span.len.store(len as u32, Release);
        }
    }

    /// A session makes MPI usable without making `MPI_Initialized` true.
    pub fn starts_session(&self) {
        self.phase.store(RUNNING, Relaxed);
    }

    pub fn finalizes(&self) {
        self.phase.store(ENDING, Relaxed);
    }

    #[inline(always)]
    pub fn size_of(&self, datatype: Handle) -> Option<u64> {
        let place =
            &self.predefined_sizes[hash(datatype.get(), PREDEFINED_BITS) % (1 << PREDEFINED_BITS)];
        match place.load(Relaxed) {
            known if known >> SIZE_BITS == datatype.get() as u64 => Some(known % (1 << SIZE_BITS)),
            _ => self.ask_size(datatype, place),
        }
    }

    #[inline(never)]
    fn ask_size(&self, datatype: Handle, place: &AtomicU64) -> Option<u64> {
        let mut size = -1;
        own_question(|| (self.type_size)(datatype, &mut size));
        let size = u64::try_from(size).ok()?;
        if self.abi.is_predefined(datatype) && size < 1 << SIZE_BITS {
            place.store((datatype.get() as u64) << SIZE_BITS | size, Relaxed);
        }
        Some(size)
    }

    pub fn is_fortrans_ignored_status(&self, address: usize) -> bool {
        self.ignored_statuses.iter().flatten().any(|it| it.load(Relaxed) == address)
    }

    pub fn is_inter(&self, communicator: Handle) -> bool {
        answer(|inter| (self.is_inter)(communicator, inter)) != Some(0)
    }

    /// False in a program that has only sessions.
    pub fn has_world(&self) -> bool {
        let flag = |ask: Flag| answer(|value| ask(value)) != Some(0);
        flag(self.initialized) && !flag(self.finalized)
    }

    pub fn rank(&self, communicator: Handle) -> Option<usize> {
        answer(|rank| (self.rank)(communicator, rank))
    }

    pub fn group_size(&self, communicator: Handle) -> Option<usize> {
        answer(|size| (self.size)(communicator, size))
    }

    pub fn peer_count(&self, communicator: Handle) -> Option<usize> {
        match self.is_inter(communicator) {
            false => self.group_size(communicator),
            true => answer(|size| (self.remote_size)(communicator, size)),
        }
    }

    /// How many blocks a neighbourhood collective sends, and whether the topology is a grid.
    pub fn neighbour_count(&self, communicator: Handle) -> Option<(usize, bool)> {
        let topology = answer(|topology| (self.topology)(communicator, topology))? as i32;
        let (grid, graph) = self.abi.topologies();
        let count = if topology == grid {
            2 * answer(|dimensions| (self.grid_dimensions)(communicator, dimensions))?
        } else if topology == graph {
            let rank = self.rank(communicator)? as i32;
            answer(|degree| (self.graph_degree)(communicator, rank, degree))?
        } else {
            answer(|degree| (self.distributed_degrees)(communicator, &mut 0, degree, &mut 0))?
        };
        Some((count, topology == grid))
    }

    /// Blocks go down and then up each dimension in turn. Past an edge there is no one.
    pub fn has_grid_neighbour(&self, communicator: Handle, block: usize) -> bool {
        let (mut below, mut above) = (0, 0);
        (self.grid_shift)(communicator, (block / 2) as i32, 1, &mut below, &mut above);
        [below, above][block % 2] != self.abi.no_process()
    }
}
