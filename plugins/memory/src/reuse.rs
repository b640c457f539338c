//! `reuse-results`: does not compute from memory what is constant, or was computed already.
//!
//! A hash, a comparison or 256-bit arithmetic on constant bytes is done at compile time. A hash of
//! bytes that were hashed before becomes a copy, as does a read of storage slots whose content is
//! still in memory, or a call that only turns the same inputs into a result. Any storage write or contract call in between ends what is known of storage.

use rustc_hash::{FxHashMap, FxHashSet};
use sha2::Digest;
use swayopt_plugin::*;

use crate::{
    bulk,
    history::{self, Contents, History, Piece, STORAGE, Time},
};

pub const PASS: Pass = Pass::function("reuse-results", "Fold and reuse hashes, 256-bit results and storage reads", run)
    .category("memory")
    .requires(&["alias", "summaries", "dominators"])
    .followed_by(&["dse"]);

/// How many earlier results for one input are kept.
const REMEMBERED: usize = 4;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Question {
    Hash(Mnemonic, Contents),
    /// The key, and the number of bytes.
    Slots(Contents, u64),
    /// The callee, the arguments whose bits it sees, and the memory that it reads.
    Call(FunctionId, Vec<Value>, Vec<Contents>),
}

/// Where an answer was left.
#[derive(Clone, Copy)]
struct Answer {
    block: Block,
    time: Time,
    address: Value,
    region: Region,
    /// For slots, whether they were all set; `NONE` when they have just been written.
    were_set: Value,
}

struct Reuse {
    dominators: Dominators,
    answers: FxHashMap<Question, Vec<Answer>>,
}

fn run(f: &mut Function) {
    let is_candidate = |&instruction: &Value| {
        matches!(f.opcode(instruction), Opcode::WIDE | Opcode::WIDE_CMP | Opcode::STATE_LOAD_QUAD_WORD)
            || lone_op(f, instruction).is_some_and(|mnemonic| matches!(mnemonic.as_str(), "s256" | "k256" | "meq"))
    };
    if !f.values().any(|instruction| is_candidate(&instruction)) && !repeats_a_call(f) {
        return;
    }
    let mut reuse = Reuse { dominators: f.analysis(), answers: FxHashMap::default() };
    history::walk(f, |f, history, instruction, touches| {
        if !f.effects(instruction).contains(Effects::FEEDS_STATUS) {
            reuse.visit(f, history, instruction, touches);
        }
    });
}

/// Whether two calls have one callee that gives its result through a pointer.
fn repeats_a_call(f: &Function) -> bool {
    let has_result = |&callee: &FunctionId| {
        f.tables().signature(callee).params.iter().any(|param| param.flags.contains(ParamFlags::RESULT))
    };
    let mut seen = FxHashSet::default();
    f.values().filter_map(|value| f.as_call(value)).filter(has_result).any(|callee| !seen.insert(callee))
}

/// What `call` asks, if its callee only computes a result from its arguments and from `reads`.
fn call_question(f: &Function, history: &History, call: Value, reads: &[Touch]) -> Option<Question> {
    let (callee, summaries) = (f.as_call(call)?, &history.summaries);
    // A second call cannot revert or trap where the first did not.
    let mut harmless =
        Effects::READS_MEMORY | Effects::WRITES_MEMORY | Effects::CONTROL | Effects::MAY_TRAP | Effects::MAY_FAULT;
    harmless.set(Effects::READS_FLAG, !summaries.of_module().contains(Effects::WRITES_FLAG));
    if !harmless.contains(summaries.of_function(callee)) || f.ty(call) != Type::UNIT {
        return None;
    }
    let seen =
        f.operands(call).iter().enumerate().filter(|&(position, _)| summaries.param(callee, position).captured != 0);
    let read = reads.iter().map(|touch| history.contents(f, touch.region).filter(|_| !touch.writes));
    Some(Question::Call(
        callee,
        seen.map(|(_, &argument)| f.strip_casts(argument)).collect(),
        read.collect::<Option<_>>()?,
    ))
}

/// The opcode of an asm block that has one, and whose result, if any, is that opcode's first register.
fn lone_op(f: &Function, instruction: Value) -> Option<Mnemonic> {
    let asm = f.tables().asm_data(f.as_asm(instruction)?);
    let [op] = asm.ops.as_slice() else { return None };
    (asm.result == Register::NONE || op.registers.first() == Some(&asm.result))
        .then_some(op.mnemonic)
        .filter(|_| f.tables().is_word(f.ty(instruction)))
}

/// Replaces `instruction` by a copy of `size` bytes from `source` to where `write` went.
fn copy_instead(f: &mut Function, instruction: Value, write: &Touch, source: Value, result: Value) -> Option<()> {
    let destination = f.operand(instruction, write.operand?);
    let mut b = f.before(instruction);
    b.copy(destination, source, write.region.size()?);
    f.replace_word(instruction, result);
    Some(())
}

impl Reuse {
    fn visit(&mut self, f: &mut Function, history: &History, instruction: Value, touches: &[Touch]) -> Option<()> {
        match (f.opcode(instruction), touches) {
            (Opcode::WIDE | Opcode::WIDE_CMP, _) => fold_wide(f, history, instruction, touches),
            (Opcode::STATE_LOAD_QUAD_WORD, [key, data]) => {
                let question = Question::Slots(
                    history.contents(f, key.region).filter(Contents::is_definite)?,
                    data.region.size()?,
                );
                self.ask(f, history, instruction, question, data, instruction)
            }
            (Opcode::STATE_STORE_QUAD_WORD, [key, data]) => {
                let question = Question::Slots(
                    history.contents(f, key.region).filter(Contents::is_definite)?,
                    data.region.size()?,
                );
                self.remember(f, history, instruction, question, data, Value::NONE)
            }
            (Opcode::CALL, [reads @ .., result]) if result.writes && result.definite => {
                let question = call_question(f, history, instruction, reads)?;
                self.ask(f, history, instruction, question, result, Value::NONE)
            }
            (Opcode::ASM, [first, second]) if first.operand.is_some() && second.operand.is_some() => {
                let mnemonic = lone_op(f, instruction)?;
                let input = history.contents(f, first.region).filter(Contents::is_definite)?;
                let digest: Option<[u8; 32]> = match mnemonic.as_str() {
                    "meq" => return fold_equality(f, instruction, &input, &history.contents(f, second.region)?),
                    "s256" => input.bytes(f).map(|bytes| sha2::Sha256::digest(bytes).into()),
                    "k256" => input.bytes(f).map(|bytes| sha3::Keccak256::digest(bytes).into()),
                    _ => return None,
                };
                let Some(digest) = digest else {
                    return self.ask(f, history, instruction, Question::Hash(mnemonic, input), second, Value::NONE);
                };
                let (source, destination) = (
                    bulk::constant_address(&mut f.before(instruction), &digest),
                    f.operand(instruction, second.operand?),
                );
                copy_instead(f, instruction, second, source, destination)
            }
            _ => None,
        }
    }

    /// Uses an earlier answer to `question` for `write`, or else remembers this one.
    fn ask(
        &mut self,
        f: &mut Function,
        history: &History,
        instruction: Value,
        question: Question,
        write: &Touch,
        were_set: Value,
    ) -> Option<()> {
        let is_storage = matches!(question, Question::Slots(..));
        let holds = |answer: &&Answer| {
            self.dominators.dominates(answer.block, f.block_of(instruction))
                && history.can_read_again(answer.region, answer.time)
                && (!is_storage || history.is_unchanged_since(STORAGE, answer.time))
                && (answer.region == write.region || !history.alias.may_overlap(answer.region, write.region))
        };
        let Some(&answer) = self.answers.get(&question).and_then(|answers| answers.iter().rev().find(holds)) else {
            return self.remember(f, history, instruction, question, write, were_set);
        };
        let result = if is_storage {
            answer.were_set.get().unwrap_or_else(|| f.bool(true))
        } else {
            f.operand(instruction, write.operand?)
        };
        if answer.region != write.region {
            return copy_instead(f, instruction, write, answer.address, result);
        }
        f.replace_word(instruction, result);
        Some(())
    }

    fn remember(
        &mut self,
        f: &Function,
        history: &History,
        instruction: Value,
        question: Question,
        data: &Touch,
        were_set: Value,
    ) -> Option<()> {
        let address = f.operand(instruction, data.operand?);
        let answers = self.answers.entry(question).or_default();
        if answers.len() == REMEMBERED {
            answers.remove(0);
        }
        answers.push(Answer {
            block: f.block_of(instruction),
            time: history.now(),
            address,
            region: data.region,
            were_set,
        });
        Some(())
    }
}

fn fold_equality(f: &mut Function, instruction: Value, a: &Contents, b: &Contents) -> Option<()> {
    let are_equal = a == b || a.bytes(f)? == b.bytes(f)?;
    replace_by_word(f, instruction, are_equal.into());
    Some(())
}

fn replace_by_word(f: &mut Function, instruction: Value, word: u64) {
    let word = f.u64(word);
    f.replace_word(instruction, word);
}

fn fold_wide(f: &mut Function, history: &History, instruction: Value, touches: &[Touch]) -> Option<()> {
    let opcode = f.as_wide(instruction)?;
    let held = touches
        .iter()
        .filter(|touch| !touch.writes)
        .map(|touch| history.contents(f, touch.region))
        .collect::<Option<Vec<_>>>()?;
    if let [a, b] = held.as_slice()
        && opcode.is_comparison()
    {
        // Two numbers that were widened from words compare as those words.
        if let Some((a, b)) = low_word(f, a).zip(low_word(f, b)) {
            let mut builder = f.before(instruction);
            let (a, b) = (builder.coerce(a, Type::U64), builder.coerce(b, Type::U64));
            let result = builder.binary(opcode, a, b);
            f.replace(instruction, result);
            return Some(());
        }
        if a == b && a.is_definite() {
            replace_by_word(f, instruction, (opcode == Opcode::EQ).into());
            return Some(());
        }
    }
    let mut inputs = held.iter().map(|held| held.bytes(f)?.try_into().ok()).collect::<Option<Vec<[u8; 32]>>>()?;
    if matches!(opcode, Opcode::LSH | Opcode::RSH) {
        let mut count = [0; 32];
        count[24..].copy_from_slice(&f.known_word(f.operand(instruction, 2))?.to_be_bytes());
        inputs.push(count);
    }
    let result = f.evaluate_wide(opcode, &inputs)?;
    let Some(write) = touches.last().filter(|touch| touch.writes) else {
        replace_by_word(f, instruction, result[31].into());
        return Some(());
    };
    let (source, unit) = (bulk::constant_address(&mut f.before(instruction), &result), f.word(Type::UNIT, 0));
    copy_instead(f, instruction, write, source, unit)
}

/// The value of a 256-bit number whose upper 24 bytes are zero.
fn low_word(f: &mut Function, held: &Contents) -> Option<Value> {
    if let Some(bytes) = held.bytes(f) {
        let (upper, low) = bytes.split_last_chunk()?;
        return upper.iter().all(|&byte| byte == 0).then(|| f.u64(u64::from_be_bytes(*low)));
    }
    let (&(24, 8, Piece::Value { value, size: 8, from: 0 }), upper) = held.0.split_last()? else { return None };
    let is_zero = Contents(upper.into()).bytes(f)?.iter().all(|&byte| byte == 0);
    (is_zero && f.tables().is_word(f.ty(value))).then_some(value)
}
