//! `wavefold rules find`: a peephole superoptimiser, after Bansal and Aiken. It harvests, searches, proves and measures.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::survey::Survey;
use crate::cli::compile::CompilerArgs;
use crate::cli::output::print;
use crate::cli::progress::{each, showing};
use crate::prover::{Limits, Prover, Verdict, usual_cache_folder};
use crate::tools::inspect::Subject;
use crate::tools::inspect::idioms::Idiom;
use crate::tools::inspect::shorter::shorter;
use crate::tools::inspect::usage::Usage;
use crate::{Compiler, Result, Rules};

#[derive(clap::Args)]
pub struct Args {
    /// Modules and sources, or folders of them
    #[arg(value_name = "PATH", required = true)]
    inputs: Vec<PathBuf>,
    /// Search so many of the most frequent expressions
    #[arg(long, value_name = "N", default_value_t = 300)]
    expressions: usize,
    /// Prove and measure so many of the most promising rules
    #[arg(long, value_name = "N", default_value_t = 20)]
    candidates: usize,
    #[command(flatten)]
    compiler: CompilerArgs,
}

struct Candidate {
    name: String,
    comment: String,
    rule: String,
}

impl Args {
    pub fn run(self) -> Result<bool> {
        let limits = Limits { effort: 1, seconds: self.compiler.options.proof_seconds.into(), retries: false };
        let prover = (limits.seconds > 0).then(|| Prover::new(usual_cache_folder().as_deref(), limits)).transpose()?;
        let compiler = self.compiler.build()?;
        let survey = Survey::of(&compiler, &self.inputs, |subject, _| subject.idioms())?;
        let complete = survey.report();
        let mut candidates = self.search(&compiler, survey.kernels().flatten());
        let all = candidates.len();
        if let Some(prover) = &prover {
            let rules = adding(Rules::empty(), &candidates)?;
            for proof in showing(|progress| prover.rules(&rules, progress))? {
                if !matches!(proof.verdict, Verdict::Proved) {
                    let at = candidates.iter().position(|it| it.name == proof.rule.name).expect("it is a candidate");
                    tell!("left out, as it is not proved: {}\n", candidates.remove(at).rule);
                }
            }
        }
        let savings = self.measure(&compiler, &candidates)?;
        let mut ranked: Vec<_> = candidates.iter().zip(savings).filter(|&(_, (saved, _))| saved > 0).collect();
        ranked.sort_by_key(|&(_, (saved, _))| Reverse(saved));
        tell!("{all} candidate(s), {} worth having\n", ranked.len());
        let check = if prover.is_some() { "Proved" } else { "Only tried on values" };
        let entry = |&(Candidate { comment, rule, .. }, (saved, helped)): &(&Candidate, _)| {
            format!("; {comment} {check}. Instructions saved: {saved}. Kernels helped: {helped}.\n{rule}\n")
        };
        print(&ranked.iter().map(entry).collect::<Vec<_>>().join("\n")).map(|()| complete)
    }

    /// The most promising first.
    fn search(&self, compiler: &Compiler, idioms: impl Iterator<Item = Idiom>) -> Vec<Candidate> {
        let mut counts: BTreeMap<Idiom, u32> = BTreeMap::new();
        idioms.for_each(|idiom| *counts.entry(idiom).or_default() += 1);
        let mut frequent = Vec::from_iter(counts);
        frequent.sort_by_key(|&(_, count)| Reverse(count));
        frequent.truncate(self.expressions);

        let sequences = frequent.iter().zip(each(&frequent, "expressions", |(idiom, _)| shorter(compiler, idiom)));
        let mut found: Vec<_> = sequences.filter_map(|((idiom, count), it)| Some((idiom, *count, it?))).collect();
        found.sort_by(|a, b| (b.2.gain * b.1 as f32).total_cmp(&(a.2.gain * a.1 as f32)));
        let mut seen = BTreeSet::new();
        found.retain(|(idiom, _, sequence)| seen.insert((&idiom.expression, sequence.text.clone())));
        // The rules in force may hold what an earlier run found.
        let names = (1..).map(|number| format!("found-{number}")).filter(|name| compiler.rules.named(name).is_err());
        let candidates = found.into_iter().zip(names).map(|((idiom, count, sequence), name)| {
            let opcodes: Vec<&str> = idiom.instructions.iter().rev().map(|opcode| opcode.name()).collect();
            let comment = format!("Seen {count} times, as {}.", opcodes.join(", "));
            Candidate { comment, rule: format!("(rule {name} {} {})", idiom.expression, sequence.text), name }
        });
        candidates.take(self.candidates).collect()
    }

    /// For each candidate alone, the instructions that it saves and the kernels that it helps.
    fn measure(&self, compiler: &Compiler, candidates: &[Candidate]) -> Result<Vec<(i64, usize)>> {
        let with = |added| Ok(compiler.with(compiler.options.clone(), adding(compiler.rules.clone(), added)?));
        let alone: Vec<Compiler> = candidates.chunks(1).map(with).collect::<Result<_>>()?;
        // One compile with all of them shows which fire on a kernel, and only those are tried on it.
        let survey = Survey::of(&with(candidates)?, &self.inputs, |subject, _| {
            let usage = Usage::of(subject, "");
            let fires =
                |it: &Candidate| subject.compiler.rules.named(&it.name).is_ok_and(|id| usage.rules[id].matches > 0);
            let before = candidates.iter().any(fires).then(|| instructions(compiler, subject)).flatten();
            let saved = |(it, with)| Some(before.filter(|_| fires(it))? - instructions(with, subject)?);
            candidates.iter().zip(&alone).map(saved).collect::<Vec<_>>()
        })?;
        let kernels: Vec<_> = survey.kernels().collect();
        let savings = |at: usize| kernels.iter().filter_map(move |saved| saved[at]);
        let totals = |at| (savings(at).sum(), savings(at).filter(|&saved| saved > 0).count());
        Ok((0..candidates.len()).map(totals).collect())
    }
}

fn adding(mut rules: Rules, candidates: &[Candidate]) -> Result<Rules> {
    rules.parse("the candidates", &String::from_iter(candidates.iter().flat_map(|it| [&it.rule, "\n"])))?;
    Ok(rules)
}

/// Those of the subject's kernel under another compiler, if that takes it.
fn instructions(compiler: &Compiler, subject: &Subject) -> Option<i64> {
    let Subject { module, kernel, .. } = subject;
    let compiled = compiler.with_pipeline(module, &compiler.options, |it| it.compile(kernel, &mut Vec::new(), None));
    Some(compiled.ok()?.stats.counts.instructions.into())
}
