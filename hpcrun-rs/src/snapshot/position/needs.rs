//! Reads what the agent has noted of a thread's last call that could wait.

use libsampler::frame::Frame;
use libsampler::profile::{Need, NeedKind};
use libsampler::shared::{self, Awaited, Members, ModuleRecord, Region};
use std::sync::atomic::Ordering::Relaxed;

/// The frame that made the call.
pub fn caller(region: Region, awaited: &Awaited) -> Option<Frame> {
    let call = awaited.return_address.load(Relaxed).checked_sub(1)?;
    let modules = region.list::<ModuleRecord>(&region.header().modules).map(|(_, it)| it);
    let around =
        modules.filter(|it| (it.code[0].load(Relaxed)..it.code[1].load(Relaxed)).contains(&call));
    let module = around.max_by_key(|it| it.loaded_at.load(Relaxed))?;
    let address = call.wrapping_sub(module.bias.load(Relaxed));
    Some(Frame::Code { module: module.index.load(Relaxed) as u16, address })
}

pub fn read(awaited: &Awaited) -> Vec<Need> {
    let need = |kind: NeedKind, peer, tag| Need { kind: kind.into(), peer, tag, ..Need::default() };
    let noted = awaited.needs.iter().take(awaited.len.load(Relaxed) as usize);
    let each = noted.map(|word| match shared::Need::unpack(word.load(Relaxed)) {
        shared::Need::Unknown => Need::default(),
        shared::Need::Receive { peer, tag } => need(NeedKind::Receive, peer, tag),
        shared::Need::Send { peer, tag } => need(NeedKind::Send, peer, tag),
        shared::Need::Collective { members: Members { first, stride, size }, needs_all } => {
            let kind = if needs_all { NeedKind::CollectiveOfAll } else { NeedKind::Collective };
            Need { size, stride, ..need(kind, Some(first), None) }
        }
    });
    each.collect()
}
