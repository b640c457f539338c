//! `out-of-ssa`: replaces block arguments by locals, for a reader or for a back end without them.
//!
//! An argument shares its local with the arguments and instructions that feed it, wherever their
//! lifetimes allow. Such an instruction stores its result at once, and its edge copies nothing. The
//! copies that an edge still needs read all their sources before they write, so a swap comes out right.
//! The function's parameters stay.

use swayopt_plugin::*;

use crate::{liveness::Classes, safety::PAIRED};

pub const PASS: Pass = Pass::function("out-of-ssa", "Replace block arguments by variables", run)
    .category("loops")
    .options(&[PassOption::new("naive", "Give each argument a variable of its own", OptionDefault::Flag(false))])
    .requires(&[Frequencies::NAME]);

struct Variables {
    classes: Classes,
    /// The address of the local of each class, by its root.
    addresses: SideTable<Value, Value>,
}

fn run(f: &mut Function) {
    if f.blocks().skip(1).all(|block| f.args(block).is_empty()) || f.moves_stack() {
        return;
    }
    f.erase_unreachable();
    let joins: Vec<_> = f.blocks().skip(1).filter(|&block| !f.args(block).is_empty()).collect();
    let args: Vec<_> = joins.iter().flat_map(|&block| f.args(block)).copied().collect();
    let mut edges: Vec<_> = joins.iter().flat_map(|&block| f.incoming(block)).copied().collect();
    let pairs =
        |f: &Function, edge| f.args(f.target(edge)).iter().copied().zip(f.edge_args(edge).to_vec()).collect::<Vec<_>>();

    let mut classes = Classes::new(f);
    if !f.option::<bool>("naive") {
        let frequencies = f.analysis::<Frequencies>();
        edges.sort_by_key(|&edge| std::cmp::Reverse(frequencies.weight(f.source(edge))));
        for (arg, source) in edges.iter().flat_map(|&edge| pairs(f, edge)) {
            let can_store = f.opcode(source).is_instruction()
                && !f.effects(source).intersects(PAIRED)
                && start_of_pair(f, source) == source;
            if f.ty(source) == f.ty(arg) && (can_store || is_join_arg(f, source)) {
                classes.try_join(f, arg, source);
            }
        }
    }
    let mut variables = Variables { classes, addresses: SideTable::new(0) };
    let start = f.first(f.entry()).unwrap_or(Value::NONE);
    for &arg in &args {
        let root = variables.classes.root(arg);
        if variables.addresses[root] == Value::NONE {
            // A `bool` or a `u8` can hold more in a register than its byte would keep.
            let ty = if matches!(f.ty(arg), Type::BOOL | Type::U8) { Type::U64 } else { f.ty(arg) };
            let local = f.add_local("variable", ty);
            variables.addresses[root] = f.before(start).get_local(local);
        }
    }

    let (mut is_stored, mut copies) = (SideTable::<Value, bool>::new(f.value_bound()), 0);
    for edge in edges {
        let (shared, copied): (Vec<_>, Vec<_>) =
            pairs(f, edge).into_iter().partition(|&(arg, source)| variables.address(arg) == variables.address(source));
        for (arg, source) in shared {
            if f.opcode(source).is_instruction() && !std::mem::replace(&mut is_stored[source], true) {
                variables.write(&mut f.after(source), arg, source);
            }
        }
        if !copied.is_empty() {
            let block = if f.opcode(edge.branch) == Opcode::BR { f.source(edge) } else { f.split_edge(edge) };
            let mut b = f.before(f.terminator(block));
            let values: Vec<_> = copied.iter().map(|&(_, source)| variables.read(&mut b, source)).collect();
            copied.iter().zip(values).for_each(|(&(arg, _), value)| variables.write(&mut b, arg, value));
            copies += copied.len();
        }
    }
    for &arg in &args {
        for at in f.uses(arg).filter(|&at| f.fed_arg(at).is_none()).collect::<Vec<_>>() {
            let place = start_of_pair(f, f.user(at));
            let value = variables.read(&mut f.before(place), arg);
            f.set_use(at, value);
        }
    }
    joins.into_iter().for_each(|block| f.retain_args(block, &vec![false; f.args(block).len()]));
    f.remark(Remark::APPLIED, Value::NONE, format_args!("{} arguments left {copies} copies on edges", args.len()));
}

fn is_join_arg(f: &Function, value: Value) -> bool {
    f.opcode(value) == Opcode::ARG && f.block_of(value) != f.entry()
}

/// `user`, or the instruction before it whose `$of` or `$err` is read by or across it.
fn start_of_pair(f: &Function, user: Value) -> Value {
    let mut earlier = std::iter::successors(f.previous(user), |&value| f.previous(value)).take(4);
    let previous = earlier.find(|&value| f.opcode(value) == Opcode::ASM || f.retyped(value).is_none());
    previous.filter(|&value| f.effects(value).contains(Effects::FEEDS_STATUS)).unwrap_or(user)
}

impl Variables {
    /// `NONE` for a value that has no variable.
    fn address(&self, value: Value) -> Value {
        self.addresses[self.classes.root(value)]
    }

    fn read(&self, b: &mut Builder, value: Value) -> Value {
        let Some(held) = is_join_arg(b, value).then(|| b.pointee(self.address(value))).flatten() else { return value };
        let (loaded, ty) = (b.load(held, self.address(value)), b.ty(value));
        b.coerce(loaded, ty)
    }

    fn write(&self, b: &mut Builder, arg: Value, value: Value) {
        let address = self.address(arg);
        let value = if b.pointee(address) == Some(Type::U64) && b.tables().is_word(b.ty(value)) {
            b.coerce(value, Type::U64)
        } else {
            value
        };
        b.instruction(Opcode::STORE, Type::UNIT, 0, &[address, value]);
    }
}
