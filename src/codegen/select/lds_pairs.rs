//! Merges two LDS accesses with one base into a `ds_load_2addr` or `ds_store_2addr`, as LLVM's load/store optimiser does.

use cranelift_entity::PrimaryMap;

use crate::base::collections::Map;
use crate::codegen::machine::{File, Inst, Operand, Order, Reg};
use crate::isa::{Access, Direction, Opcode, Unit};

/// How many accesses to local memory one moves past, at most, to reach its partner.
const REACH: usize = 16;
/// An offset counts elements, or runs of this many.
const STRIDE: i32 = 64;
const MOST_OFFSET: i32 = 255;

/// The access of a load or a store that has forms with two addresses.
fn single(inst: &Inst) -> Option<Access> {
    let access = inst.info().access.filter(|_| inst.unit() == Unit::Lds)?;
    (matches!(access.bytes, 4 | 8) && access.direction != Direction::Atomic && access.offset_unit.is_none())
        .then_some(access)
}

struct LdsPair {
    /// Indices of the instructions, the earlier first.
    members: [usize; 2],
    opcode: Opcode,
    /// What the address needs added to it, and the offsets from there.
    base: i32,
    offsets: [i32; 2],
}

fn fit(insts: &[Inst], members: [usize; 2]) -> Option<LdsPair> {
    let [first, second] = members.map(|index| &insts[index]);
    let access = single(first)?;
    let size = access.bytes as i32;
    let bytes = [first, second].map(|inst| inst.modifiers.offset);
    if first.opcode != second.opcode || first.sources[0] != second.sources[0] || bytes[0] == bytes[1] {
        return None;
    }
    let lowest = bytes[0].min(bytes[1]);
    let bases = [0, lowest - lowest % (size * (MOST_OFFSET + 1))];
    let mut forms = bases.into_iter().flat_map(|base| [(base, size), (base, size * STRIDE)]);
    let fits =
        |base: i32, unit: i32| bytes.iter().all(|at| (at - base) % unit == 0 && (at - base) / unit <= MOST_OFFSET);
    let (base, unit) = forms.find(|&(base, unit)| fits(base, unit))?;
    let opcode = Access { offset_unit: Some(unit as u32), ..access }.opcode(Unit::Lds, |_| true);
    Some(LdsPair { members, opcode, base, offsets: bytes.map(|at| (at - base) / unit) })
}

/// Whether `other`, which stands between a pair, keeps one of them from moving to the other.
fn blocks(inst: &Inst, other: &Inst) -> bool {
    let bytes = |inst: &Inst| {
        let size = inst.info().access?.bytes as i32;
        Some(inst.modifiers.offset..inst.modifiers.offset + size)
    };
    let same_base = other.unit() == inst.unit() && other.sources.first() == inst.sources.first();
    let apart = same_base && bytes(inst).zip(bytes(other)).is_some_and(|(a, b)| a.end <= b.start || b.end <= a.start);
    match (inst.order, other.order) {
        (_, Order::Pinned | Order::Writes(u64::MAX)) => true,
        (Order::Reads(a) | Order::Writes(a), Order::Writes(b)) | (Order::Writes(a), Order::Reads(b)) => {
            a & b != 0 && !apart
        }
        _ => false,
    }
}

/// A load moves up to its partner, and a store down.
pub fn pair_accesses(insts: Vec<Inst>, files: &mut PrimaryMap<Reg, File>) -> Vec<Inst> {
    let is_plain = |inst: &Inst| single(inst).is_some() && inst.order != Order::Writes(!0);
    let ordered: Vec<usize> =
        (0..insts.len()).filter(|&at| insts[at].order != Order::Free || is_plain(&insts[at])).collect();
    let mut pairs = Vec::new();
    let mut taken = vec![false; insts.len()];
    for (rank, &first) in ordered.iter().enumerate().filter(|&(_, &first)| is_plain(&insts[first])) {
        let later = &ordered[rank + 1..ordered.len().min(rank + 1 + REACH)];
        let candidates =
            later.iter().enumerate().filter(|&(_, &at)| !taken[first] && !taken[at] && is_plain(&insts[at]));
        // Neither may be kept from its place by anything between them, so pairs that overlap cannot undo each other.
        let free = |between: &[usize], pair: &LdsPair| {
            between.iter().all(|&other| pair.members.iter().all(|&at| !blocks(&insts[at], &insts[other])))
        };
        let mut fitting =
            candidates.filter_map(|(count, &at)| fit(&insts, [first, at]).filter(|pair| free(&later[..count], pair)));
        if let Some(pair) = fitting.next() {
            pair.members.iter().for_each(|&at| taken[at] = true);
            pairs.push(pair);
        }
    }
    if pairs.is_empty() {
        return insts;
    }
    // A new base costs an instruction, which one pair alone does not pay back.
    let base_of = |pair: &LdsPair| (insts[pair.members[0]].sources[0].regs()[0], pair.base);
    let mut sharers: Map<(Reg, i32), u32> = Map::default();
    pairs.iter().for_each(|pair| *sharers.entry(base_of(pair)).or_default() += 1);
    let mut partners: Map<usize, (&LdsPair, (Reg, i32))> = Map::default();
    for pair in pairs.iter().filter(|pair| pair.base == 0 || sharers[&base_of(pair)] > 1) {
        partners.extend(pair.members.map(|at| (at, (pair, base_of(pair)))));
    }
    let mut joined = Vec::with_capacity(insts.len());
    let mut bases = Map::default();
    for (at, inst) in insts.iter().enumerate() {
        match partners.get(&at) {
            None => joined.push(inst.clone()),
            Some(&(pair, (address, base))) if at == pair.members[usize::from(inst.results.is_empty())] => {
                let address = *bases.entry((address, base)).or_insert_with(|| {
                    if base == 0 {
                        return address;
                    }
                    let sum = files.push(File::Vgpr);
                    let sources = [Operand::constant(base as u64), address.into()];
                    joined.push(Inst { origin: inst.origin, ..Inst::new(Opcode::V_ADD_NC_U32, [sum.into()], sources) });
                    sum
                });
                joined.push(join(pair, address, pair.members.map(|at| &insts[at])));
            }
            Some(_) => {}
        }
    }
    joined
}

fn join(pair: &LdsPair, address: Reg, members: [&Inst; 2]) -> Inst {
    let results = Operand::Regs(members.iter().flat_map(|inst| inst.defs()).collect());
    let data = members.iter().filter_map(|inst| inst.sources.get(1).cloned());
    let mut inst = Inst::new(
        pair.opcode,
        Some(results).filter(|it| !it.regs().is_empty()),
        [address.into()].into_iter().chain(data),
    );
    (inst.modifiers.offset, inst.modifiers.offset1) = (pair.offsets[0], pair.offsets[1] as u8);
    inst.origin = members[0].origin;
    inst.order = match (members[0].order, members[1].order) {
        (Order::Writes(a), Order::Writes(b)) => Order::Writes(a | b),
        (Order::Reads(a), Order::Reads(b)) => Order::Reads(a | b),
        (Order::Free, order) | (order, _) => order,
    };
    inst
}
