//! The built-in variables that tell a work-item where it is.

use super::*;

impl Lowering<'_, '_> {
    /// A component of a built-in variable. Past the third dimension, an id is 0 and a size is 1.
    pub fn built_in_at(&mut self, name: BuiltIn, component: Value, width: Width) -> Result<Value> {
        let read = |t: &mut Self, axis| t.built_in(name, axis).map(|value| t.resize(value, width, false));
        if let Some(axis) = self.known[component] {
            return read(self, axis.min(3) as u8);
        }
        let values = (0..4).map(|axis| read(self, axis)).collect::<Result<Parts>>()?;
        self.pick(&values, component)
    }

    pub fn built_in(&mut self, name: BuiltIn, axis: u8) -> Result<Value> {
        use BuiltIn::*;
        if let Some(value) = self.stage_built_in(name, axis)? {
            return Ok(value);
        }
        if let Some(size) = self.kernel.modes.narrow_group
            && let Some(value) = self.narrow_built_in(name, size)?
        {
            return Ok(value);
        }
        Ok(match name {
            WorkgroupSize | EnqueuedWorkgroupSize | NumWorkgroups | GlobalSize if axis > 2 => self.word(1),
            LocalInvocationId | WorkgroupId | GlobalInvocationId | GlobalOffset if axis > 2 => self.word(0),
            WorkgroupSize => self.local_size(axis),
            EnqueuedWorkgroupSize => self.whole_size(axis),
            NumWorkgroups => match self.remainder(axis) {
                Some(rest) => self.emit((Iadd, Input::GroupCount(axis), (Umin, rest, 1))),
                None => self.b.input(Input::GroupCount(axis)),
            },
            NumEnqueuedSubgroups if self.kernel.signature.is_enqueued => {
                let [x, y, z] = [0, 1, 2].map(|axis| self.whole_size(axis));
                self.emit((Udiv, (Iadd, (Imul, (Imul, x, y), z), (Isub, Input::WaveSize, 1)), Input::WaveSize))
            }
            GlobalSize => self.global_size(axis),
            LocalInvocationId => self.local_id(axis),
            WorkgroupId => self.b.input(Input::GroupId(axis)),
            GlobalOffset => self.b.input(Input::GlobalOffset(axis)),
            GlobalInvocationId if self.api() == Api::Vulkan => self.grid_id(axis),
            GlobalInvocationId => {
                let id = self.grid_id(axis);
                let terms = [self.resize(id, Width::B64, false), self.b.input(Input::GlobalOffset(axis))];
                self.op_permitting(Iadd, Permissions::NUW, &terms)
            }
            LocalInvocationIndex => self.local_index(),
            GlobalLinearId => {
                let ids = [0, 1, 2].map(|axis| self.grid_id(axis));
                let sizes = [0, 1, 2].map(|axis| self.global_size(axis));
                let [ids, sizes] = [ids, sizes].map(|values| values.map(|value| self.resize(value, Width::B64, false)));
                self.linear(ids, sizes)
            }
            WorkDim => self.b.input(Input::Dimensions),
            DeviceIndex => self.word(0),
            SubgroupLocalInvocationId => self.b.input(Input::Lane),
            SubgroupId => self.wave_index(),
            NumSubgroups | NumEnqueuedSubgroups => self.wave_count(),
            SubgroupSize if self.api() == Api::Vulkan => self.b.input(Input::WaveSize),
            SubgroupMaxSize => {
                let sizes = [self.b.input(Input::WaveSize), self.group_size()];
                self.op(Umin, &sizes)
            }
            SubgroupSize => {
                let wave = self.wave_index();
                let size = self.b.input(Input::WaveSize);
                let group = self.group_size();
                self.emit((Umin, (Isub, group, (Imul, wave, size)), size))
            }
            SubgroupEqMask | SubgroupGeMask | SubgroupGtMask | SubgroupLeMask | SubgroupLtMask => match axis {
                0 | 1 => {
                    let mask = self.lane_mask(name);
                    self.emit((if axis == 0 { Lo } else { Hi }, mask))
                }
                _ => self.word(0),
            },
            _ => refuse!("the built-in variable {name:?} is not supported"),
        })
    }

    /// The extent of a last group that is smaller than the others, in an enqueued kernel. No other has one here.
    fn remainder(&mut self, axis: u8) -> Option<Value> {
        self.kernel.signature.is_enqueued.then(|| {
            let offset = self.kernel.signature.hidden_offset() + ir::hidden::REMAINDER.offset_of(axis);
            let rest = self.b.value(Kind::Argument(offset), &[], Width::B16);
            self.resize(rest, Width::B32, false)
        })
    }

    fn local_size(&mut self, axis: u8) -> Value {
        let whole = self.whole_size(axis);
        let is_whole = (Ult, Input::GroupId(axis), Input::GroupCount(axis));
        self.remainder(axis).map_or(whole, |rest| self.emit((Select, is_whole, whole, rest)))
    }

    fn whole_size(&mut self, axis: u8) -> Value {
        match self.kernel.modes.local_size {
            Some(size) => self.word(size[usize::from(axis)]),
            None => self.b.input(Input::LocalSize(axis)),
        }
    }

    fn local_id(&mut self, axis: u8) -> Value {
        match self.kernel.modes.local_size {
            Some(size) if size[usize::from(axis)] == 1 => self.word(0),
            _ => self.b.input(Input::LocalId(axis)),
        }
    }

    /// `x * y + z`. A dispatch counts its work-items in 32 bits in each dimension, so none of these wraps.
    fn scale_and_add(&mut self, x: Value, y: Value, z: Value) -> Value {
        let product = match (self.known[x], self.known[y]) {
            (Some(0), _) => return z,
            (_, Some(1)) => x,
            _ => self.op_permitting(Imul, Permissions::NUW, &[x, y]),
        };
        if self.known[z] == Some(0) { product } else { self.op_permitting(Iadd, Permissions::NUW, &[product, z]) }
    }

    fn grid_id(&mut self, axis: u8) -> Value {
        let group = self.b.input(Input::GroupId(axis));
        let size = self.whole_size(axis);
        let local = self.local_id(axis);
        self.scale_and_add(group, size, local)
    }

    fn global_size(&mut self, axis: u8) -> Value {
        let count = self.b.input(Input::GroupCount(axis));
        let size = self.whole_size(axis);
        let rest = self.remainder(axis).unwrap_or_else(|| self.word(0));
        self.scale_and_add(count, size, rest)
    }

    fn linear(&mut self, [x, y, z]: [Value; 3], sizes: [Value; 3]) -> Value {
        let row = self.scale_and_add(z, sizes[1], y);
        self.scale_and_add(row, sizes[0], x)
    }

    pub fn index_in_group(&mut self, ids: [Value; 3]) -> Value {
        let sizes = [0, 1, 2].map(|axis| self.local_size(axis));
        self.linear(ids, sizes)
    }

    pub fn local_index(&mut self) -> Value {
        let ids = [0, 1, 2].map(|axis| self.local_id(axis));
        self.index_in_group(ids)
    }

    pub fn group_size(&mut self) -> Value {
        if let Some(size) = self.kernel.modes.local_size {
            return self.word(size.iter().product());
        }
        let [x, y, z] = [0, 1, 2].map(|axis| self.local_size(axis));
        let zero = self.word(0);
        let plane = self.scale_and_add(x, y, zero);
        self.scale_and_add(plane, z, zero)
    }

    /// The hardware fills a group's waves in the order of the local indices.
    pub fn wave_index(&mut self) -> Value {
        let index = self.local_index();
        let terms = [self.first_lane(index), self.b.input(Input::WaveSize)];
        self.op(Udiv, &terms)
    }

    pub fn wave_count(&mut self) -> Value {
        let group = self.group_size();
        let wave = self.b.input(Input::WaveSize);
        let spare = self.emit((Isub, wave, 1));
        let padded = self.op_permitting(Iadd, Permissions::NO_WRAP, &[group, spare]);
        self.emit((Udiv, padded, wave))
    }

    /// 64 bits, with one set for each lane that a wave has.
    pub fn all_lanes(&mut self) -> Value {
        self.emit((Lshr, u64::MAX, (Width::B64, (Isub, 64, Input::WaveSize))))
    }

    /// The lanes that stand in a relation to this one.
    pub fn lane_mask(&mut self, name: BuiltIn) -> Value {
        let from = match name {
            BuiltIn::SubgroupEqMask => 1,
            BuiltIn::SubgroupGeMask | BuiltIn::SubgroupLtMask => u64::MAX,
            _ => u64::MAX << 1,
        };
        let mut mask = self.emit((Shl, from, (Width::B64, Input::Lane)));
        if matches!(name, BuiltIn::SubgroupLtMask | BuiltIn::SubgroupLeMask) {
            mask = self.emit((Not, mask));
        }
        let all = self.all_lanes();
        self.emit((And, mask, all))
    }
}
