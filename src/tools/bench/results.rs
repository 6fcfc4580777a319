//! The files that a benchmark writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::Program;
use crate::base::error::{Within, refuse};
use crate::base::files;
use crate::simulation::launch::Opcodes;
use crate::{Error, Result};

/// A new field or figure does not change it.
const FORMAT: u32 = 1;
const MOST_FILE_BYTES: u64 = 2 << 30;

/// The columns of the CSV file that follow the names. New ones go at the end.
const FIGURES: [&str; 26] = [
    "instructions",
    "valu",
    "salu",
    "vmem",
    "smem",
    "lds",
    "branches",
    "dual_issues",
    "hints",
    "code_bytes",
    "vgprs",
    "sgprs",
    "lds_bytes",
    "scratch_bytes",
    "occupancy",
    "launches",
    "executed",
    "cycles",
    "seconds",
    "nodes",
    "cost",
    "optimal",
    "throughput_cycles",
    "issue_slots",
    "device_nanoseconds",
    "exports",
];

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).expect("names and numbers are JSON") + "\n"
}

#[derive(Serialize, Deserialize)]
pub struct Results {
    format: u32,
    /// Its name, version and level.
    pub compiler: String,
    pub target: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shard: Option<Shard>,
    /// In the order of their names.
    pub kernels: Vec<Row>,
}

/// A program that could not be built at all has one, with no kernel's name.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Row {
    pub program: String,
    pub kernel: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    pub figures: BTreeMap<String, Number>,
    /// Summed over the launches.
    #[serde(default, skip_serializing_if = "Opcodes::is_empty")]
    pub opcodes: Opcodes,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assembly: Vec<String>,
}

/// One of `count` parts of the work, from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let shard =
            text.split_once('/').and_then(|(i, n)| Some(Self { index: i.parse().ok()?, count: n.parse().ok()? }));
        shard.filter(|shard| (1..=shard.count).contains(&shard.index)).ok_or("expected I/N, with I from 1 to N")
    }
}

impl Shard {
    /// Neighbours go to different shards, as they are often alike in size.
    pub fn of<T>(self, all: impl IntoIterator<Item = T>) -> Vec<T> {
        all.into_iter().skip(self.index - 1).step_by(self.count).collect()
    }
}

impl Row {
    pub fn key(&self) -> (&str, &str) {
        (&self.program, &self.kernel)
    }

    pub fn name(&self) -> String {
        if self.kernel.is_empty() { self.program.clone() } else { format!("{}/{}", self.program, self.kernel) }
    }

    pub fn figure(&self, name: &str) -> Option<f64> {
        self.figures.get(name)?.as_f64()
    }
}

impl Results {
    /// `measured` has what came of each program.
    pub fn new<'p>(
        compiler: String,
        target: &str,
        shard: Option<Shard>,
        measured: impl Iterator<Item = (&'p Program, Result<Vec<Row>>)>,
    ) -> Self {
        let failed = |program: &Program, error: Error| Row {
            program: program.name.clone(),
            error: Some(error.to_string()),
            ..Row::default()
        };
        let kernels = measured.flat_map(|(program, rows)| rows.unwrap_or_else(|error| vec![failed(program, error)]));
        Self { format: FORMAT, compiler, target: target.to_string(), shard, kernels: kernels.collect() }
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Version {
            format: Option<u32>,
        }
        if files::read_json::<Version>(path, MOST_FILE_BYTES)?.format != Some(FORMAT) {
            let path = path.display();
            refuse!("{path}: this wavefold reads results of format {FORMAT}, as `wavefold bench` writes them");
        }
        let mut results: Self = files::read_json(path, MOST_FILE_BYTES)?;
        results.sort().within(path.display())?;
        Ok(results)
    }

    fn sort(&mut self) -> Result<()> {
        self.kernels.sort_by(|a, b| a.key().cmp(&b.key()));
        match self.kernels.windows(2).find(|pair| pair[0].key() == pair[1].key()) {
            Some(pair) => refuse!("{} is there twice", pair[0].name().escape_debug()),
            None => Ok(()),
        }
    }

    /// Refuses results from different compilers, and shards of which one is missing.
    pub fn merge(paths: &[PathBuf]) -> Result<Self> {
        let mut parts = paths.iter().map(|path| Self::read(path)).collect::<Result<Vec<_>>>()?;
        let shards: Vec<Shard> = parts.iter().filter_map(|part| part.shard).collect();
        for &Shard { count, .. } in &shards {
            if let Some(index) = (1..=count).find(|&index| !shards.contains(&Shard { index, count })) {
                refuse!("shard {index}/{count} is missing");
            }
        }
        let mut whole = Self { shard: None, ..parts.remove(0) };
        for (part, path) in parts.into_iter().zip(&paths[1..]) {
            if (&part.compiler, &part.target) != (&whole.compiler, &whole.target) {
                let [one, other] = [&part, &whole].map(|it| format!("{} for {}", it.compiler, it.target));
                refuse!("{}: it is from {one}, and {} from {other}", path.display(), paths[0].display());
            }
            whole.kernels.extend(part.kernels);
        }
        whole.sort()?;
        Ok(whole)
    }

    pub fn csv(&self) -> Result<Vec<u8>> {
        // A spreadsheet would run a cell that starts as a formula does.
        let text = |text: &str| {
            if text.starts_with(['=', '+', '-', '@', '\t', '\r']) { format!("'{text}") } else { text.into() }
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        writer.write_record(["format", "program", "kernel", "error"].iter().chain(&FIGURES)).map_err(Error::new)?;
        for row in &self.kernels {
            let names =
                [&FORMAT.to_string(), &row.program, &row.kernel, row.error.as_deref().unwrap_or_default()].map(text);
            let figures = FIGURES.map(|figure| row.figures.get(figure).map(Number::to_string).unwrap_or_default());
            writer.write_record(names.iter().chain(&figures)).map_err(Error::new)?;
        }
        writer.into_inner().map_err(Error::new)
    }

    /// Its failures, and its totals.
    pub fn summary(&self) -> String {
        let failures = self.kernels.iter().filter_map(|row| Some((row.name(), row.error.as_ref()?)));
        let failures: Vec<_> =
            failures.map(|(name, error)| format!("failed: {}: {error}\n", name.escape_debug())).collect();
        let count = |figure| self.kernels.iter().filter_map(|row| row.figure(figure)).count();
        let total = |figure| self.kernels.iter().filter_map(|row| row.figure(figure)).fold(0.0, |sum, it| sum + it);
        let built = format!("{} kernels have {} instructions", count("instructions"), total("instructions"));
        let ran = format!(
            "{} ran, and executed {} in about {} cycles",
            count("executed"),
            total("executed"),
            total("cycles")
        );
        format!("{}{built}; {ran}; {} failed\n", failures.concat(), failures.len())
    }
}
