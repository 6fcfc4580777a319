//! Machine instructions for operations on images.

use smallvec::SmallVec;

use super::lower::{Lowering, Value};
use super::memory::tuple;
use super::skeleton::Effect;
use crate::Result;
use crate::base::error::refuse;
use crate::codegen::machine::{File, Inst, Operand, Order, Reg};
use crate::ir::{Dimension, ImageAction, ImageOp, Lod, Width};
use crate::isa::{self, ADDRESS_OPERANDS, Access, Direction, ImageModifiers, Kind, Opcode, Unit};

fn dimension(dimension: Dimension) -> isa::Dimension {
    match dimension {
        Dimension::D1 | Dimension::Texels => isa::Dimension::Line,
        Dimension::D2 => isa::Dimension::Plane,
        Dimension::D3 => isa::Dimension::Volume,
        Dimension::Cube => isa::Dimension::Cube,
        Dimension::D1Array => isa::Dimension::Lines,
        Dimension::D2Array => isa::Dimension::Planes,
    }
}

/// Loads of words, and of attributes that are converted.
const FETCHES: [[Opcode; 4]; 2] = [
    [Opcode::BUFFER_LOAD_B32, Opcode::BUFFER_LOAD_B64, Opcode::BUFFER_LOAD_B96, Opcode::BUFFER_LOAD_B128],
    [
        Opcode::TBUFFER_LOAD_FORMAT_X,
        Opcode::TBUFFER_LOAD_FORMAT_XY,
        Opcode::TBUFFER_LOAD_FORMAT_XYZ,
        Opcode::TBUFFER_LOAD_FORMAT_XYZW,
    ],
];

/// The format of an attribute, unless its channels are words.
fn converted(op: ImageOp) -> Option<&'static isa::TexelFormat> {
    let ImageAction::Fetch { format, .. } = op.action else { return None };
    isa::TexelFormat::coded(format.into(), isa::FormatCodes::Short).filter(|format| format.widths[0] != 32)
}

/// Its name says what its address has.
fn sampling(op: ImageOp) -> Opcode {
    let action = if op.action == ImageAction::Gather { "gather4" } else { "sample" };
    let lod = ["_lz", "_l", "", "_b", "_d"][op.lod as usize];
    let [compare, offset] = [(op.compare, "_c"), (op.offset, "_o")].map(|(has, name)| if has { name } else { "" });
    Opcode::by_name(&format!("image_{action}{compare}{lod}{offset}")).expect("the table has each valid one")
}

fn opcode(op: ImageOp) -> Opcode {
    let by_level = |without, with| if op.lod == Lod::Level { with } else { without };
    let formatted = |direction| {
        let has_channels = |data: &Kind| u32::from(data.dwords) == op.channels.count_ones();
        Access::new(direction, 0).opcode(Unit::Buffer, |it| has_channels(it.results.first().unwrap_or(&it.sources[0])))
    };
    match (op.action, op.dimension == Dimension::Texels) {
        (ImageAction::Load, true) => formatted(Direction::Load),
        (ImageAction::Store, true) => formatted(Direction::Store),
        (ImageAction::Atomic(op), true) => op.access(4).opcode(Unit::Buffer, |_| true),
        (ImageAction::Atomic(op), _) => op.access(0).opcode(Unit::Image, |_| true),
        (ImageAction::Load, _) => by_level(Opcode::IMAGE_LOAD, Opcode::IMAGE_LOAD_MIP),
        (ImageAction::Store, _) => by_level(Opcode::IMAGE_STORE, Opcode::IMAGE_STORE_MIP),
        (ImageAction::Fetch { .. }, _) => FETCHES[usize::from(converted(op).is_some())][op.channels.ilog2() as usize],
        (ImageAction::Sample | ImageAction::Gather, _) => sampling(op),
        (ImageAction::Detail, _) => Opcode::IMAGE_GET_LOD,
        (ImageAction::Size, _) => Opcode::IMAGE_GET_RESINFO,
    }
}

impl Lowering<'_> {
    pub(super) fn image(
        &mut self,
        effect: &Effect,
        op: ImageOp,
        operands: &[Value],
        mut results: SmallVec<[Reg; 4]>,
    ) -> Result<()> {
        if !self.target.has(opcode(op)) {
            refuse!("images are not supported on {}", self.target.name);
        }
        let (descriptor, rest) = operands.split_at(op.descriptor_words());
        let (sampler, rest) = rest.split_at(op.sampler_words());
        let (address, data) = rest.split_at(op.address_words());
        let is_texels = op.dimension == Dimension::Texels;
        let is_atomic = matches!(op.action, ImageAction::Atomic(_));
        if is_atomic && !self.sinking.used.contains(effect.results[0]) {
            results.clear();
        } else if is_atomic && !is_texels {
            results.resize_with(data.len(), || self.files.push(File::Vgpr));
        }
        let mut inst = Inst::new(opcode(op), (!results.is_empty()).then_some(Operand::Regs(results)), []);
        inst.sources.extend((!data.is_empty()).then(|| tuple(data)));
        if is_texels {
            inst.sources.extend([tuple(address), tuple(descriptor), Operand::constant(0)]);
            inst.modifiers.indexed = true;
            if let ImageAction::Fetch { offset, .. } = op.action {
                inst.modifiers.offset = offset.into();
                inst.modifiers.format = converted(op).map_or(0, |it| it.typed_code(self.target.descriptors.formats));
                if self.candidates.constant(effect.operands[descriptor.len()].0) == Some(0) {
                    (inst.sources[0], inst.modifiers.indexed) = (Operand::NULL, false);
                }
            }
        } else {
            // Each word of the address is an operand of its own, so that none needs a copy to lie beside the others.
            let scatters = self.target.can_scatter(address.len(), !sampler.is_empty());
            let (apart, rest) = address.split_at(if scatters { address.len().min(ADDRESS_OPERANDS) - 1 } else { 0 });
            let words = apart.chunks(1).chain([rest]).map(tuple).chain(std::iter::repeat(Operand::NULL));
            inst.sources.extend(words.take(ADDRESS_OPERANDS).chain([tuple(descriptor)]));
            inst.sources.extend((!sampler.is_empty()).then(|| tuple(sampler)));
            let channels = if is_atomic { (1 << data.len()) - 1 } else { op.channels };
            let dimension = dimension(op.dimension);
            let unnormalized = sampler.is_empty();
            inst.modifiers.image = ImageModifiers {
                dimension,
                channels,
                unnormalized,
                halves: effect.width == Width::B16,
                half_address: false,
            };
        }
        self.policy(effect.kind).apply(&mut inst.modifiers);
        inst.order = match effect.facts.objects {
            _ if op.volatile => Order::Writes(!0),
            objects if op.writes() => Order::Writes(objects),
            0 => Order::Free,
            objects => Order::Reads(objects),
        };
        self.push(inst);
        Ok(())
    }
}
