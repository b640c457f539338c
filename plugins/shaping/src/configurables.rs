//! Reads a configurable where it lies in the data section, if its decoder only copies it.
//!
//! Otherwise every run starts by calling the decoder, at four instructions and about 17 gas for each
//! configurable. The encoded bytes keep their name and their length, so a deployer patches them as before.
//!
//! A decoder that checks or rearranges anything stays. `globals-dce` removes those that are now unused.

use swayopt_plugin::{Function, FunctionId, Global, GlobalData, Module, Opcode, Pass, Register, SideTable, Value};

pub const PASS: Pass =
    Pass::module("configurables-in-place", "Skip decoding a configurable whose encoding is its layout", run)
        .category("shaping");

fn run(module: &mut Module) {
    let mut changed = SideTable::<Global, bool>::new(0);
    let mut any = false;
    for global in module.tables().globals().collect::<Vec<_>>() {
        let data = module.tables().global(global).clone();
        let (size, length) = (module.size_of(data.ty), data.encoded.len() as u64);
        // The data section pads each entry to whole words.
        let fits = length > 0 && size <= length.next_multiple_of(8);
        if fits && data.decoder.get().is_some_and(|decoder| only_copies(&module.function(decoder), length)) {
            let initial = module.flat_bytes(&data.encoded);
            let ty = module.tables().constant_data(initial).ty;
            module.set_global(
                global,
                &GlobalData { ty, initial, decoder: FunctionId::NONE, encoded: Default::default(), ..data },
            );
            (changed[global], any) = (true, true);
        }
    }
    for id in module.functions().into_iter().filter(|_| any) {
        let f = &mut module.edit(id);
        for address in f.values() {
            if let Some(global) = f.as_global(address).filter(|&global| changed[global]) {
                f.replace_by_global(address, global);
            }
        }
    }
}

/// Whether all that the decoder does is copy bytes of its source, of `length` bytes, to the same
/// places in its destination. What it leaves unwritten may hold anything.
fn only_copies(f: &Function, length: u64) -> bool {
    let &[source, given_length, destination] = f.params() else { return false };
    let copies = |to: Value, from: Value, size: Option<u64>| {
        let ((to, at), (from, offset)) = (f.split_address(to), f.split_address(from));
        let end = size.zip(u64::try_from(offset).ok()).and_then(|(size, offset)| offset.checked_add(size));
        (to, from, at) == (destination, source, offset) && end.is_some_and(|end| end <= length.next_multiple_of(8))
    };
    let is_allowed = |instruction: Value| match (f.opcode(instruction), f.operands(instruction)) {
        (Opcode::RET, _) => true,
        (Opcode::STORE, &[to, value]) => f.matches(f.strip_casts(value), Opcode::LOAD).is_some_and(|[from]| {
            let size = f.pointee(from).map(|ty| f.size_of(ty));
            size == Some(f.size_of(f.ty(value))) && copies(to, from, size)
        }),
        (Opcode::MEM_COPY_VAL | Opcode::MEM_COPY_BYTES, &[to, from]) => {
            copies(to, from, f.accesses(instruction).first().map(|access| access.size))
        }
        _ if let Some([to, from, size]) = lone_mcp(f, instruction) => {
            copies(to, from, if f.strip_casts(size) == given_length { Some(length) } else { f.known_word(size) })
        }
        _ => f.effects(instruction).is_removable(),
    };
    f.instructions(f.entry()).all(is_allowed)
}

/// The operands of an asm block that is one `mcp`.
fn lone_mcp(f: &Function, instruction: Value) -> Option<[Value; 3]> {
    let asm = f.tables().asm_data(f.as_asm(instruction)?);
    let [op] = &asm.ops[..] else { return None };
    let input = |register: &Register| Some(f.operand(instruction, asm.operand_of(*register)?));
    let inputs: Option<Vec<Value>> = op.registers.iter().map(input).collect();
    inputs.filter(|_| op.mnemonic.as_str() == "mcp")?.try_into().ok()
}
