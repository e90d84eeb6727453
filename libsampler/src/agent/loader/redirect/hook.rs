//! Pairs each stub with a real function and an observer of its calls.

use crate::agent::system::machine::HOOKS;
use crate::agent::system::machine::stubs::{self, HOOK_BYTES, STUB_BYTES, STUB_COUNT};
use crate::unwind::{Registers, arch};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Runs on the caller's thread ahead of each call, and returns the address to jump to with the
/// same arguments: usually [`Hook::target`].
pub type Observer<T> = extern "C" fn(&'static Hook<T>, Call) -> usize;

#[repr(C)]
pub struct Hook<T: 'static> {
    /// The stub finds the first four fields by their places.
    observer: Observer<T>,
    /// The function that the caller would have reached.
    pub target: usize,
    /// 0, 1 if it honours passes, or an observer that follows the target.
    shortcut: AtomicUsize,
    /// Where a call with a pass goes. At first that is the target.
    passed_to: AtomicUsize,
    pub data: T,
}

impl<T> Hook<T> {
    pub fn number(&self) -> usize {
        (core::ptr::from_ref(self).addr() - HOOKS.0.get().addr()) / HOOK_BYTES
    }

    /// # Safety
    /// It must be the [number](Self::number) of a hook with such data.
    pub unsafe fn numbered(number: usize) -> &'static Self {
        // SAFETY: the caller's promise.
        unsafe { &*HOOKS.0.get().wrapping_byte_add(number % STUB_COUNT * HOOK_BYTES).cast() }
    }

    /// From now on, a call that has a `machine::Pass` goes by the observer. The target must not be
    /// variadic.
    pub fn honour_passes(&self) {
        self.shortcut.store(1, Relaxed);
    }

    /// From now on, a call with a pass goes to a function from `machine::passed_test`.
    pub fn pass_through(&self, function: extern "C" fn()) {
        if self.passed_to.load(Relaxed) != function as usize {
            self.passed_to.store(function as usize, Relaxed);
        }
    }

    #[inline(always)]
    pub fn honours_passes(&self) -> bool {
        self.shortcut.load(Relaxed) == 1
    }

    /// From now on a hurried thread may skip the observer, and have this one see the call once it has
    /// its [result](Call::result). The target must take at most six arguments.
    pub fn observe_afterwards(&self, observer: Observer<T>) {
        if stubs::CAN_CALL_FIRST {
            self.shortcut.store(observer as usize, Relaxed);
        }
    }
}

/// The most arguments that [`Call::make`] passes on.
pub const MOST_ARGUMENTS: usize = 14;

/// A call in progress, of a function whose arguments are all integers or pointers.
#[repr(transparent)]
pub struct Call(*mut stubs::Call);

impl Call {
    /// Only as many low bits as the argument's type has are meaningful.
    #[inline(always)]
    pub fn argument(&self, index: usize) -> usize {
        // SAFETY: only stubs make a `Call`, and so few words lie within the callers' frames.
        // One load of two words that were just stored would wait for every store before them, and
        // MPI's last store may be on its way to another core.
        unsafe { self.argument_place(index.min(MOST_ARGUMENTS - 1)).read_volatile() }
    }

    /// The target gets what is written here.
    #[inline(always)]
    pub fn argument_place(&self, index: usize) -> *mut usize {
        stubs::Call::argument_place(self.0, index)
    }

    #[inline(always)]
    pub fn return_address(&self) -> usize {
        // SAFETY: the stub's frame outlives the observer.
        unsafe { (*self.0).return_address() }
    }

    /// For an observer that follows the target.
    #[inline(always)]
    pub fn result(&self) -> usize {
        // SAFETY: the stub's frame outlives the observer.
        unsafe { (*self.0).result() }
    }

    /// The caller's, as far as they are known.
    pub fn registers(&self) -> Registers {
        let mut registers =
            Registers::at(self.return_address() as u64, self.0.wrapping_add(1) as u64);
        // SAFETY: the stub's frame outlives the observer.
        registers.set(arch::FP, unsafe { (*self.0).frame_pointer } as u64);
        registers
    }

    /// Calls from one place at one depth of the stack share it, and most likely their whole path.
    pub fn fingerprint(&self) -> u64 {
        self.return_address() as u64 ^ (self.0.addr() as u64).rotate_left(u32::BITS)
    }

    /// Calls `target` with the first `count` arguments, for an observer that needs the outcome.
    ///
    /// # Safety
    /// `target` must take no more arguments than that, and the observer must end by
    /// [`Self::return_with`].
    #[inline(always)]
    pub unsafe fn make(&self, target: usize, count: usize) -> usize {
        type W = usize;
        type ShortFunction = unsafe extern "C" fn(W, W, W, W, W, W, W, W) -> W;
        type Function = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> W;
        let [a, b, c, d, e, f, g, h, i, j, k, l, m, n]: [W; MOST_ARGUMENTS] =
            core::array::from_fn(|index| if index < count { self.argument(index) } else { 0 });
        // SAFETY: the caller's promise. C functions ignore surplus arguments.
        unsafe {
            if count <= 6 {
                type InRegisters = unsafe extern "C" fn(W, W, W, W, W, W) -> W;
                return core::mem::transmute::<usize, InRegisters>(target)(a, b, c, d, e, f);
            }
            if count <= 8 {
                return core::mem::transmute::<usize, ShortFunction>(target)(
                    a, b, c, d, e, f, g, h,
                );
            }
            core::mem::transmute::<usize, Function>(target)(
                a, b, c, d, e, f, g, h, i, j, k, l, m, n,
            )
        }
    }

    /// What an observer returns to end the call with `result`, without jumping to the target.
    pub fn return_with(self, result: usize) -> usize {
        // SAFETY: the stub's frame outlives the observer.
        unsafe { (*self.0).return_with(result) }
    }
}

static USED: AtomicUsize = AtomicUsize::new(0);

/// Whether this is the address of a stub with another observer, which a new hook may take for its target.
pub fn is_stub_of_another<T>(address: usize, observer: Observer<T>) -> bool {
    let number = address.wrapping_sub(stubs::stubs as *const () as usize) / STUB_BYTES;
    // SAFETY: that hook is in use, and every hook starts with its observer.
    let theirs =
        || unsafe { *HOOKS.0.get().wrapping_byte_add(number * HOOK_BYTES).cast::<usize>() };
    number < USED.load(Relaxed) && theirs() != observer as usize
}

/// The address of a stub for this hook, unless all are taken. Hold the loader's lock. Equal hooks share a stub, so that
/// pointers to one function stay equal between objects.
pub fn stub_for<T: PartialEq>(observer: Observer<T>, target: usize, data: T) -> Option<usize> {
    const { assert!(size_of::<Hook<T>>() <= HOOK_BYTES) };
    let place =
        |index: usize| HOOKS.0.get().wrapping_byte_add(index * HOOK_BYTES).cast::<Hook<T>>();
    let used = USED.load(Relaxed);
    // SAFETY: every hook starts with the same four fields, and one observer implies one type of data.
    let known = (0..used).find(|&index| unsafe {
        let hook = place(index);
        (*hook).target == target
            && core::ptr::fn_addr_eq((*hook).observer, observer)
            && (*hook).data == data
    });
    if known.is_none() {
        if used == STUB_COUNT {
            return None;
        }
        // SAFETY: in bounds, and no slot leads to this hook's stub yet.
        unsafe {
            place(used).write(Hook {
                observer,
                target,
                shortcut: 0.into(),
                passed_to: target.into(),
                data,
            })
        };
        USED.store(used + 1, Relaxed);
    }
    Some(stubs::stubs as *const () as usize + known.unwrap_or(used) * STUB_BYTES)
}

/// The function that this stub leads to in the end. Any other address stays as it is.
pub fn behind_stub(mut address: usize) -> usize {
    // Each stub in a chain is older than the last.
    let mut newer = USED.load(Relaxed);
    while let number = address.wrapping_sub(stubs::stubs as *const () as usize) / STUB_BYTES
        && number < newer
    {
        // SAFETY: that hook is in use, and every hook starts with the same fields.
        (address, newer) = (unsafe { Hook::<()>::numbered(number) }.target, number);
    }
    address
}
