//! What a stage that draws does before and after its own code. It comes after allocation, as even a copy of an input
//! must run with the right lanes.

use super::branches;
use crate::base::collections::Map;
use crate::base::graph::Block;
use crate::codegen::machine::{Blocks, Link, Physical, Statement};
use crate::ir::{HardwareStage, Start};
use crate::isa::{ALLOCATION_MESSAGE, ExportTarget, Inst, Opcode, Operand, Special, Target, merged};
use cranelift_entity::EntityRef;

const EXEC: Operand = Operand::Special(Special::Exec);
const M0: Operand = Operand::Special(Special::M0);
const SCC: Operand = Operand::Special(Special::Scc);

fn sgpr(first: impl Into<u16>) -> Operand {
    Operand::Sgpr { first: first.into(), count: 1 }
}

fn plain(inst: Inst) -> Statement {
    Statement::new(inst, Default::default())
}

fn scalar(opcode: Opcode, result: Operand, source: Operand, bits: u32) -> Statement {
    plain(Inst::new(opcode, [result, SCC], [source, Operand::Constant(bits.into())]))
}

fn set_exec(bits: i64, target: &Target) -> Statement {
    let bits = bits as u64 >> (64 - target.wave_size);
    plain(Inst::new(target.on_masks(Opcode::S_MOV_B32), [EXEC], [Operand::Constant(bits)]))
}

pub fn surround(code: &mut Physical, target: &Target) {
    let Some(start) = &code.frame.start else { return };
    code.vgprs = code.vgprs.max(start.vgprs.into());
    code.sgprs = code.sgprs.max((start.after_user_sgprs() + start.system_sgprs).into());
    match start.stage {
        HardwareStage::Vertex => {}
        HardwareStage::Hull => code.blocks[Block::ENTRY].insert(0, set_exec(-1, target)),
        HardwareStage::Primitive => pass_primitives_through(&mut code.blocks, target),
        HardwareStage::Pixel => {
            let coverage = Operand::Sgpr { first: start.coverage_sgpr(), count: (target.wave_size / 32) as u8 };
            let is_read = code.frame.entry.parameters.iter().any(|it| it.1 == coverage.with_count(1));
            code.blocks[Block::ENTRY].splice(..0, start_pixels(start, is_read.then_some(coverage), target).map(plain));
            end_pixels(&mut code.blocks, target);
        }
    }
}

fn start_pixels(start: &Start, coverage: Option<Operand>, target: &Target) -> impl Iterator<Item = Inst> {
    let insts = [
        start.interpolates.then(|| Inst::new(Opcode::S_MOV_B32, [M0], [sgpr(start.after_user_sgprs())])),
        coverage.map(|saved| Inst::new(target.on_masks(Opcode::S_MOV_B32), [saved], [EXEC])),
        start.whole_quads.then(|| Inst::new(target.on_masks(Opcode::S_WQM_B32), [EXEC, SCC], [EXEC])),
    ];
    insts.into_iter().flatten()
}

/// The wave ends with its last export. One that passes by that has lost all its pixels, and must say so.
fn end_pixels(blocks: &mut Blocks, target: &Target) {
    let is_done = |statement: &Statement| statement.issue.inst.modifiers.export.done;
    for block in blocks.values_mut() {
        if let Some(last) = block.iter().position(is_done) {
            block.splice(last + 1.., [plain(Inst::new(Opcode::S_ENDPGM, [], []))]);
        }
    }
    branches::empty_unreachable(blocks);
    // For each block that a branch goes to, whether one of them may bring lanes.
    let mut arrivals: Map<Block, bool> = Map::default();
    for statement in blocks.values().flatten() {
        if let Some(to) = statement.destination() {
            *arrivals.entry(to).or_default() |= statement.opcode() != Opcode::S_CBRANCH_EXECZ;
        }
    }
    let mut falls_in = true;
    for block in blocks.keys() {
        if let Some(last) = blocks[block].last().filter(|_| !blocks[block].iter().any(is_done))
            && last.opcode() == Opcode::S_ENDPGM
        {
            let has_lanes = falls_in || blocks[block].len() > 1 || arrivals.get(&block) == Some(&true);
            let end = blocks[block].len() - 1;
            let exports = has_lanes.then(|| set_exec(0, target)).into_iter().chain([plain(target.null_export())]);
            blocks[block].splice(end..end, exports);
        }
        falls_in = blocks[block].last().map_or(falls_in || arrivals.contains_key(&block), |last| !last.leaves());
    }
}

/// Exports the primitives as they came, and enables the lanes that have a vertex.
fn pass_primitives_through(blocks: &mut Blocks, target: &Target) {
    let [counts, spare, other] = [merged::WAVE_INFO, merged::SPARE, merged::SPARE + 1].map(sgpr);
    let skip = |opcode, to| Statement::branch(opcode, Block::new(to), Default::default());
    // The count of lanes becomes the width of a field of ones.
    let enable = |shift| {
        let (opcode, ones) =
            if target.wave_size == 32 { (Opcode::S_BFE_U32, u32::MAX.into()) } else { (Opcode::S_BFE_U64, u64::MAX) };
        [
            scalar(Opcode::S_LSHL_B32, spare, counts, shift),
            plain(Inst::new(opcode, [EXEC, SCC], [Operand::Constant(ones), spare])),
        ]
    };
    let mut first: Vec<Vec<Statement>> = Vec::new();
    if target.graphics.is_some_and(|it| it.allocates) {
        let group = sgpr(merged::GROUP_INFO);
        first.push(vec![scalar(Opcode::S_AND_B32, spare, counts, 15 << 24), skip(Opcode::S_CBRANCH_SCC1, 2)]);
        first.push(vec![
            scalar(Opcode::S_BFE_U32, spare, group, 9 << 16 | 22),
            scalar(Opcode::S_BFE_U32, other, group, 9 << 16 | 12),
            scalar(Opcode::S_LSHL_B32, spare, spare, 12),
            plain(Inst::new(Opcode::S_OR_B32, [M0, SCC], [spare, other])),
            plain(Inst::immediate(Opcode::S_SENDMSG, ALLOCATION_MESSAGE)),
        ]);
    }
    first.push(enable(8).into_iter().chain([skip(Opcode::S_CBRANCH_EXECZ, first.len() + 2)]).collect());
    let indices = Operand::Vgpr { first: 0, count: 1 };
    let mut export = Inst::new(Opcode::EXP, [], [indices, Operand::Null, Operand::Null, Operand::Null]);
    (export.modifiers.offset, export.modifiers.export.done) = (ExportTarget::Primitive.code(), true);
    first.push(vec![plain(export)]);
    let added = first.len() + 1;
    let mut vertices = match target.wave_size {
        32 => vec![plain(Inst::new(Opcode::S_BFM_B64, [EXEC], [counts, Operand::Constant(0)]))],
        _ => enable(16).into(),
    };
    let mut own = Vec::from_iter(std::mem::take(blocks).into_iter().map(|(_, statements)| statements));
    for statement in own.iter_mut().flatten() {
        statement.destination().inspect(|to| statement.link = Some(Link::Branch(Block::new(to.index() + added))));
    }
    // A wave with no vertex goes to the last statement, which ends the program.
    let last = own.iter_mut().rfind(|statements| !statements.is_empty());
    last.map(|statements| statements.pop_if(|it| it.opcode() == Opcode::S_ENDPGM));
    vertices.push(skip(Opcode::S_CBRANCH_EXECZ, added + own.len()));
    own.push(vec![plain(Inst::new(Opcode::S_ENDPGM, [], []))]);
    *blocks = first.into_iter().chain([vertices]).chain(own).collect();
}
