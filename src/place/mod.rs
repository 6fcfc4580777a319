//! Lowers divergence to exec masks, orders each block's instructions, and fits every scalar condition into SCC.

mod dead;
mod exec;
mod layout;
mod liveness;
mod masks;
mod route;
mod scc;
mod schedule;
mod shortcut;
#[cfg(test)]
mod tests;
mod widen;

use crate::isa::Target;
use crate::machine::{Linear, Selected};

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Whether to reorder instructions. Without it they stay as selection left them.
    pub schedule: bool,
    /// The most work-items in a work-group.
    pub work_items: u32,
}

pub fn place(selected: Selected, target: &Target, options: Options) -> Linear {
    let layout = layout::Layout::new(selected);
    let routes = route::plan(&layout);
    let mut linear = exec::lower(layout, &routes, target);
    dead::remove(&mut linear);
    widen::widen(&mut linear, target);
    if options.schedule {
        schedule::schedule(&mut linear, target, options);
    }
    scc::legalise(&mut linear);
    dead::remove(&mut linear);
    linear
}
