//! What the word at the head of a term names, and the widths that it asks of its operands.

use smallvec::{SmallVec, smallvec};
use strum::IntoEnumIterator;

use super::draft::{Draft, Shape, TESTS};
use super::effect::{Effect, PLAIN_EFFECTS};
use super::head::{Machine, PSEUDO_NAMES, Pseudo, is_boolean};
use super::syntax::{Mistake, Parsed, Sexp, Span, mistake};
use super::widths::{Choices, Unknown};
use crate::ir::{self, OpName, Permissions, Width};
use crate::isa::{Clamp, Data, Direction, Files, Kind, Opcode, Traits, Unit};

#[derive(Clone, Copy)]
pub enum Name {
    Op(OpName, Permissions),
    Machine {
        opcode: Opcode,
        clamp: bool,
        flag: bool,
    },
    Pseudo(Pseudo),
    Effect(Effect),
    /// Zero-extends, truncates or does nothing.
    Resize,
    Possible,
}

#[derive(Clone, Copy)]
pub struct Operator {
    pub name: Name,
    /// The width that the name is written with.
    pub own: Unknown,
}

impl Name {
    pub fn read<'d>(
        word: &str,
        marks: &[&str],
        span: &Span,
        defined: impl Iterator<Item = &'d String>,
    ) -> Parsed<Self> {
        let pseudo = || PSEUDO_NAMES.iter().find(|(name, _)| *name == word).map(|&(_, pseudo)| Name::Pseudo(pseudo));
        if ["load", "store", "atomic"].contains(&word) {
            let expected = "expected a space, as in `load.global`, `store.local.x4` or `atomic.add.global`";
            return Effect::access(word, marks).map(Name::Effect).ok_or_else(|| Mistake::new(span, expected));
        }
        let mut name = if let Ok(op) = word.parse() {
            Name::Op(op, Permissions::empty())
        } else if let Some(opcode) = Opcode::by_name(word) {
            if !is_computation(opcode) && !is_plain_access(opcode) {
                mistake!(span, "no rule can select `{word}`: it is more than a function of one lane's operands");
            }
            Name::Machine { opcode, clamp: false, flag: false }
        } else if let Some(name) = pseudo() {
            name
        } else if let Some(&(_, effect)) = PLAIN_EFFECTS.iter().find(|(name, _)| *name == word) {
            Name::Effect(effect)
        } else if word == "resize" {
            Name::Resize
        } else if word == "possible" {
            Name::Possible
        } else {
            let built_in = OpName::iter().map(<&str>::from).chain(Opcode::all().map(Opcode::name));
            let others = PSEUDO_NAMES.iter().map(|(name, _)| *name).chain(PLAIN_EFFECTS.map(|(name, _)| name));
            let others = others.chain(["resize", "possible", "load", "store", "atomic"]).chain(TESTS);
            let names = built_in.chain(others).map(String::from).chain(defined.cloned());
            return Err(Mistake::new(span, format!("there is no operation `{word}`")).suggesting(word, names));
        };
        for &mark in marks {
            let permissions = Permissions::all().iter_names().map(|(name, flag)| (name.to_lowercase(), flag));
            let permissions: Vec<_> = permissions.chain([("fast".to_string(), Permissions::FAST)]).collect();
            match (&mut name, permissions.iter().find(|(name, _)| name == mark)) {
                (Name::Op(op, all), Some(&(_, permission))) if takes(*op).contains(permission) => *all |= permission,
                (Name::Machine { opcode, clamp, .. }, _) if mark == "clamp" && opcode.info().clamp != Clamp::None => {
                    *clamp = true;
                }
                (Name::Machine { opcode, flag, .. }, _) if mark == "flag" && opcode.info().results.len() == 2 => {
                    *flag = true;
                }
                _ => {
                    let known = permissions.iter().map(|(name, _)| &name[..]).chain(["clamp", "flag"]);
                    let refusal = Mistake::new(span, format!("`{word}` takes no `.{mark}`"));
                    return Err(refusal.suggesting(mark, known.filter(|name| *name != mark)));
                }
            }
        }
        Ok(name)
    }
}

/// The permissions that a rule may write on an operation.
fn takes(name: OpName) -> Permissions {
    match name {
        OpName::Iadd | OpName::Isub | OpName::Imul | OpName::Shl => Permissions::NO_WRAP,
        _ if name.is_float_arithmetic() => Permissions::FAST,
        _ => Permissions::empty(),
    }
}

/// Whether the extractor can choose it for a value.
pub fn is_selectable(opcode: Opcode) -> bool {
    let info = opcode.info();
    is_computation(opcode)
        && !has_immediate(opcode)
        && !info.sources.is_empty()
        && (info.tied.is_none()
            || info.traits.intersects(Traits::INSERTS | Traits::INTERPOLATES)
            || matches!(opcode, Opcode::S_FMAC_F32 | Opcode::S_FMAC_F16))
}

/// Whether its results are a function of one lane's operands, and of that lane's number.
fn is_computation(opcode: Opcode) -> bool {
    let info = opcode.info();
    (info.unit == Unit::Salu || info.unit.is_valu())
        && !info.traits.intersects(Traits::EXEC | Traits::RELATIVE | Traits::MATRIX | Traits::TABLE)
        && info.results.iter().chain(&info.sources).all(|kind| kind.dwords <= 2 && kind.files != Files::AGPR)
        && (info.unit == Unit::Salu || info.results.iter().all(|it| it.data == Data::Mask || it.files == Files::VGPR))
        && !info.results.is_empty()
        && (!info.sources.is_empty() || has_immediate(opcode))
        && !["lane", "mixhi", "reg_", "sendmsg", "call"].iter().any(|word| opcode.name().contains(word))
}

/// A rule writes the immediate as a last operand.
pub fn has_immediate(opcode: Opcode) -> bool {
    opcode.info().traits.intersects(Traits::IMMEDIATE | Traits::SIGNED)
}

fn is_plain_access(opcode: Opcode) -> bool {
    opcode.info().access.is_some_and(|it| {
        let is_known = it.direction != Direction::Atomic || it.update.is_some();
        it.bytes > 0 && !it.to_lds && it.offset_unit.is_none() && is_known && !opcode.name().contains("_tr")
    })
}

const FLOATS: &[Width] = &[Width::B16, Width::B32, Width::B64];
const IN_A_REGISTER: &[Width] = &[Width::B8, Width::B16, Width::B32];

impl Draft<'_> {
    fn exactly(&mut self, width: Width) -> Unknown {
        self.widths.unknown(Choices::of(&[width]))
    }

    pub(super) fn apply(
        &mut self,
        name: Name,
        written: &[Unknown],
        operands: SmallVec<[usize; 4]>,
        sexp: &Sexp,
    ) -> Parsed<usize> {
        let (own, result, wanted) = self.signature(name, &operands);
        let (word, items) = sexp.call().expect("an application is a list");
        if operands.len() != wanted.len() {
            mistake!(sexp.span, "`{word}` takes {} operands, not {}", wanted.len(), operands.len());
        }
        let converts = matches!(name, Name::Op(op, _) if op.shape() == ir::Shape::Convert);
        if written.len() > 1 + usize::from(converts) {
            mistake!(sexp.head_span(), "`{word}` has too many widths");
        }
        for (&written, width) in written.iter().zip([own].into_iter().chain(wanted.first().copied())) {
            if let Err(open) = self.widths.equate(width, written) {
                mistake!(sexp.head_span(), "`{word}` exists only at {} bits", open.describe());
            }
        }
        for ((&operand, width), item) in operands.iter().zip(wanted).zip(items) {
            self.equate(operand, width, &item.span)?;
        }
        self.push(Shape::Apply(Operator { name, own }, operands), result, &sexp.span)
    }

    /// The width in the name, that of the result, and those of the operands.
    fn signature(&mut self, name: Name, operands: &[usize]) -> (Unknown, Unknown, SmallVec<[Unknown; 4]>) {
        let (result, wanted) = match name {
            Name::Op(op, _) => return self.signature_of_op(op),
            Name::Effect(effect) => return self.signature_of_effect(effect),
            Name::Machine { opcode, .. } if opcode.info().access.is_some() => self.signature_of_access(opcode),
            Name::Machine { opcode, flag, .. } => self.signature_of_instruction(opcode, flag, operands),
            Name::Pseudo(pseudo) => self.signature_of_pseudo(pseudo),
            Name::Resize => (self.widths.unknown(Choices::ANY), smallvec![self.widths.unknown(Choices::ANY)]),
            Name::Possible => {
                let width = self.widths.unknown(Choices::ANY);
                (width, smallvec![width])
            }
        };
        (result, result, wanted)
    }

    fn signature_of_op(&mut self, op: OpName) -> (Unknown, Unknown, SmallVec<[Unknown; 4]>) {
        use ir::Shape::*;
        let w = self.widths.unknown(Choices::of(op.widths()));
        let (result, wanted) = match op.shape() {
            Same(count) => (w, smallvec![w; count.into()]),
            Compare => (self.exactly(Width::B1), smallvec![w, w]),
            Flag => (self.exactly(Width::B1), smallvec![w, w, w]),
            Test => (self.exactly(Width::B1), smallvec![w, self.exactly(Width::B32)]),
            Select => (w, smallvec![self.exactly(Width::B1), w, w]),
            Convert => (w, smallvec![self.widths.unknown(Choices::ANY)]),
            WithCarry => (w, smallvec![w, w, self.exactly(Width::B1)]),
            CarryOut => (self.exactly(Width::B1), smallvec![w, w, self.exactly(Width::B1)]),
            Scale => (w, smallvec![w, self.exactly(Width::B32)]),
            ToWord => (self.exactly(Width::B32), smallvec![w]),
            Pair => (w, smallvec![self.exactly(op.widths()[0].half()); 2]),
            OfWords => (w, smallvec![self.exactly(Width::B32); 2]),
        };
        (w, result, wanted)
    }

    fn signature_of_effect(&mut self, effect: Effect) -> (Unknown, Unknown, SmallVec<[Unknown; 4]>) {
        use Width::*;
        let fixed: &[Width] = match effect {
            Effect::Load(space, extent) | Effect::Store(space, extent) => {
                let data =
                    self.widths.unknown(Choices::of(if extent.count > 1 { &[B32] } else { &[B8, B16, B32, B64] }));
                let address = self.exactly(space.pointer());
                let loads = matches!(effect, Effect::Load(..));
                return if loads {
                    (data, data, smallvec![address])
                } else {
                    (data, self.exactly(B1), smallvec![address, data])
                };
            }
            Effect::Atomic(op, space, _) => {
                let data = self.widths.unknown(Choices::of(&[B32, B64]));
                return (
                    data,
                    data,
                    [self.exactly(space.pointer())].into_iter().chain(vec![data; op.operands()]).collect(),
                );
            }
            Effect::Unused => {
                let data = self.widths.unknown(Choices::of(&[B32, B64]));
                return (data, data, smallvec![data]);
            }
            Effect::Lane => &[],
            Effect::Then => &[B1, B1],
            Effect::Ballot => &[B1],
            Effect::First => &[B32],
            Effect::Shuffle | Effect::Dpp | Effect::Dpp8 | Effect::Swizzle => &[B32; 2],
            Effect::Permlane16 | Effect::Permlanex16 => &[B32; 3],
        };
        let result = self.exactly(effect.result());
        (result, result, fixed.iter().map(|&width| self.exactly(width)).collect())
    }

    /// A load into a half takes the register's old word last.
    fn signature_of_access(&mut self, opcode: Opcode) -> (Unknown, SmallVec<[Unknown; 4]>) {
        let access = opcode.info().access.expect("it is an access");
        let space = Machine { opcode, width: Width::B32, clamp: false, flag: false }.space();
        let mut operands = smallvec![self.exactly(space.pointer())];
        let word = self.exactly(Width::B32);
        let result = match access.direction {
            Direction::Load => {
                operands.extend(access.half.map(|_| word));
                word
            }
            Direction::Store => {
                operands.push(self.widths.unknown(Choices::of(IN_A_REGISTER)));
                self.exactly(Width::B1)
            }
            Direction::Atomic => {
                let data = self.exactly(if access.bytes == 8 { Width::B64 } else { Width::B32 });
                operands.extend(vec![data; 1 + usize::from(access.update == Some(crate::isa::Update::CompareSwap))]);
                data
            }
        };
        (result, operands)
    }

    fn signature_of_pseudo(&mut self, pseudo: Pseudo) -> (Unknown, SmallVec<[Unknown; 4]>) {
        use Pseudo::*;
        use Width::*;
        let (result, operands): (Width, &[Width]) = match pseudo {
            Neg | Abs | NegAbs | Clamp | Times2 | Times4 | Halved | Relaxed => {
                let width = self.widths.unknown(Choices::of(FLOATS));
                return (width, smallvec![width]);
            }
            Low => {
                let [result, operand] = [IN_A_REGISTER, FLOATS].map(|widths| self.widths.unknown(Choices::of(widths)));
                return (result, smallvec![operand]);
            }
            NegLow | NegHigh => {
                let width = self.widths.unknown(Choices::of(&[B32, B64]));
                return (width, smallvec![width]);
            }
            Part(part, _) | ToPart(part) => {
                let (lowest, bits) = part.bits();
                let least = bits + if matches!(pseudo, Part(..)) { lowest } else { 0 };
                let enough = IN_A_REGISTER.partition_point(|width| width.bits() < least);
                return (self.exactly(B32), smallvec![self.widths.unknown(Choices::of(&IN_A_REGISTER[enough..]))]);
            }
            HighHalf => (B16, &[B32]),
            FromHalf | Splat => (B32, &[B16]),
            Swapped => (B32, &[B32]),
            IntoHigh => (B32, &[B16, B16]),
            High => (B32, &[B64]),
            Pair => (B64, &[B32, B32]),
            Padded | SplatWord => (B64, &[B32]),
            Inverse => (B1, &[B1]),
            Address(mode) => (mode.width(), &[mode.width()]),
            At(mode) => (mode.width(), &[mode.width(); 2]),
            Based(_) => (B64, &[B64, B32, B64]),
        };
        (self.exactly(result), operands.iter().map(|&width| self.exactly(width)).collect())
    }

    fn signature_of_instruction(
        &mut self,
        opcode: Opcode,
        flag: bool,
        operands: &[usize],
    ) -> (Unknown, SmallVec<[Unknown; 4]>) {
        let info = opcode.info();
        let boolean = Choices::of(&[Width::B1]);
        let first = operands.first().map(|&operand| self.widths.choices(self.terms[operand].width));
        let on_masks = !flag && Machine::takes_masks(opcode) && first == Some(boolean);
        let mut place = |kind: &Kind, is_result: bool| {
            let usual = Width::from_bits(kind.bits()).filter(|_| !is_boolean(kind.data) && !on_masks);
            let width = self.widths.unknown(match usual {
                None => boolean,
                Some(Width::B64) => Choices::of(&[Width::B64]),
                Some(Width::B16) if is_result => Choices::of(&[Width::B8, Width::B16]),
                Some(_) => Choices::of(IN_A_REGISTER),
            });
            self.usual.extend(usual.map(|usual| (width, usual)));
            width
        };
        let result = place(&info.results[usize::from(flag)], true);
        let immediate = has_immediate(opcode).then(|| Kind::of(Data::I32));
        (result, info.sources.iter().chain(&immediate).map(|kind| place(kind, false)).collect())
    }
}
