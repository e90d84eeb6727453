//! Asks MPI which ranks of the whole job a communicator or a window has. No question communicates.

use super::abi::{Handle, Kind, function};
use super::library::{Library, answer, own_question};
use crate::agent::loader::redirect::Object;
use core::ffi::c_char;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// An integer handle is stored in the low half.
type GroupOf = extern "C" fn(Handle, &mut usize) -> i32;
type Query = extern "C" fn(usize, &mut i32) -> i32;

pub struct Groups {
    of_communicator: GroupOf,
    remote: GroupOf,
    of_window: GroupOf,
    of_session: Option<extern "C" fn(Handle, *const c_char, &mut usize) -> i32>,
    size: Query,
    rank: Query,
    translate: extern "C" fn(usize, i32, &i32, usize, &mut i32) -> i32,
    free: extern "C" fn(&mut usize) -> i32,
    /// One that is open, or 0.
    pub session: AtomicUsize,
}

/// The ranks that a handle's calls name as peers, while MPI holds their group for us.
pub struct Members<'a> {
    groups: &'a Groups,
    group: usize,
    world: usize,
    pub size: u32,
}

impl Groups {
    pub fn load(library: Object) -> Option<Self> {
        // SAFETY: the fields' types follow the standard's prototypes.
        unsafe {
            Some(Self {
                of_communicator: function(library, c"PMPI_Comm_group")?,
                remote: function(library, c"PMPI_Comm_remote_group")?,
                of_window: function(library, c"PMPI_Win_get_group")?,
                of_session: function(library, c"PMPI_Group_from_session_pset"),
                size: function(library, c"PMPI_Group_size")?,
                rank: function(library, c"PMPI_Group_rank")?,
                translate: function(library, c"PMPI_Group_translate_ranks")?,
                free: function(library, c"PMPI_Group_free")?,
                session: AtomicUsize::new(0),
            })
        }
    }
}

fn new_group(ask: impl FnOnce(&mut usize) -> i32) -> Option<usize> {
    let mut group = 0;
    (own_question(|| ask(&mut group)) == 0).then_some(group)
}

impl<'a> Members<'a> {
    pub fn of(library: &'a Library, kind: Kind, handle: Handle) -> Option<Self> {
        let groups = &library.groups;
        let world = match Handle::new(groups.session.load(Relaxed)).zip(groups.of_session) {
            Some((session, ask)) => new_group(|it| ask(session, c"mpi://WORLD".as_ptr(), it))?,
            None => {
                let world = library.abi.world().filter(|_| library.has_world())?;
                new_group(|group| (groups.of_communicator)(world, group))?
            }
        };
        let mut members = Self { groups, group: 0, world, size: 0 };
        let ask = match kind {
            Kind::Window => groups.of_window,
            _ if library.is_inter(handle) => groups.remote,
            _ => groups.of_communicator,
        };
        members.group = new_group(|group| ask(handle, group))?;
        members.size = answer(|size| (groups.size)(members.group, size))? as u32;
        Some(members)
    }

    /// `None` for a rank that the call will be refused for, or one of another job.
    pub fn in_world(&self, rank: u32) -> Option<u32> {
        let Self { groups, group, world, size } = *self;
        let rank = (rank < size).then_some(rank as i32)?;
        answer(|found| (groups.translate)(group, 1, &rank, world, found)).map(|it| it as u32)
    }

    /// `None` for the remote group of an intercommunicator.
    pub fn own_rank(&self) -> Option<u32> {
        answer(|rank| (self.groups.rank)(self.group, rank)).map(|it| it as u32)
    }

    pub fn own_rank_in_world(&self) -> Option<u32> {
        answer(|rank| (self.groups.rank)(self.world, rank)).map(|it| it as u32)
    }
}

impl Drop for Members<'_> {
    fn drop(&mut self) {
        for mut group in [self.group, self.world].into_iter().filter(|&group| group != 0) {
            own_question(|| (self.groups.free)(&mut group));
        }
    }
}
