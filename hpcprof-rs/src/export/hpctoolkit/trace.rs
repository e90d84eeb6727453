//! `trace.db`: for each thread, the times at which its context changed.

use super::image::{Image, fields};
use super::{Export, GLOBAL_CONTEXT, context_number};
use crate::analysis::phases::phases;
use crate::model::{ContextId, Table};
use anyhow::Result;

const HEADER_SIZE: u8 = 24;
const NOT_RUNNING: u32 = GLOBAL_CONTEXT;

pub fn build(export: &Export, measured: &Table<ContextId, bool>) -> Result<Vec<u8>> {
    let profile = export.profile;
    let mut image = Image::new(b"trce", 1);
    let (mut headers, mut earliest, mut latest) = (Vec::new(), u64::MAX, 0);
    for (&thread, number) in export.threads.iter().zip(1_u64..) {
        let mut now = profile.start_unix_ns;
        let mut changes = Vec::new();
        for stretch in phases(profile, thread)? {
            let listed = |id| profile.tree.ancestry(id).find(|&id| measured[id]);
            // An idle helper's paths have no values, and so are not in the database.
            let context = stretch.context.and_then(listed).filter(|&it| it != ContextId::ROOT);
            changes.push((now, context.map_or(NOT_RUNNING, context_number)));
            now = profile.start_unix_ns.saturating_add(stretch.end_ns);
        }
        // hpcviewer finds a profile's trace by its position, and reads its last entry unchecked. So
        // a thread without a timeline has one too, in which it never runs.
        let start_ns = profile.start_unix_ns.saturating_add(profile.thread(thread).start_ns);
        let end_ns = if changes.is_empty() { start_ns } else { now };
        changes.push((end_ns, NOT_RUNNING));
        // A trace starts with a stretch of no context, which says nothing.
        changes.drain(..usize::from(changes.len() > 1));
        changes.dedup_by_key(|change| change.1);
        (earliest, latest) = (earliest.min(changes[0].0), latest.max(end_ns));
        let line: Vec<_> = changes.iter().flat_map(|(time, id)| fields![time, id]).collect();
        let start = image.put(&line);
        headers.extend(fields![number, start, start + line.len() as u64]);
    }
    image.section(0, 32, |image| {
        let count = (headers.len() / usize::from(HEADER_SIZE)) as u32;
        fields![image.put(&headers), count, u32::from(HEADER_SIZE), earliest.min(latest), latest]
    });
    Ok(image.finish(b"trace.db"))
}
