//! Orders each block's instructions: first to fit in few registers, and then to hide latency with those that are left
//! before one wave fewer would fit on a SIMD.

mod dependences;
mod latency;
mod pressure;
mod remat;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use self::dependences::{Dependences, InstIndex, Numbers, Pressure, VECTOR};
use super::dce;
use super::liveness::LiveOut;
use crate::base::graph::Block;
use crate::codegen::machine::{Inst, Linear, Reg};
use crate::isa::Target;

/// Registers left to the allocator, for the alignment of tuples and for copies.
const SPARE_VGPRS: i32 = 6;
const SPARE_SGPRS: i32 = 20;
/// What the allocator mostly needs of those.
const LIKELY_SPARE_VGPRS: i32 = 3;
/// The share of further instructions that is worth twice the waves.
const WORTH_OF_WAVES: f64 = 0.2;

/// For each value that a phi receives, the other values that would share its register if they were not live with it.
type Partners = SecondaryMap<Reg, SmallVec<[Reg; 2]>>;

pub(super) fn schedule(linear: &mut Linear, target: &Target, work_items: u32) {
    let most_waves = target.occupancy(1, linear.frame.local_bytes, work_items);
    let limit_for = |waves: u32| target.vgprs_for(waves) as i32 - SPARE_VGPRS;
    let mut lean = PressureOrder::new(linear, target, limit_for(most_waves));
    if let Some((rematerialised, leaner)) = rematerialise(linear, &lean, target, most_waves) {
        (*linear, lean) = (rematerialised, leaner);
    }
    let waves = target.waves_with(lean.peak() as u32).min(most_waves);
    let limit: Pressure = [limit_for(waves), target.sgprs as i32 - SPARE_SGPRS];
    for (block, graph) in lean.graphs {
        permute(&mut linear.blocks[block].body, &latency::order(&graph, limit));
    }
}

/// The code with some values computed again, if that gains enough waves for the instructions that it adds.
fn rematerialise(
    linear: &Linear,
    lean: &PressureOrder,
    target: &Target,
    most_waves: u32,
) -> Option<(Linear, PressureOrder)> {
    let waves_of = |lean: &PressureOrder| target.waves_with((lean.peak() + LIKELY_SPARE_VGPRS) as u32);
    let waves = Some(waves_of(lean)).filter(|&waves| waves < most_waves)?;
    let rematerialiser = remat::Rematerialiser::new(linear, &lean.live);
    let mut limits: Vec<i32> =
        (waves + 1..=most_waves).map(|goal| target.vgprs_for(goal) as i32 - SPARE_VGPRS).collect();
    limits.dedup();
    // If the next wave is out of reach, so are the others.
    if let [loosest, _, _, ..] = limits[..] {
        rematerialiser.plan(&lean.peaks, loosest)?;
    }
    limits.into_iter().rev().find_map(|limit| {
        let plan = rematerialiser.plan(&lean.peaks, limit)?;
        let pays = |more: u32| more > waves && plan.cost <= WORTH_OF_WAVES * (f64::from(more) / f64::from(waves) - 1.0);
        let mut rematerialised = pays(target.waves_with(limit as u32)).then(|| rematerialiser.apply(&plan))?;
        dce::remove(&mut rematerialised);
        let leaner = PressureOrder::new(&mut rematerialised, target, limit);
        pays(waves_of(&leaner).min(most_waves)).then_some((rematerialised, leaner))
    })
}

/// Each block in an order that needs few VGPRs.
struct PressureOrder {
    live: LiveOut,
    /// Of the blocks that have more than one instruction to order.
    graphs: Vec<(Block, Dependences)>,
    peaks: Vec<i32>,
}

impl PressureOrder {
    fn peak(&self) -> i32 {
        self.peaks.iter().copied().max().unwrap_or(0)
    }

    /// Reorders the blocks that need more than `limit`.
    fn new(linear: &mut Linear, target: &Target, limit: i32) -> Self {
        let live = LiveOut::new(linear);
        let partners = partners(linear);
        let mut numbers = Numbers::with_capacity(linear.files.len());
        let mut graphs = Vec::new();
        let mut peaks = Vec::with_capacity(linear.blocks.len());
        for (block, data) in linear.blocks.iter_mut() {
            let mut graph_of =
                |body: &[Inst]| Dependences::new(body, (block, &live), &linear.files, &partners, &mut numbers, target);
            dependences::settle(&mut data.body, &linear.files, &partners);
            let mut graph = graph_of(&data.body);
            if graph.len() > 1
                && graph.peak(0..graph.len())[VECTOR] > limit
                && let Some(order) = pressure::leaner_order(&graph)
            {
                permute(&mut data.body, &order);
                graph = graph_of(&data.body);
            }
            peaks.push(graph.peak(0..graph.len())[VECTOR]);
            graphs.extend((graph.len() > 1).then_some((block, graph)));
        }
        Self { live, graphs, peaks }
    }
}

fn partners(linear: &Linear) -> Partners {
    const MOST: usize = 4;
    let mut partners = Partners::new();
    for phi in linear.blocks.values().flat_map(|data| &data.phis) {
        let values = || phi.incoming.iter().filter_map(|(_, value)| value.reg());
        for value in values() {
            partners[value].extend(std::iter::once(phi.result).chain(values()).filter(|&it| it != value).take(MOST));
        }
    }
    partners
}

fn permute(insts: &mut Vec<Inst>, order: &[InstIndex]) {
    let mut old: Vec<Option<Inst>> = insts.drain(..).map(Some).collect();
    insts.extend(order.iter().map(|&node| old[node].take().expect("an order names each instruction once")));
}
