//! The MPI functions that are counted, and where each has its size among its arguments.
//!
//! Numbers are positions in the C prototype, from 0. Fortran's are the same, by reference.

use Amount::{Each, Own, Scalar, Single};
use Datatypes::{Array, One};
use Ranks::{Group, Neighbours, Peers};

pub struct Row {
    /// Separated by spaces, and without `MPI_`.
    pub names: &'static str,
    pub payload: Payload,
    pub effect: Effect,
}

/// What a call's bytes are.
#[derive(Clone, Copy)]
pub enum Payload {
    Nothing,
    Buffer {
        count: u8,
        datatype: u8,
    },
    /// A buffer that is moved unless `peer` is `MPI_PROC_NULL`.
    Message {
        count: u8,
        datatype: u8,
        peer: u8,
    },
    /// One element, with the same exception.
    Atomic {
        datatype: u8,
        peer: u8,
    },
    /// A message in so many parts.
    Partitioned {
        parts: u8,
        count: u8,
        datatype: u8,
        peer: u8,
    },
    /// This rank's part in a collective.
    Collective(Collective),
    /// A size in bytes.
    Memory {
        size: u8,
    },
    /// The payload of a persistent request, and the sum over an array of them.
    Request {
        request: u8,
    },
    Requests {
        count: u8,
        array: u8,
    },
}

#[derive(Clone, Copy)]
pub struct Collective {
    pub buffer: Buffer,
    /// The argument that may be `MPI_IN_PLACE`, and what then describes this rank's part.
    pub in_place: Option<(u8, Buffer)>,
    pub root: Option<u8>,
    pub communicator: u8,
}

#[derive(Clone, Copy)]
pub struct Buffer(pub Amount, pub Datatypes);

#[derive(Clone, Copy)]
pub enum Amount {
    Single(u8),
    /// This rank's entry in an array of counts.
    Own(u8),
    /// One count, for each of some ranks.
    Scalar(u8, Ranks),
    /// An array with a count for each of some ranks.
    Each(u8, Ranks),
}

#[derive(Clone, Copy)]
pub enum Datatypes {
    One(u8),
    Array(u8),
}

#[derive(Clone, Copy)]
pub enum Ranks {
    /// The communicator's own group.
    Group,
    /// The same, or the remote group of an intercommunicator.
    Peers,
    /// The destinations in the communicator's topology.
    Neighbours,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    /// It moves nothing itself, and stores a persistent request for the payload in this argument.
    Prepares(u8),
    Initializes,
    StartsSession,
    Finalizes,
}

const fn buffer(count: u8, datatype: u8) -> Buffer {
    Buffer(Single(count), One(datatype))
}

const fn message(count: u8, datatype: u8, peer: u8) -> Payload {
    Payload::Message { count, datatype, peer }
}

const fn collective(
    buffer: Buffer,
    in_place: Option<(u8, Buffer)>,
    root: Option<u8>,
    communicator: u8,
) -> Payload {
    Payload::Collective(Collective { buffer, in_place, root, communicator })
}

const fn row(names: &'static str, payload: Payload) -> Row {
    Row { names, payload, effect: Effect::None }
}

/// Expands `collectives` into their blocking, non-blocking and persistent rows.
macro_rules! table {
    (collectives { $($name:literal, $nonblocking:literal => $payload:expr;)+ } $($row:expr,)+) => {
        &[$(
            row(concat!($name, " ", $nonblocking), $payload),
            persistent_collective(concat!($name, "_init"), $payload),
        )+ $($row,)+]
    };
}

/// Its request follows the communicator and an info object.
const fn persistent_collective(names: &'static str, payload: Payload) -> Row {
    let communicator = if let Payload::Collective(call) = payload { call.communicator } else { 0 };
    Row { names, payload, effect: Effect::Prepares(communicator + 2) }
}

#[rustfmt::skip]
pub static TABLE: &[Row] = table! {
    collectives {
        "Barrier", "Ibarrier" => Payload::Nothing;
        "Bcast", "Ibcast" => collective(buffer(1, 2), None, Some(3), 4);
        "Reduce", "Ireduce" => collective(buffer(2, 3), None, Some(5), 6);
        "Allreduce", "Iallreduce" => collective(buffer(2, 3), None, None, 5);
        "Scan", "Iscan" => collective(buffer(2, 3), None, None, 5);
        "Exscan", "Iexscan" => collective(buffer(2, 3), None, None, 5);
        "Reduce_scatter", "Ireduce_scatter" =>
            collective(Buffer(Each(2, Group), One(3)), None, None, 5);
        "Reduce_scatter_block", "Ireduce_scatter_block" =>
            collective(Buffer(Scalar(2, Group), One(3)), None, None, 5);
        "Gather", "Igather" => collective(buffer(1, 2), Some((0, buffer(4, 5))), Some(6), 7);
        "Gatherv", "Igatherv" =>
            collective(buffer(1, 2), Some((0, Buffer(Own(4), One(6)))), Some(7), 8);
        "Scatter", "Iscatter" => collective(buffer(4, 5), Some((3, buffer(1, 2))), Some(6), 7);
        "Scatterv", "Iscatterv" =>
            collective(buffer(5, 6), Some((4, Buffer(Own(1), One(3)))), Some(7), 8);
        "Allgather", "Iallgather" => collective(buffer(1, 2), Some((0, buffer(4, 5))), None, 6);
        "Allgatherv", "Iallgatherv" =>
            collective(buffer(1, 2), Some((0, Buffer(Own(4), One(6)))), None, 7);
        "Alltoall", "Ialltoall" => collective(
            Buffer(Scalar(1, Peers), One(2)), Some((0, Buffer(Scalar(4, Peers), One(5)))), None, 6);
        "Alltoallv", "Ialltoallv" => collective(
            Buffer(Each(1, Peers), One(3)), Some((0, Buffer(Each(5, Peers), One(7)))), None, 8);
        "Alltoallw", "Ialltoallw" => collective(
            Buffer(Each(1, Peers), Array(3)), Some((0, Buffer(Each(5, Peers), Array(7)))), None, 8);
        "Neighbor_allgather", "Ineighbor_allgather" => collective(buffer(1, 2), None, None, 6);
        "Neighbor_allgatherv", "Ineighbor_allgatherv" => collective(buffer(1, 2), None, None, 7);
        "Neighbor_alltoall", "Ineighbor_alltoall" =>
            collective(Buffer(Scalar(1, Neighbours), One(2)), None, None, 6);
        "Neighbor_alltoallv", "Ineighbor_alltoallv" =>
            collective(Buffer(Each(1, Neighbours), One(3)), None, None, 8);
        "Neighbor_alltoallw", "Ineighbor_alltoallw" =>
            collective(Buffer(Each(1, Neighbours), Array(3)), None, None, 8);
    }

    // Point to point
    row("Send Bsend Ssend Rsend Isend Ibsend Issend Irsend Recv Irecv", message(1, 2, 3)),
    row("Sendrecv Sendrecv_replace Isendrecv Isendrecv_replace", message(1, 2, 3)),
    row("Mrecv Imrecv", Payload::Buffer { count: 1, datatype: 2 }),
    row("Probe Iprobe Mprobe Improbe", Payload::Nothing),
    row("Wait Waitall Waitany Waitsome Test Testall Testany Testsome", Payload::Nothing),

    // Persistent and partitioned
    Row {
        names: "Send_init Bsend_init Ssend_init Rsend_init Recv_init",
        payload: message(1, 2, 3),
        effect: Effect::Prepares(6),
    },
    Row {
        names: "Psend_init Precv_init",
        payload: Payload::Partitioned { parts: 1, count: 2, datatype: 3, peer: 4 },
        effect: Effect::Prepares(8),
    },
    row("Start", Payload::Request { request: 0 }),
    row("Startall", Payload::Requests { count: 0, array: 1 }),
    row("Pready Pready_range Pready_list Parrived", Payload::Nothing),

    // One-sided
    row("Put Get Accumulate Rput Rget Raccumulate", message(1, 2, 3)),
    row("Get_accumulate Rget_accumulate", message(8, 9, 6)),
    row("Fetch_and_op", Payload::Atomic { datatype: 2, peer: 3 }),
    row("Compare_and_swap", Payload::Atomic { datatype: 3, peer: 4 }),
    row("Win_flush Win_flush_all Win_flush_local Win_flush_local_all Win_sync", Payload::Nothing),
    row("Win_fence Win_lock Win_lock_all Win_unlock Win_unlock_all", Payload::Nothing),
    row("Win_post Win_start Win_complete Win_wait Win_test", Payload::Nothing),

    // Windows
    row("Win_allocate Win_allocate_shared", Payload::Memory { size: 0 }),
    row("Win_create", Payload::Memory { size: 1 }),
    row("Win_attach", Payload::Memory { size: 2 }),
    row("Win_create_dynamic Win_detach Win_free", Payload::Nothing),

    // MPI-IO
    row("File_read File_read_all File_read_shared File_read_ordered \
         File_iread File_iread_all File_iread_shared File_read_all_begin File_read_ordered_begin \
         File_write File_write_all File_write_shared File_write_ordered File_iwrite \
         File_iwrite_all File_iwrite_shared File_write_all_begin File_write_ordered_begin",
        Payload::Buffer { count: 2, datatype: 3 }),
    row("File_read_at File_read_at_all File_iread_at File_iread_at_all File_read_at_all_begin \
         File_write_at File_write_at_all File_iwrite_at File_iwrite_at_all File_write_at_all_begin",
        Payload::Buffer { count: 3, datatype: 4 }),
    row("File_read_all_end File_read_at_all_end File_read_ordered_end \
         File_write_all_end File_write_at_all_end File_write_ordered_end \
         File_open File_close File_sync File_set_view File_set_size File_preallocate",
        Payload::Nothing),

    // Other calls that wait for other ranks
    row("Comm_dup Comm_idup Comm_split Comm_split_type Comm_create Comm_create_group \
         Intercomm_create Intercomm_merge Cart_create Cart_sub Graph_create Dist_graph_create \
         Dist_graph_create_adjacent",
        Payload::Nothing),
    Row { names: "Init Init_thread", payload: Payload::Nothing, effect: Effect::Initializes },
    Row { names: "Session_init", payload: Payload::Nothing, effect: Effect::StartsSession },
    Row { names: "Finalize", payload: Payload::Nothing, effect: Effect::Finalizes },
};
