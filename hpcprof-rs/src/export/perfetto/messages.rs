//! The part of Perfetto's `perfetto_trace.proto` that the export uses.

use prost::Message;

#[derive(Message)]
pub struct Trace {
    #[prost(message, repeated, tag = 1)]
    pub packets: Vec<Packet>,
}

#[derive(Message)]
pub struct Packet {
    #[prost(uint64, optional, tag = 8)]
    pub time_ns: Option<u64>,
    #[prost(uint32, tag = 10)]
    pub sequence: u32,
    #[prost(message, optional, tag = 11)]
    pub event: Option<Event>,
    #[prost(message, optional, tag = 12)]
    pub interned: Option<Interned>,
    #[prost(uint32, tag = 13)]
    pub flags: u32,
    #[prost(message, optional, tag = 60)]
    pub track: Option<Track>,
}

/// The flags of a packet that starts the tables of names, and of one that uses them.
pub const STARTS_TABLES: u32 = 1;
pub const NEEDS_TABLES: u32 = 2;

#[derive(Message)]
pub struct Track {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(string, tag = 2)]
    pub name: String,
    #[prost(message, optional, tag = 3)]
    pub process: Option<Process>,
    #[prost(message, optional, tag = 4)]
    pub thread: Option<Thread>,
    #[prost(uint64, tag = 5)]
    pub parent: u64,
    #[prost(message, optional, tag = 8)]
    pub counter: Option<Counter>,
}

#[derive(Message)]
pub struct Process {
    #[prost(uint32, tag = 1)]
    pub pid: u32,
    #[prost(string, repeated, tag = 2)]
    pub command: Vec<String>,
    #[prost(string, tag = 6)]
    pub name: String,
}

#[derive(Message)]
pub struct Thread {
    #[prost(uint32, tag = 1)]
    pub pid: u32,
    #[prost(uint32, tag = 2)]
    pub tid: u32,
    #[prost(string, tag = 5)]
    pub name: String,
}

#[derive(Message)]
pub struct Counter {
    #[prost(uint32, tag = 3)]
    pub unit: u32,
}

pub const BYTES: u32 = 3;

#[derive(Message)]
pub struct Event {
    #[prost(message, repeated, tag = 4)]
    pub arguments: Vec<Argument>,
    #[prost(uint32, tag = 9)]
    pub kind: u32,
    #[prost(uint64, tag = 10)]
    pub name_id: u64,
    #[prost(uint64, tag = 11)]
    pub track: u64,
    #[prost(string, tag = 23)]
    pub name: String,
    #[prost(uint64, optional, tag = 30)]
    pub value: Option<u64>,
    #[prost(uint64, tag = 34)]
    pub place_id: u64,
}

pub enum Kind {
    Begin = 1,
    End,
    Instant,
    Counter,
}

#[derive(Message)]
pub struct Argument {
    #[prost(double, optional, tag = 5)]
    pub value: Option<f64>,
    #[prost(string, tag = 10)]
    pub name: String,
    #[prost(message, repeated, tag = 11)]
    pub entries: Vec<Argument>,
}

#[derive(Message)]
pub struct Interned {
    #[prost(message, repeated, tag = 2)]
    pub names: Vec<Name>,
    #[prost(message, repeated, tag = 4)]
    pub places: Vec<Place>,
}

#[derive(Message)]
pub struct Name {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(string, tag = 2)]
    pub text: String,
}

#[derive(Message)]
pub struct Place {
    #[prost(uint64, tag = 1)]
    pub id: u64,
    #[prost(string, tag = 2)]
    pub file: String,
    #[prost(uint32, tag = 4)]
    pub line: u32,
}
