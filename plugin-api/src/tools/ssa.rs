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
    /// The last definition in each block that has one.
    definitions: Vec<(Block, Value)>,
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
    /// Places among a variable's definitions.
    at_end: FxHashMap<(Variable, Block), u32>,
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
    /// That of the block in the dominator tree.
    rank: u32,
    /// What the block leaves in the variable, if it defines it.
    defined: Option<Value>,
    is_join: bool,
    join: Option<usize>,
    /// The nearest site that dominates it.
    parent: Option<usize>,
}

/// The sites of one variable, in dominator-tree preorder.
struct Sites<'a> {
    sites: Vec<Site>,
    dominators: &'a Dominators,
    filler: Value,
    ty: Type,
}

impl Sites<'_> {
    fn source(&mut self, block: Block, at_end: bool, joins: &mut Vec<Join>) -> Source {
        let rank = self.dominators.rank(block);
        let mut nearest = self.sites.partition_point(|site| site.rank <= rank).checked_sub(1);
        while let Some(index) = nearest.filter(|_| self.dominators.is_reachable(block)) {
            let site = &mut self.sites[index];
            if self.dominators.dominates(site.block, block) {
                if let Some(value) = site.defined.filter(|_| at_end || site.block != block) {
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
        self.variables.push(VariableData { ty, definitions: Vec::new(), stand_ins: Vec::new() });
        Variable(self.variables.len() as u32 - 1)
    }

    /// Makes `value` what `variable` holds at the end of `block`, unless it is defined there again.
    /// `value` must last until [`Self::finish`].
    pub fn define(&mut self, variable: Variable, block: Block, value: Value) {
        let definitions = &mut self.variables[variable.0 as usize].definitions;
        let place = *self.at_end.entry((variable, block)).or_insert(definitions.len() as u32);
        match definitions.get_mut(place as usize) {
            Some(definition) => definition.1 = value,
            None => definitions.push((block, value)),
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
        match self.at_end.get(&(variable, block)) {
            Some(&place) => self.variables[variable.0 as usize].definitions[place as usize].1,
            None => self.on_entry(f, variable, block),
        }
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
                sites: find_sites(&data.definitions, variable, dominators, &frontiers, &mut marks),
                dominators,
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
        reads.sort_by_cached_key(|&(read, _)| dominators.rank(f.block_of(read)));
        let mut replaced = SideTable::<Value, Value>::new(f.value_bound());
        for (read, source) in reads {
            let value = value_of(source);
            let value = replaced[value].get().unwrap_or(value);
            replaced[read] = value;
            f.replace(read, value);
        }
    }
}

/// `marks` holds the last variable for which each block was a site, and a join.
fn find_sites(
    definitions: &[(Block, Value)],
    variable: Variable,
    dominators: &Dominators,
    frontiers: &DominanceFrontiers,
    marks: &mut SideTable<Block, [Option<Variable>; 2]>,
) -> Vec<Site> {
    let mark = Some(variable);
    let site = |block, defined| Site {
        block,
        rank: dominators.rank(block),
        defined,
        is_join: false,
        join: None,
        parent: None,
    };
    let reachable = definitions.iter().filter(|&&(block, _)| dominators.is_reachable(block));
    let mut sites: Vec<_> = reachable.map(|&(block, value)| site(block, Some(value))).collect();
    sites.iter().for_each(|site| marks[site.block][0] = mark);
    let mut next = 0;
    while let Some(&Site { block, .. }) = sites.get(next) {
        for join in frontiers.frontier(block) {
            if std::mem::replace(&mut marks[join], [mark; 2])[0] != mark {
                sites.push(site(join, None));
            }
        }
        next += 1;
    }
    sites.sort_by_key(|site| site.rank);
    for index in 0..sites.len() {
        let (block, mut parent) = (sites[index].block, index.checked_sub(1));
        while let Some(site) = parent.map(|index| &sites[index]).filter(|site| !dominators.dominates(site.block, block))
        {
            parent = site.parent;
        }
        (sites[index].is_join, sites[index].parent) = (marks[block][1] == mark, parent);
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
