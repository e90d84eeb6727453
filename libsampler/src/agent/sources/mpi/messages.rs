//! A shortcut for sends, receives, puts and gets, whose whole latency may be 150 ns.
//!
//! A call that repeats its site's last count and predefined datatype needs neither the table nor a
//! question to MPI.

use super::abi::Kind;
use super::arguments::Arguments;
use super::payload;
use super::sites::{SITES, Tally};
use super::spelling::{Binding, Function};
use super::table::Payload;
use super::wrapper::{self, Wrapper};
use crate::agent::loader::redirect::{Call, Hook, Observer};
use crate::agent::record::start_stop;
use core::cell::Cell;

const COUNT: u8 = 1;
const DATATYPE: u8 = 2;
const PEER: u8 = 3;

/// The last call at each of a thread's recent sites. It starts as zeroes.
pub struct RecentCalls([Cell<Option<Recent>>; 64]);

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Recent {
    return_address: usize,
    hook: &'static Hook<Wrapper>,
    epoch: u32,
    count: u32,
    datatype: u64,
    tally: Tally,
}

impl RecentCalls {
    /// Sites that lie close together never share an entry.
    #[inline(always)]
    fn at(&self, call: &Call) -> &Cell<Option<Recent>> {
        const CLOSEST_CALLS: usize = 4;
        &self.0[call.return_address() / CLOSEST_CALLS % self.0.len()]
    }

    pub fn clear(&self) {
        self.0.iter().for_each(|recent| recent.set(None));
    }
}

pub fn observer(function: &Function) -> Option<Observer<Wrapper>> {
    let Payload::Message { count: COUNT, datatype: DATATYPE, peer: PEER } = function.row.payload
    else {
        return None;
    };
    let by_value = function.binding == Binding::C;
    (!function.large).then_some(if by_value { observe::<true> } else { observe::<false> })
}

/// A Fortran caller always passes these three.
#[inline(always)]
fn argument<const BY_VALUE: bool>(call: &Call, position: u8) -> u64 {
    let word = call.argument(position.into());
    // SAFETY: the binding is about to read the same integer.
    if BY_VALUE { word as u64 } else { unsafe { *(word as *const u32) }.into() }
}

extern "C" fn observe<const BY_VALUE: bool>(hook: &'static Hook<Wrapper>, call: Call) -> usize {
    let argument = |position| argument::<BY_VALUE>(&call, position);
    if let Some(sites) = SITES.current()
        && let Some(recent) = sites.recent.at(&call).get()
        && recent.return_address == call.return_address()
        && core::ptr::eq(recent.hook, hook)
        && recent.epoch == start_stop::epoch()
        && recent.datatype == argument(DATATYPE)
        && recent.count == argument(COUNT) as u32
        && hook.data.no_process != argument(PEER) as i32
    {
        return wrapper::go_on(hook, recent.tally.add());
    }
    observe_and_remember::<BY_VALUE>(hook, call)
}

#[cold]
#[inline(never)]
extern "C" fn observe_and_remember<const BY_VALUE: bool>(
    hook: &'static Hook<Wrapper>,
    call: Call,
) -> usize {
    let arguments = Arguments { call: &call, wrapper: &hook.data };
    let bytes = payload::bytes(arguments);
    let Some((tally, calls)) = wrapper::count(arguments, bytes) else { return hook.target };
    if bytes.is_some()
        && let Some(datatype) = arguments.handle(Kind::Datatype, DATATYPE)
        && hook.data.library.abi.is_predefined(datatype)
        && let Some(sites) = SITES.current()
    {
        sites.recent.at(&call).set(Some(Recent {
            return_address: call.return_address(),
            hook,
            epoch: start_stop::epoch(),
            datatype: argument::<BY_VALUE>(&call, DATATYPE),
            count: argument::<BY_VALUE>(&call, COUNT) as u32,
            tally,
        }));
    }
    wrapper::go_on(hook, calls)
}
