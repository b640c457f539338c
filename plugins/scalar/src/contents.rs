//! What a word or a byte of memory holds, from the writes just before an instruction.

use std::iter::successors;

use swayopt_plugin::*;

/// How many instructions back the last write is sought.
const SCAN_LIMIT: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Word {
    Constant(u64),
    Value(Value),
}

impl Word {
    pub fn value(self, f: &mut Function) -> Value {
        match self {
            Self::Constant(word) => f.u64(word),
            Self::Value(value) => value,
        }
    }
}

pub struct Contents<'a, 'f> {
    pub f: &'a Function<'f>,
    pub alias: Alias,
    pub summaries: Summaries,
}

impl Contents<'_, '_> {
    /// The number in the `size` bytes, at most 8, at `place` just before `at`.
    pub fn read(&self, mut place: Place, size: u64, at: Value) -> Option<Word> {
        let f = self.f;
        let earlier = successors(Some(at), |&instruction| {
            let only_way_in = || <[Edge; 1]>::try_from(f.incoming(f.block_of(instruction))).ok();
            f.previous(instruction).or_else(|| only_way_in().map(|[edge]| edge.branch))
        });
        for instruction in earlier.skip(1).take(SCAN_LIMIT) {
            let wanted = place.region(size);
            if self.alias.object(wanted).exposure == Exposure::CONSTANT {
                break;
            }
            let touches = self.alias.touches(f, &self.summaries, instruction);
            let Some(write) = touches.iter().find(|touch| touch.writes && self.alias.may_overlap(touch.region, wanted))
            else {
                continue;
            };
            if !write.definite || !write.region.covers(wanted) {
                return None;
            }
            let skipped = wanted.start - write.region.start;
            match f.opcode(instruction) {
                Opcode::MEM_CLEAR_VAL => return Some(Word::Constant(0)),
                Opcode::STORE => {
                    let value = Some(f.operand(instruction, 1)).filter(|&value| f.tables().is_word(f.ty(value)))?;
                    return match f.known_word(value) {
                        Some(word) => {
                            number_in(&word.to_be_bytes()[8 - write.region.size()? as usize..], skipped, size)
                                .map(Word::Constant)
                        }
                        None => (size == 8).then_some(Word::Value(value)),
                    };
                }
                Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES => {
                    let source = self.alias.place(f, f.operand(instruction, 1));
                    place = Place { offset: source.offset + skipped, ..source };
                }
                _ => return None,
            }
        }
        let (tables, object) = (f.tables(), self.alias.object(place.region(size)));
        let constant = match object.kind {
            _ if place.base != Value::NONE => None,
            ObjectKind::GLOBAL => tables.global(Global(object.handle)).fixed_value(),
            ObjectKind::LOCAL => f.local(Local(object.handle)).fixed_value(),
            _ => None,
        };
        number_in(&tables.constant_image(constant?)?, place.offset, size).map(Word::Constant)
    }
}
