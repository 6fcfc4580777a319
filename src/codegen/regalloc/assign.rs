//! Allocates one class of registers: tries ever more careful plans, and spills, until the result fits.

use cranelift_entity::{EntityRef, SecondaryMap};

use super::banks::separate_banks;
use super::coalesce::{GroupId, Groups, Zeal, coalesce};
use super::code::{Class, Code, Home, Purpose, Value, operands};
use super::colour::{Colouring, Location, colour};
use super::isolate::isolate;
use super::liveness::Liveness;
use super::redundant::drop_redundant;
use super::spill::spill;
use super::vopd::VopdPair;
use crate::Result;
use crate::base::error::refuse;
use crate::base::graph;
use crate::codegen::machine::Linear;
use crate::isa::{Data, Kind, Target, is_inline_constant};

/// A class's code with all its copies, and the location of each value.
pub struct Assignment<'a> {
    pub code: Code<'a>,
    pub locations: SecondaryMap<Value, Location>,
    /// How many registers and slots it takes. Where a vector copy goes from a slot or a constant to a slot, the last
    /// register is kept for it to pass through.
    pub registers: u32,
    pub slots: u32,
    /// How many values the program itself defines, and how many of them lie where regalloc2 put them.
    pub own_values: u32,
    pub by_regalloc2: u32,
}

/// Whether tuples are shared, and which copies are removed.
type Plan = (bool, Zeal);
const PLANS: [Plan; 3] = [(true, Zeal::Accumulators), (false, Zeal::Copies), (false, Zeal::Narrow)];

pub struct Assigner<'a> {
    pub linear: &'a Linear,
    pub pairs: &'a [VopdPair],
    pub target: &'a Target,
    pub context: regalloc2::Ctx,
}

/// What one class may take.
#[derive(Clone, Copy)]
struct Budget {
    class: Class,
    cap: u32,
    /// The registers of the same file that other classes take.
    reserved: u32,
}

impl Budget {
    /// The most registers that let as many waves run as these do. Fewer are worth no copy and no pair.
    fn step(self, registers: u32, target: &Target) -> u32 {
        let most = match self.class {
            Class::Vector | Class::Accumulator => {
                target.vector_registers_for(target.waves_with(registers + self.reserved)).saturating_sub(self.reserved)
            }
            Class::Scalar | Class::WholeWave => self.cap,
        };
        most.min(self.cap).max(registers)
    }
}

impl Assigner<'_> {
    /// Uses at most `cap` registers, beside `reserved` others of the same file.
    pub fn assign<'a>(&mut self, code: Code<'a>, cap: u32, reserved: u32) -> Result<Assignment<'a>> {
        let liveness = Liveness::new(&code);
        let pressure = liveness.pressure(&code).into_iter().max().unwrap_or(0);
        let budget = Budget { class: code.class, cap, reserved };
        let target = self.target;
        let own_values = code.values.len();
        let mut limit = cap.saturating_sub(2);
        if pressure <= cap {
            let mut best = self.attempt(code.clone(), PLANS[0], budget, own_values)?;
            for plan in &PLANS[1..] {
                if best.registers > budget.step(pressure, target) {
                    let other = self.attempt(code.clone(), *plan, budget, own_values)?;
                    if budget.step(other.registers, target) < budget.step(best.registers, target) {
                        best = other;
                    }
                }
            }
            if best.registers <= cap {
                return Ok(best);
            }
            limit = limit.min(pressure.saturating_sub(2));
        }
        // Tuples leave gaps that the count of live values does not show.
        for round in 0.. {
            let zeal = match round {
                _ if limit == 0 => Zeal::Ties,
                0..3 => Zeal::Accumulators,
                _ => Zeal::Narrow,
            };
            let result = self.attempt(spill(&code, &liveness, limit), (false, zeal), budget, own_values)?;
            if result.registers <= cap {
                return Ok(result);
            } else if limit == 0 {
                break;
            }
            limit = limit.saturating_sub((result.registers - cap).clamp(1 << round, 8 << round));
        }
        let file = if code.class == Class::Scalar { "SGPRs" } else { "VGPRs" };
        refuse!("the kernel does not fit in {} {file}, even with every value spilled", cap + reserved)
    }

    fn attempt<'a>(
        &mut self,
        mut code: Code<'a>,
        plan: Plan,
        budget: Budget,
        own_values: usize,
    ) -> Result<Assignment<'a>> {
        let (share, zeal) = plan;
        isolate(&mut code, share);
        let liveness = Liveness::new(&code);
        let groups = coalesce(&code, &liveness, zeal);
        let mut colouring = colour(&groups, liveness.points(), &self.vcc_gains(&code, &groups), &mut self.context)?;
        if code.class == Class::Vector {
            let spare = u32::from(colouring.slots > 0);
            let most = budget.step(u32::from(colouring.registers) + spare, self.target) - spare;
            separate_banks(self.pairs, &code, &groups, &mut colouring, most as u16, self.target);
        }
        Ok(Assignment::new(code, &groups, &colouring, own_values))
    }

    /// A mask in VCC allows the short forms of the instructions that write and read it.
    fn vcc_gains(&self, code: &Code, groups: &Groups) -> SecondaryMap<GroupId, u32> {
        let mut gains: SecondaryMap<GroupId, u32> = SecondaryMap::new();
        for (block, data) in code.blocks.iter().filter(|_| code.class == Class::Scalar) {
            for step in data.steps.iter().filter(|step| step.purpose == Purpose::Instruction) {
                let inst = instruction(self.linear, block, step.at);
                let Some(opcode) = inst.opcode().filter(|&opcode| self.target.has_short_form(opcode)) else { continue };
                let results =
                    operands(&step.defs).map(|it| (it, opcode.info().results.get(usize::from(it[0].operand))));
                let sources =
                    operands(&step.uses).map(|it| (it, opcode.info().sources.get(usize::from(it[0].operand))));
                for (mask, _) in results.chain(sources).filter(|(_, kind)| kind.is_some_and(|it| it.data == Data::Mask))
                {
                    let Some((group, _)) = groups.members[mask[0].value] else { continue };
                    if usize::from(groups.groups[group].width) == mask.len() {
                        gains[group] = gains[group].saturating_add(data.weight());
                    }
                }
            }
        }
        gains
    }
}

fn instruction(linear: &Linear, block: graph::Block, at: u32) -> &crate::codegen::machine::Inst {
    linear.blocks[block].insts().nth(at as usize).expect("a step names an instruction of its block")
}

impl<'a> Assignment<'a> {
    fn new(mut code: Code<'a>, groups: &Groups, colouring: &Colouring, own_values: usize) -> Self {
        let mut locations = SecondaryMap::with_default(Location::Constant(0));
        for (value, facts) in &code.values {
            let placed =
                groups.members[value].and_then(|(group, column)| Some(colouring.locations[group]?.plus(column)));
            locations[value] = placed.unwrap_or(Location::Constant(facts.constant.unwrap_or(0)));
        }
        let own = (0..own_values).filter_map(|index| groups.members[Value::new(index)]);
        let own_values = own.clone().count() as u32;
        let by_regalloc2 = own.filter(|&(group, _)| colouring.by_regalloc2[group]).count() as u32;

        // A copy of a constant reads no register, unless it is already in place.
        let mut read = SecondaryMap::with_capacity(code.values.len());
        let mut passes_through = false;
        for step in code.steps() {
            if step.purpose == Purpose::Instruction {
                step.uses.iter().for_each(|mention| read[mention.value] = true);
            }
            for (to, from) in step.copies() {
                let moves = locations[to] != locations[from];
                let is_stored = code.values[to].home == Home::Slot;
                read[from] |= !moves || is_stored;
                passes_through |= moves && is_stored && (step.purpose != Purpose::Store);
            }
        }
        code.drop_unread_constants(&read);
        drop_redundant(&mut code, &locations, colouring.registers);
        let extra = u32::from(passes_through && code.class == Class::Vector);
        let registers = u32::from(colouring.registers) + extra;
        let slots = colouring.slots + extra;
        Self { code, locations, registers, slots, own_values, by_regalloc2 }
    }

    /// Whether a copy may be part of a cycle, or write a constant that is not inline. AGPRs can do neither by themselves.
    pub fn needs_go_between(&self) -> bool {
        self.code.steps().any(|step| {
            step.copies().any(|(to, from)| match self.source(to, from) {
                Location::Constant(bits) => !is_inline_constant(bits.into(), Kind::of(Data::I32)),
                source => step.defs.iter().any(|def| self.locations[def.value] == source),
            })
        })
    }

    /// Where a copy takes its source from.
    pub fn source(&self, to: Value, from: Value) -> Location {
        let is_remade = self.locations[to] != self.locations[from] && self.code.values[to].home == Home::Register;
        self.code.values[from].constant.filter(|_| is_remade).map_or(self.locations[from], Location::Constant)
    }
}
