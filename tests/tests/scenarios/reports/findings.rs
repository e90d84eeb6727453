//! Each rule, on the smallest profile that calls for it.

use super::synthetic::{CPU, Program, write};
use super::{assert_near, finding_kinds};
use libsampler::metric::{FAULTS, IDLE_BLAME, KERNEL};
use scenarios::Scratch;
use serde_json::Value;

const REGION: &str = "main;smooth;libgomp.so.1!GOMP_parallel;[OpenMP region];smooth._omp_fn.0";

fn report(programs: impl IntoIterator<Item = Program>) -> Value {
    let scratch = Scratch::default();
    scratch.report(&write(&scratch, programs))
}

#[track_caller]
fn assert_only(report: &Value, kind: &str, sentence: &str) {
    assert_eq!(finding_kinds(report), [kind], "{}", report["findings"]);
    assert_eq!(report["findings"][0]["sentence"], sentence);
}

fn openmp() -> Program {
    Program::new(None).with_metric(IDLE_BLAME)
}

#[test]
fn a_healthy_program_gets_none() {
    let rank = |rank| {
        let work = 9.0 + 0.2 * f64::from(rank);
        Program::new(Some(rank)).spend("main;work", work).call(
            "main;swap",
            "MPI_Sendrecv",
            5000,
            65536,
            10.0 - work,
        )
    };
    assert_eq!(finding_kinds(&report((0..4).map(rank))), [""; 0]);
}

#[test]
fn openmp_threads_that_sleep_are_idle_all_the_same() {
    let program = openmp()
        .spend(REGION, 4.0)
        .add(1, CPU, REGION, 4.0)
        .spend("main;residual;norm", 6.0)
        .add(0, IDLE_BLAME.name, "main;residual;norm", 6.0);
    let report = report([program]);
    assert_only(
        &report,
        "serial-section",
        "Threads idle for 6.00 s while one alone runs residual, chiefly in norm",
    );
    assert_near(&report["efficiency"]["parallel"], 0.7);
    assert_near(&report["time"]["openmp_idle"], 6.0);
}

#[test]
fn the_late_thread_of_a_region() {
    let idle = format!("{REGION};libgomp.so.1!GOMP_barrier;[OpenMP idle]");
    let program = openmp().spend(REGION, 2.0).spend(&idle, 4.0).add(1, CPU, REGION, 6.0);
    assert_only(
        &report([program.add(1, IDLE_BLAME.name, REGION, 4.0)]),
        "thread-imbalance",
        "Threads idle for 4.00 s in the unbalanced parallel region in smooth; thread 1 is the late one 100% of that time",
    );
}

#[test]
fn a_region_is_named_though_its_function_left_no_frame() {
    let jumped = "main;smooth;libgomp.so.1!GOMP_parallel;[OpenMP region];relax";
    let report = report([openmp().spend(REGION, 1.0).spend(jumped, 2.0)]);
    let rows = report["view"]["rows"].as_array().unwrap().iter().map(|row| &row["name"]);
    assert_eq!(Vec::from_iter(rows), ["main", "smooth", "parallel region in smooth", "relax"]);
}

#[test]
fn a_critical_section() {
    let wait = format!("{REGION};libgomp.so.1!GOMP_critical_start;[OpenMP lock wait]");
    let thread =
        |program: Program, index| program.add(index, CPU, REGION, 3.0).add(index, CPU, &wait, 2.0);
    let sentence = "Threads contend for a lock in parallel region in smooth for 4.00 s, chiefly in [OpenMP lock wait]";
    assert_only(&report([(0..2).fold(openmp(), thread)]), "lock-contention", sentence);
}

#[test]
fn small_messages_on_all_ranks_or_on_some() {
    let rank = |rank| Program::new(Some(rank)).spend("main;work", 6.0);
    let gets = |program: Program| program.call("main;fetch", "MPI_Get", 4_000_000, 8, 4.0);
    assert_only(
        &report((0..2).map(rank).map(gets)),
        "small-messages",
        "Many small messages: fetch makes 8,000,000 MPI_Get calls of 8 bytes, and communicates for 8.00 s",
    );
    assert_only(
        &report([rank(0).call("main", "MPI_Barrier", 100, 0, 4.0), gets(rank(1))]),
        "lopsided-communication",
        "On rank 1 only, fetch makes 4,000,000 MPI_Get calls of 8 bytes, and communicates for 4.00 s",
    );
}

#[test]
fn page_faults() {
    let program = Program::new(None).spend("main;fill", 4.0).add(0, KERNEL.name, "main;fill", 1.5);
    assert_only(
        &report([program.add(0, FAULTS.name, "main;fill", 491_520.0)]),
        "page-faults",
        "main > fill takes an estimated 490,000 page faults, which cost 1.50 s in the kernel",
    );
}

#[test]
fn a_main_thread_that_waits_for_a_cpu_is_not_taken_to_wait_for_its_workers() {
    let working_threads = |worker_start_s: u64, end_s: u64| {
        let mut program = Program::new(None).spend("main;work", 6.0).add(1, CPU, "help", 1.0);
        program.thread(0).usage.descheduled_ns = Some(3_000_000_000);
        program.thread(0).end_ns = end_s * 1_000_000_000;
        program.thread(1).start_ns = worker_start_s * 1_000_000_000;
        program.thread(1).end_ns = (worker_start_s + 2) * 1_000_000_000;
        report([program])["ranks"][0]["working_threads"].clone()
    };
    assert_eq!(working_threads(0, 9), 2, "side by side");
    assert_eq!(working_threads(9, 11), 1, "one after the other");
}

#[test]
fn busy_ranks_on_one_core() {
    let rank = |(rank, cpu)| {
        let mut program = Program::new(Some(rank)).spend("main;work", 5.0);
        program.thread(0).affinity = vec![(cpu, cpu)];
        program.thread(0).usage.descheduled_ns = (cpu == 3).then_some(5_000_000_000);
        program
    };
    let sentence =
        "2 threads of ranks 0, 2 share 1 CPU (3) on node1, and wait 10.0 s for their turn";
    assert_only(&report([(0, 3), (1, 4), (2, 3)].map(rank)), "oversubscription", sentence);
}

#[test]
fn page_faults_under_several_callers_are_not_charged_to_one() {
    let faulting = |program: Program, caller| {
        let path = format!("main;{caller};fill");
        program.spend(&path, 2.0).add(0, KERNEL.name, &path, 1.0).add(
            0,
            FAULTS.name,
            &path,
            200_000.0,
        )
    };
    assert_only(
        &report([["left", "middle", "right"].into_iter().fold(Program::new(None), faulting)]),
        "page-faults",
        "fill, under 3 calls, takes an estimated 600,000 page faults, which cost 3.00 s in the kernel",
    );
}

#[test]
fn kernel_time_without_faults_is_in_system_calls() {
    let path = "main;dump;libc.so.6!write";
    let program = Program::new(None).spend("main;work", 1.0).spend(path, 3.0);
    assert_only(
        &report([program.add(0, KERNEL.name, path, 3.0)]),
        "system-calls",
        "System calls take 3.00 s in dump > write: 0.00 s asleep and 3.00 s in the kernel",
    );
}

#[test]
fn communication_that_is_spread_over_many_places() {
    let rank = |rank| {
        let swap = |program: Program, nth| {
            program.call(&format!("main;step{nth}"), "MPI_Alltoall", 1000, 4096, 0.3)
        };
        (0..20).fold(Program::new(Some(rank)).spend("main;work", 4.0), swap).call(
            "main;last",
            "MPI_Alltoall",
            1000,
            4096,
            0.5,
        )
    };
    assert_only(
        &report((0..2).map(rank)),
        "communication-bound",
        "Communication takes 13.0 s; MPI_Alltoall has 13.0 s in about 42,000 calls of 4.00 KiB on average, most at last > MPI_Alltoall",
    );
}

#[test]
fn unseen_time_is_unknown_and_a_constructor_is_start_up() {
    let seen = Program::new(Some(0))
        .spend("main;work", 8.0)
        .spend("ld-linux-x86-64.so.2!call_init;libucs.so.0!ucs_init", 1.0);
    let report =
        report([seen, Program::new(Some(1)).spend("main;work", 2.0).spend("[not sampled]", 6.0)]);
    assert_eq!(finding_kinds(&report), [""; 0], "{}", report["findings"]);
    for (part, seconds) in
        [("compute", 10.0), ("unknown", 6.0), ("start_up", 1.0), ("other_communication", 0.0)]
    {
        assert_near(&report["time"][part], seconds);
    }
    assert_near(&report["efficiency"]["parallel"], 1.0);
}

#[test]
fn threads_with_jobs_of_their_own_are_not_an_unbalanced_pool() {
    let main = || Program::new(None).spend("main;libsolver.so!solve", 8.0);
    let served = report([main().add(1, CPU, "libnet.so!serve", 1.5)]);
    assert_eq!(finding_kinds(&served), [""; 0]);
    assert_near(&served["efficiency"]["parallel"], 1.0);
    assert_eq!(finding_kinds(&report([main().add(1, CPU, "log", 1.5)])), [""; 0]);
    let pool = report([main().add(1, CPU, "libsolver.so!worker;libsolver.so!solve", 1.5)]);
    assert_eq!(finding_kinds(&pool), ["thread-imbalance"]);
}
