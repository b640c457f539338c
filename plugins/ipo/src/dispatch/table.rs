//! Recognises code that looks a name up among constants, and finds where each name leads.

use std::collections::BTreeMap;

use swayopt_plugin::*;

use crate::{
    fingerprint::is_transparent,
    sequence::{Base, Operand, coded, revert_code},
};

/// A name that is looked for.
#[derive(Clone, Debug)]
pub struct Case {
    pub name: Vec<u8>,
    /// Where the module holds a copy of it.
    pub stored_at: Operand,
    pub target: Block,
}

/// What a tree of tests on a length and on the bytes at one address comes to.
pub struct Table {
    /// The block whose terminator is the first test.
    pub head: Block,
    /// The blocks of the other tests, each after its predecessors.
    pub tests: Vec<Block>,
    pub length: Value,
    /// The address of the name.
    pub name: Operand,
    /// The cases of each length.
    pub cases: BTreeMap<u64, Vec<Case>>,
    pub otherwise: Block,
}

#[derive(Clone)]
enum Test {
    Length(u64),
    Name { at: Operand, name: Vec<u8>, stored_at: Operand },
}

/// The value that `condition` compares with a constant, and the constant.
fn as_length_test(f: &Function<'_>, condition: Value) -> Option<(Value, u64)> {
    let [a, b] = f.matches(condition, Opcode::EQ)?;
    let (value, word) = f.as_word(b).map(|word| (a, word)).or_else(|| Some((b, f.as_word(a)?)))?;
    (f.ty(value) == Type::U64).then_some((value, word))
}

/// The two addresses that `condition` compares, with the number of bytes.
fn as_comparison(f: &Function<'_>, condition: Value) -> Option<([Value; 2], u64)> {
    if f.as_wide(condition) == Some(Opcode::EQ) {
        return Some((f.matches(condition, Opcode::WIDE_CMP)?, 32));
    }
    let asm = f.tables().asm_data(f.as_asm(condition)?);
    let [op] = asm.ops.as_slice() else { return None };
    let &[result, a, b, length] = op.registers.as_slice() else { return None };
    let input = |register| Some(f.operand(condition, asm.operand_of(register)?));
    let is_meq = op.mnemonic.as_str() == "meq" && result == asm.result;
    is_meq.then_some(([input(a)?, input(b)?], f.known_word(input(length)?)?))
}

fn as_name_test(f: &Function<'_>, condition: Value) -> Option<Test> {
    let (addresses, length) = as_comparison(f, condition)?;
    let [a, b] = addresses.map(|address| Operand::of(f, address));
    let with = |at: Operand, stored_at: Operand| {
        let Base::Global(global) = stored_at.base else { return None };
        let image = f.tables().constant_image(f.tables().global(global).fixed_value()?)?;
        let name = image.get(usize::try_from(stored_at.offset).ok()?..)?.get(..usize::try_from(length).ok()?)?;
        Some(Test::Name { at, name: name.to_vec(), stored_at })
    };
    with(a, b).or_else(|| with(b, a))
}

/// The condition of the `cbr` that ends `block`, if its edges pass nothing.
fn condition(f: &Function<'_>, block: Block) -> Option<Value> {
    f.matches(f.terminator(block), Opcode::CBR).map(|[condition]| f.strip_casts(condition))
}

impl Table {
    /// The table that starts at the end of `head`. `blocks` are those that `head` dominates, in an order
    /// where only back edges lead to an earlier one.
    pub fn at(f: &Function<'_>, head: Block, blocks: &[Block]) -> Option<Self> {
        let (length, first) = as_length_test(f, condition(f, head)?)?;
        let mut tests = BTreeMap::from([(head, Test::Length(first))]);
        let (mut order, mut name, mut waiting) = (Vec::new(), None, 2);
        for &block in &blocks[1..] {
            let from_tests = f.predecessors(block).filter(|from| tests.contains_key(from)).count();
            let is_inside = from_tests == f.incoming(block).len();
            if let Some(test) = is_inside.then(|| test_in(f, block, length, &mut name)).flatten() {
                tests.insert(block, test);
                order.push(block);
                waiting += 2;
            }
            waiting -= from_tests;
            if waiting == 0 {
                break;
            }
        }

        let mut table =
            Self { head, tests: order, length, name: name?, cases: BTreeMap::new(), otherwise: Block::NONE };
        // The name's address is computed at the head, which is safe next to the length that was loaded.
        let [from] = f.matches(f.strip_casts(length), Opcode::LOAD)?;
        let from = Operand::of(f, from);
        if table.name != (Operand { offset: from.offset + 8, ..from }) {
            return None;
        }
        // Every length that is not tested takes the same way.
        table.otherwise = table.follow(f, &tests, None)?;
        for test in tests.values() {
            if let Test::Length(length) = *test
                && !table.cases.contains_key(&length)
            {
                table.cases.insert(length, Vec::new());
                let miss = table.follow(f, &tests, Some(length))?;
                if miss != table.otherwise && revert_code(f, miss)? != revert_code(f, table.otherwise)? {
                    return None;
                }
            }
        }
        table.cases.retain(|_, cases| !cases.is_empty());
        Some(table).filter(|table| !table.cases.is_empty())
    }

    /// Follows a name of `length` that matches nothing, noting the cases that it passes by.
    fn follow(&mut self, f: &Function<'_>, tests: &BTreeMap<Block, Test>, length: Option<u64>) -> Option<Block> {
        let mut block = self.head;
        loop {
            let target = |slot| f.target(Edge { branch: f.terminator(block), slot });
            block = match &tests[&block] {
                Test::Length(tested) => target((length != Some(*tested)).into()),
                Test::Name { name, stored_at, .. } => {
                    // A test that reads other bytes than the name's would not say which name it is.
                    if length != Some(name.len() as u64) || tests.contains_key(&target(0)) {
                        return None;
                    }
                    let cases = self.cases.get_mut(&length?)?;
                    if cases.iter().all(|case| case.name != *name) {
                        cases.push(Case { name: name.clone(), stored_at: *stored_at, target: target(0) });
                    }
                    target(1)
                }
            };
            if block == self.head {
                return None;
            }
            if !tests.contains_key(&block) {
                return Some(block);
            }
        }
    }
}

/// The test that is all that `block` does. Its free instructions must be fit to move to the head.
fn test_in(f: &Function<'_>, block: Block, length: Value, name: &mut Option<Operand>) -> Option<Test> {
    let condition = condition(f, block).filter(|_| f.args(block).is_empty())?;
    let last = f.terminator(block);
    let is_private = |value| f.users(value).all(|user| f.block_of(user) == block);
    if !coded(f, block).eq([condition, last]) {
        return None;
    }
    let test = match as_length_test(f, condition) {
        Some((tested, word)) => (tested == length).then_some(Test::Length(word))?,
        None => as_name_test(f, condition)?,
    };
    let tested_name = if let Test::Name { at, .. } = test { Some(at) } else { *name };
    let can_move = |value| {
        let operand = Operand::of(f, value);
        match operand.base {
            Base::Value(base) if base == condition => is_private(value),
            Base::Value(_) => operand.offset == 0 || Some(operand) == tested_name,
            _ => true,
        }
    };
    let is_clean = f.instructions(block).filter(|&value| is_transparent(f, value)).all(can_move);
    let is_same_name = name.is_none() || *name == tested_name;
    (is_clean && is_private(condition) && is_same_name).then(|| {
        *name = tested_name;
        test
    })
}
