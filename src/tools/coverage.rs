//! Which rules and instructions the fuzzer's kernels reach.

use std::collections::BTreeSet;

use super::inspect::Subject;
use super::inspect::usage::Usage;
use crate::codegen::select::Costs;
use crate::{Compiler, Log};

#[derive(Default)]
pub struct Coverage {
    usage: Usage,
    instructions: BTreeSet<&'static str>,
}

impl Coverage {
    /// Of a kernel or a pipeline in the text IR, if it compiles.
    pub fn of(compiler: &Compiler, text: &str) -> Option<Self> {
        let look = |subject: &Subject| {
            let statements = subject.stages.compiled.kernel.code.blocks.values().flatten();
            let instructions = statements.flat_map(|it| it.issue.insts()).map(|inst| inst.opcode.name()).collect();
            Ok(Self { usage: Usage::of(subject, ""), instructions })
        };
        let inspect =
            || compiler.inspect(text.as_bytes(), "k.wfir".as_ref(), &compiler.options, &mut Log::default(), look);
        super::catching(inspect).ok()?.into_iter().reduce(Self::with)
    }

    #[must_use]
    pub fn with(mut self, other: Self) -> Self {
        self.instructions.extend(other.instructions);
        Self { usage: self.usage.with(other.usage), ..self }
    }

    pub fn report(&self, compiler: &Compiler) -> String {
        let rules = &compiler.rules.rules;
        let idle = rules.keys().filter(|&id| self.usage.rules[id].matches == 0);
        let idle: Vec<_> = idle.map(|id| &rules[id].name[..]).collect();
        let used = self.usage.rules.values().filter(|figures| figures.uses > 0).count();
        let arithmetic = Costs::priced(&compiler.target).map(|opcode| opcode.name());
        let (emitted, missed): (Vec<_>, Vec<_>) = arithmetic.partition(|name| self.instructions.contains(name));
        format!("never fired: {}\nnever emitted: {}\n", idle.join(" "), missed.join(" "))
            + &format!("{} of {} rules fired, and the code rests on {used}\n", rules.len() - idle.len(), rules.len())
            + &format!("the code has {} of {} arithmetic instructions\n", emitted.len(), emitted.len() + missed.len())
    }
}
