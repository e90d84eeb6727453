//! What `tests/install-gpu.sh` installs: PoCL, and NVIDIA's headers and libraries.

use crate::{Run, Scratch, repository, source};
use std::path::PathBuf;

pub fn installed(name: &str) -> PathBuf {
    let folder = repository().join("target/gpu").join(name);
    assert!(folder.is_dir(), "{folder:?} is missing; run tests/install-gpu.sh");
    folder
}

/// One thread does a device's work, which leaves a core for the host.
pub fn on_pocl(run: Run) -> Run {
    let platform = installed("opencl");
    let run = run.env("OCL_ICD_VENDORS", platform.join("etc/OpenCL/vendors"));
    run.env("POCL_CACHE_DIR", platform.join("cache")).env("POCL_CPU_MAX_CU_COUNT", "1")
}

/// The folders of CUPTI and of the runtime, in NVIDIA's wheels.
pub fn wheels(version: u32) -> [PathBuf; 2] {
    let names = if version < 13 { ["cuda_cupti", "cuda_runtime"] } else { ["cu13"; 2] };
    names.map(|name| installed(&format!("cuda-{version}")).join("nvidia").join(name))
}

pub fn compile_for_cuda(scratch: &Scratch, name: &str, version: u32, flags: &[String]) -> PathBuf {
    let folders = wheels(version).map(|it| it.join("include")).into_iter().chain([source("gpu")]);
    let includes = Vec::from_iter(folders.map(|it| format!("-I{}", it.display())));
    scratch.compile("cc", name, &Vec::from_iter(includes.iter().chain(flags).map(String::as_str)))
}

/// A program that has its own CUPTI, as PyTorch does.
pub fn with_stand_in(scratch: &Scratch, version: u32) -> PathBuf {
    let header = std::fs::read_to_string(wheels(version)[0].join("include/cupti_activity.h"));
    let header = header.unwrap();
    let newest = |(name, stem): (&str, &str)| {
        let number = (1..99).rfind(|it| header.contains(&format!("}} CUpti_Activity{stem}{it};")));
        format!("-D{name}=CUpti_Activity{stem}{}", number.unwrap())
    };
    let names = ["KERNEL", "COPY", "PEER_COPY", "FILL", "DEVICE"].into_iter();
    let types = names.zip(["Kernel", "Memcpy", "MemcpyPtoP", "Memset", "Device"]).map(newest);
    let flags = types.chain(["-shared", "-fPIC", "-Wl,-soname,libcupti.so.12"].map(String::from));
    let library = scratch.path().join("libcupti.so.12");
    let built = compile_for_cuda(scratch, "gpu/cupti_stand_in.c", version, &Vec::from_iter(flags));
    std::fs::rename(built, &library).unwrap();
    let flags = ["-DSTAND_IN", library.to_str().unwrap(), "-Wl,-rpath,$ORIGIN"];
    scratch.compile("cc", "gpu/without_device.c", &flags)
}
