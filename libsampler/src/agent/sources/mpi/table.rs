//! The MPI functions that are counted, and where each has its size and its peers among its arguments.

use super::abi::Kind;
use super::requests::Plan;
use super::row::*;
use Amount::{Each, Own, Scalar, Single};
use Datatypes::{Array, One};
use Needs::{AllOfAll, AllOfRoot, RootOfAll, Unknown};
use Ranks::{Group, Neighbours, Peers};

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

const fn row(names: &'static str, payload: Payload, role: Role) -> Row {
    Row { names, payload, role }
}

const fn plain(names: &'static str, payload: Payload) -> Row {
    row(names, payload, Role::Plain)
}

const fn completion(names: &'static str, completes: Completes, polls: bool, statuses: u8) -> Row {
    row(names, Payload::Nothing, Role::Completion(Completion { completes, polls, statuses }))
}

const fn prepares(names: &'static str, payload: Payload, request: u8, plan: Plan) -> Row {
    row(names, payload, Role::Prepares(Prepares { request, plan, together: None }))
}

const fn remote(names: &'static str, payload: Payload, window: u8, fetches: bool) -> Row {
    row(names, payload, Role::Remote { window, fetches })
}

/// A blocking call of all ranks of the communicator or window at this position.
const fn joint(names: &'static str, payload: Payload, kind: Kind, position: u8) -> Row {
    row(names, payload, Role::Collective(Together { kind, position, needs: Unknown, posts: false }))
}

/// Expands `collectives` into their blocking, non-blocking and persistent rows.
macro_rules! table {
    (collectives { $($name:literal, $nonblocking:literal, $needs:expr => $payload:expr;)+ } $($row:expr,)+) => {
        &[$(
            row($name, $payload, Role::Collective(together($payload, $needs, false))),
            row($nonblocking, $payload, Role::Collective(together($payload, $needs, true))),
            persistent_collective(concat!($name, "_init"), $payload, $needs),
        )+ $($row,)+]
    };
}

const fn together(payload: Payload, needs: Needs, posts: bool) -> Together {
    let position = if let Payload::Collective(call) = payload { call.communicator } else { 0 };
    Together { kind: Kind::Communicator, position, needs, posts }
}

/// Its request follows the communicator and an info object.
const fn persistent_collective(names: &'static str, payload: Payload, needs: Needs) -> Row {
    let group = together(payload, needs, true);
    let (request, plan) = (group.position + 2, Plan::Collective);
    row(names, payload, Role::Prepares(Prepares { request, plan, together: Some(group) }))
}

const MESSAGE: Payload = message(1, 2, 3);
const MATCHED: Payload = Payload::Buffer { count: 1, datatype: 2 };
const PARTITIONED: Payload = Payload::Partitioned { parts: 1, count: 2, datatype: 3, peer: 4 };

#[rustfmt::skip]
pub static TABLE: &[Row] = table! {
    collectives {
        "Barrier", "Ibarrier", AllOfAll => Payload::Nothing;
        "Bcast", "Ibcast", AllOfRoot => collective(buffer(1, 2), None, Some(3), 4);
        "Reduce", "Ireduce", RootOfAll => collective(buffer(2, 3), None, Some(5), 6);
        "Allreduce", "Iallreduce", AllOfAll => collective(buffer(2, 3), None, None, 5);
        "Scan", "Iscan", Unknown => collective(buffer(2, 3), None, None, 5);
        "Exscan", "Iexscan", Unknown => collective(buffer(2, 3), None, None, 5);
        "Reduce_scatter", "Ireduce_scatter", Unknown =>
            collective(Buffer(Each(2, Group), One(3)), None, None, 5);
        "Reduce_scatter_block", "Ireduce_scatter_block", AllOfAll =>
            collective(Buffer(Scalar(2, Group), One(3)), None, None, 5);
        "Gather", "Igather", RootOfAll => collective(buffer(1, 2), Some((0, buffer(4, 5))), Some(6), 7);
        "Gatherv", "Igatherv", Unknown =>
            collective(buffer(1, 2), Some((0, Buffer(Own(4), One(6)))), Some(7), 8);
        "Scatter", "Iscatter", AllOfRoot => collective(buffer(4, 5), Some((3, buffer(1, 2))), Some(6), 7);
        "Scatterv", "Iscatterv", Unknown =>
            collective(buffer(5, 6), Some((4, Buffer(Own(1), One(3)))), Some(7), 8);
        "Allgather", "Iallgather", AllOfAll => collective(buffer(1, 2), Some((0, buffer(4, 5))), None, 6);
        "Allgatherv", "Iallgatherv", Unknown =>
            collective(buffer(1, 2), Some((0, Buffer(Own(4), One(6)))), None, 7);
        "Alltoall", "Ialltoall", AllOfAll => collective(
            Buffer(Scalar(1, Peers), One(2)), Some((0, Buffer(Scalar(4, Peers), One(5)))), None, 6);
        "Alltoallv", "Ialltoallv", Unknown => collective(
            Buffer(Each(1, Peers), One(3)), Some((0, Buffer(Each(5, Peers), One(7)))), None, 8);
        "Alltoallw", "Ialltoallw", Unknown => collective(
            Buffer(Each(1, Peers), Array(3)), Some((0, Buffer(Each(5, Peers), Array(7)))), None, 8);
        "Neighbor_allgather", "Ineighbor_allgather", Unknown => collective(buffer(1, 2), None, None, 6);
        "Neighbor_allgatherv", "Ineighbor_allgatherv", Unknown => collective(buffer(1, 2), None, None, 7);
        "Neighbor_alltoall", "Ineighbor_alltoall", Unknown =>
            collective(Buffer(Scalar(1, Neighbours), One(2)), None, None, 6);
        "Neighbor_alltoallv", "Ineighbor_alltoallv", Unknown =>
            collective(Buffer(Each(1, Neighbours), One(3)), None, None, 8);
        "Neighbor_alltoallw", "Ineighbor_alltoallw", Unknown =>
            collective(Buffer(Each(1, Neighbours), Array(3)), None, None, 8);
    }

    // Point to point
    row("Send Bsend Ssend Rsend", MESSAGE, Role::Send { posts: false }),
    row("Isend Ibsend Issend Irsend", MESSAGE, Role::Send { posts: true }),
    row("Recv", MESSAGE, Role::Receive(Receive { is_matched: false, ending: Ending::Status(6) })),
    row("Irecv", MESSAGE, Role::Receive(Receive { is_matched: false, ending: Ending::Request(6) })),
    row("Mrecv", MATCHED, Role::Receive(Receive { is_matched: true, ending: Ending::Status(4) })),
    row("Imrecv", MATCHED, Role::Receive(Receive { is_matched: true, ending: Ending::Request(4) })),
    row("Sendrecv", MESSAGE, Role::Exchange(Exchange { source: 8, ending: Ending::Status(11) })),
    row("Isendrecv", MESSAGE, Role::Exchange(Exchange { source: 8, ending: Ending::Request(11) })),
    row("Sendrecv_replace", MESSAGE, Role::Exchange(Exchange { source: 5, ending: Ending::Status(8) })),
    row("Isendrecv_replace", MESSAGE, Role::Exchange(Exchange { source: 5, ending: Ending::Request(8) })),
    row("Probe Iprobe", Payload::Nothing, Role::Probe),
    row("Mprobe", Payload::Nothing, Role::MatchingProbe { polls: false }),
    row("Improbe", Payload::Nothing, Role::MatchingProbe { polls: true }),
    completion("Wait", Completes::One, false, 1),
    completion("Test", Completes::One, true, 2),
    completion("Waitall", Completes::All, false, 2),
    completion("Testall", Completes::All, true, 3),
    completion("Waitany", Completes::Any, false, 3),
    completion("Testany", Completes::Any, true, 4),
    completion("Waitsome", Completes::Some, false, 4),
    completion("Testsome", Completes::Some, true, 4),
    row("Request_free", Payload::Nothing, Role::Frees(Kind::Request)),

    // Persistent and partitioned
    prepares("Send_init Bsend_init Ssend_init Rsend_init", MESSAGE, 6, Plan::Send),
    prepares("Recv_init", MESSAGE, 6, Plan::Receive),
    prepares("Psend_init", PARTITIONED, 8, Plan::PartitionedSend),
    prepares("Precv_init", PARTITIONED, 8, Plan::Plain),
    row("Start", Payload::Nothing, Role::Starts { many: false }),
    row("Startall", Payload::Nothing, Role::Starts { many: true }),
    plain("Pready Pready_range Pready_list Parrived", Payload::Nothing),

    // One-sided
    remote("Put Rput", MESSAGE, 7, false),
    remote("Get Rget", MESSAGE, 7, true),
    remote("Accumulate Raccumulate", MESSAGE, 8, false),
    remote("Get_accumulate Rget_accumulate", message(8, 9, 6), 11, true),
    remote("Fetch_and_op", Payload::Atomic { datatype: 2, peer: 3 }, 6, true),
    remote("Compare_and_swap", Payload::Atomic { datatype: 3, peer: 4 }, 6, true),
    joint("Win_fence", Payload::Nothing, Kind::Window, 1),
    plain("Win_flush Win_flush_all Win_flush_local Win_flush_local_all Win_sync", Payload::Nothing),
    plain("Win_lock Win_lock_all Win_unlock Win_unlock_all", Payload::Nothing),
    plain("Win_post Win_start Win_complete Win_wait Win_test", Payload::Nothing),

    // Windows
    joint("Win_allocate Win_allocate_shared", Payload::Memory { size: 0 }, Kind::Communicator, 3),
    joint("Win_create", Payload::Memory { size: 1 }, Kind::Communicator, 4),
    plain("Win_attach", Payload::Memory { size: 2 }),
    plain("Win_create_dynamic Win_detach", Payload::Nothing),
    row("Win_free", Payload::Nothing, Role::Frees(Kind::Window)),

    // MPI-IO
    plain("File_read File_read_all File_read_shared File_read_ordered \
           File_iread File_iread_all File_iread_shared File_read_all_begin File_read_ordered_begin \
           File_write File_write_all File_write_shared File_write_ordered File_iwrite \
           File_iwrite_all File_iwrite_shared File_write_all_begin File_write_ordered_begin",
        Payload::Buffer { count: 2, datatype: 3 }),
    plain("File_read_at File_read_at_all File_iread_at File_iread_at_all File_read_at_all_begin \
           File_write_at File_write_at_all File_iwrite_at File_iwrite_at_all File_write_at_all_begin",
        Payload::Buffer { count: 3, datatype: 4 }),
    plain("File_read_all_end File_read_at_all_end File_read_ordered_end \
           File_write_all_end File_write_at_all_end File_write_ordered_end \
           File_close File_sync File_set_view File_set_size File_preallocate",
        Payload::Nothing),

    // Other calls that wait for other ranks
    joint("Comm_dup Comm_split Comm_split_type Comm_create Cart_create Cart_sub Graph_create \
           Dist_graph_create Dist_graph_create_adjacent File_open",
        Payload::Nothing, Kind::Communicator, 0),
    plain("Comm_idup Comm_create_group Comm_create_from_group Intercomm_create \
           Intercomm_create_from_groups Intercomm_merge",
        Payload::Nothing),
    row("Comm_free Comm_disconnect", Payload::Nothing, Role::Frees(Kind::Communicator)),
    row("Init Init_thread", Payload::Nothing, Role::Initializes),
    row("Session_init", Payload::Nothing, Role::StartsSession),
    row("Session_finalize", Payload::Nothing, Role::EndsSession),
    row("Finalize", Payload::Nothing, Role::Finalizes),
};
