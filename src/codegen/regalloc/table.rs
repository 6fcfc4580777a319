//! Which registers are busy at which points.

use super::coalesce::Piece;
use super::liveness::{Point, Span};

#[derive(Clone)]
pub struct Table {
    /// A bit for each point, in a row for each register that was ever taken.
    bits: Vec<u64>,
    row_words: usize,
}

/// The words of a row that a span touches, each with the span's bits in it.
fn words(span: Span) -> impl Iterator<Item = (usize, u64)> {
    let first = span.from / 64;
    let last = (span.to - 1) / 64;
    (first..last + 1).map(move |word| {
        let from_start = if word == first { u64::MAX << (span.from % 64) } else { u64::MAX };
        let to_end = if word == last { u64::MAX >> (63 - (span.to - 1) % 64) } else { u64::MAX };
        (word as usize, from_start & to_end)
    })
}

impl Table {
    pub fn new(points: Point) -> Self {
        Self { bits: Vec::new(), row_words: points as usize / 64 + 1 }
    }

    fn row(&self, register: u16) -> Option<&[u64]> {
        let start = usize::from(register) * self.row_words;
        self.bits.get(start..start + self.row_words)
    }

    /// Whether a group fits from the register `first` on.
    pub fn is_free(&self, first: u16, pieces: &[Piece]) -> bool {
        pieces.iter().all(|piece| {
            self.row(first + piece.column).is_none_or(|row| words(piece.span).all(|(word, bits)| row[word] & bits == 0))
        })
    }

    pub fn take(&mut self, first: u16, pieces: &[Piece]) {
        debug_assert!(self.is_free(first, pieces));
        self.toggle(first, pieces);
    }

    pub fn release(&mut self, first: u16, pieces: &[Piece]) {
        self.toggle(first, pieces);
    }

    fn toggle(&mut self, first: u16, pieces: &[Piece]) {
        for piece in pieces {
            let start = usize::from(first + piece.column) * self.row_words;
            if self.bits.len() <= start {
                self.bits.resize(start + self.row_words, 0);
            }
            words(piece.span).for_each(|(word, bits)| self.bits[start + word] ^= bits);
        }
    }

    /// The spans in which a register is busy.
    pub fn busy(&self, register: u16) -> Vec<Span> {
        let mut spans = Vec::new();
        let mut from = None;
        let mut carry = 0;
        for (&word, base) in self.row(register).unwrap_or_default().iter().zip((0..).step_by(64)) {
            let mut changes = word ^ (word << 1 | carry);
            carry = word >> 63;
            while changes != 0 {
                let point = base + changes.trailing_zeros();
                changes &= changes - 1;
                match from.take() {
                    Some(from) => spans.push(Span { from, to: point }),
                    None => from = Some(point),
                }
            }
        }
        spans
    }
}
