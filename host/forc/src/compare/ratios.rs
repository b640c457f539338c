//! Ours over the baseline: the geometric mean over packages of the geometric mean over their runs.

use serde::Serialize;

use super::{PackageReport, Pair, RunReport, Verdict};

#[derive(Serialize)]
pub struct Ratio {
    pub geometric_mean: f64,
    pub of_totals: f64,
    pub totals: Pair<u64>,
    pub worst: f64,
    /// The package, and for gas the test, with the worst ratio.
    pub worst_at: String,
}

#[derive(Serialize)]
pub struct Summary {
    pub size: Option<Ratio>,
    pub gas: Option<Ratio>,
    /// Both builds less the fixed charges of the baseline, so that a charge we avoid is a gain.
    pub gas_less_fixed: Option<Ratio>,
    /// Each build less its own fixed charges.
    pub gas_of_computation: Option<Ratio>,
    pub packages: usize,
    pub packages_not_compared: usize,
    pub runs: usize,
    pub tests_passed: Pair<usize>,
    pub tests: usize,
    pub traps_kept: usize,
    pub unwritten_bytes: usize,
    pub addresses: usize,
    pub different: usize,
}

impl Pair<u64> {
    pub fn ratio(self) -> f64 {
        self.ours.max(1) as f64 / self.baseline.max(1) as f64
    }
}

impl RunReport {
    fn computation(&self) -> Pair<u64> {
        Pair {
            baseline: self.gas.baseline - self.charges.baseline.fixed(),
            ours: self.gas.ours - self.charges.ours.fixed(),
        }
    }

    /// When we avoid so many charges that nothing would be left, there is no ratio to take, and
    /// the run counts with its computation alone.
    fn less_fixed(&self) -> Pair<u64> {
        let computation = self.computation();
        match self.gas.ours.saturating_sub(self.charges.baseline.fixed()) {
            0 => computation,
            ours => Pair { ours, ..computation },
        }
    }
}

impl Ratio {
    /// Each group is one package's named figures.
    fn of(groups: impl Iterator<Item = Vec<(String, Pair<u64>)>>) -> Option<Self> {
        let groups: Vec<_> = groups.filter(|group| !group.is_empty()).collect();
        let mean_log = |group: &Vec<(String, Pair<u64>)>| {
            group.iter().map(|(_, pair)| pair.ratio().ln()).sum::<f64>() / group.len() as f64
        };
        let all = || groups.iter().flatten();
        let (worst_at, worst) = all().max_by(|a, b| a.1.ratio().total_cmp(&b.1.ratio()))?;
        let totals =
            Pair { baseline: all().map(|(_, pair)| pair.baseline).sum(), ours: all().map(|(_, pair)| pair.ours).sum() };
        Some(Self {
            geometric_mean: (groups.iter().map(mean_log).sum::<f64>() / groups.len() as f64).exp(),
            of_totals: totals.ratio(),
            totals,
            worst: worst.ratio(),
            worst_at: worst_at.clone(),
        })
    }

    /// Runs that end differently did different work, so they are left out.
    fn of_runs(packages: &[PackageReport], figure: fn(&RunReport) -> Pair<u64>) -> Option<Self> {
        Self::of(packages.iter().map(|package| {
            let comparable = package.runs.iter().filter(|run| {
                matches!(run.finding.verdict, Verdict::Same | Verdict::UnwrittenBytes | Verdict::Addresses)
            });
            let named = |run: &RunReport| (format!("{}::{}", package.name, run.name), figure(run));
            comparable.map(named).collect()
        }))
    }
}

impl Summary {
    pub fn of(packages: &[PackageReport]) -> Self {
        let runs = || packages.iter().flat_map(|package| &package.runs);
        let count = |verdict| runs().filter(|run| run.finding.verdict == verdict).count();
        let tests = || runs().filter_map(|run| run.passed);
        let size = |p: &PackageReport| Vec::from_iter(p.size.map(|size| (p.name.clone(), size)));
        Self {
            size: Ratio::of(packages.iter().map(size)),
            gas: Ratio::of_runs(packages, |run| run.gas),
            gas_less_fixed: Ratio::of_runs(packages, RunReport::less_fixed),
            gas_of_computation: Ratio::of_runs(packages, RunReport::computation),
            packages: packages.len(),
            packages_not_compared: packages.iter().filter(|p| p.error.is_some()).count(),
            runs: runs().count(),
            tests_passed: Pair {
                baseline: tests().filter(|passed| passed.baseline).count(),
                ours: tests().filter(|passed| passed.ours).count(),
            },
            tests: tests().count(),
            traps_kept: count(Verdict::TrapKept),
            unwritten_bytes: count(Verdict::UnwrittenBytes),
            addresses: count(Verdict::Addresses),
            different: count(Verdict::Different),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_weigh_the_same_however_many_tests_they_have() {
        let figure = |name: &str, baseline, ours| (name.to_owned(), Pair { baseline, ours });
        let many = vec![figure("a", 100, 50), figure("b", 800, 100)];
        let one = vec![figure("c", 100, 400)];
        let ratio = Ratio::of([many, Vec::new(), one].into_iter()).unwrap();
        assert!((ratio.geometric_mean - 1.0).abs() < 1e-9);
        assert_eq!(ratio.of_totals, 0.55);
        assert_eq!((ratio.worst, ratio.worst_at.as_str()), (4.0, "c"));
    }
}
