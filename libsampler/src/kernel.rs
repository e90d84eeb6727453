//! What a kernel's release says about its timers.

/// The first releases with `CONFIG_POSIX_CPU_TIMERS_TASK_WORK`.
const FIRST_WITH_TASK_WORK: [u32; 2] = if cfg!(target_arch = "x86_64") { [5, 9] } else { [5, 16] };

/// Whether a CPU-time timer raises its signal in the tick's interrupt, and so in the middle of a
/// system call. Newer kernels wait until the thread is on its way back to the program.
pub fn timer_interrupts_calls(release: &[u8]) -> bool {
    let mut numbers = release.split(|byte| !byte.is_ascii_digit());
    let mut number = || str::from_utf8(numbers.next()?).ok()?.parse::<u32>().ok();
    [number(), number()] < FIRST_WITH_TASK_WORK.map(Some)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_release_known_to_be_new_is_trusted() {
        for old in ["4.18.0-553.el8_10.x86_64", "5.4.0-150-generic", "5.8", "2.6.78", "", "\0\0"] {
            assert!(timer_interrupts_calls(old.as_bytes()), "{old}");
        }
        for new in ["5.16.0", "6.1.0-13-amd64\0\0", "10.0"] {
            assert!(!timer_interrupts_calls(new.as_bytes()), "{new}");
        }
    }
}
