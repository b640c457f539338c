//! The cheapest ways to compute a branch's condition, and its opposite.
//!
//! A `cbr` jumps on any word but 0, and the VM has no comparison with an immediate. So `x != 5` is one
//! `xori`, `x >= 10` one `divi`, and `x != 0` nothing at all.

use swayopt_plugin::{AsmOp, Function, Opcode, Price, Register, Type, Value, fuel};

const NEGATION_LIMIT: usize = 4;

/// An operand that may still have to be made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Value(Value),
    Word(u64),
}

/// A word that is not 0 exactly when the branch should jump.
#[derive(Clone, Copy)]
pub enum Test {
    /// A value that is there already.
    Given(Value),
    Binary(Opcode, Value, Input),
    /// A constant is less than the value.
    Above(u64, Value),
    /// A comparison of 256-bit numbers, in the opposite mode.
    OppositeWide(Value),
}

/// A [`Test`], and what it costs beyond the code that stays either way.
#[derive(Clone, Copy)]
pub struct Form {
    pub test: Test,
    pub price: Price,
}

/// The forms that jump when `condition` holds, and when it does not.
pub fn forms(f: &Function, condition: Value) -> [Form; 2] {
    forms_within(f, condition, true, NEGATION_LIMIT)
}

/// `is_private` says that the users of `value` serve this branch alone.
fn forms_within(f: &Function, mut value: Value, mut is_private: bool, depth: usize) -> [Form; 2] {
    let original = value;
    is_private &= f.only_use(value).is_some();
    for _ in 0..NEGATION_LIMIT {
        let Some(source) = f.retyped(value) else { break };
        (value, is_private) = (source, is_private && f.only_use(source).is_some());
    }
    let given = Form { test: Test::Given(original), price: if is_private { own_price(f, value) } else { Price::FREE } };
    let negated =
        Form { test: Test::Binary(Opcode::EQ, original, Input::Word(0)), price: given.price + Price::simple(1) };
    let Some([holds, fails]) = rewritten(f, value, is_private, depth) else { return [given, negated] };
    let cheaper = |kept: Form, new: Form| if new.price.gas < kept.price.gas { new } else { kept };
    [cheaper(given, holds), cheaper(negated, fails)]
}

/// What goes away with `value`, if the branch stops using it.
fn own_price(f: &Function, value: Value) -> Price {
    match f.opcode(value) {
        Opcode::EQ if f.known_word(f.operand(value, 1)) == Some(0) => {
            let inner = f.operand(value, 0);
            let is_private = f.only_use(inner).is_some() && f.opcode(inner) != Opcode::EQ;
            f.price(value) + if is_private { own_price(f, inner) } else { Price::FREE }
        }
        opcode if opcode.is_comparison() => f.price(value),
        _ => Price::FREE,
    }
}

fn rewritten(f: &Function, value: Value, is_private: bool, depth: usize) -> Option<[Form; 2]> {
    if is_private && opposite_wide_mode(f, value).is_some() {
        let form = |test| Form { test, price: Price::FREE };
        return Some([form(Test::Given(value)), form(Test::OppositeWide(value))]);
    }
    let (opcode, a, b) = match (f.opcode(value), f.operands(value)) {
        (Opcode::GT, &[a, b]) => (Opcode::LT, b, a),
        (Opcode::EQ, &[a, b]) if f.known_word(a).is_some() => (Opcode::EQ, b, a),
        (opcode @ (Opcode::EQ | Opcode::LT), &[a, b]) => (opcode, a, b),
        _ => return None,
    };
    if !f.tables().is_word(f.ty(a)) {
        return None;
    }
    let swapped = |[holds, fails]: [Form; 2]| [fails, holds];
    let non_zero = |inner| (depth > 0).then(|| forms_within(f, inner, is_private, depth - 1));
    match (opcode, f.known_word(a), f.known_word(b)) {
        (_, Some(_), Some(_)) => None,
        (Opcode::EQ, _, Some(0)) | (Opcode::LT, _, Some(1)) => non_zero(a).map(swapped),
        (Opcode::LT, Some(0), _) => non_zero(b),
        (Opcode::EQ, _, word) => {
            let other = word.map_or(Input::Value(b), Input::Word);
            Some([binary(Opcode::EQ, a, other), binary(Opcode::XOR, a, other)])
        }
        (_, _, Some(limit)) if limit > 0 => Some([binary(Opcode::LT, a, Input::Word(limit)), at_least(a, limit)]),
        (_, Some(below), _) if below < u64::MAX => {
            Some([at_least(b, below + 1), binary(Opcode::LT, b, Input::Word(below + 1))])
        }
        _ => None,
    }
}

fn load_price(word: u64) -> Price {
    Price::simple((word > 1).into())
}

fn binary(opcode: Opcode, a: Value, b: Input) -> Form {
    let load = match b {
        Input::Word(word) if opcode.is_comparison() || word > fuel::MAX_SHORT_IMMEDIATE => load_price(word),
        _ => Price::FREE,
    };
    Form { test: Test::Binary(opcode, a, b), price: load + Price::simple(1) }
}

/// `value >= limit`, for a limit above 1.
fn at_least(value: Value, limit: u64) -> Form {
    if limit.is_power_of_two() {
        binary(Opcode::RSH, value, Input::Word(limit.ilog2().into()))
    } else if limit <= fuel::MAX_SHORT_IMMEDIATE {
        binary(Opcode::DIV, value, Input::Word(limit))
    } else {
        Form { test: Test::Above(limit - 1, value), price: Price::simple(2) }
    }
}

/// The immediate of the `wqcm` that gives the opposite of `value`.
fn opposite_wide_mode(f: &Function, value: Value) -> Option<u64> {
    /// Set when the right side is an address. The modes are `==`, `!=`, `<`, `>`, `<=` and `>=`.
    const INDIRECT: u64 = 32;
    let mode = match (f.opcode(value), f.as_asm(value).map(|asm| f.tables().asm_data(asm))) {
        (Opcode::WIDE_CMP, _) => match f.as_wide(value)? {
            Opcode::EQ => INDIRECT,
            Opcode::LT => INDIRECT | 2,
            _ => INDIRECT | 3,
        },
        (_, Some(asm)) => match &asm.ops[..] {
            [op] if op.mnemonic.as_str() == "wqcm" && op.registers.first() == Some(&asm.result) => {
                op.immediate.into_option()?
            }
            _ => return None,
        },
        _ => return None,
    };
    Some((mode & INDIRECT) | [1, 0, 5, 4, 3, 2].get((mode & !INDIRECT) as usize)?)
}

/// Computes `test` for `branch`, as a `bool`.
pub fn build(f: &mut Function, branch: Value, test: Test) -> Value {
    let word = match test {
        Test::Given(value) => value,
        Test::Binary(opcode, a, other) => {
            let b = &mut f.before(branch);
            let left = b.coerce(a, Type::U64);
            let right = match other {
                Input::Value(value) => b.coerce(value, Type::U64),
                Input::Word(word) => b.u64(word),
            };
            b.binary(opcode, left, right)
        }
        Test::Above(limit, value) => {
            let b = &mut f.before(branch);
            let (left, right) = (b.u64(limit), b.coerce(value, Type::U64));
            b.binary(Opcode::LT, left, right)
        }
        Test::OppositeWide(comparison) => build_opposite_wide(f, comparison),
    };
    f.before(branch).coerce(word, Type::BOOL)
}

/// It stands where `comparison` does, since it reads memory.
fn build_opposite_wide(f: &mut Function, comparison: Value) -> Value {
    let (mode, operands) = (opposite_wide_mode(f, comparison), f.operands(comparison).to_vec());
    if let Some(mut asm) = f.as_asm(comparison).map(|asm| f.tables().asm_data(asm).clone()) {
        asm.ops[0].immediate = mode.into();
        let asm = f.intern_asm(&asm);
        return f.before(comparison).instruction(Opcode::ASM, Type::BOOL, asm.into(), &operands);
    }
    let [a, b, result] = [0, 1, 2].map(Register::declared);
    f.before(comparison).asm(&operands, &[AsmOp::new("wqcm", &[result, a, b], mode)], result, Type::BOOL)
}
