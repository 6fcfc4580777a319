//! Sub-groups that a kernel requires to be smaller than a wave. Each is then a cluster of its lanes.

use super::groups::combining;
use super::*;

fn too_narrow(size: u32) -> Error {
    Error::new(format!("it is not supported in sub-groups of {size}, which are smaller than a wave"))
}

impl<'a> Lowering<'_, 'a> {
    /// `None` for a variable that does not depend on the size.
    pub(super) fn narrow_built_in(&mut self, name: BuiltIn, size: u32) -> Result<Option<Value>> {
        use BuiltIn::*;
        let last = u64::from(size - 1);
        Ok(Some(match name {
            SubgroupLocalInvocationId => self.emit((And, Input::Lane, last)),
            SubgroupId => {
                let index = self.local_index();
                self.emit((Udiv, index, size))
            }
            NumSubgroups | NumEnqueuedSubgroups => {
                let all = self.group_size();
                self.emit((Udiv, (Iadd, all, last), size))
            }
            SubgroupMaxSize => {
                let all = self.group_size();
                self.emit((Umin, all, size))
            }
            SubgroupSize => {
                let index = self.local_index();
                let all = self.group_size();
                self.emit((Umin, (Isub, all, (And, index, !last)), size))
            }
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => {
                return Err(too_narrow(size));
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn in_narrow_group(&mut self, op: Op, operands: &[Object<'a>], size: u32) -> Result<Parts> {
        use Op::*;
        let reduce = |t: &mut Self, name, value, cluster| {
            t.map(&[value], |t, [x]| t.combine(Scope::Wave, name, Scan::Reduce, cluster, x))
        };
        let whole = size as u8;
        match (op, operands, combining(op)) {
            (_, &[operation, value, ref cluster @ ..], Some(name)) => match self.scan(operation, cluster)? {
                (Scan::Reduce, cluster) => {
                    reduce(self, name, value, if cluster == 0 { whole } else { cluster.min(whole) })
                }
                _ => Err(too_narrow(size)),
            },
            (GroupAll | GroupNonUniformAll, &[vote], _) => reduce(self, And, vote, whole),
            (GroupAny | GroupNonUniformAny, &[vote], _) => reduce(self, Or, vote, whole),
            (_, &[value, operand], _) => {
                let source = match op {
                    // The lane that a broadcast names may differ among the sub-groups of a wave.
                    GroupBroadcast | GroupNonUniformBroadcast => {
                        self.source_lane(GroupNonUniformShuffle, operand, &[])?
                    }
                    _ => self.source_lane(op, operand, &[])?.filter(|_| op != SubgroupReadInvocationKHR),
                };
                let source = source.ok_or_else(|| too_narrow(size))?;
                let source = self.blend(size - 1, source, Input::Lane);
                self.map(&[value], |t, [x]| t.shuffle(x, source))
            }
            _ => Err(too_narrow(size)),
        }
    }
}
