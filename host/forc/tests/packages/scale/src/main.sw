contract;

abi Scale {
    fn scale(amount: u64) -> u64;
}

configurable {
    FACTOR: u64 = 6,
    OFFSET: u64 = 100,
}

storage {
    calls: u64 = 3,
}

impl Scale for Contract {
    fn scale(amount: u64) -> u64 {
        __log(amount);
        __add(__mul(amount, FACTOR), OFFSET)
    }
}

#[test(should_revert = "142")]
fn scales_by_its_configurables() {
    __revert(abi(Scale, CONTRACT_ID).scale(7));
}
