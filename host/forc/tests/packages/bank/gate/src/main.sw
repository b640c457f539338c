predicate;

configurable {
    SECRET: u64 = 5,
}

fn main(guess: u64) -> bool {
    __eq(guess, SECRET)
}
