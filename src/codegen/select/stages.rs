//! Machine instructions for the stages that draw: their entry, derivatives, parameters and exports.

use super::entry::{Given, SEGMENT_WORDS};
use super::lower::{Lowering, Value};
use super::memory::tuple;
use super::skeleton::Effect;
use crate::base::collections::Map;
use crate::codegen::machine::{File, Inst, Operand, Order, Reg};
use crate::ir::{Export, Input, StageOp, Start, UserData};
use crate::isa::{self, Dpp, ExportModifiers, ExportTarget, Features, Opcode, Special, Traits, merged};
use crate::{Error, Result};

const M0: Operand = Operand::Fixed(isa::Operand::Special(Special::M0));

#[derive(Default)]
pub(super) struct Quads {
    /// Where instructions read coefficients from LDS: the word that each leaf stands for.
    planes: Map<Reg, u8>,
    /// The block's copies of values from other lanes, by the pattern of those.
    pub moves: Map<(Reg, [u16; 4]), Reg>,
}

impl Quads {
    /// Makes an interpolation name its parameter, in place of the coefficients.
    pub fn name_attribute(&self, inst: &mut Inst) {
        if inst.info().traits.contains(Traits::ATTRIBUTE) {
            inst.modifiers.offset = self.planes[&inst.sources[0].regs()[0]].into();
            let kinds = &inst.info().sources;
            inst.sources
                .iter_mut()
                .zip(kinds)
                .filter(|(_, kind)| kind.fixed.is_some())
                .for_each(|(source, _)| *source = M0);
        }
    }
}

/// Lets each lane of a quad take the first source from the lane so numbered.
fn across_quad(mut inst: Inst, lanes: [u16; 4]) -> Inst {
    let control = lanes.iter().zip(0..).map(|(lane, place)| lane << (2 * place)).sum();
    inst.modifiers.dpp =
        Some(Dpp::Rows { control, row_mask: 15, bank_mask: 15, bound_control: true, fetch_inactive: false });
    inst
}

impl Lowering<'_> {
    /// Takes from `used` what a stage has in other registers than a kernel, and gives those.
    pub(super) fn enter_stage(
        &mut self,
        start: &Start,
        used: &mut Vec<(Given, Reg)>,
    ) -> Result<Vec<(Reg, isa::Operand)>> {
        let system = if start.stage.is_merged() { 0 } else { start.after_user_sgprs() };
        let mut arrivals: Vec<(Reg, u16)> = Vec::new();
        let mut table = [None; 2];
        let mut loaded = Vec::new();
        used.retain(|&(given, reg)| {
            match given {
                Given::Argument(word) => match start.sgpr_of(UserData::Word(word)) {
                    Some(sgpr) => arrivals.push((reg, sgpr)),
                    None => loaded.push((word, reg)),
                },
                Given::User(Input::Arguments, half) => table[usize::from(half)] = Some(reg),
                Given::ScalarParameter(index) => arrivals.push((reg, system + u16::from(index))),
                Given::Covered => arrivals.push((reg, start.coverage_sgpr())),
                Given::WaveNumber if self.target.features.contains(Features::TRAP_GROUP_IDS) => {
                    self.push(Inst::new(
                        Opcode::S_MOV_B32,
                        [reg.into()],
                        [Operand::Fixed(isa::Operand::Special(Special::Ttmp8))],
                    ));
                }
                Given::WaveNumber => arrivals.push((reg, merged::ATTRIBUTE_OFFSET.into())),
                _ => return true,
            }
            false
        });
        if !loaded.is_empty() || table != [None; 2] {
            let first = start.sgpr_of(UserData::Table(0)).ok_or_else(|| Error::internal("a stage lacks its table"))?;
            let base = table.map(|half| half.unwrap_or_else(|| self.files.push(File::Sgpr)));
            arrivals.extend(base.into_iter().zip(first..));
            let total = self.prepared.signature.hidden_offset() / 4;
            self.load_arguments(base, &loaded, total.next_multiple_of(SEGMENT_WORDS))?;
        }
        Ok(arrivals.into_iter().map(|(reg, first)| (reg, isa::Operand::Sgpr { first, count: 1 })).collect())
    }

    pub(super) fn stage(&mut self, effect: &Effect, op: StageOp, operands: &[Value], results: &[Reg]) -> Result<()> {
        let first = || operands[0].first.clone();
        let loads_parameters = self.target.has(Opcode::LDS_PARAM_LOAD);
        let load =
            |result: Reg, word: u8| Inst::new(Opcode::LDS_PARAM_LOAD, [result.into()], [M0]).with_offset(word.into());
        match op {
            StageOp::Derivative { along_y, fine } => {
                let step = 1 << u16::from(along_y);
                let from = [0, 1, 2, 3].map(|lane: u16| if fine { lane & !step } else { 0 });
                let value = first().regs()[0];
                let base = self.quads.moves.get(&(value, from)).copied().unwrap_or_else(|| {
                    let base = self.files.push(File::Vgpr);
                    self.push(across_quad(Inst::new(Opcode::V_MOV_B32, [base.into()], [first()]), from));
                    self.quads.moves.insert((value, from), base);
                    base
                });
                let difference = Inst::new(Opcode::V_SUB_F32, [results[0].into()], [first(), base.into()]);
                self.push(across_quad(difference, from.map(|lane| lane | step)));
            }
            StageOp::Plane(word) if loads_parameters => {
                effect.results.iter().for_each(|&leaf| self.leaves[leaf] = results[0]);
                self.push(load(results[0], word));
            }
            StageOp::Plane(word) => self.quads.planes.extend(results.iter().map(|&reg| (reg, word))),
            StageOp::Coefficient(word, which) if loads_parameters => {
                let all = self.files.push(File::Vgpr);
                self.push(load(all, word));
                self.push(across_quad(
                    Inst::new(Opcode::V_MOV_B32, [results[0].into()], [all.into()]),
                    [which as u16; 4],
                ));
            }
            StageOp::Coefficient(word, which) => {
                let mut inst = Inst::new(Opcode::V_INTERP_MOV_F32, [results[0].into()], [M0]).with_offset(word.into());
                inst.modifiers.offset1 = which.code();
                self.push(inst);
            }
            StageOp::AnyInQuad => {
                let active = self.files.push(File::Mask);
                self.push(Inst::new(Opcode::S_AND_B32, [active.into(), Operand::NULL], [first(), Operand::EXEC]));
                self.push(Inst::new(Opcode::S_WQM_B32, [results[0].into(), Operand::NULL], [active.into()]));
            }
            StageOp::Export(export) => self.export(export, operands),
            StageOp::StoreParameter(export) => self.store_parameter(export, operands),
            StageOp::EnableLanes => {
                let inst = if self.target.wave_size == 32 {
                    Inst::new(Opcode::S_BFM_B64, [Operand::EXEC], [first(), Operand::constant(0)])
                } else {
                    let field = self.files.push(File::Sgpr);
                    self.push(Inst::new(
                        Opcode::S_LSHL_B32,
                        [field.into(), Operand::NULL],
                        [first(), Operand::constant(16)],
                    ));
                    Inst::new(
                        Opcode::S_BFE_U64,
                        [Operand::EXEC, Operand::NULL],
                        [Operand::constant(u64::MAX), field.into()],
                    )
                };
                self.push(Inst { order: Order::Pinned, ..inst });
            }
            _ => return Err(Error::internal(format!("`{op}` was not linked away"))),
        }
        Ok(())
    }

    fn export(&mut self, export: Export, operands: &[Value]) {
        let is_older = self.target.graphics.is_some_and(|it| !it.attribute_ring);
        let mut inst =
            Inst::new(Opcode::EXP, [], spread(export, operands).map(|word| word.map_or(Operand::NULL, Operand::from)));
        let valid = is_older && export.done && matches!(export.target, ExportTarget::Color(_) | ExportTarget::Depth);
        inst.modifiers.offset = export.target.code();
        inst.modifiers.export = ExportModifiers { done: export.done, valid, compressed: is_older && export.compressed };
        if export.target == ExportTarget::Null {
            inst.modifiers = self.target.null_export().modifiers;
        }
        self.push(Inst { order: Order::Writes(!0), ..inst });
    }

    /// It writes all four words, as the memory would otherwise have to merge them.
    fn store_parameter(&mut self, export: Export, operands: &[Value]) {
        let data = spread(export, &operands[5..]).map(|word| word.unwrap_or_else(|| self.files.push(File::Vgpr)));
        let sources = [Operand::Regs(data.into()), Operand::NULL, tuple(&operands[..4]), tuple(&operands[4..5])];
        let index = export.target.code() - ExportTarget::Parameter(0).code();
        let mut inst = Inst::new(Opcode::BUFFER_STORE_B128, [], sources).with_offset(16 * index);
        let coherent = crate::ir::Access::new(crate::ir::Space::Buffer, 16);
        self.policy(crate::ir::Kind::Atomic(crate::ir::AtomicOp::Store, coherent, crate::ir::Scope::Device))
            .apply(&mut inst.modifiers);
        self.push(Inst { order: Order::Writes(!0), ..inst });
    }
}

/// The register of each word that an export has.
fn spread(export: Export, operands: &[Value]) -> [Option<Reg>; 4] {
    let mut words = operands.iter().map(|value| value.first.regs()[0]);
    [0, 1, 2, 3].map(|bit| (export.words >> bit & 1 != 0).then(|| words.next()).flatten())
}
