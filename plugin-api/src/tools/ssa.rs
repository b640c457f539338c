//! Turning variables into SSA values.

use rustc_hash::FxHashMap;

use super::SideTable;
use crate::{DominanceFrontiers, Dominators, Function, ir::*};

/// A variable of an [`SsaBuilder`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Variable(u32);

#[derive(Debug)]
struct VariableData {
    ty: Type,
    defined_in: Vec<Block>,
    stand_ins: Vec<Value>,
}

/// Gives each read of a variable its value, adding block arguments only where a read needs them.
///
/// Define and read in any order of blocks, then call [`Self::finish`] once the edges are final. To
/// repair SSA after copying code, define a variable as the original in its block and as the copy in
/// the copy's, and put [`Self::on_entry`] in each use elsewhere. Where no definition reaches, a
/// variable holds a filler.
#[derive(Debug, Default)]
pub struct SsaBuilder {
    variables: Vec<VariableData>,
    at_end: FxHashMap<(Variable, Block), Value>,
    at_start: FxHashMap<(Variable, Block), Value>,
}

#[derive(Clone, Copy)]
enum Source {
    Value(Value),
    Join(usize),
}

struct Join {
    block: Block,
    ty: Type,
    /// One for each incoming edge.
    sources: Vec<Source>,
}

/// A block that defines a variable, or where its definitions meet.
struct Site {
    block: Block,
    is_join: bool,
    join: Option<usize>,
    /// The nearest site that dominates it.
    parent: Option<usize>,
}

/// The sites of one variable, in dominator-tree preorder.
struct Sites<'a> {
    sites: Vec<Site>,
    dominators: &'a Dominators,
    defined: &'a dyn Fn(Block) -> Option<Value>,
    filler: Value,
    ty: Type,
}

impl Sites<'_> {
    fn source(&mut self, block: Block, at_end: bool, joins: &mut Vec<Join>) -> Source {
        let rank = self.dominators.rank(block);
        let mut nearest = self.sites.partition_point(|site| self.dominators.rank(site.block) <= rank).checked_sub(1);
        while let Some(index) = nearest.filter(|_| self.dominators.is_reachable(block)) {
            let site = &mut self.sites[index];
            if self.dominators.dominates(site.block, block) {
                if let Some(value) = (self.defined)(site.block).filter(|_| at_end || site.block != block) {
                    return Source::Value(value);
                }
                if site.is_join {
                    return Source::Join(*site.join.get_or_insert_with(|| {
                        joins.push(Join { block: site.block, ty: self.ty, sources: Vec::new() });
                        joins.len() - 1
                    }));
                }
            }
            nearest = site.parent;
        }
        Source::Value(self.filler)
    }
}

impl SsaBuilder {
    /// A new variable.
    pub fn variable(&mut self, ty: Type) -> Variable {
        self.variables.push(VariableData { ty, defined_in: Vec::new(), stand_ins: Vec::new() });
        Variable(self.variables.len() as u32 - 1)
    }

    /// Makes `value` what `variable` holds at the end of `block`, unless it is defined there again.
    /// `value` must last until [`Self::finish`].
    pub fn define(&mut self, variable: Variable, block: Block, value: Value) {
        if self.at_end.insert((variable, block), value).is_none() {
            self.variables[variable.0 as usize].defined_in.push(block);
        }
    }

    /// A stand-in for what `variable` holds at the start of `block`. [`Self::finish`] replaces it.
    pub fn on_entry(&mut self, f: &mut Function<'_>, variable: Variable, block: Block) -> Value {
        let data = &mut self.variables[variable.0 as usize];
        *self.at_start.entry((variable, block)).or_insert_with(|| {
            let start = Position { block, before: f.first(block).unwrap_or(Value::NONE) };
            let stand_in = f.build(start, Metadata::NONE).instruction(Opcode::NOP, data.ty, 0, &[]);
            data.stand_ins.push(stand_in);
            stand_in
        })
    }

    /// The latest definition of `variable` in `block`, or else [`Self::on_entry`].
    pub fn current(&mut self, f: &mut Function<'_>, variable: Variable, block: Block) -> Value {
        self.at_end.get(&(variable, block)).copied().unwrap_or_else(|| self.on_entry(f, variable, block))
    }

    /// Adds the block arguments, and replaces every stand-in. `dominators` must be current.
    pub fn finish(self, f: &mut Function<'_>, dominators: &Dominators) {
        if self.at_start.is_empty() {
            return;
        }
        let frontiers = DominanceFrontiers::of(f, dominators);
        let mut marks = SideTable::new(f.block_bound());
        let (mut joins, mut reads) = (Vec::<Join>::new(), Vec::new());
        for (data, variable) in
            self.variables.iter().zip((0..).map(Variable)).filter(|pair| !pair.0.stand_ins.is_empty())
        {
            let mut sites = Sites {
                sites: find_sites(&data.defined_in, variable, dominators, &frontiers, &mut marks),
                dominators,
                defined: &|block| self.at_end.get(&(variable, block)).copied(),
                filler: f.filler(data.ty),
                ty: data.ty,
            };
            let mut unfed = joins.len();
            reads.extend(data.stand_ins.iter().map(|&read| (read, sites.source(f.block_of(read), false, &mut joins))));
            while unfed < joins.len() {
                let sources =
                    f.predecessors(joins[unfed].block).map(|from| sites.source(from, true, &mut joins)).collect();
                joins[unfed].sources = sources;
                unfed += 1;
            }
        }
        let args = add_join_args(f, &joins);
        let value_of = |source| match source {
            Source::Value(value) => value,
            Source::Join(index) => args[index],
        };
        for (join, &arg) in joins.iter().zip(&args) {
            for (index, &source) in join.sources.iter().enumerate() {
                let (edge, position) = (f.incoming(join.block)[index], f.imm(arg) as usize);
                f.set_edge_arg(edge, position, value_of(source));
            }
        }
        // A definition can be the stand-in of a dominating block, so those are resolved first.
        reads.sort_by_key(|&(read, _)| dominators.rank(f.block_of(read)));
        let mut replaced = FxHashMap::default();
        for (read, source) in reads {
            let value = value_of(source);
            let value = replaced.get(&value).copied().unwrap_or(value);
            replaced.insert(read, value);
            f.replace(read, value);
        }
    }
}

/// `marks` holds the last variable for which each block was a site, and a join.
fn find_sites(
    defined_in: &[Block],
    variable: Variable,
    dominators: &Dominators,
    frontiers: &DominanceFrontiers,
    marks: &mut SideTable<Block, [Option<Variable>; 2]>,
) -> Vec<Site> {
    let mark = Some(variable);
    let mut blocks: Vec<_> = defined_in.iter().copied().filter(|&block| dominators.is_reachable(block)).collect();
    blocks.iter().for_each(|&block| marks[block][0] = mark);
    let mut next = 0;
    while let Some(&block) = blocks.get(next) {
        for join in frontiers.frontier(block) {
            if std::mem::replace(&mut marks[join], [mark; 2])[0] != mark {
                blocks.push(join);
            }
        }
        next += 1;
    }
    blocks.sort_unstable_by_key(|&block| dominators.rank(block));
    let mut sites = Vec::<Site>::with_capacity(blocks.len());
    for block in blocks {
        let mut parent = sites.len().checked_sub(1);
        while let Some(site) = parent.map(|index| &sites[index]).filter(|site| !dominators.dominates(site.block, block))
        {
            parent = site.parent;
        }
        sites.push(Site { block, is_join: marks[block][1] == mark, join: None, parent });
    }
    sites
}

/// The argument for each join, added a block at a time.
fn add_join_args(f: &mut Function<'_>, joins: &[Join]) -> Vec<Value> {
    let mut by_block: Vec<usize> = (0..joins.len()).collect();
    by_block.sort_by_key(|&index| joins[index].block);
    let mut args = vec![Value::NONE; joins.len()];
    for group in by_block.chunk_by(|&a, &b| joins[a].block == joins[b].block) {
        let types: Vec<_> = group.iter().map(|&index| joins[index].ty).collect();
        for (&index, &arg) in group.iter().zip(f.add_args(joins[group[0]].block, &types)) {
            args[index] = arg;
        }
    }
    args
}
