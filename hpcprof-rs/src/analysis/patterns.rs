//! The table of name patterns that tells runtimes from the program.

use crate::model::{Function, FunctionId, Module, ModuleId, Profile, Table, file_name};
use crate::symbolize::sharers;
use anyhow::{Context, Result, bail, ensure};
use libsampler::functions::{RUNTIMES, Runtime, STUB_SUFFIX};
use std::path::Path;
use wildmatch::WildMatch;

/// What a function is, as far as folding and the time split care.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Program,
    /// The C library and its kin: they do what their caller was doing.
    System,
    Mpi,
    Communication,
    StartUp,
    OpenMp,
    Lock,
    Wait,
    /// Native code that runs the functions of a language such as Python.
    Interpreter,
    GpuRuntime,
    GpuWait,
}

const ROLES: [(&str, Role); 11] = [
    ("program", Role::Program),
    ("system", Role::System),
    ("mpi", Role::Mpi),
    ("communication", Role::Communication),
    ("start-up", Role::StartUp),
    ("openmp", Role::OpenMp),
    ("lock", Role::Lock),
    ("wait", Role::Wait),
    ("interpreter", Role::Interpreter),
    ("gpu", Role::GpuRuntime),
    ("gpu-wait", Role::GpuWait),
];

/// Between words, besides spaces.
const SEPARATORS: &str = ",;\"'‘’“”";

#[derive(Debug)]
pub struct Patterns {
    functions: Vec<Rule>,
    libraries: Vec<Rule>,
    /// So many of `functions` come before the user's.
    built_in: usize,
}

#[derive(Debug)]
struct Rule {
    pattern: WildMatch,
    role: Role,
    /// The one that it is about. With none, it applies everywhere.
    runtime: Runtimes,
    is_interface: bool,
}

/// A bit for each of [`RUNTIMES`].
type Runtimes = u32;
const NONE: Runtimes = 0;
const ALL: Runtimes = Runtimes::MAX;

/// The runtimes that are known to be in a function's binary, and anywhere in the run.
#[derive(Clone, Copy)]
struct Present {
    in_binary: Runtimes,
    in_run: Runtimes,
}

fn runtimes_where(is_wanted: impl Fn(&Runtime) -> bool) -> Runtimes {
    (0..).zip(&RUNTIMES).filter(|(_, runtime)| is_wanted(runtime)).map(|(bit, _)| 1 << bit).sum()
}

impl Default for Patterns {
    fn default() -> Self {
        let mut patterns = Self { functions: Vec::new(), libraries: Vec::new(), built_in: 0 };
        patterns.extend(include_str!("patterns.txt")).expect("the built-in table is well formed");
        Self { built_in: patterns.functions.len(), ..patterns }
    }
}

impl Patterns {
    /// The built-in table, followed by the lines of a user's file.
    pub fn with_file(path: Option<&Path>) -> Result<Self> {
        let mut patterns = Self::default();
        if let Some(path) = path {
            let place = || format!("cannot use the patterns in {}", path.display());
            let text = std::fs::read_to_string(path).with_context(place)?;
            patterns.extend(&text).with_context(place)?;
        }
        Ok(patterns)
    }

    fn extend(&mut self, text: &str) -> Result<()> {
        let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
        let mut runtime = NONE;
        for (number, line) in (1..).zip(lines) {
            let words = line.split(|it: char| it.is_whitespace() || SEPARATORS.contains(it));
            let words = words.filter(|it| !it.is_empty()).take_while(|it| !it.starts_with('#'));
            self.add_line(&Vec::from_iter(words), &mut runtime)
                .with_context(|| format!("line {number}"))?;
        }
        Ok(())
    }

    fn add_line(&mut self, words: &[&str], runtime: &mut Runtimes) -> Result<()> {
        let (role, subject, patterns) = match words {
            [] => return Ok(()),
            ["runtime", name] => {
                *runtime = runtimes_where(|it| it.name.eq_ignore_ascii_case(name));
                let known = RUNTIMES.map(|it| it.name).join(", ");
                ensure!(*runtime != NONE, "{name:?} is no runtime; use one of {known}");
                return Ok(());
            }
            [role, subject, patterns @ ..] if !patterns.is_empty() => (role, subject, patterns),
            _ => {
                bail!("write a role, what to match and a pattern: `communication function halo_*`")
            }
        };
        let Some(&(_, role)) = ROLES.iter().find(|(name, _)| name.eq_ignore_ascii_case(role))
        else {
            bail!("{role:?} is no role; use one of {}", ROLES.map(|(name, _)| name).join(", "));
        };
        let kind = subject.to_ascii_lowercase();
        let (table, as_matched): (_, fn(&str) -> &str) = match &*kind {
            "function" | "interface" => (&mut self.functions, without_parameters),
            "library" => (&mut self.libraries, file_name),
            _ => bail!("the second word is {subject:?}; use `function` or `library`"),
        };
        let (runtime, is_interface) = (*runtime, kind == "interface");
        let patterns = patterns.iter().map(|word| WildMatch::new(as_matched(word)));
        table.extend(patterns.map(|pattern| Rule { pattern, role, runtime, is_interface }));
        Ok(())
    }

    pub fn roles(&self, profile: &Profile) -> Table<FunctionId, Role> {
        let by_file_name =
            |module: &Module| self.library(module.name()).map_or(NONE, |it| it.runtime);
        let mut held: Table<ModuleId, Runtimes> =
            profile.modules.iter().map(by_file_name).collect();
        for (id, function) in profile.functions.entries() {
            if let Some(module) = function.module.filter(|_| !profile.is_agent(id)) {
                held[module] |= runtimes_where(|it| it.landmarks.contains(&&*function.name));
            }
        }
        let in_run = held.iter().fold(NONE, |all, held| all | held);
        let role = |(id, function): (FunctionId, &Function)| {
            // The built-in names are those of native code.
            if super::interpreted::is_interpreted(profile, id) {
                let mut users = self.functions[self.built_in..].iter();
                let rule = users.rfind(|rule| rule.pattern.matches(&function.name));
                return rule.map_or(Role::Program, |rule| rule.role);
            }
            let (library, present) = match function.module {
                Some(module) if !profile.is_agent(id) => {
                    (profile.modules[module].name(), Present { in_binary: held[module], in_run })
                }
                // The profiler wraps and counts only the calls to a real runtime.
                _ => ("", Present { in_binary: ALL, in_run: ALL }),
            };
            let mut roles =
                sharers(&function.name).into_iter().map(|it| self.role(it, library, present));
            let first = roles.next().filter(|&first| roles.all(|role| role == first));
            first.unwrap_or_else(|| self.role("", library, present))
        };
        profile.functions.entries().map(role).collect()
    }

    /// The role of a function that is known to be a runtime's, such as a counted MPI call.
    pub fn role_in_runtime(&self, function: &str) -> Role {
        self.role(function, "", Present { in_binary: ALL, in_run: ALL })
    }

    fn role(&self, function: &str, library: &str, present: Present) -> Role {
        let name = without_parameters(function);
        // A stub lies in the caller's binary, but stands for a function of another.
        let imported = name.strip_suffix(STUB_SUFFIX);
        let applies = |rule: &&Rule| {
            let anywhere = rule.is_interface || imported.is_some();
            let found = if anywhere { present.in_run } else { present.in_binary };
            rule.runtime & found == rule.runtime && rule.pattern.matches(imported.unwrap_or(name))
        };
        let rule = self.functions.iter().rfind(applies).or_else(|| self.library(library));
        rule.map_or(Role::Program, |rule| rule.role)
    }

    fn library(&self, name: &str) -> Option<&Rule> {
        self.libraries.iter().rfind(|rule| rule.pattern.matches(name))
    }
}

fn without_parameters(function: &str) -> &str {
    function.split('(').next().unwrap_or(function).trim_end()
}

/// The name in the MPI standard for any binding's entry point, such as `pmpi_send_f08_`.
pub fn mpi_name(symbol: &str) -> Option<String> {
    let [symbol] = sharers(symbol)[..] else { return None };
    let lower = symbol.trim_end_matches(STUB_SUFFIX).to_ascii_lowercase();
    let open_mpi_fortran = || lower.strip_prefix("ompi_")?.strip_suffix("_f");
    let standard = lower.strip_prefix("pmpi_").or_else(|| lower.strip_prefix("mpi_"));
    let stem = standard.or_else(open_mpi_fortran)?.trim_end_matches('_');
    let stem = ["_f08ts", "_f08"].iter().find_map(|end| stem.strip_suffix(end)).unwrap_or(stem);
    let (initial, rest) = stem.split_at_checked(1)?;
    Some(format!("MPI_{}{rest}", initial.to_ascii_uppercase()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{FunctionKind, ModuleRole};

    /// The role of the first of a run's functions, each of which is `name` or `library!name`.
    fn role(patterns: &Patterns, functions: &str) -> Role {
        let mut profile = Profile::default();
        for word in functions.split("; ") {
            let (path, name) = word.split_once('!').unwrap_or(("app", word));
            let known = profile.modules.entries().find(|(_, it)| it.path == path).map(|it| it.0);
            let new = Module { path: path.into(), role: ModuleRole::Library, build_id: None };
            let module = Some(known.unwrap_or_else(|| profile.modules.push(new)));
            let (name, full_name, kind) = (name.into(), name.into(), FunctionKind::Named);
            profile.functions.push(Function { name, full_name, kind, module, definition: None });
        }
        patterns.roles(&profile)[FunctionId(0)]
    }

    #[test]
    fn knows_each_runtime_whether_it_is_a_library_or_linked_in() {
        for (functions, wanted) in [
            ("PMPI_Send; MPI_Init", Role::Mpi),
            ("MPI_Send@plt; libmpi.so.40!PMPI_Wait", Role::Mpi),
            ("mca_btl_vader.so!mca_btl_vader.so+0x4a10", Role::Mpi),
            ("libmpi.so.40!MPI_Init", Role::StartUp),
            ("gasnetc_AMPoll", Role::Communication),
            ("upcxx::progress(upcxx::progress_level); gasnetc_exit", Role::Communication),
            ("chpl_comm_get; chpl_comm_init", Role::Communication),
            ("chpl_comm_pre_task_exit; chpl_comm_init", Role::Wait),
            ("dart_get_blocking; dart_team_myid", Role::Communication),
            ("shmem_int_put or shmem_long_put (identical code); shmem_my_pe", Role::Communication),
            ("libcaf_openmpi.so.3!_gfortran_caf_get", Role::Communication),
            ("libomp.so.5!__kmp_fork_call", Role::OpenMp),
            ("gomp_barrier_wait; GOMP_parallel", Role::OpenMp),
            ("__new_sem_wait_slow64", Role::Wait),
            ("libc.so.6!memcpy", Role::System),
        ] {
            assert_eq!(role(&Patterns::default(), functions), wanted, "{functions}");
        }
    }

    #[test]
    fn a_name_alone_makes_nothing_a_runtimes() {
        for functions in [
            "dart_throw",
            "MPI_Solver",
            "gasnet_pressure",
            "shmem_init; libmpi.so.40!MPI_Init",
            "opal_density; libmpi.so.40!MPI_Init",
            "gomp_like; libgomp.so.1!GOMP_parallel",
            "mca_solver; MPI_Init",
            "mpi_setup; MPI_Init",
            "gex_flux; gasnetc_AMPoll",
            "kmp_search; __kmpc_fork_call",
            "my_sem_wait",
            "librtree.so!insert",
        ] {
            assert_eq!(role(&Patterns::default(), functions), Role::Program, "{functions}");
        }
    }

    #[test]
    fn a_users_lines_win_however_they_were_saved() {
        let mut patterns = Patterns::default();
        let text =
            "\u{feff}Communication\tfunction halo_* # ours\r\n\r\nprogram function \"dart_throw\"";
        patterns.extend(text).unwrap();
        assert_eq!(role(&patterns, "halo_swap"), Role::Communication);
        assert_eq!(role(&patterns, "dart_throw; dart_team_myid"), Role::Program);
    }

    #[test]
    fn names_may_be_listed_quoted_or_copied_from_a_report() {
        let mut patterns = Patterns::default();
        patterns.extend("wait function 'nap*', “doze()”\rlock library /opt/lib/libkey.so").unwrap();
        assert_eq!(role(&patterns, "nap(int)"), Role::Wait);
        assert_eq!(role(&patterns, "doze"), Role::Wait);
        assert_eq!(role(&patterns, "libkey.so!turn"), Role::Lock);
    }

    #[test]
    fn a_bad_line_is_named_with_its_fix() {
        let error = Patterns::default().extend("\nnetwork function halo_*").unwrap_err();
        assert!(format!("{error:#}").starts_with("line 2: \"network\" is no role; use one of"));
    }

    #[test]
    fn every_binding_has_the_standard_name() {
        for symbol in ["PMPI_Win_flush", "mpi_win_flush_", "ompi_win_flush_f", "mpi_win_flush_f08_"]
        {
            assert_eq!(mpi_name(symbol).as_deref(), Some("MPI_Win_flush"));
        }
        assert_eq!(mpi_name("ompi_request_default_wait"), None);
    }
}
