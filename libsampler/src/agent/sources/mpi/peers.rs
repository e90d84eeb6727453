//! Remembers whom each communicator's and window's ranks stand for, until the program frees it.

use super::State;
use super::abi::{Handle, Kind};
use super::groups::Members;
use super::library::Library;
use super::sequences::Link;
use crate::agent::record::handler::table::{Pointer, Table, mix};
use crate::agent::sources::calls::Traffic;
use crate::shared::{self, plain};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// A group is known by its size and so many of its members. Asking for one can take as long as the
/// group is large.
const MEMBERS_IN_NAME: u32 = 64;

pub static CONTEXTS: Table<Context, 64> = Table::new();

/// A communicator or a window.
#[repr(C)]
pub struct Context {
    /// Grows when the handle is freed.
    pub generation: AtomicU32,
    /// One more than the generation for which the rest holds.
    known_in: AtomicU32,
    /// For its collectives, unless it has one rank or two groups.
    pub link: Pointer<Link>,
    pub own_rank: AtomicU32,
    pub handle: AtomicU64,
    /// Packed [`shared::Members`].
    pub members: AtomicU64,
}
plain!(Context);

/// One rank of a context, as one thread knows it.
#[repr(C)]
pub struct Route {
    context: Pointer<Context>,
    generation: AtomicU32,
    /// Both lead nowhere for a rank of another job.
    pub link: Pointer<Link>,
    pub traffic: Pointer<Traffic>,
}
plain!(Route);

impl Context {
    pub fn of(kind: Kind, handle: Handle) -> Option<&'static Self> {
        let context = CONTEXTS.find_or_add([handle.get() as u64, kind as u64])?;
        context.handle.store(handle.get() as u64, Relaxed);
        Some(context)
    }

    /// With its link and this rank's place in it.
    #[inline(always)]
    pub fn for_collective(library: &Library, kind: Kind, handle: Handle) -> Option<&'static Self> {
        let context = CONTEXTS.find([handle.get() as u64, kind as u64]);
        context
            .filter(|it| it.known_in.load(Acquire) == it.generation.load(Relaxed).wrapping_add(1))
            .or_else(|| Self::of(kind, handle).inspect(|it| it.learn(library, kind, handle)))
    }

    #[cold]
    #[inline(never)]
    fn learn(&self, library: &Library, kind: Kind, handle: Handle) {
        let members = Members::of(library, kind, handle).filter(|it| it.size > 1);
        self.link.set(members.and_then(|members| {
            self.own_rank.store(members.own_rank()?, Relaxed);
            let step = members.size.div_ceil(MEMBERS_IN_NAME).max(1) as usize;
            let (first, size) = (members.in_world(0)?, members.size);
            let mut stride = members.in_world(1)?.saturating_sub(first);
            let mut in_world = |rank: u32| {
                let found = members.in_world(rank)?;
                stride *= u32::from(found == first.wrapping_add(rank.wrapping_mul(stride)));
                Some(found)
            };
            in_world(size - 1);
            let mut ranks = (0..size).step_by(step).map(in_world);
            let name = ranks.try_fold(size.into(), |name, it| Some(mix([name, it?.into()])));
            self.members.store(shared::Members { first, stride, size }.pack(), Relaxed);
            Link::of_group(name?)
        }));
        self.known_in.store(self.generation.load(Relaxed).wrapping_add(1), Release);
    }

    pub fn forget(kind: Kind, handle: Handle) {
        let context = CONTEXTS.find([handle.get() as u64, kind as u64]);
        context.map(|it| it.generation.fetch_add(1, Relaxed));
    }
}

impl State {
    /// The handle must be one that the program may use now.
    #[inline(always)]
    pub fn route(
        &self,
        library: &Library,
        (kind, handle): (Kind, Handle),
        rank: i32,
    ) -> Option<&'static Route> {
        let rank = u32::try_from(rank).ok()?;
        let route = self.routes.find_or_add([handle.get() as u64, rank.into()])?;
        let generation = route.context.get().map(|it| it.generation.load(Relaxed));
        if generation != Some(route.generation.load(Relaxed)) {
            route.learn(library, kind, handle, rank)?;
        }
        Some(route)
    }
}

impl Route {
    #[cold]
    #[inline(never)]
    fn learn(&self, library: &Library, kind: Kind, handle: Handle, rank: u32) -> Option<()> {
        let (context, members) = (Context::of(kind, handle)?, Members::of(library, kind, handle)?);
        let (peer, own) = (members.in_world(rank), members.own_rank_in_world()?);
        self.link.set(peer.and_then(|peer| Link::between(own, peer)));
        self.traffic.set(peer.and_then(Traffic::with));
        self.generation.store(context.generation.load(Relaxed), Relaxed);
        self.context.set(Some(context));
        Some(())
    }
}
