//! A report's times and statistics, as tables and as JSON.

use std::{cmp::Reverse, fmt};

use serde_json::{Value, json};

use super::{Bisection, Measure, PassTotals, Report};

impl Report {
    fn slowest_first(&self) -> Vec<&PassTotals> {
        let mut passes: Vec<_> = self.passes.iter().collect();
        passes.sort_by_key(|totals| Reverse(totals.time));
        passes
    }

    fn transformations(&self) -> impl Iterator<Item = &PassTotals> {
        self.passes.iter().filter(|totals| !totals.is_analysis)
    }

    pub fn times_text(&self) -> String {
        let milliseconds = |time: std::time::Duration| time.as_secs_f64() * 1e3;
        let total: f64 = self.passes.iter().map(|totals| milliseconds(totals.time)).sum();
        let mut text = format!("{:<28}{:>10}{:>8}{:>9}{:>9}\n", "pass", "ms", "share", "runs", "skips");
        for PassTotals { pass, time, runs, skips, .. } in self.slowest_first() {
            let (time, share) = (milliseconds(*time), 100.0 * milliseconds(*time) / total.max(f64::MIN_POSITIVE));
            text += &format!("{pass:<28}{time:>10.3}{share:>7.1}%{runs:>9}{skips:>9}\n");
        }
        text += &format!("{:<28}{total:>10.3}\n", "all passes, on all threads");
        text + &format!("{:<28}{:>10.3}\n", "elapsed, with verifying", milliseconds(self.time))
    }

    pub fn times_json(&self) -> Value {
        let passes = self
            .slowest_first()
            .into_iter()
            .map(|it| json!({ "pass": it.pass, "seconds": it.time.as_secs_f64(), "runs": it.runs, "skips": it.skips }));
        json!({ "seconds": self.time.as_secs_f64(), "passes": passes.collect::<Value>() })
    }

    pub fn stats_text(&self) -> String {
        let row = |name: &str, counts: [String; 4], cost: [String; 3]| {
            let shown = if self.has_estimates { 3 } else { 1 };
            let counts: String = counts.iter().map(|cell| format!("{cell:>9}")).collect();
            let cost: String = cost[..shown].iter().map(|cell| format!("{cell:>14}")).collect();
            format!("{name:<24}{counts}{cost}\n")
        };
        let cells = |it: Measure| [it.instructions, it.size, it.gas];
        let total = |name, measure| row(name, Default::default(), cells(measure).map(|it| it.to_string()));
        let heads = ["runs", "skips", "changes", "edits"].map(String::from);
        let mut text = row("pass", heads, ["instructions", "est. bytes", "est. gas"].map(String::from));
        text += &total("before", self.before);
        for it in self.transformations() {
            let counts = [it.runs, it.skips, it.changes, it.edits].map(|count| count.to_string());
            text += &row(&it.pass, counts, cells(it.growth).map(|change| format!("{change:+}")));
        }
        text + &total("after", self.after)
    }

    pub fn stats_json(&self) -> Value {
        let cost =
            |it: Measure| if self.has_estimates { json!(it) } else { json!({ "instructions": it.instructions }) };
        let passes = self.transformations().map(|PassTotals { pass, runs, skips, changes, edits, growth, .. }| {
            let growth = cost(*growth);
            json!({ "pass": pass, "runs": runs, "skips": skips, "changes": changes, "edits": edits, "growth": growth })
        });
        json!({ "before": cost(self.before), "after": cost(self.after), "passes": passes.collect::<Value>() })
    }
}

impl fmt::Display for Bisection {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "ran {} of {} optional runs", self.runs.min(self.limit), self.runs)?;
        match &self.last {
            Some((pass, Some(function))) => write!(out, "; the last was `{pass}` on `{function}`"),
            Some((pass, None)) => write!(out, "; the last was `{pass}` on the module"),
            None => Ok(()),
        }
    }
}
