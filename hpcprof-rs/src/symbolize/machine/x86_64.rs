//! Control flow in x86-64 code.

use super::{Flow, Instruction};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Mnemonic};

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
