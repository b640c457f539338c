contract;

const KEY: b256 = 0x0000000000000000000000000000000000000000000000000000000000000007;

storage {
    slot in 0x0000000000000000000000000000000000000000000000000000000000000007: u64 = 0,
}

abi Rewrite {
    #[storage(write)]
    fn rewrite(zero: u64);
}

// An optimiser drops these stores, and so leaves other bytes in the padding below.
#[inline(never)]
fn dirty_the_stack() {
    let words = [0xFFFFFFFFFFFFFFFF; 64];
    let _ = words[3];
}

#[inline(never), storage(write)]
fn store_with_padding(zero: u64) {
    let value = (false, zero, zero, zero);
    let _ = __state_store_quad(KEY, __addr_of(value), 1);
}

impl Rewrite for Contract {
    #[storage(write)]
    fn rewrite(zero: u64) {
        dirty_the_stack();
        store_with_padding(zero);
    }
}

#[test]
fn only_padding_can_change_the_slot() {
    abi(Rewrite, CONTRACT_ID).rewrite(0);
}
