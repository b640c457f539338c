//! `narrow-values`: the parameters and results that always fit a byte.
//!
//! A `u8` or a `bool` in a register can hold more than a byte, and storing it drops the rest. A pass
//! that skips the store masks the value unless it is known to be narrow.

use swayopt_plugin::*;

pub const PASS: Pass =
    Pass::module_analysis::<NarrowValues>("Parameters and results that always fit a byte", |module| {
        analyse(module).into()
    });

/// How many values one question looks at.
const SEARCH_LIMIT: usize = 24;
/// The most edges into a block whose arguments it looks through.
const EDGE_LIMIT: usize = 256;
/// The bit of a function's result; the parameters have the ones below it.
const RESULT: u64 = 63;

schema! {
    /// For each function, a bit for each narrow parameter and one for a narrow result.
    pub struct NarrowValues("narrow-values", 1) {
        bits: u64,
    }
}

impl NarrowValues {
    /// What a byte store of `value` leaves in memory, as a value of the same type.
    pub fn truncate(&self, b: &mut Builder, value: Value) -> Value {
        if is_narrow(b, &self.bits, value) {
            return value;
        }
        let (ty, word, mask) = (b.ty(value), b.coerce(value, Type::U64), b.u64(0xff));
        let masked = b.binary(Opcode::AND, word, mask);
        b.coerce(masked, ty)
    }
}

fn has_bit(bits: &[u64], function: FunctionId, bit: u64) -> bool {
    bits.get(function.index()).is_some_and(|bits| bits >> bit & 1 == 1)
}

fn is_narrow(f: &Function, bits: &[u64], value: Value) -> bool {
    let mut wanted = smallvec::SmallVec::<[Value; SEARCH_LIMIT]>::from_slice(&[value]);
    let mut next = 0;
    while let Some(&value) = wanted.get(next) {
        next += 1;
        let value = f.strip_casts(value);
        let is_byte = |&operand: &Value| f.known_word(operand).is_some_and(|word| word <= 0xff);
        let mut want = |source| {
            if !wanted.contains(&source) {
                wanted.push(source);
            }
            wanted.len() < SEARCH_LIMIT
        };
        let holds = match (f.opcode(value), f.operands(value)) {
            (Opcode::CONST, _) => is_byte(&value),
            (Opcode::LOAD, _) => f.size_of(f.ty(value)) <= 1,
            (Opcode::EQ | Opcode::LT | Opcode::GT | Opcode::WIDE_CMP | Opcode::BITCAST, _) => f.ty(value) == Type::BOOL,
            (Opcode::STATE_LOAD_QUAD_WORD | Opcode::STATE_STORE_WORD | Opcode::STATE_CLEAR, _) => true,
            (Opcode::AND, operands) if operands.iter().any(is_byte) => true,
            (Opcode::MOD, &[_, divisor]) => f.known_word(divisor).is_some_and(|divisor| divisor <= 0x100),
            (Opcode::AND | Opcode::RSH | Opcode::DIV, &[a, _]) => want(a),
            (Opcode::OR | Opcode::XOR, &[a, b]) => want(a) && want(b),
            (Opcode::CALL, _) => f.as_call(value).is_some_and(|callee| has_bit(bits, callee, RESULT)),
            (Opcode::ARG, _) if f.block_of(value) == f.entry() => {
                f.imm(value) < RESULT && has_bit(bits, f.id(), f.imm(value))
            }
            (Opcode::ARG, _) => f.incoming(f.block_of(value)).len() <= EDGE_LIMIT && f.arg_sources(value).all(want),
            (Opcode::ASM, _) => f.as_asm(value).map(|asm| f.tables().asm_data(asm)).is_some_and(|asm| {
                let last = asm.ops.last().filter(|op| op.registers.first() == Some(&asm.result));
                last.is_some_and(|op| matches!(op.mnemonic.as_str(), "lb" | "meq" | "eq" | "lt" | "gt"))
            }),
            _ => false,
        };
        if !holds {
            return false;
        }
    }
    true
}

/// Starts from "every byte-typed parameter and result is narrow", and withdraws what fails.
fn analyse(module: &Module) -> NarrowValues {
    let tables = module.tables();
    let mut bits = vec![0_u64; tables.function_bound()];
    let is_byte = |ty| matches!(ty, Type::BOOL | Type::U8);
    let has_byte =
        |signature: &Signature| is_byte(signature.result) || signature.params.iter().any(|it| is_byte(it.ty));
    if !tables.functions().iter().any(|&id| has_byte(tables.signature(id))) {
        return NarrowValues { bits: bits.into() };
    }
    let graph = CallGraph::unordered(module);
    for &id in tables.functions() {
        let signature = tables.signature(id);
        let params = (0..RESULT).zip(signature.params.iter().map(|param| param.ty)).filter(|_| graph.is_private(id));
        let bytes = params.chain([(RESULT, signature.result)]).filter(|&(_, ty)| is_byte(ty));
        bits[id.index()] = bytes.map(|(bit, _)| 1 << bit).sum();
    }
    let mut waiting: Vec<_> = graph.callers_first().collect();
    let mut is_waiting = SideTable::<FunctionId, bool>::filled(tables.function_bound(), true);
    while let Some(id) = waiting.pop() {
        is_waiting[id] = false;
        let f = module.function(id);
        let has_result = has_bit(&bits, id, RESULT);
        let returned = f
            .blocks()
            .take_while(|_| has_result)
            .filter_map(|block| f.matches(f.terminator(block), Opcode::RET))
            .map(|[value]| (id, RESULT, value));
        let passed = graph
            .calls_in(id)
            .iter()
            .flat_map(|site| (0..RESULT).zip(f.operands(site.call)).map(|(bit, &value)| (site.callee, bit, value)));
        for (owner, bit, value) in returned.chain(passed) {
            if has_bit(&bits, owner, bit) && !is_narrow(&f, &bits, value) {
                bits[owner.index()] &= !(1 << bit);
                let callers = graph.calls_to(owner).iter().map(|site| site.caller).filter(|_| bit == RESULT);
                waiting.extend(
                    callers.chain([owner]).filter(|&affected| !std::mem::replace(&mut is_waiting[affected], true)),
                );
            }
        }
    }
    NarrowValues { bits: bits.into() }
}
