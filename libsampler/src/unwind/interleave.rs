//! Puts an interpreter's frames among the native frames that run them.

use super::Step;

#[derive(Clone, Copy, Default)]
pub struct Interpreted {
    /// The function's address. Its reader may put a packed label here.
    pub frame: u64,
    /// Where in the function it is, in the interpreter's own terms.
    pub position: u64,
    /// Which copy of the function's code it runs.
    pub copy: u32,
    /// The low half of an address in the native frame that runs it. Once it is placed, how many
    /// native frames lie inside that one.
    pub anchor: u32,
}

/// All frames, outermost first. Both lists are innermost first, and `interpreted` is placed.
#[inline(always)]
pub fn interleaved<'a>(
    native: impl DoubleEndedIterator<Item = &'a Step>,
    mut native_len: usize,
    mut interpreted: &[Interpreted],
) -> impl Iterator<Item = u64> {
    let mut native = native.rev();
    core::iter::from_fn(move || match interpreted {
        [inner @ .., outermost] if outermost.anchor as usize >= native_len => {
            interpreted = inner;
            Some(outermost.frame)
        }
        _ => {
            native_len = native_len.checked_sub(1)?;
            Some(native.next()?.frame)
        }
    })
}
