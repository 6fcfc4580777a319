//! Parses instructions and constant expressions, and works out the types of their results.

use smallvec::{SmallVec, smallvec};

use super::super::syntax::{Access, Flags, Opcode, Ordering, Update};
use super::*;
use crate::ir::{self, OpName};

type Operands<'a> = SmallVec<[Operand<'a>; 4]>;

/// An opcode, the type of its result, and its operands.
type Operation<'a> = (Opcode<'a>, Type<'a>, Operands<'a>);

/// By LLVM's numbers for them, which start at 0 for floats and at 32 for integers.
pub const FLOAT_PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];
const INTEGER_PREDICATES: [&str; 10] = ["eq", "ne", "ugt", "uge", "ult", "ule", "sgt", "sge", "slt", "sle"];

fn binary(word: &str) -> Option<Opcode<'static>> {
    use OpName::*;
    Some(match word {
        "add" => Opcode::Integer(Iadd),
        "sub" => Opcode::Integer(Isub),
        "mul" => Opcode::Integer(Imul),
        "udiv" | "sdiv" | "urem" | "srem" | "shl" | "lshr" | "ashr" | "and" | "or" | "xor" => {
            Opcode::Integer(word.parse().ok()?)
        }
        "fadd" | "fsub" | "fmul" | "fdiv" => Opcode::Float(word.parse().ok()?),
        "frem" => Opcode::Frem,
        _ => return None,
    })
}

fn flag(word: &str) -> Option<Flags> {
    let is_spelled =
        |name: &str| name.len() == word.len() && name.bytes().map(|it| it.to_ascii_lowercase()).eq(word.bytes());
    let flag = *<Flags as bitflags::Flags>::FLAGS.iter().find(|flag| is_spelled(flag.name()))?.value();
    Some(if flag == Flags::INBOUNDS { flag | Flags::NUSW } else { flag })
}

impl<'a> Parser<'a> {
    /// Appends the instructions that the next one stands for, and skips a record of debug information.
    pub(super) fn statement(&mut self, code: &mut Vec<Instruction<'a>>) -> Result<()> {
        if self.cursor.eat_class(Class::Name(b'#')).is_some() {
            return self.cursor.skip();
        }
        let line = self.cursor.token.line;
        let name = self.cursor.eat_class(Class::Name(b'%'));
        if name.is_some() {
            self.cursor.expect("=")?;
        }
        _ = self.cursor.eat("tail") || self.cursor.eat("musttail") || self.cursor.eat("notail");
        let word = self.cursor.expect_class(Class::Word, "an instruction")?;
        let flags = self.flags()?;
        let parsed = match self.computation(word, false)? {
            Some(parsed) => parsed,
            None => self.effect(word, flags)?,
        };
        let mut instruction = self.instruction(parsed, flags, line);
        instruction.result = (name.is_some() || instruction.ty.shape != Shape::Void).then(|| self.define(name));
        let mut branch = None;
        if word == "invoke" {
            let normal = self.after("to", Self::label)?;
            self.after("unwind", Self::label)?;
            let parsed = (Opcode::Branch(self.arena.alloc([normal])), self.types.get(Shape::Void)?, smallvec![]);
            branch = Some(self.instruction(parsed, Flags::empty(), line));
        }
        instruction.attachments = self.attachments(true)?;
        code.extend([instruction].into_iter().chain(branch));
        Ok(())
    }

    /// `None` if `word` is not the opcode of one.
    pub(super) fn expression(&mut self, word: &str, line: u32) -> Result<Option<Instruction<'a>>> {
        let flags = self.flags()?;
        if !self.cursor.eat("(") {
            return Ok(None);
        }
        let Some(parsed) = self.computation(word, true)? else { refuse!("the constant `{word}` is not supported") };
        self.cursor.expect(")")?;
        Ok(Some(self.instruction(parsed, flags, line)))
    }

    fn instruction(&self, (opcode, ty, operands): Operation<'a>, flags: Flags, line: u32) -> Instruction<'a> {
        let operands = self.arena.alloc_slice_copy(&operands);
        Instruction { opcode, result: None, ty, flags, operands, attachments: Attachments::default(), line }
    }

    fn flags(&mut self) -> Result<Flags> {
        let mut flags = Flags::empty();
        while let Some(next) = flag(self.cursor.token.text).filter(|_| self.cursor.token.class == Class::Word) {
            flags |= next;
            self.cursor.take();
        }
        if self.cursor.eat("inrange") {
            self.cursor.skip()?;
        }
        Ok(flags)
    }

    /// Takes a comma, unless metadata follows it.
    fn more(&mut self) -> bool {
        self.cursor.is(",") && self.cursor.ahead().token.class != Class::Name(b'!') && self.cursor.eat(",")
    }

    fn operands(&mut self, count: usize) -> Result<Operands<'a>> {
        (0..count).map(|index| if index == 0 { self.operand() } else { self.after(",", Self::operand) }).collect()
    }

    /// Two of one type, which only a constant expression repeats.
    fn two_operands(&mut self, is_constant: bool) -> Result<Operands<'a>> {
        let first = self.operand()?;
        self.cursor.expect(",")?;
        Ok(smallvec![first, if is_constant { self.member(first.ty)? } else { self.operand_of(first.ty)? }])
    }

    fn indices(&mut self, mut ty: Type<'a>) -> Result<(&'a [u32], Type<'a>)> {
        let mut indices = Vec::new();
        while self.more() {
            let index: u32 = self.cursor.number()?;
            ty = ty.member(index.into())?.ty;
            indices.push(index);
        }
        Ok((self.arena.alloc_slice_copy(&indices), ty))
    }

    fn label(&mut self) -> Result<Local> {
        self.after("label", Self::block_name).map(|name| self.local(name))
    }

    /// The instructions whose result depends on their operands alone.
    fn computation(&mut self, word: &str, is_constant: bool) -> Result<Option<Operation<'a>>> {
        let like = |opcode, operands: Operands<'a>, model: usize| (opcode, operands[model].ty, operands);
        Ok(Some(match word {
            _ if let Some(opcode) = binary(word) => like(opcode, self.two_operands(is_constant)?, 0),
            _ if let Ok(cast) = word.parse() => {
                let operands = self.operands(1)?;
                (Opcode::Cast(cast), self.after("to", Self::ty)?, operands)
            }
            "fneg" => like(Opcode::Float(OpName::Fneg), self.operands(1)?, 0),
            "freeze" => like(Opcode::Freeze, self.operands(1)?, 0),
            "select" => like(Opcode::Select, self.operands(3)?, 1),
            "insertelement" => like(Opcode::InsertElement, self.operands(3)?, 0),
            "icmp" | "fcmp" => {
                let (names, first) =
                    if word == "icmp" { (&INTEGER_PREDICATES[..], 32) } else { (&FLOAT_PREDICATES[..], 0) };
                let Some(index) = names.iter().position(|name| self.cursor.eat(name)) else {
                    return Err(self.cursor.unexpected("a predicate"));
                };
                let operands = self.two_operands(is_constant)?;
                let boolean = self.types.get(Shape::Integer(1))?;
                (Opcode::Compare(first + index as u8), self.types.shaped_like(operands[0].ty, boolean)?, operands)
            }
            "extractelement" => {
                let operands = self.operands(2)?;
                (Opcode::ExtractElement, operands[0].ty.scalar(), operands)
            }
            "shufflevector" => {
                let operands = self.operands(3)?;
                (Opcode::ShuffleVector, self.types.shaped_like(operands[2].ty, operands[0].ty.scalar())?, operands)
            }
            "extractvalue" => {
                let operands = self.operands(1)?;
                let (indices, ty) = self.indices(operands[0].ty)?;
                (Opcode::ExtractValue(indices), ty, operands)
            }
            "insertvalue" => {
                let operands = self.operands(2)?;
                like(Opcode::InsertValue(self.indices(operands[0].ty)?.0), operands, 0)
            }
            "getelementptr" => {
                let container = self.ty()?;
                let mut operands = self.after(",", |this| this.operands(1))?;
                while self.more() {
                    operands.push(self.operand()?);
                }
                let vector = operands.iter().find(|it| it.ty.count().is_some()).unwrap_or(&operands[0]).ty;
                let ty = self.types.shaped_like(vector, operands[0].ty.scalar())?;
                (Opcode::GetElementPointer(container), ty, operands)
            }
            _ => return Ok(None),
        }))
    }

    fn effect(&mut self, word: &str, flags: Flags) -> Result<Operation<'a>> {
        let void = self.types.get(Shape::Void)?;
        let is_atomic = flags.contains(Flags::ATOMIC);
        Ok(match word {
            "load" => {
                let ty = self.ty()?;
                let operands = self.after(",", |this| this.operands(1))?;
                (Opcode::Load(self.access(ty, is_atomic)?), ty, operands)
            }
            "store" => {
                let operands = self.operands(2)?;
                (Opcode::Store(self.access(operands[0].ty, is_atomic)?), void, operands)
            }
            "atomicrmw" => {
                let name = self.cursor.expect_class(Class::Word, "an operation")?;
                let Some(update) = Update::named(name) else { refuse!("`atomicrmw {name}` is not supported") };
                let operands = self.operands(2)?;
                (Opcode::Update(update, self.access(operands[1].ty, true)?), operands[1].ty, operands)
            }
            "cmpxchg" => {
                let operands = self.operands(3)?;
                let members = self.arena.alloc([operands[1].ty, self.types.get(Shape::Integer(1))?]);
                let access = self.access(operands[1].ty, true)?;
                (Opcode::CompareExchange(access), self.types.get(Shape::Struct(members, false))?, operands)
            }
            "fence" => (Opcode::Fence(self.ordering()?), void, smallvec![]),
            "alloca" => self.alloca()?,
            "call" | "invoke" | "callbr" => self.call()?,
            "va_arg" => {
                let operands = self.operands(1)?;
                (Opcode::VariadicArgument, self.after(",", Self::ty)?, operands)
            }
            "phi" => self.phi()?,
            "landingpad" => {
                let ty = self.ty()?;
                self.cursor.eat("cleanup");
                while self.cursor.eat("catch") || self.cursor.eat("filter") {
                    self.operand()?;
                }
                (Opcode::LandingPad, ty, smallvec![])
            }
            _ => self.terminator(word).map(|(opcode, operands)| (opcode, void, operands))?,
        })
    }

    fn terminator(&mut self, word: &str) -> Result<(Opcode<'a>, Operands<'a>)> {
        let mut targets = SmallVec::<[Local; 4]>::new();
        let mut operands = match word {
            "unreachable" => return Ok((Opcode::Unreachable, smallvec![])),
            "resume" => return Ok((Opcode::Unreachable, self.operands(1)?)),
            "ret" if self.cursor.eat("void") => return Ok((Opcode::Return, smallvec![])),
            "ret" => return Ok((Opcode::Return, self.operands(1)?)),
            "br" if self.cursor.is("label") => {
                return Ok((Opcode::Branch(self.arena.alloc([self.label()?])), smallvec![]));
            }
            "br" | "switch" | "indirectbr" => self.operands(1)?,
            _ => refuse!("the instruction `{word}` is not supported"),
        };
        let ty = operands[0].ty;
        self.cursor.expect(",")?;
        if word == "indirectbr" {
            self.cursor.expect("[")?;
            let listed = self.list("]", Self::label)?;
            let Some(&first) = listed.first() else { return Ok((Opcode::Unreachable, operands)) };
            for &block in listed {
                let term = self.block_address(self.scope.name, self.scope.names[block.as_u32() as usize]);
                operands.push(Operand { ty, term });
            }
            return Ok((Opcode::Switch(self.arena.alloc_slice_copy(&[&[first], listed].concat())), operands));
        }
        targets.push(self.label()?);
        if word == "br" {
            return Ok((Opcode::Branch(self.arena.alloc([targets[0], self.after(",", Self::label)?])), operands));
        }
        self.cursor.expect("[")?;
        while !self.cursor.eat("]") {
            operands.push(self.member(ty)?);
            targets.push(self.after(",", Self::label)?);
        }
        Ok((Opcode::Switch(self.arena.alloc_slice_copy(&targets)), operands))
    }

    fn phi(&mut self) -> Result<Operation<'a>> {
        let ty = self.ty()?;
        let mut operands = Operands::new();
        let mut sources = SmallVec::<[Local; 4]>::new();
        while if sources.is_empty() { self.cursor.is("[") } else { self.more() } {
            operands.push(self.after("[", |this| this.operand_of(ty))?);
            let name = self.after(",", Self::block_name)?;
            sources.push(self.local(name));
            self.cursor.expect("]")?;
        }
        Ok((Opcode::Phi(self.arena.alloc_slice_copy(&sources)), ty, operands))
    }

    fn alloca(&mut self) -> Result<Operation<'a>> {
        let ty = self.ty()?;
        let mut align = ty.align;
        let mut space = 0;
        let mut count = Operands::new();
        while self.more() {
            match self.cursor.token.text {
                "align" => align = self.alignment()?,
                "addrspace" => space = self.address_space()?,
                _ => count = self.operands(1)?,
            }
        }
        Ok((Opcode::Alloca(ty, align), self.types.get(Shape::Pointer(space))?, count))
    }

    fn call(&mut self) -> Result<Operation<'a>> {
        self.attributes()?;
        let space = self.address_space()?;
        let ty = self.value_type()?;
        let pointer = self.types.get(Shape::Pointer(space))?;
        let mut operands: Operands = smallvec![self.operand_of(pointer)?];
        self.cursor.expect("(")?;
        let attributes = self.list(")", |this| {
            let is_metadata = this.cursor.is("metadata");
            let ty = this.ty()?;
            let attributes = this.attributes()?;
            operands.push(if is_metadata {
                Operand { ty, term: Term::Metadata(this.metadata()?) }
            } else {
                this.operand_of(ty)?
            });
            Ok(attributes)
        })?;
        self.skip_call_attributes()?;
        // The bundles of `llvm.assume` are promises, and those of convergence ask for no more than every call gets.
        if self.cursor.is("[") {
            let tag = self.cursor.ahead().token.text;
            if tag != "convergencectrl" && !matches!(operands[0].term, Term::Global("llvm.assume")) {
                refuse!("the operand bundle `{tag}` is not supported");
            }
            self.cursor.skip()?;
        }
        Ok((Opcode::Call(attributes), ty, operands))
    }

    fn access(&mut self, ty: Type<'a>, is_atomic: bool) -> Result<Access> {
        let ordering = is_atomic.then(|| self.ordering()).transpose()?;
        let natural =
            if is_atomic { ty.bits.div_ceil(8).next_power_of_two().min(ir::MOST_ALIGNMENT) } else { ty.align };
        Ok(Access { align: if self.more() { self.alignment()? } else { natural }, ordering })
    }

    /// Of the two orderings that `cmpxchg` has, it gives what either asks for.
    fn ordering(&mut self) -> Result<Ordering> {
        let name = if self.cursor.eat("syncscope") { self.in_brackets(|this| this.string("a scope"))? } else { "" };
        let scope = match name.trim_end_matches("one-as").trim_end_matches('-') {
            "singlethread" | "wavefront" => ir::Scope::Wave,
            "workgroup" => ir::Scope::Group,
            "cluster" | "agent" => ir::Scope::Device,
            "" => ir::Scope::System,
            _ => refuse!("the scope `{name}` is not supported"),
        };
        let mut ordering = Ordering { scope, acquire: false, release: false, one_space: name.ends_with("one-as") };
        let start = self.cursor.token.start;
        while let word @ ("unordered" | "monotonic" | "acquire" | "release" | "acq_rel" | "seq_cst") =
            self.cursor.token.text
            && self.cursor.eat(word)
        {
            ordering.acquire |= matches!(word, "acquire" | "acq_rel" | "seq_cst");
            ordering.release |= matches!(word, "release" | "acq_rel" | "seq_cst");
        }
        if self.cursor.token.start == start { Err(self.cursor.unexpected("an ordering")) } else { Ok(ordering) }
    }
}
