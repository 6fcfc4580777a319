//! Analyses of a body, and their cache.

pub mod affine;
pub mod alias;
pub mod cfg;
mod code_motion;
pub mod code_size;
pub mod induction;
pub mod known;
mod location;
pub mod null;
mod ranges;
pub mod rise;
pub mod robust;
pub mod transfer;
mod uniformity;

use std::cell::OnceCell;

use super::body::Body;
pub use alias::Origins;
pub use cfg::Cfg;
pub use code_motion::Schedule;
pub use known::Known;
pub use location::MemoryLocation;
pub use ranges::Ranges;
pub use uniformity::Uniformity;

/// Each is computed at its first use, and kept until a pass changes the body. A pass asks before it changes anything.
pub struct Analyses {
    pub cfg: Cfg,
    cache: Cache,
}

#[derive(Default)]
struct Cache {
    schedule: OnceCell<Schedule>,
    ranges: OnceCell<Ranges>,
    uniformity: OnceCell<Uniformity>,
    origins: OnceCell<Origins>,
}

impl Analyses {
    pub fn new(cfg: Cfg) -> Self {
        Self { cfg, cache: Cache::default() }
    }

    /// Forgets all but the graph.
    pub fn invalidate(&mut self) {
        self.cache = Cache::default();
    }

    /// False if a pass has changed which values are live, and has not said so.
    pub fn are_current(&self, body: &Body) -> bool {
        self.cache.schedule.get().is_none_or(|schedule| schedule.nodes == body.live_nodes())
    }

    pub fn schedule(&self, body: &Body) -> &Schedule {
        self.cache.schedule.get_or_init(|| Schedule::new(body, &self.cfg))
    }

    pub fn ranges(&self, body: &Body) -> &Ranges {
        self.cache.ranges.get_or_init(|| Ranges::new(body, &self.cfg, self.schedule(body)))
    }

    pub fn uniformity(&self, body: &Body) -> &Uniformity {
        self.cache.uniformity.get_or_init(|| Uniformity::new(body, &self.cfg))
    }

    pub fn origins(&self, body: &Body) -> &Origins {
        self.cache.origins.get_or_init(|| Origins::new(body, &self.cfg, self.schedule(body)))
    }
}
