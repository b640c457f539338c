//! A comparison as text.

use std::io::{Result, Write};
use std::slice;

use super::ratios::Ratio;
use super::{PackageReport, Pair, Summary, Verdict};
use crate::agreement::Agreement;

pub struct Table<'a> {
    pub packages: &'a [PackageReport],
    /// What to call the baseline's columns.
    pub baseline: &'a str,
    /// Whether each test gets a row under its package.
    pub each_test: bool,
}

impl Table<'_> {
    pub fn write(&self, out: &mut impl Write) -> Result<()> {
        self.write_rows(out)?;
        self.write_findings(out, Verdict::TrapKept, "Traps that we keep and the baseline drops")?;
        self.write_findings(out, Verdict::UnwrittenBytes, "Bytes that were never written")?;
        self.write_findings(out, Verdict::Addresses, "Memory addresses that the program shows")?;
        self.write_findings(out, Verdict::Different, "DIFFERENCES")?;
        self.write_agreement(out)?;
        for package in self.packages {
            if package.tests_broken {
                writeln!(out, "\nTESTS NOT RUN: {}\n  the stock compiler cannot build them", package.path)?;
            }
            if let Some(error) = &package.error {
                writeln!(out, "\nNOT COMPARED: {}\n  {}", package.path, error.replace('\n', "\n  "))?;
            }
        }
        write_summary(out, &Summary::of(self.packages), self.baseline)
    }

    fn write_rows(&self, out: &mut impl Write) -> Result<()> {
        let cells = |figure: Option<(Pair<u64>, f64)>| match figure {
            Some((pair, ratio)) => [pair.baseline.to_string(), pair.ours.to_string(), format!("{ratio:.3}")],
            None => Default::default(),
        };
        let whole = |ratio: Option<Ratio>| cells(ratio.map(|r| (r.totals, r.geometric_mean)));
        let heading = |what| [format!("{} {what}", self.baseline), "ours".into(), "ratio".into()];
        let mut rows = vec![("package".to_owned(), [heading("size"), heading("gas")].concat())];
        for package in self.packages.iter().filter(|package| package.error.is_none()) {
            let summary = Summary::of(slice::from_ref(package));
            rows.push((package.name.clone(), [whole(summary.size), whole(summary.gas)].concat()));
            for run in package.runs.iter().filter(|_| self.each_test) {
                let gas = cells(Some((run.gas, run.gas.ratio())));
                rows.push((format!("  {}", run.name), [cells(None), gas].concat()));
            }
        }

        let name_width = rows.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let width = |column: usize| rows.iter().map(|(_, cells)| cells[column].len()).max().unwrap_or(0);
        let widths: Vec<_> = (0..rows[0].1.len()).map(width).collect();
        for (name, cells) in &rows {
            let mut line = format!("{name:name_width$}");
            for (cell, width) in cells.iter().zip(&widths) {
                line += &format!("  {cell:>width$}");
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    fn write_agreement(&self, out: &mut impl Write) -> Result<()> {
        // For the runs that call no contract and for those that do: how many agree, of how many.
        let mut counts = [(0, 0); 2];
        for package in self.packages {
            for run in &package.runs {
                let Some(agreement) = &run.interpreter else { continue };
                let (agreeing, all) = &mut counts[usize::from(run.calls_a_contract)];
                *all += 1;
                let (name, test) = (&package.name, &run.name);
                match agreement {
                    Agreement::Agrees => *agreeing += 1,
                    Agreement::Disagrees(how) => writeln!(out, "\nTHE INTERPRETER DISAGREES: {name}::{test}\n{how}")?,
                    Agreement::Unproven(why) => writeln!(out, "not interpreted: {name}::{test}: {why}")?,
                }
            }
        }
        match counts {
            [(_, 0), (_, 0)] => Ok(()),
            [(plain, of_plain), (calling, of_calling)] => writeln!(
                out,
                "\nThe interpreter agrees with the FuelVM on {plain} of {of_plain} runs that call no contract, \
                 and {calling} of {of_calling} that do."
            ),
        }
    }

    fn write_findings(&self, out: &mut impl Write, verdict: Verdict, title: &str) -> Result<()> {
        let mut title = Some(title);
        for package in self.packages {
            for run in package.runs.iter().filter(|run| run.finding.verdict == verdict) {
                if let Some(title) = title.take() {
                    writeln!(out, "\n{title}:")?;
                }
                writeln!(out, "  {}::{} ({})", package.name, run.name, package.path)?;
                for line in &run.finding.evidence {
                    writeln!(out, "    {line}")?;
                }
            }
        }
        Ok(())
    }
}

fn write_summary(out: &mut impl Write, summary: &Summary, baseline: &str) -> Result<()> {
    writeln!(out, "\n{:23}  geo. mean  totals  worst", format!("ours over {baseline}"))?;
    for (name, ratio) in [
        ("size", &summary.size),
        ("gas", &summary.gas),
        ("gas less fixed charges", &summary.gas_less_fixed),
        ("gas of computation", &summary.gas_of_computation),
    ] {
        if let Some(Ratio { geometric_mean, of_totals, worst, worst_at, .. }) = ratio {
            writeln!(out, "{name:23}  {geometric_mean:9.4}  {of_totals:6.4}  {worst:.3} {worst_at}")?;
        }
    }
    let Summary { packages, runs, tests, tests_passed, .. } = summary;
    write!(out, "packages: {packages} ({} not compared)", summary.packages_not_compared)?;
    if *tests > 0 {
        let Pair { baseline: before, ours } = tests_passed;
        write!(out, "; tests passed: {ours} of {tests} ({baseline} {before})")?;
    }
    if *runs == 0 {
        return writeln!(out, "; nothing was run, so behaviour was not compared");
    }
    writeln!(
        out,
        "; runs: {runs}; traps kept: {}; unwritten bytes: {}; addresses: {}; differences: {}",
        summary.traps_kept, summary.unwritten_bytes, summary.addresses, summary.different
    )
}
