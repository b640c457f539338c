//! Finds the functions that are no larger than a call to them, by counting their instructions.

use swayopt_plugin::*;

use super::{COPY_LIMIT, forecast::SHRINK_LIMIT, profile::Profiles};
use crate::{calls::Hint, price};

/// The functions that stay tiny once their own tiny callees are inlined, and those that ask to be inlined.
pub fn tiny_functions(
    module: &Module<'_>,
    graph: &CallGraph,
    profiles: &Profiles,
    threshold: i64,
) -> SideTable<FunctionId, bool> {
    // Addresses and casts count for nothing in a size, so the instructions have a limit of their own.
    let (slack, instruction_limit) = ((threshold / 6) as i32, (4 * threshold).max(SHRINK_LIMIT.into()) as usize);
    let bound = module.tables().function_bound();
    let mut is_tiny = SideTable::new(bound);
    // The size of each tiny function, and the number of its instructions.
    let mut totals = SideTable::<FunctionId, (i32, usize)>::new(bound);
    for &function in graph.callees_first() {
        let profile = &profiles[function];
        let is_asked = profile.hint == Hint::Always;
        let limit = if is_asked { instruction_limit.max(COPY_LIMIT as usize) } else { instruction_limit };
        if !profile.is_inlinable || profile.instructions > limit {
            continue;
        }
        let f = module.function(function);
        let (mut size, mut instructions) = (0_i32, profile.instructions);
        for instruction in f.all_instructions() {
            let own = match f.opcode(instruction) {
                Opcode::GET_LOCAL | Opcode::GET_GLOBAL | Opcode::GET_ELEM_PTR | Opcode::BR | Opcode::RET => 0,
                _ if f.retyped(instruction).is_some() => 0,
                _ if let Some(callee) = f.as_call(instruction).filter(|&callee| is_tiny[callee]) => {
                    instructions += totals[callee].1;
                    totals[callee].0
                }
                Opcode::CALL => price::call(f.operands(instruction).len(), f.is_used(instruction)),
                Opcode::ASM => price::operation(&f, instruction),
                _ => 1,
            };
            size = size.saturating_add(own);
        }
        let call = price::call(profile.linkage.parameters, profile.linkage.has_result);
        is_tiny[function] = (size <= call + slack || is_asked && size <= COPY_LIMIT) && instructions <= limit;
        totals[function] = (size, instructions);
    }
    is_tiny
}
