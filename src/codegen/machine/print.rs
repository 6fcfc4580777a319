//! The three forms as text, for people to read. A virtual register is written with a letter for its file: `%v7`.

use std::fmt::{self, Display, Formatter};

use cranelift_entity::{EntityRef, PrimaryMap};

use super::*;
use crate::isa::{self, Modifiers, Target};

/// Something that names virtual registers, with the table that gives their files.
pub struct Shown<'a, T>(pub &'a T, pub &'a PrimaryMap<Reg, File>);

impl<'a, T> Shown<'a, T> {
    fn part<U>(&self, part: &'a U) -> Shown<'a, U> {
        Shown(part, self.1)
    }

    fn list<U: 'a>(&self, parts: impl IntoIterator<Item = &'a U>) -> String
    where
        Shown<'a, U>: Display,
    {
        parts.into_iter().map(|part| self.part(part).to_string()).collect::<Vec<_>>().join(", ")
    }
}

impl Display for Shown<'_, Reg> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let letter = match self.1.get(*self.0) {
            Some(File::Vgpr) => 'v',
            Some(File::Sgpr) => 's',
            Some(File::Mask) => 'm',
            Some(File::Scc) => 'c',
            Some(File::WholeWave) => 'w',
            Some(File::Agpr) => 'a',
            None => '?',
        };
        write!(f, "%{letter}{}", self.0.index())
    }
}

fn constant(f: &mut Formatter, bits: u64) -> fmt::Result {
    if bits <= 64 { write!(f, "{bits}") } else { write!(f, "{bits:#x}") }
}

impl Display for Shown<'_, Operand> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.0 {
            Operand::Regs(regs) if regs.len() == 1 => self.part(&regs[0]).fmt(f),
            Operand::Regs(regs) => write!(f, "[{}]", self.list(regs)),
            Operand::Fixed(isa::Operand::Constant(bits)) => constant(f, *bits),
            Operand::Fixed(isa::Operand::Special(special)) => f.write_str(&format!("{special:?}").to_lowercase()),
            Operand::Fixed(other) => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

impl Display for Shown<'_, Incoming> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.0 {
            Incoming::Reg(reg) => self.part(reg).fmt(f),
            Incoming::Constant(bits) => constant(f, (*bits).into()),
            Incoming::Undefined => f.write_str("undefined"),
        }
    }
}

fn modifiers(f: &mut Formatter, it: &Modifiers) -> fmt::Result {
    let masks =
        [("neg", it.neg), ("abs", it.abs), ("neg_hi", it.neg_hi), ("op_sel", it.op_sel), ("op_sel_hi", it.op_sel_hi)];
    for (name, mask) in masks.into_iter().filter(|&(_, mask)| mask != 0) {
        write!(f, " {name}:{mask:#b}")?;
    }
    let numbers = [("omod", it.omod.into()), ("offset", it.offset), ("offset1", it.offset1.into())];
    for (name, number) in numbers.into_iter().filter(|&(_, number)| number != 0) {
        write!(f, " {name}:{number}")?;
    }
    let flags = [("clamp", it.clamp), ("glc", it.glc), ("slc", it.slc), ("dlc", it.dlc)];
    for (name, _) in flags.into_iter().filter(|&(_, set)| set) {
        write!(f, " {name}")?;
    }
    if let Some(sdwa) = it.sdwa {
        write!(f, " reads:{:?} signed:{:#b} writes:{:?}", sdwa.sources, sdwa.signed, sdwa.result)?;
    }
    it.dpp.map_or(Ok(()), |dpp| write!(f, " dpp:{dpp:x?}"))
}

impl Display for Shown<'_, Inst> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let inst = self.0;
        if !inst.results.is_empty() {
            write!(f, "{} = ", self.list(&inst.results))?;
        }
        match inst.action {
            Action::Real(opcode) => write!(f, "{opcode}")?,
            Action::Address(global) => write!(f, "address {global}")?,
        }
        if !inst.sources.is_empty() {
            write!(f, " {}", self.list(&inst.sources))?;
        }
        modifiers(f, &inst.modifiers)?;
        if let Some(old) = &inst.merges_into {
            write!(f, " into:{}", self.part(old))?;
        }
        match inst.order {
            Order::Free => Ok(()),
            Order::Reads(objects) => write!(f, " reads:{objects:#x}"),
            Order::Writes(objects) => write!(f, " writes:{objects:#x}"),
            Order::Pinned => f.write_str(" pinned"),
        }
    }
}

impl Display for Shown<'_, Edge> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self.0.arguments.as_slice() {
            [] => write!(f, "{}", self.0.to),
            arguments => write!(f, "{}({})", self.0.to, self.list(arguments)),
        }
    }
}

impl Display for Shown<'_, Frame> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Frame { entry, local_bytes, scratch_bytes, .. } = self.0;
        write!(f, "frame local:{local_bytes} scratch:{scratch_bytes}")?;
        let pairs = [
            ("packet", entry.packet),
            ("queue", entry.queue),
            ("arguments", entry.arguments),
            ("dispatch_id", entry.dispatch_id),
        ];
        for (name, pair) in pairs.into_iter().filter_map(|(name, pair)| Some((name, pair?))) {
            write!(f, " {name}:[{}]", self.list(&pair))?;
        }
        for (id, axis) in entry.group_ids.iter().zip(['x', 'y', 'z']) {
            if let Some(id) = id {
                write!(f, " group_id.{axis}:{}", self.part(id))?;
            }
        }
        entry.local_ids.iter().flatten().try_for_each(|ids| write!(f, " local_ids:{}", self.part(ids)))
    }
}

impl Display for Selected {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let frame = Shown(&self.frame, &self.files);
        writeln!(f, "{frame}")?;
        for (block, data) in &self.blocks {
            match data.parameters.as_slice() {
                [] => writeln!(f, "{block}:")?,
                parameters => writeln!(f, "{block}({}):", frame.list(parameters))?,
            }
            for inst in &data.insts {
                writeln!(f, "  {}", frame.part(inst))?;
            }
            let edges = frame.list(data.exit.edges());
            match &data.exit {
                SelectedExit::Jump(_) => writeln!(f, "  jump {edges}")?,
                SelectedExit::Branch(on, _) => writeln!(f, "  branch {}, {edges}", frame.part(on))?,
                SelectedExit::UniformBranch(on, _) => writeln!(f, "  uniform_branch {}, {edges}", frame.part(on))?,
                SelectedExit::Return => writeln!(f, "  return")?,
            }
        }
        Ok(())
    }
}

impl Display for Linear {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let frame = Shown(&self.frame, &self.files);
        writeln!(f, "{frame}")?;
        for (block, data) in &self.blocks {
            write!(f, "{block}: ; loop depth {}", data.loop_depth)?;
            for (index, successor) in data.logical_successors.iter().enumerate() {
                write!(f, ",{} {successor}", if index == 0 { " lanes go to" } else { "" })?;
            }
            writeln!(f)?;
            for phi in &data.phis {
                let each = phi.incoming.iter().map(|(from, value)| format!("{from}: {}", frame.part(value)));
                writeln!(f, "       {} = phi {}", frame.part(&phi.result), each.collect::<Vec<_>>().join(", "))?;
            }
            for (part, insts) in [("head", &data.head), ("", &data.body), ("tail", &data.tail)] {
                for inst in insts {
                    writeln!(f, "  {part:4} {}", frame.part(inst))?;
                }
            }
            match &data.exit {
                LinearExit::Jump(to) => writeln!(f, "       jump {to}")?,
                LinearExit::Branch { opcode, condition, taken, otherwise } => {
                    let on = condition.as_ref().map(|on| format!(" {},", frame.part(on))).unwrap_or_default();
                    writeln!(f, "       {opcode}{on} {taken} else {otherwise}")?;
                }
                LinearExit::End => writeln!(f, "       end")?,
            }
        }
        Ok(())
    }
}

impl Allocated {
    pub fn text(&self, target: &Target) -> impl Display {
        fmt::from_fn(move |f| self.write(f, target))
    }

    fn write(&self, f: &mut Formatter, target: &Target) -> fmt::Result {
        let Frame { local_bytes, scratch_bytes, .. } = self.frame;
        writeln!(f, "frame local:{local_bytes} scratch:{scratch_bytes} vgprs:{} sgprs:{}", self.vgprs, self.sgprs)?;
        for (block, items) in &self.blocks {
            writeln!(f, "{block}:")?;
            for (item, _) in items {
                match item {
                    Emitted::Inst(inst) => writeln!(f, "  {}", inst.text(target))?,
                    Emitted::Branch { opcode, to } => writeln!(f, "  {opcode} {to}")?,
                    Emitted::Address { first, global } => writeln!(f, "  address s[{first}:{}], {global}", first + 1)?,
                }
            }
        }
        Ok(())
    }
}
