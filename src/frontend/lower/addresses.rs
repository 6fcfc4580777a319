//! Address arithmetic, and casts of pointers.

use spirv::MemorySemantics;

use super::*;

/// The alignment that is left after a step of `bytes`, or of any multiple of it.
pub fn align_after(align: u32, bytes: u64) -> u32 {
    1 << (bytes | u64::from(align)).trailing_zeros()
}

/// A pointer on its way through an access chain. Constant steps are summed, and added last.
pub struct Walk<'a> {
    pub pointer: Pointer<'a>,
    parts: SmallVec<[Value; 5]>,
    constant: u64,
    pub no_wrap: Permissions,
}

impl<'a> Walk<'a> {
    /// A walk that stays within its object. One that only goes `forwards` starts from a part's container.
    pub fn new(base: Object<'a>, forwards: bool) -> Result<Self> {
        let pointer = base.ty.as_pointer()?;
        // Addresses lie far below the sign bit. An offset into a buffer wraps only if the access is out of range.
        let no_wrap = match pointer.memory {
            Memory::Space(Space::Buffer) if forwards => Permissions::NUW,
            Memory::Space(Space::Buffer) => Permissions::empty(),
            _ if forwards => Permissions::NO_WRAP,
            _ => Permissions::NSW,
        };
        Ok(Self { pointer, parts: base.parts.into(), constant: 0, no_wrap })
    }

    pub fn skip(&mut self, bytes: u64) {
        self.constant = self.constant.wrapping_add(bytes);
    }
}

impl<'a> Lowering<'_, 'a> {
    pub fn global_address(&mut self, global: Global) -> Value {
        let width = self.output.module.globals[global].space.pointer();
        self.in_prologue(|t| t.b.value(Kind::GlobalAddress(global), &[], width))
    }

    pub fn step(&mut self, walk: &mut Walk, index: Value, stride: u32) {
        if let Some(bits) = self.known[index] {
            return walk.skip((self.b.width(index).signed(bits) as u64).wrapping_mul(stride.into()));
        }
        let width = walk.pointer.memory.width();
        let last = walk.parts.len() - 1;
        let mut offset = self.resize(index, width, true);
        if stride != 1 {
            let stride = self.constant(width, stride.into());
            offset = self.op_permitting(Imul, walk.no_wrap, &[offset, stride]);
        }
        walk.parts[last] = match self.known[walk.parts[last]] {
            Some(0) => offset,
            _ => self.op_permitting(Iadd, walk.no_wrap, &[walk.parts[last], offset]),
        };
        walk.pointer.align = align_after(walk.pointer.align, stride.into());
    }

    /// The operands of an access at the place that the walk has reached.
    pub fn address(&mut self, walk: Walk) -> SmallVec<[Value; 5]> {
        let Walk { mut parts, constant, no_wrap, .. } = walk;
        let last = parts.last_mut().expect("a pointer has a value");
        *last = match self.known[*last] {
            _ if constant == 0 => *last,
            Some(start) => self.like(*last, start.wrapping_add(constant)),
            None => {
                let offset = self.like(*last, constant);
                self.op_permitting(Iadd, no_wrap, &[*last, offset])
            }
        };
        parts
    }

    pub fn arrive(&mut self, walk: Walk<'a>) -> Object<'a> {
        let pointer = Pointer { align: align_after(walk.pointer.align, walk.constant), ..walk.pointer };
        let parts = self.address(walk);
        self.pointer(pointer, &parts)
    }

    pub fn pointer(&self, pointer: Pointer<'a>, parts: &[Value]) -> Object<'a> {
        self.object(self.b.arena.alloc(Type::pointer(pointer)), parts)
    }

    /// The pointer `index` steps of `stride` bytes further on.
    pub fn advance(&mut self, base: Object<'a>, index: Value, stride: u32) -> Result<Object<'a>> {
        let mut walk = Walk::new(base, false)?;
        self.step(&mut walk, index, stride);
        Ok(self.arrive(walk))
    }

    pub fn on_generic_pointer(&mut self, op: Op, ty: &'a Type<'a>, operands: &[Object<'a>]) -> Result<Option<Parts>> {
        let value = match (op, operands) {
            (Op::GenericCastToPtrExplicit, &[object, ..]) => {
                let to = ty.as_pointer()?;
                let null = if let Memory::Space(space) = to.memory { self.kernel.signature.null(space) } else { 0 };
                let cast = self.cast(op, object, to)?.scalar()?;
                let inside = self.leads_into(object.scalar()?, to.memory);
                self.emit((Select, inside, cast, null))
            }
            (Op::GenericPtrMemSemantics, &[object]) => {
                let local = self.leads_into(object.scalar()?, Memory::Space(Space::Local));
                let [group, device] = [MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY];
                self.emit((Select, local, group.bits(), device.bits()))
            }
            _ => return Ok(None),
        };
        Ok(Some(smallvec![value]))
    }

    pub fn cast(&mut self, op: Op, object: Object<'a>, to: Pointer<'a>) -> Result<Object<'a>> {
        use Space::*;
        let from = object.ty.as_pointer()?;
        let mut pointer = Pointer { pointee: to.pointee, stride: to.stride, ..from };
        let (Memory::Space(have), Memory::Space(want)) = (from.memory, to.memory) else {
            return Ok(self.pointer(pointer, object.parts));
        };
        let address = match (have, want) {
            _ if have == want || (op == Op::Bitcast && have == Constant) => {
                return Ok(self.pointer(pointer, object.parts));
            }
            (Local | Private, Generic) => self.b.value(Kind::ToGeneric(have), object.parts, Width::B64),
            (Generic, Local | Private) => self.b.value(Kind::FromGeneric(want), object.parts, Width::B32),
            (Global | Constant | Generic, Global | Constant | Generic) => object.scalar()?,
            _ => refuse!("a pointer cannot be cast from {} to {} memory", <&str>::from(have), <&str>::from(want)),
        };
        pointer.memory = to.memory;
        Ok(self.pointer(pointer, &[address]))
    }

    pub fn leads_into(&mut self, generic: Value, memory: Memory) -> Value {
        let high = self.emit((Hi, generic));
        let [local, private] =
            [Space::Local, Space::Private].map(|space| self.emit((Ieq, high, Input::Aperture(space))));
        match memory {
            Memory::Space(Space::Local) => local,
            Memory::Space(Space::Private) => private,
            _ => self.emit((Not, (Or, local, private))),
        }
    }
}
