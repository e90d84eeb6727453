//! Control flow in x86-64 code, and what single instructions do.

use super::{Effect, Flow, Instruction};
use iced_x86::{
    Decoder, DecoderOptions, FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind,
    Register,
};

/// Returns nothing if some bytes are no instruction, since the rest could then be misread.
pub fn decode(bytes: &[u8], address: u64) -> Vec<Instruction> {
    let instruction = |it: iced_x86::Instruction| {
        let flow = match it.flow_control() {
            _ if it.is_invalid() => return None,
            _ if matches!(it.mnemonic(), Mnemonic::Nop | Mnemonic::Int3) => Flow::Padding,
            FlowControl::Call if it.is_call_near() => Flow::Call(it.near_branch_target()),
            FlowControl::ConditionalBranch => Flow::Branch(it.near_branch_target()),
            FlowControl::UnconditionalBranch => Flow::Jump(it.near_branch_target()),
            FlowControl::IndirectBranch if it.is_ip_rel_memory_operand() => Flow::JumpThroughSlot,
            FlowControl::IndirectBranch => Flow::ComputedJump,
            FlowControl::Return | FlowControl::Exception => Flow::Stop,
            _ => Flow::Next,
        };
        Some(Instruction { address: it.ip(), flow })
    };
    let decoder = Decoder::with_ip(u64::BITS, bytes, address, DecoderOptions::NONE);
    decoder.into_iter().map(instruction).collect::<Option<_>>().unwrap_or_default()
}

pub fn effect(bytes: &[u8]) -> Effect {
    use Mnemonic::*;
    let (it, mut factory) = (
        Decoder::new(u64::BITS, bytes, DecoderOptions::NONE).decode(),
        InstructionInfoFactory::new(),
    );
    let (info, mnemonic) = (factory.info(&it), it.mnemonic());
    let bit = |register: Register| {
        if register.is_gpr() { 1 << register.full_register().number() } else { 0 }
    };
    let writes =
        |access| !matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess);
    let steps = matches!(mnemonic, Add | Sub)
        && !matches!(it.op1_kind(), OpKind::Register | OpKind::Memory);
    let mut effect = Effect {
        pauses: matches!(mnemonic, Pause | Tpause | Umwait | Mwaitx),
        calls: matches!(it.flow_control(), FlowControl::Call | FlowControl::IndirectCall),
        is_opaque: it.is_invalid()
            || matches!(
                mnemonic,
                Rdtsc | Rdtscp | Rdrand | Rdseed | Cpuid | Div | Idiv | Mul | Imul
            ),
        counts: steps || matches!(mnemonic, Inc | Dec),
        ..Effect::default()
    };
    for used in info.used_registers() {
        let register = used.register();
        effect.works |= !register.is_gpr() && !register.is_segment_register();
        effect.reads |= if used.access() == OpAccess::Write { 0 } else { bit(register) };
        effect.writes |= if writes(used.access()) { bit(register) } else { 0 };
    }
    for used in info.used_memory() {
        let is_on_stack = used.base() == Register::RSP;
        let is_fence = is_on_stack && it.has_lock_prefix();
        if writes(used.access()) && !is_fence && !matches!(mnemonic, Xchg | Cmpxchg | Bts) {
            effect.works |= !is_on_stack && used.base() != Register::RBP;
            effect.is_opaque = true;
        }
        effect.load = Some((bit(used.base()) | bit(used.index()), is_on_stack));
    }
    effect
}
