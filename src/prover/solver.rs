//! Runs solvers, one process for each query.

use std::io::{ErrorKind, Seek, Write};
use std::process::Command;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::cache::{Cache, Record};
use crate::base::error::{Within, refuse};
use crate::{Error, Result};

/// z3 counts its steps, which makes its answers the same under any load. Bitwuzla has no such count, and gets a time in
/// proportion.
const BITWUZLA_STEPS_A_MILLISECOND: u64 = 1000;
const MOST_MEGABYTES: u32 = 4096;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Impossible,
    /// With the values that the query asks for.
    Possible(Vec<u64>),
    Unknown,
}

/// The time that all the queries of one rule share, from the first on. Some of z3's work counts few steps or none.
pub struct Clock {
    pub seconds: u64,
    /// Whether to ask again what has run out of as much time before.
    retries: bool,
    start: OnceLock<Instant>,
    has_run_out: AtomicBool,
}

impl Clock {
    pub fn new(seconds: u64, retries: bool) -> Self {
        Self { seconds, retries, start: OnceLock::new(), has_run_out: AtomicBool::new(false) }
    }

    fn left(&self) -> Duration {
        Duration::from_secs(self.seconds).saturating_sub(self.start.get_or_init(Instant::now).elapsed())
    }

    /// Whether a query went unanswered for want of time.
    pub fn has_run_out(&self) -> bool {
        self.has_run_out.load(Ordering::Relaxed)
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

    pub fn ask(&self, solver: Solver, query: &str, steps: u64, clock: &Clock) -> Result<Answer> {
        let version = if solver == Solver::Z3 { Some(&self.z3) } else { self.bitwuzla.as_ref() };
        let Some(version) = version else { return Ok(Answer::Unknown) };
        let key = Cache::key(&[version, query]);
        let still_holds = |record: &Record| match *record {
            Record::OutOfSteps(then) => then >= steps,
            Record::OutOfTime(then) => then >= clock.seconds && !clock.retries,
            Record::Impossible | Record::Possible(_) => true,
        };
        let record = match self.cache.get(&key).filter(still_holds) {
            Some(record) => record,
            None if clock.has_run_out() => return Ok(Answer::Unknown),
            None => {
                let Some(record) = run(solver, query, steps, clock)? else { return Ok(Answer::Unknown) };
                self.cache.put(key, &record)?;
                record
            }
        };
        clock.has_run_out.fetch_or(matches!(record, Record::OutOfTime(_)), Ordering::Relaxed);
        Ok(match record {
            Record::Impossible => Answer::Impossible,
            Record::Possible(values) => Answer::Possible(values),
            Record::OutOfSteps(_) | Record::OutOfTime(_) => Answer::Unknown,
        })
    }
}

/// Gives nothing for a failure that is not worth remembering.
fn run(solver: Solver, query: &str, steps: u64, clock: &Clock) -> Result<Option<Record>> {
    let program: &str = solver.into();
    let milliseconds = clock.left().as_millis() as u64;
    if milliseconds == 0 {
        return Ok(Some(Record::OutOfTime(clock.seconds)));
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
        "unsat" => Record::Impossible,
        "sat" => Record::Possible(values(rest)),
        "timeout" => Record::OutOfTime(clock.seconds),
        _ if clock.left().is_zero() => Record::OutOfTime(clock.seconds),
        // Another machine may get further. Some builds of Bitwuzla refuse the wider floats in which `ldexp` is written.
        _ if solver == Solver::Bitwuzla => return Ok(None),
        "unknown" => Record::OutOfSteps(steps),
        _ if first.contains("resource limit") || first.contains("canceled") => Record::OutOfSteps(steps),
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
