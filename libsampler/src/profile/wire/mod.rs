//! A record's plain payload, as protocol buffers: the length of a head, the head, and a body.
//!
//! A new field takes a new tag, and needs no new version. Never reuse a tag, or change its type.

mod facts;
mod meetings;
mod metric;
mod process;
mod tables;
mod timeline;
mod track;

pub use metric::Metric;

use super::{Damage, Ending, Head, Job, ProcessId, Record, TraceChunk};
use prost::{Message, bytes::Bytes};
use std::{boxed::Box, string::String, vec::Vec};

const PROCESS: u32 = 1;
const TRACE: u32 = 2;
const WARNING: u32 = 3;
/// An ending's code is its position.
const ENDINGS: [Ending; 4] = [Ending::Running, Ending::Exited, Ending::Replaced, Ending::Killed];

#[derive(Message)]
struct HeadFields {
    #[prost(uint32, tag = 1)]
    kind: u32,
    #[prost(string, tag = 2)]
    host: String,
    #[prost(uint32, tag = 3)]
    pid: u32,
    #[prost(uint64, tag = 4)]
    start_unix_ns: u64,
    #[prost(uint32, tag = 5)]
    exec: u32,
    #[prost(uint32, tag = 6)]
    revision: u32,
    #[prost(uint32, tag = 7)]
    ending: u32,
    #[prost(string, tag = 8)]
    job_key: String,
    #[prost(uint32, optional, tag = 9)]
    ranks: Option<u32>,
    #[prost(uint32, repeated, tag = 10)]
    chosen_ranks: Vec<u32>,
    #[prost(string, tag = 11)]
    warning: String,
}

#[derive(Message)]
struct Trace {
    #[prost(uint32, tag = 1)]
    track: u32,
    #[prost(uint64, tag = 2)]
    start_unix_ns: u64,
    #[prost(uint32, repeated, tag = 3)]
    gaps_us: Vec<u32>,
    #[prost(uint32, repeated, tag = 4)]
    nodes: Vec<u32>,
    #[prost(uint64, repeated, tag = 5)]
    durations_ns: Vec<u64>,
    #[prost(uint64, tag = 6)]
    lost: u64,
}

impl From<prost::DecodeError> for Damage {
    fn from(_: prost::DecodeError) -> Self {
        Self::Malformed
    }
}

impl HeadFields {
    fn of(kind: u32, id: &ProcessId) -> Self {
        let ProcessId { host, pid, start_unix_ns, exec } = id.clone();
        Self { kind, host, pid, start_unix_ns, exec, ..Self::default() }
    }

    fn into_head(self) -> Head {
        let Self { host, pid, start_unix_ns, exec, revision, ranks, .. } = self;
        let id = ProcessId { host, pid, start_unix_ns, exec };
        match self.kind {
            PROCESS => Head::Process {
                id,
                revision,
                // Any ending but `Running` is final.
                ending: ENDINGS.get(self.ending as usize).copied().unwrap_or(Ending::Exited),
                job: Job {
                    key: self.job_key,
                    ranks,
                    chosen_ranks: facts::pairs(&self.chosen_ranks),
                },
            },
            TRACE => Head::Trace { process: id },
            WARNING => Head::Warning(self.warning),
            _ => Head::Unknown,
        }
    }
}

pub fn encode(record: &Record) -> Vec<u8> {
    match record {
        Record::Process(it) => {
            let head = HeadFields {
                revision: it.revision,
                ending: ENDINGS.iter().take_while(|&&ending| ending != it.ending).count() as u32,
                job_key: it.job.key.clone(),
                ranks: it.job.ranks,
                chosen_ranks: facts::flattened(&it.job.chosen_ranks),
                ..HeadFields::of(PROCESS, &it.id)
            };
            let mut bytes = head.encode_length_delimited_to_vec();
            process::encode(it, &mut bytes);
            bytes
        }
        Record::Trace(chunk) => {
            let mut bytes = HeadFields::of(TRACE, &chunk.process).encode_length_delimited_to_vec();
            let TraceChunk { track, start_unix_ns, gaps_us, nodes, durations_ns, lost, .. } =
                chunk.clone();
            append(&Trace { track, start_unix_ns, gaps_us, nodes, durations_ns, lost }, &mut bytes);
            bytes
        }
        Record::Warning(text) => {
            let head = HeadFields { kind: WARNING, warning: text.clone(), ..HeadFields::default() };
            head.encode_length_delimited_to_vec()
        }
        Record::Unknown => HeadFields::default().encode_length_delimited_to_vec(),
    }
}

/// Messages that follow one another read as one.
pub fn append(message: &impl Message, bytes: &mut Vec<u8>) {
    message.encode(bytes).expect("a vector grows as needed");
}

/// `start` need hold no more of the payload than the head.
pub(super) fn head(start: &[u8]) -> Result<Head, Damage> {
    Ok(HeadFields::decode_length_delimited(start)?.into_head())
}

pub fn decode(plain: Vec<u8>) -> Result<Record, Damage> {
    let mut rest = Bytes::from(plain);
    Ok(match HeadFields::decode_length_delimited(&mut rest)?.into_head() {
        Head::Process { id, revision, ending, job } => {
            let body = process::decode(rest)?;
            Record::Process(Box::new(super::Process { id, revision, ending, job, ..body }))
        }
        Head::Trace { process } => {
            let Trace { track, start_unix_ns, gaps_us, nodes, durations_ns, lost } =
                Trace::decode(rest)?;
            let chunk =
                TraceChunk { process, track, start_unix_ns, gaps_us, nodes, durations_ns, lost };
            Record::Trace(chunk)
        }
        Head::Warning(text) => Record::Warning(text),
        Head::Unknown => Record::Unknown,
    })
}
