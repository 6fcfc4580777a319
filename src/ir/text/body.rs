//! Parses a function's body.

use std::str::FromStr;

use smallvec::{SmallVec, smallvec};

use super::INPUTS;
use super::items::{Header, Parser, extent, parameters};
use super::tokens::{Class, Cursor, Key, Token, integer};
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::ir::validate::{Site, access_operands};
use crate::ir::*;
use crate::{Error, Result};

struct Body<'p, 't, 'a> {
    parser: &'p mut Parser<'t, 'a>,
    cursor: Cursor<'t>,
    id: FunctionId,
    names: Names<'t>,
    /// The last operand of each store, with the width that the opcode gives it.
    stored: Vec<(Token<'t>, Value, Width)>,
    /// The kernel's arguments that have a name of their own.
    arguments: Map<String, Option<Argument>>,
    /// `None` after a terminator.
    block: Option<Block>,
}

#[derive(Default)]
struct Names<'t> {
    values: Map<Key<'t>, Value>,
    blocks: Map<&'t str, Block>,
    slots: Map<Key<'t>, Slot>,
}

pub(super) fn parse<'t>(parser: &mut Parser<'t, '_>, header: &Header<'t>) -> Result<()> {
    let mut arguments = Map::default();
    for argument in header.kernel.iter().flat_map(|&index| &parser.module.kernels[index].signature.arguments) {
        arguments.entry(argument.name.clone()).and_modify(|first| *first = None).or_insert(Some(argument.clone()));
    }
    let names = Names::default();
    let Header { id, body: cursor, .. } = *header;
    let mut body = Body { parser, cursor, id, names, stored: Vec::new(), arguments, block: Some(Block::ENTRY) };
    for (&token, value) in header.parameters.iter().zip(body.function().blocks[Block::ENTRY].parameters.clone()) {
        cursor.define(token, "value", body.names.values.insert(cursor.key(token)?, value))?;
    }
    body.declarations()?;
    body.cursor = header.body;
    body.statements()?;
    for (token, value, wanted) in std::mem::take(&mut body.stored) {
        let width = body.function().widths[value];
        if width != wanted {
            return Err(cursor.error(token, format_args!("this has {width} bits, and must have {wanted}")));
        }
    }
    Ok(())
}

/// Whether the line at the cursor starts a block.
fn at_label(mut cursor: Cursor) -> bool {
    let class = cursor.take().class;
    class == Class::Word && matches!(cursor.peek().text, ":" | "(" | "unroll" | "no_unroll")
}

impl<'t, 'a> Body<'_, 't, 'a> {
    fn function(&mut self) -> &mut Function<'a> {
        &mut self.parser.module.functions[self.id]
    }

    /// Finds every block, slot and defined name, so that each can be used before the line that defines it.
    fn declarations(&mut self) -> Result<()> {
        let mut first = true;
        loop {
            self.cursor.skip_blank_lines();
            if self.cursor.peek().text == "}" {
                return Ok(());
            } else if self.cursor.eat("slot") {
                let token = self.cursor.expect_class(Class::Name('$'), "a name that starts with `$`")?;
                let data = extent(&mut self.cursor)?;
                let slot = self.function().slots.push(data);
                self.cursor.define(token, "slot", self.names.slots.insert(self.cursor.key(token)?, slot))?;
                self.cursor.expect_line_end()?;
                continue;
            } else if at_label(self.cursor) {
                self.label(std::mem::take(&mut first))?;
                continue;
            }
            first = false;
            while self.cursor.peek().class == Class::Name('%') {
                let token = self.cursor.take();
                self.declare(token, Width::B1)?;
                self.cursor.eat(",");
            }
            while !self.cursor.at_line_end() {
                if self.cursor.peek().text == "(" {
                    self.cursor.list(|cursor| Ok(cursor.take()))?;
                } else {
                    self.cursor.take();
                }
            }
        }
    }

    fn label(&mut self, entry: bool) -> Result<()> {
        let name = self.cursor.take();
        let parameters = parameters(&mut self.cursor)?;
        if entry && !parameters.is_empty() {
            return Err(self.cursor.error(name, "the entry block has no parameters of its own"));
        }
        let block = if entry { Block::ENTRY } else { self.function().blocks.push(BlockData::default()) };
        self.cursor.define(name, "block", self.names.blocks.insert(name.text, block))?;
        for (token, width) in parameters {
            let value = self.declare(token, width)?;
            self.function().blocks[block].parameters.push(value);
        }
        if let Some(times) = self.cursor.option("unroll_by")? {
            self.function().blocks[block].unroll = Unroll::Times(times);
        }
        for (word, unroll) in [("unroll", Unroll::Always), ("no_unroll", Unroll::Never)] {
            if self.cursor.eat(word) {
                self.function().blocks[block].unroll = unroll;
            }
        }
        self.cursor.expect(":")
    }

    fn declare(&mut self, token: Token<'t>, width: Width) -> Result<Value> {
        let value = self.function().widths.push(width);
        self.cursor.define(token, "value", self.names.values.insert(self.cursor.key(token)?, value)).map(|()| value)
    }

    fn statements(&mut self) -> Result<()> {
        loop {
            self.cursor.skip_blank_lines();
            let token = self.cursor.peek();
            if token.text == "slot" {
                while !self.cursor.at_line_end() {
                    self.cursor.take();
                }
            } else if token.text == "}" || at_label(self.cursor) {
                let next = self.names.blocks.get(token.text).copied();
                if self.block.is_some() && next != Some(Block::ENTRY) {
                    let wanted = "`jump`, `branch`, `return` or `unreachable` to end the block";
                    return Err(self.cursor.unexpected(token, wanted));
                } else if next.is_none() {
                    return Ok(());
                }
                self.block = next;
                self.cursor.take();
                parameters(&mut self.cursor)?;
                while self.cursor.take().text != ":" {}
            } else if let Some(block) = self.block {
                self.statement(block)?;
                self.cursor.expect_line_end()?;
            } else {
                return Err(self.cursor.unexpected(token, "a label, since the block before has ended"));
            }
        }
    }

    fn statement(&mut self, block: Block) -> Result<()> {
        let token = self.cursor.peek();
        let terminator = if self.cursor.eat("jump") {
            Terminator::Jump(self.edge()?)
        } else if self.cursor.eat("branch") {
            let condition = self.cursor.take();
            let condition = self.operands(&[condition], &[Width::B1])?[0];
            let mut edge = || self.cursor.expect(",").and_then(|()| self.edge());
            Terminator::Branch(condition, [edge()?, edge()?])
        } else if self.cursor.eat("return") {
            let tokens = self.operand_tokens();
            let widths = self.function().returns.clone();
            Terminator::Return(self.operands(&tokens, &widths)?)
        } else if self.cursor.eat("unreachable") {
            Terminator::Unreachable
        } else {
            return self.inst();
        };
        self.note_site(token);
        self.function().blocks[block].terminator = terminator;
        self.block = None;
        Ok(())
    }

    fn edge(&mut self) -> Result<Edge<'a>> {
        let token = self.cursor.expect_class(Class::Word, "the name of a block")?;
        let to =
            *self.names.blocks.get(token.text).ok_or_else(|| self.cursor.error(token, "no block has this name"))?;
        Ok(Edge { to, arguments: self.arguments_for(self.id, to)? })
    }

    /// The values in parentheses that an edge or a call gives to a block's parameters.
    fn arguments_for(&mut self, id: FunctionId, block: Block) -> Result<&'a [Value]> {
        let tokens = self.cursor.list(|cursor| Ok(cursor.take()))?;
        let function = &self.parser.module.functions[id];
        let widths: Widths = function.blocks[block].parameters.iter().map(|&value| function.widths[value]).collect();
        self.operands(&tokens, &widths)
    }

    fn inst(&mut self) -> Result<()> {
        let mut results = SmallVec::<[Value; 4]>::new();
        while self.cursor.peek().class == Class::Name('%') {
            let token = self.cursor.take();
            results.push(self.names.values[&self.cursor.key(token)?]);
            if !self.cursor.eat(",") {
                self.cursor.expect("=")?;
                break;
            }
        }
        let opcode = self.cursor.expect_class(Class::Word, "an instruction")?;
        let (kind, operands, widths) = self.operation(opcode, results.len())?;
        if widths.len() != results.len() {
            let message = format!("the count of results is {}, and must be {}", results.len(), widths.len());
            return Err(self.cursor.error(opcode, message));
        }
        for (&value, width) in results.iter().zip(widths) {
            self.function().widths[value] = width;
        }
        let mut line = Line::default();
        if let Some(file) = self.cursor.option("at")? {
            self.cursor.expect(":")?;
            line = Line { file, number: self.cursor.count()? };
        }
        self.push(opcode, Inst { kind, operands, results: self.parser.arena.alloc_slice_copy(&results), line });
        Ok(())
    }

    /// Reads what follows the opcode. Gives the widths of the results too.
    fn operation(&mut self, opcode: Token<'t>, results: usize) -> Result<(Kind, &'a [Value], Widths)> {
        if opcode.text == "call" {
            let id = self.parser.callee(self.cursor.expect_class(Class::Name('@'), "a function")?)?;
            let operands = self.arguments_for(id, Block::ENTRY)?;
            return Ok((Kind::Call(id), operands, self.parser.module.functions[id].returns[..].into()));
        } else if opcode.text.split('.').next() == Some("asm") {
            return self.assembly(opcode, results);
        } else if opcode.text == "address" {
            let token = self.cursor.take();
            let (kind, width) = self.address(token)?;
            return Ok((kind, &[], smallvec![width]));
        }
        let (mut kind, mut inputs, outputs) = decode(opcode.text, results).map_err(|e| self.cursor.error(opcode, e))?;
        match &mut kind {
            Kind::Constant(bits) => {
                let token = self.cursor.take();
                *bits = self.literal(token, outputs[0])?;
            }
            Kind::Argument(offset) => *offset = self.cursor.count()?,
            _ => {}
        }
        let tokens = if inputs.is_empty() { SmallVec::new() } else { self.operand_tokens() };
        let stored = inputs.last().copied().filter(|_| matches!(kind, Kind::Store(_)));
        inputs.extend(stored.into_iter().cycle().take(tokens.len()));
        let operands = self.operands(&tokens, &inputs)?;
        if let (Kind::Store(_) | Kind::Atomic(AtomicOp::Store, ..), Some(&token)) = (kind, tokens.last()) {
            self.stored.push((token, operands[operands.len() - 1], inputs[inputs.len() - 1]));
        }
        match &mut kind {
            Kind::Load(access) | Kind::Store(access) | Kind::Atomic(_, access, _) => {
                access.align = self.cursor.option("align")?.unwrap_or(access.align);
                access.volatile = self.cursor.eat("volatile");
                let promises = &mut access.promises;
                promises.non_temporal = self.cursor.eat("non_temporal");
                for (name, field) in [("bits", &mut promises.bits), ("scopes", &mut promises.scopes)] {
                    let Some(value) = self.cursor.option(name)? else { continue };
                    *field =
                        value.try_into().map_err(|_| self.cursor.error(opcode, format!("`{name}` is at most 255")))?;
                }
            }
            Kind::Wave(WaveOp::Combine { cluster, .. }) => {
                *cluster = self.cursor.option("cluster")?.unwrap_or(0).try_into().unwrap_or(u8::MAX);
            }
            _ => {}
        }
        Ok((kind, operands, outputs))
    }

    fn assembly(&mut self, opcode: Token<'t>, results: usize) -> Result<(Kind, &'a [Value], Widths)> {
        let mut it = Assembly { text: None, scalars: 0, volatile: false, memory: false, crosses_lanes: false };
        for part in opcode.text.split('.').skip(1) {
            match (part, part.parse()) {
                ("volatile", _) => it.volatile = true,
                ("memory", _) => it.memory = true,
                ("convergent", _) => it.crosses_lanes = true,
                (_, Ok(scalars)) => it.scalars = scalars,
                _ => return Err(self.cursor.error(opcode, format_args!("`asm` has no flag `{part}`"))),
            }
        }
        let text = self.cursor.quoted("an instruction")?;
        it.text = (!text.is_empty()).then(|| self.parser.module.assembly.push(self.parser.arena.alloc_str(&text)));
        let tokens = if self.cursor.peek().text == "at" { SmallVec::new() } else { self.operand_tokens() };
        let operands = self.operands(&tokens, &vec![Width::B32; 4 * tokens.len()])?;
        Ok((Kind::Assembly(it), operands, smallvec![Width::B32; results]))
    }

    fn operand_tokens(&mut self) -> SmallVec<[Token<'t>; 4]> {
        let mut tokens = SmallVec::new();
        while if tokens.is_empty() { !self.cursor.at_line_end() } else { self.cursor.eat(",") } {
            tokens.push(self.cursor.take());
        }
        tokens
    }

    /// Whatever is not the name of a value becomes an instruction of its own, before the one that uses it.
    fn operands(&mut self, tokens: &[Token<'t>], widths: &[Width]) -> Result<&'a [Value]> {
        let mut values = SmallVec::<[Value; 8]>::new();
        for &token in tokens {
            // An operand too many is for the validator to report.
            let width = widths.get(values.len()).copied().unwrap_or(Width::B64);
            let sources = match token.class {
                Class::Name('%') => match self.names.values.get(&self.cursor.key(token)?) {
                    Some(&value) => {
                        values.push(value);
                        continue;
                    }
                    None => self.argument(token)?,
                },
                Class::Name(_) => vec![self.address(token)?],
                _ if token.text == "undefined" => vec![(Kind::Undefined, width)],
                _ => vec![(Kind::Constant(self.literal(token, width)?), width)],
            };
            for (kind, width) in sources {
                let value = self.function().widths.push(width);
                let results = self.parser.arena.alloc_slice_copy(&[value]);
                self.push(token, Inst { kind, operands: &[], results, line: Line::default() });
                values.push(value);
            }
        }
        Ok(self.parser.arena.alloc_slice_copy(&values))
    }

    /// The name of a buffer stands for the four words of its descriptor.
    fn argument(&self, token: Token<'t>) -> Result<Vec<(Kind, Width)>> {
        let error = |message| self.cursor.error(token, message);
        let found = self.arguments.get(&*self.cursor.key(token)?.0).ok_or_else(|| error("no value has this name"))?;
        let argument = found.as_ref().ok_or_else(|| error("several arguments have this name"))?;
        let at = |offset| Kind::Argument(argument.offset.saturating_add(offset));
        if argument.kind.binding().is_some() {
            return Ok((0..argument.size).step_by(4).map(|offset| (at(offset), Width::B32)).collect());
        }
        let width = Width::from_bits(argument.size.saturating_mul(8));
        Ok(vec![(at(0), width.ok_or_else(|| error("this is no single value: read it with `argument.32 OFFSET`"))?)])
    }

    fn address(&self, token: Token<'t>) -> Result<(Kind, Width)> {
        match token.class {
            Class::Name('@') => {
                let global = self.parser.global(token)?;
                Ok((Kind::GlobalAddress(global), self.parser.module.globals[global].space.pointer()))
            }
            Class::Name('$') => match self.names.slots.get(&self.cursor.key(token)?) {
                Some(&slot) => Ok((Kind::SlotAddress(slot), Width::B32)),
                None => Err(self.cursor.error(token, "no slot has this name")),
            },
            _ => Err(self.cursor.unexpected(token, "a variable or a slot")),
        }
    }

    fn literal(&self, token: Token<'t>, width: Width) -> Result<u64> {
        let unfit = || self.cursor.error(token, format_args!("this does not fit in {width} bits"));
        if let Some(value) = integer(token.text).or_else(|| token.text.parse::<bool>().ok().map(i128::from)) {
            let fits = (-i128::from(width.sign_bit())..=width.mask().into()).contains(&value);
            return if fits { Ok(value as u64 & width.mask()) } else { Err(unfit()) };
        }
        let value: f64 = token.text.parse().map_err(|_| self.cursor.unexpected(token, "a value or a constant"))?;
        let bits = match width {
            Width::B32 => token.text.parse::<f32>().map_or(0, f32::to_bits).into(),
            _ => width.float(value),
        };
        let overflows = width.to_f64(bits).is_infinite() && token.text.contains(|c: char| c.is_ascii_digit());
        let too_long = token.text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
        if width < Width::B16 || overflows || too_long { Err(unfit()) } else { Ok(bits) }
    }

    /// Makes `token` the one to blame for what the block gets next.
    fn note_site(&mut self, token: Token<'t>) -> Block {
        let block = self.block.expect("statements are read inside blocks");
        let index = self.function().blocks[block].insts.len();
        self.parser.sites.insert(Site::Function(self.id, Some((block, index))), token);
        block
    }

    fn push(&mut self, token: Token<'t>, inst: Inst<'a>) {
        let block = self.note_site(token);
        self.function().blocks[block].insts.push(inst);
    }
}

type Widths = SmallVec<[Width; 8]>;

fn part<T: FromStr>(text: &str, noun: &str) -> Result<T> {
    text.parse().map_err(|_| Error::new(format_args!("`{text}` is no {noun}")))
}

/// An opcode's meaning, and the widths of its operands and results. A store's are those for one value.
fn decode(opcode: &str, results: usize) -> Result<(Kind, Widths, Widths)> {
    use Width::*;
    if let Some(&(_, input)) = INPUTS.iter().find(|(name, _)| *name == opcode) {
        return Ok((Kind::Input(input), smallvec![], smallvec![input.width()]));
    }
    if let Some(input) = StageInput::named(opcode) {
        return Ok((Kind::Input(Input::Stage(input)), smallvec![], smallvec![input.width()]));
    }
    if let Some(op) = StageOp::named(opcode)? {
        let (operands, results) = op.signature();
        return Ok((Kind::Stage(op), operands, results));
    }
    let width = |text: &str| {
        let width = text.parse().ok().and_then(Width::from_bits);
        width.ok_or_else(|| Error::new(format_args!("`{text}` is no width: the widths are 1, 8, 16, 32 and 64")))
    };
    let space = |text| part::<Space>(text, "address space");
    let access = |name, bits| -> Result<_> { Ok((Access::new(space(name)?, width(bits)?.bytes()), width(bits)?)) };
    Ok(match opcode.split('.').collect::<SmallVec<[_; 8]>>()[..] {
        ["constant", bits] => (Kind::Constant(0), smallvec![], smallvec![width(bits)?]),
        ["undefined", bits] => (Kind::Undefined, smallvec![], smallvec![width(bits)?]),
        ["argument", bits] => (Kind::Argument(0), smallvec![], smallvec![width(bits)?]),
        ["to_generic", from] => (Kind::ToGeneric(space(from)?), smallvec![B32], smallvec![B64]),
        ["from_generic", to] => (Kind::FromGeneric(space(to)?), smallvec![B64], smallvec![B32]),
        ["load", name, bits] => {
            let (access, width) = access(name, bits)?;
            (Kind::Load(access), access_operands(access.space, width, 0), smallvec![width; results.max(1)])
        }
        ["store", name, bits] => {
            let (access, width) = access(name, bits)?;
            (Kind::Store(access), access_operands(access.space, width, 1), smallvec![])
        }
        ["atomic", op, name, bits, scope] => {
            let op = part::<AtomicOp>(op, "atomic operation")?;
            let (access, width) = access(name, bits)?;
            let operands = access_operands(access.space, width, op.operands());
            let results = smallvec![width; (op != AtomicOp::Store).into()];
            (Kind::Atomic(op, access, part(scope, "scope")?), operands, results)
        }
        ["load_to_local", name, bits, ref flags @ ..] => {
            let [non_temporal, coherent] = named_flags(flags, ["non_temporal", "coherent"])?;
            let bytes = bits.parse::<u8>().ok().filter(|bits| bits % 8 == 0).map_or(0, |bits| bits / 8);
            let load = LoadToLocal { space: part(name, "address space")?, bytes, non_temporal, coherent };
            (Kind::LoadToLocal(load), access_operands(load.space, B32, 1), smallvec![])
        }
        ["fence", scope, ref flags @ ..] => {
            let [acquire, release, local, global] = named_flags(flags, ["acquire", "release", "local", "global"])?;
            let fence = Fence { scope: part(scope, "scope")?, acquire, release, local, global };
            (Kind::Fence(fence), smallvec![], smallvec![])
        }
        ["barrier"] => (Kind::Barrier, smallvec![], smallvec![]),
        ["image", ..] => {
            let op: ImageOp = opcode.parse()?;
            (Kind::Image(op), smallvec![B32; op.operands()], smallvec![B32; op.results()])
        }
        ["matrix", ..] => {
            let op: MatrixOp = opcode.parse()?;
            (Kind::Matrix(op), smallvec![B32; op.operands()], smallvec![B32; op.results()])
        }
        ["trap"] => (Kind::Trap, smallvec![], smallvec![]),
        ["alloca", align] if let Ok(align) = align.parse() => {
            (Kind::Stack(StackOp::Allocate(align)), smallvec![B32], smallvec![B32])
        }
        ["stack_save"] => (Kind::Stack(StackOp::Save), smallvec![], smallvec![B32]),
        ["stack_restore"] => (Kind::Stack(StackOp::Restore), smallvec![B32], smallvec![]),
        ["clock"] => (Kind::Clock, smallvec![], smallvec![B64]),
        ["ballot"] => (Kind::Wave(WaveOp::Ballot), smallvec![B1], smallvec![B64]),
        ["first"] => (Kind::Wave(WaveOp::First), smallvec![B32], smallvec![B32]),
        ["shuffle"] => (Kind::Wave(WaveOp::Shuffle), smallvec![B32; 2], smallvec![B32]),
        ["lanes", _, ..] => {
            let it: LaneMove = opcode.parse()?;
            (Kind::Wave(WaveOp::Move(it)), smallvec![B32; it.operands()], smallvec![B32])
        }
        [scan @ ("reduce" | "inclusive" | "exclusive"), op, bits] => {
            let combine = WaveOp::Combine { op: part(op, "operation")?, scan: part(scan, "scan")?, cluster: 0 };
            (Kind::Wave(combine), smallvec![width(bits)?], smallvec![width(bits)?])
        }
        [word @ ("constant" | "undefined" | "argument"), ..] => refuse!("write it as in `{word}.32`"),
        [word @ ("to_generic" | "from_generic" | "aperture"), ..] => refuse!("write it as in `{word}.local`"),
        [word @ ("load" | "store"), ..] => refuse!("write it as in `{word}.global.32`"),
        [word @ ("reduce" | "inclusive" | "exclusive"), ..] => refuse!("write it as in `{word}.iadd.32`"),
        [word @ ("local_id" | "group_id" | "local_size" | "group_count" | "global_offset"), ..] => {
            refuse!("write it as in `{word}.x`")
        }
        ["atomic", ..] => refuse!("write it as in `atomic.add.global.32.device`"),
        ["fence"] => refuse!("write it as in `fence.group.acquire.release.local`"),
        _ => {
            let op: Op = opcode.parse()?;
            (Kind::Pure(op), op.operands().collect(), smallvec![op.result()])
        }
    })
}

/// Which of the `known` flags are among those that end an opcode.
fn named_flags<const N: usize>(flags: &[&str], known: [&str; N]) -> Result<[bool; N]> {
    if let Some(flag) = flags.iter().find(|flag| !known.contains(flag)) {
        refuse!("`{flag}` is none of `{}` and `{}`", known[..N - 1].join("`, `"), known[N - 1]);
    }
    Ok(known.map(|flag| flags.contains(&flag)))
}
