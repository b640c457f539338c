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
    let revert_only = RevertOnly::of(body);
    let frequencies = Frequencies::of(body, order, &revert_only);
    let mut weights = SideTable::filled(body.block_bound(), UNREACHABLE);
    for block in order.reversed() {
        weights[block] = match frequencies.is_in_loop(block) {
            _ if revert_only.contains(block) => 0,
            true => LOOP_WEIGHT,
            false => 1,
        };
    }
    weights
}
