//! Printing and verifying what only edits can make.

use swayopt::{
    ir::{FunctionState, Module},
    text::{explain, local_names, parse_str, print},
    verify::verify,
};
use swayopt_plugin::*;

use super::{EVERY_FORM, reprint, script};

fn find(body: &Body, opcode: Opcode) -> Value {
    body.all_instructions().find(|&value| body.opcode(value) == opcode).unwrap()
}

#[track_caller]
fn assert_invalid(edit: impl FnOnce(&mut Module), reason: &str, line: &str) {
    let mut module = parse_str(EVERY_FORM).unwrap();
    edit(&mut module);
    let shown = explain(&module, &verify(&module).unwrap_err()).to_string();
    assert!(shown.contains(reason) && shown.contains(line), "{shown}");
}

#[test]
fn what_an_edit_left_dangling_is_found_and_shown() {
    let erase_first = |opcode| {
        move |module: &mut Module| {
            let value = find(&module.functions[1], opcode);
            module.functions[1].erase(value);
        }
    };
    assert_invalid(erase_first(Opcode::MUL), "in `arithmetic`: operand 1 was erased", "div erased, a");
    assert_invalid(erase_first(Opcode::RET), "expected block `join` to end in", "join(mut v");
    let erase_local = |module: &mut Module| {
        let data = LocalData { ty: Type::NONE, initial: Constant::NONE, ..*module.functions[2].local(Local(0)) };
        module.functions[2].set_local(Local(0), data);
    };
    assert_invalid(erase_local, "its local was erased", "get_local __ptr [u8; 3], erased");
    let erase_global = |module: &mut Module| module.tables.symbols_mut().globals[2].kind = GlobalKind::ERASED;
    assert_invalid(erase_global, "its global was erased", "get_global __ptr [u64; 2], erased");
    let erase_decoder = |module: &mut Module| module.set_functions(&[1, 2, 3].map(FunctionId));
    assert_invalid(erase_decoder, "in `FEE`: its decoder was erased", "FEE = config u64, erased");
    let erase_callee = |module: &mut Module| {
        module.tables.symbols_mut().globals[0].decoder = FunctionId(1);
        erase_decoder(module);
    };
    assert_invalid(erase_callee, "calls a function that was erased", "call erased(");
    assert_invalid(|module| module.functions[3] = FunctionState::default(), "has no blocks", "fn chain(");
    let drop_param = |module: &mut Module| _ = module.tables.symbols_mut().signatures[3].params.pop();
    assert_invalid(drop_param, "the signature's 3 arguments, found 4", "entry(n: u64");
}

#[test]
fn equal_and_odd_names_are_told_apart() {
    let mut module = parse_str(&script("br b()\nb():\nret u64 n")).unwrap();
    let mut name = |text| module.tables.intern_name(text);
    let (locals, labels, param) =
        (["x", "x0", "x", "a.b", "9", "y", ""].map(&mut name), ["b", "entry"].map(&mut name), name("v0"));
    let body = &mut module.functions[0];
    for name in locals {
        body.add_local(LocalData { name, ty: Type::U64, initial: Constant::NONE, mutable: false });
    }
    for name in labels {
        let block = body.add_block(name, Block::NONE);
        body.insert(Position::end_of(block), Opcode::JMP_MEM, Type::UNIT, 0, &[], Metadata::NONE);
    }
    module.tables.symbols_mut().signatures[0].params.iter_mut().for_each(|each| each.name = param);

    let frame = local_names(&module.tables, &module.functions[0]);
    let frame: Vec<_> = frame.iter().map(|(local, name)| (local.0, &**name)).collect();
    assert_eq!(frame, [(7, "_"), (5, "_9"), (4, "a_b"), (0, "pair"), (1, "x"), (3, "x_1"), (2, "x_2"), (6, "y")]);
    let printed = print(&module);
    assert!(["b_1():", "entry_1():", "main(_v0: u64, _v0_1: "].iter().all(|text| printed.contains(text)), "{printed}");
    assert_eq!(reprint(&printed), printed);
}

/// Whatever instruction stands anywhere, the verifier answers, and what it accepts survives the text.
#[test]
fn random_edits_are_judged_without_a_panic() {
    let original = parse_str(EVERY_FORM).unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let mut accepted = 0;
    for _ in 0..4000 {
        let mut module = original.clone();
        let body = &mut module.functions[random.usize(..4)];
        let victim = random.choice(body.all_instructions().collect::<Vec<_>>()).unwrap();
        let (mut node, mut operands) = (*body.node(victim), body.operands(victim).to_vec());
        match random.u8(..5) {
            0 => node.ty = Type::at(random.usize(..original.tables.types.bound())),
            1 => {
                operands.iter_mut().take(2).for_each(|operand| *operand = Value::at(random.usize(..body.value_bound())))
            }
            // The host refuses an edit that would give an edge no target, or the wrong number of arguments.
            _ if node.opcode.edge_count() > 0 => continue,
            2 => node.opcode = Opcode(random.u16(8..80)),
            3 => node.imm = random.u64(..) >> random.u8(..64),
            _ => operands.resize(random.usize(..5), victim),
        }
        body.rewrite(victim, node.opcode, node.ty, node.imm, &operands);
        match verify(&module) {
            Err(invalid) => assert!(explain(&module, &invalid).position().is_some()),
            Ok(()) => {
                let printed = print(&module);
                assert_eq!(reprint(&printed), printed);
                accepted += 1;
            }
        }
    }
    assert!((200..3000).contains(&accepted), "{accepted} edits were valid");
}
