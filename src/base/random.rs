//! Seeded random numbers, for the prover's trials, the rule finder, the fuzzer and the tests.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{Rng, SeedableRng};

use super::width::Width;

const FLOATS: [f64; 12] = [0.0, 1.0, 0.5, 2.0, 4.0, 1.5, 3.0, 0.1, 255.0, 4294967296.0, f64::INFINITY, f64::NAN];

/// A random number generator whose stream depends on its seed alone, on any machine.
pub struct Random(SplitMix64);

impl Random {
    pub fn new(seed: u64) -> Self {
        Self(SplitMix64::seed_from_u64(seed))
    }

    pub fn bits(&mut self) -> u64 {
        self.0.next_u64()
    }

    pub fn below(&mut self, limit: u64) -> u64 {
        self.bits() % limit
    }

    pub fn index(&mut self, length: usize) -> usize {
        self.below(length as u64) as usize
    }

    /// Often at an edge of the integers or the floats of that width.
    pub fn value(&mut self, width: Width) -> u64 {
        let place = self.below(width.bits().into());
        let sign = self.below(2) * width.sign_bit();
        let nudge = self.below(3).wrapping_sub(1);
        let value = match self.below(10) {
            0 => nudge ^ sign,
            1 => self.below(66),
            2 => (1u64 << place).wrapping_add(nudge),
            3 => u64::MAX << place,
            4 => (self.bits() & width.mask()) >> place,
            5 => !((self.bits() & width.mask()) >> place),
            6 | 7 if width >= Width::B16 => width.float(FLOATS[self.index(FLOATS.len())]) ^ sign,
            8 if width >= Width::B16 => width.float(self.bits() as i32 as f64 / f64::from(1 << 28)),
            _ => self.bits(),
        };
        value & width.mask()
    }
}
