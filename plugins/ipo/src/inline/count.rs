//! Finds the functions that are no larger than a call to them, by counting their instructions.

use swayopt_plugin::*;

use super::profile::Profiles;
use crate::price;

/// Prologues and moves of arguments make a call dearer than it looks.
const SLACK: i32 = 2;
/// Addresses and casts count for nothing, so this bounds what one call can bring with it.
const INSTRUCTION_LIMIT: usize = 48;

/// The functions that stay tiny once their own tiny callees are inlined.
pub fn tiny_functions(module: &Module<'_>, graph: &CallGraph, profiles: &Profiles) -> SideTable<FunctionId, bool> {
    let bound = module.tables().function_bound();
    let mut is_tiny = SideTable::new(bound);
    // The size of each tiny function, and the number of its instructions.
    let mut totals = SideTable::<FunctionId, (i32, usize)>::new(bound);
    for &function in graph.callees_first() {
        let profile = &profiles[function];
        if !profile.is_inlinable || profile.instructions > INSTRUCTION_LIMIT {
            continue;
        }
        let f = module.function(function);
        let (mut size, mut instructions) = (0, profile.instructions);
        for instruction in f.all_instructions() {
            size += match f.opcode(instruction) {
                Opcode::GET_LOCAL | Opcode::GET_GLOBAL | Opcode::GET_ELEM_PTR | Opcode::BR | Opcode::RET => 0,
                _ if f.retyped(instruction).is_some() => 0,
                _ if let Some(callee) = f.as_call(instruction).filter(|&callee| is_tiny[callee]) => {
                    instructions += totals[callee].1;
                    totals[callee].0
                }
                Opcode::CALL => price::call(f.operands(instruction).len(), f.is_used(instruction)),
                _ if let Some(asm) = f.as_asm(instruction) => f.tables().asm_data(asm).ops.len().min(1 << 10) as i32,
                _ => 1,
            };
        }
        let call = price::call(profile.linkage.parameters, profile.linkage.has_result);
        is_tiny[function] = size <= call + SLACK && instructions <= INSTRUCTION_LIMIT;
        totals[function] = (size, instructions);
    }
    is_tiny
}
