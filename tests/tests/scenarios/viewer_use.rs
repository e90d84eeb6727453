//! What a user does with the page and expects of it, in Chromium and in Firefox.

use crate::viewer::{BROWSERS, node_in, page, page_with};
use libsampler::metric;
use libsampler::profile::{self, Ending, Key, Record, TraceChunk};
use scenarios::{Mpi, Scratch, file_of, made_up_rank, repository};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// `checks` has the names of a script's checks, each with what it expects.
fn check(scratch: &Scratch, script: &str, page: &str, checks: Value) {
    for browser in BROWSERS {
        node_in(browser, scratch, &format!("test/{script}.js"), &[page, &checks.to_string()]);
    }
}

fn on_ranks(scratch: &Scratch, ranks: u32, program: &Path) -> PathBuf {
    scratch.profile(Mpi::Open.launcher(ranks).into_iter().chain([program.display().to_string()]))
}

#[test]
fn the_timeline_of_a_crowded_node_has_every_ranks_phases() {
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), "viewer/phases.c", &[]);
    let page = page(&scratch, &on_ranks(&scratch, 32, &program));
    let wanted = json!({"ranks": 32, "phases": ["assemble", "solve", "refine"]});
    check(&scratch, "pictures", &page, json!({"everyRanksPhases": wanted}));
}

#[test]
fn rows_the_pane_the_address_and_the_search_agree() {
    let scratch = Scratch::default();
    let program = scratch.compile(&Mpi::Open.tool("mpicxx"), "viewer/long_names.cc", &[]);
    let page = page(&scratch, &on_ranks(&scratch, 2, &program));
    let checks = json!({
        "countsInPane": {"call": "MPI_Send", "bytes": "880 KiB"},
        "paneFollowsRows": {},
        "addressKeepsTheScreen": {},
        "searchFindsWhatIsShown": {"also": ["[program]", "main > spin", "long_names.cc", "Discont…assemble"]},
        "typicalSize": {"call": "MPI_Send", "size": "2.93 KiB"},
        "longNamesAreReadable": {"own": "assemble_local_stiffness_matrix"},
    });
    check(&scratch, "tables", &page, checks);
}

#[test]
fn wall_time_holds_the_waiting_of_openmp_threads() {
    let scratch = Scratch::default();
    let program = scratch.compile("gcc", "studies/many_threads_deep.c", &["-fopenmp"]);
    let threads = ["env", "OMP_NUM_THREADS=3", "OMP_WAIT_POLICY=passive"];
    let profile =
        scratch.profile(threads.into_iter().chain([program.to_str().unwrap(), "bad", "200"]));
    let report = scratch.hpcprof().arg(&profile).args(["--metric", "wall", "--json"]);
    let wanted = json!({"metric": "wall", "seconds": report.succeed().json()["view"]["total"]});
    check(&scratch, "tables", &page(&scratch, &profile), json!({"totalOfMetric": wanted}));
}

#[test]
fn the_first_finding_of_the_example_leads_to_its_own_source() {
    let scratch = Scratch::default();
    let source = repository().join("examples/heat.c");
    let flags = ["-DUSE_MPI", "-lm"];
    let program = scratch.compile(&Mpi::Open.tool("mpicc"), source.to_str().unwrap(), &flags);
    let page = page(&scratch, &on_ranks(&scratch, 2, &program));
    let wanted = json!({"about": "run_heater", "file": "heat.c", "code": r"exp\("});
    check(&scratch, "tables", &page, json!({"firstFindingShowsSource": wanted}));
}

const MANY: u32 = 8192;
const ODD_RANK: u32 = 5000;
const ODD_PEER: u32 = 1234;

/// It sends to its neighbours in a ring, and runs `assemble` and then `solve` for 200 ms each.
fn one_of_many(rank: u32) -> Vec<u8> {
    let first = if rank == ODD_RANK { "main;recover" } else { "main;assemble" };
    let paths = ["main;assemble", "main;recover", "main;solve"]
        .map(|path| (path, if path == first || path == "main;solve" { 200 } else { 0 }));
    let mut process = made_up_rank(rank, MANY, &paths);
    let metric = process.metric_index(metric::SENT_BYTES.into());
    let thread = &mut process.tracks[0];
    let [early, late] = [usize::from(rank == ODD_RANK), 2].map(|it| thread.values[it].node);
    let peers = [((rank + 1) % MANY, 1 << 10), ((rank + MANY - 1) % MANY, 1 << 10)];
    for (peer, amount) in peers.into_iter().chain((rank == ODD_RANK).then_some((ODD_PEER, 1 << 20)))
    {
        let key = Some(Key::Number(peer.into()));
        thread.values.push(profile::Value { node: late, metric, key, amount, samples: 0 });
    }
    let trace = TraceChunk {
        process: process.id.clone(),
        gaps_us: vec![4000; 100],
        nodes: [[early; 50], [late; 50]].concat(),
        ..TraceChunk::default()
    };
    [file_of([process]), Record::Trace(trace).encode()].concat()
}

#[test]
fn one_rank_of_8192_shows_in_the_timeline_and_the_matrix() {
    let scratch = Scratch::default();
    let file = (0..MANY).flat_map(one_of_many).collect();
    let page = page_with(&scratch, &scratch.directory_of(&[("node.hpcrs", file)]), &[]);
    let checks = json!({
        "oneRankAmongMany": {"name": "recover", "rank": ODD_RANK, "ranks": MANY},
        "stretchFiltersTheTables": {"from": 0.6, "to": 0.9, "inside": "solve", "outside": "assemble"},
        "matrixLeadsToOnePair": {"from": ODD_RANK, "to": ODD_PEER, "ranks": MANY, "bytes": "1 MiB"},
    });
    check(&scratch, "pictures", &page, checks);
}

/// A run whose ranks each spend so many milliseconds in `force`, `move` and `output`.
fn run_of(scratch: &Scratch, ranks: u32, times: [u64; 3], ending: Ending) -> PathBuf {
    let paths = Vec::from_iter(["main;force", "main;move", "main;output"].into_iter().zip(times));
    let rank = |rank| {
        let mut process = made_up_rank(rank, ranks, &paths);
        process.ending = ending;
        let thread = &mut process.tracks[0];
        thread.values.iter_mut().for_each(|it| it.samples = it.amount / 4_000_000);
        thread.sampling.samples = thread.usage.cpu_ns / 4_000_000;
        process
    };
    scratch.directory_of(&[("node.hpcrs", file_of((0..ranks).map(rank)))])
}

/// The text of a comparison, and its page.
fn compared(scratch: &Scratch, sides: [&[PathBuf]; 2], flags: &[&str]) -> (String, String) {
    let page = scratch.new_path("diff").with_extension("html");
    let diff = || {
        let diff = scratch.hpcprof().env("COLUMNS", "200").arg("diff").args(flags);
        diff.arg("--base").args(sides[0]).arg("--new").args(sides[1])
    };
    diff().arg("--html").arg(&page).succeed();
    (diff().succeed().stdout, page.display().to_string())
}

#[test]
fn a_killed_run_is_a_warning_and_no_speed_up() {
    let scratch = Scratch::default();
    let whole = [run_of(&scratch, 2, [8000, 4000, 2000], Ending::Exited)];
    let killed = [run_of(&scratch, 2, [2000, 1000, 0], Ending::Killed)];
    let (_, page) = compared(&scratch, [&whole, &killed], &[]);
    check(&scratch, "comparison", &page, json!({"warnsOfKilledRun": {}}));
}

#[test]
fn weak_scaling_tells_the_base_from_the_ideal() {
    let scratch = Scratch::default();
    let small = [run_of(&scratch, 2, [4000, 2000, 1000], Ending::Exited)];
    let large = [run_of(&scratch, 8, [4000, 2000, 3000], Ending::Exited)];
    let (_, page) = compared(&scratch, [&small, &large], &["--scaling", "weak"]);
    let wanted = json!({"base": "base: 1 run, 2 ranks, 2 threads, 7.00 s wall", "ideal": "56.0 s"});
    check(&scratch, "comparison", &page, json!({"namesTheSides": wanted}));
}

#[test]
fn the_graph_the_list_and_the_text_have_the_same_changes() {
    let scratch = Scratch::default();
    let runs = |times: [[u64; 3]; 3]| times.map(|it| run_of(&scratch, 2, it, Ending::Exited));
    let base = runs([[4000, 3000, 1000], [4040, 3020, 2500], [3960, 2980, 1600]]);
    let new = runs([[8000, 3000, 1200], [8080, 2980, 4800], [7920, 3020, 2400]]);
    let (text, page) = compared(&scratch, [&base, &new], &[]);
    let change = |line: &str| {
        let words = Vec::from_iter(line.split_whitespace());
        let is_change = words.get(2) == Some(&"s") && line.contains("main > ");
        is_change.then(|| json!([words[0].to_lowercase(), words[1], words.last()]))
    };
    let changes = Vec::from_iter(text.lines().filter_map(change));
    for label in ["cause", "unclear"] {
        assert!(changes.iter().any(|it| it[0] == label), "{text}");
    }
    check(&scratch, "comparison", &page, json!({"showsTheTextsChanges": {"changes": changes}}));
}
