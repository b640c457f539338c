//! `loop-unroll`: replaces an innermost loop by a copy of each iteration, where constants decide how
//! many there are.
//!
//! It finds them by running the loop on what is known, so any arithmetic may step the counter, and
//! code that the constants fold or skip is not counted. It does not unroll in part.

use rustc_hash::FxHashMap;
use swayopt_plugin::*;

use crate::edits::{Copier, preheader, retarget, size};

pub const PASS: Pass = Pass::function("loop-unroll", "Replace a loop by a copy of each of its iterations", run)
    .category("loops")
    .options(&[
        PassOption::new(
            "growth",
            "The most VM instructions that unrolling one loop may add",
            OptionDefault::Number(32),
        ),
        PassOption::new("trips", "The most iterations", OptionDefault::Number(64)),
    ])
    .requires(&[Loops::NAME])
    .followed_by(&["simplify-cfg", "instcombine", "memcpyopt", "gvn"]);

/// The most IR instructions that are copied for one loop, whatever they fold to.
const COPY_LIMIT: usize = 8192;
/// Unrolling a loop can make the one round it innermost; this bounds how often that is followed.
const ROUND_LIMIT: usize = 4;

/// The blocks that one iteration can reach, each with the way that its `cbr` is known to go.
type Iteration = Vec<(Block, Option<u32>)>;

fn run(f: &mut Function) {
    for _ in 0..ROUND_LIMIT {
        let loops = f.analysis::<Loops>();
        let plans: Vec<_> = loops.innermost().filter_map(|it| Some((it, rehearse(f, &loops, it)?))).collect();
        if plans.is_empty() {
            return;
        }
        let entries: Vec<_> = plans.iter().map(|&(it, _)| preheader(f, &loops, it)).collect();
        let mut copier = Copier::default();
        plans.iter().for_each(|&(it, _)| copier.watch(f, loops.blocks(it)));
        for ((_, iterations), entry) in plans.iter().zip(entries) {
            f.remark(Remark::APPLIED, entry, format_args!("unrolled a loop into {} copies", iterations.len()));
            unroll(f, &mut copier, entry, iterations);
        }
        copier.finish(f);
        f.erase_unreachable();
    }
}

/// What is known of the values in one iteration.
struct Known(FxHashMap<Value, u64>);

impl Known {
    fn get(&self, f: &Function, value: Value) -> Option<u64> {
        let value = f.strip_casts(value);
        f.as_word(value).or_else(|| self.0.get(&value).copied())
    }

    /// What all of `edges` pass for each argument of `block`.
    fn passed(&self, f: &Function, block: Block, edges: &[Edge]) -> Vec<(Value, u64)> {
        let agreed = |(position, &arg): (usize, &Value)| {
            let mut words = edges.iter().map(|&edge| self.get(f, f.edge_args(edge)[position]));
            let word = words.next()??;
            words.all(|other| other == Some(word)).then_some((arg, word))
        };
        f.args(block).iter().enumerate().filter_map(agreed).collect()
    }

    /// Learns the result of `instruction`, and gives the number of VM instructions that are left of it.
    fn run(&mut self, f: &Function, instruction: Value) -> u64 {
        let (opcode, operands) = (f.opcode(instruction), f.operands(instruction));
        let result = match *operands {
            [a, b] if opcode.is_binary() => {
                self.get(f, a).zip(self.get(f, b)).and_then(|(a, b)| f.evaluate(opcode, a, b))
            }
            [a] if opcode == Opcode::NOT => self.get(f, a).and_then(|a| f.evaluate(opcode, a, 0)),
            _ => None,
        };
        self.0.extend(result.map(|word| (instruction, word)));
        let is_address =
            opcode == Opcode::GET_ELEM_PTR || opcode == Opcode::ADD && f.tables().is_pointer(f.ty(instruction));
        let is_fixed_offset = is_address && operands[1..].iter().all(|&index| self.get(f, index).is_some());
        if result.is_some() || is_fixed_offset { 0 } else { f.price(instruction).instructions }
    }
}

/// The iterations of `it`, if they end and fit the limits.
fn rehearse(f: &Function, loops: &Loops, it: Loop) -> Option<Vec<Iteration>> {
    let mut edges: Vec<_> = loops.entries(f, it).collect();
    let mut args = Known(FxHashMap::default()).passed(f, it.header, &edges);
    if args.is_empty() || loops.has_inner_cycle(f, it) {
        return None;
    }
    // The loop also has its jump back, and the moves that start its arguments.
    let allowed = size(f, loops.blocks(it)) + 1 + args.len() as u64 + f.option::<u64>("growth");
    let (mut iterations, mut total, mut copied) = (Vec::new(), 0, 0);
    for _ in 0..=f.option::<u64>("trips") {
        let mut known = Known(args.iter().copied().collect());
        let mut reached = FxHashMap::<Block, Vec<Edge>>::default();
        let mut iteration = Iteration::new();
        for &block in loops.blocks(it) {
            if block != it.header {
                let Some(edges) = reached.get(&block) else { continue };
                let passed = known.passed(f, block, edges);
                known.0.extend(passed);
            }
            let branch = f.terminator(block);
            for instruction in f.instructions(block).filter(|&instruction| instruction != branch) {
                (total, copied) = (total + known.run(f, instruction), copied + 1);
            }
            let is_test = f.opcode(branch) == Opcode::CBR;
            let way = is_test.then(|| known.get(f, f.operand(branch, 0))).flatten().map(|word| u32::from(word == 0));
            total += u64::from(is_test && way.is_none());
            iteration.push((block, way));
            for edge in f.outgoing(block).filter(|edge| way.is_none_or(|slot| slot == edge.slot)) {
                reached.entry(f.target(edge)).or_default().push(edge);
            }
            if total > allowed || copied > COPY_LIMIT {
                return None;
            }
        }
        let decides = iteration.iter().any(|(_, way)| way.is_some());
        iterations.push(iteration);
        edges = reached.remove(&it.header).unwrap_or_default();
        if edges.is_empty() {
            return Some(iterations);
        }
        args = Some(known.passed(f, it.header, &edges)).filter(|_| decides)?;
    }
    None
}

fn unroll(f: &mut Function, copier: &mut Copier, entry: Value, iterations: &[Iteration]) {
    let (mut arriving, mut last) = (vec![Edge { branch: entry, slot: 0 }], f.block_of(entry));
    for iteration in iterations {
        let blocks: Vec<_> = iteration.iter().map(|&(block, _)| block).collect();
        let copies = copier.copy(f, &blocks, last).blocks;
        for (&copy, &(_, way)) in copies.iter().zip(iteration) {
            if let Some(slot) = way {
                f.take_edge(Edge { branch: f.terminator(copy), slot });
            }
            last = copy;
        }
        let back_edges = f.incoming(copies[0]).to_vec();
        std::mem::replace(&mut arriving, back_edges).into_iter().for_each(|edge| retarget(f, edge, copies[0]));
    }
}
