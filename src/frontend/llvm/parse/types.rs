//! Parses types.

use super::*;

impl<'a> Parser<'a> {
    pub(super) fn ty(&mut self) -> Result<Type<'a>> {
        let before = self.cursor;
        let token = self.cursor.take();
        let shape = match (token.class, token.text) {
            (Class::Word, "void" | "token" | "metadata" | "label" | "opaque") => Shape::Void,
            (Class::Word, "ptr") => Shape::Pointer(self.address_space()?),
            (Class::Word, "target") => refuse!("the type `target(...)` is not supported"),
            (Class::Word, word) if let Some(Ok(bits)) = word.strip_prefix('i').map(str::parse) => Shape::Integer(bits),
            (Class::Word, word) if let Ok(format) = word.parse() => Shape::Float(format),
            (Class::Name(b'%'), name) => return self.named_type(name),
            (Class::Sign, "{") => Shape::Struct(self.nested(|this| this.list("}", Self::ty))?, false),
            (Class::Sign, "<") if self.cursor.eat("{") => {
                let members = self.nested(|this| this.list("}", Self::ty))?;
                self.cursor.expect(">")?;
                Shape::Struct(members, true)
            }
            (Class::Sign, "<") if self.cursor.is("vscale") => refuse!("scalable vectors are not supported"),
            (Class::Sign, "<") => self.sequence(">").map(|(element, count)| Shape::Vector(element, count))?,
            (Class::Sign, "[") => self.sequence("]").map(|(element, count)| Shape::Array(element, count))?,
            _ => return Err(before.unexpected("a type")),
        };
        if self.cursor.is("*") || self.cursor.is("addrspace") && self.cursor.ahead().ahead().ahead().ahead().is("*") {
            refuse!("typed pointers are not supported: `opt -S` turns them into `ptr`");
        }
        self.types.get(shape)
    }

    fn sequence<N: std::str::FromStr>(&mut self, closer: &str) -> Result<(Type<'a>, N)> {
        let count = self.cursor.number()?;
        let element = self.after("x", |this| this.nested(Self::ty))?;
        self.cursor.expect(closer)?;
        Ok((element, count))
    }

    fn named_type(&mut self, name: &'a str) -> Result<Type<'a>> {
        if let Some(&ty) = self.parsed.types.get(name) {
            return Ok(ty);
        }
        let ty = self.item(b'%', name, |this| {
            this.cursor.expect("type")?;
            // A struct counts its own depth. A mere other name must too, as it may lead back here.
            if this.cursor.token.class == Class::Name(b'%') { this.nested(Self::ty) } else { this.ty() }
        })?;
        self.parsed.types.insert(name, ty);
        Ok(ty)
    }

    /// 0 where none is given.
    pub(super) fn address_space(&mut self) -> Result<u32> {
        if self.cursor.eat("addrspace") { self.in_brackets(|this| this.cursor.number()) } else { Ok(0) }
    }
}
