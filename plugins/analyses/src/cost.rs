//! Estimates a function's size and the gas of one call, as the FuelVM back end will compile it.
//!
//! It counts instructions, jumps to blocks that do not come next, and large constants. It does not
//! count spills, or moves that the register allocator fails to remove.

use swayopt_plugin::{Cost, Facts, Frequencies, Function, Opcode, Pass, Postorder, Price, RevertOnly, fuel};

pub const COST: Pass = Pass::function_analysis::<Cost>("Estimated bytes and gas of a function", estimate)
    .requires(&["postorder", "block-frequency"]);

pub const REVERT_ONLY: Pass =
    Pass::function_analysis::<RevertOnly>("The blocks that can only revert", |f| RevertOnly::of(f).into());

pub const FREQUENCIES: Pass = Pass::function_analysis::<Frequencies>("How often each block is expected to run", |f| {
    Frequencies::of(f, &f.analysis(), &f.analysis()).into()
})
.requires(&["postorder", "revert-only"]);

fn estimate(f: &Function) -> Facts {
    let (order, frequencies) = (f.analysis::<Postorder>(), f.analysis::<Frequencies>());
    let linkage = f.linkage_price();
    let (mut bytes, mut gas) = (linkage.bytes(), linkage.gas * Frequencies::ONCE);
    // The start of the frame is in a register.
    let is_frame_free = f.locals().nth(1).is_none();
    let price_of = |value| if is_frame_free && f.as_local(value).is_some() { Price::FREE } else { f.price(value) };
    // The back end emits the blocks in reverse postorder.
    let mut following = None;
    for &block in order.blocks() {
        let jumps = match f.successors(block).next_back() {
            Some(next) => following != Some(next),
            None => following.is_some() && f.opcode(f.terminator(block)) == Opcode::RET && !f.signature().is_entry(),
        };
        let price = f.instructions(block).map(price_of).sum::<Price>() + Price::simple(jumps.into());
        bytes += price.bytes();
        gas += price.gas * frequencies.weight(block);
        following = Some(block);
    }
    let is_data = |&value: &_| f.as_word(value).is_some_and(|word| word > fuel::MAX_IMMEDIATE) && f.is_used(value);
    let data_bytes = 8 * f.values().filter(is_data).count() as u64;
    Cost::new(bytes + data_bytes, gas.div_ceil(Frequencies::ONCE)).into()
}
