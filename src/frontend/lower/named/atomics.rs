//! OpenCL C's atomics, fences and barriers, by name.

use spirv::{MemorySemantics as Semantics, Scope};

use super::*;

/// `CLK_LOCAL_MEM_FENCE` and `CLK_GLOBAL_MEM_FENCE` are SPIR-V's bits for those memories, moved down by this.
pub const FLAGS_SHIFT: u32 = 8;

/// By the number of a `memory_order` and of a `memory_scope`. What is not a constant gets the last.
const ORDERS: [Semantics; 6] = {
    use Semantics as S;
    [S::RELAXED, S::ACQUIRE, S::ACQUIRE, S::RELEASE, S::ACQUIRE_RELEASE, S::SEQUENTIALLY_CONSISTENT]
};
const SCOPES: [Scope; 6] =
    [Scope::Invocation, Scope::Workgroup, Scope::Device, Scope::CrossDevice, Scope::Subgroup, Scope::CrossDevice];

/// The instruction, and how many values it takes.
fn operation(name: &str, call: Call) -> Option<(Op, usize)> {
    let op = match name {
        "load" => return Some((Op::AtomicLoad, 0)),
        "inc" => return Some((Op::AtomicIIncrement, 0)),
        "dec" => return Some((Op::AtomicIDecrement, 0)),
        "flag_test_and_set" => return Some((Op::AtomicFlagTestAndSet, 0)),
        "flag_clear" => return Some((Op::AtomicFlagClear, 0)),
        "cmpxchg" | "compare_exchange_strong" | "compare_exchange_weak" => return Some((Op::AtomicCompareExchange, 2)),
        "store" | "init" => Op::AtomicStore,
        "xchg" | "exchange" => Op::AtomicExchange,
        "add" => call.by_number(Op::AtomicIAdd, Op::AtomicIAdd, Op::AtomicFAddEXT),
        "sub" => call.by_number(Op::AtomicISub, Op::AtomicISub, Op::AtomicFAddEXT),
        "min" => call.by_number(Op::AtomicSMin, Op::AtomicUMin, Op::AtomicFMinEXT),
        "max" => call.by_number(Op::AtomicSMax, Op::AtomicUMax, Op::AtomicFMaxEXT),
        "and" => Op::AtomicAnd,
        "or" => Op::AtomicOr,
        "xor" => Op::AtomicXor,
        _ => return None,
    };
    Some((op, 1))
}

impl<'a> Lowering<'_, 'a> {
    fn choose<T: Copy, const N: usize>(&self, table: [T; N], argument: Option<&Object>, default: T) -> T {
        argument
            .map_or(default, |&argument| table[self.number(argument).unwrap_or(u64::MAX).min(N as u64 - 1) as usize])
    }

    fn scope_operand(&mut self, argument: Option<&Object>, default: Scope) -> Object<'a> {
        self.literal(self.choose(SCOPES, argument, default) as u32)
    }

    /// An order, with the memories that a fence's flags name.
    fn fence_operand(&mut self, order: Semantics, flags: Object) -> Object<'a> {
        let flags = self.number(flags).unwrap_or(u64::MAX) as u32;
        let images = if flags & 4 != 0 { Semantics::IMAGE_MEMORY } else { Semantics::empty() };
        self.literal((order | images).bits() | (flags & 3) << FLAGS_SHIFT)
    }

    pub(super) fn named_atomic(&mut self, call: Call<'_, 'a>) -> Result<Option<Parts>> {
        let Some((&first, rest)) = call.arguments.split_first() else { return Ok(None) };
        let (op, mut operands): (_, Objects) = match call.name {
            "barrier" | "work_group_barrier" | "sub_group_barrier" => {
                let execution = if call.name == "sub_group_barrier" { Scope::Subgroup } else { Scope::Workgroup };
                let scopes = smallvec![self.literal(execution as u32), self.scope_operand(rest.first(), execution)];
                (Op::ControlBarrier, scopes)
            }
            "mem_fence" | "read_mem_fence" | "write_mem_fence" | "atomic_work_item_fence" => {
                (Op::MemoryBarrier, smallvec![self.scope_operand(rest.get(1), Scope::Workgroup)])
            }
            _ => return self.named_access(call, first, rest),
        };
        let order = self.choose(ORDERS, rest.first().filter(|_| op == Op::MemoryBarrier), Semantics::ACQUIRE_RELEASE);
        operands.push(self.fence_operand(order, first));
        self.run(op, call.ty, &operands).map(Some)
    }

    fn named_access(&mut self, call: Call<'_, 'a>, pointer: Object<'a>, rest: &[Object<'a>]) -> Result<Option<Parts>> {
        let Some(name) = call.name.strip_prefix("atomic_").or(call.name.strip_prefix("atom_")) else { return Ok(None) };
        let name = name.trim_end_matches("_explicit");
        let is_ordered = name.contains('_') || matches!(name, "load" | "store" | "exchange");
        let name = name.trim_start_matches("fetch_");
        let Some((op, count)) = operation(name, call) else { return Ok(None) };
        let (values, options) = rest.split_at_checked(count).ok_or_else(misfit)?;
        let default = if is_ordered { Semantics::SEQUENTIALLY_CONSISTENT } else { Semantics::RELAXED };
        let scope = self.scope_operand(options.get(count.max(1)), Scope::Device);
        let [order, on_failure] =
            [0, 1].map(|index| self.literal(self.choose(ORDERS, options.get(index), default).bits()));
        let mut operands: Objects = smallvec![pointer, scope, order];
        match *values {
            [place, new] if is_ordered => {
                let width = new.ty.width()?.max(Width::B8);
                let expected = self.load(self.aligned(place, width.bytes())?, &memory::adjacent(width, 1))?;
                operands.extend([on_failure, new, self.object(new.ty, &expected)]);
                let old = self.run(op, new.ty, &operands)?;
                let missed = self.emit((OpName::Ine, old[0], expected[0]));
                self.when(missed, |t| t.store_vector(place, &old))?;
                return Ok(Some(smallvec![self.emit((OpName::Not, missed))]));
            }
            [expected, new] => operands.extend([on_failure, new, expected]),
            [value] if name == "sub" && op == Op::AtomicFAddEXT => {
                let negated = self.map_op(OpName::Fneg, values)?;
                operands.push(self.object(value.ty, &negated));
            }
            _ => operands.extend_from_slice(values),
        }
        self.run(op, call.ty, &operands).map(Some)
    }
}
