//! Wraps OpenCL's calls. Every queue is made to keep times, and every command to have an event.

mod completion;
mod library;
mod table;

use super::ledger::{self, Device};
use super::{Interface, OUTER_CALL};
use crate::agent::loader::elf::Image;
use crate::agent::loader::redirect::{self, Call, Caller, Definition, Hook, Object};
use crate::agent::loader::redirect::{Presence, Unresolved};
use crate::agent::record::{note_about, start_stop};
use crate::agent::system::machine::{Origin, linked_call::observe_with_origin};
use crate::agent::system::recovery::guarded;
use crate::agent::system::{self, process};
use core::ffi::CStr;
use core::hint::black_box;
use library::{KernelName, Library};
use table::{Bytes, Command, Function};

pub static INTERFACE: Interface = Interface::new("opencl", "OpenCL", &["libOpenCL"]);
pub const MARK: &CStr = c"clEnqueueNDRangeKernel";
static ANY_OPENCL: Presence = Presence::of(MARK);

const QUEUE_PROPERTIES: u64 = 0x1093;
const PROFILING_ENABLE: u64 = 1 << 1;
const ON_DEVICE: u64 = 1 << 2;

#[derive(PartialEq)]
struct Wrapped {
    function: &'static Function,
    library: Library,
}

impl Wrapped {
    fn new(name: &CStr, found: Definition) -> Option<Self> {
        Some(Self { function: table::named(name)?, library: Library::within(found.object)? })
    }
}

pub fn is_wrapped(name: &CStr) -> bool {
    table::named(name).is_some()
}

pub fn wrap_symbol(name: &CStr, found: Definition) -> Option<usize> {
    redirect::stub_for(observe, found.address, Wrapped::new(name, found)?)
}

pub fn wrap_imports(image: Image, object: Object) {
    if !ANY_OPENCL.holds_for(image) || object.lookup(MARK).is_some() {
        return;
    }
    let Some(caller) = Caller::of(image, object) else { return };
    let imports = object.imports().filter(|import| is_wrapped(import.name()));
    let missed = imports.filter(|import| match caller.resolve(import) {
        Ok(found) => Wrapped::new(import.name(), found)
            .and_then(|data| caller.redirect(import, found.address, observe, data))
            .is_none(),
        Err(reason) => reason != Unresolved::NotNeeded,
    });
    if missed.count() > 0 {
        note_about(object, "makes OpenCL calls that are not measured. LD_BIND_NOW=1 may help.");
    }
}

#[unsafe(naked)]
extern "C" fn observe(_: &'static Hook<Wrapped>, _: Call) -> usize {
    observe_with_origin!(on_call)
}

extern "C" fn on_call(hook: &'static Hook<Wrapped>, call: Call, origin: &Origin) -> usize {
    if !process::is_profiled() {
        return hook.target;
    }
    // SAFETY: the table says what arguments each function takes.
    let result = unsafe {
        match hook.data.function {
            Function::CreateQueue => create_queue(hook, &call, |bits| bits | PROFILING_ENABLE),
            Function::CreateQueueFromList => {
                let list = with_profiling(call.argument(2) as *const u64);
                create_queue(hook, &call, |own| list.as_ref().map_or(own, |it| it.as_ptr() as u64))
            }
            Function::Wait => wait_for_device(&call, hook.target, 2),
            Function::Enqueue(_) if start_stop::is_stopped() => return hook.target,
            Function::Enqueue(command) => enqueue(hook, &call, command, origin),
        }
    };
    call.return_with(result)
}

/// The OpenCL library jumps into a driver that has no symbols. So reports know by this frame and the
/// next what the host was doing.
#[inline(never)]
unsafe fn wait_for_device(call: &Call, target: usize, arguments: usize) -> usize {
    // SAFETY: the caller's promise. What follows the call keeps the frame, and the two apart.
    black_box((unsafe { call.make(target, arguments) }, true)).0
}

#[inline(never)]
unsafe fn launch_on_device(call: &Call, target: usize, arguments: usize) -> usize {
    // SAFETY: as above.
    black_box((unsafe { call.make(target, arguments) }, false)).0
}

/// If the driver refuses the changed properties, the program gets what it asked for.
unsafe fn create_queue(hook: &Hook<Wrapped>, call: &Call, change: impl Fn(u64) -> u64) -> usize {
    completion::prepare(hook.target);
    let own = call.argument(2);
    // SAFETY: both functions take four arguments, of which the properties are the third.
    unsafe {
        call.argument_place(2).write(change(own as u64) as usize);
        let queue = call.make(hook.target, 4);
        call.argument_place(2).write(own);
        if queue == 0 { call.make(hook.target, 4) } else { queue }
    }
}

/// A copy of a list of properties, which may be null. `None` to leave it as it is.
unsafe fn with_profiling(mut list: *const u64) -> Option<[[u64; 2]; 32]> {
    let mut copy = [[0; 2]; 32];
    let ([[name, bits], others @ .., _], mut own_bits) = (&mut copy, None);
    let mut others = others.iter_mut();
    // SAFETY: it holds pairs, until a name is 0.
    unsafe {
        while !list.is_null() && *list != 0 {
            match (*list, own_bits) {
                (QUEUE_PROPERTIES, None) => own_bits = Some(*list.add(1)),
                (other, _) => *others.next()? = [other, *list.add(1)],
            }
            list = list.add(2);
        }
    }
    (*name, *bits) = (QUEUE_PROPERTIES, own_bits.unwrap_or(0) | PROFILING_ENABLE);
    (*bits & ON_DEVICE == 0).then_some(copy)
}

unsafe fn enqueue(hook: &Hook<Wrapped>, call: &Call, command: &Command, origin: &Origin) -> usize {
    let arguments = usize::from(command.event) + 1 + usize::from(command.returns_pointer);
    let (theirs, mut ours) = (call.argument(command.event.into()) as *mut usize, 0);
    let event = if theirs.is_null() { &raw mut ours } else { theirs };
    // A layer that passes calls on hands its caller's event to the next.
    let outer = OUTER_CALL.current();
    let is_nested = outer.is_some_and(|outer| outer.replace(event as u64) == event as u64);
    let blocks = command.blocking.is_some_and(|at| call.argument(at.into()) as u32 != 0);
    let queued_ns = system::clock_ns(libc::CLOCK_MONOTONIC);
    // SAFETY: the table says where the event goes, and how many arguments there are.
    let result = unsafe {
        call.argument_place(command.event.into()).write(event as usize);
        if blocks {
            wait_for_device(call, hook.target, arguments)
        } else {
            launch_on_device(call, hook.target, arguments)
        }
    };
    outer.inspect(|outer| outer.set(0));
    let succeeded = if command.returns_pointer { result != 0 } else { result as i32 == 0 };
    // SAFETY: a command that was accepted has written its event.
    let event = if succeeded && !is_nested { unsafe { event.read() } } else { 0 };
    if event != 0 {
        let library = &hook.data.library;
        if !theirs.is_null() {
            library.retain(event);
        }
        let tally = tally(library, call, command, origin);
        completion::follow(hook, event, tally, queued_ns);
    }
    result
}

/// For a command that the library has accepted, and whose arguments are therefore sound.
#[inline(never)]
fn tally(library: &Library, call: &Call, command: &Command, origin: &Origin) -> Option<u32> {
    let argument = |position: u8| call.argument(position.into());
    let volume = |position| {
        // SAFETY: a region is three sizes.
        let extents = unsafe { (argument(position) as *const [u64; 3]).as_ref() };
        extents.map_or(0, |it| it.iter().fold(1, |volume: u64, &it| volume.wrapping_mul(it)))
    };
    let bytes = match command.bytes {
        Bytes::None => 0,
        Bytes::Size(size) => argument(size) as u64,
        Bytes::Region(region) => volume(region),
        Bytes::Pixels(region, image) => {
            volume(region).wrapping_mul(library.pixel_bytes(argument(image)))
        }
    };
    let (queue, mut room) = (argument(0), KernelName::uninit());
    let name = match command.name {
        Some(name) => name.as_bytes(),
        None => library.kernel_name(argument(1), &mut room),
    };
    let id = library.device_id(queue)?;
    let device = Device::known(id as u64).or_else(|| library.add_device(id))?;
    guarded(|| {
        let tally = ledger::tally(ledger::site(&origin.registers()), device, queue as u64, name)?;
        ledger::add_bytes(tally, bytes);
        Some(tally)
    })?
}
