//! Counts the active messages, puts and gets of a GASNet-EX that is linked into the executable.

use super::METRICS;
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{Call, Entries, Hook};
use crate::agent::loader::symbol_table::SymbolTable;
use crate::agent::record::{PerThread, store};
use crate::agent::sources::calls::{self, Direction, Metrics, Operation, Traffic};
use crate::agent::system::text::Text;
use core::cell::Cell;
use core::ops::Range;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// GASNet's own handlers have lower numbers. Their messages carry its puts, gets and collectives.
const FIRST_HANDLER_OF_PROGRAM: u8 = 128;

/// The positions of a function's arguments. A team comes first wherever there is a rank.
#[derive(Clone, Copy, PartialEq)]
enum Arguments {
    Request {
        bytes: Option<u8>,
    },
    Reply {
        bytes: Option<u8>,
    },
    /// Names the rank for the thread's next `CommitRequest`.
    Prepare,
    CommitRequest,
    CommitReply,
    Put,
    Get,
}

const FUNCTIONS: [(&str, Arguments); 16] = [
    ("gasnete_get_nb", Arguments::Get),
    ("gasnete_get_nbi", Arguments::Get),
    ("gasnete_put_nb", Arguments::Put),
    ("gasnete_put_nbi", Arguments::Put),
    ("gasnetc_AMRequestShortM", Arguments::Request { bytes: None }),
    ("gasnetc_AMRequestMediumM", Arguments::Request { bytes: Some(4) }),
    ("gasnetc_AMRequestLongM", Arguments::Request { bytes: Some(4) }),
    ("gasnetc_AMReplyShortM", Arguments::Reply { bytes: None }),
    ("gasnetc_AMReplyMediumM", Arguments::Reply { bytes: Some(3) }),
    ("gasnetc_AMReplyLongM", Arguments::Reply { bytes: Some(3) }),
    ("gasnetc_AM_PrepareRequestMedium", Arguments::Prepare),
    ("gasnetc_AM_PrepareRequestLong", Arguments::Prepare),
    ("gasnetc_AM_CommitRequestMediumM", Arguments::CommitRequest),
    ("gasnetc_AM_CommitRequestLongM", Arguments::CommitRequest),
    ("gasnetc_AM_CommitReplyMediumM", Arguments::CommitReply),
    ("gasnetc_AM_CommitReplyLongM", Arguments::CommitReply),
];

// SAFETY: zeros are no rank, and only the thread itself uses it.
static PREPARED: PerThread<Cell<Prepared>> = unsafe { PerThread::new() };

#[derive(Clone, Copy)]
struct Prepared {
    is_known: bool,
    rank: u32,
}

#[derive(PartialEq)]
struct Function {
    name: &'static str,
    arguments: Arguments,
    /// Where GASNet keeps the team of all ranks. With none, the matrix is left to MPI.
    world: Option<usize>,
    /// The code of `gasnete_get_nb`, which passes a long get on to `gasnete_get_nbi`.
    counted_already: Range<usize>,
}

impl Operation for Function {
    const METRICS: &'static Metrics = &METRICS;

    fn name(&self) -> impl Iterator<Item = u8> + Clone {
        self.name.bytes()
    }
}

/// A bit for each of [`FUNCTIONS`] that is there and is not counted.
static MISSED: AtomicU32 = AtomicU32::new(0);

pub fn start() {
    PREPARED.reserve();
    note_missed();
}

/// Again in a forked child, which is how the `smp` conduit starts its ranks.
fn note_missed() {
    for (index, (name, _)) in FUNCTIONS.into_iter().enumerate() {
        if MISSED.load(Relaxed) >> index & 1 != 0 {
            let words = ["GASNet's calls of ", name, " are not counted"];
            store::note(Text::<128>::of(words.into_iter().flat_map(str::bytes)).as_bytes());
        }
    }
}

pub fn adopt(image: Image, symbols: &SymbolTable) -> Option<()> {
    // GASNet 1 has no such team, and other arguments.
    let [world, over_mpi] =
        symbols.find(["gasneti_thing_that_goes_thunk_in_the_dark", "AMMPI_Poll"]);
    let world = Some(world?.start).filter(|_| over_mpi.is_none());
    let found = symbols.find(FUNCTIONS.map(|(name, _)| name));
    let mut entries = Entries::of(image)?;
    let mut counted_already = 0..0;
    for (index, ((name, arguments), code)) in FUNCTIONS.into_iter().zip(found).enumerate() {
        let Some(code) = code else { continue };
        let function =
            Function { name, arguments, world, counted_already: counted_already.clone() };
        if entries.prepare(code.clone(), count, function).is_none() {
            MISSED.fetch_or(1 << index, Relaxed);
        } else if index == 0 {
            counted_already = code;
        }
    }
    entries.redirect().inspect(|()| note_missed())
}

/// The functions are variadic, so no call may have a pass.
extern "C" fn count(hook: &'static Hook<Function>, call: Call) -> usize {
    let function = &hook.data;
    let size = |position: Option<u8>| position.map_or(0, |it| call.argument(it.into()) as u64);
    let rank = |position| function.rank_in_job(call.argument(0), call.argument(position) as u32);
    let (handler, bytes, rank) = match function.arguments {
        Arguments::Request { bytes } => (Some(2), size(bytes), rank(1)),
        Arguments::Reply { bytes } => (Some(1), size(bytes), None),
        Arguments::CommitReply => (Some(0), size(Some(1)), None),
        Arguments::CommitRequest => {
            let prepared = PREPARED.current().map(Cell::get).filter(|it| it.is_known);
            (Some(0), size(Some(1)), prepared.map(|it| it.rank))
        }
        Arguments::Put => (None, size(Some(4)), rank(1)),
        Arguments::Get => (None, size(Some(4)), rank(2)),
        Arguments::Prepare => {
            let prepared = Prepared { is_known: rank(1).is_some(), rank: rank(1).unwrap_or(0) };
            PREPARED.current().inspect(|it| it.set(prepared));
            return hook.target;
        }
    };
    if handler.is_none_or(|it| call.argument(it) as u8 >= FIRST_HANDLER_OF_PROGRAM)
        && !function.counted_already.contains(&call.return_address())
        && calls::count(hook, &call, bytes).is_some()
        && let Some(traffic) = rank.and_then(Traffic::with)
    {
        let fetches = function.arguments == Arguments::Get;
        traffic.add(if fetches { Direction::Fetched } else { Direction::Sent }, 1, bytes);
    }
    hook.target
}

impl Function {
    /// An odd handle is a pair of endpoints, which takes the job's ranks too. How other teams map
    /// their ranks is private.
    fn rank_in_job(&self, team: usize, rank: u32) -> Option<u32> {
        // SAFETY: it is a variable of the executable.
        let world = unsafe { (self.world? as *const usize).read_volatile() };
        (team == world || team & 1 == 1).then_some(rank)
    }
}
