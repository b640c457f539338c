library;

abi Counter {
    #[storage(read, write)]
    fn add(amount: u64) -> u64;
    fn limit() -> u64;
}

pub fn expect(actual: u64, expected: u64) {
    if __eq(actual, expected) {} else {
        __revert(actual);
    }
}

#[test]
fn equal_numbers_pass() {
    expect(3, 3);
}

#[test(should_revert = "4")]
fn unequal_numbers_revert() {
    expect(4, 5);
}
