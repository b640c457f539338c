//! Checks the blocks of a function, and that each definition dominates its uses.

use swayopt_plugin::{Block, Body, Dominators, FunctionId, Handle, Tables, Value};

use super::{Check, Part, require};
use crate::text::type_text;

type Fault = (Part, String);
type Order = smallvec::SmallVec<[u32; 64]>;

/// Checks the entry and the terminators. Gives each value's place in its block, where arguments are 0.
pub(super) fn check_blocks(tables: &Tables, id: FunctionId, body: &Body) -> Result<Order, Fault> {
    let entry = body.entry().get().ok_or_else(|| (Part::Signature, "the function has no blocks".to_owned()))?;
    check_entry(tables, id, body).map_err(|reason| (Part::Block(entry), reason))?;
    let mut places = Order::from_elem(0, body.value_bound());
    let order = places.as_mut_slice();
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
    Ok(places)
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

/// Checks that definitions dominate their uses. Code that cannot run may use any value of another block.
pub(super) struct Dominance<'a> {
    tables: &'a Tables,
    body: &'a Body,
    /// What [`check_blocks`] gave.
    order: Order,
    dominators: Option<Dominators>,
}

impl<'a> Dominance<'a> {
    pub(super) fn new(tables: &'a Tables, body: &'a Body, order: Order) -> Self {
        Self { tables, body, order, dominators: None }
    }

    #[inline]
    pub(super) fn check(&mut self, user: Value) -> Check {
        let (body, block) = (self.body, self.body.block_of(user));
        for (index, &operand) in body.operands(user).iter().enumerate() {
            let home = body.block_of(operand);
            let is_plainly_defined = if home == block {
                self.order[operand.index()] < self.order[user.index()]
            } else {
                home == Block::NONE || home == body.entry()
            };
            if !is_plainly_defined {
                self.check_by_tree(home, block, index + 1)?;
            }
        }
        Ok(())
    }

    fn check_by_tree(&mut self, home: Block, block: Block, operand: usize) -> Check {
        let dominators = self.dominators.get_or_insert_with(|| Dominators::of(self.body));
        if dominators.is_reachable(block) {
            require!(home != block, "operand {operand} is used before its definition");
            require!(
                dominators.dominates(home, block),
                "operand {operand} is defined in block `{}`, which does not dominate this use",
                label(self.tables, self.body, home)
            );
        }
        Ok(())
    }
}
