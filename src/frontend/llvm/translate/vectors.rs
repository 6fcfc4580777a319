//! The elements of vectors, and the members of aggregates.

use std::ops::Range;

use super::*;

/// Which of an aggregate's parts the indices name, and their type.
pub fn span<'a>(mut ty: Type<'a>, indices: &[u32]) -> Result<(Range<usize>, Type<'a>)> {
    let mut first = 0;
    for &index in indices {
        let member = ty.member(index.into())?;
        first += member.first;
        ty = member.ty;
    }
    Ok((first..first + ty.parts as usize, ty))
}

fn length(vector: Typed) -> Result<u64> {
    if let Shape::Vector(_, length) = vector.ty.shape { Ok(length.into()) } else { Err(misfit()) }
}

impl<'a> Translator<'_, '_, 'a> {
    /// Each bit of the index halves the candidates. An index out of range gives poison, so any element will do.
    pub(super) fn extract_element(&mut self, vector: Typed<'a>, index: Typed<'a>) -> Result<Parts> {
        let length = length(vector)?;
        let index = self.index(index, Width::B32, false)?;
        if let Some(index) = self.known[index] {
            return Ok(vector.element(index.min(length - 1) as usize).parts.into());
        }
        let element = vector.ty.scalar();
        // Narrow elements are found within their word by a shift.
        let in_word = if element.bits < 32 && element.bits.is_power_of_two() { 32 / element.bits } else { 1 };
        let parts = if in_word > 1 { self.words_of(vector)? } else { vector.parts.into() };
        self.output.expansion.add(parts.len())?;
        let mut candidates: Vec<Parts> = parts.chunks(element.parts as usize).map(Parts::from).collect();
        let mut bit = u64::from(in_word);
        while candidates.len() > 1 {
            let is_odd = self.emit((Ine, (And, index, bit), 0));
            candidates =
                candidates.chunks(2).map(|pair| self.select_parts(is_odd, &pair[pair.len() - 1], &pair[0])).collect();
            bit *= 2;
        }
        if in_word == 1 {
            return Ok(candidates.swap_remove(0));
        }
        let moved = self.emit((Lshr, candidates[0][0], (Imul, index, element.bits)));
        self.words_as(&[moved], element)
    }

    pub(super) fn insert_element(&mut self, vector: Typed<'a>, element: Typed<'a>, index: Typed<'a>) -> Result<Parts> {
        fits(length(vector).is_ok() && element.ty == vector.ty.scalar())?;
        let index = self.index(index, Width::B32, false)?;
        let mut parts = Parts::new();
        for (old, position) in vector.elements().zip(0..) {
            match self.known[index] {
                Some(index) => parts.extend_from_slice(if index == position { element } else { old }.parts),
                None => {
                    let is_here = self.emit((Ieq, index, position));
                    parts.append(&mut self.select_parts(is_here, element.parts, old.parts));
                }
            }
        }
        Ok(parts)
    }

    pub(super) fn shuffle_vectors(&mut self, first: Typed<'a>, second: Typed<'a>, mask: Typed<'a>) -> Result<Parts> {
        let length = length(first)?;
        fits(second.ty == first.ty && mask.ty.scalar().shape == Shape::Integer(32))?;
        let mut parts = Parts::new();
        for &index in mask.parts {
            let element = match self.known[index] {
                Some(index) if index < 2 * length => {
                    [first, second][(index / length) as usize].element((index % length) as usize)
                }
                _ => self.get(Operand { ty: first.ty.scalar(), term: Term::Undefined })?,
            };
            self.output.expansion.add(element.parts.len())?;
            parts.extend_from_slice(element.parts);
        }
        Ok(parts)
    }

    /// The intrinsics `llvm.vector.*`.
    pub(super) fn on_vector(&mut self, name: &str, ty: Type<'a>, arguments: &[Typed<'a>]) -> Result<Option<Parts>> {
        let flatten =
            |elements: &mut dyn Iterator<Item = Typed<'a>>| elements.flat_map(|it| it.parts).copied().collect();
        let count = ty.length() as usize;
        Ok(Some(match (name, arguments) {
            _ if let Some(operation) = name.strip_prefix("reduce.") => return self.reduce(operation, arguments),
            ("reverse", &[x]) => flatten(&mut x.elements().collect::<Vec<_>>().into_iter().rev()),
            ("extract", &[x, start]) => flatten(&mut x.elements().skip(self.immediate(start)? as usize).take(count)),
            ("insert", &[x, part, start]) => {
                let start = self.immediate(start)?.min(count as u64) as usize;
                let rest = x.elements().skip(start + part.ty.length() as usize);
                flatten(&mut x.elements().take(start).chain(part.elements()).chain(rest))
            }
            ("interleave2", &[x, y]) => flatten(&mut x.elements().zip(y.elements()).flat_map(<[_; 2]>::from)),
            ("deinterleave2", &[x]) => flatten(&mut x.elements().step_by(2).chain(x.elements().skip(1).step_by(2))),
            _ => return Ok(None),
        }))
    }

    /// From the left, after the first value that a sum or a product of floats has.
    fn reduce(&mut self, operation: &str, arguments: &[Typed<'a>]) -> Result<Option<Parts>> {
        let mut elements = arguments.iter().flat_map(|argument| argument.elements());
        let mut total = elements.next().ok_or_else(misfit)?;
        for element in elements {
            let pair = [total, element];
            let parts = match operation {
                "fadd" | "fmul" | "fmin" | "fmax" => {
                    self.each_op::<2>(operation.parse().map_err(Error::new)?, &pair)?
                }
                "fminimum" => self.each_float(&pair, |t, pair| t.propagating(Fmin, pair))?,
                "fmaximum" => self.each_float(&pair, |t, pair| t.propagating(Fmax, pair))?,
                "add" => self.each_integer(Iadd, &pair)?,
                "mul" => self.each_integer(Imul, &pair)?,
                "and" | "or" | "xor" | "smin" | "smax" | "umin" | "umax" => {
                    self.each_integer(operation.parse().map_err(Error::new)?, &pair)?
                }
                _ => return Ok(None),
            };
            total = self.typed(total.ty, &parts)?;
        }
        Ok(Some(total.parts.into()))
    }
}
