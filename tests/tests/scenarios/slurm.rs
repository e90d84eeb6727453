//! Jobs under a real Slurm, on two nodes that both are this machine.

use crate::launching::{busy, waiting};
use crate::ranks::{assert_two_ranks, rank_program};
use libsampler::profile::Process;
use scenarios::{Mpi, Outcome, Run, Running, Scratch, eventually, hpcrun_path, is_root};
use scenarios::{processes, source};
use std::fs;
use std::path::PathBuf;

const HYDRA: &str = "mpirun.mpich -iface lo -np 2";

/// Dropping it ends every process of the cluster.
struct Cluster {
    daemons: Running,
    scratch: Scratch,
    busy: String,
}

impl Cluster {
    fn start() -> Self {
        assert!(is_root(), "slurmd sets its tasks' groups, which only root may do");
        let scratch = Scratch::default();
        let namespaces = ["--net", "--uts", "--pid", "--mount-proc", "--kill-child"];
        let daemons = scratch.command("unshare").args(namespaces).arg(source("run/slurm.sh"));
        let daemons = daemons.args(["sh", "-c", "echo $$ > ready; exec sleep 600"]).start();
        let busy = busy(&scratch).display().to_string();
        waiting(&scratch.path().join("ready"));
        Self { daemons, scratch, busy }
    }

    /// A shell command on the cluster, where `$RUN` is hpcrun-rs and `$BUSY` a program.
    fn shell(&self, line: &str) -> Run {
        let namespaces = format!("/proc/{}/ns", self.daemons.pid());
        let kinds = [("net", "net"), ("uts", "uts"), ("mount", "mnt"), ("pid", "pid_for_children")];
        let enter = kinds.map(|(flag, file)| format!("--{flag}={namespaces}/{file}"));
        let run = self.scratch.command("nsenter").args(enter).args(["sh", "-ec"]);
        run.arg(format!("cd {}; {line}", self.scratch.path().display()))
            .env("SLURM_CONF", self.path("slurm/slurm.conf"))
            .env("RUN", hpcrun_path())
            .env("BUSY", &self.busy)
    }

    #[track_caller]
    fn run(&self, line: &str) -> Outcome {
        self.shell(line).succeed()
    }

    /// Returns the job's ID.
    fn submit(&self, flags: &str, script: &str) -> String {
        self.run(&format!("sbatch --parsable -n2 {flags} --wrap '{script}'")).stdout.trim().into()
    }

    fn await_end(&self, job: &str) {
        let line = format!("squeue --noheader --jobs {job}");
        eventually(|| self.run(&line).stdout.is_empty().then_some(()));
    }

    /// Types the line into the shell that the command opens on a terminal.
    fn type_into(&self, command: &str, line: &str) {
        self.run(&format!("echo '{line}; exit' | SHELL=/bin/sh script -qec '{command}' /dev/null"));
    }

    fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// Starts two ranks that work and then wait. Returns the job's ID when they do.
    fn submit_endless(&self, flags: &str, launch: &str, name: &str) -> String {
        fs::write(self.path(name), format!("exec {} 0.1 wait {name}$SLURM_PROCID", self.busy))
            .unwrap();
        let job = self.submit(flags, &format!("{launch} sh {name}"));
        (0..2).for_each(|rank| _ = waiting(&self.path(&format!("{name}{rank}"))));
        job
    }
}

#[test]
fn steps_give_their_ranks_in_both_launch_orders() {
    let cluster = Cluster::start();
    let [open, mpich] = [Mpi::Open, Mpi::Mpich].map(|mpi| rank_program(&cluster.scratch, mpi));
    for (launcher, program) in [
        ("srun -N2 -n2", &cluster.busy),
        ("srun -N2 -n2 --mpi=cray_shasta", &cluster.busy),
        ("srun -n2 --mpi=pmi2", &mpich),
        ("srun -n2 --mpi=pmix", &open),
    ] {
        let [before, after] = [(); 2].map(|()| cluster.scratch.new_path("profile"));
        cluster.run(&format!("$RUN -o {} {launcher} {program} 0.1", before.display()));
        cluster.run(&format!("{launcher} $RUN -o {} {program} 0.1", after.display()));
        assert_two_ranks(&before, program);
        assert_two_ranks(&after, program);
    }
    for (mpirun, program) in [("mpirun.openmpi -np 2", &open), (HYDRA, &mpich)] {
        let job = cluster.submit("", &format!("$RUN -o %j {mpirun} {program} 0.1"));
        cluster.await_end(&job);
        assert_two_ranks(&cluster.path(&job), program);
    }
}

#[test]
fn a_shell_is_no_rank_but_the_tasks_that_it_starts_are() {
    let cluster = Cluster::start();
    for (number, shell) in [
        "salloc -n2",
        "salloc -n2 srun --pty -n1 --mpi=pmi2 sh",
        "salloc -n2 srun --pty -n1 --mpi=pmix sh",
        "salloc -n2 srun --pty -n1 --mpi=cray_shasta sh",
        "srun --pty -n2 sh",
    ]
    .into_iter()
    .enumerate()
    {
        let srun = "srun --overlap --mpi=none -n2";
        let line = format!(
            "$RUN -o alone{number} true; {srun} $RUN -o step{number} $BUSY 0.1; \
             {HYDRA} -launcher fork $RUN -o hydra{number} $BUSY 0.1"
        );
        cluster.type_into(shell, &line);
        let alone = processes(&cluster.path(&format!("alone{number}")));
        assert_eq!(Vec::from_iter(alone.iter().map(|it| it.rank)), [None], "{shell}");
        assert_two_ranks(&cluster.path(&format!("step{number}")), &cluster.busy);
        assert_two_ranks(&cluster.path(&format!("hydra{number}")), &cluster.busy);
    }
}

#[test]
fn tasks_preload_what_they_would_without_the_profiler_and_the_agent() {
    let cluster = Cluster::start();
    for (own, srun) in [
        ("", "srun --export=ALL,LD_PRELOAD=libm.so.6"),
        ("", "srun --expo LD_PRELOAD=libm.so.6,all"),
        ("", "srun --export=LD_PRELOAD=libm.so.6"),
        ("", "SLURM_EXPORT_ENV=ALL,LD_PRELOAD=libm.so.6 srun"),
        ("", "SLURM_EXPORT_ENV=LD_PRELOAD=libm.so.6 srun"),
        ("libdl.so.2", "srun --export=ALL,LD_PRELOAD=libm.so.6"),
        ("libdl.so.2", "srun --export=LD_PRELOAD"),
    ] {
        let task = format!("echo ${{LD_PRELOAD#*:}}; exec {} 0.1", cluster.busy);
        fs::write(cluster.path("job"), format!("{srun} -n2 /bin/sh -c '{task}' sh --exp 3"))
            .unwrap();
        let own = if own.is_empty() { String::new() } else { format!("LD_PRELOAD={own}") };
        let native = cluster.run(&format!("{own} sh job")).stdout;
        let profile = cluster.scratch.new_path("profile");
        let profiled = cluster.run(&format!("{own} $RUN -o {} sh job", profile.display())).stdout;
        assert!(native.contains(".so") && profiled == native, "{srun}: {native} {profiled}");
        assert_two_ranks(&profile, &cluster.busy);
    }
}

#[test]
fn jobs_that_are_cancelled_requeued_or_out_of_time_keep_their_profiles() {
    let cluster = Cluster::start();
    // Slurm's shortest limit is a minute, so the others run meanwhile.
    let limited = cluster.submit_endless("--time 1", "srun $RUN -o limited", "slow");

    let array = cluster.submit("--array 1-2", "srun $RUN -o array/%j $BUSY 0.1");
    cluster.await_end(&array);
    let elements = Vec::from_iter(cluster.path("array").read_dir().unwrap());
    assert_eq!(elements.len(), 2);
    elements.into_iter().for_each(|it| assert_two_ranks(&it.unwrap().path(), &cluster.busy));

    for (name, launch) in [("before", "$RUN -o before/p srun"), ("after", "srun $RUN -o after/p")] {
        let flag = format!("{name}-flag");
        let job = cluster.submit_endless("--requeue", launch, &flag);
        let flags = [0, 1].map(|rank| cluster.path(&format!("{flag}{rank}")));
        cluster.run(&format!("scontrol requeuehold {job}"));
        let state = format!("squeue --noheader --jobs {job} --format %T");
        eventually(|| (cluster.run(&state).stdout == "PENDING\n").then_some(()));
        let first: Vec<Process> = processes(&cluster.path(name).join("p"));
        flags.iter().for_each(|flag| fs::remove_file(flag).unwrap());
        cluster.run(&format!("scontrol release {job}"));
        flags.iter().for_each(|flag| _ = waiting(flag));
        cluster.run(&format!("scancel {job}"));
        cluster.await_end(&job);
        let profiles = Vec::from_iter(cluster.path(name).read_dir().unwrap());
        assert_eq!(profiles.len(), 2, "{launch}");
        profiles.into_iter().for_each(|it| assert_two_ranks(&it.unwrap().path(), &cluster.busy));
        assert_eq!(processes(&cluster.path(name).join("p")), first);
    }

    let state = format!("scontrol show job {limited}");
    eventually(|| cluster.run(&state).stdout.contains("JobState=TIMEOUT").then_some(()));
    assert_two_ranks(&cluster.path("limited"), &cluster.busy);
}
