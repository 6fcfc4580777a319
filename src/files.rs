//! Reads and writes whole files, with errors that name them.

use std::io::{Read, Write};
use std::path::Path;

use crate::error::refuse;
use crate::{Error, Result};

pub fn read(path: &Path, most_bytes: u64) -> Result<Vec<u8>> {
    let read = || {
        let file = std::fs::File::open(path).map_err(Error::new)?;
        // A pipe or a device states no length.
        let (stated, mut bytes) = (file.metadata().map_or(0, |metadata| metadata.len()), Vec::new());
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

/// Replaces the file in one step, so that a failure leaves it as it was. A device or a pipe is written directly.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    let replace = || {
        let old = path.metadata().ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            return std::fs::write(path, bytes);
        }
        let path = path.canonicalize().unwrap_or_else(|_| path.to_path_buf());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // Made as any new file is, so that it gets the usual permissions if it replaces none.
        let mut file = tempfile::Builder::new().make_in(folder, |path| std::fs::File::create_new(path))?;
        if let Some(old) = old {
            // Some file systems have no permissions.
            _ = file.as_file().set_permissions(old.permissions());
        }
        // Through the file itself, so that an error does not name the temporary path.
        file.as_file_mut().write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    };
    replace().map_err(|error| Error::new(error).within(path.display()))
}
