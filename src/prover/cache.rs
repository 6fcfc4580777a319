//! Remembers the solvers' answers, by a digest of all that they depend on.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::base::collections::Map;
use crate::{Error, Result};

/// Each line is a key and an answer in JSON, and the last one for a key counts. Runs only append whole lines, so several
/// can share the file, and a line that cannot be read is asked again.
const FILE: &str = "proofs-2.jsonl";

/// What became of a query. A decision holds under any limits, and a failure has the limit that it met.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Impossible,
    /// With the values that the query asks for.
    Possible(Vec<u64>),
    OutOfSteps(u64),
    /// With the seconds that its rule had.
    OutOfTime(u64),
}

#[derive(Default)]
pub struct Cache {
    answers: Mutex<Map<String, Answer>>,
    file: Option<(File, PathBuf)>,
}

pub fn usual_cache_folder() -> Option<PathBuf> {
    let stated = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
    stated.or_else(|| Some(std::env::home_dir()?.join(".cache"))).map(|folder| folder.join("wavefold"))
}

impl Cache {
    /// With no folder, it lasts for one run.
    pub fn open(folder: Option<&Path>) -> Result<Self> {
        let Some(folder) = folder else { return Ok(Self::default()) };
        let path = folder.join(FILE);
        let mut bytes = Vec::new();
        crate::base::files::note_input(&path);
        let mut open = || {
            std::fs::create_dir_all(folder)?;
            let mut file = File::options().read(true).append(true).create(true).open(&path)?;
            file.read_to_end(&mut bytes).map(|_| file)
        };
        let file = open().map_err(|error| failure(error, &path))?;
        let answers =
            bytes.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice::<(String, Answer)>(line).ok());
        Ok(Self { answers: Mutex::new(answers.collect()), file: Some((file, path)) })
    }

    pub fn key(parts: &[&str]) -> String {
        hex::encode(Sha256::digest(parts.join("\0")))
    }

    pub fn get(&self, key: &str) -> Option<Answer> {
        self.answers.lock().expect("no thread panics with the lock").get(key).cloned()
    }

    pub fn put(&self, key: String, answer: &Answer) -> Result<()> {
        let line = format!("\n{}", serde_json::json!([key, answer]));
        self.answers.lock().expect("no thread panics with the lock").insert(key, answer.clone());
        let Some((file, path)) = &self.file else { return Ok(()) };
        (&*file).write_all(line.as_bytes()).map_err(|error| failure(error, path))
    }
}

fn failure(error: std::io::Error, path: &Path) -> Error {
    Error::new(format!("{error}; name another folder in XDG_CACHE_HOME, or give `rules prove` --cache or --no-cache"))
        .within(path.display())
}
