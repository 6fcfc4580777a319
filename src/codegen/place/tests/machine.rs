//! Runs code over virtual registers: selected code one lane at a time, and linear code as a wave.

use cranelift_entity::{PrimaryMap, SecondaryMap};

use crate::base::graph::Block;
use crate::codegen::machine::*;
use crate::isa::meaning::{self, Concrete, Mode};
use crate::isa::{self, Data, Opcode};

const JUNK: u32 = 0xa5c3_69f1;

/// What each lane stored, in order, with `None` for a barrier.
pub type Traces = [Vec<Option<u32>>; 32];

struct Wave<'a> {
    files: &'a PrimaryMap<Reg, File>,
    /// A scalar is the same in all lanes.
    values: SecondaryMap<Reg, [u32; 32]>,
    exec: u32,
    traces: Traces,
}

fn lanes(mask: u32) -> impl Iterator<Item = usize> {
    (0..32).filter(move |lane| mask >> lane & 1 == 1)
}

impl<'a> Wave<'a> {
    fn new(files: &'a PrimaryMap<Reg, File>, frame: &Frame, exec: u32) -> Self {
        let mut values = SecondaryMap::with_default([JUNK; 32]);
        values[frame.entry.local_ids[0].unwrap()] = std::array::from_fn(|lane| lane as u32 * 37);
        Self { files, values, exec, traces: Traces::default() }
    }

    fn read(&self, operand: &Operand, lane: usize) -> u32 {
        match operand {
            Operand::Regs(regs) => self.values[regs[0]][lane],
            Operand::Fixed(isa::Operand::Constant(bits)) => *bits as u32,
            Operand::Fixed(_) => self.exec,
        }
    }

    fn incoming(&self, value: Incoming) -> [u32; 32] {
        match value {
            Incoming::Reg(reg) => self.values[reg],
            Incoming::Constant(bits) => [bits; 32],
            Incoming::Undefined => [JUNK; 32],
        }
    }

    fn write(&mut self, operand: &Operand, value: u32) {
        match operand {
            Operand::Regs(regs) => self.values[regs[0]] = [value; 32],
            _ if *operand == Operand::EXEC => self.exec = value,
            Operand::Fixed(_) => {}
        }
    }

    fn evaluate(&self, opcode: Opcode, inst: &Inst, lane: usize) -> (u32, Option<u32>) {
        let source = |(operand, kind): (&Operand, &isa::Kind)| match kind.data {
            Data::Mask => u64::from(self.read(operand, lane) >> lane & 1),
            _ => u64::from(self.read(operand, lane)),
        };
        let sources: Vec<u64> = inst.sources.iter().zip(&opcode.info().sources).map(source).collect();
        let (first, second) =
            meaning::evaluate(&Concrete, opcode, &inst.modifiers, Mode::new(true, false), &sources).unwrap();
        (first as u32, second.map(|second| second as u32))
    }

    fn execute(&mut self, inst: &Inst) {
        let opcode = inst.opcode;
        let exec = self.exec;
        match opcode {
            Opcode::S_BARRIER | Opcode::DS_STORE_B32 => {
                assert!(exec != 0 || opcode != Opcode::S_BARRIER, "a barrier runs with no lanes");
                for lane in lanes(exec) {
                    let value = inst.sources.first().map(|source| self.read(source, lane));
                    self.traces[lane].push(value);
                }
            }
            Opcode::S_AND_SAVEEXEC_B32 | Opcode::S_AND_NOT0_SAVEEXEC_B32 => {
                let mask = self.read(&inst.sources[0], 0);
                self.exec &= if opcode == Opcode::S_AND_SAVEEXEC_B32 { mask } else { !mask };
                self.write(&inst.results[0], exec);
            }
            _ if opcode.name().starts_with("v_cmp") => {
                let mask = lanes(exec).map(|lane| self.evaluate(opcode, inst, lane).0 << lane).sum();
                self.write(inst.results.first().unwrap_or(&Operand::EXEC), mask);
            }
            _ if inst.unit().is_valu() => {
                for lane in lanes(exec) {
                    self.values[inst.results[0].regs()[0]][lane] = self.evaluate(opcode, inst, lane).0;
                }
            }
            _ => {
                let (first, second) = self.evaluate(opcode, inst, 0);
                inst.results
                    .iter()
                    .zip([first].into_iter().chain(second))
                    .for_each(|(to, value)| self.write(to, value));
            }
        }
    }
}

pub fn run_each_lane(code: &Selected, exec: u32) -> Traces {
    let mut wave = Wave::new(&code.files, &code.frame, 0);
    for lane in lanes(exec) {
        wave.exec = 1 << lane;
        let mut data = &code.blocks[Block::ENTRY];
        loop {
            data.insts.iter().for_each(|inst| wave.execute(inst));
            let fails = |on: Reg| wave.values[on][0] & if code.files[on] == File::Scc { 1 } else { wave.exec } == 0;
            let Some(edge) = data.exit.edges().get(usize::from(data.exit.condition().is_some_and(fails))) else {
                break;
            };
            data = &code.blocks[edge.to];
            let arguments: Vec<_> = edge.arguments.iter().map(|&argument| wave.incoming(argument)).collect();
            data.parameters.iter().zip(arguments).for_each(|(&parameter, value)| wave.values[parameter] = value);
        }
    }
    wave.traces
}

pub fn run_wave(code: &Linear, exec: u32) -> Traces {
    let mut wave = Wave::new(&code.files, &code.frame, exec);
    // The values on their way to phis.
    let mut passed = wave.values.clone();
    let mut block = Block::ENTRY;
    loop {
        let data = &code.blocks[block];
        let mut pass = |wave: &Wave, to: Block, is_vector: bool| {
            for phi in code.blocks[to].phis.iter().filter(|phi| wave.files[phi.result].is_vector() == is_vector) {
                let value = wave.incoming(phi.incoming.iter().find(|(from, _)| *from == block).unwrap().1);
                lanes(if is_vector { wave.exec } else { !0 }).for_each(|lane| passed[phi.result][lane] = value[lane]);
            }
        };
        data.head.iter().chain(&data.body).for_each(|inst| wave.execute(inst));
        data.logical_successors.iter().for_each(|&to| pass(&wave, to, true));
        data.tail.iter().for_each(|inst| wave.execute(inst));
        let next = match data.exit {
            LinearExit::End => return wave.traces,
            LinearExit::Jump(to) => to,
            LinearExit::Branch { opcode, condition, taken, otherwise } => {
                let tested = condition.map_or(wave.exec, |on| wave.values[on][0]);
                let on_zero = matches!(opcode, Opcode::S_CBRANCH_EXECZ | Opcode::S_CBRANCH_SCC0);
                if (tested == 0) == on_zero { taken } else { otherwise }
            }
        };
        pass(&wave, next, false);
        code.blocks[next].phis.iter().for_each(|phi| wave.values[phi.result] = passed[phi.result]);
        block = next;
    }
}
