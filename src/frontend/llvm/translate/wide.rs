//! Multi-word arithmetic: integers of more than 64 bits are expanded into words, with the lowest first.

use super::*;

impl Translator<'_, '_, '_> {
    pub(super) fn on_words(&mut self, name: OpName, x: &[Value], y: &[Value]) -> Result<Parts> {
        // Before the work, which for a product grows with the square of the length.
        self.output.expansion.add(x.len() * if name == Imul { 4 * x.len() } else { 32 })?;
        Ok(match name {
            Iadd | Isub => self.add_words(name, x, y).0,
            Imul => self.multiply_words(x, y),
            Shl | Lshr | Ashr => self.shift_words(name, x, y[0]),
            Udiv => self.divide_words(x, y).0,
            Urem => self.divide_words(x, y).1,
            Sdiv | Srem => {
                let [x, y] = [x, y].map(|words| Integer { bits: 32 * words.len() as u32, limbs: words.into() });
                let signs = [&x, &y].map(|it| self.is_negative(it));
                let [dividend, divisor] = [self.magnitude(&x)?, self.magnitude(&y)?];
                let result = self.binary(if name == Sdiv { Udiv } else { Urem }, &dividend, &divisor)?;
                let is_negative = if name == Sdiv { self.op(Xor, &signs) } else { signs[0] };
                self.negated_if(is_negative, &result)?.limbs
            }
            _ => return Err(misfit()),
        })
    }

    /// A sum with its carry, or a difference with its borrow.
    fn add_words(&mut self, name: OpName, x: &[Value], y: &[Value]) -> (Parts, Value) {
        let [word, out] = if name == Iadd { [Addc, AddcCarry] } else { [Subb, SubbBorrow] };
        let mut carry = self.constant(Width::B1, 0);
        let mut words = Parts::new();
        for (&x, &y) in x.iter().zip(y) {
            words.push(self.emit((word, x, y, carry)));
            carry = self.emit((out, x, y, carry));
        }
        (words, carry)
    }

    /// Long multiplication. A product of two words, with two more words added, fits in 64 bits.
    fn multiply_words(&mut self, x: &[Value], y: &[Value]) -> Parts {
        let mut product: Parts = smallvec![self.word(0); x.len()];
        for (row, &factor) in y.iter().enumerate() {
            let mut carry = self.word(0);
            for (column, &other) in x[..x.len() - row].iter().enumerate() {
                let [factor, other, so_far, carried] =
                    [factor, other, product[row + column], carry].map(|word| self.resize(word, Width::B64, false));
                let sum = self.emit((Iadd, (Imul, factor, other), (Iadd, so_far, carried)));
                (product[row + column], carry) = (self.emit((Lo, sum)), self.emit((Hi, sum)));
            }
        }
        product
    }

    /// A barrel shifter moves whole words, and funnel shifts do the rest.
    fn shift_words(&mut self, name: OpName, x: &[Value], count: Value) -> Parts {
        let fill = if name == Ashr { self.emit((Ashr, x[x.len() - 1], 31)) } else { self.word(0) };
        // In this order each word takes from those after it.
        let mut words: Parts = if name == Shl { x.iter().rev().copied().collect() } else { x.into() };
        let from = |words: &[Value], distance: usize| -> Parts {
            (0..words.len()).map(|at| words.get(at + distance).copied().unwrap_or(fill)).collect()
        };
        match self.known[count] {
            Some(count) => words = from(&words, count as usize / 32),
            None => {
                for distance in (0..).map(|step| 1 << step).take_while(|&distance| distance < x.len()) {
                    let moves = self.emit((Ine, (And, count, 32 * distance as u64), 0));
                    words = self.select_parts(moves, &from(&words, distance), &words);
                }
            }
        }
        let funnel = |(&own, &next): (&Value, &Value)| {
            let (high, low) = if name == Shl { (own, next) } else { (next, own) };
            self.funnel_values(high, low, count, name == Shl)
        };
        let moved: Parts = words.iter().zip(&from(&words, 1)).map(funnel).collect();
        if name == Shl { moved.into_iter().rev().collect() } else { moved }
    }

    /// Restoring division, a bit in each iteration. Gives the quotient and the remainder.
    fn divide_words(&mut self, x: &[Value], y: &[Value]) -> (Parts, Parts) {
        let length = x.len();
        let zero = self.word(0);
        let one = self.word(1);
        let mut first: Parts = x.iter().copied().chain(std::iter::repeat_n(zero, length + 1)).collect();
        first.push(self.word(32 * length as u32));
        let (header, state) = self.b.new_block(&vec![Width::B32; first.len()]);
        let (after, _) = self.b.new_block(&[]);
        self.b.jump(header, &first);
        self.b.block = header;
        // The dividend's bits move up into the remainder, which has a word to spare, and the quotient's follow them.
        let mut next = self.shift_words(Shl, &state[..=2 * length], one);
        let divisor: Parts = y.iter().copied().chain([zero]).collect();
        let (reduced, is_less) = self.add_words(Isub, &next[length..], &divisor);
        let remainder = self.select_parts(is_less, &next[length..], &reduced);
        next[length..].copy_from_slice(&remainder);
        next[0] = self.emit((Or, next[0], (Select, is_less, zero, one)));
        let left = self.emit((Isub, state[2 * length + 1], one));
        next.push(left);
        let more = self.emit((Ine, left, 0));
        let edges = [self.b.edge(header, &next), self.b.edge(after, &[])];
        self.b.terminate(Terminator::Branch(more, edges));
        self.b.block = after;
        (next[..length].into(), next[length..2 * length].into())
    }

    pub(super) fn compare_words(&mut self, name: OpName, x: &[Value], y: &[Value]) -> Value {
        match name {
            Ule | Sle => {
                let is_greater = self.compare_words(if name == Ule { Ult } else { Slt }, y, x);
                self.emit((Not, is_greater))
            }
            Ult => self.add_words(Isub, x, y).1,
            Slt => {
                let [x, y] = [x, y].map(|words| {
                    let mut words = Parts::from_slice(words);
                    let top = words.len() - 1;
                    words[top] = self.emit((Xor, words[top], Width::B32.sign_bit()));
                    words
                });
                self.compare_words(Ult, &x, &y)
            }
            _ => {
                let zero = self.word(0);
                let differences = x.iter().zip(y).fold(zero, |so_far, (&x, &y)| self.emit((Or, so_far, (Xor, x, y))));
                self.emit((name, differences, zero))
            }
        }
    }

    /// `popcount`, `clz` or `ctz`, as one word.
    pub(super) fn count_in_words(&mut self, name: OpName, words: &[Value]) -> Value {
        let zero = self.word(0);
        // From the word that counts last.
        let order: Parts = if name == Ctz { words.iter().rev().copied().collect() } else { words.into() };
        order.into_iter().fold(zero, |beyond, word| {
            let own = self.emit((name, word));
            let both = self.emit((Iadd, own, beyond));
            if name == Popcount { both } else { self.emit((Select, (Ieq, word, 0), both, own)) }
        })
    }
}
