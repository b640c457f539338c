//! Greedy shrinking: try each small edit, and keep it if the result still fails.

use rustc_hash::FxHashSet;
use swayopt_plugin::{Body, FunctionId, Opcode, Value};

use super::shrink::{self, Editor};
use crate::{Module, Pipeline, pipeline::Step, verify::verify};

/// How many earlier values of its type are tried in the place of an instruction.
const NEARBY_VALUES: usize = 6;

/// A part of `pipeline` for which `fails` still holds.
pub fn reduce_pipeline(pipeline: Pipeline, mut fails: impl FnMut(&Pipeline) -> bool) -> Pipeline {
    let mut best = pipeline.steps;
    let mut attempt = |best: &mut Vec<Step>, steps: Vec<Step>| {
        let candidate = Pipeline { steps, ..Pipeline::default() };
        fails(&candidate).then(|| *best = candidate.steps).is_some()
    };
    let mut at = 0;
    while at < best.len() {
        let with = |best: &[Step], middle: &[Step]| [&best[..at], middle, &best[at + 1..]].concat();
        let (step, without) = (best[at].clone(), with(&best, &[]));
        if attempt(&mut best, without) {
            continue;
        }
        // A `repeat` becomes a few rounds written out, and follow-ups become plain steps, which can then go.
        let mut flat_forms = match &step {
            Step::Repeat(repeat) => (1..=3).map(|rounds| vec![repeat.body.clone(); rounds].concat()).collect(),
            Step::Pass(pass) if !pass.follow_ups.is_empty() => {
                let mut bare = pass.clone();
                let follow_ups = std::mem::take(&mut bare.follow_ups);
                vec![[vec![Step::Pass(bare)], follow_ups].concat()]
            }
            _ => Vec::new(),
        }
        .into_iter();
        let current = best.clone();
        if !flat_forms.any(|flat| attempt(&mut best, with(&current, &flat))) {
            at += 1;
        }
    }
    Pipeline { steps: best, ..Pipeline::default() }
}

/// A smaller valid module for which `fails` still holds.
pub fn reduce_module(module: Module, fails: impl FnMut(&Module) -> bool) -> Module {
    let mut reducer = Reducer { size: size(&module), best: module, fails };
    loop {
        let before = reducer.size;
        reducer.declarations();
        for function in reducer.best.tables.functions().to_vec() {
            reducer.coarse(function);
        }
        // Fine edits are many, so they wait until coarse ones no longer help.
        if reducer.size == before {
            for function in reducer.best.tables.functions().to_vec() {
                reducer.fine(function);
            }
        }
        if reducer.size == before {
            return reducer.best;
        }
    }
}

/// About the length of the text. Each kept edit lowers it, so reduction ends.
fn size(module: &Module) -> usize {
    let functions = module.tables.functions().iter().map(|&id| {
        let body = module.body(id);
        let constants = body.values().filter(|&value| body.opcode(value).is_constant() && body.is_used(value));
        let blocks = body.blocks().map(|block| 16 + 2 * body.args(block).len());
        let instructions = body.all_instructions().map(|value| 9 + usize::from(body.metadata(value).get().is_some()));
        let has_metadata = module.tables.signature(id).metadata.get().is_some();
        24 + 8 * (constants.count() + body.locals().count() + usize::from(has_metadata))
            + blocks.chain(instructions).sum::<usize>()
    });
    functions.sum::<usize>() + 8 * module.tables.globals().count()
}

struct Reducer<F> {
    best: Module,
    size: usize,
    fails: F,
}

impl<F: FnMut(&Module) -> bool> Reducer<F> {
    fn consider(&mut self, candidate: Module) -> bool {
        let size = size(&candidate);
        let is_better = size < self.size && verify(&candidate).is_ok() && (self.fails)(&candidate);
        if is_better {
            (self.best, self.size) = (candidate, size);
        }
        is_better
    }

    fn attempt(&mut self, edit: impl FnOnce(&mut Module) -> Option<()>) -> bool {
        let mut candidate = self.best.clone();
        edit(&mut candidate).is_some() && self.consider(candidate)
    }

    /// Tries `edit` with and without the removal of what it leaves unused. Where other functions have
    /// the same shape, the failure may need them to stay alike, so it is tried on all of them too.
    fn attempt_in(&mut self, function: FunctionId, edit: impl Fn(&mut Editor<'_>) -> Option<()>) -> bool {
        let shape = |id| {
            let body = self.best.body(id);
            shrink::in_order(body).map(|value| body.opcode(value))
        };
        let twins: Vec<_> =
            self.best.tables.functions().iter().copied().filter(|&id| shape(id).eq(shape(function))).collect();
        let groups = if twins.len() > 1 { vec![vec![function], twins] } else { vec![vec![function]] };
        groups.iter().any(|group| {
            let mut edited = self.best.clone();
            let model = self.best.body(function);
            if group.iter().try_for_each(|&id| edit(&mut Editor::new(&mut edited, id, model)?)).is_none() {
                return false;
            }
            let mut tidied = edited.clone();
            group.iter().for_each(|&id| shrink::tidy(&mut tidied, id));
            let mut pruned = tidied.clone();
            shrink::drop_unused_declarations(&mut pruned, false);
            let mut candidates = vec![pruned, tidied, edited];
            candidates.dedup_by_key(|candidate| size(candidate));
            candidates.into_iter().any(|candidate| self.consider(candidate))
        })
    }

    fn declarations(&mut self) {
        for keeps_uncalled in [false, true] {
            self.attempt(|module| {
                shrink::drop_unused_declarations(module, keeps_uncalled);
                Some(())
            });
        }
        self.attempt(|module| {
            shrink::drop_metadata(module);
            Some(())
        });
        let mut uncalled = self.best.tables.functions().to_vec();
        let called: FxHashSet<_> = self
            .best
            .functions
            .iter()
            .flat_map(|body| body.all_instructions().filter_map(|value| body.as_call(value)))
            .collect();
        uncalled.retain(|id| !called.contains(id));
        self.functions_in_chunks(&uncalled, shrink::drop_functions);
        let all = self.best.tables.functions().to_vec();
        self.functions_in_chunks(&all, |module, chunk| {
            for &id in chunk {
                Editor::new(module, id, &Body::default()).and_then(|mut editor| editor.hollow_out());
            }
            Some(())
        });
    }

    /// Tries `edit` on ever smaller parts of those `functions` that remain. Each try copies the module, so a large one
    /// has to lose most of its functions here, many at a time.
    fn functions_in_chunks(
        &mut self,
        functions: &[FunctionId],
        edit: impl Fn(&mut Module, &[FunctionId]) -> Option<()>,
    ) {
        self.in_chunks(functions, |reducer, chunk| {
            let remains = |&id: &FunctionId| reducer.best.body(id).entry().get().is_some();
            if !chunk.iter().any(remains) {
                return;
            }
            // What only these functions called goes with them, unless the failure needs it.
            let _ = [false, true].into_iter().any(|keeps_uncalled| {
                reducer.attempt(|module| {
                    edit(module, chunk).map(|()| shrink::drop_unused_declarations(module, keeps_uncalled))
                })
            });
        });
    }

    /// Calls `attempt` on all of `items`, then on its halves, and so on down to each item, last first.
    fn in_chunks<T>(&mut self, items: &[T], mut attempt: impl FnMut(&mut Self, &[T])) {
        let mut length = items.len().next_power_of_two();
        while length > 0 {
            items.chunks(length).rev().for_each(|chunk| attempt(self, chunk));
            length /= 2;
        }
    }

    fn instructions(&self, function: FunctionId) -> Vec<Value> {
        self.best.body(function).all_instructions().collect()
    }

    fn coarse(&mut self, function: FunctionId) {
        self.attempt_in(function, |_| Some(()));
        let body = self.best.body(function);
        let branches: Vec<_> = body.blocks().map(|block| body.terminator(block)).collect();
        for &branch in &branches {
            let _ = (0..2).any(|slot| self.attempt_in(function, |editor| editor.take_edge(editor.at(branch)?, slot)))
                || self.attempt_in(function, |editor| editor.return_at(editor.at(branch)?));
        }
        let body = self.best.body(function);
        let is_statement = |&value: &Value| {
            !body.opcode(value).is_terminator() && (!body.is_used(value) || body.opcode(value) == Opcode::CALL)
        };
        let statements: Vec<_> = body.all_instructions().filter(is_statement).collect();
        self.in_chunks(&statements, |reducer, chunk| {
            reducer.attempt_in(function, |editor| editor.erase_all(chunk));
        });
    }

    fn fine(&mut self, function: FunctionId) {
        for value in self.instructions(function) {
            if self.attempt_in(function, |editor| editor.revert_with(editor.at(value)?)) {
                break;
            }
        }
        let body = self.best.body(function);
        let args: Vec<_> = body.blocks().flat_map(|block| body.args(block)).copied().collect();
        for value in args.iter().copied().chain(self.instructions(function)).rev() {
            let _ = [0, 1, 2, u64::MAX]
                .into_iter()
                .any(|word| self.attempt_in(function, |editor| editor.replace_by_word(editor.at(value)?, word)))
                || (0..NEARBY_VALUES).any(|choice| {
                    self.attempt_in(function, |editor| editor.replace_by_nearby(editor.at(value)?, choice))
                })
                || self.attempt_in(function, |editor| editor.replace_by_local(editor.at(value)?))
                || self.attempt_in(function, |editor| editor.inline(editor.at(value)?))
                || self.attempt_in(function, |editor| editor.merge_with_target(editor.at(value)?));
        }
        for value in self.instructions(function) {
            for operand in 0..self.best.body(function).operands(value).len().min(NEARBY_VALUES) {
                (0..NEARBY_VALUES).any(|choice| {
                    self.attempt_in(function, |editor| editor.share_constant(editor.at(value)?, operand, choice))
                });
            }
        }
        for &arg in args.iter().rev() {
            self.attempt(|module| shrink::drop_argument(module, function, arg));
        }
        for local in self.best.body(function).locals().collect::<Vec<_>>() {
            for word in [0, 1] {
                self.attempt_in(function, |editor| editor.initialise(local, word));
            }
        }
    }
}
