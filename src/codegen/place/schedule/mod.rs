//! Pre-RA scheduling. It orders each block: first to fit in few registers, and then to hide latency with those that are left
//! before one wave fewer would fit on a SIMD.

mod dependences;
mod latency;
mod pressure;
mod remat;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use self::dependences::{Dependences, Numbers, Pressure, VECTOR};
use super::Job;
use super::liveness::LiveOut;
use crate::base::graph::Block;
use crate::codegen::machine::{Inst, Linear, Reg, dce, permute};
use crate::isa::Target;

/// Registers left to the allocator, for the alignment of tuples and for copies.
const SPARE_VGPRS: i32 = 6;
const SPARE_SGPRS: i32 = 20;
/// The most SGPRs that are left to it besides, for the gaps in scalar loads.
const MOST_GAPS: i32 = 32;
/// What the allocator mostly needs of the spare VGPRs.
const LIKELY_SPARE_VGPRS: i32 = 3;

/// For each value that a phi receives, the other values that would share its register if they were not live with it.
type Affinities = SecondaryMap<Reg, SmallVec<[Reg; 2]>>;

/// Whether going from so many waves to `more` pays for a share of further instructions. Twice the waves pay for a fifth.
pub fn waves_are_worth(waves: u32, more: u32, cost: f64) -> bool {
    more > waves && cost <= 0.2 * (f64::from(more) / f64::from(waves) - 1.0)
}

fn scalar_limit(graph: &Dependences, target: &Target) -> i32 {
    target.sgprs as i32 - SPARE_SGPRS - graph.gaps.min(MOST_GAPS)
}

impl Job<'_> {
    fn limit_for(&self, waves: u32) -> i32 {
        self.target.vgprs_for(waves) as i32 - SPARE_VGPRS
    }

    fn take_pressure(&mut self) -> Pressures {
        self.pressure.take().unwrap_or_else(|| Pressures::new(&mut self.linear, self.target, i32::MAX))
    }
}

pub(super) fn reduce_pressure(job: &mut Job) {
    let limit = job.limit_for(job.most_waves);
    job.pressure = Some(Pressures::new(&mut job.linear, job.target, limit));
}

pub(super) fn rematerialise(job: &mut Job) {
    let mut pressure = job.take_pressure();
    if let Some(better) = rematerialised(job, &pressure) {
        (job.linear, pressure) = better;
    }
    job.pressure = Some(pressure);
}

pub(super) fn hide_latency(job: &mut Job) {
    let pressure = job.take_pressure();
    let waves = job.target.waves_with(pressure.peak() as u32).min(job.most_waves);
    for (block, graph) in pressure.graphs {
        let limit: Pressure = [job.limit_for(waves), scalar_limit(&graph, job.target)];
        permute(&mut job.linear.blocks[block].body, latency::order(&graph, limit));
    }
}

/// The code with some values computed again, if that gains enough waves for the instructions that it adds.
fn rematerialised(job: &Job, before: &Pressures) -> Option<(Linear, Pressures)> {
    let Job { ref linear, target, most_waves, .. } = *job;
    let waves_of = |before: &Pressures| target.waves_with((before.peak() + LIKELY_SPARE_VGPRS) as u32);
    let waves = Some(waves_of(before)).filter(|&waves| waves < most_waves)?;
    let rematerialiser = remat::Rematerialiser::new(linear, &before.live);
    let mut limits: Vec<i32> = (waves + 1..=most_waves).map(|goal| job.limit_for(goal)).collect();
    limits.dedup();
    // If the next wave is out of reach, so are the others.
    if let [loosest, _, _, ..] = limits[..] {
        rematerialiser.plan(&before.peaks, loosest)?;
    }
    limits.into_iter().rev().find_map(|limit| {
        let plan = rematerialiser.plan(&before.peaks, limit)?;
        let pays = |more: u32| waves_are_worth(waves, more, plan.cost);
        let mut rematerialised = pays(target.waves_with(limit as u32)).then(|| rematerialiser.apply(&plan))?;
        dce::remove(&mut rematerialised);
        let after = Pressures::new(&mut rematerialised, target, limit);
        pays(waves_of(&after).min(most_waves)).then_some((rematerialised, after))
    })
}

/// The dependence graph of each block as it stands, and the most VGPRs that are live in it.
pub(super) struct Pressures {
    live: LiveOut,
    /// Of the blocks that have more than one instruction to order.
    graphs: Vec<(Block, Dependences)>,
    peaks: Vec<i32>,
}

impl Pressures {
    fn peak(&self) -> i32 {
        self.peaks.iter().copied().max().unwrap_or(0)
    }

    /// Reorders the blocks that need more than `limit`.
    fn new(linear: &mut Linear, target: &Target, limit: i32) -> Self {
        let live = LiveOut::new(linear);
        let affinities = affinities(linear);
        let mut numbers = Numbers::with_capacity(linear.files.len());
        let mut graphs = Vec::new();
        let mut peaks = Vec::with_capacity(linear.blocks.len());
        for (block, data) in linear.blocks.iter_mut() {
            let mut graph_of = |body: &[Inst]| {
                Dependences::new(body, (block, &live), &linear.files, &affinities, &mut numbers, target)
            };
            dependences::settle(&mut data.body, &linear.files, &affinities);
            let mut graph = graph_of(&data.body);
            if graph.peak(0..graph.len())[dependences::SCALAR] > scalar_limit(&graph, target) {
                permute(&mut data.body, pressure::with_late_scalar_loads(&graph));
                graph = graph_of(&data.body);
            }
            if graph.len() > 1
                && graph.peak(0..graph.len())[VECTOR] > limit
                && let Some(order) = pressure::leaner_order(&graph)
            {
                permute(&mut data.body, order);
                graph = graph_of(&data.body);
            }
            peaks.push(graph.peak(0..graph.len())[VECTOR]);
            graphs.extend((graph.len() > 1).then_some((block, graph)));
        }
        Self { live, graphs, peaks }
    }
}

fn affinities(linear: &Linear) -> Affinities {
    const MOST: usize = 4;
    let mut affinities = Affinities::new();
    for phi in linear.phis() {
        for value in phi.uses() {
            affinities[value]
                .extend(std::iter::once(phi.result).chain(phi.uses()).filter(|&it| it != value).take(MOST));
        }
    }
    affinities
}
