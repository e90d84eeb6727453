//! Real compilers' output, with a sample on every byte of its code.

use super::*;
use crate::symbolize::Replacement;
use libsampler::profile::{self as recorded, Frame, Identity, Node, Value};
use object::{Object, ObjectSection, SectionKind};
use std::process::Command;

const INNERMOST: &str = "sweep > loop at nest.c:13 > loop at nest.c:14 > nest.c:15 > row_sum > loop at nest.c:6 > nest.c:7";
const LIBRARY: &str = "-O2 -fno-unroll-loops -fPIC -shared -nostdlib -Wl,--build-id -o lib.so";

/// A folder in which `lib.so` has been built.
pub struct Build {
    pub folder: TempDir,
    pub process: recorded::Process,
}

impl Build {
    pub fn new(compiler: &str, source: &str) -> Self {
        let mut build = Self { folder: tempfile::tempdir().unwrap(), process: Default::default() };
        let programs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/programs/source");
        std::fs::copy(programs.join(source), build.folder.path().join(source)).unwrap();
        build.shell(&format!("{compiler} {LIBRARY} {source}"));
        build.process = sample_everywhere(&build.folder.path().join("lib.so"));
        build
    }

    fn shell(&self, script: &str) -> &Self {
        let status = Command::new("sh").args(["-ec", script]).current_dir(&self.folder).status();
        assert!(status.unwrap().success(), "{script}");
        self
    }

    fn profile(&self, search: &Search) -> Profile {
        merged(&[Record::Process(self.process.clone().into()).encode()], search).unwrap()
    }

    fn search_in(&self, name: &str) -> Search {
        Search { directories: vec![self.folder.path().join(name)], ..Search::default() }
    }
}

fn sample_everywhere(library: &Path) -> recorded::Process {
    let bytes = std::fs::read(library).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let code = file.sections().filter(|section| section.kind() == SectionKind::Text);
    let mut thread = recorded::Track::default();
    for (node, address) in (0..).zip(code.flat_map(|it| it.address()..it.address() + it.size())) {
        thread.nodes.push(Node { parent: None, frame: Frame::Code { module: 0, address } });
        thread.values.push(Value { node, metric: 0, key: None, amount: 1, samples: 1 });
    }
    let module = recorded::Module {
        path: library.as_os_str().as_encoded_bytes().into(),
        role: ModuleRole::Library,
        identity: Identity::BuildId(file.build_id().unwrap().unwrap().into()),
        symbols: Vec::new(),
    };
    let (modules, metrics, tracks) =
        (vec![module], vec![libsampler::metric::CPU.into()], vec![thread]);
    recorded::Process { ending: Ending::Exited, modules, metrics, tracks, ..Default::default() }
}

/// Each path that has samples, and how many.
fn paths(profile: &Profile) -> Vec<(String, u64)> {
    let totals = profile.totals(MetricId::CPU, Selection::default()).unwrap();
    let sampled = totals.exclusive.entries().filter(|(_, cost)| cost.amount > 0);
    sampled.map(|(id, cost)| (path_of(profile, id), cost.amount)).collect()
}

#[track_caller]
fn assert_has_paths(profile: &Profile, wanted: &[&str], case: &str) {
    let paths = Vec::from_iter(paths(profile).into_iter().map(|(path, _)| path));
    for wanted in wanted {
        let is_there = paths.iter().any(|path| path.starts_with(wanted));
        assert!(is_there, "{case}: no {wanted} in {paths:#?}");
    }
}

#[track_caller]
pub fn assert_attributed(profile: &Profile, case: &str) {
    let others =
        ["sweep > loop at nest.c:13 > nest.c:16", "dispatch > loop at nest.c:27 > nest.c:28"];
    assert_has_paths(profile, &[INNERMOST, others[0], others[1], "straight > "], case);
    assert!(!paths(profile).iter().any(|(path, _)| path.starts_with("straight > loop")), "{case}");
    let definitions =
        profile.functions.iter().filter_map(|it| Some((&*it.name, profile.place(it.definition?))));
    let definitions = Vec::from_iter(definitions);
    for wanted in [("sweep", "nest.c:11".into()), ("row_sum", "nest.c:4".into())] {
        assert!(definitions.contains(&wanted), "{case}: {definitions:?}");
    }
    assert_eq!(profile.files.iter().filter(|it| it.name() == "nest.c").count(), 1, "{case}");
}

#[test]
fn loops_inlined_calls_and_lines_in_each_kind_of_dwarf() {
    for compiler in [
        "gcc -gdwarf-4",
        "gcc -gdwarf-5",
        "gcc -g -gz",
        "gcc -g -flto",
        "gcc -g -fcf-protection",
        "gcc -gdwarf-4 -gsplit-dwarf",
        "gcc -gdwarf-5 -gsplit-dwarf -gz",
        "clang -gdwarf-4",
        "clang -gdwarf-5",
        "clang -g -gz",
        "clang -g -flto -fuse-ld=lld",
        "clang -g --target=aarch64-linux-gnu -fuse-ld=lld",
    ] {
        let profile = Build::new(compiler, "nest.c").profile(&Search::default());
        assert_attributed(&profile, compiler);
        assert_eq!(profile.warnings, [""; 0], "{compiler}");
        assert!(profile.functions.iter().any(|it| it.name == "outside@plt"), "{compiler}");
    }
}

#[test]
fn debug_information_is_found_in_other_files() {
    const APART: &str = "objcopy --only-keep-debug lib.so lib.debug; strip lib.so; mkdir elsewhere";
    const ID: &str = "id=$(readelf -n lib.so | sed -n 's|.*Build ID: \\(..\\)|\\1/|p')";
    for (compiler, script) in [
        ("gcc -g", "objcopy --compress-debug-sections=zstd lib.so".into()),
        ("gcc -g", format!("{APART}; objcopy --add-gnu-debuglink=lib.debug lib.so")),
        ("gcc -g", format!("{APART}; {ID}; install -D lib.debug elsewhere/.build-id/$id.debug")),
        ("gcc -g", "mkdir elsewhere; cp lib.so elsewhere; strip lib.so".into()),
        (
            "gcc -g",
            "cp lib.so twin.so; dwz -m shared.debug lib.so twin.so; test -f shared.debug".into(),
        ),
        ("gcc -g -gsplit-dwarf", "mkdir elsewhere; mv *.dwo elsewhere".into()),
        ("gcc -gdwarf-4 -gsplit-dwarf", "dwp -e lib.so; rm *.dwo".into()),
    ] {
        let build = Build::new(compiler, "nest.c");
        let profile = build.shell(&script).profile(&build.search_in("elsewhere"));
        assert_attributed(&profile, &script);
        assert_eq!(profile.warnings, [""; 0], "{script}");
    }
}

#[test]
fn cpp_functions_have_their_scopes_whoever_compiled_them() {
    let inlined = "physics::step > scopes.cc:23 > physics::for_all<...> > loop at scopes.cc:18 > \
        scopes.cc:19 > physics::step::{lambda} > scopes.cc:25 > physics::Cell::relax > scopes.cc:13";
    let called = "physics::sum<...> > loop at scopes.cc:32 > scopes.cc:33";
    for compiler in ["g++ -g", "g++ -g -flto", "g++ -gdwarf-4 -gsplit-dwarf", "clang++ -g"] {
        let profile = Build::new(compiler, "scopes.cc").profile(&Search::default());
        assert_has_paths(&profile, &[inlined, called], compiler);
        let function = |name| profile.functions.iter().find(|it| it.name == name).unwrap();
        assert!(function("physics::sum<...>").full_name.contains("std::vector<double"));
        let lambda = function("physics::step::{lambda}").definition.unwrap();
        assert_eq!(profile.place(lambda), "scopes.cc:23", "{compiler}");
    }
}

#[test]
fn fortran_procedures_have_the_names_of_the_source() {
    let wanted = [
        "solver::smooth > loop at scopes.f90:16 > loop at scopes.f90:17 > scopes.f90:18 > \
         solver::average > scopes.f90:9",
        "legacy > scopes.f90:26 > legacy::inner > scopes.f90:29",
    ];
    let names = ["solver::smooth", "solver::average", "legacy", "legacy::inner", "heat"];
    let optimised = Build::new("gfortran -g", "scopes.f90").profile(&Search::default());
    assert_has_paths(&optimised, &wanted, "inlined");
    let called = Build::new("gfortran -g -fno-inline", "scopes.f90").profile(&Search::default());
    assert_has_paths(
        &called,
        &names.map(|name| format!("{name} > ")).each_ref().map(|it| &**it),
        "called",
    );
}

#[test]
fn openmp_loops_start_on_their_first_line() {
    let file = "shared_loops.c";
    // Clang puts the branch of a dynamic schedule on the directive.
    for (compiler, cells) in [("gcc -g -fopenmp", 17), ("clang -g -fopenmp", 16)] {
        let paths = paths(&Build::new(compiler, file).profile(&Search::default()));
        for wanted in [
            format!("loop at {file}:6 > loop at {file}:7 > {file}:8"),
            format!("loop at {file}:{cells} > {file}:19"),
        ] {
            let is_there = paths.iter().any(|(path, _)| path.ends_with(&wanted));
            assert!(is_there, "{compiler}: no {wanted} in {paths:#?}");
        }
    }
}

#[test]
fn a_damaged_binary_loses_no_sample() {
    const MUTANTS: usize = 150;
    let mut random = fastrand::Rng::with_seed(1);
    for (compiler, source) in [("gcc -g", "nest.c"), ("gfortran -gdwarf-4 -flto", "scopes.f90")] {
        let build = Build::new(&format!("{compiler} -Wl,-z,noseparate-code,-z,norelro"), source);
        let library = build.folder.path().join("lib.so");
        let whole = std::fs::read(&library).unwrap();
        for _ in 0..MUTANTS {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..40) {
                bytes[random.usize(..whole.len())] = [0, 255, random.u8(..)][random.usize(..3)];
            }
            std::fs::write(&library, bytes).unwrap();
            let profile = build.profile(&Search::default());
            let total = profile.totals(MetricId::CPU, Selection::default()).unwrap().total();
            assert_eq!(total.amount, build.process.tracks[0].values.len() as u64);
        }
    }
}

#[test]
fn missing_split_dwarf_is_reported_and_lines_remain() {
    let profile =
        Build::new("gcc -g -gsplit-dwarf", "nest.c").shell("rm *.dwo").profile(&Search::default());
    assert!(profile.warnings[0].contains(".dwo was not found"), "{:?}", profile.warnings);
    assert!(
        paths(&profile)
            .iter()
            .any(|(path, _)| path.starts_with("sweep") && path.ends_with("nest.c:16"))
    );
}

#[test]
fn stripped_code_still_has_loops() {
    let profile = Build::new("gcc -s", "nest.c").profile(&Search::default());
    let depths = paths(&profile).into_iter().map(|(path, _)| path.matches("loop at 0x").count());
    assert_eq!(depths.max(), Some(3));
}

#[test]
fn moved_files_are_found_by_prefix_or_directory() {
    let build = Build::new("gcc -g", "nest.c");
    let lost = build.shell("mkdir moved; mv lib.so nest.c moved").profile(&Search::default());
    assert!(lost.warnings[0].contains("lib.so was not found"), "{:?}", lost.warnings);
    let (old, new) = (build.folder.path().into(), build.folder.path().join("moved"));
    let replacing = Search { replacements: vec![Replacement { old, new }], ..Search::default() };
    for search in [replacing, build.search_in("moved")] {
        let profile = build.profile(&search);
        assert_attributed(&profile, "moved");
        assert!(profile.source(FileId(0)).unwrap().unwrap().contains("double sweep("));
    }
}

#[test]
fn awkward_sources_become_plain_text() {
    let build = Build::new("gcc -g", "nest.c");
    let source =
        |script| build.shell(script).profile(&Search::default()).source(FileId(0)).unwrap();
    let text = source(r"printf '\357\273\277a\r\n\tb\351\033[m\r\n\f\rc' > nest.c");
    assert_eq!(text.unwrap(), "a\n\tb\u{fffd}\u{fffd}[m\n \nc\n");
    assert_eq!(source("rm nest.c"), None);
    assert_eq!(source("mkfifo nest.c"), None);
}

#[test]
fn a_rebuilt_binary_gives_no_names() {
    let build = Build::new("gcc -g", "nest.c");
    let profile = build.shell(&format!("gcc -g {LIBRARY} -O1 nest.c")).profile(&Search::default());
    assert!(profile.warnings[0].contains("lib.so was rebuilt"), "{:?}", profile.warnings);
    let names = Vec::from_iter(profile.functions.iter().map(|it| &it.name));
    assert!(!names.is_empty() && names.iter().all(|it| it.starts_with("lib.so+0x")), "{names:?}");
}

#[test]
fn names_are_never_guessed() {
    let sizes = |profile: Profile| {
        let shown =
            |(path, bytes): (String, u64)| format!("{}:{bytes}", path.split("0x").next().unwrap());
        Vec::from_iter(paths(&profile).into_iter().map(shown)).join(" ")
    };
    let build = Build::new("gcc", "symbols.s");
    let whole = sizes(build.profile(&Search::default()));
    assert_eq!(whole, "no_size:2 lib.so+:3 bare:2 MPI_Send:1 malloc:1 lib.so+:1 last:1");
    let stripped = sizes(build.shell("strip lib.so").profile(&Search::default()));
    assert_eq!(stripped, whole.replace("bare:2", "lib.so+:1 lib.so+:1"));
}
