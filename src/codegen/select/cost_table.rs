//! Costs that a user gives: as a table in a file, or as a function.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Costs;
use crate::base::error::refuse;
use crate::base::files;
use crate::isa::{Opcode, Target, Unit};
use crate::rules::syntax::suggestion;
use crate::{Error, Result};

const FORMAT: u32 = 1;
const MOST_FILE_BYTES: u64 = 1 << 20;
/// Loops multiply a cost, and a kernel sums many.
const MOST_COST: f32 = 1e6;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    format: Option<u32>,
    costs: BTreeMap<String, f32>,
}

impl Costs {
    /// Those that extraction chooses among. Memory accesses and control flow are fixed before it.
    pub(crate) fn priced(target: &Target) -> impl Iterator<Item = Opcode> {
        Opcode::all().filter(|&it| target.has(it) && (it.info().unit == Unit::Salu || it.info().unit.is_valu()))
    }

    /// `model` takes an instruction's name and its present cost.
    pub(crate) fn changed(&self, target: &Target, model: impl Fn(&str, f32) -> f32) -> Result<Self> {
        let mut changed = self.clone();
        for opcode in Self::priced(target) {
            let cost = model(opcode.name(), self.get(opcode));
            if !(0.0..=MOST_COST).contains(&cost) {
                refuse!("the cost of `{opcode}` is {cost}, and must lie between 0 and {MOST_COST}");
            }
            changed.set(opcode, cost.abs());
        }
        Ok(changed)
    }

    /// What the table leaves out keeps its cost.
    pub(crate) fn with_table(&self, target: &Target, path: &Path) -> Result<Self> {
        let table: Table = files::read_json(path, MOST_FILE_BYTES)?;
        let changed = || {
            if table.format.is_some_and(|format| format != FORMAT) {
                refuse!("this wavefold reads cost tables of format {FORMAT}");
            }
            let names = || Self::priced(target).map(Opcode::name);
            if let Some(name) = table.costs.keys().find(|&name| names().all(|known| known != name)) {
                let hint = suggestion(name, names()).map(|hint| format!("; {hint}")).unwrap_or_default();
                refuse!("`{name}` is no arithmetic instruction of {}{hint}", target.name);
            }
            self.changed(target, |name, cost| table.costs.get(name).copied().unwrap_or(cost))
        };
        changed().map_err(|error: Error| error.within(path.display()))
    }

    /// The text of a table with every cost.
    pub(crate) fn table(&self, target: &Target) -> String {
        let costs = Self::priced(target).map(|opcode| (opcode.name().to_string(), self.get(opcode))).collect();
        serde_json::to_string_pretty(&Table { format: Some(FORMAT), costs }).expect("names and numbers are JSON") + "\n"
    }
}
