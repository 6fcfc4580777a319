//! How a generation numbers and spells the instructions of the table.
//!
//! gfx11's numbers stand in the table itself. The other columns are the texts in `table/columns`, each of which changes
//! the column that it is read on top of. A text is a list of words, under these headings:
//!
//! | Heading | Words |
//! |---|---|
//! | a format, as `Vop2:` | Instructions with consecutive numbers. A number says where to go on |
//! | `lacks:` | Instructions that it does not have |
//! | `whole:` | VOP3 instructions that cannot choose halves with `op_sel` |
//! | `spelling:` | `OLD=NEW` replaces part of a name, and `PART/OLD=NEW` does so in names with that part. `^` is its start. They apply in order |
//!
//! `FIRST..LAST` stands for the instructions that gfx11 numbers from the one to the other, with the same gaps.

use std::sync::{LazyLock, OnceLock};

use super::{Encoding, Format, Generation, Opcode, table};
use crate::base::collections::Map;

#[derive(Default)]
pub(super) struct Column {
    encodings: Vec<Option<Encoding>>,
    whole: Vec<Opcode>,
    spelling: Vec<&'static str>,
    opcodes: OnceLock<Map<Encoding, Opcode>>,
    mnemonics: OnceLock<Vec<String>>,
}

impl Generation {
    pub(super) fn column(self) -> &'static Column {
        macro_rules! column {
            ($base:ident $($text:literal)*) => {
                LazyLock::new(|| Column::$base()$(.with(include_str!(concat!("table/columns/", $text, ".txt"))))*)
            };
        }
        static COLUMNS: [LazyLock<Column>; 8] = [
            column!(empty "older" "gfx9" "older-graphics" "gfx900"),
            column!(empty "older" "gfx9" "cdna" "gfx90a"),
            column!(empty "older" "gfx9" "cdna" "gfx94"),
            column!(empty "older" "gfx9" "cdna" "gfx94" "gfx95"),
            column!(gfx11 "older" "older-graphics" "gfx10"),
            column!(gfx11),
            column!(gfx11 "gfx115"),
            column!(gfx11 "gfx115" "gfx12"),
        ];
        &COLUMNS[self as usize]
    }
}

impl Column {
    fn empty() -> Self {
        Self { encodings: vec![None; Opcode::COUNT], ..Self::default() }
    }

    fn gfx11() -> Self {
        let rows = table::groups().flat_map(|group| group.rows.iter().map(move |row| (group.format, row.gfx11)));
        let encodings = rows.map(|(format, number)| Some(Encoding { format, number: number? })).collect();
        Self { encodings, ..Self::default() }
    }

    fn with(mut self, text: &'static str) -> Self {
        let mut heading = "";
        let mut next = 0;
        for word in text.split_whitespace() {
            match (word.strip_suffix(':'), word.parse(), heading) {
                (Some(new), ..) => heading = new,
                (_, Ok(number), _) => next = number,
                (.., "spelling") => self.spelling.push(word),
                (.., "whole") => self.whole.extend(listed(word).into_iter().map(|(opcode, _)| opcode)),
                (.., "lacks") => listed(word).into_iter().for_each(|(opcode, _)| self.encodings[opcode.index()] = None),
                _ => {
                    let format = heading.parse().expect("any other heading is a format");
                    let first = next;
                    for (opcode, distance) in listed(word) {
                        self.encodings[opcode.index()] = Some(Encoding { format, number: first + distance });
                        next = next.max(first + distance + 1);
                    }
                }
            }
        }
        self
    }

    pub fn encoding(&self, opcode: Opcode) -> Option<Encoding> {
        self.encodings[opcode.index()]
    }

    pub fn opcode(&self, format: Format, number: u32) -> Option<Opcode> {
        let inverse = || Opcode::all().filter_map(|opcode| Some((self.encoding(opcode)?, opcode))).collect();
        self.opcodes.get_or_init(inverse).get(&Encoding { format, number: number as u16 }).copied()
    }

    pub fn takes_whole_registers(&self, opcode: Opcode) -> bool {
        self.whole.contains(&opcode)
    }

    pub fn mnemonic(&self, opcode: Opcode) -> &str {
        let respell = |name: String, rule: &&str| {
            let (part, change) = rule.split_once('/').unwrap_or(("", rule));
            let (old, new) = change.split_once('=').expect("a spelling has two sides");
            if name.contains(old) && name.contains(part) { name.replacen(old, new, 1) } else { name }
        };
        let all =
            || Opcode::all().map(|it| self.spelling.iter().fold(format!("^{it}"), respell).split_off(1)).collect();
        &self.mnemonics.get_or_init(all)[opcode.index()]
    }
}

/// The instructions that a word names, each with its distance from the first.
fn listed(word: &str) -> Vec<(Opcode, u16)> {
    let named = |name| Opcode::by_name(name).unwrap_or_else(|| panic!("{name} is not in the table"));
    let Some((first, last)) = word.split_once("..") else { return vec![(named(word), 0)] };
    let gfx11 = Generation::Gfx11.column();
    let [first, last] = [first, last].map(|name| gfx11.encoding(named(name)).expect("gfx11 has a range's ends"));
    let numbers = first.number..=last.number;
    numbers.filter_map(|number| Some((gfx11.opcode(first.format, number.into())?, number - first.number))).collect()
}
