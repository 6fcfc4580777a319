//! Proves rules, one instance and one setting at a time.

use std::path::Path;
use std::time::{Duration, Instant};

use rayon::prelude::*;

use super::claim::{Claim, claims};
use super::formula::{Kind, Term};
use super::latitude::chosen;
use super::regroup::Regrouping;
use super::smt::{Encoding, Query, single_bit};
use super::solver::{Answer, Solvers};
use super::trial::{Outcome, Trial};
use super::{Verdict, search};
use crate::Result;
use crate::rules::{Instance, Rule, Rules};

/// The walks on values before a proof, and those for a rule that is marked as having none.
const WALKS: usize = 32;
const WALKS_IF_UNPROVED: usize = 256;
/// How often a solution may show that the left side needs a further way to make its choices.
const MOST_ROUNDS: usize = 24;

/// z3's steps for one query, at an effort of 1.
fn steps(encoding: Encoding) -> u64 {
    match encoding {
        Encoding::Abstract => 10_000_000,
        Encoding::Integers => 10_000_000,
        Encoding::Exact => 40_000_000,
    }
}

pub struct Prover {
    solvers: Solvers,
    /// A factor on each query's limit.
    effort: u64,
}

pub struct Proof<'r> {
    pub rule: &'r Rule,
    pub verdict: Verdict,
    pub time: Duration,
}

impl Prover {
    /// Fails if z3 is missing.
    pub fn new(cache: Option<&Path>, effort: u64) -> Result<Self> {
        Ok(Self { solvers: Solvers::find(cache)?, effort })
    }

    /// Proves the rules that are not turned off, on rayon's threads, and tells `progress` of each instance that is done.
    pub fn rules<'r>(&self, rules: &'r Rules, progress: impl Fn(&Rule) + Sync) -> Result<Vec<Proof<'r>>> {
        let each = rules.instances.par_iter().with_max_len(1).map(|instance| {
            let (rule, start) = (&rules.rules[instance.rule], Instant::now());
            let verdict = self.instance(rule, instance)?;
            progress(rule);
            Ok(Proof { rule, verdict, time: start.elapsed() })
        });
        let mut proofs: Vec<Proof> = Vec::new();
        for proof in each.collect::<Result<Vec<_>>>()? {
            let joined = match proofs.pop_if(|last| std::ptr::eq(last.rule, proof.rule)) {
                Some(last) => Proof { verdict: last.verdict.and(proof.verdict), time: last.time + proof.time, ..proof },
                None => proof,
            };
            proofs.push(joined);
        }
        Ok(proofs)
    }

    fn instance(&self, rule: &Rule, instance: &Instance) -> Result<Verdict> {
        if let Some(unproved) = &rule.unproved {
            let unknown = Verdict::Unknown(unproved.reason.clone());
            return Ok(search(rule, instance, WALKS_IF_UNPROVED).map_or(unknown, |it| Verdict::Refuted(it.into())));
        }
        let regrouping = Regrouping::new(rule, instance);
        let over_reals = regrouping.as_ref().and_then(Regrouping::search);
        let regroups = regrouping.is_some() && over_reals.is_none();
        if let Some(regrouping) = regrouping.filter(|_| regroups)
            && self.solvers.z3(&regrouping.query(), self.effort * steps(Encoding::Integers))? != Answer::Impossible
        {
            return Ok(Verdict::Unknown("the solver did not find its sides equal over the reals".to_string()));
        }
        let mut verdict = Verdict::NeverFires;
        for claim in claims(rule, instance) {
            verdict = verdict.and(match claim {
                Ok(claim) => self.claim(&claim, regroups)?,
                Err(reason) => Verdict::Unknown(reason),
            });
            if let Verdict::Refuted(found) = verdict {
                return Ok(Verdict::Refuted(over_reals.map_or(found, Box::new)));
            }
        }
        Ok(verdict)
    }

    /// If it is `true_already`, all that is left to show is that it can fire.
    fn claim(&self, claim: &Claim, true_already: bool) -> Result<Verdict> {
        let (formula, mut trial) = (&claim.formula, Trial::new(claim));
        if let Some(counterexample) = trial.search(WALKS).filter(|_| !true_already) {
            return Ok(Verdict::Refuted(counterexample.into()));
        }
        let premises = claim.premises.iter().fold(formula.truth(true), |all, &premise| all & formula.term(premise));
        if trial.met == 0 && self.ask(Encoding::Exact, premises)?.0 == Answer::Impossible {
            return Ok(Verdict::NeverFires);
        }
        if true_already {
            return Ok(Verdict::Proved);
        }
        for encoding in Encoding::ALL {
            for _ in 0..MOST_ROUNDS {
                let goal = trial.ways.iter().fold(premises, |goal, way| goal & !claim.conclusion_by(way));
                let (answer, query) = self.ask(encoding, by_cases(claim, goal))?;
                let (values, query) = match (answer, query) {
                    (Answer::Impossible, _) => return Ok(Verdict::Proved),
                    (Answer::Possible(values), Some(query)) => (values, query),
                    _ => break,
                };
                // A solution counts only if it is one on values too.
                let ways = trial.ways.len();
                trial.assign(query.variables.into_iter().zip(values));
                if trial.check() == Outcome::Fails {
                    return Ok(Verdict::Refuted(trial.counterexample().into()));
                }
                if trial.ways.len() == ways && encoding == Encoding::Abstract {
                    trial.add_flushing_ways();
                }
                if trial.ways.len() == ways {
                    break;
                }
            }
        }
        Ok(Verdict::Unknown(format!("the solver decided nothing at {}", claim.title)))
    }

    fn ask(&self, encoding: Encoding, goal: Term) -> Result<(Answer, Option<Query>)> {
        if goal.domain.as_constant(goal.value) == Some(0) {
            return Ok((Answer::Impossible, None));
        }
        let Some(query) = encoding.query(goal) else { return Ok((Answer::Unknown, None)) };
        let steps = self.effort * steps(encoding);
        let mut answer = Answer::Unknown;
        for text in &query.texts {
            if answer == Answer::Unknown {
                answer = self.solvers.z3(text, steps)?;
            }
        }
        if answer == Answer::Unknown && encoding == Encoding::Exact {
            answer = self.solvers.bitwuzla(&query.texts[0], steps)?;
        }
        Ok((answer, Some(query)))
    }
}

/// The same goal, with a case for each value of a variable that the premises make a power of two.
fn by_cases<'c>(claim: &'c Claim, goal: Term<'c>) -> Term<'c> {
    let formula = &claim.formula;
    let power = claim.premises.iter().filter_map(|&premise| single_bit(formula.term(premise)));
    let Some(variable) = power.into_iter().find(|term| formula.kind(term.value) == Kind::Variable) else { return goal };
    (0..variable.width).fold(formula.truth(false), |any, bit| {
        let value = formula.number(variable.width, 1 << bit);
        any | variable.eq(value) & chosen(goal, [(variable.value, value.value)].into_iter())
    })
}
