//! Cuts a string of bits into other pieces: for `bitcast`, and for the values that memory holds in another form.

use super::*;

/// A value whose low `count` bits lie at `start` in a string.
#[derive(Clone, Copy)]
struct Piece {
    value: Value,
    start: u32,
    count: u32,
}

impl<'a> Translator<'_, '_, 'a> {
    /// The bits of `parts`, which have the limbs `have`, as the limbs `want`. Those that are lacking are zero.
    pub(super) fn recut_bits(&mut self, parts: &[Value], have: &[Limb], want: &[Limb]) -> Parts {
        if have == want {
            return parts.into();
        }
        let mut pieces = Vec::new();
        let mut start = 0;
        for (&value, &(_, count)) in parts.iter().zip(have) {
            let words = self.split(value, Width::B32);
            let starts = (0..count).step_by(32);
            let piece = |(value, at)| Piece { value, start: start + at, count: 32.min(count - at) };
            pieces.extend(words.into_iter().zip(starts).map(piece));
            start += count;
        }
        let mut start = 0;
        let field = |&(width, count): &Limb| {
            let mut value = self.gather(&pieces, start, (width.min(Width::B32), count.min(32)));
            if count > 32 {
                let high = self.gather(&pieces, start + 32, (Width::B32, count - 32));
                value = self.emit((Pack, value, high));
            }
            start += count;
            value
        };
        want.iter().map(field).collect()
    }

    /// At most a word, from `start` on.
    fn gather(&mut self, pieces: &[Piece], start: u32, (width, count): Limb) -> Value {
        let end = start + count;
        let first = pieces.partition_point(|piece| piece.start + piece.count <= start);
        let mut gathered = None;
        for piece in pieces[first..].iter().take_while(|piece| piece.start < end) {
            let mut value = piece.value;
            if piece.start + piece.count < end && piece.count < self.b.width(value).bits() {
                value = self.emit((And, value, (1u64 << piece.count) - 1));
            }
            if piece.start < start {
                value = self.emit((Lshr, value, start - piece.start));
            }
            value = self.resize(value, width, false);
            if piece.start > start {
                value = self.emit((Shl, value, piece.start - start));
            }
            gathered = Some(gathered.map_or(value, |low| self.emit((Or, low, value))));
        }
        gathered.unwrap_or_else(|| self.constant(width, 0))
    }

    pub(super) fn bit_cast(&mut self, value: Typed<'a>, ty: Type<'a>) -> Result<Parts> {
        fits(value.ty.bits == ty.bits && ty.bits > 0)?;
        Ok(self.recut_bits(value.parts, &value.ty.limbs()?, &ty.limbs()?))
    }

    /// A scalar or a vector as whole words.
    pub(super) fn words_of(&mut self, value: Typed<'a>) -> Result<Parts> {
        let words = vec![(Width::B32, 32); value.ty.bits.div_ceil(32) as usize];
        Ok(self.recut_bits(value.parts, &value.ty.limbs()?, &words))
    }

    pub(super) fn words_as(&mut self, words: &[Value], ty: Type<'a>) -> Result<Parts> {
        Ok(self.recut_bits(words, &vec![(Width::B32, 32); words.len()], &ty.limbs()?))
    }

    pub(super) fn swap_bytes(&mut self, x: Typed<'a>) -> Result<Parts> {
        let own = x.ty.limbs()?;
        if x.ty.bits == 16 {
            return Ok(smallvec![self.emit((Fshr, x.parts[0], x.parts[0], 8))]);
        }
        if x.ty.bits.is_multiple_of(32) {
            let words = self.words_of(x)?;
            let words: Parts = words.into_iter().rev().map(|word| self.emit((Perm, word, word, 0x0001_0203))).collect();
            return self.words_as(&words, x.ty);
        }
        let bytes = vec![(Width::B8, 8); x.ty.bits as usize / 8];
        let reversed: Parts = self.recut_bits(x.parts, &own, &bytes).into_iter().rev().collect();
        Ok(self.recut_bits(&reversed, &bytes, &own))
    }
}
