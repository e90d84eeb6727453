//! Whatever a program writes over its shared memory, snapshots end and are well formed.

use super::{Image, Memory, SnapshotContext};
use libsampler::frame::Frame;
use libsampler::metric;
use libsampler::profile::{self, Ending, Process};
use libsampler::settings::Settings;
use libsampler::shared::{
    Chunk, Header, Kind, MAGIC, MetricRecord, ModuleRecord, Node, RUNNING, ThreadRecord,
};
use nix::fcntl::{FcntlArg, SealFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use std::fs::File;
use std::mem::offset_of;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering::Relaxed;

const MODULE: u32 = size_of::<Header>().next_multiple_of(1024) as u32;
const METRIC: u32 = MODULE + 128;
const METRIC_NAME: u32 = MODULE + 248;
const THREAD: u32 = MODULE + 256;
const CHUNKS: [u32; 2] = [THREAD + 1024, THREAD + 2048];
const SIZE: u32 = THREAD + 4096;
const CONTEXTS: u32 = 20;
const SAMPLE_NS: u64 = 4_000_000;
/// Above any real pid.
const NOBODY: u32 = 1 << 23;

fn blank(seals: SealFlag) -> File {
    let file = File::from(memfd_create("test", MFdFlags::MFD_ALLOW_SEALING).unwrap());
    file.set_len(SIZE.into()).unwrap();
    file.write_all_at(&MAGIC.to_ne_bytes(), 0).unwrap();
    fcntl(&file, FcntlArg::F_ADD_SEALS(seals)).unwrap();
    file
}

/// One thread with a chain of contexts, and a sample in each.
fn sound() -> (File, Image, SnapshotContext) {
    let file = blank(SealFlag::F_SEAL_SHRINK);
    let mut memory = Memory::map(&OwnedFd::from(file.try_clone().unwrap())).unwrap();
    assert!(memory.resize(SIZE as usize));
    let (region, header) = (memory.region(), memory.region().header());
    header.used.store(SIZE, Relaxed);
    header.modules.store(MODULE, Relaxed);
    header.threads.store(THREAD, Relaxed);
    region.get::<ModuleRecord>(MODULE).unwrap().index.store(7, Relaxed);
    header.metrics.store(METRIC, Relaxed);
    let (cpu, record) = (Kind::of_metric(0).unwrap(), region.get::<MetricRecord>(METRIC).unwrap());
    record.describe(cpu, &metric::CPU, |_, _| ());
    file.write_all_at(b"cpu", METRIC_NAME.into()).unwrap();
    record.name.offset.store(METRIC_NAME, Relaxed);
    record.name.len.store(3, Relaxed);
    let thread = region.get::<ThreadRecord>(THREAD).unwrap();
    thread.state.store(RUNNING, Relaxed);
    thread.tree.store(CHUNKS[0], Relaxed);
    region.get::<Chunk>(CHUNKS[0]).unwrap().newer.store(CHUNKS[1], Relaxed);
    let mut places = CHUNKS.into_iter().flat_map(|chunk| {
        (chunk + offset_of!(Chunk, nodes) as u32..chunk + size_of::<Chunk>() as u32)
            .step_by(size_of::<Node>())
    });
    (0..CONTEXTS).fold(0, |parent, depth| {
        let mut add = |kind, amount| {
            let place = places.next().unwrap();
            let node = region.get::<Node>(place).unwrap();
            node.frame.store(Frame::Code { module: 7, address: depth.into() }.pack(), Relaxed);
            node.amount.store(amount, Relaxed);
            node.link.store(Node::pack_link(parent, kind), Relaxed);
            place
        };
        add(cpu, SAMPLE_NS);
        add(Kind::CONTEXT, 0)
    });
    let context = SnapshotContext::new("job".into(), Settings(b"period=4000")).unwrap();
    (file, Image::new(NOBODY, memory, &context, |_| None).unwrap(), context)
}

fn is_well_formed(process: &Process) -> bool {
    let is_known = |frame: &_| !matches!(*frame, profile::Frame::Code { module, .. } if usize::from(module) >= process.modules.len());
    process.tracks.is_sorted_by(|one, next| one.index < next.index)
        && process.tracks.iter().all(|thread| {
            (0..)
                .zip(&thread.nodes)
                .all(|(index, node)| node.parent < Some(index) && is_known(&node.frame))
                && thread.values.iter().all(|value| {
                    (value.node as usize) < thread.nodes.len()
                        && usize::from(value.metric) < process.metrics.len()
                })
        })
}

#[test]
fn memory_that_could_shrink_is_refused() {
    assert!(Memory::map(&blank(SealFlag::F_SEAL_GROW).into()).is_err());
}

#[test]
fn a_cell_and_its_context_are_one_node_in_every_revision() {
    let (_, mut image, mut context) = sound();
    let [first, second] =
        [Ending::Running, Ending::Killed].map(|ending| image.snapshot(ending, &mut context));
    assert!(is_well_formed(&first) && second.revision > first.revision);
    assert_eq!(first.tracks[0].nodes, second.tracks[0].nodes);
    assert_eq!(second.tracks[0].nodes.len(), CONTEXTS as usize);
    assert_eq!((&*second.metrics[0].name, second.cpu_ns), ("cpu", u64::from(CONTEXTS) * SAMPLE_NS));
}

/// Mostly values that could be offsets or codes, since others are refused at once.
fn wild_writes() -> impl Strategy<Value = Vec<(u32, u32)>> {
    let records =
        prop::sample::select(vec![MODULE, METRIC, THREAD, CHUNKS[0], CHUNKS[1], u32::MAX]);
    let word = prop_oneof![
        any::<u32>(),
        0..8_u32,
        (MODULE / 32..SIZE / 32).prop_map(|slot| slot * 32),
        // The upper half of a label that is a name or a key.
        (0xfff0..0xfff3_u32).prop_map(|code| code << 16),
        records
    ];
    let place = prop_oneof![MODULE / 4..SIZE / 4, 0..128_u32, THREAD / 4..THREAD / 4 + 128];
    prop::collection::vec((place, word), 0..150)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn wild_writes_do_no_harm(before in wild_writes(), between in wild_writes()) {
        let (file, mut image, mut context) = sound();
        for (words, ending) in [(before, Ending::Running), (between, Ending::Killed)] {
            for (place, word) in words {
                file.write_all_at(&word.to_ne_bytes(), u64::from(place) * 4).unwrap();
            }
            prop_assert!(is_well_formed(&image.snapshot(ending, &mut context)));
        }
    }
}
