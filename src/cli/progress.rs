//! Shows that proofs are under way: as a bar in a terminal, and as a line now and then in a log.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};

use crate::base::stderr::tell;
use crate::prover::Progress;

const TICK: Duration = Duration::from_millis(250);
const FIRST_LINE: Duration = Duration::from_secs(3);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

pub(super) fn showing<T>(work: impl FnOnce(&Progress) -> T) -> T {
    let progress = &Progress::default();
    std::thread::scope(|scope| {
        // Dropping the one end stops the thread.
        let (_working, ended) = channel::<()>();
        scope.spawn(move || {
            let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} {elapsed} {msg:32!}");
            let bar = ProgressBar::no_length().with_style(style.expect("it is well formed"));
            let mut next_line = FIRST_LINE;
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let state = progress.state().clone();
                let Some(oldest) = state.running.first() else { continue };
                bar.set_length(state.all as u64);
                bar.set_position(state.done as u64);
                bar.set_message(oldest.clone());
                if bar.is_hidden() && bar.elapsed() >= next_line {
                    let done = state.done;
                    let all = state.all;
                    let seconds = state.seconds;
                    tell!("proving `{oldest}`, for at most {seconds} s; {done} of {all} rules are done\n");
                    next_line = bar.elapsed() + BETWEEN_LINES;
                }
            }
            bar.finish_and_clear();
        });
        work(progress)
    })
}
