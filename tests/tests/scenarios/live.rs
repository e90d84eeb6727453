//! `hpcprof-rs now`, and the finding of a job that was killed while it hung.
//!
//! A job must stand still for many seconds before anything is said, so each test runs several at once.

use scenarios::live::{Job, enlarge, live_files, live_record};
use scenarios::{Mpi, Scratch, eventually, hpcrun_path, source};
use serde_json::{Value, json};

fn is_deadlocked(answer: &Value) -> bool {
    answer["deadlocks"][0].is_object()
}

fn is_hung(answer: &Value) -> bool {
    answer["hung_seconds"].is_number()
}

/// Each group's ranks, state, last two calls, and the ranks that it waits for.
fn groups(answer: &Value) -> Vec<String> {
    let describe = |group: &Value| {
        let path = Vec::from_iter(group["path"].as_array().unwrap().iter().flat_map(Value::as_str));
        let calls = path[path.len().saturating_sub(2)..].join(";");
        let state = group["state"].as_str().unwrap();
        format!("{} {state} {calls} {}", group["ranks"], group["waits_for"])
    };
    answer["groups"].as_array().unwrap().iter().map(describe).collect()
}

#[track_caller]
fn assert_hang(findings: &[Value], parts: &[&str]) {
    assert_eq!(findings.first().map(|it| &it["kind"]), Some(&json!("hang")), "{findings:?}");
    let sentence = findings[0]["sentence"].as_str().unwrap();
    assert!(parts.iter().all(|part| sentence.contains(part)), "{sentence}");
}

#[track_caller]
fn assert_no_hang(job: Job) {
    let findings = job.findings();
    assert!(findings.iter().all(|it| it["kind"] != "hang"), "{findings:?}");
}

#[test]
fn a_cycle_of_waits_is_a_deadlock_while_it_lasts_and_afterwards() {
    let scratch = Scratch::default();
    let mut orphan = Job::stalled(&scratch, Mpi::Open, 4, "orphan");
    let sends = Job::stalled(&scratch, Mpi::Open, 2, "sends");
    let tags = Job::stalled(&scratch, Mpi::Mpich, 2, "tags");
    eventually(|| orphan.profile.join("job-key").exists().then_some(()));
    let watch = orphan.now().args(["--watch", "--json"]).start();

    let answer = orphan.until(is_deadlocked);
    let odd_one = "[2] waiting_for_ranks fetch_orphan;MPI_Recv [0]";
    assert_eq!(groups(&answer), [odd_one, "[0,1,3] waiting_for_ranks agree;MPI_Allreduce [2]"]);
    assert_eq!(answer["groups"][0]["place"], "stalls.c:14");
    let text = orphan.now().succeed().stdout;
    for line in
        ["Deadlock  rank 0 → 2 → 0", "for a message with tag 77 from rank 0", "for rank 2 to join"]
    {
        assert!(text.contains(line), "{text}");
    }
    let record = live_record(&orphan.profile);
    let answer = sends.until(is_deadlocked);
    assert_eq!(groups(&answer), ["[0,1] waiting_for_ranks sends;MPI_Ssend [0,1]"]);
    let answer = tags.until(is_deadlocked);
    let need = json!({"kind": "receive", "ranks": [1], "tag": 1});
    assert_eq!(answer["groups"][0]["waits"][0]["needs"][0], need, "{answer}");
    assert_hang(&sends.findings(), &["deadlock", "rank 1 to receive a message with tag 5"]);
    assert_hang(&tags.findings(), &["deadlock", "exchange > MPI_Waitall"]);

    orphan.end();
    let lines = watch.finish();
    assert!(lines.status == 0 && lines.stderr.contains("has ended"), "{lines:?}");
    let answers = lines.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    assert!(answers.filter(|it| it["hot_spots"][0]["share"].is_number()).count() > 1, "{lines:?}");
    assert!(orphan.now().finish().stderr.contains("no job is running"));
    let database = scratch.new_path("database");
    scratch.hpcprof().arg("merge").arg(&orphan.profile).arg("-o").arg(&database).succeed();
    let findings = orphan.findings();
    assert_hang(
        &findings,
        &["deadlock", "rank 2 was waiting in fetch_orphan > MPI_Recv (stalls.c:14)"],
    );
    assert_eq!(scratch.report(&database)["findings"][0], findings[0]);

    let large = scratch.new_path("large");
    enlarge(&record, [64, 128], &large);
    let now = || scratch.hpcprof().arg("now").arg(&large).arg("--json").succeed().json();
    let answer = now();
    assert!(is_deadlocked(&answer) && groups(&answer)[0] == odd_one, "{:?}", answer["deadlocks"]);
    assert_eq!(answer["groups"][1]["ranks"].as_array().unwrap().len(), 8191);
    let torn = large.join(".node1-0.hpcrs-live");
    std::fs::write(&torn, &std::fs::read(&torn).unwrap()[..100]).unwrap();
    let answer = now();
    assert!(answer["unreadable_nodes"] == json!(["node1"]) && !is_hung(&answer));
    assert_eq!(answer["missing_ranks"], json!([[128, 255]]));
}

#[test]
fn polls_parts_of_a_job_and_openmp_locks_are_followed() {
    let scratch = Scratch::default();
    let polls = Job::stalled(&scratch, Mpi::Mpich, 2, "polls");
    let part = Job::stalled(&scratch, Mpi::Open, 4, "part");
    // One runtime sleeps at a lock, and the other spins.
    let locks = [("gcc", Some("exits")), ("clang", None)].map(|(compiler, way)| {
        let program = scratch.compile(compiler, "live/locks.c", &["-fopenmp"]);
        let hpcrun = scratch.hpcrun().env("KMP_USE_YIELD", "0");
        Job::start(&scratch, |profile| hpcrun.arg("-o").arg(profile).arg(program).args(way))
    });

    let answer = part.until(is_deadlocked);
    assert!(answer["deadlocks"][0]["ranks"] == json!([1, 3]) && !is_hung(&answer), "{answer}");
    assert!(groups(&answer)[2].starts_with("[0,2] advancing"), "{answer}");
    assert_hang(&part.findings(), &["deadlock", "for rank 3 to join"]);
    for job in locks {
        let answer = job.until(is_deadlocked);
        assert_eq!(answer["deadlocks"][0]["threads"], json!([1, 2]), "{answer}");
        assert_eq!(answer["groups"][0]["state"], "waiting_for_threads", "{answer}");
        assert_hang(&job.findings(), &["thread 1 → 2 → 1", "take_both", "locks.c:12"]);
    }
    let mut found = groups(&polls.until(is_deadlocked));
    found.sort();
    assert_eq!(found, ["[0] polling poll_for;MPI_Test [1]", "[1] polling poll_for;usleep [0]"]);
    assert_hang(&polls.findings(), &["polling with MPI_Test", "tag 3"]);
}

#[test]
fn a_long_computation_a_sleep_or_a_wait_that_ended_is_no_hang() {
    let scratch = Scratch::default();
    let slow = Job::stalled(&scratch, Mpi::Open, 3, "slow");
    let late = Job::stalled(&scratch, Mpi::Mpich, 2, "late");
    let sleep =
        Job::start(&scratch, |it| scratch.hpcrun().arg("-o").arg(it).args(["sleep", "200"]));
    let has_lasted = |answer: &Value| {
        let lasted = |group: &Value| group["seconds"].as_f64() > Some(11.0);
        answer["groups"].as_array().is_some_and(|all| all.iter().all(lasted))
    };

    let answer = slow.until(has_lasted);
    let expected =
        ["[2] computing slow;solve []", "[0,1] waiting_for_ranks exchange;MPI_Waitall [0,1,2]"];
    assert_eq!(groups(&answer), expected);
    assert!(!is_deadlocked(&answer) && !is_hung(&answer), "{answer}");
    assert_no_hang(slow);
    assert_eq!(sleep.until(has_lasted)["groups"][0]["state"], "blocked");
    assert_no_hang(sleep);
    let advances = |group: &Value| group["state"] == "advancing";
    late.until(|it| it["groups"].as_array().is_some_and(|all| all.iter().all(advances)));
    assert_no_hang(late);
}

#[test]
fn slow_reading_is_progress_in_any_thread_and_between_polls() {
    let scratch = Scratch::default();
    for job in ["reads", "reader"].map(|way| Job::stalled(&scratch, Mpi::Open, 2, way)) {
        let has_waited =
            |it: &Value| it["ranks"] == json!([1]) && it["seconds"].as_f64() > Some(13.0);
        let answer =
            job.until(|it| it["groups"].as_array().is_some_and(|it| it.iter().any(has_waited)));
        assert!(!is_deadlocked(&answer) && !is_hung(&answer), "{answer}");
        assert_no_hang(job);
    }
}

#[test]
fn a_hang_is_found_under_a_script_that_outlives_it() {
    let scratch = Scratch::default();
    let script = "mkfifo pipe; timeout 13 cat pipe; /bin/echo ended";
    let report = scratch.report(&scratch.profile(["sh", "-c", script]));
    assert_hang(report["findings"].as_array().unwrap(), &["had made no progress"]);
}

#[test]
fn a_parent_that_ends_its_idle_workers_as_it_exits_has_not_hung() {
    let scratch = Scratch::default();
    let script = "import multiprocessing, time\npool = multiprocessing.Pool(2)\n\
                  for _ in range(130): time.sleep(0.1)";
    let findings =
        &scratch.report(&scratch.profile(["/usr/bin/python3", "-c", script]))["findings"];
    assert!(!findings.to_string().contains("hang"), "{findings}");
}

#[test]
fn nodes_report_through_the_directory_and_one_that_stops_is_named() {
    let scratch = Scratch::default();
    let program = scratch.compile("mpicc.openmpi", "live/stalls.c", &[]);
    let launch = format!("{} -np 2 $0 -o $1 $2 leaves", scenarios::OPEN_MPI_ON_NODES);
    let line = format!("{launch} & until [ -e enough ]; do sleep 0.2; done; kill $!; wait");
    let job = Job::start(&scratch, |profile| {
        let namespaces = scratch.command("unshare").args(["--map-root-user", "--net", "--uts"]);
        let cluster = namespaces.arg(source("run/cluster.sh")).args(["sh", "-c", &line]);
        let cluster = cluster.arg(hpcrun_path()).arg(profile).arg(&program);
        let cluster = cluster.env("OMPI_MCA_mpi_yield_when_idle", "0");
        cluster.with(|command| command.env_remove("OMPI_MCA_oob_tcp_if_include"))
    });
    let ending = Enough(&scratch);

    let answer = job.until(is_deadlocked);
    let mut found = groups(&answer);
    found.sort();
    let finalize = "[1] waiting_for_ranks main;MPI_Finalize [0]";
    assert_eq!(found, ["[0] waiting_for_ranks fetch_orphan;MPI_Recv [1]", finalize]);
    assert_eq!(answer["nodes"], 2);

    // Its collector does not make the file again, so this one stays as it is.
    let files = live_files(&job.profile);
    let file = files.iter().find(|it| it.to_str().unwrap().contains(".node3-")).unwrap();
    let frozen = job.profile.join(".node3-frozen.hpcrs-live");
    std::fs::rename(file, &frozen).unwrap();
    let answer = job.until(|answer| answer["silent_nodes"][0]["host"] == "node3");
    assert_eq!(answer["silent_nodes"][0]["ranks"], json!([1]));
    assert!(groups(&answer).len() == 1 && !is_deadlocked(&answer), "{answer}");
    assert!(job.now().succeed().stdout.contains("node3 (rank 1) stopped writing"));
    std::fs::remove_file(frozen).unwrap();
    drop(ending);
    eventually(|| live_files(&job.profile).is_empty().then_some(()));
    assert_hang(&job.findings(), &["deadlock", "MPI_Finalize"]);
}

/// Tells the cluster's head to end its job.
struct Enough<'a>(&'a Scratch);

impl Drop for Enough<'_> {
    fn drop(&mut self) {
        std::fs::write(self.0.path().join("enough"), "").unwrap();
    }
}

#[test]
fn a_brief_run_leaves_nothing_and_a_wrong_directory_is_explained() {
    let scratch = Scratch::default();
    let profile = scratch.profile(["true"]);
    assert!(live_files(&profile).is_empty());
    assert!(scenarios::processes(&profile).iter().all(|it| it.positions.is_empty()));
    for (directory, cause) in [
        (profile, "no job is running"),
        (scratch.path().into(), "is not the directory of a job"),
        (scratch.new_path("absent"), "cannot open"),
    ] {
        let outcome = scratch.hpcprof().arg("now").arg(directory).finish();
        assert!(outcome.status == 2 && outcome.stderr.contains(cause), "{outcome:?}");
    }
}
