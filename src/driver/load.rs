//! Where rules come from: the build, and the user's files.

use std::path::Path;

use crate::base::error::refuse;
use crate::rules::RuleFile;
use crate::{Error, Result, Rules};

const MOST_FILE_BYTES: u64 = 16 << 20;

impl Rules {
    /// The rules that wavefold comes with.
    pub fn built_in() -> Self {
        Self::thawed(include_bytes!(concat!(env!("OUT_DIR"), "/rules.bin")))
    }

    /// Adds a rule file, or every file that ends in `.rules` under a folder. On an error, none of them is added.
    pub fn load(&mut self, path: &Path) -> Result<()> {
        let is_rules = |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rules"));
        let mut grown = self.clone();
        for entry in walkdir::WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(Error::new)?;
            if entry.file_type().is_dir() || entry.depth() > 0 && !is_rules(entry.path()) {
                continue;
            }
            let name = entry.path().display().to_string();
            let text = crate::base::files::read_text(entry.path(), MOST_FILE_BYTES)?;
            let within = if entry.depth() == 0 { entry.file_name().as_ref() } else { entry.path() };
            let group = within.strip_prefix(path).unwrap_or(within).with_extension("").display().to_string();
            grown.add(RuleFile { name, group, text })?;
        }
        if grown.files.len() == self.files.len() {
            refuse!("{}: this folder has no file that ends in `.rules`", path.display());
        }
        *self = grown;
        Ok(())
    }
}
