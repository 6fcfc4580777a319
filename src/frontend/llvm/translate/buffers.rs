//! The intrinsics that make a buffer's descriptor, and that access a raw buffer through one.

use super::atomics::Change;
use super::*;

/// The bit of the cache policy that asks for a streaming access, on every target but gfx1201.
const NON_TEMPORAL: u64 = 2;

impl<'a> Translator<'_, '_, 'a> {
    pub(super) fn on_buffer(&mut self, call: &Call<'_, 'a>) -> Result<Option<Parts>> {
        let Call { name, ty, arguments, .. } = *call;
        if name == "make.buffer.rsrc" {
            return self.make_descriptor(ty, exactly(arguments)?).map(Some);
        }
        let name = name.replacen("raw.ptr.", "raw.", 1);
        let Some((values, &address)) = arguments.split_last_chunk() else { return Ok(None) };
        let change = match (name.strip_prefix("raw.buffer.atomic."), values) {
            (Some("cmpswap"), &[new, expected]) if new.ty == expected.ty => Some(Change::Exchange(expected, new)),
            (Some(update), &[value]) if let Some(update) = Update::named(update) => Some(Change::Update(update, value)),
            _ => None,
        };
        let place = |t: &mut Self, ty, is_atomic| t.buffer_place(address, ty, is_atomic);
        Ok(Some(match (&*name, values, change) {
            ("raw.buffer.load" | "raw.atomic.buffer.load", [], _) => {
                let place = place(self, ty, name.contains("atomic"))?;
                self.load_typed(place, ty)?
            }
            ("raw.buffer.store", &[value], _) => {
                let place = place(self, value.ty, false)?;
                self.store_typed(place, value).map(|()| smallvec![])?
            }
            (_, _, Some(change)) => {
                let place = place(self, ty, false)?;
                let place = self.aligned(place, ty.align)?;
                self.change_atomically(place, change, Scope::Device, false)?
            }
            _ => return Ok(None),
        }))
    }

    fn make_descriptor(&mut self, ty: Type<'a>, [base, stride, size, flags]: [Typed<'a>; 4]) -> Result<Parts> {
        let base = self.index(base, Width::B64, false)?;
        let [low, high] = [Lo, Hi].map(|half| self.emit((half, base)));
        let halves = [self.resize(high, Width::B16, false), self.index(stride, Width::B16, false)?];
        let second = self.join(&halves, Width::B32);
        let words = [low, second, self.index(size, Width::B32, false)?, self.index(flags, Width::B32, false)?];
        self.change_space(&words, super::super::layout::DESCRIPTOR, ty.space().ok_or_else(misfit)?)
    }

    /// Any policy but a streaming one asks to be seen by others, which a volatile access is in every scope.
    fn buffer_place(&mut self, address: [Typed<'a>; 4], ty: Type<'a>, is_atomic: bool) -> Result<Object<'a>> {
        let [descriptor, offsets @ .., policy] = address;
        let words: [Value; 4] = exactly(&self.words_of(descriptor)?)?;
        let offsets = [self.index(offsets[0], Width::B32, false)?, self.index(offsets[1], Width::B32, false)?];
        let offset = self.op(Iadd, &offsets);
        let policy = self.immediate(policy)?;
        let mut pointer = Pointer::to(&lower::Type::VOID, Memory::Space(Space::Buffer), ty.align.min(4));
        pointer.volatile = is_atomic || policy & !NON_TEMPORAL != 0;
        pointer.promises.non_temporal = policy & NON_TEMPORAL != 0;
        Ok(self.pointer(pointer, &[&words[..], &[offset]].concat()))
    }
}
