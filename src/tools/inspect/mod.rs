//! The tools for rule authors: what the rules did to a kernel, and why. `docs/tools.md` describes them.

mod alternatives;
mod derivation;
pub mod examples;
pub mod explain;
pub mod export;
mod expression;
pub mod generalise;
pub mod idioms;
pub mod lint;
mod listing;
mod names;
pub mod page;
mod proofs;
pub mod shorter;
mod subsumption;
pub mod usage;
pub mod why_not;

use std::path::Path;

use bumpalo::Bump;

use crate::base::error::Within;
use crate::codegen::extract::{Candidate, Item};
use crate::driver::compiler::{place_of, read};
use crate::driver::pipeline::Stages;
use crate::ir::{Kernel, Line, Module};
use crate::{Compiler, Log, Options, Result, frontend};

/// A kernel with all that its compilation left behind.
pub struct Subject<'s> {
    pub compiler: &'s Compiler,
    pub module: &'s Module<'s>,
    pub kernel: &'s Kernel,
    pub stages: &'s Stages<'s>,
}

impl Subject<'_> {
    pub fn name(&self) -> &str {
        &self.stages.compiled.stats.name
    }

    /// `FILE:LINE`, if it is known.
    fn place(&self, line: Line) -> Option<String> {
        let file = self.module.files.get(line.file as usize).filter(|_| line.number > 0)?;
        Some(format!("{}:{}", file.escape_debug(), line.number))
    }

    fn pick(&self, item: Item) -> Option<Candidate> {
        self.stages.choices[item].expand()
    }

    /// The items that the code computes, operands first.
    fn used(&self) -> Vec<Item> {
        let problem = &self.stages.candidates.problem;
        problem.used(&problem.roots, self.stages.choices).expect("the kernel was compiled from these choices")
    }
}

impl Compiler {
    /// Compiles each kernel or linked stage of a file in turn, and lets `tool` look at it. `options` may differ from the
    /// compiler's own in how the file is read and linked.
    pub(crate) fn inspect<T>(
        &self,
        source: &[u8],
        path: &Path,
        options: &Options,
        log: &mut Log,
        mut tool: impl FnMut(&Subject) -> Result<T>,
    ) -> Result<Vec<T>> {
        let arena = Bump::new();
        let may_flush_all = self.frontend().may_flush_all;
        let reading = frontend::Options { lines: true, may_flush_all, ..options.frontend(&self.target) };
        let (module, _) = read(source, path, &arena, &reading, log)?;
        let module = &*self.linked(&module, options, &arena, &mut log.dumps).within(path.display())?;
        self.with_pipeline(module, &self.options, |pipeline| {
            let each = module.kernels.iter().map(|kernel| {
                let mut result = None;
                let mut look =
                    |stages: &Stages| result = Some(tool(&Subject { compiler: self, module, kernel, stages }));
                let compiled = pipeline.compile(kernel, &mut log.dumps, Some(&mut look));
                let result = compiled.and_then(|_| result.expect("a compiled kernel is shown"));
                result.map_err(|error| error.within(place_of(path, kernel)))
            });
            each.collect()
        })
    }
}
