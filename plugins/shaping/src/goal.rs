//! The trade between size and gas.

use swayopt_plugin::{Frequencies, Function, OptionDefault, PassOption, Price};

pub const OPTIONS: &[PassOption] =
    &[PassOption::new("goal", "What to favour", OptionDefault::Choice(&["balance", "size"]))];

/// Puts size and gas on one scale, whose unit is 1 gas in a block of weight 1.
#[derive(Clone, Copy)]
pub struct Goal {
    per_instruction: u64,
}

impl Goal {
    pub fn of(f: &Function) -> Self {
        let for_size = f.option::<String>("goal") == "size";
        Self { per_instruction: if for_size { 64 * Frequencies::ONCE } else { Frequencies::ONCE / 2 } }
    }

    /// What `price` is worth in a block that runs `weight` times.
    pub fn worth(self, price: Price, weight: u64) -> u64 {
        price.instructions * self.per_instruction + price.gas * weight
    }
}
