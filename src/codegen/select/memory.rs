//! Machine instructions for effects: loads, stores, atomics, fences and barriers.

use smallvec::{SmallVec, smallvec};

use super::candidates::Modifiers;
use super::lower::{Lowering, Value};
use super::skeleton::Effect;
use crate::base::error::refuse;
use crate::codegen::machine::{Inst, Operand, Order, Reg};
use crate::ir::{Access, AtomicOp, Kind, LoadToLocal, Space, WaveOp, Width};
use crate::isa::{self, Files, Opcode};
use crate::rules::{AccessForm, Effect as Term, Extent, Variant};
use crate::{Error, Result};

/// The trap on which HSA's handler stops the queue with an error.
const ABORT: i32 = 2;

pub(super) fn tuple(values: &[Value]) -> Operand {
    Operand::Regs(values.iter().flat_map(|value| value.first.regs()).copied().collect())
}

impl Lowering<'_> {
    pub(super) fn effect(&mut self, effect: &Effect, operands: &[Value]) -> Result<()> {
        let results: SmallVec<[Reg; 4]> = effect.results.iter().map(|&leaf| self.leaves[leaf]).collect();
        match effect.kind {
            Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _) => {
                self.access(effect, access, operands, results)?
            }
            Kind::LoadToLocal(load) => self.load_to_local(effect, load, operands)?,
            Kind::Image(op) => self.image(effect, op, operands, results)?,
            Kind::Matrix(op) => self.multiply(effect, op, operands, results)?,
            Kind::Stage(op) => self.stage(effect, op, operands, &results)?,
            Kind::Fence(fence) => self.fence(fence),
            Kind::Barrier => self.barrier(),
            Kind::Invoke(call) => self.push(Inst::call(call, &results, self.words(effect, operands))),
            Kind::Assembly(assembly) => self.assembly(assembly, operands, &results)?,
            Kind::Stack(_) => {
                let top = Operand::Fixed(crate::codegen::machine::stack_top(self.target));
                let raise = Inst::new(Opcode::S_MAX_U32, [top.clone(), Operand::NULL], [top, tuple(operands)]);
                self.push(Inst { order: Order::Pinned, ..raise });
            }
            Kind::Leave => self.push(Inst::leave(self.words(effect, operands))),
            Kind::Element => {
                self.push(Inst::indexed(Opcode::V_MOVRELS_B32, results, [&operands[..1], &operands[1..]].map(tuple)))
            }
            Kind::WithElement => {
                let sources = [&operands[..1], &operands[1..2], &operands[2..]].map(tuple);
                self.push(Inst::indexed(Opcode::V_MOVRELD_B32, results, sources))
            }
            Kind::Cold => {}
            Kind::Trap => {
                self.push(Inst { order: Order::Pinned, ..Inst::new(Opcode::S_TRAP, [], []).with_offset(ABORT) })
            }
            Kind::Clock => {
                let (opcode, message) = match self.target.has(Opcode::S_MEMREALTIME) {
                    true => (Opcode::S_MEMREALTIME, 0),
                    false => (Opcode::S_SENDMSG_RTN_B64, isa::REALTIME_MESSAGE),
                };
                let inst = Inst::new(opcode, [Operand::Regs(results)], []).with_offset(message);
                self.push(Inst { order: Order::Writes(!0), ..inst });
            }
            Kind::Wave(WaveOp::Move(it)) => self.move_lanes(effect, it, operands, results[0]),
            Kind::Wave(op) => {
                let constant = |index: usize| self.candidates.constant(effect.operands[index].0).map(Operand::constant);
                let words: SmallVec<[Operand; 4]> = match effect.width {
                    Width::B64 => smallvec![tuple(operands)],
                    _ => operands
                        .iter()
                        .enumerate()
                        .map(|(at, value)| constant(at).unwrap_or(value.first.clone()))
                        .collect(),
                };
                let uniform = effect.operands.iter().take(1 + usize::from(effect.width == Width::B64));
                let uniform = uniform.into_iter().all(|&(class, _)| self.candidates.facts(class).uniform);
                let insts =
                    super::wave::select(op, effect.width, &words, uniform, &results, &mut self.files, self.target);
                insts.into_iter().for_each(|inst| self.push(inst));
            }
            kind => return Err(Error::internal(format!("{kind:?} was not prepared away"))),
        }
        Ok(())
    }

    /// The operands of a call or a return, of which any may be a constant.
    fn words(&self, effect: &Effect, operands: &[Value]) -> Vec<Operand> {
        let constants = effect.operands.iter().map(|&(class, _)| self.candidates.constant(class));
        constants.zip(operands).map(|(bits, value)| bits.map_or(value.first.clone(), Operand::constant)).collect()
    }

    /// The instruction has M0 where a store has its data. An offset would move the place in local memory too, so it has none.
    fn load_to_local(&mut self, effect: &Effect, load: LoadToLocal, operands: &[Value]) -> Result<()> {
        let Some(opcode) = load.opcode(self.target) else {
            refuse!("{} cannot load {} bytes straight to local memory", self.target.name, load.bytes)
        };
        let m0 = Operand::Fixed(isa::Operand::Special(isa::Special::M0));
        let (pointer, address) = operands.split_last().expect("it has a pointer to local memory");
        self.push(Inst::new(Opcode::S_MOV_B32, [m0.clone()], [pointer.first.clone()]));
        let mut inst = match address {
            [descriptor @ .., offset] if load.space == Space::Buffer => {
                Inst::new(opcode, [], [m0, offset.first.clone(), tuple(descriptor), Operand::constant(0)])
            }
            _ => Inst::new(opcode, [], [tuple(address), m0, Operand::NULL]),
        };
        let mut access = Access { volatile: load.coherent, ..Access::new(load.space, 1) };
        access.promises.non_temporal = load.non_temporal;
        self.policy(Kind::Load(access)).apply(&mut inst.modifiers);
        // It must stay ahead of the next write of M0, which is pinned.
        self.push(Inst { order: Order::Writes(effect.facts.objects), ..inst });
        Ok(())
    }

    /// The instruction that the rules give for an access, whose rule it makes the present origin. An atomic whose result nothing
    /// needs can do with the usual one.
    pub(super) fn memory_instruction(&mut self, effect: Term, variant: Variant) -> Result<Opcode> {
        let find = |variant| self.candidates.saturator.index.access(AccessForm { effect, variant });
        let Some((opcode, rule)) =
            find(variant).or_else(|| find(Variant::Plain).filter(|_| variant == Variant::Unused))
        else {
            refuse!("no rule selects an instruction for `{effect}` on {}", self.target.name)
        };
        self.origin.rule = Some(rule);
        Ok(opcode)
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
        let used = effect.results.iter().rposition(|&leaf| self.sinking.used.contains(leaf)).map_or(0, |last| last + 1);
        let mut stored: SmallVec<[Operand; 2]> = if data.is_empty() { smallvec![] } else { smallvec![tuple(data)] };
        let place = if space == Space::Constant { Space::Global } else { space };
        let words = |count: usize| Extent { width: Width::B32, count: count as u8 };
        let opcode = match effect.kind {
            Kind::Load(_) | Kind::Atomic(AtomicOp::Load, ..) if effect.width < Width::B32 => self.memory_instruction(
                Term::Load(place, Extent::of(effect.width)),
                Variant::Extended { signed: effect.signed },
            )?,
            Kind::Load(_) | Kind::Atomic(AtomicOp::Load, ..) => {
                if matches!(effect.kind, Kind::Load(_)) && !access.volatile {
                    let is_exact = !scalar || used == 3 && self.target.has(Opcode::S_LOAD_B96);
                    results.truncate(if is_exact { used } else { used.next_power_of_two() });
                }
                self.memory_instruction(
                    Term::Load(place, words(results.len())),
                    if scalar { Variant::Scalar } else { Variant::Plain },
                )?
            }
            Kind::Atomic(op, ..) if op != AtomicOp::Store => {
                if space == Space::Private {
                    refuse!("an atomic operation on private memory is not supported");
                }
                if space == Space::Local && op == AtomicOp::CompareExchange {
                    stored = data.chunks(data.len() / 2).map(tuple).collect();
                }
                if op.opcode(space, effect.width, self.target).is_none() {
                    let [op, space]: [&str; 2] = [op.into(), space.into()];
                    refuse!("{} has no atomic `{op}` of {} bits in {space} memory", self.target.name, effect.width);
                }
                let atomic = Term::Atomic(op, place, effect.width);
                let opcode =
                    self.memory_instruction(atomic, if used == 0 { Variant::Unused } else { Variant::Plain })?;
                if used == 0 && opcode.info().results.iter().all(|kind| kind.files.contains(Files::ABSENT)) {
                    results.clear();
                }
                opcode
            }
            _ => {
                let extent = if effect.width < Width::B32 { Extent::of(effect.width) } else { words(data.len()) };
                let is_high = data[0].modifiers.contains(Modifiers::HIGH);
                self.memory_instruction(
                    Term::Store(place, extent),
                    if is_high { Variant::High } else { Variant::Plain },
                )?
            }
        };
        let vector = address[0].first.clone();
        let base = address[0].second.clone();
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
