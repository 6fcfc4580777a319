//! Instructions that change no result, and help the hardware to overlap waves.

use super::flow::{self, Edit};
use super::{hazards, registers};
use crate::codegen::machine::{Physical, Statement};
use crate::isa::{DEALLOC_VGPRS_MESSAGE, Direction, Features, Inst, Opcode, Target, Unit};

const LONGEST_CLAUSE: usize = 32;

/// Giving up VGPRs only helps where they are what keeps other waves out. The message gives up scratch too.
pub fn release_vgprs(code: &mut Physical, target: &Target) {
    let helps = target.waves_with(code.vgprs) < target.most_waves && code.frame.scratch_bytes == 0;
    for block in code.blocks.values_mut().filter(|_| helps && target.features.contains(Features::DEALLOC_VGPRS)) {
        if let Some(end) = block.pop_if(|last| last.opcode() == Opcode::S_ENDPGM) {
            let insts = [Inst::immediate(Opcode::S_NOP, 0), Inst::immediate(Opcode::S_SENDMSG, DEALLOC_VGPRS_MESSAGE)];
            block.extend(insts.map(|inst| Statement::new(inst, Default::default())).into_iter().chain([end]));
        }
    }
}

pub fn insert_clauses(code: &mut Physical, target: &Target) {
    for block in code.blocks.values_mut().filter(|_| target.features.contains(Features::CLAUSES)) {
        let edits = clauses(block);
        flow::apply(block, edits);
    }
}

pub fn insert_delays(code: &mut Physical, target: &Target) {
    let mut delays = Delays { writers: vec![(0, 0); registers::COUNT.into()], issued: [0; 2], finished: [0; 2] };
    for block in code.blocks.values_mut().filter(|_| target.features.contains(Features::DELAY_ALU)) {
        let edits = delays.of(block, target);
        flow::apply(block, edits);
    }
}

fn before(index: usize, hint: Opcode, immediate: usize) -> (usize, Edit) {
    (index, Edit { before: [Inst::immediate(hint, immediate as i32)].into(), ..Edit::default() })
}

/// Keeps other waves' accesses from between neighbouring loads of one kind, which often share cache lines.
fn clauses(block: &[Statement]) -> Vec<(usize, Edit)> {
    let kind = |statement: &Statement| {
        let info = statement.opcode().info();
        let reads_memory = info.unit != Unit::Lds && statement.opcode() != Opcode::IMAGE_GET_RESINFO;
        let load = info.access.filter(|access| access.direction == Direction::Load && reads_memory);
        // A sample is of another type than an image's load, and one clause may not hold both.
        load.map(|_| (info.unit, statement.issue.inst.takes_sampler()))
    };
    let mut edits = Vec::new();
    let mut index = 0;
    let runs = block.chunk_by(|a, b| kind(a).is_some() && kind(a) == kind(b));
    for run in runs.flat_map(|run| run.chunks(LONGEST_CLAUSE)) {
        if run.len() > 1 {
            edits.push(before(index, Opcode::S_CLAUSE, run.len() - 1));
        }
        index += run.len();
    }
    edits
}

/// The pipelines whose results `s_delay_alu` can wait for. Each has how many of its instructions back a result can be
/// named, and the code before that of the last one.
const PIPELINES: [(Unit, u32, u32); 2] = [(Unit::Transcendental, 3, 4), (Unit::Valu, 4, 0)];

/// The most instructions by which the second subject of an `s_delay_alu` can follow its first.
const MOST_SKIPPED: usize = 5;

/// Tells the hardware which recent result a vector instruction needs, so that it runs another wave meanwhile.
struct Delays {
    /// The pipeline that last wrote each register, and that instruction's number in it.
    writers: Vec<(usize, u32)>,
    issued: [u32; 2],
    /// The instructions up to these numbers have finished.
    finished: [u32; 2],
}

impl Delays {
    fn of(&mut self, block: &[Statement], target: &Target) -> Vec<(usize, Edit)> {
        self.finished = self.issued;
        let mut edits: Vec<(usize, Edit)> = Vec::new();
        let mut has_room = false;
        for (index, statement) in block.iter().enumerate() {
            if hazards::awaits_vector_results(&statement.issue.inst) {
                self.finished = self.issued;
            }
            let unit = statement.opcode().info().unit;
            let Some(own) = PIPELINES.iter().position(|pipeline| pipeline.0 == unit) else { continue };
            match (self.causes(statement, target), edits.last_mut()) {
                ([None, None], _) => {}
                ([Some(first), Some(second)], _) => {
                    edits.push(before(index, Opcode::S_DELAY_ALU, first | second << 7));
                    has_room = false;
                }
                ([Some(cause), _] | [_, Some(cause)], Some((last, edit)))
                    if has_room && index - *last <= MOST_SKIPPED =>
                {
                    edit.before[0].modifiers.offset |= ((index - *last) << 4 | cause << 7) as i32;
                    has_room = false;
                }
                ([Some(cause), _] | [_, Some(cause)], _) => {
                    edits.push(before(index, Opcode::S_DELAY_ALU, cause));
                    has_room = true;
                }
            }
            self.issued[own] += 1;
            for register in statement.issue.insts().flat_map(|inst| registers::results(inst, target)) {
                self.writers[usize::from(register)] = (own, self.issued[own]);
            }
        }
        edits
    }

    /// The code of the latest unfinished result that a statement needs from each pipeline.
    fn causes(&mut self, statement: &Statement, target: &Target) -> [Option<usize>; 2] {
        let mut latest = [0; 2];
        for register in statement.issue.insts().flat_map(|inst| registers::sources(inst, target)) {
            let (pipeline, number) = self.writers[usize::from(register)];
            latest[pipeline] = latest[pipeline].max(number);
        }
        std::array::from_fn(|index| {
            let (_, depth, code) = PIPELINES[index];
            let back = self.issued[index] - latest[index] + 1;
            let unfinished = latest[index] > self.finished[index] && back <= depth;
            self.finished[index] = self.finished[index].max(latest[index]);
            unfinished.then_some((code + back) as usize)
        })
    }
}
