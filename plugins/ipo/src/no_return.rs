//! Ends a block straight after a call that never comes back.
//! The blocks that this cuts off are left to `simplify-cfg`.

use swayopt_plugin::*;

use crate::calls::{end_unreachably, erase_run};

pub const PASS: Pass = Pass::module("no-return", "Remove what follows a call that never returns", run)
    .category("ipo")
    .followed_by(&["simplify-cfg"]);

#[derive(Clone, Copy, Default)]
struct Exits {
    never_returns: bool,
    /// It or a callee has a `retd`.
    ends_with_data: bool,
}

fn run(module: &mut Module<'_>) {
    let graph = CallGraph::of(module);
    let mut exits = SideTable::<FunctionId, Exits>::new(module.tables().function_bound());
    for &function in graph.callees_first() {
        let mut f = module.edit(function);
        for site in graph.calls_in(function) {
            if exits[site.callee].never_returns && !f.is_erased(site.call) {
                end_after(&mut f, site.call, exits[site.callee]);
            }
        }
        let order = Postorder::of(&f);
        let has = |opcode| order.blocks().iter().any(|&block| f.opcode(f.terminator(block)) == opcode);
        exits[function] = Exits { never_returns: !has(Opcode::RET), ends_with_data: has(Opcode::RETD) };
    }
}

fn end_after(f: &mut Function<'_>, call: Value, exits: Exits) {
    let block = f.block_of(call);
    let tail: Vec<Value> = f.instructions_reversed(block).take_while(|&instruction| instruction != call).collect();
    let last = f.terminator(block);
    let ending = if exits.ends_with_data { Opcode::RETD } else { Opcode::REVERT };
    let is_cut = f.opcode(last) == ending
        && f.operands(last).iter().all(|&operand| f.known_word(operand) == Some(0))
        && tail[1..].iter().all(|&instruction| f.retyped(instruction).is_some());
    if is_cut {
        return;
    }
    erase_run(f, tail.into_iter().rev());
    let metadata = f.metadata(call);
    end_unreachably(&mut f.build(Position::end_of(block), metadata), exits.ends_with_data);
}
