//! Hands each instruction within a block to its family.

use super::*;

/// LLVM numbers its comparisons of integers from here.
const FIRST_INTEGER_PREDICATE: u64 = 32;

impl<'a> Translator<'_, '_, 'a> {
    pub(super) fn execute(&mut self, body: &mut Body<'_, 'a>, instruction: &'a Instruction<'a>) -> Result<Parts> {
        let ty = instruction.ty;
        let deferred = |index: usize| body.deferred.get(&instruction.operands[index].local()?).copied();
        match instruction.opcode {
            Opcode::Select if let (Some(yes), Some(no)) = (deferred(1), deferred(2)) => {
                let [condition, first, second] = exactly(&self.get_all(&[instruction.operands[0], yes.0, no.0])?)?;
                let address = self.select_parts(condition.scalar()?, first.parts, second.parts);
                let pointer = self.typed(first.ty, &address)?;
                return self.place(pointer, yes.1.min(no.1)).and_then(|place| self.load_typed(place, ty));
            }
            Opcode::Call(attributes) => return self.call(body, instruction, attributes),
            Opcode::Alloca(element, align) => return self.alloca(body, instruction, element, align),
            Opcode::Phi(_) => refuse!("a phi must stand at the start of its block"),
            Opcode::Fence(ordering) => return self.fence_instruction(instruction, ordering),
            Opcode::Load(_) | Opcode::Store(_) | Opcode::Update(..) | Opcode::CompareExchange(_) => {}
            Opcode::VariadicArgument => {}
            _ => return self.evaluate(instruction),
        }
        match (instruction.opcode, &self.get_all(instruction.operands)?[..]) {
            (Opcode::Load(access), &[pointer]) => {
                let place = self.accessed(body, instruction, pointer, access.align)?;
                match access.ordering {
                    Some(ordering) => self.atomic_load(place, ty, ordering),
                    None => self.load_typed(place, ty).inspect(|parts| self.trust_padding(ty, parts)),
                }
            }
            (Opcode::Store(access), &[value, pointer]) => {
                let place = self.accessed(body, instruction, pointer, access.align)?;
                match access.ordering {
                    Some(ordering) => self.atomic_store(place, value, ordering)?,
                    None => self.store_typed(place, value)?,
                }
                Ok(smallvec![])
            }
            (Opcode::Update(_, access) | Opcode::CompareExchange(access), &[pointer, ref values @ ..]) => {
                let place = self.accessed(body, instruction, pointer, access.align)?;
                self.atomic_instruction(instruction, place, values, access.ordering.ok_or_else(misfit)?)
            }
            (Opcode::VariadicArgument, &[list]) => self.next_argument(list, ty),
            _ => Err(misfit()),
        }
    }

    /// An instruction whose result depends on its operands alone, or a constant expression.
    pub(super) fn evaluate(&mut self, instruction: &Instruction<'a>) -> Result<Parts> {
        let ty = instruction.ty;
        let operands = self.get_all(instruction.operands)?;
        match (instruction.opcode, &operands[..]) {
            (Opcode::Integer(name), _) if ty.is_integer() => {
                self.each(&operands, |t, [x, y]| t.integer_instruction(name, x, y))
            }
            (Opcode::Float(Fneg), _) if ty.format().is_some() => self.each_value(&operands, |t, [x]| t.emit((Fneg, x))),
            (Opcode::Float(name), _) => self.each_op::<2>(name, &operands),
            (Opcode::Frem, _) => {
                self.each_float::<2>(&operands, |t, pair| t.math(crate::frontend::math::Function::Fmod, &pair)[0])
            }
            (Opcode::Compare(predicate), _) => {
                self.each(&operands, |t, [x, y]| Ok(smallvec![t.compare(predicate.into(), x, y)?]))
            }
            (Opcode::Cast(cast), &[value]) => self.cast_value(cast, value, ty),
            (Opcode::Select, &[condition, yes, no])
                if condition.ty.scalar().shape == Shape::Integer(1) && yes.ty == no.ty =>
            {
                match *condition.parts {
                    [condition] => Ok(self.select_parts(condition, yes.parts, no.parts)),
                    _ => self.each(&operands, |t, [condition, yes, no]| {
                        Ok(t.select_parts(condition.scalar()?, yes.parts, no.parts))
                    }),
                }
            }
            (Opcode::Freeze, [value]) => Ok(value.parts.into()),
            (Opcode::LandingPad, []) => refuse!("a `landingpad` is reached by a branch"),
            (Opcode::GetElementPointer(pointee), _) => self.gep(pointee, ty.length(), &operands),
            (Opcode::ExtractElement, &[vector, index]) => self.extract_element(vector, index),
            (Opcode::InsertElement, &[vector, element, index]) => self.insert_element(vector, element, index),
            (Opcode::ShuffleVector, &[first, second, mask]) => self.shuffle_vectors(first, second, mask),
            (Opcode::ExtractValue(indices), &[whole]) => Ok(whole.parts[vectors::span(whole.ty, indices)?.0].into()),
            (Opcode::InsertValue(indices), &[whole, part]) => {
                let (span, member) = vectors::span(whole.ty, indices)?;
                fits(member == part.ty)?;
                let mut parts = Parts::from_slice(whole.parts);
                parts[span].copy_from_slice(part.parts);
                Ok(parts)
            }
            _ => Err(misfit()),
        }
    }

    pub(super) fn compare(&mut self, predicate: u64, x: Typed<'a>, y: Typed<'a>) -> Result<Value> {
        let Some(index) = predicate.checked_sub(FIRST_INTEGER_PREDICATE) else {
            let [x, y] = [self.float_operand(x)?, self.float_operand(y)?];
            return Ok(self.compare_floats(predicate, x, y));
        };
        let names = [Ieq, Ine, Ult, Ule, Ult, Ule, Slt, Sle, Slt, Sle];
        let name = *names.get(index as usize).filter(|_| x.ty == y.ty && x.ty.format().is_none()).ok_or_else(misfit)?;
        let [x, y] = if matches!(index, 2 | 3 | 6 | 7) { [y, x] } else { [x, y] };
        Ok(self.compare_integers(name, &x.integer()?, &y.integer()?))
    }
}
