//! OpenCL C's work-group and sub-group functions, by name.

use spirv::{GroupOperation, Scope};

use super::super::types::Pointer;
use super::*;

fn combining(name: &str, call: Call) -> Option<Op> {
    use Op::*;
    Some(match name {
        "add" => call.by_number(GroupIAdd, GroupIAdd, GroupFAdd),
        "mul" => call.by_number(GroupIMulKHR, GroupIMulKHR, GroupFMulKHR),
        "min" => call.by_number(GroupSMin, GroupUMin, GroupFMin),
        "max" => call.by_number(GroupSMax, GroupUMax, GroupFMax),
        "and" | "logical_and" => GroupBitwiseAndKHR,
        "or" | "logical_or" => GroupBitwiseOrKHR,
        "xor" | "logical_xor" => GroupBitwiseXorKHR,
        _ => return None,
    })
}

/// A function's instruction, with its group operation if it has one.
fn operation(name: &str, call: Call) -> Option<(Op, Option<GroupOperation>)> {
    use GroupOperation::*;
    use Op::*;
    let scans = [
        ("reduce_", Reduce),
        ("scan_inclusive_", InclusiveScan),
        ("scan_exclusive_", ExclusiveScan),
        ("clustered_reduce_", ClusteredReduce),
    ];
    if let Some((rest, scan)) = scans.into_iter().find_map(|(prefix, scan)| Some((name.strip_prefix(prefix)?, scan))) {
        return Some((combining(rest, call)?, Some(scan)));
    }
    let op = match name {
        "ballot_bit_count" => return Some((GroupNonUniformBallotBitCount, Some(Reduce))),
        "ballot_inclusive_scan" => return Some((GroupNonUniformBallotBitCount, Some(InclusiveScan))),
        "ballot_exclusive_scan" => return Some((GroupNonUniformBallotBitCount, Some(ExclusiveScan))),
        "all" => GroupAll,
        "any" => GroupAny,
        "all_equal" => GroupNonUniformAllEqual,
        "elect" => GroupNonUniformElect,
        "broadcast" => GroupBroadcast,
        "broadcast_first" => GroupNonUniformBroadcastFirst,
        "ballot" => GroupNonUniformBallot,
        "inverse_ballot" => GroupNonUniformInverseBallot,
        "ballot_bit_extract" => GroupNonUniformBallotBitExtract,
        "ballot_find_lsb" => GroupNonUniformBallotFindLSB,
        "ballot_find_msb" => GroupNonUniformBallotFindMSB,
        "shuffle" => GroupNonUniformShuffle,
        "shuffle_xor" => GroupNonUniformShuffleXor,
        "shuffle_up" => GroupNonUniformShuffleUp,
        "shuffle_down" => GroupNonUniformShuffleDown,
        "rotate" | "clustered_rotate" => GroupNonUniformRotateKHR,
        _ => return None,
    };
    Some((op, None))
}

/// The instructions that have no scope.
fn unscoped(name: &str) -> Option<Op> {
    Some(match name {
        "wait_group_events" => Op::GroupWaitEvents,
        "intel_sub_group_shuffle_up" => Op::SubgroupShuffleUpINTEL,
        "intel_sub_group_shuffle_down" => Op::SubgroupShuffleDownINTEL,
        _ if name.starts_with("intel_sub_group_block_read") => Op::SubgroupBlockReadINTEL,
        _ if name.starts_with("intel_sub_group_block_write") => Op::SubgroupBlockWriteINTEL,
        _ => return None,
    })
}

impl<'a> Lowering<'_, 'a> {
    pub(super) fn named_group(&mut self, call: Call<'_, 'a>) -> Result<Option<Parts>> {
        let Call { name, ty, arguments, .. } = call;
        if let Some(op) = unscoped(name) {
            return self.run(op, ty, arguments).map(Some);
        }
        let Some((prefix, name)) = name.split_once("_group_") else { return Ok(None) };
        let scope = match prefix {
            "work" | "async_work" => Scope::Workgroup,
            "sub" | "intel_sub" => Scope::Subgroup,
            _ => return Ok(None),
        };
        let mut operands: Objects = smallvec![self.literal(scope as u32)];
        if prefix == "async_work" && matches!(name, "copy" | "strided_copy") {
            operands.extend_from_slice(arguments);
            let target = arguments.first().ok_or_else(misfit)?;
            let pointer = target.ty.as_pointer()?;
            let align = call.size;
            let element = self.b.arena.alloc(Type { size: call.size, align, ..Type::VOID });
            operands[1] = self.pointer(Pointer::to(element, pointer.memory, align), target.parts);
            if let (&[_, _, count, _], "copy") = (arguments, name) {
                let one = self.like(count.scalar()?, 1);
                operands.insert(4, self.object(count.ty, &[one]));
            }
            return self.run(Op::GroupAsyncCopy, ty, &operands).map(Some);
        }
        let Some((op, scan)) = operation(name.trim_start_matches("non_uniform_"), call) else { return Ok(None) };
        operands.extend(scan.map(|scan| self.literal(scan as u32)));
        match *arguments {
            [predicate, ref rest @ ..]
                if matches!(op, Op::GroupAll | Op::GroupAny | Op::GroupNonUniformBallot)
                    || name.contains("logical_") =>
            {
                operands.push(self.truth(predicate)?);
                operands.extend_from_slice(rest);
            }
            [value, ref ids @ ..] if op == Op::GroupBroadcast && ids.len() > 1 => {
                let parts = ids.iter().map(|id| id.scalar()).collect::<Result<Parts>>()?;
                let vector = self.b.arena.alloc(Type::vector(self.api(), ids[0].ty, ids.len() as u32)?);
                operands.extend([value, self.object(vector, &parts)]);
            }
            _ => operands.extend_from_slice(arguments),
        }
        self.run(op, ty, &operands).map(Some)
    }
}
