//! `phi-simplify`: removes a block argument whose sources are all one value, and merges arguments
//! that always carry the same values.
//!
//! It numbers values on the guess that what comes round a loop is the same as what entered, and repeats
//! until the guess holds. So it sees through cycles of arguments, and through arithmetic: two counters
//! that start and step alike become one. It replaces no instruction: see `gvn`.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use swayopt_plugin::*;

pub const PASS: Pass = Pass::function("phi-simplify", "Remove block arguments that repeat another value", run)
    .category("loops")
    .requires(&[Dominators::NAME, Postorder::NAME])
    .followed_by(&["gvn"]);

/// After this many rounds it stops guessing.
const ROUND_LIMIT: usize = 12;

#[derive(PartialEq, Eq, Hash)]
enum Key {
    Argument(Block, SmallVec<[Value; 4]>),
    Binary(Opcode, Value, Value),
}

/// The first value that each is known to equal; `NONE` for one that has not been reached yet.
struct Numbering {
    leaders: SideTable<Value, Value>,
    guesses: bool,
}

fn run(f: &mut Function) {
    if f.blocks().skip(1).all(|block| f.args(block).is_empty()) {
        return;
    }
    let (order, dominators) = (f.analysis::<Postorder>(), f.analysis::<Dominators>());
    let fresh = |guesses| Numbering { leaders: SideTable::new(f.value_bound()), guesses };
    let mut numbering = fresh(true);
    let is_acyclic = order.reversed().all(|block| {
        f.predecessors(block)
            .all(|from| !dominators.is_reachable(from) || dominators.rank(from) < dominators.rank(block))
    });
    if is_acyclic || (0..ROUND_LIMIT).all(|_| numbering.round(f, &order, &dominators)) {
        numbering = fresh(false);
        numbering.round(f, &order, &dominators);
    }

    for block in order.reversed().skip(1) {
        let args = f.args(block).to_vec();
        let mut keep = vec![true; args.len()];
        for (position, &arg) in args.iter().enumerate() {
            let (leader, ty) = (numbering.leaders[arg], f.ty(arg));
            let home = f.block_of(leader);
            let is_available = if home == block {
                f.opcode(leader) == Opcode::ARG
            } else {
                home == Block::NONE || dominators.dominates(home, block)
            };
            let can_stand_in = f.ty(leader) == ty || f.tables().is_word(ty) && f.tables().is_word(f.ty(leader));
            if leader != arg && is_available && can_stand_in {
                let value = f.after(arg).coerce(leader, ty);
                f.replace_uses(arg, value);
                keep[position] = false;
            }
        }
        if keep.contains(&false) {
            f.retain_args(block, &keep);
        }
    }
}

impl Numbering {
    fn leader(&self, f: &Function, value: Value) -> Value {
        let value = f.strip_casts(value);
        let is_numbered =
            f.opcode(value).is_binary() || f.opcode(value) == Opcode::ARG && f.block_of(value) != f.entry();
        match self.leaders[value] {
            Value::NONE if !(is_numbered && self.guesses) => value,
            leader => leader,
        }
    }

    /// Numbers every value again, and tells whether any number changed.
    fn round(&mut self, f: &Function, order: &Postorder, dominators: &Dominators) -> bool {
        let (mut table, mut changed) = (FxHashMap::default(), false);
        for block in order.reversed() {
            let edges = || f.incoming(block).iter().filter(|&&edge| dominators.is_reachable(f.source(edge)));
            for (position, &arg) in f.args(block).iter().enumerate().filter(|_| block != f.entry()) {
                let sources: SmallVec<_> = edges().map(|&edge| self.leader(f, f.edge_args(edge)[position])).collect();
                let mut others =
                    sources.iter().copied().filter(|&source| source != Value::NONE && (self.guesses || source != arg));
                let same = others.next().filter(|&first| others.all(|other| other == first));
                let leader = same.unwrap_or_else(|| *table.entry(Key::Argument(block, sources)).or_insert(arg));
                changed |= std::mem::replace(&mut self.leaders[arg], leader) != leader;
            }
            for instruction in f.instructions(block).filter(|&value| f.opcode(value).is_binary()) {
                // Two that differ only in `$flag` give the same result wherever both give one.
                let [a, b] = [0, 1].map(|index| self.leader(f, f.operand(instruction, index)));
                let leader = *table.entry(Key::Binary(f.opcode(instruction), a, b)).or_insert(instruction);
                changed |= std::mem::replace(&mut self.leaders[instruction], leader) != leader;
            }
        }
        changed
    }
}
