//! The text form and the verifier.

mod capture;
mod edits;
mod errors;
mod fuzz;
mod reading;

use swayopt::text::{parse_str, print};

/// Every form that the printer has, as it prints them.
const EVERY_FORM: &str = include_str!("../../text/every-form.ir");

#[track_caller]
fn reprint(text: &str) -> String {
    print(&parse_str(text).unwrap_or_else(|error| panic!("{error}")))
}

/// A script whose `main(n: u64, p: __ptr u64)` starts with `body`, on line 5.
fn script(body: &str) -> String {
    format!(
        "script {{\nentry fn main(n: u64, p: __ptr u64) -> u64 {{\nlocal {{ u64, bool }} pair\nentry(n: u64, p: __ptr u64):\n{body}\n}}\n}}\n"
    )
}
