//! `adce`: erases all that no effect depends on, including block arguments that only feed each other
//! and branches whose two ways do nothing before they meet.
//!
//! It keeps every loop, even an empty one, and every store.

use swayopt_plugin::*;

pub const PASS: Pass = Pass::function("adce", "Erase values and branches that no effect depends on", run)
    .category("scalar")
    .requires(&[Postorder::NAME])
    .followed_by(&["simplify-cfg"]);

/// Each round can carry a need once round a loop. After this many, every branch stays.
const ROUND_LIMIT: usize = 8;

struct Needs {
    values: SideTable<Value, bool>,
    /// The blocks in which something needed happens.
    blocks: SideTable<Block, bool>,
}

fn run(f: &mut Function) {
    let order = f.analysis::<Postorder>();
    if order.blocks().len() != f.blocks().count() {
        f.erase_unreachable();
    }
    let mut needs = Needs { values: SideTable::new(f.value_bound()), blocks: SideTable::new(f.block_bound()) };
    for instruction in f.all_instructions() {
        if f.opcode(instruction).edge_count() == 0 && !f.effects(instruction).is_removable() {
            needs.add(f, instruction);
        }
    }
    if (0..ROUND_LIMIT).all(|_| needs.add_branches(f, &order)) {
        f.blocks().for_each(|block| needs.add(f, f.terminator(block)));
    }
    for &block in &order.blocks()[..order.blocks().len() - 1] {
        let keep: Vec<_> = f.args(block).iter().map(|&arg| needs.values[arg]).collect();
        if keep.contains(&false) {
            f.retain_args(block, &keep);
        }
    }
    let mut lost_edges = false;
    for instruction in f.all_instructions().filter(|&instruction| !needs.values[instruction]).collect::<Vec<_>>() {
        match f.opcode(instruction) {
            Opcode::BR => {}
            Opcode::CBR => {
                f.take_edge(Edge { branch: instruction, slot: 0 });
                lost_edges = true;
            }
            _ => f.erase(instruction),
        }
    }
    if lost_edges {
        f.erase_unreachable();
    }
}

impl Needs {
    fn add(&mut self, f: &Function, value: Value) {
        let mut pending = vec![value];
        while let Some(value) = pending.pop() {
            if f.opcode(value).is_constant() || std::mem::replace(&mut self.values[value], true) {
                continue;
            }
            self.blocks[f.block_of(value)] = true;
            match f.opcode(value) {
                Opcode::ARG => {
                    pending.extend(f.arg_sources(value));
                    pending.extend(f.incoming(f.block_of(value)).iter().map(|edge| edge.branch));
                }
                Opcode::BR => {}
                Opcode::CBR => pending.push(f.operand(value, 0)),
                _ => pending.extend_from_slice(f.operands(value)),
            }
        }
    }

    /// Adds each branch that closes a loop or chooses between needed blocks. Tells whether there was one.
    fn add_branches(&mut self, f: &Function, order: &Postorder) -> bool {
        // The first needed block on every path from each block.
        let mut leads_to = SideTable::<Block, Block>::new(f.block_bound());
        let mut added = false;
        for &block in order.blocks() {
            let mut ends = f.successors(block).map(|next| leads_to[next]);
            let end = ends.next().and_then(Block::get).filter(|&end| ends.all(|other| other == end));
            if end.is_none() && !self.values[f.terminator(block)] {
                self.add(f, f.terminator(block));
                added = true;
            }
            leads_to[block] = end.filter(|_| !self.blocks[block]).unwrap_or(block);
        }
        added
    }
}
