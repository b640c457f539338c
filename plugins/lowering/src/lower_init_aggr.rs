//! Turns each `init_aggr` into stores, clears and copies.
//!
//! A nested aggregate is built inside the outer one, when both are temporaries that serve nothing
//! else. A repeated element is written once and then doubled, so the code grows with the logarithm of
//! the count. Stores of values that fit no register are left to `lower-copies`.

use swayopt_plugin::{Builder, ConstantData, Field, Function, Local, Opcode, Pass, SideTable, Type, TypeKind, Value};

use crate::values::{is_all_zero, store_unless_never};

pub const PASS: Pass =
    Pass::function("lower-init-aggr", "Turn init_aggr into stores and copies", run).category("lowering").mandatory();

/// Up to this many elements are stored one by one.
const FEW: u64 = 4;
/// Larger arrays would push other constants beyond the reach of the back end's loads.
const MAX_TABLE_BYTES: u64 = 4096;

/// Where an `init_aggr` writes.
#[derive(Clone, Copy, Default)]
struct Home {
    /// The temporary that holds the outermost aggregate, or `NONE` if it writes through its own pointer.
    local: Local,
    offset: u64,
    is_nested: bool,
}

fn run(f: &mut Function) {
    let inits = f.instructions_of(Opcode::INIT_AGGR).collect::<Vec<_>>();
    if inits.is_empty() {
        return;
    }
    let homes = find_homes(f, &inits);
    // The loads of nested aggregates, which are already where they belong.
    let mut placed = SideTable::<Value, bool>::new(f.value_bound());
    let nested_loads: Vec<Value> =
        inits.iter().filter(|&&init| homes[init].is_nested).flat_map(|&init| f.next(init)).collect();
    nested_loads.iter().for_each(|&load| placed[load] = true);

    for init in inits {
        let (home, operands) = (homes[init], f.operands(init).to_vec());
        let Some(ty) = f.pointee(operands[0]) else { f.fail("init_aggr needs a typed pointer") };
        let repeats = f.imm(init);
        let mut b = f.before(init);
        let start = if home.is_nested {
            let outermost = b.get_local(home.local);
            let address = b.offset(outermost, home.offset as i64);
            b.pointing_at(address, ty)
        } else {
            operands[0]
        };
        match repeats {
            0 => write_each(&mut b, start, ty, &operands[1..], &placed),
            _ => write_repeated(&mut b, start, ty, operands[1], placed[operands[1]]),
        }
        f.replace(init, start);
        if home.is_nested {
            f.erase(operands[0]);
        }
    }
    nested_loads.into_iter().for_each(|load| f.erase(load));
}

fn find_homes(f: &Function, inits: &[Value]) -> SideTable<Value, Home> {
    let mut address_counts = SideTable::<Local, u32>::new(f.local_bound());
    f.values().filter_map(|value| f.as_local(value)).for_each(|local| address_counts[local] += 1);
    // The local of `init`, if all that happens to it is that `init` writes it and the next instruction loads it.
    let temporary_of = |init: Value| {
        let address = f.operand(init, 0);
        let load = f.user(f.only_use(init)?);
        let is_loaded_at_once = f.opcode(load) == Opcode::LOAD && f.next(init) == Some(load);
        let local = f.as_local(address).filter(|&local| address_counts[local] == 1)?;
        (is_loaded_at_once && f.only_use(address).is_some()).then_some(local)
    };

    let mut homes = SideTable::<Value, Home>::new(f.value_bound());
    // An outer aggregate normally stands later. One that stands earlier has made its own home by then.
    for &outer in inits.iter().rev() {
        if !homes[outer].is_nested {
            homes[outer].local = temporary_of(outer).unwrap_or(Local::NONE);
        }
        let (home, ty) = (homes[outer], f.pointee(f.operand(outer, 0)));
        let Some(ty) = ty.filter(|_| home.local != Local::NONE) else { continue };
        for (&value, index) in f.operands(outer)[1..].iter().zip(0..) {
            let Some([inner]) = f.matches(value, Opcode::LOAD) else { continue };
            let Some(field) = f.tables().field(ty, index).filter(|field| field.ty == f.ty(value)) else { continue };
            let is_nested = f.opcode(inner) == Opcode::INIT_AGGR && f.only_use(value).is_some();
            if is_nested && homes[inner].local == Local::NONE && temporary_of(inner).is_some() {
                homes[inner] = Home { local: home.local, offset: home.offset + field.offset, is_nested: true };
            }
        }
    }
    homes
}

fn is_zero(f: &Function, value: Value) -> bool {
    f.as_word(value) == Some(0) || f.as_data(value).is_some_and(|constant| is_all_zero(f, constant))
}

fn store_member(b: &mut Builder, start: Value, ty: Type, index: u64, value: Value) {
    let Some(Field { ty: member, .. }) = b.tables().field(ty, index) else { b.fail("init_aggr has too many values") };
    if b.size_of(member) > 0 {
        let (pointer, index) = (b.pointer_to(member), b.u64(index));
        let address = b.instruction(Opcode::GET_ELEM_PTR, pointer, 0, &[start, index]);
        store_unless_never(b, address, value);
    }
}

fn write_each(b: &mut Builder, start: Value, ty: Type, values: &[Value], placed: &SideTable<Value, bool>) {
    let zeros = values.iter().filter(|&&value| is_zero(b, value)).count();
    let mostly_zero = zeros > 1 && (zeros == values.len() || (zeros > 2 && zeros * 2 >= values.len()));
    let clears = mostly_zero && !values.iter().any(|&value| placed[value]);
    if clears {
        let size = b.size_of(ty);
        b.clear(start, size);
    } else if let Some(table) = as_table(b, ty, values) {
        b.store(start, table);
        return;
    }
    for (&value, index) in values.iter().zip(0..) {
        if !(placed[value] || (clears && is_zero(b, value))) {
            store_member(b, start, ty, index, value);
        }
    }
}

/// `values` as one constant, if they are all constant and a copy is the cheaper way to write them.
fn as_table(b: &mut Builder, ty: Type, values: &[Value]) -> Option<Value> {
    let data = b.tables().type_data(ty);
    let is_element = |&value: &Value| b.opcode(value).is_constant() && b.ty(value) == data.element;
    let pays = data.kind == TypeKind::ARRAY && data.count > FEW && data.size <= MAX_TABLE_BYTES;
    if !pays || b.tables().is_pointer(data.element) || !values.iter().all(is_element) {
        return None;
    }
    let mut constant_of = |value: Value| {
        let word = ConstantData::word(b.ty(value), b.imm(value));
        b.as_data(value).unwrap_or_else(|| b.intern_constant(&word))
    };
    let elements = values.iter().map(|&value| constant_of(value)).collect();
    let table = b.intern_constant(&ConstantData::elements(ty, elements));
    Some(b.constant(table))
}

fn write_repeated(b: &mut Builder, start: Value, ty: Type, value: Value, first_is_placed: bool) {
    let data = b.tables().type_data(ty);
    let (count, size, stride) = (data.count, data.size, b.size_of(data.element));
    if size == 0 {
        return;
    }
    if is_zero(b, value) {
        b.clear(start, size);
        return;
    }
    let stored = if b.tables().is_word(b.ty(value)) { count.min(FEW) } else { 1 };
    (u64::from(first_is_placed)..stored).for_each(|index| store_member(b, start, ty, index, value));
    let mut done = stored * stride;
    while done < size {
        let (rest, length) = (b.offset(start, done as i64), done.min(size - done));
        b.copy(rest, start, length);
        done += length;
    }
}
