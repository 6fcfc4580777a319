//! Moves groups to other registers, so that the halves of each pair read and write different banks.

use std::cmp::Reverse;

use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

use super::coalesce::{GroupId, Groups};
use super::code::{Code, Purpose, Step, Value};
use super::colour::{Colouring, Location};
use super::vopd::VopdPair;
use super::vopd_ports::Half;
use crate::isa::Target;

/// How often a pair and a group are considered, which bounds the work.
const ROUNDS: usize = 3;
const VISITS: u8 = 6;

/// A group and a column of it.
type Cell = (GroupId, u16);

struct Side {
    result: Cell,
    forms: SmallVec<[[Option<Cell>; 3]; 2]>,
}

struct Demand {
    sides: [Side; 2],
    /// How many each port tells apart.
    banks: [u16; 3],
    weight: u32,
}

impl Demand {
    /// Results first, as they are the likeliest to be free to move.
    fn groups(&self) -> impl Iterator<Item = GroupId> {
        let sources = self.sides.iter().rev().flat_map(|side| side.forms[0]).flatten();
        self.sides.iter().rev().map(|side| side.result).chain(sources).map(|(group, _)| group)
    }

    /// How many of its constraints fail, in the best of its forms.
    fn clashes(&self, first_register: &impl Fn(GroupId) -> u16) -> u32 {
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

    /// One clash loses the pair. Further ones count a little, so that it can be won in two moves.
    fn cost(&self, first_register: &impl Fn(GroupId) -> u16) -> u64 {
        let clashes = self.clashes(first_register);
        u64::from(if clashes == 0 { 0 } else { 2 + clashes }) * u64::from(self.weight)
    }
}

fn side(step: &Step, half: &Half, groups: &Groups) -> Option<Side> {
    let cell = |value: Value| groups.members[value];
    let read = |operand: Option<u8>| cell(step.source(operand?)?);
    let result = cell(step.defs.first()?.value)?;
    let forms = half.forms.iter().map(|ports| ports.map(read)).collect();
    (half.accumulator.is_none() || read(half.accumulator) == Some(result)).then_some(Side { result, forms })
}

fn demand(pair: &VopdPair, code: &Code, groups: &Groups, target: &Target) -> Option<Demand> {
    let block = &code.blocks[pair.block];
    let side = |index: usize| {
        let place = (pair.at + index as u32, Purpose::Instruction);
        let step = block.steps.binary_search_by_key(&place, |step| (step.at, step.purpose)).ok()?;
        side(&block.steps[step], &pair.halves[index], groups)
    };
    let mut sides = [side(0)?, side(1)?];
    if pair.halves.iter().all(|half| half.has_move_port) {
        sides[1].forms.fill([None; 3]);
    }
    Some(Demand { sides, banks: target.banks(), weight: block.weight() })
}

/// It may take further registers, up to `budget` in all.
pub fn separate_banks(
    pairs: &[VopdPair],
    code: &Code,
    groups: &Groups,
    colouring: &mut Colouring,
    budget: u16,
    target: &Target,
) {
    let mut demands: Vec<Demand> = pairs.iter().filter_map(|pair| demand(pair, code, groups, target)).collect();
    demands.sort_by_key(|demand| Reverse(demand.weight));
    let mut involved: SecondaryMap<GroupId, SmallVec<[u32; 4]>> = SecondaryMap::new();
    for (demand, index) in demands.iter().zip(0..) {
        for group in demand.groups() {
            if involved[group].last() != Some(&index) {
                involved[group].push(index);
            }
        }
    }
    let mut visits: SecondaryMap<GroupId, u8> = SecondaryMap::new();
    for demand in std::iter::repeat_n(&demands, ROUNDS).flatten() {
        for group in demand.groups() {
            if demand.clashes(&|group| first_register(colouring, group)) == 0 {
                break;
            }
            if visits[group] < VISITS && groups.groups[group].pin.is_none() {
                visits[group] += 1;
                let demands = involved[group].iter().map(|&index| &demands[index as usize]);
                improve(group, demand, demands, groups, colouring, budget);
            }
        }
    }
}

fn first_register(colouring: &Colouring, group: GroupId) -> u16 {
    match colouring.locations[group] {
        Some(Location::Register(first)) => first,
        _ => unreachable!("an instruction's vector operands are in registers"),
    }
}

/// Moves a group to the bank that suits its pairs best among those with room, if that is better than its own.
///
/// A tie goes to `favoured`. That passes its clash on to another pair, which may have a group that is free to move.
fn improve<'a>(
    group: GroupId,
    favoured: &Demand,
    demands: impl Iterator<Item = &'a Demand> + Clone,
    groups: &Groups,
    colouring: &mut Colouring,
    budget: u16,
) {
    let costs: [u64; 4] = std::array::from_fn(|bank| {
        let supposed = |other| if other == group { bank as u16 } else { first_register(colouring, other) };
        let total: u64 = demands.clone().map(|demand| demand.cost(&supposed)).sum();
        2 * total + u64::from(favoured.clashes(&supposed) > 0)
    });
    let cost = |first: u16| costs[usize::from(first) % costs.len()];
    let current = first_register(colouring, group);
    let pieces = groups.pieces(group);
    let width = groups.groups[group].width;
    let mut better: SmallVec<[u64; 4]> = costs.into_iter().filter(|&other| other < cost(current)).collect();
    if better.is_empty() {
        return;
    }
    better.sort_unstable();
    better.dedup();
    colouring.table.release(current, pieces);
    let has_room = |wanted| (0..=budget - width).find(|&it| cost(it) == wanted && colouring.table.is_free(it, pieces));
    let chosen = better.into_iter().find_map(has_room);
    colouring.put(groups, group, chosen.unwrap_or(current));
    colouring.by_regalloc2[group] &= chosen.is_none();
}
