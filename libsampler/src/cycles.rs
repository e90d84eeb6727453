//! A counter that runs at a constant rate on every core, and takes no system call to read.

#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub fn now() -> u64 {
    // SAFETY: `rdtsc` has no preconditions.
    unsafe { core::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
#[inline(always)]
pub fn now() -> u64 {
    let count;
    // SAFETY: Linux lets every process read the virtual counter.
    unsafe { core::arch::asm!("mrs {}, cntvct_el0", out(reg) count, options(nostack)) };
    count
}

/// Starts to fetch a cache line. A sample's time is mostly misses, which can then overlap.
#[inline(always)]
pub fn prefetch<T>(value: *const T) {
    // SAFETY: it is only a hint.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("prefetcht0 [{}]", in(reg) value, options(nostack, readonly));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("prfm pldl1keep, [{}]", in(reg) value, options(nostack, readonly));
    }
}
