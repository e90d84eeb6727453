//! The quick ways of tests in C, which a program may make tens of millions of times a second.

use super::STATE;
use super::abi::Status;
use super::completion::{BYTES_EACH, FEW, Noted, conclude, observe};
use super::row::{Completes, Role};
use super::spelling::Binding;
use super::state::THREADS;
use super::stopwatch::Start;
use super::wrapper::{Route, Visit, Wrapper};
use crate::agent::loader::redirect::{Call, Hook, Observer};
use crate::agent::record::Thread;
use crate::agent::sources::calls::{self, Site};
use crate::agent::system::handler::local;
use crate::agent::system::machine::passed_test::{CAN_WATCH_PASSED_TESTS, passed_test};
use core::mem::{MaybeUninit, offset_of};
use core::sync::atomic::Ordering::Relaxed;

/// A test of more requests gets no pass.
const MOST_PASSED: usize = 4;
const IGNORED_AT: usize = offset_of!(Hook<Wrapper>, data.ignored_statuses);

macro_rules! passed {
    ($($name:ident $positions:tt),*) => {$(
        passed_test!($name, $positions, after_passed_test, (MOST_PASSED, size_of::<Status>(), IGNORED_AT, THREADS));
    )*};
}
passed!(passed_one[0, 1, 2], passed_all[1, 2, 3], passed_any[1, 3, 4], passed_some[1, 2, 4]);

/// Call it before a test's hook can honour passes, which go by the caller alone.
#[inline(always)]
pub fn watch_passes(hook: &Hook<Wrapper>, completes: Completes) {
    if CAN_WATCH_PASSED_TESTS && hook.data.function.binding == Binding::C {
        hook.pass_through(match completes {
            Completes::One => passed_one,
            Completes::All => passed_all,
            Completes::Any => passed_any,
            Completes::Some => passed_some,
        });
    }
}

/// The observer of a test in C.
pub fn observer(completes: Completes, has_pointer_handles: bool) -> Observer<Wrapper> {
    fn with<H: Copy + Into<u64>>(completes: Completes) -> Observer<Wrapper> {
        match completes {
            Completes::One => test::<H, 1, 2>,
            Completes::All => test::<H, 2, 3>,
            Completes::Any => test::<H, 3, 4>,
            Completes::Some => test::<H, 2, 4>,
        }
    }
    if has_pointer_handles { with::<u64>(completes) } else { with::<u32>(completes) }
}

/// Most tests find nothing done, and then this is all that they cost. `H` is a handle, and the numbers
/// are the positions of the statuses and of the integer that is 0 if nothing was done.
extern "C" fn test<H: Copy + Into<u64>, const DONE: usize, const STATUSES: usize>(
    hook: &'static Hook<Wrapper>,
    call: Call,
) -> usize {
    let (count, array) = match DONE {
        1 => (1, call.argument(0) as *const H),
        _ => (call.argument(0) as u32 as usize, call.argument(1) as *const H),
    };
    if let Some(thread) = Thread::current()
        && let Some(state) = STATE.of(thread)
        && let Some(counting) = state.repeats.test(&call).recall(hook, &call)
        && state.pending.get() != 0
        && (state.stopwatch.is_polling() || local().is_hurried.get())
        && (1..=FEW).contains(&count)
        && !array.is_null()
        && let Some(awaited) = thread.awaited()
        && awaited.wants_polls.load(Relaxed) == 0
        && !local().owes_outcome.get()
        && counting.add()
    {
        if CAN_WATCH_PASSED_TESTS
            && count <= MOST_PASSED
            && hook.data.route == Route::Direct
            && state.stopwatch.is_polling()
            && calls::review(hook, &call, counting.tally) > 0
        {
            local().wants_polls.set(Some(&awaited.wants_polls));
        }
        let mut room = MaybeUninit::<[u64; FEW * BYTES_EACH / 8]>::uninit();
        let room = room.as_mut_ptr().cast::<usize>();
        // SAFETY: MPI is about to read the handles, they fit in the room, the argument is the callee's
        // own copy, and C has no more arguments. A call that succeeds has stored what was done.
        unsafe {
            for index in 0..count {
                room.add(index).write(array.add(index).read_volatile().into() as usize);
            }
            if call.argument(STATUSES) == hook.data.ignored_statuses[0] {
                *call.argument_place(STATUSES) = room.add(count) as usize;
            }
            let result = call.make(hook.target, STATUSES + 1);
            if result as i32 != 0 || (call.argument(DONE) as *const i32).as_ref() != Some(&0) {
                return after_fruitful_test(
                    hook,
                    call,
                    (count, room),
                    counting.tally.calls.offset(),
                    result,
                );
            }
        }
        return call.return_with(0);
    }
    observe(hook, call)
}

/// `handles` is a copy of the requests from before the call.
extern "C" fn after_passed_test(hook: &'static Hook<Wrapper>, call: Call, handles: *const u8) {
    let is_one = matches!(hook.data.function.row.role, Role::Completion(it) if it.completes == Completes::One);
    let count = if is_one { 1 } else { (call.argument(0) as u32 as usize).min(MOST_PASSED) };
    let mut words = [0; MOST_PASSED];
    for (index, word) in words.iter_mut().enumerate().take(count) {
        // SAFETY: the copy has so many, and is aligned.
        *word = unsafe {
            match hook.data.library.abi.has_pointer_handles() {
                true => handles.cast::<usize>().add(index).read(),
                false => handles.cast::<u32>().add(index).read() as usize,
            }
        };
    }
    let tally = Site::of(hook, call.return_address()).and_then(|site| site.tally::<Wrapper>(0));
    let (cell, result) = (tally.map_or(0, |it| it.calls.offset()), call.result());
    after_fruitful_test(hook, call, (count, words.as_mut_ptr()), cell, result);
}

#[inline(never)]
fn after_fruitful_test(
    hook: &'static Hook<Wrapper>,
    call: Call,
    (count, room): (usize, *mut usize),
    cell: u32,
    result: usize,
) -> usize {
    if let (Some(visit), Role::Completion(completion)) =
        (Visit::new(hook, &call), hook.data.function.row.role)
    {
        let noted = Noted { count, room, are_postings: false };
        conclude(&visit, completion, noted, (Start(0), cell), result);
    }
    call.return_with(result)
}
