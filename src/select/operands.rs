//! The forms that an instruction's sources can take, within its limits on literals and scalar values.

use egg::Id;
use smallvec::SmallVec;

use super::menu::{Form, Instruction, Menu, Modifiers, Output, Recipe};
use super::packed::{MERGE_COST, inline_with_modifier};
use super::skeleton::Demand;
use crate::egraph::Node;
use crate::ir::Width;
use crate::isa::{Data, Features, Files, Kind, Opcode, Traits, Unit, is_inline_constant};
use crate::rules::{Head, Pseudo};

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
enum Wish {
    /// It is an inline constant.
    Inline,
    Literal(u32, Id),
    Scalar(Id, Modifiers),
    /// It has this form whatever the others take.
    Fixed(Id, Form),
}

impl Menu<'_> {
    fn modifiers(&self, opcode: Opcode, index: usize, class: Id) -> Modifiers {
        let (info, width) = (opcode.info(), self.facts(class).known.width);
        let (kind, has) = (info.sources[index], |mask: u8| mask >> index & 1 != 0);
        let whole = kind.bits() == width.bits() && !kind.data.is_packed();
        let mut modifiers = Modifiers::empty();
        modifiers.set(Modifiers::NEG, whole && has(info.neg) && !opcode.name().starts_with("v_dot"));
        modifiers.set(Modifiers::ABS, whole && has(info.abs));
        modifiers.set(Modifiers::HIGH, whole && kind.data.is_half() && has(self.target.op_sel(opcode)));
        modifiers.set(Modifiers::FROM_HALF, whole && info.traits.contains(Traits::MIXED));
        modifiers.set(Modifiers::LOW_FOR_HIGH, info.packed && kind.data.is_packed());
        modifiers.set(Modifiers::NEG_LOW | Modifiers::NEG_HIGH, info.packed && kind.data.is_packed() && has(info.neg));
        modifiers
    }

    /// The plainest form that has all the ways to get a class as a source.
    fn source(&self, class: Id, scalar: bool, modifiers: Modifiers) -> Demand {
        let applies =
            |node: &Node| node.pseudo().is_some_and(|it| it == Pseudo::Relaxed || needs(it, modifiers).is_some());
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

    /// Offers a machine term with each largest set of scalar sources that it can have.
    pub(super) fn instructions(&mut self, node: Node, Output { omod, clamp, above }: Output, form: Form) {
        let Some(Head::Machine(mut machine)) = node.head() else { return };
        machine.clamp |= clamp;
        let (opcode, info) = (machine.opcode, machine.opcode.info());
        let is_salu = info.unit == Unit::Salu;
        let literals = is_salu || self.target.features.contains(Features::VOP3_LITERAL);
        let wish = |(index, (&class, &kind)): (usize, (&Id, &Kind))| {
            let (class, facts) = (self.saturator.graph.find(class), self.facts(class));
            let bits = facts.known.constant().map(|bits| constant_bits(bits, facts.known.width, kind));
            let literal =
                bits.and_then(|bits| kind.literal(bits)).filter(|_| literals && kind.files.contains(Files::LITERAL));
            match (kind.data, literal) {
                (Data::Mask, _) => Wish::Fixed(class, Form::Mask),
                (Data::Scc, _) => Wish::Fixed(class, Form::Scc),
                _ if bits.is_some_and(|bits| is_inline_constant(bits, kind)) => Wish::Inline,
                _ if bits.is_some_and(|bits| inline_with_modifier(bits, opcode, kind).is_some()) => Wish::Inline,
                (_, Some(literal)) => Wish::Literal(literal, class),
                _ if is_salu => Wish::Fixed(class, if form == Form::Mask { form } else { Form::Scalar }),
                _ if facts.uniform && kind.files.contains(Files::SGPR) => {
                    Wish::Scalar(class, self.modifiers(opcode, index, class))
                }
                _ => Wish::Fixed(class, self.source(class, false, self.modifiers(opcode, index, class)).1),
            }
        };
        let wishes: SmallVec<[Wish; 4]> = node.operands().iter().zip(&info.sources).enumerate().map(wish).collect();
        // Equal wishes share a turn on the bus, which the first of them stands for.
        let turn = |wish: &Wish| 1u8 << wishes.iter().position(|other| other == wish).unwrap_or(0);
        let wanted = wishes
            .iter()
            .filter(|wish| matches!(wish, Wish::Literal(..) | Wish::Scalar(..)))
            .fold(0, |all, wish| all | turn(wish));
        let masks = info.sources.iter().filter(|kind| kind.data == Data::Mask).count() as u32;
        let room = if is_salu { 2 } else { self.target.constant_bus_limit(opcode) - masks };
        for granted in (0..=wanted)
            .filter(|granted| granted & !wanted == 0 && granted.count_ones() == room.min(wanted.count_ones()))
        {
            let (mut operands, mut constants, mut literal) = (SmallVec::<[Demand; 4]>::new(), 0, None);
            for (index, wish) in wishes.iter().enumerate() {
                let scalar = granted & turn(wish) != 0;
                match *wish {
                    Wish::Inline => constants |= 1 << index,
                    Wish::Literal(bits, _) if scalar && *literal.get_or_insert(bits) == bits => constants |= 1 << index,
                    Wish::Literal(_, class) => operands.push((class, if scalar { Form::Scalar } else { Form::Vector })),
                    Wish::Scalar(class, modifiers) => operands.push(self.source(class, scalar, modifiers)),
                    Wish::Fixed(class, form) => operands.push((class, form)),
                }
            }
            let cost = self.costs.get(opcode) + if literal.is_some() { LITERAL_COST } else { 0.0 };
            let instruction = Instruction { node, machine, omod, constants, merges: above.is_some() };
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
        Pseudo::Swapped => (Modifiers::LOW_FOR_HIGH, Modifiers::empty()),
        Pseudo::NegLow => (Modifiers::NEG_LOW, modifiers - Modifiers::NEG_LOW),
        Pseudo::NegHigh => (Modifiers::NEG_HIGH, modifiers - Modifiers::NEG_HIGH),
        _ => return None,
    };
    modifiers.contains(needed).then_some(left)
}
