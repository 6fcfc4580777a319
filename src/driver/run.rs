//! Runs launches: on a code object in the emulator, or on the IR in the interpreter.

use std::collections::BTreeMap;
use std::path::Path;

use bumpalo::Bump;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::compiler::read;
use super::options::Options;
use crate::base::error::refuse;
use crate::ir::Module;
use crate::isa::meaning::Approximations;
use crate::simulation::emulator::{self, CodeObject, Modelling};
use crate::simulation::interpreter;
use crate::simulation::launch::{Draw, Launch, Outcome, Progress, parse_launches};
use crate::{Compiler, Emit, Executed, Log, Profile, Result, frontend};

/// How to run a launch. Each field is the option of `wavefold run` that has its name.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct RunOptions {
    /// Interpret the IR as it was read, in place of compiling it
    #[arg(long)]
    pub interpret: bool,
    /// Stop a launch once its waves have executed so many instructions
    #[arg(long, value_name = "N", default_value_t = Self::default().max_instructions)]
    pub max_instructions: u64,
    /// What approximate instructions give: the nearest value, or one as far off as the hardware may be
    #[arg(long, value_name = "HOW", default_value = "nearest")]
    #[arg(value_parser = PossibleValuesParser::new(Approximations::VARIANTS).try_map(|name| name.parse::<Approximations>()))]
    pub(crate) approximations: Approximations,
    /// With --interpret: the bits of every unspecified result, that of a broken `nsw` or `nuw` too
    #[arg(long, value_name = "BITS", requires = "interpret")]
    pub unspecified: Option<u64>,
    /// Say what bounds each launch, and what each source line and instruction costs
    #[arg(long, conflicts_with = "interpret")]
    pub profile: bool,
}

impl Default for RunOptions {
    fn default() -> Self {
        let emulator::Options { most_instructions, approximations, .. } = Default::default();
        Self {
            interpret: false,
            max_instructions: most_instructions,
            approximations,
            unspecified: None,
            profile: false,
        }
    }
}

/// A launch that ran to its end.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunOutput {
    /// The final bytes of every buffer and image, by its position among the launch's arguments.
    pub buffers: BTreeMap<usize, Vec<u8>>,
    /// What the kernel gave to `printf`.
    pub printed: String,
    /// Its instructions and cycles.
    pub executed: Executed,
    /// Those instructions by mnemonic, where a dual-issue pair is one `v_dual`. The interpreter gives none.
    pub opcodes: BTreeMap<String, u64>,
    /// Where the time goes, if the options ask for that and the launch ran in the emulator.
    pub profile: Option<Profile>,
    /// A line for each buffer that does not hold what the launch expects.
    pub misses: Vec<String>,
}

/// A module that is ready for launches.
pub(crate) enum Executable<'a> {
    /// With the file's bytes.
    Object(Box<CodeObject>, Vec<u8>),
    /// The stages of a module, compiled for each state that a launch has.
    Pipelines(Vec<CodeObject>),
    Ir {
        module: Box<Module<'a>>,
        wave_size: u32,
    },
}

impl Compiler {
    /// Runs each launch of a launch file's text. `source` is a code object, or what [`compile`](Self::compile) takes.
    ///
    /// The outer error refuses the module or the launch file. An inner one is one launch's fault, and the others still run.
    /// Paths in the launches start from the working folder.
    pub fn run(
        &self,
        source: &[u8],
        path: &Path,
        launches: &str,
        options: &RunOptions,
        log: &mut Log,
    ) -> Result<Vec<Result<RunOutput>>> {
        let launches = parse_launches(launches).map_err(|error| error.within("the launch file"))?;
        let arena = Bump::new();
        let executable = if options.takes_as_object(source) {
            Executable::load(source, path)?
        } else {
            let named = self.for_module(source, path)?;
            let compiler = named.as_ref().unwrap_or(self);
            let module = compiler.read_launched(source, path, &launches, &arena, log)?;
            compiler.executable(module, path, &launches, options.interpret, log)?
        };
        let run = |launch: &Launch| {
            let output =
                RunOutput::of(executable.run(launch, options, &|_, _| ()).inspect_err(|_| launch.abandon())?, launch);
            let named = launch.buffers().filter(|(_, buffer)| buffer.named.is_some());
            launch.hand_on(named.map(|(position, _)| (position, output.buffers[&position].clone())));
            Ok(output)
        };
        Ok(launches.iter().map(run).collect())
    }

    /// Has the kernels that are launched, unless the options name some.
    pub(crate) fn read_launched<'a>(
        &self,
        source: &[u8],
        path: &Path,
        launches: &[Launch],
        arena: &'a Bump,
        log: &mut Log,
    ) -> Result<Module<'a>> {
        // A fault names its line.
        let with_lines = frontend::Options { lines: true, ..self.frontend_for(launches) };
        read(source, path, arena, &with_lines, log).map(|(module, _)| module)
    }

    pub(crate) fn executable<'a>(
        &self,
        module: Module<'a>,
        path: &Path,
        launches: &[Launch],
        interprets: bool,
        log: &mut Log,
    ) -> Result<Executable<'a>> {
        if interprets {
            return Ok(Executable::Ir { module: module.into(), wave_size: self.target.wave_size });
        }
        if !module.has_shaders() {
            return Executable::load(&self.compile_module(&module, path, Emit::Object, &self.options, log)?.0, path);
        }
        let mut objects: Vec<CodeObject> = Vec::new();
        for Draw { state, .. } in launches.iter().filter_map(|launch| launch.draw.as_ref()) {
            if objects.iter().all(|object| object.state() != Some(state)) {
                let options = Options { state: Some(state.clone()), ..self.options.clone() };
                let (bytes, _) = self.compile_module(&module, path, Emit::Object, &options, log)?;
                objects.push(CodeObject::load(&bytes).map_err(|error| error.within(path.display()))?);
            }
        }
        Ok(Executable::Pipelines(objects))
    }

    pub(crate) fn frontend_for(&self, launches: &[Launch]) -> frontend::Options {
        let mut options = self.frontend();
        options.draws |= launches.iter().any(|launch| launch.draw.is_some());
        if options.entries.is_empty() && !options.draws {
            options.entries.extend(launches.iter().map(|launch| launch.kernel.clone()));
        }
        options
    }
}

impl RunOptions {
    /// Whether the source runs as it is, with no compiler.
    pub(crate) fn takes_as_object(&self, source: &[u8]) -> bool {
        CodeObject::recognises(source) && !self.interpret
    }
}

impl Executable<'_> {
    pub fn load(object: &[u8], path: &Path) -> Result<Self> {
        Ok(Self::Object(CodeObject::load(object).map_err(|error| error.within(path.display()))?.into(), object.into()))
    }

    pub fn run(&self, launch: &Launch, options: &RunOptions, progress: Progress) -> Result<Outcome> {
        let RunOptions { max_instructions: most_instructions, approximations, unspecified, .. } = *options;
        let modelling = if options.profile { Modelling::Profile } else { Modelling::Cycles };
        let emulate = |object: &CodeObject| {
            object.run_watched(launch, &emulator::Options { most_instructions, approximations, modelling }, progress)
        };
        match *self {
            Self::Object(ref object, _) => emulate(object),
            Self::Pipelines(ref objects) => {
                match objects.iter().find(|it| it.state() == launch.draw.as_ref().map(|draw| &draw.state)) {
                    Some(object) => emulate(object),
                    None => refuse!("the module has stages that draw, and the launch is no `draw`"),
                }
            }
            Self::Ir { ref module, wave_size } => {
                let strict_wraps = unspecified.is_some();
                let unspecified = unspecified.unwrap_or(interpreter::Options::default().unspecified);
                let options =
                    interpreter::Options { wave_size, most_instructions, unspecified, strict_wraps, approximations };
                interpreter::run_watched(module, launch, &options, progress)
            }
        }
    }
}

impl RunOutput {
    pub(crate) fn of(outcome: Outcome, launch: &Launch) -> Self {
        let misses = outcome.misses(launch);
        let buffers = outcome.buffers.into_iter().collect();
        Self {
            buffers,
            printed: outcome.printed,
            executed: outcome.executed,
            opcodes: outcome.opcodes,
            profile: outcome.profile,
            misses,
        }
    }
}
