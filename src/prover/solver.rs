//! Runs solvers, one process for each query.

use std::cell::{Cell, OnceCell};
use std::io::{ErrorKind, Seek, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use super::cache::{Answer, Cache};
use crate::base::error::{Within, refuse};
use crate::{Error, Result};

/// z3 counts its steps, which makes its answers the same under any load. Bitwuzla has no such count, and gets a time in
/// proportion.
const BITWUZLA_STEPS_A_MILLISECOND: u64 = 1000;
const MOST_MEGABYTES: u32 = 4096;

/// The time that all the queries of one rule share, from the first on. Some of z3's work counts few steps or none.
pub struct Clock {
    pub seconds: u64,
    /// Whether to ask again what has run out of as much time before.
    retries: bool,
    start: OnceCell<Instant>,
    /// Whether a query went unanswered for want of time.
    pub has_run_out: Cell<bool>,
}

impl Clock {
    pub fn new(seconds: u64, retries: bool) -> Self {
        Self { seconds, retries, start: OnceCell::new(), has_run_out: Cell::new(false) }
    }

    fn left(&self) -> Duration {
        Duration::from_secs(self.seconds).saturating_sub(self.start.get_or_init(Instant::now).elapsed())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Solver {
    Z3,
    /// It knows nothing if it is not installed.
    Bitwuzla,
}

pub struct Solvers {
    /// What each says of its version.
    z3: String,
    bitwuzla: Option<String>,
    pub cache: Cache,
}

fn version(solver: Solver) -> std::io::Result<String> {
    let output = Command::new(<&str>::from(solver)).arg("--version").output()?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

impl Solvers {
    /// There are none without z3.
    pub fn find() -> Result<Option<Self>> {
        match version(Solver::Z3) {
            Ok(z3) => Ok(Some(Self { z3, bitwuzla: version(Solver::Bitwuzla).ok(), cache: Cache::default() })),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Error::new(error).within("z3")),
        }
    }

    /// Gives `Impossible` or `Possible`, or nothing if the solver decides nothing.
    pub fn ask(&self, solver: Solver, query: &str, steps: u64, clock: &Clock) -> Result<Option<Answer>> {
        let version = if solver == Solver::Z3 { Some(&self.z3) } else { self.bitwuzla.as_ref() };
        let Some(version) = version else { return Ok(None) };
        let key = Cache::key(&[version, query]);
        let still_holds = |answer: &Answer| match *answer {
            Answer::OutOfSteps(then) => then >= steps,
            Answer::OutOfTime(then) => then >= clock.seconds && !clock.retries,
            Answer::Impossible | Answer::Possible(_) => true,
        };
        let mut answer = self.cache.get(&key).filter(still_holds);
        if answer.is_none() && !clock.has_run_out.get() {
            answer = run(solver, query, steps, clock)?;
            answer.as_ref().map_or(Ok(()), |answer| self.cache.put(key, answer))?;
        }
        clock.has_run_out.update(|before| before || matches!(answer, Some(Answer::OutOfTime(_))));
        Ok(answer.filter(|answer| matches!(answer, Answer::Impossible | Answer::Possible(_))))
    }
}

/// Gives nothing for a failure that is not worth remembering.
fn run(solver: Solver, query: &str, steps: u64, clock: &Clock) -> Result<Option<Answer>> {
    let program: &str = solver.into();
    let milliseconds = clock.left().as_millis() as u64;
    if milliseconds == 0 {
        return Ok(Some(Answer::OutOfTime(clock.seconds)));
    }
    let arguments = match solver {
        Solver::Z3 => format!("-in rlimit={steps} -T:{} -memory:{MOST_MEGABYTES}", milliseconds.div_ceil(1000)),
        Solver::Bitwuzla => {
            format!("--produce-models --time-limit-per={}", milliseconds.min(steps / BITWUZLA_STEPS_A_MILLISECOND))
        }
    };
    let run = || {
        let mut input = tempfile::tempfile()?;
        input.write_all(query.as_bytes())?;
        input.rewind()?;
        Command::new(program).args(arguments.split(' ')).stdin(input).output()
    };
    let output = run().within(program)?;
    let [text, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let (first, rest) = text.split_once('\n').unwrap_or((&text, ""));
    Ok(Some(match first.trim() {
        "unsat" => Answer::Impossible,
        "sat" => Answer::Possible(values(rest)),
        "timeout" => Answer::OutOfTime(clock.seconds),
        _ if clock.left().is_zero() => Answer::OutOfTime(clock.seconds),
        // Another machine may get further. Some builds of Bitwuzla refuse the wider floats in which `ldexp` is written.
        _ if solver == Solver::Bitwuzla => return Ok(None),
        "unknown" => Answer::OutOfSteps(steps),
        _ if first.contains("resource limit") || first.contains("canceled") => Answer::OutOfSteps(steps),
        _ if text.contains("memory") || errors.contains("memory") => return Ok(None),
        _ => refuse!("{program} gave no answer ({}): {}", output.status, format!("{first} {errors}").trim()),
    }))
}

/// The numbers in the reply to a `get-value`.
fn values(reply: &str) -> Vec<u64> {
    let number = |word: &str| match word.split_at_checked(2) {
        Some(("#x", digits)) => u64::from_str_radix(digits, 16).ok(),
        Some(("#b", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ => word.parse().ok(),
    };
    reply.split(|c: char| c.is_whitespace() || "()".contains(c)).filter_map(number).collect()
}
