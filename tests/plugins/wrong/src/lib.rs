//! Ten passes that are right but for one mistake each, two for each common cause of wrong code.

#![forbid(unsafe_code)]

use swayopt_plugin::*;

swayopt_plugin::export_passes![
    // A list of its own of what writes memory.
    Pass::function("forgets-clears", "Reuse a word in memory across `mem_clear_val`", |f| {
        reuse_words(f, |f, writer, _| f.opcode(writer) == Opcode::MEM_CLEAR_VAL);
    }),
    Pass::function("forgets-wide", "Reuse a word in memory across `wide` arithmetic", |f| {
        reuse_words(f, |f, writer, _| f.opcode(writer) == Opcode::WIDE);
    }),
    // "Another" or "unknown" is read as "apart".
    Pass::function("trusts-parameters", "Take two pointer parameters to be apart", |f| {
        reuse_words(f, |f, writer, held| {
            let is_other_param = |base| Base::Value(base) != held && f.params().contains(&base);
            matches!(held, Base::Value(base) if f.params().contains(&base))
                && matches!(stored_to(f, writer), Some((Base::Value(base), _)) if is_other_param(base))
        });
    }),
    Pass::function("trusts-loaded-pointers", "Take a pointer from memory to miss every local", |f| {
        reuse_words(f, |f, writer, held| {
            matches!(held, Base::Local(_))
                && matches!(stored_to(f, writer), Some((Base::Value(base), _)) if f.opcode(base) == Opcode::LOAD)
        });
    }),
    // The evidence of one path.
    Pass::function("kills-on-one-path", "Drop a store that one successor overwrites", kill_stores),
    Pass::function("forwards-on-one-path", "Give a load the constant that one predecessor stores", forward_constants),
    // Too coarse an identity.
    Pass::function("merges-edges", "Treat two edges to one block as one edge", merge_edges),
    Pass::module("merges-by-shape", "Merge functions that differ only in their constants", merge_functions),
    // Arithmetic is taken to be the host's, and pure.
    Pass::function("drops-traps", "Drop an unused subtraction", |f| {
        let unused: Vec<_> = f.all_instructions().filter(|&v| f.opcode(v) == Opcode::SUB && !f.is_used(v)).collect();
        unused.into_iter().for_each(|value| f.erase(value));
    }),
    Pass::function("wraps-shifts", "Fold a shift with its count modulo 64", fold_shifts),
];

#[derive(Clone, Copy, PartialEq)]
enum Base {
    Local(Local),
    Value(Value),
}

type Address = (Base, i64);

fn address(f: &Function, pointer: Value) -> Address {
    let (base, offset) = f.split_address(pointer);
    (f.as_local(base).map_or(Base::Value(base), Base::Local), offset)
}

fn stored_to(f: &Function, instruction: Value) -> Option<Address> {
    f.matches(instruction, Opcode::STORE).map(|[pointer, _]| address(f, pointer))
}

fn loaded_word(f: &Function, instruction: Value) -> Option<Address> {
    f.matches(instruction, Opcode::LOAD).filter(|_| f.ty(instruction) == Type::U64).map(|[pointer]| address(f, pointer))
}

fn stored_word(f: &Function, instruction: Value) -> Option<(Address, Value)> {
    let [pointer, value] = f.matches(instruction, Opcode::STORE)?;
    (f.ty(value) == Type::U64).then(|| (address(f, pointer), value))
}

/// Whether `instruction` may write what `base` points into. Only two locals are known to be apart.
fn may_write(f: &Function, instruction: Value, base: Base) -> bool {
    let is_apart = matches!((stored_to(f, instruction), base), (Some((Base::Local(a), _)), Base::Local(b)) if a != b);
    f.effects(instruction).intersects(Effects::ANY_WRITE) && !is_apart
}

/// Within a block, replaces a load by the word that was last stored or loaded there.
fn reuse_words(f: &mut Function, is_harmless: fn(&Function, Value, Base) -> bool) {
    for block in f.blocks().collect::<Vec<_>>() {
        let mut held: Vec<(Address, Value)> = Vec::new();
        for instruction in f.instructions(block).collect::<Vec<_>>() {
            held.retain(|&((base, _), _)| !may_write(f, instruction, base) || is_harmless(f, instruction, base));
            held.extend(stored_word(f, instruction));
            let Some(loaded) = loaded_word(f, instruction) else { continue };
            match held.iter().rfind(|(address, _)| *address == loaded) {
                Some(&(_, value)) => f.replace(instruction, value),
                None => held.push((loaded, instruction)),
            }
        }
    }
}

fn kill_stores(f: &mut Function) {
    let is_overwritten = |store: Value| {
        let (target, _) = stored_word(f, store)?;
        let block = f.block_of(store);
        let rest = std::iter::successors(f.next(store), |&next| f.next(next));
        let path = rest.chain(f.instructions(f.successors(block).next()?));
        let mut unread = path.take_while(|&next| !f.effects(next).intersects(Effects::ANY_READ));
        unread.find(|&next| next != store && stored_word(f, next).is_some_and(|(other, _)| other == target))
    };
    let dead: Vec<_> = f.all_instructions().filter(|&store| is_overwritten(store).is_some()).collect();
    dead.into_iter().for_each(|store| f.erase(store));
}

fn forward_constants(f: &mut Function) {
    let stored_constant = |load: Value| {
        let source = loaded_word(f, load)?;
        let before = std::iter::successors(f.previous(load), |&earlier| f.previous(earlier));
        let mut path = before.chain(f.instructions_reversed(f.predecessors(f.block_of(load)).next()?));
        let (target, value) = stored_word(f, path.find(|&earlier| may_write(f, earlier, source.0))?)?;
        (target == source && f.as_word(value).is_some()).then_some((load, value))
    };
    let known: Vec<_> = f.all_instructions().filter_map(stored_constant).collect();
    known.into_iter().for_each(|(load, value)| f.replace(load, value));
}

fn merge_edges(f: &mut Function) {
    for block in f.blocks().collect::<Vec<_>>() {
        if let [yes, no] = f.outgoing(block).collect::<Vec<_>>()[..]
            && f.target(yes) == f.target(no)
        {
            f.take_edge(yes);
        }
    }
}

fn merge_functions(m: &mut Module) {
    let shape = |id: FunctionId| {
        let f = m.function(id);
        let order: Vec<_> =
            f.blocks().flat_map(|block| f.args(block).iter().copied().chain(f.instructions(block))).collect();
        let describe = |&value: &Value| {
            let operands: Vec<_> =
                f.operands(value).iter().map(|operand| order.iter().position(|v| v == operand)).collect();
            (f.opcode(value), f.ty(value), f.imm(value), operands)
        };
        let locals: Vec<_> = f.locals().map(|local| *f.local(local)).collect();
        (f.signature().result, locals, order.iter().map(describe).collect::<Vec<_>>())
    };
    let functions: Vec<_> = m.functions().into_iter().filter(|&id| !m.tables().signature(id).is_entry()).collect();
    let shapes: Vec<_> = functions.iter().map(|&id| (id, shape(id))).collect();
    let first_like =
        |id| shapes.iter().find(|(_, shape)| shapes.iter().any(|other| other.0 == id && other.1 == *shape));
    for caller in m.functions() {
        let mut f = m.edit(caller);
        for call in f.all_instructions().collect::<Vec<_>>() {
            if let Some(&(first, _)) = f.as_call(call).and_then(first_like) {
                let args = f.operands(call).to_vec();
                f.rewrite(call, Opcode::CALL, f.ty(call), first.into(), &args);
            }
        }
    }
}

fn fold_shifts(f: &mut Function) {
    for shift in f.all_instructions().collect::<Vec<_>>() {
        if let Some([Some(word), Some(count)]) = f.matches(shift, Opcode::RSH).map(|pair| pair.map(|v| f.as_word(v))) {
            let folded = f.word(f.ty(shift), word.wrapping_shr(count as u32));
            f.replace(shift, folded);
        }
    }
}
