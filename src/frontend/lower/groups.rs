//! Operations of a whole sub-group, which is a wave, or of a whole work-group.

use spirv::GroupOperation;

use super::{limits, *};
use crate::ir::{GlobalData, WaveOp};

/// The operation of a reduction or a scan.
pub fn combining(op: Op) -> Option<OpName> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupNonUniformIAdd | GroupIAddNonUniformAMD => Iadd,
        GroupFAdd | GroupNonUniformFAdd | GroupFAddNonUniformAMD => Fadd,
        GroupFMin | GroupNonUniformFMin | GroupFMinNonUniformAMD => Fmin,
        GroupUMin | GroupNonUniformUMin | GroupUMinNonUniformAMD => Umin,
        GroupSMin | GroupNonUniformSMin | GroupSMinNonUniformAMD => Smin,
        GroupFMax | GroupNonUniformFMax | GroupFMaxNonUniformAMD => Fmax,
        GroupUMax | GroupNonUniformUMax | GroupUMaxNonUniformAMD => Umax,
        GroupSMax | GroupNonUniformSMax | GroupSMaxNonUniformAMD => Smax,
        GroupIMulKHR | GroupNonUniformIMul => Imul,
        GroupFMulKHR | GroupNonUniformFMul => Fmul,
        GroupBitwiseAndKHR | GroupLogicalAndKHR | GroupNonUniformBitwiseAnd | GroupNonUniformLogicalAnd => And,
        GroupBitwiseOrKHR | GroupLogicalOrKHR | GroupNonUniformBitwiseOr | GroupNonUniformLogicalOr => Or,
        GroupBitwiseXorKHR | GroupLogicalXorKHR | GroupNonUniformBitwiseXor | GroupNonUniformLogicalXor => Xor,
        _ => return None,
    })
}

fn identity(name: OpName, width: Width) -> u64 {
    match name {
        Imul => 1,
        And | Umin => u64::MAX,
        Smin => width.sign_bit() - 1,
        Smax | Fadd => width.sign_bit(),
        Fmul => width.float(1.0),
        Fmin => width.float(f64::INFINITY),
        Fmax => width.float(f64::NEG_INFINITY),
        _ => 0,
    }
}

/// The bytes that each wave has in the place where a group's waves meet.
const EXCHANGE_STRIDE: u32 = 8;
const SMALLEST_WAVE: u32 = 32;

impl<'a> Lowering<'_, 'a> {
    pub fn group(&mut self, op: Op, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Option<Parts>> {
        use Op::*;
        let has_scope = combining(op).is_some()
            || (GroupAsyncCopy..=GroupBroadcast).contains(&op)
            || (GroupNonUniformElect..=GroupNonUniformQuadSwap).contains(&op)
            || op == GroupNonUniformRotateKHR;
        let (scope, operands) = match operands {
            [scope, rest @ ..] if has_scope => (atomics::scope(self.number(*scope)), rest),
            _ => (Scope::Wave, operands),
        };
        if scope > Scope::Group {
            refuse!("its scope must be a constant that names the sub-group or the work-group");
        }
        if let Some(size) = self.kernel.modes.narrow_group
            && scope == Scope::Wave
            && (has_scope || format!("{op:?}").starts_with("Subgroup"))
        {
            return self.in_narrow_group(op, operands, size).map(Some);
        }
        Ok(Some(match (op, operands, combining(op)) {
            (_, &[operation, value, ref cluster @ ..], Some(name)) => {
                let (scan, cluster) = self.scan(operation, cluster)?;
                // The first lane's empty sum is +0, and the IR's sums start from -0.
                let adds_zero =
                    (name, scan) == (Fadd, Scan::Exclusive) && !self.b.permissions.contains(Permissions::NSZ);
                self.map(&[value], |t, [x]| {
                    let combined = t.combine(scope, name, scan, cluster, x);
                    if adds_zero { t.emit((Fadd, combined, 0)) } else { combined }
                })?
            }
            (GroupAll | GroupNonUniformAll | SubgroupAllKHR, ..) => {
                self.map(operands, |t, [x]| t.combine(scope, And, Scan::Reduce, 0, x))?
            }
            (GroupAny | GroupNonUniformAny | SubgroupAnyKHR, ..) => {
                self.map(operands, |t, [x]| t.combine(scope, Or, Scan::Reduce, 0, x))?
            }
            (GroupAsyncCopy, ..) => self.copy_together(scope, operands)?,
            (GroupBroadcast, &[value, id], _) if scope == Scope::Group => self.broadcast_in_group(value, id)?,
            _ if scope == Scope::Group => refuse!("it is supported for a sub-group, and not for a work-group"),
            _ => return self.in_wave(op, ty, operands),
        }))
    }

    fn in_wave(&mut self, op: Op, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Option<Parts>> {
        use Op::*;
        let value = match (op, operands) {
            (GroupNonUniformElect, []) => {
                let lane = self.b.input(Input::Lane);
                let first = self.first_lane(lane);
                self.emit((Ieq, lane, first))
            }
            (GroupNonUniformAllEqual | SubgroupAllEqualKHR, &[value]) => {
                let same = self.map(&[value], |t, [x]| {
                    let first = t.first_lane(x);
                    t.emit((if value.ty.is_float() { Feq } else { Ieq }, x, first))
                })?;
                let same = self.fold(And, &same)?;
                self.combine(Scope::Wave, And, Scan::Reduce, 0, same)
            }
            (GroupNonUniformBroadcastFirst | SubgroupFirstInvocationKHR, _) => {
                return self.map(operands, |t, [x]| t.first_lane(x)).map(Some);
            }
            (GroupNonUniformBallot | SubgroupBallotKHR, &[condition]) => {
                let mask = self.ballot(condition.scalar()?);
                let zero = self.word(0);
                return Ok(Some(smallvec![self.emit((Lo, mask)), self.emit((Hi, mask)), zero, zero]));
            }
            (GroupNonUniformInverseBallot | GroupNonUniformBallotBitExtract, &[mask, ref lane @ ..]) => {
                let lane = if let [lane] = lane { lane.scalar()? } else { self.b.input(Input::Lane) };
                let mask = self.mask_of(mask)?;
                self.emit((Width::B1, (Lshr, mask, (Width::B64, lane))))
            }
            (GroupNonUniformBallotBitCount, &[operation, mask]) => {
                let mask = self.mask_of(mask)?;
                let (scan, _) = self.scan(operation, &[])?;
                let counted = self.within(mask, scan, 0);
                self.emit((ty.width()?, (Popcount, counted)))
            }
            (GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB, &[mask]) => {
                let mask = self.mask_of(mask)?;
                let zeros = self.emit((if op == GroupNonUniformBallotFindLSB { Ctz } else { Clz }, mask));
                let zeros = self.resize(zeros, ty.width()?, false);
                if op == GroupNonUniformBallotFindLSB { zeros } else { self.emit((Xor, zeros, 63)) }
            }
            (SubgroupShuffleDownINTEL | SubgroupShuffleUpINTEL, &[low, high, delta]) => {
                return self.shuffle_pair(low, high, delta.scalar()?, op == SubgroupShuffleUpINTEL).map(Some);
            }
            (SubgroupBlockReadINTEL, &[pointer]) => {
                let width = ty.width()?;
                let mut parts = Parts::new();
                for place in self.block_places(pointer, width, ty.scalars)? {
                    parts.append(&mut self.load(place, &adjacent(width, 1))?);
                }
                return Ok(Some(parts));
            }
            (SubgroupBlockWriteINTEL, &[pointer, data]) => {
                let width = data.ty.width()?;
                for (place, &part) in self.block_places(pointer, width, data.ty.scalars)?.into_iter().zip(data.parts) {
                    self.store(place, &adjacent(width, 1), &[part])?;
                }
                return Ok(Some(Parts::new()));
            }
            (_, &[value, operand, ref cluster @ ..]) => {
                let Some(lane) = self.source_lane(op, operand, cluster)? else { return Ok(None) };
                return self.map(&[value], |t, [x]| t.shuffle(x, lane)).map(Some);
            }
            _ => return Ok(None),
        };
        Ok(Some(smallvec![value]))
    }

    /// The lane that a broadcast, a shuffle or a rotation reads.
    pub(super) fn source_lane(&mut self, op: Op, operand: Object, cluster: &[Object]) -> Result<Option<Value>> {
        use Op::*;
        let Some(&operand) = operand.parts.first() else { return Ok(None) };
        let operand = self.resize(operand, Width::B32, false);
        let lane = self.b.input(Input::Lane);
        Ok(Some(match op {
            GroupBroadcast | GroupNonUniformBroadcast | SubgroupReadInvocationKHR => self.first_lane(operand),
            GroupNonUniformShuffle | SubgroupShuffleINTEL => operand,
            GroupNonUniformShuffleXor | SubgroupShuffleXorINTEL => self.emit((Xor, lane, operand)),
            GroupNonUniformShuffleUp => self.emit((Isub, lane, operand)),
            GroupNonUniformShuffleDown => self.emit((Iadd, lane, operand)),
            GroupNonUniformQuadSwap => {
                let direction = self.known[operand].filter(|&direction| direction < 3).ok_or_else(misfit)?;
                self.emit((Xor, lane, direction + 1))
            }
            GroupNonUniformQuadBroadcast => self.emit((Or, (And, lane, !3), operand)),
            GroupNonUniformRotateKHR => {
                let size = if let [size] = cluster { size.scalar()? } else { self.b.input(Input::WaveSize) };
                self.blend((Isub, (Width::B32, size), 1), (Iadd, lane, operand), lane)
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn scan(&self, operation: Object, cluster: &[Object]) -> Result<(Scan, u8)> {
        let operation = self.number(operation).and_then(|number| GroupOperation::from_u32(number as u32));
        Ok(match (operation, cluster.first().and_then(|&size| self.number(size))) {
            (Some(GroupOperation::Reduce), _) => (Scan::Reduce, 0),
            (Some(GroupOperation::InclusiveScan), _) => (Scan::Inclusive, 0),
            (Some(GroupOperation::ExclusiveScan), _) => (Scan::Exclusive, 0),
            (Some(GroupOperation::ClusteredReduce), Some(size)) if size.is_power_of_two() => {
                (Scan::Reduce, if size < 64 { size as u8 } else { 0 })
            }
            (Some(GroupOperation::ClusteredReduce), _) => refuse!("a cluster's size must be a constant power of two"),
            _ => refuse!("this group operation is not supported"),
        })
    }

    pub fn ballot(&mut self, condition: Value) -> Value {
        self.ill_typed |= self.b.width(condition) != Width::B1;
        self.b.value(Kind::Wave(WaveOp::Ballot), &[condition], Width::B64)
    }

    /// The bits of a ballot, which has four words, that stand for lanes.
    fn mask_of(&mut self, ballot: Object) -> Result<Value> {
        let [low, high, _, _] = exactly(ballot.parts)?;
        let terms = [self.emit((Pack, low, high)), self.all_lanes()];
        Ok(self.op(And, &terms))
    }

    /// The part of a mask that this lane combines.
    fn within(&mut self, mask: Value, scan: Scan, cluster: u8) -> Value {
        let lanes = match scan {
            Scan::Reduce if cluster == 0 => return mask,
            Scan::Reduce => {
                let start = (And, Input::Lane, !u64::from(cluster - 1));
                self.emit((Shl, (1u64 << cluster) - 1, (Width::B64, start)))
            }
            Scan::Inclusive => self.lane_mask(BuiltIn::SubgroupLeMask),
            Scan::Exclusive => self.lane_mask(BuiltIn::SubgroupLtMask),
        };
        self.emit((And, mask, lanes))
    }

    /// Moves a value of any width between lanes, word by word.
    fn by_words(&mut self, value: Value, op: WaveOp, lane: &[Value]) -> Value {
        if self.known[value].is_some() {
            return value;
        }
        let width = self.b.width(value);
        let mut words = self.split(value, Width::B32);
        for word in &mut words {
            let operands = [&[self.resize(*word, Width::B32, false)], lane].concat();
            *word = self.b.value(Kind::Wave(op), &operands, Width::B32);
        }
        self.join(&words, width)
    }

    pub fn first_lane(&mut self, value: Value) -> Value {
        self.by_words(value, WaveOp::First, &[])
    }

    pub fn shuffle(&mut self, value: Value, lane: Value) -> Value {
        self.by_words(value, WaveOp::Shuffle, &[lane])
    }

    /// Intel's shuffles read from two values, as if the lanes of `high` followed those of `low`.
    fn shuffle_pair(&mut self, low: Object, high: Object, delta: Value, up: bool) -> Result<Parts> {
        let [lane, size] = [Input::Lane, Input::WaveSize].map(|input| self.b.input(input));
        let delta = if up { self.emit((Isub, size, delta)) } else { delta };
        let index = self.emit((Iadd, lane, delta));
        let in_low = self.emit((Ult, index, size));
        let source = self.emit((And, index, (Isub, size, 1)));
        self.map(&[low, high], |t, pair| {
            let [low, high] = pair.map(|value| t.shuffle(value, source));
            t.emit((Select, in_low, low, high))
        })
    }

    /// The lanes of a block access lie side by side, and its components a wave apart.
    fn block_places(&mut self, pointer: Object<'a>, width: Width, count: u32) -> Result<Objects<'a>> {
        let [lane, size] = [Input::Lane, Input::WaveSize].map(|input| self.b.input(input));
        let own = self.advance(self.aligned(pointer, width.bytes())?, lane, width.bytes())?;
        (0..count).map(|index| self.advance(own, size, index * width.bytes())).collect()
    }

    pub fn combine(&mut self, scope: Scope, name: OpName, scan: Scan, cluster: u8, x: Value) -> Value {
        let width = self.b.width(x);
        if !ir::Op::new(name, width).is_valid() || (scope == Scope::Group && cluster != 0) {
            self.ill_typed = true;
            return x;
        }
        if scope == Scope::Group {
            let combined = self.combine_in_group(name, scan, x);
            self.ill_typed |= combined.is_err();
            return combined.unwrap_or(x);
        }
        if width != Width::B1 {
            return self.b.value(Kind::Wave(WaveOp::Combine { op: name, scan, cluster }), &[x], width);
        }
        let vote = if name == And { self.emit((Not, x)) } else { x };
        let votes = self.ballot(vote);
        let votes = self.within(votes, scan, cluster);
        match name {
            Xor => self.emit((Width::B1, (Popcount, votes))),
            _ => self.emit((if name == And { Ieq } else { Ine }, votes, 0)),
        }
    }

    /// A place in local memory for each wave of the group.
    fn exchange(&mut self, wave: Value) -> Result<Object<'a>> {
        let waves = self.kernel.signature.max_local_size.min(limits::LOCAL_SIZE).div_ceil(SMALLEST_WAVE);
        let ty = self.b.arena.alloc(Type { size: EXCHANGE_STRIDE * waves, align: EXCHANGE_STRIDE, ..Type::VOID });
        let data = GlobalData::uninitialised("exchange", Space::Local, ty.size, ty.align);
        let global = *self.kernel.exchange.get_or_insert_with(|| self.output.module.globals.push(data));
        let start = self.global_address(global);
        let start = self.pointer(Pointer::to(ty, Memory::Space(Space::Local), ty.align), &[start]);
        self.advance(start, wave, EXCHANGE_STRIDE)
    }

    /// Each wave writes its total, and then reads those of the waves that count for it.
    fn combine_in_group(&mut self, name: OpName, scan: Scan, x: Value) -> Result<Value> {
        let width = self.b.width(x);
        let leaves = if width == Width::B1 { Type::BOOL } else { Type::int(width) }.leaves()?;
        let total = self.combine(Scope::Wave, name, Scan::Reduce, 0, x);
        let wave = self.wave_index();
        let own = self.exchange(wave)?;
        self.store(own, &leaves, &[total])?;
        self.barrier(false);
        let (end, first) = match scan {
            Scan::Reduce => (self.wave_count(), self.constant(width, identity(name, width))),
            _ => (wave, self.combine(Scope::Wave, name, scan, 0, x)),
        };
        let [start, step] = [0, 1].map(|number| self.word(number));
        let [result] = self.repeat([start, end, step], [first], |t, wave, [so_far]| {
            let place = t.exchange(wave)?;
            let total = t.load(place, &leaves)?[0];
            Ok([t.emit((name, total, so_far))])
        })?;
        self.barrier(false);
        Ok(result)
    }

    fn broadcast_in_group(&mut self, value: Object, id: Object) -> Result<Parts> {
        let zero = self.word(0);
        let ids = [0, 1, 2].map(|axis| id.parts.get(axis).map_or(zero, |&id| self.resize(id, Width::B32, false)));
        let indices = [self.index_in_group(ids), self.local_index()];
        let is_source = self.op(Ieq, &indices);
        let place = self.exchange(zero)?;
        let leaves = value.ty.component().leaves()?;
        let mut parts = Parts::new();
        for &part in value.parts {
            self.when(is_source, |t| t.store(place, &leaves, &[part]))?;
            self.barrier(false);
            parts.append(&mut self.load(place, &leaves)?);
            self.barrier(false);
        }
        Ok(parts)
    }

    /// The work-items share the elements among them. The stride applies to the side that is in global memory.
    fn copy_together(&mut self, scope: Scope, operands: &[Object<'a>]) -> Result<Parts> {
        let [target, source, count, stride, _event] = exactly(operands)?;
        let pointer = target.ty.as_pointer()?;
        let count = count.scalar()?;
        let stride = stride.scalar()?;
        let mut element = pointer.known_pointee()?;
        // LLVM 22 casts both pointers to the type of a whole array, if one of them leads to its start.
        while let Shape::Array(elements) = element.shape {
            element = elements.ty;
        }
        let (first, step) = match scope {
            Scope::Wave => (self.b.input(Input::Lane), self.built_in(BuiltIn::SubgroupSize, 0)?),
            _ => (self.local_index(), self.group_size()),
        };
        let [first, step, stride] = [first, step, stride].map(|value| self.resize(value, self.b.width(count), false));
        let [target, source] = [self.aligned(target, element.align)?, self.aligned(source, element.align)?];
        let size = self.word(element.size);
        self.repeat([first, count, step], [], |t, index, []| {
            let spread = t.emit((Imul, index, stride));
            let (to, from) =
                if pointer.memory == Memory::Space(Space::Local) { (index, spread) } else { (spread, index) };
            let to = t.advance(target, to, element.size)?;
            let from = t.advance(source, from, element.size)?;
            t.copy(to, from, size, None).map(|()| [])
        })?;
        Ok(Parts::new())
    }
}
