//! Copies and fills of many bytes.

use super::*;

/// A copy of more pieces than this is a loop.
pub const LONGEST_COPY: u64 = 256;
/// The bytes that one turn of such a loop takes.
const CHUNK: u32 = 16;

/// Words, and then the bytes that are left.
fn pieces(size: u32) -> Leaves {
    let bytes = (size & !3..size).map(|offset| Leaf::new(offset, Width::B8));
    adjacent(Width::B32, size as usize / 4).into_iter().chain(bytes).collect()
}

impl<'a> Lowering<'_, 'a> {
    /// Where the two may overlap, `backwards` says whether to start from the end.
    pub fn copy(&mut self, to: Object<'a>, from: Object<'a>, size: Value, backwards: Option<Value>) -> Result<()> {
        self.in_chunks([to, from], size, backwards, |t, [to, from], leaves| {
            let parts = t.load(from, leaves)?;
            t.store(to, leaves, &parts)
        })
    }

    pub fn fill(&mut self, target: Object<'a>, byte: Value, size: Value) -> Result<()> {
        let word = self.emit((Imul, (Width::B32, byte), 0x0101_0101));
        self.in_chunks([target], size, None, |t, [to], leaves| {
            let parts: Parts = leaves.iter().map(|leaf| if leaf.width == Width::B8 { byte } else { word }).collect();
            t.store(to, leaves, &parts)
        })
    }

    /// Covers `size` bytes from each of the `starts` on. A short stretch is one chunk.
    fn in_chunks<const N: usize>(
        &mut self,
        starts: [Object<'a>; N],
        size: Value,
        backwards: Option<Value>,
        mut transfer: impl FnMut(&mut Self, [Object<'a>; N], &[Leaf]) -> Result<()>,
    ) -> Result<()> {
        let known = self.known[size];
        if let Some(size) = known.filter(|&size| size <= 4 * LONGEST_COPY) {
            return transfer(self, starts, &pieces(size as u32));
        }
        let size = self.resize(size, self.b.width(size).max(Width::B32), false);
        // What divides every offset of a whole chunk.
        let grain = if backwards.is_some() { align_after(CHUNK, known.unwrap_or(1)) } else { CHUNK };
        let mut chunk_at = |t: &mut Self, mut offset: Value, length: u32| {
            if let Some(backwards) = backwards {
                offset = t.emit((Select, backwards, (Isub, (Isub, size, offset), length), offset));
            }
            let mut places = starts;
            for place in &mut places {
                let align = place.ty.as_pointer()?.align.min(align_after(grain, length.into()));
                let moved = t.advance(*place, offset, 1)?;
                *place = t.aligned(moved, align)?;
            }
            transfer(t, places, &pieces(length)).map(|()| [])
        };
        let [zero, one, step] = [0, 1, CHUNK].map(|number| self.like(size, number.into()));
        let whole = self.emit((And, size, !u64::from(CHUNK - 1)));
        self.repeat([zero, whole, step], [], |t, offset, []| chunk_at(t, offset, CHUNK))?;
        match known {
            Some(size) => chunk_at(self, whole, size as u32 % CHUNK),
            None => self.repeat([whole, size, one], [], |t, offset, []| chunk_at(t, offset, 1)),
        }
        .map(drop)
    }
}
