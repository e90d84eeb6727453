//! Ranks are found under both MPIs, in both launch orders, on one node and on several.

use crate::launching::{busy, named_profile, script};
use libsampler::profile::Ending;
use scenarios::{MPICH_ON_NODES, Mpi, OPEN_MPI_ON_NODES, Run, Scratch, hpcrun_path, source};
use scenarios::{eventually, processes, total};
use std::path::{Path, PathBuf};

const BOTH: [Mpi; 2] = [Mpi::Open, Mpi::Mpich];

pub fn rank_program(scratch: &Scratch, mpi: Mpi) -> String {
    scratch.compile(&mpi.tool("mpicc"), "run/busy.c", &["-DRANK"]).display().to_string()
}

/// Each rank with its host, having checked that it is this program and has its samples.
#[track_caller]
fn ranks(profile: &Path, program: &str) -> Vec<(u32, String)> {
    let mut found = Vec::new();
    for process in processes(profile).into_iter().filter(|process| !process.helper) {
        if let Some(rank) = process.rank {
            assert_eq!(String::from_utf8_lossy(&process.executable), program);
            assert!(total(&process, "cpu") > 75_000_000 && process.job.ranks == Some(2));
            found.push((rank, process.id.host));
        }
    }
    found.sort();
    found
}

#[track_caller]
pub fn assert_two_ranks(profile: &Path, program: &str) {
    assert_eq!(ranks(profile, program).iter().map(|(rank, _)| *rank).collect::<Vec<_>>(), [0, 1]);
}

fn launched(scratch: &Scratch, mpi: Mpi) -> Run {
    let launcher = mpi.launcher(2);
    scratch.command(&launcher[0]).args(&launcher[1..]).arg(hpcrun_path())
}

#[test]
fn launchers_wrappers_and_children_are_not_ranks() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let program = rank_program(&scratch, mpi);
        let child = busy(&scratch).display().to_string();
        for wrapper in [
            format!("{child} 0.2; {program} 0.1; true"),
            format!("exec {program} 0.1 run '{child} 0.3'"),
        ] {
            let profile = scratch.profile(mpi.launcher(2).into_iter().chain([
                "sh".into(),
                "-c".into(),
                wrapper,
            ]));
            assert_two_ranks(&profile, &program);
            assert!(processes(&profile).iter().all(|process| process.rank.is_some()));
        }
        let without_mpi = format!("mkdir -p x; {child} 0.1 run '{child} 0.2'; true");
        let profile = scratch.profile(mpi.launcher(2).into_iter().chain([
            "sh".into(),
            "-c".into(),
            without_mpi,
        ]));
        assert_two_ranks(&profile, &child);
        assert!(
            processes(&profile)
                .iter()
                .all(|process| process.helper || process.arguments[1] == "0.1")
        );
    }
}

#[test]
fn under_a_launcher_ranks_agree_on_a_directory_that_no_other_job_gets() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let program = rank_program(&scratch, mpi);
        let [first, second] = [(); 2].map(|()| {
            let said = launched(&scratch, mpi).args([&program, "0.1"]).succeed().stderr;
            assert_eq!(said.lines().count(), 1, "{said}");
            named_profile(&scratch, &said)
        });
        assert_ne!(first, second);
        let again = launched(&scratch, mpi).arg("-o").arg(&first).args([&program, "0.1"]);
        let said = again.succeed().stderr;
        assert!(said.contains("another job") && said.lines().count() == 1, "{said}");
        for profile in [first, second, named_profile(&scratch, &said)] {
            assert_two_ranks(&profile, &program);
        }
    }
}

#[test]
fn a_script_that_starts_two_jobs_gets_two_profiles() {
    for mpi in BOTH {
        let scratch = Scratch::default();
        let program = rank_program(&scratch, mpi);
        let line = format!("{0} {program} 0.1; {0} {program} 0.1", mpi.launcher(2).join(" "));
        let said = scratch.hpcrun().args(["-o", "p", "sh", "-c", &line]).succeed().stderr;
        let profiles: Vec<PathBuf> = said
            .lines()
            .map(|line| scratch.path().join(line.rsplit(' ').next().unwrap()))
            .collect();
        assert_eq!(profiles.len(), 2, "{said}");
        for profile in profiles {
            assert_two_ranks(&profile, &program);
            scratch.hpcprof().arg("report").arg(profile).arg("--strict").succeed();
        }
    }
}

#[test]
fn a_key_that_recurs_does_not_mix_two_jobs() {
    let scratch = Scratch::default();
    let program = busy(&scratch).display().to_string();
    let line = format!(
        r#"for rank in 1 0; do PMI_RANK=$rank PMI_SIZE=2 PMI_JOBID=same "$0" -o p {program} 0.1; done"#
    );
    let profiles =
        [(); 3].map(|()| named_profile(&scratch, &script(&scratch, &line).succeed().stderr));
    profiles.iter().for_each(|profile| assert_two_ranks(profile, &program));
}

#[test]
fn the_inner_of_two_launchers_gives_the_rank() {
    for (outer, inner) in [(Mpi::Open, Mpi::Mpich), (Mpi::Mpich, Mpi::Open)] {
        let scratch = Scratch::default();
        let program = busy(&scratch).display().to_string();
        let words = [outer.launcher(1), inner.launcher(2), vec![program.clone(), "0.1".into()]];
        assert_two_ranks(&scratch.profile(words.concat()), &program);
    }
}

#[test]
fn a_wrapper_is_known_by_what_it_does() {
    let scratch = Scratch::default();
    let program = busy(&scratch).display().to_string();
    let [wrapper, shell] = ["wrapper", "bash"].map(|name| scratch.path().join(name));
    let [wrapper, shell] = [wrapper, shell].map(|copy| {
        std::fs::copy(&program, &copy).unwrap();
        copy.display().to_string()
    });
    for (parent, seconds, rank) in [(&wrapper, "0", &program), (&shell, "0.15", &shell)] {
        let words = [parent, seconds, "run", &format!("{program} 0.3")].map(String::from);
        assert_two_ranks(&scratch.profile(Mpi::Mpich.launcher(2).into_iter().chain(words)), rank);
    }
}

#[test]
fn torchruns_workers_are_the_ranks_of_each_run_and_restart() {
    let scratch = Scratch::default();
    let program = busy(&scratch).display().to_string();
    let torchrun = source("run/like_torchrun.py");
    let line = format!("{0} 1 0 2 2 {program} 0.1; {0} 1 0 2 1 {program} 0.1", torchrun.display());
    let said = scratch.hpcrun().args(["sh", "-c", &line]).succeed().stderr;
    assert_eq!(said.lines().count(), 3, "{said}");
    said.lines().for_each(|line| assert_two_ranks(&named_profile(&scratch, line), &program));
}

#[test]
fn a_task_that_starts_torchrun_is_no_rank() {
    let scratch = Scratch::default();
    let program = busy(&scratch).display().to_string();
    let torchrun = source("run/like_torchrun.py");
    let line = format!("date; {} 2 $PMI_RANK 1 1 {program} 0.1; date", torchrun.display());
    let task = ["sh", "-c", &line].map(String::from);
    let profile = scratch.profile(Mpi::Mpich.launcher(2).into_iter().chain(task.clone()));
    assert_two_ranks(&profile, &program);
    let said = launched(&scratch, Mpi::Mpich).args(task).succeed().stderr;
    assert_two_ranks(&named_profile(&scratch, &said), &program);
}

#[test]
fn a_rank_that_crashes_keeps_its_samples() {
    let scratch = Scratch::default();
    let program = rank_program(&scratch, Mpi::Mpich);
    assert_ne!(
        launched(&scratch, Mpi::Mpich).args(["-o", "p", &program, "0.1", "crash"]).finish().status,
        0
    );
    let killed = || {
        processes(&scratch.path().join("p"))
            .into_iter()
            .filter(|process| process.ending == Ending::Killed)
    };
    eventually(|| (killed().count() == 2).then_some(()));
    assert!(killed().any(|process| total(&process, "cpu") > 80_000_000));
}

#[test]
fn without_a_supervisor_a_lost_directory_is_reported_through_a_rank() {
    let scratch = Scratch::default();
    let program = rank_program(&scratch, Mpi::Mpich);
    // Before its first write, the collector would make the directory anew.
    let lose = "until [ -e */*.hpcrs ]; do sleep 0.01; done; mv p gone 2>/dev/null; true";
    let run = launched(&scratch, Mpi::Mpich).args(["-o", "p", &program, "0.1", "run", lose]);
    let said = run.succeed().stderr;
    let refuge =
        said.split_whitespace().find(|word| word.contains("hpcrun-rescued-")).expect(&said);
    assert!(!processes(refuge.as_ref()).is_empty());
    std::fs::remove_dir_all(refuge).unwrap();
}

/// Runs a shell command on the head of a cluster, with hpcrun-rs as `$0`. It must leave the profile
/// `p`, with a rank on each node. Returns its output.
#[track_caller]
fn profile_on_nodes(scratch: &Scratch, line: &str, program: &str) -> String {
    let namespaces = scratch.command("unshare").args(["--map-root-user", "--net", "--uts"]);
    let cluster =
        namespaces.arg(source("run/cluster.sh")).args(["sh", "-c", line]).arg(hpcrun_path());
    let outcome =
        cluster.with(|command| command.env_remove("OMPI_MCA_oob_tcp_if_include")).succeed();
    let found = ranks(&scratch.path().join("p"), program);
    assert_eq!(found, [(0, "node2".into()), (1, "node3".into())], "{line}: {outcome:?}");
    outcome.stdout
}

#[test]
fn ranks_on_other_nodes_are_profiled() {
    for (mpi, launcher) in [(Mpi::Open, OPEN_MPI_ON_NODES), (Mpi::Mpich, MPICH_ON_NODES)] {
        for line in [format!("$0 -o p {launcher} -np 2"), format!("{launcher} -np 2 $0 -o p")] {
            let scratch = Scratch::default();
            let program = rank_program(&scratch, mpi);
            profile_on_nodes(&scratch, &format!("{line} {program} 0.1"), &program);
        }
    }
}

#[test]
fn every_way_to_pass_variables_reaches_other_nodes_beside_the_agent() {
    let (open, list) = (OPEN_MPI_ON_NODES, "A=1;LD_PRELOAD=libm.so.6");
    for launch in [
        format!("A=1 {open} -x A -x LD_PRELOAD=libm.so.6 -np 2 ./rank"),
        format!("{open} --tune tune -np 2 ./rank"),
        format!("{open} --tune only_preload -x A=1 -np 2 ./rank"),
        format!("{open} --tune parameters -np 2 ./rank"),
        format!("{open} -am unrelated --tune tune -np 2 ./rank"),
        format!("OMPI_MCA_mca_base_param_files=$PWD/parameters {open} -np 2 ./rank"),
        format!("OMPI_MCA_mca_base_env_list='{list}' {open} -np 2 ./rank"),
        format!("{open} --mca mca_base_env_list '{list}' -np 2 ./rank"),
        format!(
            "{open} --mca mca_base_env_list_delimiter , --mca mca_base_env_list {} -np 2 ./rank",
            list.replace(';', ",")
        ),
        format!("{open} --app applications"),
        format!("{MPICH_ON_NODES} -genv A 1 -genv LD_PRELOAD libm.so.6 -np 2 ./rank"),
    ] {
        let scratch = Scratch::default();
        let program = busy(&scratch).display().to_string();
        let application =
            |node| format!("--host 10.77.0.{node} -x A=1 -x LD_PRELOAD=libm.so.6 -np 1 ./rank");
        for (name, text) in [
            ("job", launch.clone()),
            ("rank", format!("#!/bin/sh\necho $A ${{LD_PRELOAD#*:}}; exec {program} 0.1")),
            ("tune", "-x A=1\n-x LD_PRELOAD=libm.so.6".into()),
            ("only_preload", "-x LD_PRELOAD=libm.so.6".into()),
            ("parameters", format!("mca_base_env_list = {list}")),
            ("unrelated", "mpi_yield_when_idle = 1".into()),
            ("applications", [2, 3].map(application).join("\n")),
        ] {
            std::fs::write(scratch.path().join(name), text + "\n").unwrap();
        }
        let printed = profile_on_nodes(&scratch, "chmod +x rank; $0 -o p sh job", &program);
        assert_eq!(printed, "1 libm.so.6\n".repeat(2), "{launch}");
    }
}

/// Debian's MPICH is built without `MPI_Comm_spawn`.
#[test]
fn processes_that_are_spawned_on_other_nodes_are_a_job_of_their_own() {
    let scratch = Scratch::default();
    let program = rank_program(&scratch, Mpi::Open);
    let launcher = format!("{OPEN_MPI_ON_NODES} --oversubscribe --map-by node -np 2");
    let line = format!("$0 -o p {launcher} {program} 0.1 spawn && mv p/job-*/ spawned");
    profile_on_nodes(&scratch, &line, &program);
    assert_two_ranks(&scratch.path().join("spawned"), &program);
}
