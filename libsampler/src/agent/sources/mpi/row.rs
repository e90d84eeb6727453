//! How the table describes an MPI function.
//!
//! Numbers are positions in the C prototype, from 0. Fortran's are the same, by reference.

use super::abi::Kind;
use super::requests::Plan;

pub struct Row {
    /// Separated by spaces, and without `MPI_`.
    pub names: &'static str,
    pub payload: Payload,
    pub role: Role,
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

/// What a call does besides moving its payload.
#[derive(Clone, Copy)]
pub enum Role {
    Plain,
    Send {
        posts: bool,
    },
    Receive(Receive),
    Exchange(Exchange),
    Probe,
    MatchingProbe {
        polls: bool,
    },
    Completion(Completion),
    Collective(Together),
    /// It moves nothing itself, and stores a persistent request for the payload.
    Prepares(Prepares),
    Starts {
        many: bool,
    },
    Remote {
        window: u8,
        fetches: bool,
    },
    /// The handle that its first argument points to.
    Frees(Kind),
    Initializes,
    StartsSession,
    EndsSession,
    Finalizes,
}

/// The last argument but for Fortran's error code.
#[derive(Clone, Copy)]
pub enum Ending {
    Status(u8),
    Request(u8),
}

#[derive(Clone, Copy)]
pub struct Receive {
    /// By a probe before it.
    pub is_matched: bool,
    pub ending: Ending,
}

#[derive(Clone, Copy)]
pub struct Exchange {
    /// The tag and the communicator follow it.
    pub source: u8,
    pub ending: Ending,
}

#[derive(Clone, Copy)]
pub struct Completion {
    pub completes: Completes,
    pub polls: bool,
    /// A test's flag comes just before it.
    pub statuses: u8,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Completes {
    One,
    Any,
    Some,
    All,
}

#[derive(Clone, Copy)]
pub struct Together {
    /// A communicator or a window, and where it is.
    pub kind: Kind,
    pub position: u8,
    pub needs: Needs,
    /// Whether a request follows it.
    pub posts: bool,
}

/// Who cannot finish a collective before whom has begun it.
#[derive(Clone, Copy)]
pub enum Needs {
    AllOfAll,
    AllOfRoot,
    RootOfAll,
    /// It depends on the counts, the topology or the algorithm.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Prepares {
    pub request: u8,
    pub plan: Plan,
    pub together: Option<Together>,
}
