//! A local search that moves bundles to other registers, so that the components of each VOPD use different banks.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::{Assignment, BundleId, Component, Context, File, Location, Purpose, Vopd};
use crate::isa::Target;

/// How often a VOPD and a bundle are considered, which bounds the work.
const ROUNDS: usize = 3;
const VISITS: u8 = 6;

/// A bundle and a column of it.
type Cell = (BundleId, u16);

struct Side {
    result: Cell,
    forms: SmallVec<[[Option<Cell>; 3]; 2]>,
}

/// What one VOPD needs of its registers.
struct Constraint {
    sides: [Side; 2],
    /// How many each port tells apart.
    banks: [u16; 3],
    weight: u32,
}

impl Constraint {
    /// Results first, as they are the likeliest to be free to move.
    fn bundles(&self) -> impl Iterator<Item = BundleId> {
        let sources = self.sides.iter().rev().flat_map(|side| side.forms[0]).flatten();
        self.sides.iter().rev().map(|side| side.result).chain(sources).map(|(bundle, _)| bundle)
    }

    /// How many of its ports clash, in the best of its forms.
    fn clashes(&self, first_register: &impl Fn(BundleId) -> u16) -> u32 {
        let clash = |a: Cell, b: Cell, banks: u16| {
            u32::from((first_register(a.0) + a.1) % banks == (first_register(b.0) + b.1) % banks)
        };
        let [x, y] = &self.sides;
        let ports = |(a, b): (&[Option<Cell>; 3], &[Option<Cell>; 3])| {
            a.iter().zip(b).zip(self.banks).filter_map(|((&a, &b), banks)| Some(clash(a?, b?, banks))).sum::<u32>()
        };
        let forms = x.forms.iter().flat_map(|a| y.forms.iter().map(move |b| (a, b)));
        clash(x.result, y.result, 2) + forms.map(ports).min().unwrap_or(0)
    }

    /// One clash loses the VOPD. Further ones count a little, so that it can be won in two moves.
    fn cost(&self, first_register: &impl Fn(BundleId) -> u16) -> u64 {
        let clashes = self.clashes(first_register);
        u64::from(if clashes == 0 { 0 } else { 2 + clashes }) * u64::from(self.weight)
    }
}

fn constraint(vopd: &Vopd, assignment: &Assignment, target: &Target) -> Option<Constraint> {
    let block = &assignment.code.blocks[vopd.block];
    let side = |index: usize| {
        let place = (vopd.at + index as u32, Purpose::Instruction);
        let step = &block.steps[block.steps.binary_search_by_key(&place, |step| (step.at, step.purpose)).ok()?];
        let Component { forms, accumulator, .. } = &vopd.components[index];
        let read = |operand: Option<u8>| assignment.members[step.source(operand?)?];
        let result = assignment.members[step.defs.first()?.value]?;
        let forms = forms.iter().map(|ports| ports.map(read)).collect();
        (accumulator.is_none() || read(*accumulator) == Some(result)).then_some(Side { result, forms })
    };
    let mut sides = [side(0)?, side(1)?];
    if vopd.components.iter().all(|component| component.has_move_port) {
        sides[1].forms.fill([None; 3]);
    }
    Some(Constraint { sides, banks: target.banks(), weight: block.weight() })
}

/// It takes further registers while that costs no wave.
pub fn separate(assignment: &mut Assignment, &mut Context { ref vopds, target, .. }: &mut Context) {
    let spare = u32::from(assignment.slots > 0);
    let budget = (assignment.round_up(assignment.registers() + spare, target) - spare) as u16;
    let vopds = vopds.iter().filter(|_| assignment.code.class == File::Vgpr);
    let mut constraints: Vec<Constraint> = vopds.filter_map(|vopd| constraint(vopd, assignment, target)).collect();
    constraints.sort_by_key(|constraint| Reverse(constraint.weight));
    let mut involved: SecondaryMap<BundleId, SmallVec<[u32; 4]>> = SecondaryMap::new();
    for (constraint, index) in constraints.iter().zip(0..) {
        for bundle in constraint.bundles() {
            if involved[bundle].last() != Some(&index) {
                involved[bundle].push(index);
            }
        }
    }
    let mut visits: SecondaryMap<BundleId, u8> = SecondaryMap::new();
    for constraint in std::iter::repeat_n(&constraints, ROUNDS).flatten() {
        for bundle in constraint.bundles() {
            if constraint.clashes(&|bundle| first_register(assignment, bundle)) == 0 {
                break;
            }
            if visits[bundle] < VISITS && assignment.bundles[bundle].pin.is_none() {
                visits[bundle] += 1;
                let constraints = involved[bundle].iter().map(|&index| &constraints[index as usize]);
                improve(bundle, constraint, constraints, assignment, budget);
            }
        }
    }
}

fn first_register(assignment: &Assignment, bundle: BundleId) -> u16 {
    match assignment.bundles[bundle].location {
        Some(Location::Register(first)) => first,
        _ => unreachable!("an instruction's vector operands are in registers"),
    }
}

/// Moves a bundle to the bank that suits its VOPDs best among those with room, if that is better than its own.
///
/// A tie goes to `favoured`. That passes its clash on to another VOPD, which may have a bundle that is free to move.
fn improve<'a>(
    bundle: BundleId,
    favoured: &Constraint,
    constraints: impl Iterator<Item = &'a Constraint> + Clone,
    assignment: &mut Assignment,
    budget: u16,
) {
    let costs: [u64; 4] = std::array::from_fn(|bank| {
        let supposed = |other| if other == bundle { bank as u16 } else { first_register(assignment, other) };
        let total: u64 = constraints.clone().map(|constraint| constraint.cost(&supposed)).sum();
        2 * total + u64::from(favoured.clashes(&supposed) > 0)
    });
    let cost = |first: u16| costs[usize::from(first) % costs.len()];
    let current = first_register(assignment, bundle);
    let mut better: SmallVec<[u64; 4]> = costs.into_iter().filter(|&other| other < cost(current)).collect();
    if better.is_empty() {
        return;
    }
    better.sort_unstable();
    better.dedup();
    let matrix = &mut assignment.matrix;
    let bundle = &mut assignment.bundles[bundle];
    matrix.toggle(current, bundle);
    let has_room = |wanted| (0..=budget - bundle.width).find(|&it| cost(it) == wanted && matrix.is_free(it, bundle));
    let chosen = better.into_iter().find_map(has_room);
    matrix.assign(chosen.unwrap_or(current), bundle);
    bundle.is_by_regalloc2 &= chosen.is_none();
}
