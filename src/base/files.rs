//! Reads whole files, with errors that name them, and remembers them so that no output replaces one.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use crate::base::error::refuse;
use crate::{Error, Result};

/// It belongs to the process, so that no reader can forget to pass it on. Only the command line writes files, so only
/// that keeps it.
static INPUTS: OnceLock<Mutex<BTreeSet<PathBuf>>> = OnceLock::new();

/// From now on, [`inputs`] lists all that is read.
pub fn remember_inputs() {
    INPUTS.get_or_init(Mutex::default);
}

/// For a file that is an input though [`read`] does not get it, such as a header that another program reads.
pub fn note_input(path: &Path) {
    if let Some(inputs) = INPUTS.get() {
        inputs.lock().expect("no thread panics with the lock").insert(path.to_path_buf());
    }
}

pub fn inputs() -> BTreeSet<PathBuf> {
    INPUTS.get().map(|inputs| inputs.lock().expect("no thread panics with the lock").clone()).unwrap_or_default()
}

pub fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    note_input(path);
    let read = || {
        let file = std::fs::File::open(path).map_err(Error::new)?;
        // A pipe or a device states no length.
        let stated = file.metadata().map_or(0, |metadata| metadata.len());
        let mut bytes = Vec::new();
        if stated <= most_bytes {
            bytes.reserve_exact(stated as usize);
            file.take(most_bytes + 1).read_to_end(&mut bytes).map_err(Error::new)?;
        }
        if stated.max(bytes.len() as u64) > most_bytes {
            refuse!("the file is larger than the limit of {} MiB", most_bytes >> 20);
        }
        Ok(bytes)
    };
    read().map_err(|error| error.within(path.display()))
}

pub fn read_text(path: &Path, most_bytes: u64) -> Result<String> {
    let not_text = |error| Error::new(format!("the file is not UTF-8 text: {error}")).within(path.display());
    String::from_utf8(read(path, most_bytes)?).map_err(not_text)
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &Path, most_bytes: u64) -> Result<T> {
    let text = read_text(path, most_bytes)?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| Error::new(error).within(path.display()))
}
