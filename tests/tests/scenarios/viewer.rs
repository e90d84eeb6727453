//! The page, in headless browsers. The steps are scripts in `hpcprof-rs/viewer/test`.

use crate::exports::{MARKUP, assert_readers_agree, awkward_profile};
use libsampler::profile::{self, Frame, Node, Record, TraceChunk};
use scenarios::{Mpi, Outcome, Scratch, file_of, made_up_rank, repository};
use serde_json::Value;
use std::path::{Path, PathBuf};

pub const BROWSERS: [&str; 2] = ["chromium", "firefox"];
const SMALL_PAGE_BYTES: u64 = 500_000;

pub fn node_in(browser: &str, scratch: &Scratch, script: &str, words: &[&str]) -> Outcome {
    let viewer = repository().join("hpcprof-rs/viewer");
    let installed = viewer.join("node_modules").exists();
    assert!(installed, "the npm packages are not installed: run tests/install-readers.sh");
    let node = scratch.command("node").with(|it| it.current_dir(viewer));
    node.env("VIEWER_BROWSER", browser).arg(script).args(words).succeed()
}

fn node(scratch: &Scratch, script: &str, words: &[&str]) -> Outcome {
    node_in("chromium", scratch, script, words)
}

pub fn page_with(scratch: &Scratch, profile: &Path, flags: &[&str]) -> String {
    let page = scratch.new_path("page").with_extension("html");
    scratch.hpcprof().arg("html").arg(profile).args(flags).arg("-o").arg(&page).succeed();
    page.to_str().unwrap().into()
}

pub fn page(scratch: &Scratch, profile: &Path) -> String {
    let page = page_with(scratch, profile, &[]);
    let size = std::fs::metadata(&page).unwrap().len();
    assert!(size < SMALL_PAGE_BYTES, "the page has {size} bytes");
    page
}

/// Uses every view, and returns the text of each by its title.
pub fn tour(scratch: &Scratch, page: &str) -> Value {
    node(scratch, "test/tour.js", &[page]).json()
}

#[track_caller]
pub fn assert_shows(views: &Value, view: &str, texts: &[&str]) {
    let shown = views[view].as_str().unwrap_or_else(|| panic!("no {view} in {views}"));
    texts.iter().for_each(|text| assert!(shown.contains(text), "no {text:?} in\n{shown}"));
}

fn traced_ranks(scratch: &Scratch, command: &[&str]) -> PathBuf {
    let launcher = Mpi::Open.launcher(2);
    scratch.profile(
        ["-t"]
            .into_iter()
            .chain(launcher.iter().map(String::as_str))
            .chain(command.iter().copied()),
    )
}

/// `size` should give some hundred samples: of a few dozen, a whole function may get none.
fn mpi_study(scratch: &Scratch, name: &str, mode: &str, size: &str) -> PathBuf {
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), &format!("studies/{name}.c"), &[]);
    traced_ranks(scratch, &[program.to_str().unwrap(), mode, size])
}

/// Checks every export of a real program's profile, and tours its page.
fn present(scratch: &Scratch, profile: &Path) -> Value {
    assert_readers_agree(scratch, profile);
    tour(scratch, &page(scratch, profile))
}

#[test]
fn the_bundle_is_built_from_the_sources() {
    node(&Scratch::default(), "bundle.js", &["--check"]);
}

#[test]
fn views_answer_to_mouse_and_keys_and_names_stay_text() {
    let scratch = Scratch::default();
    let page = page(&scratch, &awkward_profile(&scratch));
    for browser in BROWSERS {
        node_in(browser, &scratch, "test/awkward-names.js", &[&page, MARKUP]);
    }
}

#[test]
fn a_run_without_samples_has_a_page() {
    let scratch = Scratch::default();
    let views = tour(&scratch, &page(&scratch, &scratch.profile(["-t", "true"])));
    assert_shows(&views, "Overview", &["Nothing stands out"]);
}

#[test]
fn figures_are_exact_and_recursion_counts_once() {
    let scratch = Scratch::default();
    let paths =
        |slow| [("main;walk;visit;walk", slow), ("main;walk", 100), ("main;dig;dig;dig", 200)];
    let ranks = [made_up_rank(0, 2, &paths(100)), made_up_rank(1, 2, &paths(1300))];
    let profile = scratch.directory_of(&[("node.hpcrs", file_of(ranks))]);
    let views = tour(&scratch, &page(&scratch, &profile));
    let spread = ["min 400 ms · mean 1.00 s · max 1.60 s", "1.60× the mean on rank 1"];
    assert_shows(&views, "Flame graph", &spread);
    assert_shows(&views, "Top-down", &["visit app 1.40 s70.0%", "dig recursive, 3 deep"]);
    assert_shows(&views, "Flat", &["walk app 1.60 s80.0% 1.60 s80.0%"]);
}

/// A traced rank with calls that all ranks make, and others of its own.
fn rank_of_a_large_job(rank: u32) -> Vec<u8> {
    const RANKS: u32 = 4096;
    const FUNCTIONS: u64 = 20_000;
    let (shared, own, samples) = (400, 32, 1000);
    let scatter = |seed: u64| seed.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23) % 1_000_003;
    let mut process = made_up_rank(rank, RANKS, &[("main;solve", 4)]);
    let thread = &mut process.tracks[0];
    for index in 2..shared + own {
        let seed = scatter(index + if index < shared { 0 } else { u64::from(rank) * own });
        let frame = Frame::Code { module: 0, address: 0x1000 + seed % FUNCTIONS };
        thread.nodes.push(Node { parent: Some((seed % index) as u32), frame });
        thread.values.push(profile::Value { node: index as u32, ..thread.values[0].clone() });
    }
    thread.sampling.samples = samples;
    thread.end_ns = samples * 4_000_000;
    thread.usage.cpu_ns = thread.values.iter().map(|value| value.amount).sum();
    (process.wall_ns, process.cpu_ns) = (thread.end_ns, thread.usage.cpu_ns);
    let trace = TraceChunk {
        process: process.id.clone(),
        start_unix_ns: process.id.start_unix_ns,
        gaps_us: vec![4000; samples as usize],
        nodes: (0..samples).map(|at| (scatter(at + u64::from(rank)) % shared) as u32).collect(),
        ..TraceChunk::default()
    };
    [file_of([process]), Record::Trace(trace).encode()].concat()
}

/// With `--nocapture`, this prints how fast the page is.
#[test]
fn a_large_job_says_what_is_pruned() {
    let scratch = Scratch::default();
    let file = (0..4096).flat_map(rank_of_a_large_job).collect();
    let page = page_with(&scratch, &scratch.directory_of(&[("node.hpcrs", file)]), &[]);
    let views = tour(&scratch, &page);
    assert_shows(&views, "Overview", &["4,096 ranks", "smallest contexts are pruned"]);
    assert_shows(&views, "Bottom-up", &["[pruned]", "rank 4095"]);
    assert_shows(&views, "Timeline", &["Pruned to one sample in", "4,096 rows, up to"]);
    println!("{}", node(&scratch, "test/measure.js", &[&page]).stdout);
}

#[test]
fn lammps() {
    let scratch = Scratch::default();
    let command = [scenarios::lammps(), ["-var", "steps", "400"].map(String::from).into()].concat();
    let command = Vec::from_iter(command.iter().map(String::as_str));
    let views = present(&scratch, &traced_ranks(&scratch, &command));
    assert_shows(&views, "Overview", &["2 ranks", "whole stacks", "Load balance"]);
    assert_shows(&views, "Bottom-up", &["PairLJCut::compute", "Across ranks"]);
    assert_shows(&views, "Communication", &["MPI_Send", "calls by message size"]);
    assert_shows(&views, "Timeline", &["rank 1", "PairLJCut::compute"]);
}

#[test]
fn hidden_gets() {
    let scratch = Scratch::default();
    let profile = mpi_study(&scratch, "hidden_gets", "bad", "10000");
    let unfolded = tour(&scratch, &page_with(&scratch, &profile, &["--unfold"]));
    assert_shows(&unfolded, "Bottom-up", &["ompi_osc"]);
    let views = present(&scratch, &profile);
    assert!(!views["Bottom-up"].as_str().unwrap().contains("ompi_osc"), "{views}");
    assert_shows(&views, "Communication", &["MPI_Get", "fetch_descriptor", "10,240,000", "8 B"]);
}

#[test]
fn latency_lock() {
    let scratch = Scratch::default();
    let views = present(&scratch, &mpi_study(&scratch, "latency_lock", "bad", "8000"));
    assert_shows(&views, "Communication", &["MPI_Send", "layer_send"]);
}

#[test]
fn message_packing() {
    let scratch = Scratch::default();
    let views = present(&scratch, &mpi_study(&scratch, "message_packing", "bad", "6000"));
    assert_shows(&views, "Communication", &["MPI_Send", "send_split"]);
}

#[test]
fn window_memory_and_its_comparison() {
    let scratch = Scratch::default();
    let [good, bad] = ["good", "bad"].map(|mode| mpi_study(&scratch, "window_memory", mode, "20"));
    assert_shows(&present(&scratch, &bad), "Overview", &["page faults", "fill"]);
    let selected = node(&scratch, "test/first-link.js", &[&page(&scratch, &bad)]).stdout;
    assert!(selected.contains("window_memory.c"), "{selected}");

    let diff = scratch.hpcprof().args(["diff", "--base"]).arg(good).arg("--new").arg(&bad);
    diff.arg("--html").succeed();
    let page = bad.with_extension("diff.html");
    let page = page.to_str().unwrap();
    assert_shows(&tour(&scratch, page), "Flame graph", &["cause", "fill", "95%", "slower"]);
    let selected = node(&scratch, "test/first-link.js", &[page]).stdout;
    assert!(selected.contains("cause\n+"), "{selected}");
}

#[test]
fn many_threads_deep() {
    let scratch = Scratch::default();
    let program = scratch.compile("gcc", "studies/many_threads_deep.c", &["-fopenmp"]);
    let command = ["-t", "env", "OMP_NUM_THREADS=2", program.to_str().unwrap(), "bad", "500"];
    let views = present(&scratch, &scratch.profile(command));
    assert_shows(&views, "Bottom-up", &["relax_rows", "Across threads"]);
}
