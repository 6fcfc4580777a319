//! Lowers divergence to exec masks, orders each block's instructions, and fits every scalar condition into SCC.

mod breaks;
mod dce;
mod exec;
mod layout;
mod linearise;
mod liveness;
mod masks;
mod scc;
mod schedule;
mod shortcut;
#[cfg(test)]
mod tests;
mod widen;

use crate::base::passes::{Pass, PassInfo, PassManager};
use crate::codegen::machine::{Linear, Selected};
use crate::isa::Target;

/// The most exits of a loop whose code all stays behind it.
const MOST_EXITS: usize = 16;

/// It takes the most work-items in a work-group, too.
type Run = fn(&mut Linear, &Target, u32);

const DCE: Pass<Run> = Pass::required("machine-dce", "Removes unused instructions", |code, _, _| dce::remove(code));

const PASSES: [Pass<Run>; 5] = [
    DCE,
    Pass::required("widen-masks", "Gives each mask of a wave of 64 two registers", |code, target, _| {
        widen::widen(code, target)
    }),
    Pass::from_level(1, "schedule", "Orders each block for register pressure, then for latency", schedule::schedule),
    Pass::required("legalise-scc", "Fits every scalar condition into SCC", |code, _, _| scc::legalise(code)),
    DCE,
];

pub fn passes() -> impl Iterator<Item = PassInfo> {
    PASSES.iter().map(|pass| pass.info)
}

pub fn place(selected: Selected, target: &Target, work_items: u32, manager: &mut PassManager) -> Linear {
    place_in(layout::Layout::new(selected, MOST_EXITS), target, work_items, manager)
}

fn place_in(layout: layout::Layout, target: &Target, work_items: u32, manager: &mut PassManager) -> Linear {
    let routes = linearise::plan(&layout);
    let mut linear = exec::lower(layout, &routes, target);
    for pass in &PASSES {
        manager.run(pass, &mut linear, Linear::to_string, |run, code| run(code, target, work_items));
    }
    linear
}
