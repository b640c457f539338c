//! Follows words in memory across calls: into a callee from all its callers, and back from its returns.
//!
//! A load whose word is always one constant, such as the offset in a storage key, becomes that constant.
//! Where the word is one of a few, as a tag is, tests of it are decided, or put so that the last arm of a
//! `match` needs no test. Only locals, parameters and constant globals at fixed offsets are followed.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use swayopt_plugin::*;

use crate::calls::substitute;

pub const PASS: Pass = Pass::module("constant-fields", "Propagate constants in memory across calls", run)
    .category("ipo")
    .requires(&[Summaries::NAME, Alias::NAME, CallBounds::NAME])
    .before(&["constant-arguments"]);

/// The writes and blocks that are looked at for one load, in all functions together.
const STEP_LIMIT: u32 = 400;
/// How many calls and copies a word is followed through.
const DEPTH_LIMIT: u32 = 10;
/// A word with more values than this is no tag, and is not followed further.
const SPREAD_LIMIT: u64 = 64;

/// What a word can be, or `None` if it was never written.
type Known = Option<Bounds>;
/// A word about which nothing useful is known.
struct Unknown;

fn union(a: Known, b: Known) -> Result<Known, Unknown> {
    let both = a.into_iter().chain(b).reduce(Bounds::union);
    if both.is_some_and(|bounds| bounds.high - bounds.low > SPREAD_LIMIT) { Err(Unknown) } else { Ok(both) }
}

/// The writes of one function.
struct Writes {
    alias: Alias,
    by_block: SideTable<Block, Vec<(Value, Touch)>>,
    /// For each instruction, how many of its block's writes come before it.
    earlier: SideTable<Value, u32>,
}

/// A word at the start of a function or at its returns: the function, whether at its returns, the
/// parameter and the offset.
type Crossing = (FunctionId, bool, usize, i64);

struct Tracer<'m, 'a> {
    module: &'m Module<'a>,
    graph: CallGraph,
    summaries: Summaries,
    call_bounds: CallBounds,
    writes: SideTable<FunctionId, Option<Rc<Writes>>>,
    crossings: FxHashMap<Crossing, Option<Known>>,
    images: FxHashMap<Global, Option<Vec<u8>>>,
    steps: u32,
}

fn run(module: &mut Module<'_>) {
    let mut tracer = Tracer {
        module,
        graph: CallGraph::of(module),
        summaries: module.analysis(),
        call_bounds: module.analysis(),
        writes: SideTable::new(module.tables().function_bound()),
        crossings: FxHashMap::default(),
        images: FxHashMap::default(),
        steps: 0,
    };
    let mut found = Vec::new();
    for &function in module.tables().functions() {
        if !tracer.graph.is_private(function) && tracer.graph.calls_in(function).is_empty() {
            continue;
        }
        let f = module.function(function);
        let is_word_load = |&value: &Value| f.opcode(value) == Opcode::LOAD && f.ty(value) == Type::U64;
        for load in f.all_instructions().filter(is_word_load) {
            tracer.steps = 0;
            if let Ok(Some(bounds)) = tracer.before(function, load, f.operand(load, 0), 0, 0) {
                found.push((function, load, bounds));
            }
        }
    }
    for (function, load, bounds) in found {
        apply(&mut module.edit(function), load, bounds);
    }
}

fn apply(f: &mut Function<'_>, load: Value, bounds: Bounds) {
    if f.is_erased(load) {
        return;
    }
    if let Some(word) = bounds.only() {
        substitute(f, load, |builder| builder.u64(word));
        return f.erase_if_dead(load);
    }
    for test in f.users(load).collect::<Vec<_>>() {
        let Some(word) = f.matches(test, Opcode::EQ).and_then(|[_, other]| f.as_word(other)) else { continue };
        // As an order, a failed test also says which values are left.
        if word == bounds.high {
            let below = f.u64(word - 1);
            f.rewrite(test, Opcode::LT, Type::BOOL, 0, &[below, load]);
        } else if !(bounds.low..=bounds.high).contains(&word) {
            let no = f.bool(false);
            f.replace(test, no);
        }
    }
}

impl Tracer<'_, '_> {
    fn writes(&mut self, function: FunctionId) -> Rc<Writes> {
        let (f, summaries) = (self.module.function(function), &self.summaries);
        let writes = self.writes[function].get_or_insert_with(|| {
            let (by_block, earlier) = (SideTable::new(f.block_bound()), SideTable::new(f.value_bound()));
            let mut writes = Writes { alias: f.analysis(), by_block, earlier };
            for instruction in f.all_instructions() {
                let list = &mut writes.by_block[f.block_of(instruction)];
                writes.earlier[instruction] = list.len() as u32;
                let touches = writes.alias.touches(&f, summaries, instruction);
                list.extend(touches.into_iter().filter(|touch| touch.writes).map(|touch| (instruction, touch)));
            }
            Rc::new(writes)
        });
        Rc::clone(writes)
    }

    /// The word that lies `offset` bytes past `address` just before the instruction `at`.
    fn before(
        &mut self,
        function: FunctionId,
        at: Value,
        address: Value,
        offset: i64,
        depth: u32,
    ) -> Result<Known, Unknown> {
        let (f, writes) = (self.module.function(function), self.writes(function));
        let place = writes.alias.place(&f, address);
        let word = Place { offset: place.offset + offset, ..place }.region(8);
        let object = writes.alias.object(word);
        match object.kind {
            _ if place.base != Value::NONE || depth > DEPTH_LIMIT => return Err(Unknown),
            ObjectKind::GLOBAL => return self.in_global(Global(object.handle), word.start).map(Some).ok_or(Unknown),
            ObjectKind::LOCAL if f.local(Local(object.handle)).initial == Constant::NONE => {}
            ObjectKind::PARAM => {}
            _ => return Err(Unknown),
        }
        let (mut known, mut seen) = (None, FxHashSet::default());
        let mut waiting = vec![(f.block_of(at), writes.earlier[at] as usize)];
        while let Some((block, count)) = waiting.pop() {
            let mut writer = None;
            for write in writes.by_block[block][..count].iter().rev() {
                self.step()?;
                if writes.alias.may_overlap(write.1.region, word) {
                    writer = Some(write);
                    break;
                }
            }
            self.step()?;
            if let Some(&(instruction, touch)) = writer {
                known = union(known, self.written(&f, &writes, instruction, touch, word, depth + 1)?)?;
            } else if block == f.entry() && object.kind == ObjectKind::PARAM {
                let position = f.imm(Value(object.handle)) as usize;
                known = union(known, self.crossing((function, false, position, word.start), depth + 1)?)?;
            } else {
                let unseen = f.predecessors(block).take(STEP_LIMIT as usize + 1).filter(|&from| seen.insert(from));
                waiting.extend(unseen.map(|from| (from, writes.by_block[from].len())));
                if f.incoming(block).len() > STEP_LIMIT as usize {
                    return Err(Unknown);
                }
            }
        }
        Ok(known)
    }

    fn step(&mut self) -> Result<(), Unknown> {
        self.steps += 1;
        if self.steps > STEP_LIMIT { Err(Unknown) } else { Ok(()) }
    }

    /// What `instruction`, whose write `touch` may reach `word`, leaves there.
    fn written(
        &mut self,
        f: &Function<'_>,
        writes: &Writes,
        instruction: Value,
        touch: Touch,
        word: Region,
        depth: u32,
    ) -> Result<Known, Unknown> {
        let operand = touch.operand.filter(|_| touch.region.covers(word)).ok_or(Unknown)?;
        let offset = word.start - writes.alias.place(f, f.operand(instruction, operand)).offset;
        match f.opcode(instruction) {
            Opcode::STORE if touch.region == word => {
                union(None, Some(self.call_bounds.bounds(f, f.operand(instruction, 1))))
            }
            Opcode::MEM_CLEAR_VAL => Ok(Some(Bounds::exactly(0))),
            Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES => {
                self.before(f.id(), instruction, f.operand(instruction, 1), offset, depth)
            }
            // The callee's own analysis sees any other way in which it may write the word.
            _ if let Some(callee) = f.as_call(instruction) => self.crossing((callee, true, operand, offset), depth),
            _ => Err(Unknown),
        }
    }

    fn crossing(&mut self, crossing: Crossing, depth: u32) -> Result<Known, Unknown> {
        if let Some(&answer) = self.crossings.get(&crossing) {
            return answer.ok_or(Unknown);
        }
        // A question that leads back to itself has no answer.
        self.crossings.insert(crossing, None);
        let (function, at_returns, position, offset) = crossing;
        let f = self.module.function(function);
        let param = f.signature().params[position];
        let pointee_size = f.tables().pointee(param.ty).map_or(0, |pointee| f.size_of(pointee) as i64);
        let mut places = Vec::new();
        if at_returns {
            places.extend(crate::calls::returns(&f).into_iter().map(|ret| (function, ret, f.params()[position])));
        } else if !(param.flags.contains(ParamFlags::RESULT) && offset >= 0 && offset + 8 <= pointee_size) {
            let sites =
                Some(self.graph.calls_to(function)).filter(|_| self.graph.is_private(function)).ok_or(Unknown)?;
            places.extend(
                sites.iter().map(|site| {
                    (site.caller, site.call, self.module.function(site.caller).operand(site.call, position))
                }),
            );
        }
        // The answer is kept, so each place gets steps of its own.
        let (mut known, steps) = (None, self.steps);
        for (holder, at, address) in places {
            self.steps = 0;
            known = union(known, self.before(holder, at, address, offset, depth)?)?;
        }
        self.steps = steps;
        self.crossings.insert(crossing, Some(known));
        Ok(known)
    }

    fn in_global(&mut self, global: Global, offset: i64) -> Option<Bounds> {
        let tables = self.module.tables();
        let image =
            self.images.entry(global).or_insert_with(|| tables.constant_image(tables.global(global).fixed_value()?));
        let bytes = image.as_ref()?.get(usize::try_from(offset).ok()?..)?.first_chunk()?;
        Some(Bounds::exactly(u64::from_be_bytes(*bytes)))
    }
}
