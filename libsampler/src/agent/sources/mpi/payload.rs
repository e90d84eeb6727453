//! Works out a call's bytes from its row in the table.
//!
//! It reads only arguments that the standard makes significant on this rank. `None` means that
//! the call moves nothing, or that MPI is about to reject it.

use super::abi::{Handle, Kind};
use super::arguments::Arguments;
use super::row::{Amount, Buffer, Collective, Datatypes, Payload, Ranks};

pub fn bytes(arguments: Arguments) -> Option<u64> {
    match arguments.wrapper.function.row.payload {
        Payload::Nothing => None,
        _ if !arguments.wrapper.library.is_running() => None,
        Payload::Message { count, datatype, peer } => {
            message(arguments, arguments.count(count)?, datatype, peer)
        }
        Payload::Buffer { count, datatype } => {
            elements(arguments, arguments.count(count)?, datatype)
        }
        Payload::Atomic { datatype, peer } => message(arguments, 1, datatype, peer),
        Payload::Partitioned { parts, count, datatype, peer } => {
            let count = arguments.count(parts)?.checked_mul(arguments.partition_count(count)?)?;
            message(arguments, count, datatype, peer)
        }
        Payload::Collective(ref call) => collective(arguments, call),
        Payload::Memory { size } => arguments.size(size),
    }
}

#[inline(always)]
pub fn message(arguments: Arguments, count: u64, datatype: u8, peer: u8) -> Option<u64> {
    if arguments.integer(peer)? == arguments.wrapper.no_process {
        return None;
    }
    elements(arguments, count, datatype)
}

/// Programs pass any datatype with a count of 0, so it is not looked at then.
#[inline(always)]
fn elements(arguments: Arguments, count: u64, datatype: u8) -> Option<u64> {
    if count == 0 {
        return None;
    }
    count.checked_mul(
        arguments.wrapper.library.size_of(arguments.handle(Kind::Datatype, datatype)?)?,
    )
}

fn collective(arguments: Arguments, call: &Collective) -> Option<u64> {
    // On an intercommunicator, the root's group passes a negative root and contributes nothing.
    if let Some(root) = call.root
        && arguments.integer(root)? < 0
    {
        return None;
    }
    let Buffer(amount, datatypes) = match call.in_place {
        Some((position, buffer)) if arguments.is_in_place(position) => buffer,
        _ => call.buffer,
    };
    let library = arguments.wrapper.library;
    let communicator = || arguments.handle(Kind::Communicator, call.communicator);
    let sum = |ranks, term: &dyn Fn(usize) -> Option<u64>| {
        sum_over(arguments, communicator()?, ranks, term)
    };
    match (amount, datatypes) {
        (Amount::Each(counts, ranks), Datatypes::Array(datatypes)) => sum(ranks, &|index| {
            let count = arguments.count_in(counts, index)?;
            let size = || library.size_of(arguments.handle_in(Kind::Datatype, datatypes, index)?);
            if count == 0 { Some(0) } else { count.checked_mul(size()?) }
        }),
        (_, Datatypes::Array(_)) => None,
        (_, Datatypes::One(datatype)) => {
            let count = match amount {
                Amount::Single(count) => arguments.count(count),
                Amount::Own(counts) => arguments.count_in(counts, library.rank(communicator()?)?),
                Amount::Scalar(count, ranks) => {
                    arguments.count(count)?.checked_mul(sum(ranks, &|_| Some(1))?)
                }
                Amount::Each(counts, ranks) => {
                    sum(ranks, &|index| arguments.count_in(counts, index))
                }
            };
            elements(arguments, count?, datatype)
        }
    }
}

fn sum_over(
    arguments: Arguments,
    communicator: Handle,
    ranks: Ranks,
    term: &dyn Fn(usize) -> Option<u64>,
) -> Option<u64> {
    let library = arguments.wrapper.library;
    let (count, has_edges) = match ranks {
        Ranks::Group => (library.group_size(communicator)?, false),
        Ranks::Peers => (library.peer_count(communicator)?, false),
        Ranks::Neighbours => library.neighbour_count(communicator)?,
    };
    (0..count)
        .filter(|&index| !has_edges || library.has_grid_neighbour(communicator, index))
        .try_fold(0, |sum: u64, index| sum.checked_add(term(index)?))
}
