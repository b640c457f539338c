//! Applies what passes ask for: a stage to join, a place among their neighbours, passes to follow them.
//!
//! A hint that cannot be followed is dropped with its reason, never refused.

use super::{PipelineError, Step, expand::Expander, is_transformation, order::Precedence};
use crate::plugins::{Kind, PassId, PassSpec, same_name};

type Steps = Result<Vec<Step>, PipelineError>;

/// The passes that `step` stands for. Follow-ups go where their pass goes, and may not run at all.
fn own_passes(step: &Step) -> Vec<PassId> {
    match step {
        Step::Pass(step) => vec![step.pass],
        _ => step.inner().iter().flat_map(own_passes).collect(),
    }
}

impl Expander<'_> {
    /// The members of a category. In a level, that leaves out those that ask for other levels only.
    pub(super) fn category_steps(&mut self, category: &str, mut members: Vec<PassId>) -> Steps {
        let suits = |spec: &PassSpec| self.level.is_none() || spec.levels.is_empty() || self.asks_for_level(spec);
        members.retain(|&pass| suits(self.registry.spec(pass)));
        self.arrange(Vec::new(), members, &format!("in {category}"))
    }

    /// The written steps of a stage, with the passes that join it.
    pub(super) fn stage(&mut self, stage: &str, written: Vec<Step>) -> Steps {
        let Some(level) = &self.level else { return Ok(written) };
        let present: Vec<_> = written.iter().flat_map(own_passes).collect();
        let joins = |&pass: &PassId| same_name(&self.registry.spec(pass).stage, stage) && !present.contains(&pass);
        let joiners = self.joiners().filter(joins).collect();
        let reason = format!("joins {} at the stage `{stage}`", level.name);
        self.arrange(written, joiners, &reason)
    }

    fn asks_for_level(&self, spec: &PassSpec) -> bool {
        self.level.as_ref().is_some_and(|level| spec.levels.iter().any(|name| same_name(name, level.name)))
    }

    fn joiners(&self) -> impl Iterator<Item = PassId> {
        let is_written = |pass| self.level.as_ref().is_some_and(|level| level.written.contains(&pass));
        self.registry.enlisted().filter(move |&pass| self.asks_for_level(self.registry.spec(pass)) && !is_written(pass))
    }

    pub(super) fn note_unmet_joins(&mut self) {
        let Some(level) = &self.level else { return };
        let specs = self.joiners().map(|pass| self.registry.spec(pass));
        let unmet = specs.filter(|spec| !level.stages.iter().any(|stage| same_name(stage, &spec.stage)));
        let notes: Vec<_> = unmet
            .map(|spec| format!("`{}` joins `{}`: {} has no such stage", spec.name, spec.stage, level.name))
            .collect();
        self.dropped.extend(notes);
    }

    /// Places `free` passes among the `written` steps, whose order stays.
    fn arrange(&mut self, written: Vec<Step>, mut free: Vec<PassId>, reason: &str) -> Steps {
        free.retain(|pass| !self.skipped.contains(pass));
        if free.is_empty() {
            return Ok(written);
        }
        let (registry, written_count) = (self.registry, written.len());
        let members: Vec<_> = written.iter().map(own_passes).chain(free.iter().map(|&pass| vec![pass])).collect();
        let mut precedence = Precedence::new(members.len(), written_count);
        let mut reasons = vec![reason.to_string(); members.len()];

        // Newcomers speak first, then in name order, so a cycle is always broken at the same hint.
        for member in (written_count..members.len()).chain(0..written_count) {
            for spec in members[member].iter().map(|&pass| registry.spec(pass)) {
                let before = spec.before.iter().map(|subject| ("before", subject));
                for (side, subject) in before.chain(spec.after.iter().map(|subject| ("after", subject))) {
                    let hint = format!("`{}` {side} `{subject}`", spec.name);
                    let is_meant = |other: &usize| {
                        *other != member && members[*other].iter().any(|&pass| registry.spec(pass).answers_to(subject))
                    };
                    let others: Vec<_> = (0..members.len()).filter(is_meant).collect();
                    if others.is_empty() && member >= written_count {
                        self.dropped.insert(format!("{hint}: {}", self.why_absent(subject)));
                    }
                    for other in others.into_iter().filter(|&other| member.max(other) >= written_count) {
                        let (first, second) = if side == "before" { (member, other) } else { (other, member) };
                        if !precedence.try_add(first, second) {
                            self.dropped
                                .insert(format!("{hint}: it would make a cycle with the order already settled"));
                        } else if !reasons[member].contains(&hint) {
                            reasons[member] += &format!("; {hint}");
                            reasons[other] += &format!("; {hint}");
                        }
                    }
                }
            }
        }

        let mut steps: Vec<_> = written.into_iter().map(Some).collect();
        for (pass, reason) in free.into_iter().zip(reasons.split_off(written_count)) {
            let mut step = self.step(pass, Vec::new(), reason)?;
            step.follow_ups = self.follow_ups(pass)?;
            steps.push(Some(Step::Pass(step)));
        }
        Ok(precedence.sorted().into_iter().filter_map(|member| steps[member].take()).collect())
    }

    fn why_absent(&self, subject: &str) -> &'static str {
        let mut meant =
            self.registry.enlisted().filter(|&pass| self.registry.spec(pass).answers_to(subject)).peekable();
        if meant.peek().is_none() {
            "no such pass is loaded"
        } else if meant.all(|pass| self.skipped.contains(&pass)) {
            "that is skipped"
        } else {
            "that is not in the same stage or category"
        }
    }

    /// In a level: the passes that `pass` asks to be followed by, and theirs in turn, each once.
    pub(super) fn follow_ups(&mut self, pass: PassId) -> Steps {
        let spec = self.registry.spec(pass);
        if self.level.is_none() || spec.followed_by.is_empty() {
            return Ok(Vec::new());
        }
        if spec.kind == Kind::Mandatory {
            self.dropped.insert(format!("the follow-ups of `{}`: nothing is added to a mandatory pass", spec.name));
            return Ok(Vec::new());
        }

        // Each follower with the pass that first asked for it, and every wish as a pair of positions.
        let (mut chain, mut wishes, mut asker) = (vec![(pass, pass)], Vec::new(), 0);
        while let Some(&(asking, _)) = chain.get(asker) {
            let mut previous = asker;
            for follower in self.asked_to_follow(asking) {
                let position = chain.iter().position(|&(known, _)| known == follower).unwrap_or(chain.len());
                if position == chain.len() {
                    chain.push((follower, asking));
                }
                wishes.extend([(asker, position), (previous, position)]);
                previous = position;
            }
            asker += 1;
        }
        let mut precedence = Precedence::new(chain.len(), 0);
        for (first, second) in wishes {
            // Passes that ask for each other run once each: going round is the job of `repeat`.
            precedence.try_add(first, second);
        }
        let followers = precedence.sorted().into_iter().filter(|&position| position > 0).map(|position| {
            let (follower, asking) = chain[position];
            let reason = format!("`{}` asks for it after a change", self.registry.spec(asking).name);
            self.step(follower, Vec::new(), reason).map(Step::Pass)
        });
        followers.collect()
    }

    fn asked_to_follow(&mut self, pass: PassId) -> Vec<PassId> {
        let registry = self.registry;
        let mut followers = Vec::new();
        for subject in &registry.spec(pass).followed_by {
            let known = followers.len();
            let meant = registry.enlisted().filter(|&other| registry.spec(other).answers_to(subject));
            followers
                .extend(meant.filter(|other| !self.skipped.contains(other) && is_transformation(registry, *other)));
            if followers.len() == known {
                let name = &registry.spec(pass).name;
                self.dropped.insert(format!("`{name}` followed by `{subject}`: {}", self.why_absent(subject)));
            }
        }
        followers
    }
}
