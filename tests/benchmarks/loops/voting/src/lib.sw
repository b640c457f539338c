// Counting ballots, and looking up voting power in a history of checkpoints.
library;

use inputs::{numbers, opaque};

pub struct Checkpoint {
    pub block: u64,
    pub power: u64,
}

/// Each ballot is a weight times 5, plus a choice. Returns the winner and its votes.
pub fn winner(ballots: Vec<u64>, is_weighted: bool) -> (u64, u64) {
    let mut tally = [0; 5];
    for ballot in ballots.iter() {
        tally[ballot % 5] = tally[ballot % 5] + if is_weighted { ballot / 5 } else { 1 };
    }
    let mut best = 0;
    let mut choice = 1;
    while choice < 5 {
        if tally[choice] > tally[best] {
            best = choice;
        }
        choice += 1;
    }
    (best, tally[best])
}

pub fn power_at(history: Vec<Checkpoint>, block: u64) -> u64 {
    let mut low = 0;
    let mut high = history.len();
    while low < high {
        let middle = (low + high) / 2;
        if history.get(middle).unwrap().block > block {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    if low == 0 { 0 } else { history.get(low - 1).unwrap().power }
}

#[test]
fn tally() {
    let (choice, votes) = winner(numbers(14, 40, 1_000), opaque(1) == 1);
    assert(choice == 0 && votes == 996);
}

#[test]
fn checkpoints() {
    let mut history = Vec::new();
    let mut block = 0;
    for power in numbers(15, 32, 50).iter() {
        block += power + 1;
        history.push(Checkpoint { block, power });
    }
    let mut total = 0;
    let mut asked = 0;
    while asked < opaque(800) {
        total += power_at(history, asked);
        asked += 100;
    }
    assert_eq(total, 195);
}
