//! Opens a region with a function of ours, which each thread then runs ahead of the program's.

use super::handler::{MEMBER, RegionId};
use crate::agent::loader::redirect::{Call, Hook};
use crate::agent::record::Thread;
use crate::agent::system::machine::Origin;
use crate::agent::system::machine::linked_call::{call_linked, observe_with_origin};
use crate::agent::system::machine::stubs::ARGUMENT_REGISTERS;
use core::ptr;

#[derive(Clone, Copy, PartialEq)]
pub enum RegionCall {
    /// `(function, data, ...)`, and each thread calls `function(data)`.
    Gnu,
    /// The same, but the runtime reads the first word of `data`.
    GnuWithReductions,
    /// `(location, count, function, arguments...)`, and each thread calls `function` with two
    /// pointers of its own and then those arguments.
    Llvm,
}

const MOST_GNU_ARGUMENTS: usize = 8;
const LLVM_FIXED_ARGUMENTS: usize = 3;
const LLVM_THREAD_ARGUMENTS: usize = 2;

/// What the runtime passes to each thread in place of the program's data. It lives on the
/// creator's stack.
#[repr(C)]
struct Region {
    first_word: usize,
    id: RegionId,
    pool: u32,
    function: usize,
    registers: [usize; ARGUMENT_REGISTERS],
    stack: *const usize,
    on_stack: usize,
}

#[unsafe(naked)]
pub extern "C" fn on_open(_: &'static Hook<RegionCall>, _: Call) -> usize {
    observe_with_origin!(open)
}

extern "C" fn open(hook: &'static Hook<RegionCall>, call: Call, origin: &Origin) -> usize {
    let Some((thread, member)) = Thread::current().zip(MEMBER.current()) else {
        return hook.target;
    };
    let status = member.enrol(thread);
    let result = member.open(thread.slot(), (*origin, thread.stack()), |id| {
        let region = Region::of(&call, hook.data, id, status.pool());
        let was_idle = status.set_idle(false);
        // SAFETY: these are the entry point's arguments, and it returns when all threads are done.
        let result = unsafe { region.run_on_team(hook, &call) };
        status.set_idle(was_idle);
        result
    });
    result.map_or(hook.target, |result| call.return_with(result))
}

impl Region {
    #[inline(always)]
    fn of(call: &Call, shape: RegionCall, id: RegionId, pool: u32) -> Self {
        let (function, registers) = (call.argument(0), [call.argument(1); _]);
        let gnu =
            Self { first_word: 0, id, pool, function, registers, stack: ptr::null(), on_stack: 0 };
        match shape {
            RegionCall::Gnu => gnu,
            RegionCall::GnuWithReductions => {
                // SAFETY: the runtime would have read it.
                Self { first_word: unsafe { *(call.argument(1) as *const usize) }, ..gnu }
            }
            RegionCall::Llvm => {
                let shift = LLVM_FIXED_ARGUMENTS - LLVM_THREAD_ARGUMENTS;
                let count = LLVM_THREAD_ARGUMENTS + call.argument(1) as u32 as usize;
                Self {
                    function: call.argument(2),
                    registers: core::array::from_fn(|index| call.argument(index + shift)),
                    stack: call.argument_place(ARGUMENT_REGISTERS + shift),
                    on_stack: count.saturating_sub(ARGUMENT_REGISTERS),
                    ..gnu
                }
            }
        }
    }

    /// # Safety
    /// `call` must be the one that this was made from.
    #[inline(always)]
    unsafe fn run_on_team(&self, hook: &Hook<RegionCall>, call: &Call) -> usize {
        type Fork = unsafe extern "C" fn(usize, i32, extern "C" fn(usize, usize, &Region), ...);
        // SAFETY: the caller's promise.
        unsafe {
            if hook.data == RegionCall::Llvm {
                let fork = core::mem::transmute::<usize, Fork>(hook.target);
                fork(call.argument(0), 1, Self::run_llvm, ptr::from_ref(self));
                return 0;
            }
            *call.argument_place(0) = Self::run_gnu as *const () as usize;
            *call.argument_place(1) = ptr::from_ref(self) as usize;
            call.make(hook.target, MOST_GNU_ARGUMENTS)
        }
    }

    extern "C" fn run_gnu(&self) {
        self.run(&self.registers);
    }

    extern "C" fn run_llvm(global_number: usize, number_in_team: usize, this: &Self) {
        let mut registers = this.registers;
        registers[..LLVM_THREAD_ARGUMENTS].copy_from_slice(&[global_number, number_in_team]);
        this.run(&registers);
    }

    /// Afterwards the thread waits, at the closing barrier and then for the next region.
    #[inline(always)]
    fn run(&self, registers: &[usize; ARGUMENT_REGISTERS]) {
        let status = Thread::current().zip(MEMBER.current()).map(|(thread, member)| {
            let status = member.enrol(thread);
            member.region.set(self.id);
            status.set_pool(self.pool);
            status.set_idle(false);
            status
        });
        // SAFETY: it is the call that the runtime would have made.
        unsafe { call_linked(self.function, registers, self.stack, self.on_stack, self.id.0, 0) };
        status.map(|status| status.set_idle(true));
    }
}
