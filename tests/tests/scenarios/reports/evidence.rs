//! What `diff` says about a change, on synthetic runs without noise.

use super::synthetic::{CPU, Program, write};
use super::{assert_near, changes, diff};
use libsampler::metric::{Accuracy, Descriptor, FAULTS, KERNEL, Role};
use libsampler::profile::Unit;
use scenarios::Scratch;
use serde_json::{Value, json};

/// Three runs a side of `ranks` ranks. Each does steady work, and whatever its side adds.
fn compare(
    ranks: u32,
    base: impl Fn(Program) -> Program,
    new: impl Fn(Program) -> Program,
) -> Value {
    let scratch = Scratch::default();
    let steady = |rank| Program::new(Some(rank)).spend("main;solve", 4.0).spend("main;mix", 3.0);
    let [base, new] = [&base as &dyn Fn(_) -> _, &new]
        .map(|side| [(); 3].map(|()| write(&scratch, (0..ranks).map(steady).map(side))));
    diff(&scratch, &base, &new).arg("--json").succeed().json()
}

#[track_caller]
fn assert_causes(found: &Value, wanted: Value) {
    let causes = changes(found, "cause").into_iter();
    let causes = Value::from_iter(causes.map(|(path, it)| json!([path, it["evidence"]])));
    assert_eq!(causes, wanted, "{found:#}");
}

#[test]
fn work_is_called_slower_faster_or_gone() {
    let taking = |seconds| move |it: Program| it.spend("main;pack", seconds);
    let slower = compare(1, taking(1.0), taking(3.0));
    assert_causes(&slower, json!([["main;pack", ["takes 3.00× as long"]]]));
    assert_near(&slower["regression"], 2.0 / 8.0);
    let faster = compare(1, taking(2.0), taking(1.0));
    assert_causes(&faster, json!([["main;pack", ["takes 0.50× as long"]]]));
    assert_eq!(faster["regression"], 0.0);
    assert_causes(&compare(1, taking(2.0), |it| it), json!([["main;pack", ["gone"]]]));
}

#[test]
fn a_helper_that_stands_out_under_each_caller_is_still_counted_once() {
    let hashing = |seconds| {
        let paths = ["main;solve;hash", "main;mix;hash", "main;hash"];
        move |it| paths.into_iter().fold(it, |it: Program, path| it.spend(path, seconds))
    };
    let found = compare(1, hashing(0.3), hashing(1.3));
    let [(_, cause)] = changes(&found, "cause")[..] else { panic!("{found:#}") };
    assert_near(&cause["delta_seconds"], 3.0);
}

#[test]
fn the_parts_of_a_cause_are_not_listed_again_and_a_little_more_waiting_is_no_symptom() {
    let waiting = |seconds| move |it: Program| it.call("main", "MPI_Barrier", 10, 0, seconds);
    let logging = |it: Program| it.spend("main;log;format", 1.0).spend("main;log;flush", 1.0);
    let found = compare(2, waiting(3.0), |it| waiting(3.3)(logging(it)));
    assert_causes(&found, json!([["main;log", ["new work"]]]));
    let same = Vec::from_iter(changes(&found, "same").into_iter().map(|(path, _)| path));
    assert_eq!(same, ["main;solve", "main;MPI_Barrier", "main;mix"], "{found:#}");
}

#[test]
fn page_faults_and_kernel_time_are_evidence() {
    let faulting = |it: Program| {
        let it = it.spend("main;fill", 3.0).add(0, KERNEL.name, "main;fill", 2.0);
        it.add(0, FAULTS.name, "main;fill", 500_000.0)
    };
    let found = compare(1, |it| it.spend("main;fill", 1.0), faulting);
    let evidence = ["100% of it in the kernel", "500,000 more page faults (estimated)"];
    assert_causes(&found, json!([["main;fill", evidence]]));
    assert_near(&found["changes"][0]["delta_seconds"], 2.0);
}

#[test]
fn counts_say_how_the_messages_changed() {
    let sending = |calls, size, seconds| {
        move |it: Program| it.call("main;post", "MPI_Send", calls, size, seconds)
    };
    for (new, evidence) in [
        (sending(3000, 64, 2.0), "4,000 more MPI_Send of 64 bytes"),
        (sending(500, 64, 0.5), "1,000 fewer MPI_Send of 64 bytes"),
        (sending(4000, 16, 2.0), "4.00× the MPI_Send calls for the same bytes"),
        (sending(1000, 128, 2.0), "125 KiB more in as many MPI_Send calls"),
    ] {
        let found = compare(2, sending(1000, 64, 1.0), new);
        assert_causes(&found, json!([["main;post;MPI_Send", [evidence]]]));
        assert_eq!(found["counts"][0]["base_calls"], 2000.0);
    }
}

#[test]
fn a_runtimes_own_counts_come_before_those_of_the_mpi_under_it() {
    let putting = |parts: u64| {
        move |it: Program| {
            let it = it.call("main;put", "put_nb", 1000 * parts, 512 / parts, 0.0);
            it.call("main;put", "MPI_Isend", 1000 * parts, 512 / parts + 64, parts as f64)
        }
    };
    let found = compare(2, putting(1), putting(2));
    assert_eq!([0, 1].map(|it| &found["counts"][it]["function"]), ["put_nb", "MPI_Isend"]);
}

#[test]
fn work_that_moved_is_told_by_the_busiest_ranks_main_part() {
    let sharing = |shares: [f64; 2]| {
        move |it: Program| {
            let share = shares[it.0.rank.unwrap() as usize];
            let it = it.spend("main;step;force", 6.5 * share).spend("main;step;sort", 3.5 * share);
            it.call("main", "MPI_Barrier", 10, 0, 10.0 * (shares[0] - share) + 0.1)
        }
    };
    let found = compare(2, sharing([0.5, 0.5]), sharing([0.8, 0.2]));
    let moved = "work moved between ranks, which now share it less evenly";
    let first = &found["changes"][0];
    assert_eq!(first["evidence"], json!(["takes 1.60× as long", "mostly in force", moved]));
    assert_near(&changes(&found, "symptom")[0].1["delta_seconds"], 6.0);
}

#[test]
fn the_exact_total_vouches_for_a_change_of_few_samples() {
    let tidying =
        |tidy, other| move |it: Program| it.spend("main;tidy", tidy).spend("main;mix", other);
    let lasting = |mut it: Program| {
        it.thread(0).end_ns = 8_000_000_000;
        it
    };
    let found =
        compare(1, |it| lasting(tidying(0.3, 0.1)(it)), |it| lasting(tidying(0.38, 0.1)(it)));
    assert_causes(&found, json!([["main;tidy", ["takes 1.27× as long"]]]));
    assert_causes(&compare(1, tidying(0.3, 0.1), tidying(0.38, 0.02)), json!([]));
}

#[test]
fn more_polls_are_no_cause() {
    let polling =
        |calls, seconds| move |it: Program| it.call("main", "MPI_Test", calls, 0, seconds);
    let found = compare(2, polling(1000, 1.0), |it| polling(3000, 3.0)(it.spend("main;log", 2.0)));
    assert_causes(&found, json!([["main;log", ["new work"]]]));
    assert_eq!(changes(&found, "symptom")[0].0, "main;MPI_Test");
    assert_eq!(found["counts"], json!([]));
}

#[test]
fn when_every_rank_waits_longer_for_nobody_the_runtime_is_the_cause() {
    let reducing = |seconds| move |it: Program| it.call("main", "MPI_Allreduce", 1000, 8, seconds);
    let evidence = ["MPI itself got slower", "the same calls and bytes"];
    let found = compare(2, reducing(1.0), reducing(4.0));
    assert_causes(&found, json!([["main;MPI_Allreduce;opal_progress", evidence]]));
}

/// A ping-pong of large messages, whose waits run `extra` in place of some of their polling.
fn polling_with(extra: &'static str, seconds: f64) -> impl Fn(Program) -> Program {
    move |it| {
        let progress = "main;libmpi.so.40!PMPI_Recv;libopen-pal.so.40!opal_progress";
        let it = it.call("main", "MPI_Recv", 1000, 1 << 20, 6.0 - seconds);
        it.spend(&format!("{progress};libevent.so!{extra}"), seconds)
    }
}

#[test]
fn new_code_in_mpi_shows_though_it_only_displaces_polling() {
    let found = compare(2, polling_with("event_loop", 0.0), polling_with("event_loop", 1.5));
    let evidence = [
        "MPI itself runs more code",
        "the whole call changed by only +0.00 s",
        "the same calls and bytes",
    ];
    assert_causes(&found, json!([["main;MPI_Recv;opal_progress;event_loop", evidence]]));
    let renamed = compare(2, polling_with("event_loop", 1.5), polling_with("poll_all", 1.5));
    assert_causes(&renamed, json!([]));
}

#[test]
fn a_caller_that_grew_as_a_whole_names_its_main_part() {
    let stepping = |factor: f64| {
        move |it: Program| {
            it.spend("main;step;force", 1.3 * factor).spend("main;step;sort", 0.7 * factor)
        }
    };
    let evidence = ["takes 2.00× as long", "mostly in force"];
    assert_causes(&compare(1, stepping(1.0), stepping(2.0)), json!([["main;step", evidence]]));
}

#[test]
fn any_other_metric_is_compared_by_its_description() {
    let keeping = |bytes| {
        move |it: Program| {
            let metric =
                Descriptor { name: "kept", unit: Unit::Bytes, role: Role::Other, ..FAULTS };
            let it = it.with_metric(Descriptor { accuracy: Accuracy::Exact, ..metric });
            it.add(0, "kept", "main;solve;cache", bytes).add(0, "kept", "main;mix", 1048576.0)
        }
    };
    assert_eq!(compare(1, keeping(1048576.0), keeping(1048576.0))["metrics"], json!([]));
    let found = compare(1, keeping(1048576.0), keeping(9.0 * 1048576.0));
    let [metric] = &found["metrics"].as_array().unwrap()[..] else { panic!("{found:#}") };
    assert_eq!([&metric["metric"], &metric["unit"]], ["kept", "bytes"]);
    assert_eq!(metric["paths"][0]["path"], json!(["main", "solve", "cache"]));
    assert_near(&metric["paths"][0]["new"], 9.0 * 1048576.0);
    let one_sided = compare(1, |it| it, keeping(1.0));
    assert_eq!(one_sided["notes"], json!(["Not compared, since only some runs have it: kept"]));
}

#[test]
fn plain_threads_that_share_less_evenly_are_a_cause() {
    let sharing = |[first, second]: [f64; 2]| {
        move |it: Program| it.add(1, CPU, "work;digest", first).add(2, CPU, "work;digest", second)
    };
    let found = compare(1, sharing([8.0, 8.0]), sharing([14.0, 2.0]));
    let [(path, cause)] = &changes(&found, "cause")[..] else { panic!("{found:#}") };
    assert_eq!(path, "work;digest");
    assert!(cause["evidence"].to_string().contains("in the busiest thread only"), "{cause}");
}

#[test]
fn sleep_and_shared_cpus_get_a_note() {
    let idle = |descheduled_ns| {
        move |mut it: Program| {
            let thread = it.thread(0);
            (thread.end_ns, thread.usage.descheduled_ns) = (12_000_000_000, descheduled_ns);
            it
        }
    };
    assert_eq!(compare(1, |it| it, |it| it)["notes"], json!([]));
    for (descheduled_ns, start) in [
        (None, "Threads are blocked 5.00 s longer"),
        (Some(5_000_000_000), "Some runs had to share their CPUs"),
    ] {
        let found = compare(1, |it| it, idle(descheduled_ns));
        let [note] = &found["notes"].as_array().unwrap()[..] else { panic!("{found:#}") };
        assert!(note.as_str().unwrap().starts_with(start), "{note}");
        assert_near(&found["regression"], 5.0 / 7.0);
    }
}

#[test]
fn a_side_with_runs_of_different_sizes_is_refused() {
    let scratch = Scratch::default();
    let rank = |rank| Program::new(Some(rank)).spend("main", 1.0);
    let runs = [1, 2, 2].map(|ranks| write(&scratch, (0..ranks).map(rank)));
    let refused = diff(&scratch, &runs[..2], &runs[2..]).finish();
    assert!(
        refused.status == 2 && refused.stderr.contains("numbers of ranks [1, 2]"),
        "{refused:?}"
    );
}
