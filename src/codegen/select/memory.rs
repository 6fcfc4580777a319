//! Machine instructions for effects: loads, stores, atomics, fences and barriers.

use std::fmt;

use smallvec::{SmallVec, smallvec};

use super::candidates::Modifiers;
use super::lower::{Lowering, Value};
use super::skeleton::Effect;
use crate::base::error::refuse;
use crate::codegen::machine::{Inst, Operand, Order, Reg};
use crate::ir::{Access, AtomicOp, Kind, Space, Width};
use crate::isa::Opcode;
use crate::{Error, Result};

/// The trap on which HSA's handler stops the queue with an error.
const ABORT: i32 = 2;

pub(super) fn named(name: fmt::Arguments) -> Opcode {
    let name = name.to_string();
    Opcode::by_name(&name).unwrap_or_else(|| panic!("the instruction table lacks {name}"))
}

pub(super) fn tuple(values: &[Value]) -> Operand {
    Operand::Regs(values.iter().flat_map(|value| value.first.regs()).copied().collect())
}

fn prefix(space: Space, scalar: bool) -> &'static str {
    match (space, scalar) {
        (Space::Buffer, true) => "s_buffer",
        (_, true) => "s",
        (Space::Global | Space::Constant, _) => "global",
        (Space::Local, _) => "ds",
        (Space::Private, _) => "scratch",
        (Space::Generic, _) => "flat",
        (Space::Buffer, _) => "buffer",
    }
}

impl Lowering<'_> {
    pub(super) fn effect(&mut self, effect: &Effect, operands: &[Value]) -> Result<()> {
        let results: SmallVec<[Reg; 4]> = effect.results.iter().map(|&leaf| self.leaves[leaf]).collect();
        match effect.kind {
            Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _) => {
                self.access(effect, access, operands, results)?
            }
            Kind::Image(op) => self.image(effect, op, operands, results)?,
            Kind::Matrix(op) => self.multiply(effect, op, operands, results)?,
            Kind::Fence(fence) => self.fence(fence),
            Kind::Barrier => self.barrier(),
            Kind::Trap => {
                let mut inst = Inst::new(Opcode::S_TRAP, [], []);
                (inst.modifiers.offset, inst.order) = (ABORT, Order::Pinned);
                self.push(inst);
            }
            Kind::Clock => {
                let (opcode, message) = match self.target.has(Opcode::S_MEMREALTIME) {
                    true => (Opcode::S_MEMREALTIME, 0),
                    false => (Opcode::S_SENDMSG_RTN_B64, crate::isa::REALTIME_MESSAGE),
                };
                let mut inst = Inst::new(opcode, [Operand::Regs(results)], []);
                (inst.modifiers.offset, inst.order) = (message, Order::Writes(!0));
                self.push(inst);
            }
            Kind::Wave(op) => {
                let constant = |index: usize| match index {
                    2 => self.menu.dpp_control(effect.operands[1].0).map(|control| Operand::constant(control.into())),
                    _ => self.menu.constant(effect.operands[index].0).map(Operand::constant),
                };
                let words: SmallVec<[Operand; 4]> = match effect.width {
                    Width::B64 => smallvec![tuple(operands)],
                    _ => operands
                        .iter()
                        .enumerate()
                        .map(|(at, value)| constant(at).unwrap_or(value.first.clone()))
                        .collect(),
                };
                let uniform = effect.operands.iter().take(1 + usize::from(effect.width == Width::B64));
                let uniform = uniform.into_iter().all(|&(class, _)| self.menu.facts(class).uniform);
                let insts =
                    super::wave::select(op, effect.width, &words, uniform, &results, &mut self.files, self.target);
                insts.into_iter().for_each(|inst| self.push(inst));
            }
            kind => return Err(Error::internal(format!("{kind:?} was not prepared away"))),
        }
        Ok(())
    }

    fn access(
        &mut self,
        effect: &Effect,
        access: Access,
        operands: &[Value],
        mut results: SmallVec<[Reg; 4]>,
    ) -> Result<()> {
        let (address, data) = operands.split_at(access.space.address_operands());
        let space = access.space;
        let scalar = effect.facts.scalar;
        let unit = prefix(space, scalar);
        let used = effect.results.iter().rposition(|&leaf| self.sinking.used.contains(leaf)).map_or(0, |last| last + 1);
        let mut stored: SmallVec<[Operand; 2]> = if data.is_empty() { smallvec![] } else { smallvec![tuple(data)] };
        let opcode = match effect.kind {
            Kind::Load(_) | Kind::Atomic(AtomicOp::Load, ..) if effect.width < Width::B32 => {
                named(format_args!("{unit}_load_{}{}", if effect.signed { 'i' } else { 'u' }, effect.width))
            }
            Kind::Load(_) | Kind::Atomic(AtomicOp::Load, ..) => {
                if matches!(effect.kind, Kind::Load(_)) && !access.volatile {
                    let is_exact = !scalar || used == 3 && self.target.has(Opcode::S_LOAD_B96);
                    results.truncate(if is_exact { used } else { used.next_power_of_two() });
                }
                named(format_args!("{unit}_load_b{}", 32 * results.len()))
            }
            Kind::Atomic(op, ..) if op != AtomicOp::Store => {
                if space == Space::Private {
                    refuse!("an atomic operation on private memory is not supported");
                }
                // Of the exchanges in local memory, only the one that returns exists.
                if used == 0 && !(space == Space::Local && op == AtomicOp::Exchange) {
                    results.clear();
                }
                if space == Space::Local && op == AtomicOp::CompareExchange {
                    stored = data.chunks(data.len() / 2).map(tuple).collect();
                }
                atomic(op, unit, effect.width, !results.is_empty())
            }
            _ if data[0].modifiers.contains(Modifiers::HIGH) && space == Space::Local => Opcode::DS_STORE_B16_D16_HI,
            _ if data[0].modifiers.contains(Modifiers::HIGH) => named(format_args!("{unit}_store_d16_hi_b16")),
            _ => named(format_args!("{unit}_store_b{}", effect.width.bits().min(32) as usize * data.len())),
        };
        let (vector, base) = (address[0].first.clone(), address[0].second.clone());
        let mut inst = Inst::new(opcode, (!results.is_empty()).then_some(Operand::Regs(results)), []);
        match space {
            Space::Buffer if scalar => inst.sources.extend([tuple(&address[1..]), base]),
            Space::Buffer => {
                inst.sources.extend(stored.into_iter().chain([vector, tuple(&address[1..]), Operand::constant(0)]))
            }
            _ if scalar => inst.sources.extend([base, vector]),
            Space::Local | Space::Generic => inst.sources.extend([vector].into_iter().chain(stored)),
            _ => inst.sources.extend([vector].into_iter().chain(stored).chain([base])),
        }
        inst.modifiers.offset = address[0].offset;
        if space != Space::Local && !scalar {
            self.policy(effect.kind).apply(&mut inst.modifiers);
        }
        inst.order = match effect.kind {
            _ if access.volatile => Order::Writes(!0),
            Kind::Load(_) if effect.facts.objects == 0 => Order::Free,
            Kind::Load(_) => Order::Reads(effect.facts.objects),
            _ => Order::Writes(effect.facts.objects),
        };
        self.push_access(effect.kind, inst);
        Ok(())
    }
}

pub(super) fn atomic(op: AtomicOp, unit: &str, width: Width, returns: bool) -> Opcode {
    let local = unit == "ds";
    let (name, kind) = match op {
        AtomicOp::Exchange => (if local { "storexchg" } else { "swap" }, 'b'),
        AtomicOp::CompareExchange => (if local { "cmpstore" } else { "cmpswap" }, 'b'),
        AtomicOp::Umin => ("min", 'u'),
        AtomicOp::Umax => ("max", 'u'),
        AtomicOp::Smin => ("min", 'i'),
        AtomicOp::Smax => ("max", 'i'),
        AtomicOp::Add | AtomicOp::Sub => (op.into(), 'u'),
        _ => (op.into(), 'b'),
    };
    match local {
        true => named(format_args!("ds_{name}{}_{kind}{width}", if returns { "_rtn" } else { "" })),
        false => named(format_args!("{unit}_atomic_{name}_{kind}{width}")),
    }
}
