//! Calls of OpenCL C's built-in functions, and of ROCm's. Their values change to the types that the shared lowering takes.

use super::*;
use crate::frontend::lower::handles::{Handle, Image};
use crate::frontend::lower::{Objects, named};
use crate::ir::{Api, Dimension, SAMPLER_WORDS};

/// The image that a mangled name says its first parameter is.
fn image_in(name: &str) -> Result<Option<Image>> {
    let Some((_, rest)) = name.split_once("ocl_image") else { return Ok(None) };
    if rest.contains("_msaa") {
        refuse!("multisampled images are not supported");
    }
    let kinds = [
        ("1d_array", Dimension::D1Array),
        ("1d_buffer", Dimension::Texels),
        ("2d_array", Dimension::D2Array),
        ("1d", Dimension::D1),
        ("2d", Dimension::D2),
        ("3d", Dimension::D3),
    ];
    let (_, dimension) = kinds.into_iter().find(|(kind, _)| rest.starts_with(kind)).ok_or_else(misfit)?;
    let read_only = rest.contains("_ro");
    Ok(Some(Image {
        dimension,
        channels: 4,
        indirect: true,
        read_only,
        volatile: false,
        float: false,
        is_layered: false,
    }))
}

impl<'a> Translator<'_, '_, 'a> {
    pub(super) fn built_in_function(&mut self, name: &'a str, ty: Type<'a>, arguments: &[Typed<'a>]) -> Result<Parts> {
        let mut objects = arguments.iter().map(|&argument| self.lowered(argument)).collect::<Result<Objects>>()?;
        if named::is_printf(name) {
            return self.print(&objects);
        }
        if named::is_rocm(name) {
            let result = self.lowered_type(ty)?;
            return self.call_rocm(name, result, &objects);
        }
        if let ("__printf_alloc", &[size]) = (name, arguments) {
            let size = self.index(size, Width::B32, false)?;
            let (fits, place) = self.reserve_printed(size)?;
            return Ok(smallvec![self.emit((Select, fits, place.scalar()?, 0))]);
        }
        if let (Some(image), [first, rest @ ..]) = (image_in(name)?, &mut objects[..]) {
            let handle = Handle { image: Some(image), ..Handle::default() };
            *first = self.handle(handle, &[self.address_in(*first)?]);
            if let Some(sampler) = rest.first_mut().filter(|_| name.contains("ocl_sampler")) {
                let words = self.sampler_at(self.address_in(*sampler)?);
                *sampler = self.handle(Handle { has_sampler: true, ..Handle::default() }, &words);
            }
        }
        self.kernel.assume_whole_groups();
        // Only `sqrt` can be asked to round correctly, which its call then shows.
        if !name.starts_with("_Z4sqrt") && !self.reader.options.exact_division {
            self.b.permissions |= Permissions::INEXACT;
        }
        let result = self.lowered_type(ty)?;
        let parts = self.call_by_name(name, result, &objects)?;
        if name == "__translate_sampler_initializer" {
            let words: Vec<u32> = parts.iter().filter_map(|&word| self.known[word]).map(|word| word as u32).collect();
            let global = self.reader.constant_sampler(exactly(&words)?, &mut self.lowering.output.module);
            let address = self.global_address(global);
            self.addresses.insert(address, (global, 0));
            return Ok(smallvec![address]);
        }
        // A copy has finished when it is issued, so its event holds nothing.
        Ok(if parts.is_empty() { self.zero(ty)? } else { parts })
    }

    fn handle(&self, handle: Handle, parts: &[Value]) -> Object<'a> {
        self.object(self.b.arena.alloc(handle.ty()), parts)
    }

    fn address_in(&self, pointer: Object) -> Result<Value> {
        let address = pointer.scalar()?;
        fits(self.b.width(address) == Width::B64).map(|()| address)
    }

    /// The bytes from a pointer on, if it is known to lead into a constant.
    fn constant_bytes(&self, pointer: Value) -> Option<&'a [u8]> {
        let &(global, start) = self.addresses.get(&pointer)?;
        let data = &self.output.module.globals[global];
        let start = usize::try_from(start).ok().filter(|_| data.space == Space::Constant)?;
        Some(data.bytes.get(start..).unwrap_or_default())
    }

    fn sampler_at(&mut self, address: Value) -> Parts {
        match self.constant_bytes(address).and_then(|bytes| bytes.as_chunks().0.get(..SAMPLER_WORDS)) {
            Some(words) => words.iter().map(|&word| self.word(u32::from_le_bytes(word))).collect(),
            None => self.descriptor_at(address, SAMPLER_WORDS).into(),
        }
    }

    fn print(&mut self, arguments: &[Object<'a>]) -> Result<Parts> {
        self.reader.initialise_variables(self.lowering.output)?;
        let values = arguments.iter().filter_map(|argument| argument.scalar().ok());
        let literals: Map<Value, &[u8]> =
            values.filter_map(|value| Some((value, self.constant_bytes(value)?))).collect();
        self.printf(arguments, |_, pointer| Ok(literals.get(&pointer).map(|bytes| bytes.to_vec())))
    }

    fn lowered(&mut self, value: Typed<'a>) -> Result<Object<'a>> {
        match value.ty.shape {
            Shape::Pointer(_) if value.ty.parts == 1 => self.place(value, 1),
            _ => Ok(Object { ty: self.lowered_type(value.ty)?, parts: value.parts }),
        }
    }

    fn lowered_type(&self, ty: Type<'a>) -> Result<&'a lower::Type<'a>> {
        let width = Width::from_bits(ty.bits);
        Ok(self.b.arena.alloc(match (ty.shape, width) {
            (Shape::Void, _) => lower::Type::VOID,
            (Shape::Integer(1), _) => lower::Type::BOOL,
            (Shape::Integer(_), Some(width)) => lower::Type::int(width),
            (Shape::Float(format), Some(width)) if format != Format::Bfloat => {
                lower::Type::scalar(lower::Shape::Float(width), width.bytes())
            }
            (Shape::Vector(element, length), _) => {
                lower::Type::vector(Api::OpenCl, self.lowered_type(element)?, length)?
            }
            (Shape::Pointer(number), Some(_)) => {
                let space = super::memory::space_of(number)?;
                lower::Type::pointer(Pointer::to(&lower::Type::VOID, Memory::Space(space), 1))
            }
            _ => refuse!("{}", named::UNDEFINED),
        }))
    }
}
