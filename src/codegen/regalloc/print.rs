//! One class of registers as text, for the dumps of the passes that assign it.

use std::fmt::Write;

use super::{Assignment, Home, Location, Mention, Value};
use crate::codegen::machine::Linear;

impl Assignment<'_> {
    /// A value has its number, and then its location, or else its bundle and column, as far as they are known.
    pub fn text(&self, linear: &Linear) -> String {
        let name = |value: Value| match (self.members[value], self.location(value)) {
            (None, _) if self.code.values[value].home == Home::Slot => format!("{value}:slot"),
            (None, _) => {
                self.code.values[value].constant.map_or(value.to_string(), |bits| format!("{value}={bits:#x}"))
            }
            (Some((bundle, column)), Location::Constant(_)) => format!("{value}:{bundle}.{column}"),
            (_, Location::Register(number)) => format!("{value}:r{number}"),
            (_, location) => format!("{value}:{location:?}").to_lowercase(),
        };
        let list = |mentions: &[Mention]| String::from_iter(mentions.iter().map(|it| format!(" {}", name(it.value))));
        let mut text = format!("{:?} class\n", self.code.class);
        for (block, data) in &self.code.blocks {
            let opcodes: Vec<_> = linear.blocks[block].insts().map(|inst| inst.opcode).collect();
            _ = writeln!(text, "{block}:");
            for phi in &data.phis {
                let inputs = phi.incoming.iter().map(|&(_, input)| format!(" {}", name(input)));
                _ = writeln!(text, "  phi {} <-{}", name(phi.result), String::from_iter(inputs));
            }
            for step in &data.steps {
                let opcode = step.is_instruction().then(|| opcodes[step.at as usize]);
                let action = opcode.map_or(format!("{:?}", step.purpose).to_lowercase(), |it| it.to_string());
                _ = writeln!(text, "  {action}{} <-{}", list(&step.defs), list(&step.uses));
            }
        }
        text
    }
}
