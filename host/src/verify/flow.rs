//! Checks the blocks of a function, and that each definition dominates its uses.

use swayopt_plugin::{Block, Body, Dominators, FunctionId, Handle, Tables};

use super::{Check, Part, require};
use crate::text::type_text;

type Fault = (Part, String);

/// Checks the entry and the terminators. Gives each value's place in its block, where arguments are 0.
pub(super) fn check_blocks(tables: &Tables, id: FunctionId, body: &Body) -> Result<Vec<u32>, Fault> {
    let entry = body.entry().get().ok_or_else(|| (Part::Signature, "the function has no blocks".to_owned()))?;
    check_entry(tables, id, body).map_err(|reason| (Part::Block(entry), reason))?;
    let mut order = vec![0; body.value_bound()];
    for block in body.blocks() {
        let mut ended = false;
        for (position, value) in (1..).zip(body.instructions(block)) {
            if ended {
                let reason = format!("expected a label: block `{}` has already ended", label(tables, body, block));
                return Err((Part::Instruction(value), reason));
            }
            ended = body.opcode(value).is_terminator();
            order[value.index()] = position;
        }
        if !ended {
            let reason = format!(
                "expected block `{}` to end in `br`, `cbr`, `ret`, `revert`, `retd` or `jmp_mem`",
                label(tables, body, block)
            );
            return Err((body.terminator(block).get().map_or(Part::Block(block), Part::Instruction), reason));
        }
    }
    Ok(order)
}

fn label<'t>(tables: &'t Tables, body: &Body, block: Block) -> &'t str {
    tables.text(body.block_name(block))
}

fn check_entry(tables: &Tables, id: FunctionId, body: &Body) -> Check {
    if !body.incoming(body.entry()).is_empty() {
        let mut sources: Vec<_> = body.predecessors(body.entry()).collect();
        sources.sort_unstable();
        sources.dedup();
        let names: Vec<_> = sources.iter().take(8).map(|&block| format!("`{}`", label(tables, body, block))).collect();
        return Err(format!("the entry block may have no predecessor, but is reached from {}", names.join(", ")));
    }
    let (params, args) = (&tables.signature(id).params, body.params());
    require!(
        params.len() == args.len(),
        "expected the entry block to take the signature's {} arguments, found {}",
        params.len(),
        args.len()
    );
    for (param, &arg) in params.iter().zip(args) {
        require!(
            param.ty == body.ty(arg),
            "expected the entry block to take `{}` as a `{}`, like the signature, found `{}`",
            tables.text(param.name),
            type_text(tables, param.ty),
            type_text(tables, body.ty(arg))
        );
    }
    Ok(())
}

/// Code that cannot run may use any value of another block.
pub(super) fn check_dominance(tables: &Tables, body: &Body, order: &[u32]) -> Result<(), Fault> {
    let mut dominators = None;
    for block in body.blocks() {
        for user in body.instructions(block) {
            for (index, &operand) in body.operands(user).iter().enumerate() {
                let Some(home) = body.block_of(operand).get() else { continue };
                if home == block && order[operand.index()] < order[user.index()]
                    || home == body.entry() && home != block
                {
                    continue;
                }
                let dominators = dominators.get_or_insert_with(|| Dominators::of(body));
                let reason = if !dominators.is_reachable(block) {
                    continue;
                } else if home == block {
                    format!("operand {} is used before its definition", index + 1)
                } else if !dominators.dominates(home, block) {
                    let home = label(tables, body, home);
                    format!("operand {} is defined in block `{home}`, which does not dominate this use", index + 1)
                } else {
                    continue;
                };
                return Err((Part::Instruction(user), reason));
            }
        }
    }
    Ok(())
}
