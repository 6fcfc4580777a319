//! How far the proofs have come, for another thread to show.

use std::sync::{Mutex, MutexGuard};

#[derive(Clone, Default)]
pub struct State {
    pub done: usize,
    pub all: usize,
    /// The rules at work, the oldest first.
    pub running: Vec<String>,
    /// The most that each may take.
    pub seconds: u64,
}

#[derive(Default)]
pub struct Progress(Mutex<State>);

impl Progress {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("no thread panics with the lock")
    }

    pub(super) fn during<T>(&self, rule: &str, work: impl FnOnce() -> T) -> T {
        self.state().running.push(rule.to_string());
        let result = work();
        let mut state = self.state();
        state.running.retain(|name| name != rule);
        state.done += 1;
        result
    }
}
