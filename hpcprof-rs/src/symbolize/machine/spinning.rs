//! Tells the loops that only wait for another thread from those that compute, by their instructions.

/// A loop that only waits tests a few words and counts its rounds. It has no use for more.
pub const MOST_INSTRUCTIONS: usize = 48;

/// What one instruction does. Registers are bits.
#[derive(Clone, Copy, Default)]
pub struct Effect {
    /// `pause` or its kin, which are meant for nothing else.
    pub pauses: bool,
    pub calls: bool,
    /// It has floating-point or vector operands, or it stores outside the stack other than to try a lock.
    pub works: bool,
    /// It changes or reads something that the other fields do not describe.
    pub is_opaque: bool,
    pub reads: u32,
    pub writes: u32,
    /// It only adds a constant to a register.
    pub counts: bool,
    /// The registers that locate what it loads, and whether that is on the stack.
    pub load: Option<(u32, bool)>,
}

/// For a loop's instructions, from its head on.
pub fn is_spinning(body: &[Effect]) -> bool {
    !body.iter().any(|it| it.works) && (body.iter().any(|it| it.pauses) || only_watches(body))
}

/// Whether each round is like the last but for a count, and loads the same memory again. No compiler
/// leaves such a load in a loop unless another thread may change what it finds.
fn only_watches(body: &[Effect]) -> bool {
    let written_by = |is_such: fn(&&Effect) -> bool| {
        body.iter().filter(is_such).fold(0, |all, it| all | it.writes)
    };
    let (written, counters) =
        (written_by(|_| true), written_by(|it| it.counts) & !written_by(|it| !it.counts));
    let (mut fresh, mut varying, mut watches) = (0, counters, false);
    for effect in body {
        let is_carried = effect.reads & written & !fresh & !counters != 0;
        if effect.calls
            || effect.is_opaque
            || is_carried
            || effect.load.is_some_and(|it| it.0 & varying != 0)
        {
            return false;
        }
        watches |= effect.load.is_some_and(|(_, is_on_stack)| !is_on_stack || counters == 0);
        fresh |= effect.writes;
        varying = if effect.reads & varying != 0 {
            varying | effect.writes
        } else {
            varying & !effect.writes
        };
    }
    watches
}
