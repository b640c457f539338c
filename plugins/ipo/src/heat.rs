//! A coarse guess at how often each block runs.

use swayopt_plugin::*;

/// How many times more often a block in a loop is taken to run.
const LOOP_WEIGHT: i32 = 6;
/// The weight of a block that no path reaches.
pub const UNREACHABLE: i32 = -1;

/// For each reachable block: 0 if it can only revert, 1 if it runs at most once in a call, or more.
///
/// Finer shares would mislead: each method of a contract is one arm among many, yet each is measured.
pub fn weights(body: &Body, order: &Postorder) -> SideTable<Block, i32> {
    let mut weights = SideTable::filled(body.block_bound(), UNREACHABLE);
    let mut has_loop = false;
    for &block in order.blocks() {
        // Without loops, one sweep from the exits back finds the blocks that can only revert.
        has_loop |= body.successors(block).any(|next| weights[next] == UNREACHABLE);
        let is_exit = !matches!(body.opcode(body.terminator(block)), Opcode::BR | Opcode::CBR | Opcode::REVERT);
        weights[block] = i32::from(is_exit || body.successors(block).any(|next| weights[next] != 0));
    }
    if has_loop {
        let revert_only = RevertOnly::of(body);
        let frequencies = Frequencies::of(body, order, &revert_only);
        for block in order.reversed() {
            let runs = if frequencies.is_in_loop(block) { LOOP_WEIGHT } else { 1 };
            weights[block] = if revert_only.contains(block) { 0 } else { runs };
        }
    }
    weights
}
