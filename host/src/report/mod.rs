//! What a run did, as data and as text.

mod changes;
mod html;
mod patch;
mod remarks;
mod tables;

use std::{
    iter::Sum,
    ops::{Add, Sub},
    time::Duration,
};

pub use changes::{Printer, Texts, select_functions};
pub use html::Recorder;
pub use remarks::{Location, Remark};
pub(crate) use remarks::{RawRemark, resolve_remarks};
use serde::Serialize;

#[derive(Clone, Debug, Default)]
pub struct Report {
    /// Each pass and analysis that the run reached, in name order, if the run was asked to count.
    pub passes: Vec<PassTotals>,
    pub remarks: Vec<Remark>,
    pub before: Measure,
    pub after: Measure,
    /// Whether sizes and gas are the target's estimates. Otherwise they are numbers of instructions.
    pub has_estimates: bool,
    /// Why each `repeat` that had not converged ended, if the run was asked to explain.
    pub endings: Vec<String>,
    pub bisection: Option<Bisection>,
    pub ran_out_of_time: bool,
    /// From the check of the input to that of the output.
    pub time: Duration,
}

/// A run or a skip is on one function, or for a module pass on the module.
#[derive(Clone, Debug)]
pub struct PassTotals {
    pub pass: String,
    pub is_analysis: bool,
    pub runs: u64,
    pub skips: u64,
    /// The runs that changed something.
    pub changes: u64,
    pub edits: u64,
    /// On all threads together, without the analyses that it asked for. Zero unless the run was timed.
    pub time: Duration,
    pub growth: Measure,
}

#[derive(Clone, Debug)]
pub struct Bisection {
    pub limit: u64,
    /// The runs of optimisations, those past the limit included.
    pub runs: u64,
    /// The pass and the function of the last run within the limit.
    pub last: Option<(String, Option<String>)>,
}

/// The cost of some code, or a change in it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Measure {
    pub instructions: i64,
    pub size: i64,
    pub gas: i64,
}

impl Add for Measure {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let instructions = self.instructions + other.instructions;
        Self { instructions, size: self.size + other.size, gas: self.gas + other.gas }
    }
}

impl Sub for Measure {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + Self { instructions: -other.instructions, size: -other.size, gas: -other.gas }
    }
}

impl Sum for Measure {
    fn sum<Parts: Iterator<Item = Self>>(parts: Parts) -> Self {
        parts.fold(Self::default(), Self::add)
    }
}
