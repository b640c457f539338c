//! Judges functions by counting their instructions, without a forecast.

use swayopt_plugin::*;

use super::{COPY_LIMIT, forecast::SHRINK_LIMIT, profile::Profiles};
use crate::{calls::Hint, price};

/// At which of its calls a function is inlined.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Verdict {
    #[default]
    Nowhere,
    /// It is small, has no loop and starts with a test, which constant arguments are likely to decide.
    OnConstants,
    /// It stays tiny once its own tiny callees are inlined, or it asks to be inlined.
    Everywhere,
}

impl Verdict {
    pub fn takes(self, f: &Function<'_>, call: Value) -> bool {
        match self {
            Self::OnConstants => f.operands(call).iter().all(|&arg| f.computed_word(arg).is_some()),
            _ => self == Self::Everywhere,
        }
    }
}

pub fn verdicts(
    module: &Module<'_>,
    graph: &CallGraph,
    profiles: &Profiles,
    threshold: i64,
) -> SideTable<FunctionId, Verdict> {
    // Addresses and casts count for nothing in a size, so the instructions have a limit of their own.
    let (slack, instruction_limit) = ((threshold / 6) as i32, (4 * threshold).max(SHRINK_LIMIT.into()) as usize);
    let bound = module.tables().function_bound();
    let mut verdicts = SideTable::new(bound);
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
                _ if let Some(callee) =
                    f.as_call(instruction).filter(|&callee| verdicts[callee] == Verdict::Everywhere) =>
                {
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
        let tests_arguments = || !f.params().is_empty() && f.opcode(f.terminator(f.entry())) == Opcode::CBR;
        verdicts[function] = match size {
            _ if instructions > limit => Verdict::Nowhere,
            _ if size <= call + slack || is_asked && size <= COPY_LIMIT => Verdict::Everywhere,
            _ if i64::from(size) <= 2 * threshold && tests_arguments() && !has_loop(&f, &profile.blocks) => {
                Verdict::OnConstants
            }
            _ => Verdict::Nowhere,
        };
        totals[function] = (size, instructions);
    }
    verdicts
}

/// `blocks` are in reverse postorder, and few.
fn has_loop(f: &Function<'_>, blocks: &[Block]) -> bool {
    (0..blocks.len()).any(|index| f.successors(blocks[index]).any(|next| blocks[..=index].contains(&next)))
}
