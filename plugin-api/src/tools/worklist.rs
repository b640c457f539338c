//! A queue of values that follows a pass's own edits.

use std::collections::VecDeque;

use super::SideTable;
use crate::ir::{Body, Value};

/// Values waiting to be looked at, each at most once at a time.
#[derive(Debug)]
pub struct Worklist {
    queue: VecDeque<Value>,
    queued: SideTable<Value, bool>,
    changes_seen: usize,
}

impl Worklist {
    /// A list that starts with `values`.
    pub fn new(body: &Body, values: impl IntoIterator<Item = Value>) -> Self {
        let queued = SideTable::new(body.value_bound());
        let mut list = Self { queue: VecDeque::new(), queued, changes_seen: body.changes().len() };
        values.into_iter().for_each(|value| list.push(value));
        list
    }

    /// Adds `value`, unless it is waiting already.
    #[inline]
    pub fn push(&mut self, value: Value) {
        if !std::mem::replace(&mut self.queued[value], true) {
            self.queue.push_back(value);
        }
    }

    /// The next instruction or block argument, after adding those that edits have touched
    /// (see [`Body::changes`]).
    #[inline]
    pub fn pop(&mut self, body: &Body) -> Option<Value> {
        let changes = body.changes();
        changes[self.changes_seen..].iter().for_each(|&value| self.push(value));
        self.changes_seen = changes.len();
        loop {
            let value = self.queue.pop_front()?;
            self.queued[value] = false;
            if !body.is_erased(value) && !body.opcode(value).is_constant() {
                return Some(value);
            }
        }
    }
}
