//! Edits that the passes of this plugin share.

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

/// Loops that hold deeper nests than this are left alone, so that no block is looked at without bound.
pub const HEIGHT_LIMIT: u32 = 6;

/// The item, if there is exactly one.
pub fn only<T>(mut items: impl Iterator<Item = T>) -> Option<T> {
    items.next().filter(|_| items.next().is_none())
}

/// Sends `edge` to `target` with the same arguments.
pub fn retarget(f: &mut Function, edge: Edge, target: Block) {
    let args = f.edge_args(edge).to_vec();
    f.set_edge(edge, target, &args);
}

/// The number of VM instructions that `blocks` come to.
pub fn size(f: &Function, blocks: &[Block]) -> u64 {
    blocks.iter().flat_map(|&block| f.instructions(block)).map(|value| f.price(value).instructions).sum()
}

/// The `br` that is the only way into `it`, which is made if there is none.
pub fn preheader(f: &mut Function, loops: &Loops, it: Loop) -> Value {
    let entries: Vec<_> = loops.entries(f, it).collect();
    let block = match entries[..] {
        [edge] if f.opcode(edge.branch) == Opcode::BR => return edge.branch,
        [edge] => f.split_edge(edge),
        _ => {
            let block = f.add_block("preheader", f.source(entries[0]));
            let types: Vec<_> = f.args(it.header).iter().map(|&arg| f.ty(arg)).collect();
            let (args, metadata) = (f.add_args(block, &types).to_vec(), f.metadata(entries[0].branch));
            f.build(Position::end_of(block), metadata).br(it.header, &args);
            entries.into_iter().for_each(|edge| retarget(f, edge, block));
            block
        }
    };
    f.terminator(block)
}

/// The binary `opcode` on two words. Only a pointer on the left keeps its type.
pub fn arithmetic(b: &mut Builder, opcode: Opcode, left: Value, right: Value) -> Value {
    let folded = b.as_word(left).zip(b.as_word(right)).and_then(|(left, right)| b.evaluate(opcode, left, right));
    match (opcode, b.as_word(left), b.as_word(right)) {
        _ if let Some(word) = folded => b.u64(word),
        (Opcode::ADD | Opcode::SUB | Opcode::XOR, _, Some(0)) | (Opcode::MUL | Opcode::DIV, _, Some(1)) => left,
        (Opcode::ADD | Opcode::XOR, Some(0), _) | (Opcode::MUL, Some(1), _) => right,
        _ => {
            let is_address = matches!(opcode, Opcode::ADD | Opcode::SUB) && b.tables().is_pointer(b.ty(left));
            let (left, right) = (if is_address { left } else { b.coerce(left, Type::U64) }, b.coerce(right, Type::U64));
            b.binary(opcode, left, right)
        }
    }
}

/// As [`arithmetic`], with a constant on the right.
pub fn arithmetic_with(b: &mut Builder, opcode: Opcode, left: Value, word: u64) -> Value {
    let right = b.u64(word);
    arithmetic(b, opcode, left, right)
}

/// Copies regions that have one entry, and then gives each use outside a region the value from
/// whichever copy ran last.
#[derive(Default)]
pub struct Copier {
    ssa: SsaBuilder,
    /// The first block of the region of each block.
    regions: FxHashMap<Block, Block>,
    variables: FxHashMap<Value, Variable>,
    escaping: Vec<Value>,
}

impl Copier {
    /// Declares a region. Regions must not overlap, and all come before the first copy.
    pub fn watch(&mut self, f: &Function, region: &[Block]) {
        self.regions.extend(region.iter().map(|&block| (block, region[0])));
        for &block in region {
            for value in f.args(block).iter().copied().chain(f.instructions(block)) {
                if self.outside_uses(f, value).next().is_some() {
                    let variable = self.ssa.variable(f.ty(value));
                    self.ssa.define(variable, block, value);
                    self.variables.insert(value, variable);
                    self.escaping.push(value);
                }
            }
        }
    }

    fn outside_uses<'a>(&'a self, f: &'a Body, value: Value) -> impl Iterator<Item = Use> + 'a {
        let region = |value| self.regions.get(&f.block_of(value));
        f.uses(value)
            .filter(move |&at| f.block_of(f.user(at)) != f.block_of(value) && region(f.user(at)) != region(value))
    }

    /// Copies `blocks` of one region, to stand after `after`.
    pub fn copy(&mut self, f: &mut Function, blocks: &[Block], after: Block) -> Cloned {
        let cloned = f.clone_blocks(f.id(), blocks, after);
        for &[original, copy] in &cloned.values {
            if let Some(&variable) = self.variables.get(&original) {
                self.ssa.define(variable, f.block_of(copy), copy);
            }
        }
        cloned
    }

    /// Repairs the uses, once the edges are final.
    pub fn finish(mut self, f: &mut Function) {
        for value in std::mem::take(&mut self.escaping) {
            for at in self.outside_uses(f, value).collect::<Vec<_>>() {
                let block = f.block_of(f.user(at));
                let current = self.ssa.on_entry(f, self.variables[&value], block);
                f.set_use(at, current);
            }
        }
        if !self.variables.is_empty() {
            let dominators = Dominators::of(f);
            self.ssa.finish(f, &dominators);
        }
    }
}
