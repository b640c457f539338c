//! What a function keeps about itself stays true under edits: its counts of opcodes, and whether it is compact.

use fastrand::Rng;
use swayopt::{Optimizer, fuzz::generate, ir::FunctionState, text::parse_str, verify::verify};
use swayopt_plugin::*;

/// All that a pass could tell two functions apart by.
fn arenas(body: &Body) -> String {
    let values = body.values().map(|value| {
        let Node { opcode, ty, imm, .. } = *body.node(value);
        (opcode, ty, imm, body.operands(value), body.uses(value).collect::<Vec<_>>(), body.next(value))
    });
    format!("{:?}", (values.collect::<Vec<_>>(), &body.block_pool, &body.local_pool))
}

/// An erased instruction leaves `compact` no choice but to copy.
fn rebuilt(function: &FunctionState) -> FunctionState {
    let mut copy = function.clone();
    let nop = copy.insert(Position::end_of(copy.entry()), Opcode::NOP, Type::UNIT, 0, &[], Metadata::NONE);
    copy.erase(nop);
    copy.compact();
    copy
}

/// Makes an edit and takes it back, which leaves the text as it was but may reorder a list.
fn stir(function: &mut FunctionState, random: &mut Rng) {
    let instruction = random.choice(function.all_instructions().collect::<Vec<_>>()).unwrap();
    let (Node { opcode, ty, imm, .. }, operands) =
        (*function.node(instruction), function.operands(instruction).to_vec());
    match random.u8(..4) {
        0 => _ = function.word(Type::U64, random.u64(..3)),
        1 if !operands.is_empty() => {
            let at = function.use_of(instruction, 0);
            function.set_use(at, instruction);
            function.set_use(at, operands[0]);
        }
        _ => {
            function.rewrite(instruction, Opcode::NOP, ty, 0, &operands);
            function.rewrite(instruction, opcode, ty, imm, &operands);
        }
    }
}

#[test]
fn a_function_is_compact_just_when_compacting_would_change_nothing() {
    let (mut random, mut answers) = (Rng::with_seed(3), [0; 2]);
    for seed in 0..60 {
        for mut function in parse_str(&generate(seed)).unwrap().functions {
            assert!(function.is_compact(), "seed {seed}");
            stir(&mut function, &mut random);
            let compact = rebuilt(&function);
            assert!(compact.is_compact());
            assert_eq!(function.is_compact(), arenas(&function) == arenas(&compact), "seed {seed}");
            answers[usize::from(function.is_compact())] += 1;
        }
    }
    assert!(answers.iter().all(|&count| count > 20), "{answers:?}");
}

#[test]
fn opcodes_are_counted_and_found_after_any_passes() {
    let optimizer = Optimizer::bundled().unwrap();
    for (seed, passes) in (0..60).zip(["inline,mem2reg,simplify-cfg,dce", "O2", "Os"].into_iter().cycle()) {
        let mut module = parse_str(&generate(seed)).unwrap();
        optimizer.optimize(&mut module, passes).unwrap();
        verify(&module).unwrap();
        for body in &module.functions {
            for opcode in (0..=Opcode::JMP_MEM.0).map(Opcode) {
                let has_opcode = |&value: &Value| body.opcode(value) == opcode;
                assert!(body.values_of(opcode).eq(body.values().filter(has_opcode)), "seed {seed}: {opcode:?}");
                assert!(body.instructions_of(opcode).eq(body.all_instructions().filter(has_opcode)));
                let is_exact = opcode.0 <= Opcode::READ_REGISTER.0 || opcode.is_terminator();
                assert!(!is_exact || body.at_most(opcode) == body.values_of(opcode).count());
            }
        }
    }
}
