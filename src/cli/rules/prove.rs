//! `wavefold rules prove`.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::base::error::refuse;
use crate::cli::output::print;
use crate::cli::progress::showing;
use crate::prover::{Counterexample, Limits, Proof, Prover, Verdict, usual_cache_folder};
use crate::rules::Rule;
use crate::rules::syntax::suggestion;
use crate::{Error, Result, Rules};

/// At an effort of 1.
const SECONDS_A_RULE: u64 = 60;
/// These are known to end within their steps, and a busy machine must not fail them.
const SECONDS_A_BUILT_IN_RULE: u64 = 600;

pub const EXAMPLES: &str = "\
Examples:
  wavefold rules prove
  wavefold rules prove mine.rules --json
  wavefold rules prove --only select/fields --only add-zero";

#[derive(clap::Args)]
pub struct Args {
    /// Rule files, or folders of them [default: the built-in rules]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Print a line of JSON for each rule
    #[arg(long)]
    json: bool,
    /// Prove only this rule, or this group such as `select/fusions`; may repeat
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Let the solver work this many times as long on each query
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..=80))]
    effort: u64,
    /// Give up on a rule after so many seconds [default: the effort times 60, or times 600 for the built-in rules]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    seconds: Option<u32>,
    /// How many solvers run at once [default: one for each processor]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    /// Where the solvers' answers are kept [default: $XDG_CACHE_HOME/wavefold, or ~/.cache/wavefold]
    #[arg(long, value_name = "FOLDER")]
    cache: Option<PathBuf>,
    /// Neither read nor keep any answer
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// Show the seconds that each rule took
    #[arg(long)]
    times: bool,
}

#[derive(Serialize)]
struct Line<'a> {
    rule: &'a str,
    result: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    counterexample: Option<&'a Counterexample>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
    /// The test that stands in for a proof, if the rule is marked as having none.
    #[serde(skip_serializing_if = "Option::is_none")]
    test: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
}

impl Args {
    pub fn run(&self) -> Result<bool> {
        let mut rules = if self.paths.is_empty() { Rules::built_in() } else { Rules::empty() };
        self.paths.iter().try_for_each(|path| rules.load(path))?;
        self.narrow(&mut rules)?;
        let cache = self.cache.clone().or_else(usual_cache_folder).filter(|_| !self.no_cache);
        let usual = if self.paths.is_empty() { SECONDS_A_BUILT_IN_RULE } else { SECONDS_A_RULE };
        let seconds = self.seconds.map_or(usual * self.effort, u64::from);
        let prover = Prover::new(cache.as_deref(), Limits { effort: self.effort, seconds, retries: true })?;
        let threads = rayon::ThreadPoolBuilder::new().num_threads(self.jobs.map_or(0, |jobs| jobs.get().into()));
        let threads = threads.build().map_err(Error::new)?;
        let proofs = showing(|progress| threads.install(|| prover.rules(&rules, progress)))?;
        self.report(&rules, &proofs)
    }

    fn narrow(&self, rules: &mut Rules) -> Result<()> {
        let Rules { rules, files, instances, .. } = rules;
        let names =
            |rule: &Rule, name: &String| rule.name == *name || Path::new(&files[rule.file].group).starts_with(name);
        if let Some(name) = self.only.iter().find(|name| !rules.values().any(|rule| names(rule, name))) {
            let known = rules.values().map(|rule| &rule.name).chain(files.iter().map(|file| &file.group));
            let hint = suggestion(name, known).map(|hint| format!("; {hint}")).unwrap_or_default();
            refuse!("there is no rule or group `{name}`{hint}");
        }
        instances.retain(|it| self.only.is_empty() || self.only.iter().any(|name| names(&rules[it.rule], name)));
        Ok(())
    }

    fn report(&self, rules: &Rules, proofs: &[Proof]) -> Result<bool> {
        let mut text = String::new();
        let [mut proved, mut marked, mut unknown, mut refuted] = [0; 4];
        for Proof { rule, verdict, time } in proofs {
            let test = rule.unproved.as_ref().map(|unproved| &unproved.test[..]);
            let (count, result, counterexample, reason) = match verdict {
                Verdict::Proved => (&mut proved, "proved", None, None),
                Verdict::Refuted(counterexample) => (&mut refuted, "refuted", Some(&**counterexample), None),
                Verdict::NeverFires => (&mut unknown, "unknown", None, Some("its conditions can never hold")),
                Verdict::Unknown(reason) => {
                    (if test.is_some() { &mut marked } else { &mut unknown }, "unknown", None, Some(&reason[..]))
                }
            };
            *count += 1;
            let seconds = self.times.then_some(time.as_secs_f64());
            if self.json {
                let line = Line { rule: &rule.name, result, counterexample, reason, test, seconds };
                text += &format!("{}\n", serde_json::to_string(&line).map_err(Error::new)?);
            } else if let Some(seconds) = seconds {
                text += &format!("{seconds:8.2} s  {result:7}  {}\n", rule.name);
            } else if let (Verdict::Unknown(reason), Some(test)) = (verdict, test) {
                text += &format!("`{}` is marked unproved: {reason}. Tested by {test}\n", rule.name);
            }
            if let Some(error) = verdict.objection(rules, rule) {
                tell!("error: {error}\n\n");
            }
        }
        if !self.json {
            let all = proofs.len();
            text += &format!(
                "{proved} of {all} rules proved: {marked} marked unproved, {unknown} unknown, {refuted} refuted\n"
            );
        }
        print(&text)?;
        Ok(unknown + refuted == 0)
    }
}
