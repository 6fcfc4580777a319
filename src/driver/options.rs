//! What a caller can ask of the compiler.

use crate::base::passes::PassManager;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Arg, Command};

use super::pipeline::{DUMPS, passes};
use crate::base::error::{Within, refuse};
use crate::codegen::extract::Method;
use crate::frontend::NamedTarget;
use crate::ir::{Denormals, Stage, State};
use crate::isa::Target;
use crate::optimiser::egraph::Budget;
use crate::{Result, frontend};

/// How to compile. Each field is the command line's option of the same name.
#[derive(Clone, Debug, clap::Args)]
#[non_exhaustive]
pub struct Options {
    /// The GPU, or `auto` for the one that LLVM IR names and else gfx1100
    #[arg(long, value_name = "NAME", default_value = AUTOMATIC, help = target_help())]
    pub target: String,
    /// The wave size [default: 32 where the target has it]
    #[arg(long, value_name = "32|64")]
    pub wave: Option<u32>,
    /// 0 only folds and lowers, 1 to 3 have growing budgets
    #[arg(short = 'O', value_name = "LEVEL", default_value_t = 2, value_parser = clap::value_parser!(u8).range(0..=3))]
    pub level: u8,
    /// Compile this entry point only, by its symbol or its name in C++; may repeat
    #[arg(long = "entry", value_name = "NAME")]
    pub entries: Vec<String>,
    /// The fragment stage of a pipeline, whose vertex stage is the input
    #[arg(long, value_name = "FILE", help_heading = DRAWS)]
    pub fragment: Option<PathBuf>,
    /// Its tessellation control stage
    #[arg(long, value_name = "FILE", help_heading = DRAWS)]
    pub tess_control: Option<PathBuf>,
    /// Its tessellation evaluation stage
    #[arg(long, value_name = "FILE", help_heading = DRAWS)]
    pub tess_evaluation: Option<PathBuf>,
    /// Its state: topology, attributes and attachments [default: what the stages imply]
    #[arg(long, value_name = "FILE.json", help_heading = DRAWS)]
    pub pipeline: Option<PathBuf>,
    /// A launch's state, which takes the place of that file's.
    #[arg(skip)]
    pub(crate) state: Option<State>,
    /// Permit what -cl-fast-relaxed-math does, on every operation
    #[arg(long)]
    pub fast_math: bool,
    /// Permit every product and sum to fuse, as llc's -fp-contract=fast does
    #[arg(long)]
    pub contract: bool,
    /// What to do with 32-bit denormals [default: as the module and its API say]
    #[arg(long, value_parser = denormals())]
    pub denormals: Option<Denormals>,
    /// Round 32-bit divisions and square roots correctly
    #[arg(long, conflicts_with = "fast_math")]
    pub exact_division: bool,
    /// Define a macro in OpenCL C, HIP or GLSL
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Look for the includes of OpenCL C, HIP or GLSL here
    #[arg(short = 'I', value_name = "FOLDER")]
    pub includes: Vec<PathBuf>,
    /// The version of OpenCL C
    #[arg(long = "cl-std", value_name = "VERSION", default_value_t = frontend::Options::default().standard)]
    pub standard: String,
    /// Give clang these options on OpenCL C or HIP, such as "-ffp-contract=off -w"; may repeat
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true, value_parser = words)]
    pub build_options: Vec<Words>,
    /// The folder that holds include/hip [default: HIP_PATH, ROCM_PATH, CONDA_PREFIX, /opt/rocm or /usr]
    #[arg(long, value_name = "FOLDER")]
    pub rocm_path: Option<PathBuf>,
    /// The folder with the bitcode of ROCm's device library, or `none` [default: searched for in the same places]
    #[arg(long, value_name = "FOLDER")]
    pub device_libs: Option<PathBuf>,
    /// Write the source line of each instruction [default: if LLVM IR has debug information]
    #[arg(short = 'g', long)]
    pub lines: bool,
    /// Set a specialisation constant, by its id or name; may repeat
    #[arg(long = "constant", value_name = "NAME=VALUE", value_parser = assignment)]
    pub constants: Vec<(String, String)>,
    /// The most work-items in a group, for a kernel that does not say
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u32).range(1..=1024))]
    pub max_local_size: u32,
    /// The most time for proving each added rule as it loads; 0 only tries them on values
    #[arg(long, value_name = "N", default_value_t = 20, value_parser = clap::value_parser!(u32).range(..=1_000_000))]
    pub proof_seconds: u32,

    /// The nodes that optional rules may add for each operation [default: by level]
    #[arg(long, value_name = "N", help_heading = TUNING)]
    pub node_budget: Option<u32>,
    /// How to choose among the e-graph's alternatives
    #[arg(long, value_enum, default_value_t, help_heading = TUNING)]
    pub(crate) extractor: Method,
    /// Take instructions' costs from a table, such as `wavefold costs` prints
    #[arg(long, value_name = "FILE.json", help_heading = TUNING)]
    pub costs: Option<PathBuf>,
    /// Take the choices of another extractor among the nodes that `wavefold egraph` exported
    #[arg(long, value_name = "FILE.json", help_heading = TUNING)]
    pub solution: Option<PathBuf>,
    /// Use at most so many VGPRs, and spill the rest
    #[arg(long, value_name = "N", help_heading = TUNING)]
    pub max_vgprs: Option<u32>,
    /// Use at most so many SGPRs, and spill the rest
    #[arg(long, value_name = "N", help_heading = TUNING)]
    pub max_sgprs: Option<u32>,
    /// Check the result of every stage, the register allocation too
    #[arg(long, help_heading = TUNING)]
    pub validate: bool,
    /// Leave out a pass; may repeat
    #[arg(long = "disable-pass", value_name = "PASS", help_heading = TUNING, value_parser = OneOf(optional_passes))]
    pub disabled_passes: Vec<String>,
    /// Show each kernel after a stage or a pass; may repeat
    #[arg(long = "dump", value_name = "STAGE", help_heading = TUNING, value_parser = OneOf(dumps))]
    pub dumps: Vec<String>,
}

const MOST_STATE_BYTES: u64 = 1 << 20;
const DRAWS: &str = "Pipelines";
pub(crate) const TUNING: &str = "Experiments";

/// The target that leaves the choice to the module.
const AUTOMATIC: &str = "auto";
pub(crate) const DEFAULT_TARGET: &str = Target::GFX1100.name;

fn target_help() -> String {
    let names = Vec::from_iter(Target::all().map(|target| target.name)).join(", ");
    format!(
        "The GPU: {names}; with its settings, as in gfx90a:xnack+; or `{AUTOMATIC}` for the one that LLVM IR names, and \
         else {DEFAULT_TARGET}"
    )
}

/// Lists its names only when they are needed, as every run builds the options of every command.
#[derive(Clone)]
struct OneOf(fn() -> Vec<PossibleValue>);

impl TypedValueParser for OneOf {
    type Value = String;

    fn parse_ref(&self, command: &Command, arg: Option<&Arg>, value: &OsStr) -> Result<String, clap::Error> {
        PossibleValuesParser::new(self.0()).parse_ref(command, arg, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue>>> {
        Some(Box::new(self.0().into_iter()))
    }
}

fn optional_passes() -> Vec<PossibleValue> {
    passes().filter(|pass| pass.level.is_some()).map(|pass| PossibleValue::new(pass.name).help(pass.about)).collect()
}

fn dumps() -> Vec<PossibleValue> {
    let all = DUMPS.into_iter().chain(passes().map(|pass| (pass.name, pass.about)));
    all.map(|(name, about)| PossibleValue::new(name).help(about)).collect()
}

fn denormals() -> impl TypedValueParser<Value = Denormals> {
    PossibleValuesParser::new(["keep", "flush"])
        .map(|name| if name == "keep" { Denormals::Keep } else { Denormals::Flush })
}

/// The arguments in one string, as a shell would part them.
pub type Words = Vec<String>;

fn words(text: &str) -> Result<Words, &'static str> {
    shlex::split(text).ok_or("a quotation is not closed")
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.to_string(), value.to_string())).ok_or("expected NAME=VALUE")
}

/// Those of a command line that names none.
impl Default for Options {
    fn default() -> Self {
        let matches = <Self as clap::Args>::augment_args(Command::new("")).get_matches_from([""]);
        <Self as clap::FromArgMatches>::from_arg_matches(&matches).expect("every option has a default")
    }
}

impl Options {
    pub(crate) fn chosen_target(&self) -> Result<Target> {
        Target::named(if self.names_target() { &self.target } else { DEFAULT_TARGET }, self.wave)
    }

    pub(crate) fn names_target(&self) -> bool {
        self.target != AUTOMATIC
    }

    /// The same with the target that a file's contents name, if they do and these options do not.
    pub(crate) fn for_module(&self, source: &[u8], path: &Path) -> Result<Option<Self>> {
        let named = if self.names_target() { None } else { frontend::named_target(source, path)? };
        let Some(NamedTarget { id, wave_size }) = named else { return Ok(None) };
        let options = Self { target: id, wave: self.wave.or(Some(wave_size)), ..self.clone() };
        options.chosen_target().within(format_args!("{}: its `target-cpu`", path.display()))?;
        Ok(Some(options))
    }

    /// Refuses the names that the command line would.
    pub(crate) fn check_names(&self) -> Result<()> {
        let lists = [
            (&self.disabled_passes, optional_passes as fn() -> _, "optional pass"),
            (&self.dumps, dumps, "stage or pass"),
        ];
        for (names, known, what) in lists {
            if let Some(name) = names.iter().find(|name| !known().iter().any(|value| value.matches(name, false))) {
                refuse!("no {what} is named `{name}`");
            }
        }
        Ok(())
    }

    pub(crate) fn frontend(&self, target: &Target) -> frontend::Options {
        let files = [
            (Stage::TessControl, &self.tess_control),
            (Stage::TessEvaluation, &self.tess_evaluation),
            (Stage::Fragment, &self.fragment),
        ];
        let stages: Vec<_> = files.into_iter().filter_map(|(stage, path)| Some((stage, path.clone()?))).collect();
        frontend::Options {
            draws: !stages.is_empty() || self.pipeline.is_some() || self.state.is_some(),
            stages,
            entries: self.entries.clone(),
            fast_math: self.fast_math,
            contract: self.contract,
            denormals: self.denormals,
            may_flush_all: false,
            defines: self.defines.clone(),
            includes: self.includes.clone(),
            max_local_size: self.max_local_size,
            constants: self.constants.clone(),
            target: target.clone(),
            exact_division: self.exact_division,
            standard: self.standard.clone(),
            build_options: self.build_options.concat(),
            rocm_path: self.rocm_path.clone(),
            device_libs: self.device_libs.clone(),
            lines: self.lines,
        }
    }

    /// None asks for the default state.
    pub(crate) fn pipeline_state(&self) -> Result<Option<State>> {
        let Some(path) = self.pipeline.as_ref().filter(|_| self.state.is_none()) else { return Ok(self.state.clone()) };
        let state: State = crate::base::files::read_json(path, MOST_STATE_BYTES)?;
        state.check().map(|()| Some(state)).within(path.display())
    }

    pub(crate) fn pass_manager<'o>(&'o self, kernel: &'o str) -> PassManager<'o> {
        let Self { level, validate, ref disabled_passes, ref dumps, .. } = *self;
        PassManager { kernel, level, validate, disabled: disabled_passes, wanted: dumps, dumps: Vec::new() }
    }

    pub(crate) fn budget(&self) -> Budget {
        let (nodes, depth, rounds) = [(0, 0, 0), (8, 2, 0), (24, 4, 1), (200, 6, 8)][usize::from(self.level.min(3))];
        Budget { nodes: self.node_budget.unwrap_or(nodes), depth, rounds }
    }

    pub(crate) fn extraction_rounds(&self) -> u32 {
        [1, 1, 2, 4][usize::from(self.level.min(3))]
    }
}
