//! Atomic accesses and fences.

use smallvec::smallvec;

use super::super::layout::PRIVATE;
use super::super::syntax::{Metadata, Ordering, Update};
use super::integers::Integer;
use super::*;
use crate::frontend::lower::Object;
use crate::frontend::lower::atomics::AtomicTarget;
use crate::frontend::lower::memory::writable;
use crate::frontend::lower::types::Memory;
use crate::ir::{Access, AtomicOp, Fence, Scope};

fn native(update: Update) -> Option<AtomicOp> {
    Some(match update {
        Update::Xchg => AtomicOp::Exchange,
        Update::Add => AtomicOp::Add,
        Update::Sub => AtomicOp::Sub,
        Update::And => AtomicOp::And,
        Update::Or => AtomicOp::Or,
        Update::Xor => AtomicOp::Xor,
        Update::Max => AtomicOp::Smax,
        Update::Min => AtomicOp::Smin,
        Update::Umax => AtomicOp::Umax,
        Update::Umin => AtomicOp::Umin,
        _ => return None,
    })
}

/// What an access does with the values that follow its pointer.
#[derive(Clone, Copy)]
pub enum Change<'a> {
    Update(Update, Typed<'a>),
    /// The expected value, then the new one.
    Exchange(Typed<'a>, Typed<'a>),
}

impl<'a> Change<'a> {
    fn ty(self) -> Type<'a> {
        let (Self::Update(_, value) | Self::Exchange(value, _)) = self;
        value.ty
    }
}

impl<'a> Translator<'_, '_, 'a> {
    pub(super) fn fence_instruction(&mut self, instruction: &Instruction<'a>, ordering: Ordering) -> Result<Parts> {
        // The annotation is one pair of strings, or a list of pairs.
        let annotation = instruction.attachments.get("mmra");
        let mut spaces = Vec::new();
        for pair in self.reader.parser.tuple(annotation)?.chain(annotation) {
            let mut texts = self.reader.parser.tuple(Some(pair))?.filter_map(Metadata::text);
            spaces.extend(texts.next().filter(|&key| key == "amdgpu-synchronize-as").and(texts.next()));
        }
        let [local, global] = ["local", "global"].map(|space| spaces.is_empty() || spaces.contains(&space));
        let Ordering { scope, acquire, release, .. } = ordering;
        self.fence(Fence { scope, acquire, release, local, global });
        Ok(smallvec![])
    }

    /// Puts the fences of an ordering around a relaxed access.
    fn ordered(
        &mut self,
        place: Object<'a>,
        ordering: Ordering,
        access: impl FnOnce(&mut Self) -> Result<Parts>,
    ) -> Result<Parts> {
        let Ordering { scope, acquire, release, one_space } = ordering;
        let memory = place.ty.as_pointer()?.memory;
        let is_in = |spaces: &[Space]| !one_space || spaces.iter().any(|&space| memory == Memory::Space(space));
        let local = is_in(&[Space::Local, Space::Generic]);
        let global = is_in(&[Space::Global, Space::Constant, Space::Buffer, Space::Generic]);
        self.fence(Fence { scope, acquire: false, release, local, global });
        let parts = access(self)?;
        self.fence(Fence { scope, acquire, release: false, local, global });
        Ok(parts)
    }

    fn atomic_width(&self, place: Object<'a>, ty: Type<'a>) -> Result<Width> {
        let Some(width) = Width::from_bits(ty.bits).filter(|&width| width != Width::B1) else {
            refuse!("an atomic access of the type `{ty}` is not supported")
        };
        if place.ty.as_pointer()?.align < width.bytes() {
            refuse!("an atomic access that is not aligned to its size is not supported");
        }
        Ok(width)
    }

    fn atomic_place(&self, place: Object<'a>, width: Width, scope: Scope) -> Result<AtomicTarget<'a>> {
        let pointer = place.ty.as_pointer()?;
        let Memory::Space(space) = pointer.memory else { return Err(misfit()) };
        let access = Access { volatile: pointer.volatile, ..Access::new(space, width.bytes()) };
        Ok(AtomicTarget::Memory(
            place.parts,
            access,
            if space == Space::Local { scope.min(Scope::Group) } else { scope },
        ))
    }

    fn as_one(&mut self, value: Typed<'a>, width: Width) -> Result<Value> {
        Ok(self.recut_bits(value.parts, &value.ty.limbs()?, &[(width, width.bits())])[0])
    }

    fn as_typed(&mut self, bits: Value, ty: Type<'a>) -> Result<Parts> {
        let width = self.b.width(bits);
        Ok(self.recut_bits(&[bits], &[(width, width.bits())], &ty.limbs()?))
    }

    /// A narrow access is atomic as it is, and a volatile one is seen in every scope.
    pub(super) fn atomic_load(&mut self, place: Object<'a>, ty: Type<'a>, ordering: Ordering) -> Result<Parts> {
        let width = self.atomic_width(place, ty)?;
        self.ordered(place, ordering, |t| {
            if width < Width::B32 {
                return t.load_typed(t.volatile_if(place, true)?, ty);
            }
            let place = t.atomic_place(place, width, ordering.scope)?;
            let bits = t.relaxed(place, width, AtomicOp::Load, &[])[0];
            t.as_typed(bits, ty)
        })
    }

    pub(super) fn atomic_store(&mut self, place: Object<'a>, value: Typed<'a>, ordering: Ordering) -> Result<()> {
        let width = self.atomic_width(place, value.ty)?;
        writable(place)?;
        let store = |t: &mut Self| {
            if width < Width::B32 {
                return t.store_typed(t.volatile_if(place, true)?, value).map(|()| smallvec![]);
            }
            let place = t.atomic_place(place, width, ordering.scope)?;
            let bits = t.as_one(value, width)?;
            Ok(t.relaxed(place, width, AtomicOp::Store, &[bits]).into())
        };
        self.ordered(place, Ordering { acquire: false, ..ordering }, store).map(drop)
    }

    pub(super) fn atomic_instruction(
        &mut self,
        instruction: &Instruction<'a>,
        place: Object<'a>,
        values: &[Typed<'a>],
        ordering: Ordering,
    ) -> Result<Parts> {
        let change = match (instruction.opcode, values) {
            (Opcode::Update(update, _), &[value]) => Change::Update(update, value),
            (_, &[expected, new]) if expected.ty == new.ty => Change::Exchange(expected, new),
            _ => return Err(misfit()),
        };
        let excluded: Vec<_> =
            self.reader.parser.tuple(instruction.attachments.get("noalias.addrspace"))?.map(Metadata::number).collect();
        let is_shared = excluded
            .chunks(2)
            .any(|range| matches!(*range, [Some(start), Some(end)] if (start..end).contains(&PRIVATE.into())));
        let promises = ["amdgpu.no.remote.memory", "amdgpu.no.fine.grained.memory"];
        let may_be_remote = promises.into_iter().all(|kind| instruction.attachments.get(kind).is_none());
        let mut old = self.ordered(place, ordering, |t| {
            let shared = |t: &mut Self| t.change_atomically(place, change, ordering.scope, may_be_remote);
            // The hardware drops a flat atomic of 64 bits that leads into private memory.
            if is_shared || change.ty().bits != 64 || writable(place)? != Space::Generic {
                return shared(t);
            }
            let is_private = t.leads_into(place.parts[0], Memory::Space(Space::Private));
            t.either(is_private, |t| t.change_privately(place, change), shared)
        })?;
        if let Change::Exchange(expected, _) = change {
            let found = Integer { bits: expected.ty.bits, limbs: old.clone() };
            old.push(self.compare_integers(Ieq, &found, &self.integer(expected)?));
        }
        Ok(old)
    }

    fn change_privately(&mut self, place: Object<'a>, change: Change<'a>) -> Result<Parts> {
        let old = self.load_typed(place, change.ty())?;
        let old = self.typed(change.ty(), &old)?;
        let new = self.changed(old, change)?;
        self.store_typed(place, new).map(|()| old.parts.into())
    }

    /// Gives the old value. What the hardware has no instruction for is a loop of compare-exchange, on a whole word at least.
    pub(super) fn change_atomically(
        &mut self,
        place: Object<'a>,
        change: Change<'a>,
        scope: Scope,
        may_be_remote: bool,
    ) -> Result<Parts> {
        let ty = change.ty();
        let width = self.atomic_width(place, ty)?;
        writable(place)?;
        let direct = match change {
            _ if width < Width::B32 => None,
            Change::Update(update, value) => native(update).map(|op| (op, vec![value])),
            Change::Exchange(expected, new) => Some((AtomicOp::CompareExchange, vec![new, expected])),
        };
        if let Some((op, values)) = direct {
            let values = values.into_iter().map(|value| self.as_one(value, width)).collect::<Result<Parts>>()?;
            let place = self.atomic_place(place, width, scope)?;
            let old = self.reaching(place, width, op, &values, may_be_remote)[0];
            return self.as_typed(old, ty);
        }
        let whole = width.max(Width::B32);
        let mut address = Parts::from_slice(place.parts);
        let last = address.len() - 1;
        let mut shift = self.constant(whole, 0);
        if place.ty.as_pointer()?.align < whole.bytes() {
            let within = self.op_with(And, address[last], 3);
            address[last] = self.op(Isub, &[address[last], within]);
            let bytes = self.resize(within, whole, false);
            shift = self.op_with(Shl, bytes, 3);
        }
        let word = self.atomic_place(self.object(place.ty, &address), whole, scope)?;
        let field = |t: &mut Self, word| {
            let moved = t.op(Lshr, &[word, shift]);
            let bits = t.resize(moved, width, false);
            t.as_typed(bits, ty)
        };
        let attempt = self.begin_update(word, whole);
        let old = field(self, attempt.expected)?;
        let old = self.typed(ty, &old)?;
        let new = self.changed(old, change)?;
        let new = self.as_one(new, width)?;
        let [mask, new] =
            [self.constant(whole, width.mask()), self.resize(new, whole, false)].map(|it| self.op(Shl, &[it, shift]));
        let new = self.blend(mask, new, attempt.expected);
        let found = self.end_update(word, attempt, new);
        field(self, found)
    }

    /// What memory holds afterwards.
    fn changed(&mut self, old: Typed<'a>, change: Change<'a>) -> Result<Typed<'a>> {
        let (update, value) = match change {
            Change::Update(update, value) => (update, value),
            Change::Exchange(expected, new) => {
                let is_expected = self.compare_integers(Ieq, &self.integer(old)?, &self.integer(expected)?);
                let parts = self.select_parts(is_expected, new.parts, old.parts);
                return self.typed(old.ty, &parts);
            }
        };
        let pair = [old, value];
        let float = |t: &mut Self, name| t.each_float::<2>(&pair, |t, pair| t.op(name, &pair));
        let parts = match update {
            Update::Xchg => return Ok(value),
            Update::Fadd => float(self, Fadd),
            Update::Fsub => float(self, Fsub),
            Update::Fmin => float(self, Fmin),
            Update::Fmax => float(self, Fmax),
            Update::Fminimum => self.each_float(&pair, |t, pair| t.propagating(Fmin, pair)),
            Update::Fmaximum => self.each_float(&pair, |t, pair| t.propagating(Fmax, pair)),
            Update::UsubSat => self.each_integer(UsubSat, &pair),
            Update::Nand | Update::UincWrap | Update::UdecWrap | Update::UsubCond => {
                self.each_value(&pair, |t, [old, value]| t.compound_update(update, old, value))
            }
            _ => self.each_integer(native(update).and_then(AtomicOp::combining).ok_or_else(misfit)?, &pair),
        }?;
        self.typed(old.ty, &parts)
    }

    fn compound_update(&mut self, update: Update, old: Value, value: Value) -> Value {
        let is_below = self.op(Ult, &[old, value]);
        match update {
            Update::UincWrap => {
                let [next, zero] = [self.op_with(Iadd, old, 1), self.like(old, 0)];
                self.select(is_below, next, zero)
            }
            // From zero the difference wraps, and is then no less than any bound.
            Update::UdecWrap => {
                let next = self.op_with(Isub, old, 1);
                self.op(Umin, &[next, value])
            }
            Update::UsubCond => {
                let difference = self.op(Isub, &[old, value]);
                self.select(is_below, old, difference)
            }
            _ => {
                let both = self.op(And, &[old, value]);
                self.op(Not, &[both])
            }
        }
    }
}
