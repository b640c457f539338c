contract;

use interface::{Counter, expect};

struct Added {
    amount: u64,
    total: u64,
}

configurable {
    LIMIT: u64 = 1000,
    SLOT: b256 = 0x0000000000000000000000000000000000000000000000000000000000000007,
}

storage {
    total in 0x0000000000000000000000000000000000000000000000000000000000000007: u64 = 40,
}

impl Counter for Contract {
    #[storage(read, write)]
    fn add(amount: u64) -> u64 {
        let slot = SLOT;
        let total = __add(__state_load_word(slot), amount);
        if __gt(total, LIMIT) {
            __revert(77);
        }
        let _ = __state_store_word(slot, total);
        __log(Added { amount, total });
        total
    }

    fn limit() -> u64 {
        LIMIT
    }
}

#[test]
fn adds_to_the_initial_total() {
    let counter = abi(Counter, CONTRACT_ID);
    expect(counter.add(2), 42);
    expect(counter.add(3), 45);
}

#[test(should_revert = "77")]
fn stops_at_the_limit() {
    let counter = abi(Counter, CONTRACT_ID);
    let _ = counter.add(counter.limit());
}
