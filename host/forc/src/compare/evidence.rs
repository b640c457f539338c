//! Decides whether a difference between two runs is of a kind that we allow.
//!
//! The excuse has to show in the baseline or in a build with only the mandatory passes, and our
//! interpreter must not contradict it on the unoptimised IR.

use std::collections::BTreeSet;

use anyhow::Result;
use swayopt::Module;

use super::{Build, Case, Finding, Pair, Subject, Verdict};
use crate::agreement::{self, Agreement};
use crate::convert::Spans;
use crate::vm::{Disturbance, Observation, Outcome};

/// The traps of checked arithmetic, `gtf` and `gm`, which the stock compiler drops with a dead result.
const DROPPABLE_TRAPS: [&str; 4] =
    ["ArithmeticOverflow", "ArithmeticError", "InvalidMetadataIdentifier", "ExpectedInternalContext"];
const FRAME_FILLS: [u8; 2] = [0xA5, 0x5A];
const LONGEST_QUOTE: usize = 600;

pub struct Investigator<'a> {
    subject: &'a Subject<'a>,
    builds: Pair<&'a Build>,
    unoptimised: Option<Build>,
    /// The unit that the interpreter last ran, and its IR.
    module: Option<(usize, Module)>,
}

impl<'a> Investigator<'a> {
    pub fn new(subject: &'a Subject<'a>, builds: Pair<&'a Build>) -> Self {
        Self { subject, builds, unoptimised: None, module: None }
    }

    pub fn explain(&mut self, case: &Case, seen: Pair<&Observation>) -> Result<Finding> {
        let mut evidence = first_difference(seen);
        evidence.extend(self.locate_trap(case, seen.ours)?);
        let opinion = self.ask_interpreter(case)?;
        let excuse = match opinion {
            Agreement::Disagrees(_) => None,
            _ if self.is_kept_trap(case, seen)? => {
                Some((Verdict::TrapKept, "with only the mandatory passes, the program traps in the same way".into()))
            }
            _ => self.undecided_bytes(case)?,
        };
        let (verdict, why) = excuse.unzip();
        evidence.extend(why);
        evidence.push(match opinion {
            Agreement::Agrees => "on the unoptimised IR, the interpreter agrees with our build".into(),
            Agreement::Disagrees(_) => "on the unoptimised IR, the interpreter DISAGREES with our build".into(),
            Agreement::Unproven(why) => format!("the interpreter cannot judge it: {why}"),
        });
        Ok(Finding { verdict: verdict.unwrap_or(Verdict::Different), evidence })
    }

    /// Holds our build's run against the interpreter's on the unoptimised IR.
    pub fn ask_interpreter(&mut self, case: &Case) -> Result<Agreement> {
        let subject = self.subject;
        let module = match self.module.take() {
            Some((unit, module)) if unit == case.unit => module,
            _ => subject.module(case.unit)?,
        };
        let expected = subject.interpret(&self.module.insert((case.unit, module)).1, case)?;
        Ok(agreement::judge(&expected, &subject.run(self.builds.ours, case, None)?))
    }

    fn unoptimised(&mut self) -> Result<&Build> {
        let build = match self.unoptimised.take() {
            Some(build) => build,
            None => self.subject.with_pipeline(&self.subject.optimiser.parse("O0")?)?,
        };
        Ok(self.unoptimised.insert(build))
    }

    fn is_kept_trap(&mut self, case: &Case, seen: Pair<&Observation>) -> Result<bool> {
        let subject = self.subject;
        Ok(matches!(&seen.ours.outcome, Outcome::Trap(reason) if DROPPABLE_TRAPS.contains(&reason.as_str()))
            && seen.baseline.effects.starts_with(&seen.ours.effects)
            && subject.run(self.unoptimised()?, case, None)?.observation.behaves_like(seen.ours))
    }

    fn locate_trap(&self, case: &Case, ours: &Observation) -> Result<Option<String>> {
        let (Some(site), Some(pipelines)) = (&ours.trap_site, &self.builds.ours.pipelines) else {
            return Ok(None);
        };
        let mut contracts = self.subject.prepared.contracts.iter();
        let contract = contracts.find(|&&(_, id)| Some(id) == site.contract);
        let unit = contract.map_or(case.unit, |&(unit, _)| unit);
        let mut module = self.subject.module(unit)?;
        self.subject.optimiser.run(&pipelines[unit], &mut module)?;
        let source_map = self.subject.assemble(unit, &module, Spans::All)?.source_map;
        // The back end drops the span of some instructions that it rewrites.
        let place = match source_map.map.range(..=site.byte_offset as usize / 4).next_back() {
            Some((_, span)) => format!("{}:{}", source_map.paths[span.path.0].display(), span.range.start.line),
            None => format!("byte {}", site.byte_offset),
        };
        let opcode = site.opcode.as_deref().unwrap_or("no instruction");
        Ok(Some(format!("our build traps in `{opcode}`, at or just after {place}")))
    }

    fn undecided_bytes(&mut self, case: &Case) -> Result<Option<(Verdict, String)>> {
        let subject = self.subject;
        let observe = |build: &Build, disturbance| anyhow::Ok(subject.run(build, case, disturbance)?.with_all_slots());
        let ours = observe(self.builds.ours, None)?;
        let Some(differing) = differing_bytes(&observe(self.builds.baseline, None)?, &ours) else {
            return Ok(None);
        };
        let explains = |witness: &Build| -> Result<Option<(Verdict, &str)>> {
            let plain = observe(witness, None)?;
            // The witness must be the same program in all but these bytes.
            if differing_bytes(&plain, &ours).is_none() {
                return Ok(None);
            }
            let disturbed = |disturbance| {
                anyhow::Ok(differing_bytes(&plain, &observe(witness, Some(disturbance))?).unwrap_or_default())
            };
            let mut varying = BTreeSet::new();
            for fill in FRAME_FILLS {
                varying.extend(disturbed(Disturbance::FillFrames(fill))?);
            }
            if varying.is_superset(&differing) {
                return Ok(Some((Verdict::UnwrittenBytes, "change with what the stack held beforehand")));
            }
            // A short move may change only the last of an address's four significant bytes.
            for (payload, offset) in disturbed(Disturbance::MoveMemory)? {
                varying.extend((offset.saturating_sub(3)..=offset).map(|offset| (payload, offset)));
            }
            Ok(varying.is_superset(&differing).then_some((Verdict::Addresses, "are in words that move with memory")))
        };
        let found = match explains(self.builds.baseline)? {
            Some(found) => Some(("the baseline", found)),
            None => explains(self.unoptimised()?)?.map(|found| ("a build with only the mandatory passes", found)),
        };
        let count = differing.len();
        Ok(found.map(|(witness, (verdict, why))| (verdict, format!("in {witness}, all {count} differing bytes {why}"))))
    }
}

/// Where the data of two runs differs, as (payload, offset). `None` if more than data does.
fn differing_bytes(a: &Observation, b: &Observation) -> Option<BTreeSet<(usize, usize)>> {
    let words;
    let mut payloads: Vec<(&[u8], &[u8])> = Vec::new();
    match (&a.outcome, &b.outcome) {
        (Outcome::ReturnData(a), Outcome::ReturnData(b)) => payloads.push((a, b)),
        (Outcome::Return(a), Outcome::Return(b)) => {
            words = [a.to_be_bytes(), b.to_be_bytes()];
            payloads.push((&words[0], &words[1]));
        }
        (a, b) if a == b => {}
        _ => return None,
    }
    let same_effects = (a.effects.iter().map(|e| &e.what)).eq(b.effects.iter().map(|e| &e.what));
    payloads.extend(a.effects.iter().zip(&b.effects).map(|(a, b)| (&a.data[..], &b.data[..])));
    if !same_effects || payloads.iter().any(|(a, b)| a.len() != b.len()) {
        return None;
    }
    let differing = payloads.iter().enumerate().flat_map(|(payload, (a, b))| {
        let offsets = (0..a.len()).filter(move |&offset| a[offset] != b[offset]);
        offsets.map(move |offset| (payload, offset))
    });
    Some(differing.collect())
}

fn first_difference(seen: Pair<&Observation>) -> Vec<String> {
    let quoted = if seen.baseline.outcome == seen.ours.outcome {
        let pairs = seen.baseline.effects.iter().zip(&seen.ours.effects);
        let index = pairs.take_while(|(a, b)| a == b).count();
        seen.map(|run| match run.effects.get(index) {
            Some(effect) => format!("effect {} is {effect}", index + 1),
            None => format!("there are only {index} effects"),
        })
    } else {
        seen.map(|run| run.outcome.to_string())
    };
    let quoted = quoted.map(|mut text| {
        if text.len() > LONGEST_QUOTE {
            text.replace_range(LONGEST_QUOTE.., "...");
        }
        text
    });
    vec![format!("baseline: {}", quoted.baseline), format!("ours:     {}", quoted.ours)]
}
