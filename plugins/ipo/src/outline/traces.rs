//! The code of a module as straight lines.
//!
//! A line goes on through a check: a `cbr` whose one side only reverts with a constant.

use std::ops::Range;

use swayopt_plugin::*;

use crate::{
    calls::is_fragile,
    heat::weights,
    price::Linkage,
    sequence::{Base, Operand, Operations, Step, coded},
};

/// A `cbr` that either goes on or reverts.
#[derive(Clone, Copy, Debug)]
pub struct Check {
    /// The edge that goes on.
    pub passing_slot: u32,
    pub code: u64,
    pub revert_metadata: Metadata,
}

/// Where a [`Step`] stands.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub function: FunctionId,
    /// Where its line ends.
    pub line_end: usize,
    /// The last step of the line that uses it, or `usize::MAX` if something beyond the line does.
    pub last_use: usize,
    pub weight: i32,
    pub check: Option<Check>,
    pub opcode: Opcode,
}

pub struct Traces {
    pub steps: Vec<Step>,
    pub places: Vec<Place>,
    /// What each function would add to its prologue and epilogue if it gained a call.
    pub first_call_sizes: SideTable<FunctionId, i32>,
}

impl Traces {
    pub fn of(module: &Module<'_>) -> Self {
        let first_call_sizes = SideTable::new(module.tables().function_bound());
        let mut traces = Self { steps: Vec::new(), places: Vec::new(), first_call_sizes };
        let mut operations = Operations::default();
        for &function in module.tables().functions() {
            let f = module.function(function);
            if !is_fragile(&f) {
                traces.add_function(&f, &mut operations);
            }
        }
        traces
    }

    pub fn run(&self, range: Range<usize>) -> &[Step] {
        &self.steps[range]
    }

    fn add_function(&mut self, f: &Function<'_>, operations: &mut Operations) {
        let linkage = Linkage::of(f);
        if !f.signature().is_entry() {
            self.first_call_sizes[f.id()] = Linkage { makes_calls: true, ..linkage }.size() - linkage.size();
        }
        let order = Postorder::of(f);
        let weights = weights(f, &order);
        let mut is_seen = SideTable::<Block, bool>::new(f.block_bound());
        let mut positions = SideTable::<Value, Option<usize>>::new(f.value_bound());
        for start in order.reversed() {
            let mut line_start = self.steps.len();
            let mut next = Some(start).filter(|&start| !is_seen[start]);
            while let Some(block) = next.take() {
                is_seen[block] = true;
                for instruction in coded(f, block) {
                    let (opcode, check) = (f.opcode(instruction), as_check(f, instruction));
                    let is_exit = matches!(opcode, Opcode::REVERT | Opcode::RETD);
                    let is_movable = !opcode.is_terminator() || is_exit || check.is_some();
                    let Some(mut step) = Step::of(f, instruction, operations).filter(|_| is_movable) else {
                        line_start = self.end_line(line_start);
                        continue;
                    };
                    if let Some(check) = check {
                        step.operation = operations.number(vec![opcode.into(), check.passing_slot.into(), check.code]);
                        next = Some(f.target(Edge { branch: instruction, slot: check.passing_slot }));
                    }
                    let (function, weight, position) = (f.id(), weights[block], self.steps.len());
                    positions[instruction] = Some(position);
                    self.places.push(Place { function, line_end: 0, last_use: position, weight, check, opcode });
                    self.steps.push(step);
                }
            }
            self.end_line(line_start);
        }
        for user in f.blocks().flat_map(|block| coded(f, block)) {
            for &operand in f.operands(user) {
                let Base::Value(used) = Operand::of(f, operand).base else { continue };
                let Some(place) = positions[used].map(|position| &mut self.places[position]) else { continue };
                let within = positions[user].filter(|&at| at < place.line_end && Some(at) > positions[used]);
                place.last_use = place.last_use.max(within.unwrap_or(usize::MAX));
            }
        }
    }

    /// Ends the line that began at `start`, and returns where the next begins.
    fn end_line(&mut self, start: usize) -> usize {
        let end = self.steps.len();
        self.places[start..].iter_mut().for_each(|place| place.line_end = end);
        end
    }
}

fn as_check(f: &Function<'_>, branch: Value) -> Option<Check> {
    f.matches::<1>(branch, Opcode::CBR)?;
    (0..2).find_map(|passing_slot| {
        let [onward, failing] = [passing_slot, 1 - passing_slot].map(|slot| f.target(Edge { branch, slot }));
        let revert = f.first(failing)?;
        let code = f.as_word(f.matches::<1>(revert, Opcode::REVERT)?[0])?;
        (f.incoming(onward).len() == 1).then(|| Check { passing_slot, code, revert_metadata: f.metadata(revert) })
    })
}
