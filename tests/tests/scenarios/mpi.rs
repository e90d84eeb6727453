//! MPI calls are counted exactly, whatever the library, language and linking.

use libsampler::metric::MPI_CALLS;
use libsampler::profile::{Frame, Key, Process};
use scenarios::{Mpi, Scratch, processes, source};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

const BOTH: [Mpi; 2] = [Mpi::Open, Mpi::Mpich];
const SHARED: [&str; 2] = ["-shared", "-fPIC"];

/// A profiled run.
struct Job {
    profile: PathBuf,
    processes: Vec<Process>,
    stdout: String,
}

/// For each function, its bytes and its calls by size class.
type Tally = BTreeMap<String, (u64, BTreeMap<u8, u64>)>;

impl Job {
    fn run(scratch: &Scratch, launcher: &[String], command: &[impl AsRef<OsStr>]) -> Self {
        let profile = scratch.new_path("profile");
        let run = scratch.hpcrun().arg("-o").arg(&profile).args(launcher).args(command);
        let stdout = run.succeed().stdout;
        Self { processes: processes(&profile), profile, stdout }
    }

    fn tally(&self, rank: u32) -> Tally {
        let mut tally = Tally::new();
        for process in self.processes.iter().filter(|process| process.rank == Some(rank)) {
            for track in &process.tracks {
                for value in &track.values {
                    let metric = &*process.metrics[usize::from(value.metric)].name;
                    let frame = &track.nodes[value.node as usize].frame;
                    let (Frame::Named(function), true) = (frame, metric.starts_with("mpi-")) else {
                        continue;
                    };
                    let (bytes, sizes) = tally.entry(function.name.to_string()).or_default();
                    match (metric, &value.key) {
                        ("mpi-bytes", _) => *bytes += value.amount,
                        ("mpi-calls", &Some(Key::Number(class))) => {
                            *sizes.entry(class as u8).or_default() += value.amount;
                        }
                        other => panic!("{other:?}"),
                    }
                }
            }
        }
        tally
    }

    fn calls_and_bytes(&self, rank: u32, function: &str) -> (u64, u64) {
        let (bytes, sizes) = self.tally(rank).remove(function).unwrap_or_default();
        (sizes.values().sum(), bytes)
    }

    fn notes(&self) -> String {
        let notes = self.processes.iter().flat_map(|process| &process.notes);
        notes.filter(|note| note.contains("MPI")).cloned().collect()
    }

    /// Compares with the lists of calls that the ranks wrote themselves.
    #[track_caller]
    fn assert_exact(&self, scratch: &Scratch, ranks: u32, case: &str) {
        for rank in 0..ranks {
            let (mut expected, found) = (Tally::new(), self.tally(rank));
            let list = scratch.path().join(format!("expected.{rank}"));
            for line in std::fs::read_to_string(&list).unwrap().lines() {
                let (function, text) = line.split_once(' ').unwrap();
                let (bytes, calls): (u64, u64) = match text.strip_prefix('*') {
                    Some(calls) => (0, calls.parse().unwrap()),
                    None => (text.parse().unwrap(), 1),
                };
                let (total, sizes) = expected.entry(function.into()).or_default();
                *total += bytes;
                if !text.starts_with('+') {
                    *sizes.entry((u64::BITS - bytes.leading_zeros()) as u8).or_default() += calls;
                }
            }
            // The next job in this folder must write a list of its own.
            std::fs::remove_file(list).unwrap();
            assert!(!expected.is_empty(), "rank {rank} listed no call, {case}");
            for name in expected.keys().chain(found.keys()) {
                assert_eq!(found.get(name), expected.get(name), "{name}, rank {rank}, {case}");
            }
        }
    }
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// A command that runs `program` with a library preloaded, as well as the agent.
fn preloading(library: &Path, program: &[&str]) -> Vec<String> {
    let script = r#"export LD_PRELOAD="$0 $LD_PRELOAD"; exec "$@""#;
    ["sh", "-c", script, text(library)].iter().chain(program).map(|&word| word.into()).collect()
}

#[test]
fn every_family_is_counted_exactly() {
    let romio = ["--mca", "io", "^ompio"];
    for (mpi, options) in [(Mpi::Open, &[][..]), (Mpi::Open, &romio), (Mpi::Mpich, &[])] {
        let scratch = Scratch::default();
        let program = scratch.compile(&mpi.tool("mpicc"), "mpi/families.c", &[]);
        let job = Job::run(&scratch, &mpi.launcher(3), &[options, &[text(&program)]].concat());
        job.assert_exact(&scratch, 3, &format!("{mpi:?} {options:?}"));
        assert_eq!(job.notes(), "");
    }
}

#[test]
fn a_receive_counts_what_arrived_however_it_completes() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let program = scratch.compile(&mpi.tool("mpicc"), "mpi/arrivals.c", &[]);
        let job = Job::run(&scratch, &mpi.launcher(2), &[program]);
        job.assert_exact(&scratch, 2, &format!("{mpi:?}"));
    }
}

#[test]
fn the_fastest_loops_are_counted_exactly() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let program = scratch.compile(&mpi.tool("mpicc"), "mpi/hurried.c", &["-w"]);
        let job = Job::run(&scratch, &mpi.launcher(2), &[program]);
        job.assert_exact(&scratch, 2, &format!("{mpi:?}"));
    }
}

#[test]
fn sessions_dlsym_and_builds_for_gprof_are_counted() {
    for (mpi, flag) in [
        (Mpi::Mpich, "-DSESSION"),
        (Mpi::Mpich, r#"-DLIBRARY="libmpich.so.12""#),
        (Mpi::Open, r#"-DLIBRARY="libmpi.so.40""#),
        (Mpi::Open, "-pg"),
        (Mpi::Mpich, "-pg"),
    ] {
        let scratch = Scratch::default();
        let program = scratch.compile(&mpi.tool("mpicc"), "mpi/other_ways.c", &[flag]);
        let job = Job::run(&scratch, &mpi.launcher(2), &[program]);
        assert_eq!(job.calls_and_bytes(1, "MPI_Bcast"), (30, 240), "{mpi:?} {flag}");
        assert_eq!(scratch.path().join("gmon.out").exists(), flag == "-pg");
    }
}

#[test]
fn fortran_bindings_count_once_at_the_fortran_caller() {
    for mpi in BOTH {
        for binding in ["-DUSE_HEADER", "-DUSE_MPI", "-DUSE_F08"] {
            let scratch = Scratch::default();
            let flags = [binding, "-fallow-argument-mismatch"];
            let program = scratch.compile(&mpi.tool("mpif90"), "mpi/bindings.F90", &flags);
            let job = Job::run(&scratch, &mpi.launcher(2), &[program]);
            job.assert_exact(&scratch, 2, &format!("{mpi:?} {binding}"));
            let bytes = scratch.folded(&job.profile, &["--metric", "mpi-bytes"]);
            let callers = ["bindings;MPI_Put", "MAIN__;MPI_Put"].map(|path| bytes.through(path));
            assert!(callers.contains(&72), "{bytes}");
        }
    }
}

#[test]
fn concurrent_and_brief_threads_lose_no_call() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let program = scratch.compile(&mpi.tool("mpicc"), "mpi/threads.c", &[]);
        let job = Job::run(&scratch, &mpi.launcher(1), &[program]);
        job.assert_exact(&scratch, 1, &format!("{mpi:?}"));
    }
}

#[test]
fn every_way_of_linking_counts_once_and_keeps_pointers_equal() {
    let ways: [&[&str]; 4] = [
        &["-Wl,-z,lazy"],
        &["-Wl,-z,now,-z,relro"],
        &["-fno-plt"],
        &["-fno-pie", "-no-pie", "-Wl,--hash-style=sysv"],
    ];
    for (mpi, way) in BOTH.into_iter().flat_map(|mpi| ways.map(|way| (mpi, way))) {
        let (scratch, compiler) = (Scratch::default(), mpi.tool("mpicc"));
        let library = scratch.compile(&compiler, "mpi/barriers.c", &SHARED);
        let flags = [way, &[text(&library)]].concat();
        let program = scratch.compile(&compiler, "mpi/calls_barriers.c", &flags);
        let job = Job::run(&scratch, &mpi.launcher(1), &[program]);
        job.assert_exact(&scratch, 1, &format!("{mpi:?} {way:?}"));
    }
}

#[test]
fn another_tool_keeps_working_preloaded_or_linked_in() {
    let (tool_source, barriers) = (source("mpi/tool.c"), "mpi/calls_barriers.c");
    for mpi in BOTH {
        let (scratch, cc, fortran) = (Scratch::default(), mpi.tool("mpicc"), mpi.tool("mpif90"));
        let library = scratch.compile(&cc, "mpi/barriers.c", &SHARED);
        let tool = scratch.compile(&cc, "mpi/tool.c", &SHARED);
        let tool_object = scratch.compile(&cc, "mpi/tool.c", &["-c"]);
        let plain = scratch.compile(&cc, barriers, &[text(&library)]);
        let linked = scratch.compile(&cc, barriers, &[text(&library), text(&tool_source)]);
        let in_fortran = |binding| {
            let flags = [binding, text(&tool_object)];
            vec![text(&scratch.compile(&fortran, "mpi/bindings.F90", &flags)).to_owned()]
        };
        let commands = [
            preloading(&tool, &[text(&plain)]),
            vec![text(&linked).to_owned()],
            in_fortran("-DUSE_MPI"),
            in_fortran("-DUSE_F08"),
        ];
        for (index, command) in commands.iter().enumerate() {
            let launcher = mpi.launcher(2);
            let native = scratch.command(&launcher[0]).args(&launcher[1..]).args(command).succeed();
            let job = Job::run(&scratch, &launcher, command);
            job.assert_exact(&scratch, 2, &format!("{mpi:?} {command:?}"));
            assert_eq!(job.stdout, native.stdout);
            assert!(index > 1 || job.stdout == "the tool saw 10 calls\n", "{}", job.stdout);
            assert_eq!(job.notes().contains("PMPI tool"), index > 0);
        }
    }
}

#[test]
fn a_private_late_mpi_is_counted_beside_a_stub() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let host = scratch.compile("cc", "mpi/runs_plugins.c", &["-ldl"]);
        let stub = scratch.compile("cc", "mpi/stub.c", &SHARED);
        let serial = scratch.compile("cc", "mpi/calls_stub.c", &["-shared", "-fPIC", text(&stub)]);
        let parallel = scratch.compile(&mpi.tool("mpicc"), "mpi/threads.c", &SHARED);
        let job = Job::run(&scratch, &mpi.launcher(1), &[&host, &serial, &parallel]);
        job.assert_exact(&scratch, 1, &format!("{mpi:?}"));
        assert!(job.notes().contains(text(stub.file_name().unwrap().as_ref())), "{}", job.notes());
    }
}

#[test]
fn a_stub_or_unknown_mpi_is_passed_through_with_a_note() {
    for kind in ["-DSTUB", "-DPROFILING"] {
        let scratch = Scratch::default();
        let library = scratch.compile("cc", "mpi/stub.c", &["-shared", "-fPIC", kind]);
        let program = scratch.compile("cc", "mpi/calls_stub.c", &[text(&library)]);
        let job = Job::run(&scratch, &[], &[program]);
        assert!(job.processes[0].metrics.iter().all(|metric| metric.name != MPI_CALLS.name));
        let report = scratch.hpcprof().arg(&job.profile).succeed().stdout;
        assert!(report.contains("not counted"), "{report}");
    }
}

#[test]
fn a_serial_program_that_probes_for_mpi_finds_none() {
    let scratch = Scratch::default();
    let program = scratch.compile("cc", "mpi/runs_plugins.c", &["-ldl"]);
    assert_eq!(Job::run(&scratch, &[], &[program]).notes(), "");
}

#[test]
fn a_call_outside_init_and_finalize_fails_as_it_does_natively() {
    for (mpi, when) in BOTH.into_iter().flat_map(|mpi| [(mpi, None), (mpi, Some("late"))]) {
        let scratch = Scratch::default();
        let program = scratch.compile(&mpi.tool("mpicc"), "mpi/too_early.c", &[]);
        let outcome = scratch.hpcrun().args(mpi.launcher(1)).arg(program).args(when).finish();
        let complaint = (outcome.stdout + &outcome.stderr).to_lowercase();
        assert_ne!(outcome.status, 0);
        assert!(complaint.contains("finaliz") || complaint.contains("init"), "{complaint}");
        assert!(!complaint.contains("type_size"), "{complaint}");
    }
}

#[test]
fn mpi4py_is_counted() {
    let scratch = Scratch::default();
    let script = source("mpi/ping_pong.py");
    let job = Job::run(&scratch, &Mpi::Open.launcher(2), &["/usr/bin/python3", text(&script)]);
    for (rank, function) in [(0, "MPI_Send"), (0, "MPI_Recv"), (1, "MPI_Send"), (1, "MPI_Recv")] {
        assert_eq!(job.calls_and_bytes(rank, function), (100, 2400));
    }
}

#[test]
fn coarrays_show_as_one_sided_calls() {
    let scratch = Scratch::default();
    let flags = ["-fcoarray=lib", "-lcaf_openmpi"];
    let program = scratch.compile(&Mpi::Open.tool("mpif90"), "mpi/coarrays.f90", &flags);
    let launcher = ["cafrun", "-np", "2", "--oversubscribe"].map(String::from);
    let job = Job::run(&scratch, &launcher, &[program]);
    for rank in 0..2 {
        assert_eq!(job.calls_and_bytes(rank, "MPI_Put"), (50, 50 * 800));
        assert_eq!(job.calls_and_bytes(rank, "MPI_Get"), (20, 20 * 80));
    }
}

#[test]
fn a_hypre_solver_is_counted_as_a_second_tool_counts_it() {
    let (scratch, compiler) = (Scratch::default(), Mpi::Open.tool("mpicc"));
    let flags = ["-I/usr/include/hypre", "-lHYPRE"];
    let solver = scratch.compile(&compiler, "bench/multigrid.c", &flags);
    let tool = scratch.compile(&compiler, "mpi/tool.c", &SHARED);
    let command = preloading(&tool, &[text(&solver), "12", "1"]);
    let job = Job::run(&scratch, &Mpi::Open.launcher(2), &command);
    let calls = |function| job.calls_and_bytes(0, function).0 + job.calls_and_bytes(1, function).0;
    let total = calls("MPI_Barrier") + calls("MPI_Send") + calls("MPI_Isend");
    assert!(total > 100 && job.stdout.contains(&format!("saw {total} calls")), "{}", job.stdout);
}
