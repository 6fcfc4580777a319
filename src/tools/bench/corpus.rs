//! Finds the programs in files and folders, with the launches and options that lie beside them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::error::{Within, refuse};
use crate::base::files;
use crate::ir::Stage;
use crate::simulation::launch::{Launch, read_launches};
use crate::{Error, Options, Result};

const MOST_BYTES: u64 = 256 << 20;

/// Lists of extensions. Of several files that differ in nothing else, the one whose extension comes first is taken.
pub const MODULES_OR_OBJECTS: &[&str] =
    &["spv", "wfir", "cl", "wgsl", "comp", "glsl", "hip", "cu", "ll", "bc", "hsaco", "co"];
pub const MODULES: &[&str] = MODULES_OR_OBJECTS.split_at(10).0;
const OBJECTS: &[&str] = MODULES_OR_OBJECTS.split_at(MODULES.len()).1;
pub const FOR_LLVM: &[&str] = &["cl", "hip", "cu", "ll", "bc"];

/// What a stage's file has after the pipeline's name, and what may follow that. Again the first is taken.
const STAGES: [(Stage, &str); 4] =
    [(Stage::Vertex, "vert"), (Stage::TessControl, "tesc"), (Stage::TessEvaluation, "tese"), (Stage::Fragment, "frag")];
const STAGE_ENDINGS: [&str; 3] = [".spv", "", ".glsl"];

pub struct Program {
    /// Its path with no extension, from the folder that holds all that the user named.
    pub name: String,
    /// Of a pipeline, that of its first stage.
    pub path: PathBuf,
    stem: PathBuf,
    later_stages: Vec<(Stage, PathBuf)>,
}

/// If it is a stage's file, the path with no stage and no extension.
fn pipeline_stem(path: &Path) -> Option<PathBuf> {
    let name = path.file_name()?.to_str()?;
    let stem = |ending| {
        let (stem, stage) = name.strip_suffix(ending)?.rsplit_once('.')?;
        (!stem.is_empty() && STAGES.iter().any(|it| it.1 == stage)).then(|| path.with_file_name(stem))
    };
    STAGE_ENDINGS.into_iter().find_map(stem)
}

fn stages_of(stem: &Path) -> Vec<(Stage, PathBuf)> {
    let file = |(stage, name)| {
        let mut paths = STAGE_ENDINGS.into_iter().map(|ending| stem.with_added_extension(format!("{name}{ending}")));
        Some((stage, paths.find(|path| path.is_file())?))
    };
    STAGES.into_iter().filter_map(file).collect()
}

/// What `NAME.options.json` adds to the command line's options.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Additions {
    #[serde(default)]
    fast_math: bool,
    #[serde(default)]
    entries: Vec<String>,
    #[serde(default)]
    defines: Vec<String>,
    /// From the file's folder.
    #[serde(default)]
    includes: Vec<PathBuf>,
    #[serde(default)]
    build_options: Vec<String>,
    #[serde(default)]
    contract: bool,
    cl_std: Option<String>,
}

/// In the order of their names.
pub fn find(paths: &[PathBuf], extensions: &[&str]) -> Result<Vec<Program>> {
    let absolute = |path: &Path| std::path::absolute(path).within(path.display());
    let roots = paths.iter().map(|path| absolute(path)).collect::<Result<Vec<_>>>()?;
    let mut folders = roots.first().into_iter().flat_map(|first| first.ancestors()).filter(|path| path.is_dir());
    let common = folders.find(|folder| roots.iter().all(|root| root.starts_with(folder))).unwrap_or("".as_ref());
    let mut found = BTreeMap::new();
    for entry in paths.iter().flat_map(|path| walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name()) {
        let entry = entry.map_err(Error::new)?;
        let pipeline = pipeline_stem(entry.path()).filter(|_| extensions.starts_with(MODULES));
        let listed =
            extensions.iter().position(|it| entry.path().extension().is_some_and(|has| has.eq_ignore_ascii_case(it)));
        // Stages come before every single file.
        let rank = if pipeline.is_some() { Some(0) } else { listed.map(|position| position + 1) };
        if entry.file_type().is_dir() || entry.depth() > 0 && rank.is_none() {
            continue;
        }
        let mut later_stages = pipeline.as_deref().map(stages_of).unwrap_or_default();
        let stem = pipeline.unwrap_or_else(|| entry.path().with_extension(""));
        let whole = absolute(&stem)?;
        let parts: Vec<_> =
            whole.strip_prefix(common).unwrap_or(&whole).iter().map(|it| it.to_string_lossy()).collect();
        let (name, rank) = (parts.join("/"), rank.unwrap_or(usize::MAX));
        if found.get(&name).is_none_or(|&(best, _)| rank < best) {
            let path = if later_stages.is_empty() { entry.into_path() } else { later_stages.remove(0).1 };
            found.insert(name.clone(), (rank, Program { name, path, stem, later_stages }));
        }
    }
    if found.is_empty() {
        refuse!("there is no file here that ends in .{}", extensions.join(", ."));
    }
    Ok(found.into_values().map(|(_, program)| program).collect())
}

impl Program {
    pub fn is_object(&self) -> bool {
        self.path.extension().is_some_and(|has| OBJECTS.iter().any(|it| has.eq_ignore_ascii_case(it)))
    }

    pub fn read(&self) -> Result<Vec<u8>> {
        files::read(&self.path, MOST_BYTES)
    }

    fn beside(&self, extension: &str) -> Option<PathBuf> {
        let spellings = [extension.to_string(), extension.replace("json", "JSON")];
        spellings.into_iter().map(|it| self.stem.with_added_extension(it)).find(|path| path.exists())
    }

    fn launch_file(&self) -> Option<PathBuf> {
        self.beside("launch.json").or_else(|| self.beside("json"))
    }

    /// Its own, its options, its state and its launches.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let own =
            [Some(self.path.clone()), self.beside("options.json"), self.beside("pipeline.json"), self.launch_file()];
        own.into_iter().flatten().chain(self.later_stages.iter().map(|(_, path)| path.clone()))
    }

    /// A pipeline with no file for its state has that of its first draw.
    pub fn options(&self, base: &Options, launches: &[Launch]) -> Result<Options> {
        let mut options = base.clone();
        for (stage, path) in &self.later_stages {
            *match stage {
                Stage::TessControl => &mut options.tess_control,
                Stage::TessEvaluation => &mut options.tess_evaluation,
                Stage::Vertex | Stage::Fragment => &mut options.fragment,
            } = Some(path.clone());
        }
        options.pipeline = self.beside("pipeline.json").or(options.pipeline);
        let first_draw = launches.iter().find_map(|launch| launch.draw.as_ref());
        options.state = first_draw.filter(|_| options.pipeline.is_none()).map(|draw| draw.state.clone());
        let Some(path) = self.beside("options.json") else { return Ok(options) };
        let more: Additions = files::read_json(&path, MOST_BYTES)?;
        options.fast_math |= more.fast_math;
        if options.entries.is_empty() {
            options.entries = more.entries;
        }
        options.defines.extend(more.defines);
        options.includes.extend(more.includes.iter().map(|folder| path.with_file_name("").join(folder)));
        options.build_options.push(more.build_options);
        options.contract |= more.contract;
        options.standard = more.cl_std.unwrap_or(options.standard);
        Ok(options)
    }

    pub fn launches(&self) -> Result<Vec<Launch>> {
        self.launch_file().map_or(Ok(Vec::new()), |path| read_launches(&path))
    }
}
