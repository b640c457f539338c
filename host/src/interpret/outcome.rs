//! What a run did, and whether another run did the same.

use std::fmt;

use super::{Bytes, Word};

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It returned a word.
    Return(Word),
    /// It returned bytes.
    ReturnData(Bytes),
    /// It reverted with this code.
    Revert(Word),
    /// It failed a check that every pass must keep.
    Trap(&'static str),
    /// It hit a trap that a pass may remove, such as a bad address.
    Fault(&'static str),
    /// It reached the step limit.
    OutOfSteps,
    /// It reached something that the interpreter cannot run.
    Unsupported(String),
}

impl Outcome {
    /// Whether the transaction's storage writes take effect.
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Return(_) | Self::ReturnData(_))
    }

    /// Whether it is the outcome that a test states, as `opt --run` prints it. `trap` alone stands for
    /// any trap, and `??` in data for any byte.
    pub fn meets(&self, expected: &str) -> bool {
        let actual = match self {
            Self::Trap(_) | Self::Fault(_) if expected == "trap" => return true,
            Self::ReturnData(data) => format!("return-data 0x{}", hex::encode(data.to_vec())),
            _ => self.to_string(),
        };
        actual.len() == expected.len() && actual.bytes().zip(expected.bytes()).all(|(a, e)| a == e || e == b'?')
    }

    fn admits(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Return(a), Self::Return(b)) | (Self::Revert(a), Self::Revert(b)) => a.admits(b.bits),
            (Self::ReturnData(a), Self::ReturnData(b)) => a.admits(&b.to_vec()),
            (Self::Trap(_), Self::Trap(_) | Self::Fault(_)) => true,
            _ => false,
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Return(word) => write!(out, "return {}", word.bits),
            Self::ReturnData(data) => write!(out, "return-data {data}"),
            Self::Revert(code) => write!(out, "revert {}", code.bits),
            Self::Trap(reason) | Self::Fault(reason) => write!(out, "trap {reason}"),
            Self::OutOfSteps => out.write_str("stopped at the step limit"),
            Self::Unsupported(what) => write!(out, "cannot run {what}"),
        }
    }
}

/// Something that the world outside the program sees.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// `log` (four words), `log-data` (two words and the data), `storage-write`, `storage-clear`,
    /// `call`, `message`, `transfer`, `transfer-out`, `mint`, `burn` or `ecal`.
    pub kind: &'static str,
    /// Its operands.
    pub parts: Vec<Bytes>,
    /// The memory that a callee is pointed to. Its end depends on the layout, so it is not compared.
    pub(super) reachable: Vec<Bytes>,
}

impl Event {
    fn admits(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.parts.iter().zip(&other.parts).all(|(a, b)| a.admits(&b.to_vec()))
            && self.reachable.iter().zip(&other.reachable).all(|(a, b)| a.admits_start_of(&b.to_vec()))
    }
}

impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.kind)?;
        self.parts.iter().chain(&self.reachable).try_for_each(|part| write!(out, " {part}"))
    }
}

/// A way to leave the behaviour that passes must preserve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Undefined {
    /// An access reached past the local, global or allocation that its address came from.
    #[error("an access outside its object")]
    OutsideObject,
    /// An access went to a local of a function that had returned.
    #[error("an access to a local of a function that has returned")]
    Dangling,
    /// A branch, an address, a length or a trap depended on bits that a pass may change.
    #[error("a decision that depends on unwritten bytes, an address or the gas left")]
    Unspecified,
}

/// All that one run did.
#[derive(Clone, Debug)]
pub struct Run {
    /// How it ended.
    pub outcome: Outcome,
    /// What the world saw, in order.
    pub events: Vec<Event>,
    /// The first undefined thing that it did, and in which function. It then went on as the VM would.
    pub undefined: Option<(Undefined, String)>,
    /// The function in which it ended.
    pub ended_in: String,
    /// The number of instructions that it ran.
    pub steps: u64,
    /// Whether it read something that the interpreter made up: the transaction, the chain or a reply.
    pub used_environment: bool,
}

/// What comparing two runs showed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// They agree.
    Same,
    /// They disagree in this way.
    Different(String),
    /// The comparison proves nothing, for this reason.
    Unproven(String),
}

impl Run {
    /// Why no pass is bound to repeat this run, if none is.
    pub fn why_unproven(&self) -> Option<String> {
        match (&self.undefined, &self.outcome) {
            (Some((what, function)), _) => Some(format!("{what}, in `{function}`")),
            (_, Outcome::Fault(reason)) => Some(format!("a trap that passes may remove ({reason})")),
            (_, Outcome::OutOfSteps | Outcome::Unsupported(_)) => Some(self.outcome.to_string()),
            _ => None,
        }
    }

    /// Whether `after`, a run of the optimised program on the same input, preserves this run.
    pub fn compare(&self, after: &Run) -> Verdict {
        if let Some(reason) = self.why_unproven() {
            return Verdict::Unproven(reason);
        }
        // A pass may compare addresses or test a value that it will not use, but not make a wild access.
        if let Some((what, function)) = after.undefined.as_ref().filter(|(what, _)| *what != Undefined::Unspecified) {
            return Verdict::Different(format!("before: {}\nafter:  {what}, in `{function}`", self.outcome));
        }
        if let Outcome::Unsupported(_) = after.outcome {
            return Verdict::Unproven(after.outcome.to_string());
        }
        let shared = self.events.iter().zip(&after.events).take_while(|(a, b)| a.admits(b)).count();
        let same_events = shared == self.events.len() && shared == after.events.len();
        if same_events && self.outcome.admits(&after.outcome) {
            return Verdict::Same;
        }
        let next = |run: &Run| run.events.get(shared).map_or_else(|| run.outcome.to_string(), Event::to_string);
        let lead = if shared == 0 { String::new() } else { format!("after {shared} equal logs, writes and calls\n") };
        Verdict::Different(format!("{lead}before: {}\nafter:  {}", next(self), next(after)))
    }
}
