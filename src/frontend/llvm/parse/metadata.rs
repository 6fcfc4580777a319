//! Parses metadata, and looks into it.

use super::*;

impl<'a> Parser<'a> {
    pub(super) fn metadata(&mut self) -> Result<Metadata<'a>> {
        self.cursor.eat("distinct");
        let token = self.cursor.token;
        Ok(match token.class {
            Class::Name(b'!') if self.cursor.ahead().is("(") => {
                self.cursor = self.cursor.ahead().ahead();
                Metadata::Node(self.nested(|this| this.list(")", Self::field))?)
            }
            Class::Name(b'!') => Metadata::Reference(self.cursor.take().text),
            _ if self.cursor.eat("!") => match self.cursor.eat("{") {
                true => Metadata::Node(self.nested(|this| this.list("}", |this| Ok(("", this.metadata()?))))?),
                false => Metadata::Text(self.cursor.expect_class(Class::String, "`{` or a string")?),
            },
            _ if self.cursor.eat("null") => Metadata::Node(&[]),
            _ => {
                let operand = self.operand()?;
                Metadata::Value(self.arena.alloc(operand))
            }
        })
    }

    /// One of a specialised node's, such as `line: 7`. Only its first token is kept, unless it is a node.
    fn field(&mut self) -> Result<(&'a str, Metadata<'a>)> {
        let key = self.cursor.eat_class(Class::Label).unwrap_or_default();
        let is_node = self.cursor.token.class == Class::Name(b'!');
        let value = if is_node { self.metadata()? } else { Metadata::Text(self.cursor.token.text) };
        while !self.cursor.is(",") && !self.cursor.is(")") {
            self.cursor.skip()?;
        }
        Ok((key, value))
    }

    /// Each follows a comma after an instruction, and nothing after a function's header.
    pub(super) fn attachments(&mut self, has_commas: bool) -> Result<Attachments<'a>> {
        let mut all = smallvec::SmallVec::<[_; 4]>::new();
        while if has_commas { self.cursor.eat(",") } else { self.cursor.token.class == Class::Name(b'!') } {
            let kind = self.cursor.expect_class(Class::Name(b'!'), "metadata")?;
            all.push((kind, self.metadata()?));
        }
        Ok(Attachments(self.arena.alloc_slice_copy(&all)))
    }

    /// The fields of a node. Anything else has none.
    pub fn fields(&mut self, metadata: Metadata<'a>) -> Result<&'a [(&'a str, Metadata<'a>)]> {
        let metadata = match metadata {
            Metadata::Reference(name) if let Some(&node) = self.parsed.nodes.get(name) => node,
            Metadata::Reference(name) => {
                let node = self.item(b'!', name, Self::metadata)?;
                self.parsed.nodes.insert(name, node);
                node
            }
            _ => metadata,
        };
        Ok(if let Metadata::Node(fields) = metadata { fields } else { &[] })
    }

    /// The items of a tuple, or none if it is missing.
    pub fn tuple(&mut self, metadata: Option<Metadata<'a>>) -> Result<impl Iterator<Item = Metadata<'a>> + use<'a>> {
        let fields = metadata.map_or(Ok(&[][..]), |metadata| self.fields(metadata))?;
        self.expansion.add(fields.len() / 16)?;
        Ok(fields.iter().map(|&(_, item)| item))
    }

    /// The tuple of a name such as `!llvm.printf.fmts`, if the module has it.
    pub fn named_metadata(&self, name: &'a str) -> Option<Metadata<'a>> {
        self.items.contains_key(&(b'!', name)).then_some(Metadata::Reference(name))
    }

    pub fn field_of(&mut self, node: Option<Metadata<'a>>, key: &str) -> Result<Option<Metadata<'a>>> {
        node.map_or(Ok(None), |node| Ok(Attachments(self.fields(node)?).get(key)))
    }
}

impl<'a> Metadata<'a> {
    pub fn text(self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn value(self) -> Option<Operand<'a>> {
        if let Self::Value(&operand) = self { Some(operand) } else { None }
    }

    pub fn number(self) -> Option<u64> {
        self.value()?.number()
    }
}
