//! The tools for rule authors: what the rules did to a kernel, and why. `docs/tools.md` describes them.

mod alternatives;
mod derivation;
pub mod examples;
pub mod explain;
pub mod export;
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

use crate::base::stderr::tell;
use crate::codegen::extract::{Candidate, Item};
use crate::driver::pipeline::Stages;
use crate::frontend::{self, Language};
use crate::ir::{Line, Module};
use crate::{Compiler, Result};

/// A kernel with all that its compilation left behind.
pub struct Subject<'s> {
    pub compiler: &'s Compiler,
    pub module: &'s Module<'s>,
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
        let problem = &self.stages.menu.problem;
        problem.used(&problem.roots, self.stages.choices).expect("the kernel was compiled from these choices")
    }
}

impl Compiler {
    /// Compiles each kernel of a file in turn, and lets `tool` look at it.
    pub(crate) fn inspect<T>(
        &self,
        source: &[u8],
        path: &Path,
        mut tool: impl FnMut(&Subject) -> Result<T>,
    ) -> Result<Vec<T>> {
        let arena = Bump::new();
        let language = Language::of(path).unwrap_or(Language::Spirv);
        let options = frontend::Options { lines: true, ..self.options.frontend(&self.target) };
        let mut report = frontend::Report::default();
        let module = frontend::read_bytes(source, language, path, &arena, &options, &mut report)?;
        report.warnings.iter().for_each(|warning| tell!("warning: {warning}\n"));
        self.with_pipeline(&module, |pipeline| {
            let each = module.kernels.iter().map(|kernel| {
                let mut result = None;
                let mut log = Vec::new();
                let mut look =
                    |stages: &Stages| result = Some(tool(&Subject { compiler: self, module: &module, stages }));
                let compiled = pipeline.compile(kernel, &mut log, Some(&mut look));
                log.iter().for_each(|dump| tell!("{dump}"));
                let place = format!("{}: kernel {}", path.display(), kernel.signature.name.escape_debug());
                compiled.and_then(|_| result.expect("a compiled kernel is shown")).map_err(|error| error.within(place))
            });
            each.collect()
        })
    }
}
