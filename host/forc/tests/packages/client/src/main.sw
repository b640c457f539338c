script;

use interface::{Counter, expect};

fn main() -> u64 {
    abi(Counter, counter::CONTRACT_ID).add(10)
}

#[test]
fn calls_its_dependency() {
    expect(abi(Counter, counter::CONTRACT_ID).limit(), 1000);
}
