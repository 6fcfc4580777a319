//! Differential testing: a compiled kernel in the emulator, against its IR in the interpreter.

use std::collections::BTreeSet;

use serde_json::Value;

use super::catching;
use crate::base::error::refuse;
use crate::base::random::Random;
use crate::ir::{self, Module};
use crate::simulation::emulator::{self, CodeObject};
use crate::simulation::interpreter;
use crate::simulation::launch::{Launch, Outcome, parse_launches};
use crate::{Compiler, Emit, Error, Log, Options, Result};

/// A module with one kernel or pipeline, and a launch of that which is well defined.
#[derive(Clone)]
pub struct Case<'a> {
    pub module: Module<'a>,
    pub launch: Launch,
    /// The launch as a file has it.
    pub json: Value,
    /// What the interpreter gives.
    pub expected: Outcome,
}

impl<'a> Case<'a> {
    /// Fails if the interpreter faults within `most` instructions, or if its result depends on an unspecified value.
    pub fn new(mut module: Module<'a>, json: Value, compiler: &Compiler, most: u64) -> Result<Self> {
        let launch = parse_launches(&json.to_string())?.remove(0);
        if launch.draw.is_none() {
            let names = module.kernels.iter().map(|kernel| kernel.signature.name.as_str());
            module.kernels = vec![module.kernels[crate::base::symbols::find(&launch.kernel, names, "kernel")?].clone()];
        }
        let wave_size = compiler.target.wave_size;
        let strict =
            interpreter::Options { wave_size, most_instructions: most, strict_wraps: true, ..Default::default() };
        let run = |unspecified| interpreter::run(&module, &launch, &interpreter::Options { unspecified, ..strict });
        let expected = catching(|| run(0)).map_err(|error| error.within("the interpreter"))?;
        if !catching(|| run(u64::MAX)).is_ok_and(|other| other.buffers == expected.buffers) {
            refuse!("{}: its result depends on an unspecified value", launch.name());
        }
        Ok(Self { module, launch, json, expected })
    }

    /// The outer error is the compiler's. The inner one is a fault, or any bit that is not as expected.
    fn check(&self, compiler: &Compiler, options: &Options) -> Result<Result<()>> {
        let log = &mut Log::default();
        let options = &Options { state: self.launch.draw.as_ref().map(|draw| draw.state.clone()), ..options.clone() };
        let code =
            catching(|| compiler.compile_module(&self.module, "compiling".as_ref(), Emit::Object, options, log))?;
        // One operation may take hundreds of instructions, but a loop that never ends should not take long.
        let most_instructions = 500 * self.expected.executed.instructions + 100_000;
        let limit = emulator::Options { most_instructions, ..Default::default() };
        Ok(catching(|| compare(&self.expected, &CodeObject::load(&code.0)?.run(&self.launch, &limit)?)))
    }

    pub fn failure(&self, compiler: &Compiler, options: &Options) -> Option<Error> {
        self.check(compiler, options).flatten().err()
    }

    /// The first way to compile that fails: each level, and one that is starved of e-graph nodes and registers. The
    /// `seed` chooses how starved, and with `one_way` which alone is tried.
    pub fn first_failure(&self, compiler: &Compiler, seed: u64, one_way: bool) -> Option<(Options, Error)> {
        let mut random = Random::new(!seed);
        let at_level = |level| Options { level, ..compiler.options.clone() };
        let mut starved = at_level(1 + random.below(3) as u8);
        starved.node_budget = Some(random.below(3) as u32);
        starved.max_vgprs = Some([12, 16, 16, 24][random.index(4)]);
        // A mask of 64 lanes takes two SGPRs.
        starved.max_sgprs = Some([12, 16, 24][random.index(3)] + compiler.target.wave_size / 4);
        let roomier = Options { max_vgprs: Some(32), max_sgprs: Some(48), ..starved.clone() };
        let ways = (0..).zip([at_level(2), starved, at_level(0), at_level(1), at_level(3)]);
        ways.filter(|&(way, _)| !one_way || way == seed % 5).find_map(|(way, it)| match self.check(compiler, &it) {
            // So few registers are not enough for every instruction.
            Err(error) if way == 1 && !error.is_internal() => {
                Some((roomier.clone(), self.failure(compiler, &roomier)?))
            }
            checked => Some((it, checked.flatten().err()?)),
        })
    }

    /// The text IR, and a launch file that expects what the interpreter gives, so that `wavefold run` shows a failure.
    pub fn files(&self) -> [String; 2] {
        let mut json = self.json.clone();
        for (position, bytes) in &self.expected.buffers {
            let argument = json["args"][position].as_object_mut().expect("the launch has been parsed");
            argument.retain(|field, _| field != "ulp" && field != "abs");
            argument.insert("expect".into(), hex::encode(bytes).into());
        }
        [ir::text::print(&self.module), format!("{json}\n")]
    }
}

fn compare(expected: &Outcome, found: &Outcome) -> Result<()> {
    for ((position, good), (_, bad)) in expected.buffers.iter().zip(&found.buffers) {
        if let Some((at, words)) = good.chunks(4).zip(bad.chunks(4)).enumerate().find(|(_, (good, bad))| good != bad) {
            let [good, bad] = <[_; 2]>::from(words).map(|word| hex::encode(Vec::from_iter(word.iter().rev().copied())));
            refuse!("wrong answer: word {at} of argument {position} is 0x{bad}, not 0x{good}");
        }
    }
    // Waves may print in any order.
    if BTreeSet::from_iter(expected.printed.lines()) != found.printed.lines().collect() {
        refuse!("wrong answer: the printed text differs");
    }
    Ok(())
}
