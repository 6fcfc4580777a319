//! The instructions that name the components of a composite by number.

use super::*;

impl<'a> Translator<'_, 'a> {
    pub(super) fn rearrange(&mut self, op: Op, mut operands: Operands) -> Result<Parts> {
        let first = self.get(operands.word()?)?;
        if op == Op::CompositeExtract {
            if let (Shape::Descriptors(element), &[index]) = (first.ty.shape, operands.0) {
                let index = self.word(index);
                return Ok(self.descriptor(element, first.parts, index).parts.into());
            }
            let (span, ty, item) = span(first.ty, operands.0)?;
            let part = Object { ty, parts: &first.parts[span] };
            return item.map_or(Ok(part.parts.into()), |item| Ok(smallvec![self.extract_item(part, item)?]));
        }
        let second = self.get(operands.word()?)?;
        if op == Op::CompositeInsert {
            let mut parts = Parts::from_slice(second.parts);
            let (span, ty, item) = span(second.ty, operands.0)?;
            let new = match item {
                Some(item) => {
                    self.insert_item(Object { ty, parts: &second.parts[span.clone()] }, item, first.scalar()?)?
                }
                None => first.parts.into(),
            };
            fits(span.len() == new.len())?;
            parts[span].copy_from_slice(&new);
            return Ok(parts);
        }
        let width = first.ty.width()?;
        let component = |&index: &u32| match index {
            u32::MAX => Ok(self.undefined(width)),
            _ => first.parts.iter().chain(second.parts).nth(index as usize).copied().ok_or_else(misfit),
        };
        operands.0.iter().map(component).collect()
    }
}

/// Which of a composite's scalars the indices name, and their type. For an item of a cooperative matrix, those are the
/// matrix's, and the item's index comes with them.
fn span<'a>(mut ty: &'a Type<'a>, mut indices: &[u32]) -> Result<(std::ops::Range<usize>, &'a Type<'a>, Option<u32>)> {
    let mut first = 0;
    while ty.cooperative().is_none()
        && let Some(&index) = indices.split_off_first()
    {
        let member = ty.member(index)?;
        first += member.first as usize;
        ty = member.ty;
    }
    fits(indices.len() <= 1)?;
    Ok((first..first + ty.scalars as usize, ty, indices.first().copied()))
}
