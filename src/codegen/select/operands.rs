//! The forms that an instruction's sources can take, within its limits on literals and scalar values.

use egg::Id;
use smallvec::SmallVec;

use super::candidates::{Candidates, Form, Instruction, Modifiers, Output, Recipe};
use super::packed::inline_with_modifier;
use super::parts::{MERGE_COST, takes_parts};
use super::skeleton::Demand;
use crate::ir::Width;
use crate::isa::{Data, Features, Files, Kind, Opcode, Traits, Unit, is_inline_constant};
use crate::optimiser::egraph::ENode;
use crate::rules::{Head, Machine, Pseudo};

/// A literal makes an instruction longer, and keeps some from issuing in pairs.
const LITERAL_COST: f32 = 0.02;

/// The bits that stand for a constant in a source. A boolean is a full mask, and a narrow value's upper bits are
/// whichever make it inline.
pub fn constant_bits(bits: u64, width: Width, kind: Kind) -> u64 {
    let extended = width.signed(bits) as u64 & u64::MAX >> (64 - kind.bits());
    if width == Width::B1 || width.bits() < kind.bits() && is_inline_constant(extended, kind) {
        extended
    } else {
        bits & u64::MAX >> (64 - kind.bits())
    }
}

/// What a source could take from the constant bus.
#[derive(Clone, Copy, PartialEq, Eq)]
enum SourceNeed {
    /// It is an inline constant.
    Inline,
    Literal(u32, Id),
    Scalar(Id, Modifiers),
    /// It has this form whatever the others take.
    Fixed(Id, Form),
}

/// What decides the modifiers and the literals that an instruction can have.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Encoding {
    Any,
    /// One dword and a literal, where the long form can have none.
    Short,
    Sdwa,
}

impl Candidates<'_> {
    fn modifiers(&self, opcode: Opcode, index: usize, class: Id, encoding: Encoding) -> Modifiers {
        if encoding == Encoding::Short {
            return Modifiers::empty();
        }
        let sdwa = encoding == Encoding::Sdwa;
        let info = opcode.info();
        let width = self.facts(class).known.width;
        let kind = info.sources[index];
        let has = |mask: u8| mask >> index & 1 != 0;
        let whole = kind.bits() == width.bits() && !kind.data.is_packed();
        let mut modifiers = Modifiers::empty();
        modifiers.set(Modifiers::NEG, whole && has(info.neg) && !opcode.is_dot());
        modifiers.set(Modifiers::ABS, whole && has(info.abs));
        modifiers
            .set(Modifiers::HIGH, whole && kind.data.is_half() && (sdwa || has(self.target.honoured_op_sel(opcode))));
        modifiers.set(Modifiers::PART, sdwa && !kind.data.is_float());
        modifiers.set(Modifiers::FROM_HALF, whole && info.traits.contains(Traits::MIXED));
        modifiers.set(
            Modifiers::LOW_FOR_HIGH,
            info.packed && kind.data.is_packed() && has(self.target.honoured_op_sel(opcode)),
        );
        modifiers.set(Modifiers::NEG_LOW | Modifiers::NEG_HIGH, info.packed && kind.data.is_packed() && has(info.neg));
        modifiers
    }

    /// The plainest form that has all the ways to get a class as a source.
    fn source(&self, class: Id, scalar: bool, modifiers: Modifiers) -> Demand {
        let applies =
            |node: &ENode| node.pseudo().is_some_and(|it| it == Pseudo::Relaxed || needs(it, modifiers).is_some());
        let modified = !modifiers.is_empty() && self.members(class).iter().any(applies);
        let modifiers = if modified { modifiers } else { Modifiers::empty() };
        let scalar = scalar && self.facts(class).uniform;
        (class, if scalar || modified { Form::Source { scalar, modifiers } } else { Form::Vector })
    }

    pub(super) fn sources(&mut self, class: Id, scalar: bool, modifiers: Modifiers) {
        if scalar {
            self.offer(Recipe::Same, 0.0, &[(class, Form::Scalar)]);
        }
        self.offer(Recipe::Same, 0.0, &[(class, Form::Vector)]);
        if self.constant(class).is_some() {
            return;
        }
        for node in self.members(class) {
            let (recipe, left) = match node.pseudo() {
                Some(Pseudo::Relaxed) => (Recipe::Same, modifiers),
                Some(pseudo) if let Some(left) = needs(pseudo, modifiers) => (Recipe::Pseudo(pseudo), left),
                _ => continue,
            };
            self.offer(recipe, LITERAL_COST, &[self.source(node.operands()[0], scalar, left)]);
        }
    }

    /// Offers a machine term in each encoding that may pay.
    pub(super) fn instructions(&mut self, node: ENode, output: Output, form: Form) {
        let Some(Head::Machine(mut machine)) = node.head() else { return };
        machine.clamp |= output.clamp;
        let has_part = |&class: &Id| {
            self.members(class).iter().any(|it| match it.pseudo() {
                Some(Pseudo::Part(..) | Pseudo::HighHalf) => true,
                Some(Pseudo::Neg | Pseudo::Abs | Pseudo::NegAbs) => it.width() == Width::B16,
                _ => false,
            })
        };
        if output.part.is_some() || takes_parts(machine.opcode, self.target) && node.operands().iter().any(has_part) {
            self.encoded(node, machine, output, form, Encoding::Sdwa);
        }
        if output.part.is_none() {
            self.encoded(node, machine, output, form, Encoding::Any);
            let plain = !machine.clamp && output.omod == 0 && output.above.is_none();
            if plain
                && !self.target.features.contains(Features::VOP3_LITERAL)
                && self.fits_a_literal(&node, machine.opcode)
            {
                self.encoded(node, machine, output, form, Encoding::Short);
            }
        }
    }

    /// Whether the short form can hold the term's one constant as its literal, wherever the others come to lie.
    fn fits_a_literal(&self, node: &ENode, opcode: Opcode) -> bool {
        let info = opcode.info();
        let mut constants =
            node.operands().iter().zip(&info.sources).enumerate().filter_map(|(index, (&class, &kind))| {
                Some((index, kind, constant_bits(self.constant(class)?, self.facts(class).known.width, kind)))
            });
        let (Some((index, kind, bits)), None) = (constants.next(), constants.next()) else { return false };
        let swaps = info.swapped.is_some_and(|other| self.target.has_short_form(other));
        self.target.has_short_form(opcode)
            && info.results.iter().chain(&info.sources).all(|kind| kind.data != Data::Mask)
            && !is_inline_constant(bits, kind)
            && (index == 0 || swaps || kind.files == Files::LITERAL)
    }

    /// Offers it with each largest set of scalar sources that it can have.
    fn encoded(&mut self, node: ENode, machine: Machine, output: Output, form: Form, encoding: Encoding) {
        let Output { omod, above, part, .. } = output;
        let opcode = machine.opcode;
        let info = machine.opcode.info();
        let is_salu = info.unit == Unit::Salu;
        let literals = match encoding {
            Encoding::Any => is_salu || self.target.features.contains(Features::VOP3_LITERAL),
            Encoding::Short => true,
            Encoding::Sdwa => false,
        };
        let need = |(index, (&class, &kind)): (usize, (&Id, &Kind))| {
            let class = self.saturator.graph.find(class);
            let facts = self.facts(class);
            let bits = facts.known.constant().map(|bits| constant_bits(bits, facts.known.width, kind));
            let literal =
                bits.and_then(|bits| kind.literal(bits)).filter(|_| literals && kind.files.contains(Files::LITERAL));
            match (kind.data, literal) {
                (Data::Mask, _) => SourceNeed::Fixed(class, Form::Mask),
                (Data::Scc, _) => SourceNeed::Fixed(class, Form::Scc),
                _ if bits.is_some_and(|bits| opcode.misreads_constant(index, bits)) => {
                    SourceNeed::Scalar(class, Modifiers::empty())
                }
                _ if bits.is_some_and(|bits| is_inline_constant(bits, kind)) => SourceNeed::Inline,
                _ if bits.is_some_and(|bits| inline_with_modifier(bits, opcode, kind).is_some()) => SourceNeed::Inline,
                (_, Some(literal)) => SourceNeed::Literal(literal, class),
                _ if is_salu => SourceNeed::Fixed(class, if form == Form::Mask { form } else { Form::Scalar }),
                _ if facts.uniform && kind.files.contains(Files::SGPR) && encoding != Encoding::Short => {
                    SourceNeed::Scalar(class, self.modifiers(opcode, index, class, encoding))
                }
                _ => SourceNeed::Fixed(
                    class,
                    self.source(class, false, self.modifiers(opcode, index, class, encoding)).1,
                ),
            }
        };
        let needed: SmallVec<[SourceNeed; 4]> =
            node.operands().iter().zip(&info.sources).enumerate().map(need).collect();
        // Equal needs share a turn on the bus, which the first of them stands for.
        let turn = |need: &SourceNeed| 1u8 << needed.iter().position(|other| other == need).unwrap_or(0);
        let wanted = needed
            .iter()
            .filter(|need| matches!(need, SourceNeed::Literal(..) | SourceNeed::Scalar(..)))
            .fold(0, |all, need| all | turn(need));
        let masks = info.sources.iter().filter(|kind| kind.data == Data::Mask).count() as u32;
        let room = if is_salu { 2 } else { self.target.constant_bus_limit(opcode) - masks };
        for granted in (0..=wanted)
            .filter(|granted| granted & !wanted == 0 && granted.count_ones() == room.min(wanted.count_ones()))
        {
            let mut operands = SmallVec::<[Demand; 4]>::new();
            let mut constants = 0;
            let mut literal = None;
            for (index, need) in needed.iter().enumerate() {
                let scalar = granted & turn(need) != 0;
                match *need {
                    SourceNeed::Inline => constants |= 1 << index,
                    SourceNeed::Literal(bits, _) if scalar && *literal.get_or_insert(bits) == bits => {
                        constants |= 1 << index
                    }
                    SourceNeed::Literal(_, class) => {
                        operands.push((class, if scalar { Form::Scalar } else { Form::Vector }))
                    }
                    SourceNeed::Scalar(class, modifiers) => operands.push(self.source(class, scalar, modifiers)),
                    SourceNeed::Fixed(class, form) => operands.push((class, form)),
                }
            }
            if info
                .sources
                .iter()
                .zip(0..)
                .any(|(kind, index)| kind.files == Files::LITERAL && constants >> index & 1 == 0)
            {
                continue;
            }
            let longer = literal.is_some() || encoding == Encoding::Sdwa;
            let cost = self.costs.get(opcode) + if longer { LITERAL_COST } else { 0.0 };
            let instruction = Instruction { node, machine, omod, constants, merges: above.is_some(), part };
            operands.extend(above.map(|low| (low, Form::Vector)));
            self.offer(Recipe::Instruction(instruction), cost + above.map_or(0.0, |_| MERGE_COST), &operands);
        }
    }
}

/// Whether a source with these modifiers can apply one, and which are left for that one's operand.
fn needs(pseudo: Pseudo, modifiers: Modifiers) -> Option<Modifiers> {
    let signs = Modifiers::NEG | Modifiers::ABS;
    let (needed, left) = match pseudo {
        Pseudo::Neg => (Modifiers::NEG, modifiers - signs),
        Pseudo::Abs => (Modifiers::ABS, modifiers - signs),
        Pseudo::NegAbs => (signs, modifiers - signs),
        Pseudo::FromHalf => (Modifiers::FROM_HALF, Modifiers::HIGH),
        Pseudo::HighHalf => (Modifiers::HIGH, Modifiers::empty()),
        Pseudo::Splat => (Modifiers::LOW_FOR_HIGH, Modifiers::HIGH),
        Pseudo::Part(..) => (Modifiers::PART, Modifiers::empty()),
        Pseudo::Swapped | Pseudo::SplatWord => (Modifiers::LOW_FOR_HIGH, Modifiers::empty()),
        Pseudo::NegLow => (Modifiers::NEG_LOW, modifiers - Modifiers::NEG_LOW),
        Pseudo::NegHigh => (Modifiers::NEG_HIGH, modifiers - Modifiers::NEG_HIGH),
        _ => return None,
    };
    modifiers.contains(needed).then_some(left)
}
