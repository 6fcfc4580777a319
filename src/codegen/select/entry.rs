//! What a kernel is given when it starts: its arguments, its ids and the addresses of variables.

use crate::ir::StageInput;
use cranelift_entity::PrimaryMap;
use egg::Id;

use super::lower::Lowering;
use super::skeleton::{Builder, LeafData, Source};
use crate::base::error::refuse;
use crate::codegen::machine::{File, Frame, Inst, Operand, Order, Reg, SelectedBlock, frame_pointer, stack_top};
use crate::ir::{Api, Block, Global, HIDDEN_BYTES, Input, Op, OpName, Space, Width, hidden};
use crate::isa::{self, Features, Opcode, Special};
use crate::optimiser::egraph::{Known, Position};
use crate::rules::{Effect, Extent, Variant};
use crate::{Error, Result};

/// The most unused words that one load of arguments reads to reach a used one.
const MOST_GAP: u32 = 7;
/// The arguments' segment is aligned to so many words, so padding it to a multiple of them asks nothing of a host.
pub(super) const SEGMENT_WORDS: u32 = 4;

/// One word. Where there is a `u8` at the end, it says which word of a pair.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Given {
    /// By its index among the words of the kernel's arguments.
    Argument(u32),
    /// An input that arrives in a pair of user SGPRs.
    User(Input, u8),
    GroupId(u8),
    /// By the VGPR that it arrives in.
    LocalIds(u8),
    Lane,
    Aperture(Space),
    Global(Global, u8),
    /// What a called function is given, by the register that it arrives in.
    Parameter(u8),
    ScalarParameter(u8),
    Frame,
    FrameEnd,
    Covered,
    WaveNumber,
}

impl Builder<'_, '_> {
    fn given(&mut self, given: Given, known: Known) -> Id {
        if let Some(&class) = self.given.get(&given) {
            return class;
        }
        let uniform = !matches!(given, Given::LocalIds(_) | Given::Lane | Given::Parameter(_) | Given::Covered);
        let vector = if given == Given::Covered { File::Mask } else { File::Vgpr };
        let data = LeafData { file: if uniform { File::Sgpr } else { vector }, source: Source::Given(given) };
        let (_, class) = self.leaf(data, known, uniform, Position::START);
        self.given.insert(given, class);
        class
    }

    pub(super) fn given_pair(&mut self, given: impl Fn(u8) -> Given) -> Id {
        let [low, high] = [0, 1].map(|word| self.given(given(word), Known::nothing(Width::B32)));
        self.pack(low, high)
    }

    pub(super) fn with_constant(&mut self, name: OpName, class: Id, bits: u32) -> Id {
        let constant = self.saturator.constant(Width::B32, bits.into());
        self.op(Op::new(name, Width::B32), &[class, constant])
    }

    /// A field of a word, which is at most `most`. The mask lets the rules see that from the start.
    fn field(&mut self, word: Id, shift: u32, least: u32, most: u32) -> Id {
        let shifted = if shift == 0 { word } else { self.with_constant(OpName::Lshr, word, shift) };
        let field = self.with_constant(OpName::And, shifted, (most + 1).next_power_of_two() - 1);
        self.saturator.assume(field, Known::between(Width::B32, least.into(), most.into()));
        field
    }

    pub(super) fn checked_argument(&mut self, offset: u32, width: Width) -> Result<Id> {
        if offset + width.bytes() > self.prepared.signature.hidden_offset() + HIDDEN_BYTES {
            refuse!("`argument.{width} {offset}` reads past the kernel's arguments");
        }
        Ok(self.argument(offset, width))
    }

    fn argument(&mut self, offset: u32, width: Width) -> Id {
        if width == Width::B64 {
            return self.given_pair(|word| Given::Argument(offset / 4 + u32::from(word)));
        }
        let word = self.given(Given::Argument(offset / 4), Known::nothing(Width::B32));
        let shifted =
            if offset.is_multiple_of(4) { word } else { self.with_constant(OpName::Lshr, word, offset % 4 * 8) };
        if width == Width::B32 { word } else { self.op(Op::convert(OpName::Trunc, width, Width::B32), &[shifted]) }
    }

    pub(super) fn input(&mut self, input: Input) -> Result<Id> {
        let signature = &self.prepared.signature;
        let start = signature.hidden_offset();
        let size = |axis: u8| signature.local_size.map_or(signature.max_local_size, |size| size[usize::from(axis)]);
        let anything = Known::nothing(Width::B32);
        let short = |this: &mut Self, offset: u32, most| {
            let word = this.argument(offset & !3, Width::B32);
            this.field(word, offset % 4 * 8, 1, most)
        };
        Ok(match input {
            Input::LocalId(axis) if !self.target.features.contains(Features::PACKED_IDS) => {
                self.given(Given::LocalIds(axis), Known::between(Width::B32, 0, (size(axis) - 1).into()))
            }
            // The ids lie in ten bits each, and those that the kernel does not ask for are zero.
            Input::LocalId(axis) => {
                let last = self.skeleton.dimensions - 1;
                let most = (0..=last).map(|axis| u64::from(size(axis) - 1) << (10 * axis)).sum();
                let bits = (0..=last).map(|axis| u64::from(size(axis).next_power_of_two() - 1) << (10 * axis));
                let known =
                    Known::with_bits(Width::B32, !bits.sum::<u64>(), 0).both(Known::between(Width::B32, 0, most));
                let ids = self.given(Given::LocalIds(0), known);
                if last == 0 { ids } else { self.field(ids, 10 * u32::from(axis), 0, size(axis) - 1) }
            }
            Input::GroupId(axis) => self.given(Given::GroupId(axis), anything),
            Input::LocalSize(axis) => short(self, start + hidden::GROUP_SIZE.offset_of(axis), size(axis)),
            Input::GroupCount(axis) => self.argument(start + hidden::BLOCK_COUNT.offset_of(axis), Width::B32),
            Input::GlobalOffset(axis) => self.argument(start + hidden::GLOBAL_OFFSET.offset_of(axis), Width::B64),
            Input::Dimensions => short(self, start + hidden::GRID_DIMS.offset, 3),
            Input::Lane => {
                let lane = self.given(Given::Lane, Known::between(Width::B32, 0, u64::from(self.target.wave_size) - 1));
                self.saturator.name_lane(lane);
                lane
            }
            Input::Arguments | Input::Packet | Input::Queue | Input::DispatchId => {
                self.given_pair(|word| Given::User(input, word))
            }
            Input::HiddenArguments => {
                self.skeleton.points_to_hidden = true;
                let terms = [self.input(Input::Arguments)?, self.saturator.constant(Width::B64, start.into())];
                self.op(Op::new(OpName::Iadd, Width::B64), &terms)
            }
            Input::Aperture(space) => self.given(Given::Aperture(space), anything),
            Input::Parameter(index) => self.given(Given::Parameter(index), anything),
            Input::ScalarParameter(index) => self.given(Given::ScalarParameter(index), anything),
            Input::Frame => self.given(Given::Frame, anything),
            Input::FrameEnd => self.given(Given::FrameEnd, anything),
            Input::Stage(StageInput::Covered) => self.given(Given::Covered, Known::nothing(Width::B1)),
            Input::Stage(StageInput::WaveNumber) => {
                let word = self.given(Given::WaveNumber, anything);
                self.field(word, if self.target.features.contains(Features::TRAP_GROUP_IDS) { 25 } else { 0 }, 0, 7)
            }
            Input::Stage(_) => return Err(Error::internal("a stage was not linked")),
            Input::WaveSize => return Err(Error::internal("the wave's size was not prepared away")),
        })
    }
}

impl Lowering<'_> {
    /// Emits what gives the leaves that are in use their values, and says what the kernel asks of the dispatch.
    pub(super) fn enter(&mut self, mut used: Vec<(Given, Reg)>) -> Result<Frame> {
        used.sort_unstable();
        let prepared = self.prepared;
        let mut frame = Frame {
            denormals: prepared.signature.denormals,
            local_bytes: prepared.local_bytes,
            scratch_bytes: prepared.scratch_bytes,
            start: prepared.signature.start.clone(),
            ..Frame::default()
        };
        let mut effects = self.skeleton.blocks.values().flat_map(|block| &block.effects);
        frame.dynamic_stack = effects.any(|effect| matches!(effect.kind, crate::ir::Kind::Stack(_)));
        if let Some(start) = &prepared.signature.start {
            frame.entry.parameters = self.enter_stage(start, &mut used)?;
        }
        let find = |given| used.binary_search_by_key(&given, |&(given, _)| given).ok().map(|index| used[index].1);
        let pair = |this: &mut Self, given: &dyn Fn(u8) -> Given| {
            [0, 1].map(|word| find(given(word)).unwrap_or_else(|| this.files.push(File::Sgpr)))
        };
        let as_word =
            |&(given, reg): &(Given, Reg)| if let Given::Argument(word) = given { Some((word, reg)) } else { None };
        let words: Vec<(u32, Reg)> = used.iter().filter_map(as_word).collect();
        let hidden = prepared.signature.hidden_offset() / 4;
        let read = words.iter().filter_map(|&(word, _)| Some(1 << word.checked_sub(hidden)?)).sum();
        frame.hidden_words = if self.skeleton.points_to_hidden { u64::MAX } else { read };
        let mut user = |input, is_needed: bool| {
            let is_used = [0, 1].iter().any(|&word| find(Given::User(input, word)).is_some());
            (is_needed || is_used).then(|| pair(self, &|word| Given::User(input, word)))
        };
        frame.entry.packet = user(Input::Packet, false);
        frame.entry.queue = user(Input::Queue, false);
        frame.entry.arguments = user(Input::Arguments, !words.is_empty());
        frame.entry.dispatch_id = user(Input::DispatchId, false);
        if let Some(base) = frame.entry.arguments {
            let total = hidden + if frame.hidden_words != 0 { HIDDEN_BYTES / 4 } else { 0 };
            frame.loaded_bytes = 4 * self.load_arguments(base, &words, total.next_multiple_of(SEGMENT_WORDS))?;
        }
        for &(given, reg) in &used {
            match given {
                Given::GroupId(axis) => frame.entry.group_ids[usize::from(axis)] = Some(self.group_id(axis, reg)),
                Given::LocalIds(index) => {
                    let is_packed = self.target.features.contains(Features::PACKED_IDS);
                    frame.entry.local_ids[usize::from(index)] = Some(reg);
                    frame.entry.last_axis = if is_packed { self.skeleton.dimensions - 1 } else { index };
                }
                Given::Lane => self.count_lanes(reg),
                Given::Aperture(space) => {
                    let base = if space == Space::Local { Special::SharedBase } else { Special::PrivateBase };
                    let result = Operand::Regs([self.files.push(File::Sgpr), reg].into_iter().collect());
                    self.push(Inst::new(Opcode::S_MOV_B64, [result], [Operand::Fixed(isa::Operand::Special(base))]));
                }
                Given::Global(global, word) if word == 0 || find(Given::Global(global, 0)).is_none() => {
                    let result = Operand::Regs(pair(self, &|word| Given::Global(global, word)).into_iter().collect());
                    let inst = Inst::new(Opcode::S_GETPC_B64, [result], []);
                    self.push(Inst { variable: Some(global), ..inst });
                }
                Given::Parameter(first) => {
                    frame.entry.parameters.push((reg, isa::Operand::Vgpr { first: first.into(), count: 1 }))
                }
                Given::ScalarParameter(first) => {
                    frame.entry.parameters.push((reg, isa::Operand::Sgpr { first: first.into(), count: 1 }))
                }
                Given::Frame => {
                    self.push(Inst::new(Opcode::S_MOV_B32, [reg.into()], [Operand::Fixed(frame_pointer(self.target))]))
                }
                Given::FrameEnd => {
                    let copy = Inst::new(Opcode::S_MOV_B32, [reg.into()], [Operand::Fixed(stack_top(self.target))]);
                    self.push(Inst { order: Order::Pinned, ..copy });
                    frame.dynamic_stack = true;
                }
                Given::Global(..) | Given::Argument(_) | Given::User(..) | Given::Covered | Given::WaveNumber => {}
            }
        }
        Ok(frame)
    }

    /// Gives the register in which a group id arrives. It stays unused where the id is read from the trap handler's.
    fn group_id(&mut self, axis: u8, id: Reg) -> Reg {
        if !self.target.features.contains(Features::TRAP_GROUP_IDS) {
            return id;
        }
        let [first, others] = [Special::Ttmp9, Special::Ttmp7].map(|it| Operand::Fixed(isa::Operand::Special(it)));
        let half = |opcode, bits| Inst::new(opcode, [id.into(), Operand::NULL], [others, Operand::constant(bits)]);
        self.push(match axis {
            0 => Inst::new(Opcode::S_MOV_B32, [id.into()], [first]),
            1 => half(Opcode::S_AND_B32, 0xffff),
            _ => half(Opcode::S_LSHR_B32, 16),
        });
        self.files.push(File::Sgpr)
    }

    fn count_lanes(&mut self, lane: Reg) {
        let all = || Operand::constant(u32::MAX.into());
        let low = if self.target.wave_size == 32 { lane } else { self.files.push(File::Vgpr) };
        self.push(Inst::new(Opcode::V_MBCNT_LO_U32_B32, [low.into()], [all(), Operand::constant(0)]));
        if low != lane {
            self.push(Inst::new(Opcode::V_MBCNT_HI_U32_B32, [lane.into()], [all(), low.into()]));
        }
    }

    /// Covers the words with few loads, none of which reads past the first `total`. A load starts at an even word, so
    /// that a pointer in it is an aligned pair of registers, and in a shader at a multiple of four, for its descriptors.
    /// Gives the word at which the loads end.
    pub(super) fn load_arguments(&mut self, base: [Reg; 2], mut words: &[(u32, Reg)], total: u32) -> Result<u32> {
        let mut end = 0;
        let alignment = if self.prepared.signature.api == Api::Vulkan { 4 } else { 2 };
        while let [(first, _), ..] = *words {
            let near = 1 + words.windows(2).take_while(|pair| pair[1].0 - pair[0].0 <= MOST_GAP + 1).count();
            let start = if near == 1 { first } else { first - first % alignment };
            let last = words[..near].iter().map(|&(word, _)| word).take_while(|&word| word < start + 16).last();
            let mut count = (last.unwrap_or(first) + 1 - start).next_power_of_two();
            while count > total {
                count /= 2;
            }
            let start = start.min(total - count);
            let (covered, rest) = words.split_at(words.partition_point(|&(word, _)| word < start + count));
            let reg = |word| covered.iter().find(|(used, _)| *used == word).map(|&(_, reg)| reg);
            let regs = (start..start + count).map(|word| reg(word).unwrap_or_else(|| self.files.push(File::Sgpr)));
            let result = Operand::Regs(regs.collect());
            let effect = Effect::Load(Space::Global, Extent { width: Width::B32, count: count as u8 });
            let opcode = self.memory_instruction(effect, Variant::Scalar)?;
            let mut load = Inst::new(opcode, [result], [Operand::Regs(base.into_iter().collect()), Operand::NULL]);
            load.modifiers.offset = 4 * start as i32;
            self.push(load);
            words = rest;
            end = start + count;
        }
        self.origin.rule = None;
        Ok(end)
    }
}

/// Lets instructions read the first group id where it arrives, so that its copy is mostly left dead.
pub(super) fn read_trap_registers_in_place(blocks: &mut PrimaryMap<Block, SelectedBlock>) {
    let given = Operand::Fixed(isa::Operand::Special(Special::Ttmp9));
    let Some(copy) = blocks[Block::ENTRY].insts.iter().find(|inst| inst.sources.first() == Some(&given)) else {
        return;
    };
    let id = copy.results[0].clone();
    for inst in blocks.values_mut().flat_map(|block| &mut block.insts) {
        let kinds = if inst.is_variadic() { &[] } else { &inst.info().sources[..] };
        let named = inst.sources.iter_mut().zip(kinds).filter(|(source, kind)| **source == id && !kind.implicit);
        named.for_each(|(source, _)| *source = given.clone());
    }
}
