//! Which registers are busy at which points, like LLVM's `LiveRegMatrix`.

use smallvec::SmallVec;

use super::{Bundle, LiveRange, Location, Point};

#[derive(Default)]
pub struct RegisterMatrix {
    pub points: Point,
    /// One more than the highest register that was ever taken.
    pub registers: u16,
    /// A bit for each point, in a row for each register that was ever taken.
    bits: Vec<u64>,
    row_words: usize,
}

/// The words of a row that a range touches, each with the range's bits in it.
fn words(range: LiveRange) -> impl Iterator<Item = (usize, u64)> {
    let first = range.from / 64;
    let last = (range.to - 1) / 64;
    (first..last + 1).map(move |word| {
        let from_start = if word == first { u64::MAX << (range.from % 64) } else { u64::MAX };
        let to_end = if word == last { u64::MAX >> (63 - (range.to - 1) % 64) } else { u64::MAX };
        (word as usize, from_start & to_end)
    })
}

impl RegisterMatrix {
    pub fn new(points: Point) -> Self {
        Self { points, row_words: points as usize / 64 + 1, ..Self::default() }
    }

    fn row(&self, register: u16) -> Option<&[u64]> {
        let start = usize::from(register) * self.row_words;
        self.bits.get(start..start + self.row_words)
    }

    /// Whether a bundle fits from the register `first` on.
    pub fn is_free(&self, first: u16, bundle: &Bundle) -> bool {
        bundle.segments.iter().all(|&(column, range)| {
            self.row(first + column).is_none_or(|row| words(range).all(|(word, bits)| row[word] & bits == 0))
        })
    }

    pub fn assign(&mut self, first: u16, bundle: &mut Bundle) {
        debug_assert!(self.is_free(first, bundle));
        self.registers = self.registers.max(first + bundle.width);
        self.bits.resize(usize::from(self.registers) * self.row_words, 0);
        self.toggle(first, bundle);
        bundle.location = Some(Location::Register(first));
    }

    pub fn assign_first_fit(&mut self, bundle: &mut Bundle) {
        let first = (bundle.phase..).step_by(bundle.alignment.into()).find(|&first| self.is_free(first, bundle));
        self.assign(first.expect("the matrix has no end"), bundle);
    }

    /// Takes a bundle's registers, or gives them back.
    pub fn toggle(&mut self, first: u16, bundle: &Bundle) {
        for &(column, range) in &bundle.segments {
            let start = usize::from(first + column) * self.row_words;
            words(range).for_each(|(word, bits)| self.bits[start + word] ^= bits);
        }
    }

    /// The ranges in which any of some registers is busy.
    pub fn busy(&self, registers: std::ops::Range<u16>) -> Vec<LiveRange> {
        let mut ranges = Vec::new();
        let mut from = None;
        let mut carry = 0;
        let rows: SmallVec<[&[u64]; 4]> = registers.map_while(|register| self.row(register)).collect();
        for (index, base) in (0..rows.first().map_or(0, |row| row.len())).zip((0..).step_by(64)) {
            let word = rows.iter().fold(0, |word, row| word | row[index]);
            let mut changes = word ^ (word << 1 | carry);
            carry = word >> 63;
            while changes != 0 {
                let point = base + changes.trailing_zeros();
                changes &= changes - 1;
                match from.take() {
                    Some(from) => ranges.push(LiveRange { from, to: point }),
                    None => from = Some(point),
                }
            }
        }
        ranges
    }
}
