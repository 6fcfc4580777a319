//! Loads and stores.

use super::addresses::Walk;
use super::*;
use crate::ir::SlotData;

/// The most scalars in one access.
const LONGEST_RUN: usize = 16;

/// Leaves of one width that lie side by side.
fn runs(leaves: &[Leaf]) -> impl Iterator<Item = &[Leaf]> {
    let adjacent = |a: &Leaf, b: &Leaf| a.stored == b.stored && a.offset.wrapping_add(a.stored.bytes()) == b.offset;
    leaves.chunk_by(adjacent).flat_map(|run| run.chunks(LONGEST_RUN))
}

pub fn adjacent(width: Width, count: usize) -> Leaves {
    (0..count as u32).map(|index| Leaf::new(index * width.bytes(), width)).collect()
}

impl<'a> Lowering<'_, 'a> {
    /// The address of a new private variable.
    pub fn slot_address(&mut self, size: u32, align: u32) -> Value {
        let slot = self.b.function.slots.push(SlotData { size, align });
        self.in_prologue(|t| t.b.value(Kind::SlotAddress(slot), &[], Width::B32))
    }

    pub fn slot(&mut self, ty: &'a Type<'a>, align: u32) -> Object<'a> {
        let align = align.max(ty.align);
        let address = self.slot_address(ty.size, align);
        self.pointer(Pointer::to(ty, Memory::Space(Space::Private), align), &[address])
    }

    /// Zeroes every `step`th piece of a variable, from the piece `start` on.
    pub fn clear(&mut self, variable: Object<'a>, size: u32, start: Value, step: Value) -> Result<()> {
        let piece = align_after(variable.ty.as_pointer()?.align.min(16), size.into());
        let width = Width::from_bits(8 * piece.min(4)).ok_or_else(misfit)?;
        let leaves = adjacent(width, (piece / width.bytes()) as usize);
        let zeros = vec![self.constant(width, 0); leaves.len()];
        let end = self.word(size / piece);
        self.repeat([start, end, step], [], |t, index, []| {
            let place = t.advance(variable, index, piece)?;
            t.store(place, &leaves, &zeros).map(|()| [])
        })?;
        Ok(())
    }

    /// A pointer that knows at least this alignment.
    pub fn aligned(&self, object: Object<'a>, align: u32) -> Result<Object<'a>> {
        let pointer = object.ty.as_pointer()?;
        Ok(if align > pointer.align { self.pointer(Pointer { align, ..pointer }, object.parts) } else { object })
    }

    pub fn load(&mut self, source: Object<'a>, leaves: &[Leaf]) -> Result<Parts> {
        let pointer = source.ty.as_pointer()?;
        let mut parts = Parts::new();
        for run in runs(leaves) {
            let offset = u64::from(run[0].offset);
            let width = run[0].stored;
            let align = align_after(pointer.align, offset);
            let widths = &[width; LONGEST_RUN][..run.len()];
            let address = self.address_at(source, offset)?;
            match (pointer.memory, self.known[address[0]]) {
                (Memory::Space(space), _) => {
                    let access = Access { space, align, volatile: pointer.volatile, promises: pointer.promises };
                    parts.extend_from_slice(self.b.inst(Kind::Load(access), &address, widths));
                }
                (Memory::Arguments, Some(start)) if start % u64::from(width.bytes()) == 0 && start < 1 << 16 => {
                    let offsets = (start as u32..).step_by(width.bytes() as usize).take(run.len());
                    parts.extend(offsets.map(|offset| self.b.value(Kind::Argument(offset), &[], width)));
                }
                (Memory::Arguments, _) => {
                    let terms = [self.b.input(Input::Arguments), self.resize(address[0], Width::B64, false)];
                    let address = self.op_permitting(Iadd, Permissions::NO_WRAP, &terms);
                    let load = Kind::Load(Access::new(Space::Constant, align));
                    parts.extend_from_slice(self.b.inst(load, &[address], widths));
                }
                (Memory::Patch(access), _) => parts.extend(self.load_patch(access, address[0], width, run.len())),
                (Memory::BuiltIn(name), start) => {
                    for index in 0..run.len() as u64 {
                        let shift = width.bytes().ilog2();
                        let component = match start {
                            Some(start) => self.like(address[0], (start >> shift) + index),
                            None => self.emit((Iadd, (Lshr, address[0], shift), index)),
                        };
                        parts.push(self.built_in_at(name, component, width)?);
                    }
                }
            }
        }
        for (part, leaf) in parts.iter_mut().zip(leaves) {
            *part = if leaf.width == Width::B1 { self.emit((Ine, *part, 0)) } else { self.emit((leaf.width, *part)) };
        }
        Ok(parts)
    }

    pub fn store(&mut self, target: Object<'a>, leaves: &[Leaf], mut parts: &[Value]) -> Result<()> {
        let Pointer { align, volatile, promises, memory, .. } = target.ty.as_pointer()?;
        fits(parts.iter().map(|&part| self.b.width(part)).eq(leaves.iter().map(|leaf| leaf.width)))?;
        self.output.expansion.add(parts.len())?;
        for run in runs(leaves) {
            let values = parts.split_off(..run.len()).ok_or_else(misfit)?;
            let offset = run[0].offset.into();
            let mut operands = self.address_at(target, offset)?;
            operands.extend(values.iter().map(|&value| self.resize(value, run[0].stored, false)));
            if let Memory::Patch(access) = memory {
                self.store_patch(access, operands[0], &operands[1..]);
                continue;
            }
            let access = Access { space: writable(target)?, align: align_after(align, offset), volatile, promises };
            self.b.inst(Kind::Store(access), &operands, &[]);
        }
        Ok(())
    }

    fn address_at(&mut self, base: Object<'a>, offset: u64) -> Result<SmallVec<[Value; 5]>> {
        let mut walk = Walk::new(base, true)?;
        walk.skip(offset);
        Ok(self.address(walk))
    }
}

pub fn writable(target: Object) -> Result<Space> {
    match target.ty.as_pointer()?.memory {
        Memory::Space(space) if space != Space::Constant => Ok(space),
        _ => refuse!("it writes to memory that is read-only"),
    }
}
