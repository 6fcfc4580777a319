//! The compiler as a library: source in, code object out.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bumpalo::Bump;
use rayon::prelude::*;

use crate::base::time::timed;
use crate::codegen::emit;
use crate::codegen::machine::{Origin, Peepholes};
use crate::codegen::select::Costs;
use crate::driver::pipeline::Pipeline;
use crate::driver::plugin::{self, Plugins};
use crate::driver::solution::Solution;
use crate::driver::stats::{KernelStats, Stats};
use crate::frontend::{self, Language, Report};
use crate::ir::{self, Module};
use crate::isa::Target;
use crate::optimiser::egraph::Index;
use crate::prover::{Progress, check_added};
use crate::{Dump, Options, Result, Rules};

/// A module with fewer values compiles in about the time that threads take to start and to fill their pages.
const WORTH_THREADS: usize = 1000;

/// Compiles modules with one set of options and rules.
pub struct Compiler {
    pub(crate) options: Options,
    pub(crate) rules: Rules,
    pub(crate) target: Target,
    pub(crate) costs: Costs,
    plugins: Plugins,
    warnings: Vec<String>,
}

/// What [`Compiler::compile`] writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Emit {
    /// A linked HSA code object, version 5
    #[default]
    Object,
    /// Assembly for llvm-mc, with the rule behind each instruction
    Asm,
    /// The text IR, as it was read
    Ir,
}

/// A compiled module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The code object, or the text.
    pub bytes: Vec<u8>,
    /// The JSON that `--stats` writes.
    pub stats: String,
    /// A line for each kernel, with its registers, occupancy and spills.
    pub summary: String,
    /// What a user should hear of, though the code is right.
    pub warnings: Vec<String>,
    /// Those that [`Options::dumps`] asks for, kernel by kernel.
    pub dumps: Vec<Dump>,
    /// The headers that the source includes.
    pub files_read: Vec<PathBuf>,
}

/// What a compile has to show beside its result, whether or not it succeeds.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Log {
    /// Those that [`Options::dumps`] asks for, kernel by kernel.
    pub dumps: Vec<Dump>,
    /// What a user should hear of, though it is no error.
    pub warnings: Vec<String>,
}

impl Compiler {
    /// Fails if the options name a target that wavefold lacks, or a cost table that it cannot read, or if an added rule
    /// is false. Those are proved with z3 if it is on the `PATH`, through the user's cache, or else tried on values.
    pub fn new(options: Options, rules: Rules) -> Result<Self> {
        Self::with_progress(options, rules, &Progress::default())
    }

    pub(crate) fn with_progress(options: Options, rules: Rules, progress: &Progress) -> Result<Self> {
        options.check_names()?;
        let target = options.chosen_target()?;
        let mut costs = Costs::of(&target);
        if let Some(path) = &options.costs {
            costs = costs.with_table(&target, path)?;
        }
        let warnings = check_added(&rules, options.proof_seconds.into(), progress)?;
        let solution = options.solution.as_deref().map(Solution::read).transpose()?.map(Arc::new);
        Ok(Self { costs, options, rules, target, plugins: Plugins { solution, ..Plugins::default() }, warnings })
    }

    /// They name the added rules that are not proved.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// With the same target and costs. The rules are not checked.
    pub(crate) fn with(&self, options: Options, rules: Rules) -> Self {
        let target = self.target.clone();
        let costs = self.costs.clone();
        Self { options, rules, target, costs, plugins: Plugins::default(), warnings: Vec::new() }
    }

    /// A compiler for the target that a file's contents name, if they do and the options do not.
    pub(crate) fn for_module(&self, source: &[u8], path: &Path) -> Result<Option<Self>> {
        let Some(options) = self.options.for_module(source, path)? else { return Ok(None) };
        let Self { target, costs, .. } = Self::new(options.clone(), Rules::empty())?;
        Ok(Some(Self { target, costs, plugins: self.plugins.clone(), ..self.with(options, self.rules.clone()) }))
    }

    /// Changes what extraction takes each arithmetic instruction to cost. `model` takes an instruction's name and its
    /// present cost, where a plain vector one costs 1. It fails if a cost is negative, above a million, or no number.
    ///
    /// The costs are those of one target, so no module chooses another afterwards.
    pub fn set_costs(&mut self, model: impl Fn(&str, f32) -> f32) -> Result<()> {
        self.costs = self.costs.changed(&self.target, model)?;
        if !self.options.names_target() {
            self.options.target = self.target.id();
        }
        Ok(())
    }

    /// Lets `extractor` choose among each kernel's alternatives. For each item it gives the index of a candidate, or
    /// none for an item that it does not use. Picks that are no solution make the compile fail.
    pub fn set_extractor(
        &mut self,
        extractor: impl Fn(&plugin::Problem) -> Vec<Option<usize>> + Send + Sync + 'static,
    ) {
        self.plugins.extractor = Some(Arc::new(extractor));
    }

    /// Lets `model` give each candidate its cost, before any extractor runs. One that is negative or no number makes the compile fail.
    pub fn set_cost_model(&mut self, model: impl Fn(&plugin::Candidate) -> f64 + Send + Sync + 'static) {
        self.plugins.cost_model = Some(Arc::new(model));
    }

    /// Compiles a file's contents. The extension of `path` says what language they are in, and is otherwise SPIR-V's.
    /// Kernels compile in parallel, on rayon's threads.
    pub fn compile(&self, source: &[u8], path: &Path, emit: Emit) -> Result<Output> {
        let mut log = Log::default();
        let output = self.compile_logged(source, path, emit, &mut log)?;
        Ok(Output { warnings: log.warnings, dumps: log.dumps, ..output })
    }

    /// As [`compile`](Self::compile), but adds the dumps and the warnings to `log`, and not to the output. So those of a
    /// compile that fails are not lost.
    pub fn compile_logged(&self, source: &[u8], path: &Path, emit: Emit, log: &mut Log) -> Result<Output> {
        if let Some(compiler) = self.for_module(source, path)? {
            return compiler.compile_logged(source, path, emit, log);
        }
        let arena = Bump::new();
        let mut read_seconds = 0.0;
        let (module, report) = timed(&mut read_seconds, || read(source, path, &arena, &self.frontend(), log))?;
        let (bytes, stats) = self.compile_module(&module, path, emit, &self.options, log)?;
        let summary = stats.iter().map(|kernel| format!("{kernel}\n")).collect();
        let stats = serde_json::to_string_pretty(&Stats::new(&self.target, read_seconds, stats));
        let stats = stats.expect("numbers and names are JSON") + "\n";
        Ok(Output { bytes, stats, summary, warnings: Vec::new(), dumps: Vec::new(), files_read: report.files_read })
    }

    pub(crate) fn compile_module(
        &self,
        module: &Module,
        path: &Path,
        emit: Emit,
        options: &Options,
        log: &mut Log,
    ) -> Result<(Vec<u8>, Vec<KernelStats>)> {
        let mut kernels = Vec::new();
        let mut stats = Vec::new();
        if emit == Emit::Ir {
            return Ok((ir::text::print(module).into_bytes(), stats));
        }
        let arena = Bump::new();
        let index = self.index(options);
        let linked = self.link(module, options, &index, &arena, &mut log.dumps);
        let module = &*linked.map_err(|error| error.within(path.display()))?;
        let wanted = &module.kernels;
        let pipeline = self.pipeline(module, options, &index);
        let compile = |kernel| {
            let mut dumps = Vec::new();
            (pipeline.compile(kernel, &mut dumps, None), dumps)
        };
        let size: usize = module.functions.values().map(|function| function.widths.len()).sum();
        let results: Vec<_> = match wanted.len() > 1 && size > WORTH_THREADS {
            true => wanted.par_iter().map(compile).collect(),
            false => wanted.iter().map(compile).collect(),
        };
        for ((result, dumps), kernel) in results.into_iter().zip(wanted) {
            log.dumps.extend(dumps);
            let place = place_of(path, kernel);
            let compiled = result.map_err(|error| error.within(&place))?;
            log.warnings.extend(compiled.warning.map(|warning| format!("{place}: {warning}")));
            kernels.push(compiled.kernel);
            stats.push(compiled.stats);
        }
        let rule = |origin: Origin| origin.rule.map(|rule| self.rules.rules[rule].name.clone());
        let bytes = match emit {
            Emit::Asm => emit::assembly(&kernels, module, &self.target, &rule).map(String::into_bytes),
            _ => emit::code_object(&kernels, module, &self.target),
        };
        Ok((bytes.map_err(|error| error.within(path.display()))?, stats))
    }

    /// The module itself, or the hardware's stages for those that it has.
    pub(crate) fn linked<'m, 'a>(
        &self,
        module: &'m Module<'a>,
        options: &Options,
        arena: &'a Bump,
        dumps: &mut Vec<Dump>,
    ) -> Result<Cow<'m, Module<'a>>> {
        self.link(module, options, &self.index(options), arena, dumps)
    }

    fn link<'m, 'a>(
        &self,
        module: &'m Module<'a>,
        options: &Options,
        index: &Index,
        arena: &'a Bump,
        dumps: &mut Vec<Dump>,
    ) -> Result<Cow<'m, Module<'a>>> {
        if !module.has_shaders() {
            return Ok(Cow::Borrowed(module));
        }
        let state = options.pipeline_state()?;
        let mut manager = options.pass_manager("");
        let linked = crate::optimiser::link(module, state.as_ref(), arena, &self.target, index, &mut manager);
        dumps.append(&mut manager.dumps);
        linked.map(Cow::Owned)
    }

    pub(crate) fn frontend(&self) -> frontend::Options {
        let may_flush_all = self.rules.rules.values().all(|rule| rule.is_built_in);
        frontend::Options { may_flush_all, ..self.options.frontend(&self.target) }
    }

    /// `options` may differ from the compiler's own in what does not concern the target or the costs.
    pub(crate) fn with_pipeline<T>(&self, module: &Module, options: &Options, work: impl FnOnce(&Pipeline) -> T) -> T {
        work(&self.pipeline(module, options, &self.index(options)))
    }

    fn index(&self, options: &Options) -> Index<'_> {
        Index::new(&self.rules, &self.target, options.level > 0)
    }

    fn pipeline<'p>(&'p self, module: &'p Module, options: &'p Options, index: &'p Index) -> Pipeline<'p> {
        let Self { target, costs, plugins, .. } = self;
        Pipeline { module, target, options, index, peepholes: Peepholes::new(&self.rules, target), costs, plugins }
    }
}

/// Reads a file's contents as its extension says, or else as SPIR-V.
pub(crate) fn read<'a>(
    source: &[u8],
    path: &Path,
    arena: &'a Bump,
    options: &frontend::Options,
    log: &mut Log,
) -> Result<(Module<'a>, Report)> {
    let language = Language::of(path).unwrap_or(Language::Spirv);
    let mut report = Report::default();
    let module = frontend::read_bytes(source, language, path, arena, options, &mut report);
    log.warnings.append(&mut report.warnings);
    Ok((module?, report))
}

/// How a message names a kernel.
pub(crate) fn place_of(path: &Path, kernel: &ir::Kernel) -> String {
    format!("{}: kernel {}", path.display(), kernel.signature.name.escape_debug())
}
