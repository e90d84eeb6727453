//! Samples come too seldom to keep their code in any cache, and the processor would fetch its lines one
//! after another. So each part of that code has a section of its own, which is fetched all at once.

core::arch::global_asm!(
    ".irp name, sampler_signal, sampler_rules, sampler_interpreted",
    r".hidden __start_\name, __stop_\name",
    ".endr",
);

macro_rules! prefetch_section {
    ($name:literal) => {{
        // The linker defines these.
        unsafe extern "C" {
            #[link_name = concat!("__start_", $name)]
            static START: u8;
            #[link_name = concat!("__stop_", $name)]
            static STOP: u8;
        }
        let (start, stop) = (&raw const START, &raw const STOP);
        let lines = (start.addr()..stop.addr()).step_by(64);
        lines.for_each(|line| $crate::cycles::prefetch(start.with_addr(line)));
    }};
}
pub(crate) use prefetch_section;
