//! Runs a pipeline: functions in parallel, analyses on demand, and no pass where it has nothing to do.

mod analyses;
mod engine;
mod observer;
mod phases;
mod plan;
mod repeat;
mod stretch;

use std::{num::NonZeroUsize, time::Duration};

pub(crate) use engine::Threads;
pub use observer::{Observer, PassEvent};
pub(crate) use phases::run;

/// How to run a pipeline. Only the two limits can change its output.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// The most threads to use, where the work is worth them. Without it there is one for each core.
    pub jobs: Option<NonZeroUsize>,
    /// Use them however small the module is, to check that they change nothing.
    pub always_uses_threads: bool,
    /// After this long only mandatory passes run.
    pub time_limit: Option<Duration>,
    /// After this many runs of an optimisation, each on one function or on the module, only mandatory passes run.
    pub bisect_limit: Option<u64>,
    /// The caller has just verified the module, as reading it does.
    pub input_is_verified: bool,
    /// Verify after bundled passes too.
    pub verify_each: bool,
    /// Compute each cached analysis again, and fail if it differs.
    pub verify_analyses: bool,
    /// Count what each pass does, for [`Report::passes`](crate::Report::passes). Timing, estimating and explaining do too.
    pub counts: bool,
    /// Time each pass.
    pub times: bool,
    /// Estimate the cost before and after each pass.
    pub costs: bool,
    /// Collect all remarks, not only warnings.
    pub remarks: bool,
    /// Record why a `repeat` ended while passes were still making changes.
    pub explains: bool,
}
