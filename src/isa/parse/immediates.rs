//! The immediates that have a syntax of their own: waits, messages, hardware registers and swizzles.

use super::cursor::Cursor;
use super::*;

const HARDWARE_REGISTERS: [(&str, i32); 12] = [
    ("MODE", 1),
    ("STATUS", 2),
    ("TRAPSTS", 3),
    ("HW_ID", 4),
    ("GPR_ALLOC", 5),
    ("LDS_ALLOC", 6),
    ("IB_STS", 7),
    ("SH_MEM_BASES", 15),
    ("XCC_ID", 20),
    ("HW_ID1", 23),
    ("HW_ID2", 24),
    ("SHADER_CYCLES", 29),
];

const MESSAGES: [(&str, i32); 4] = [
    ("INTERRUPT", 1),
    ("GS_ALLOC_REQ", crate::isa::ALLOCATION_MESSAGE),
    ("DEALLOC_VGPRS", DEALLOC_VGPRS_MESSAGE),
    ("RTN_GET_REALTIME", REALTIME_MESSAGE),
];

/// The causes and the distances of `s_delay_alu`, by their codes.
const CAUSES: [&str; 12] = [
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

fn named<const N: usize>(cursor: &mut Cursor, table: [(&str, i32); N], prefix: &str) -> Result<i32> {
    if cursor.is_name() { Ok(table[cursor.one_of(&table.map(|row| row.0), prefix)?].1) } else { cursor.number() }
}

impl Reader<'_> {
    pub(super) fn immediate(&mut self) -> Result<()> {
        let opcode = self.inst.opcode;
        let cursor = &mut self.cursor;
        if opcode == Opcode::S_WAITCNT_VSCNT {
            cursor.expect("null")?;
            cursor.expect(",")?;
        }
        self.inst.modifiers.offset = match opcode {
            _ if !cursor.is_name() => {
                let value: i32 = cursor.number()?;
                // Sixteen bits may be written with a sign or without.
                let offsets = self.target.offsets(opcode);
                let alike = [value as i16 as i32, value as u16 as i32].into_iter().find(|it| offsets.contains(it));
                alike.filter(|_| (-0x8000..=0xffff).contains(&value)).unwrap_or(value)
            }
            _ if opcode.info().unit == Unit::Branch => refuse!("branches are not supported"),
            Opcode::S_WAITCNT => waitcnt(cursor, self.target)?,
            Opcode::S_DELAY_ALU => delay(cursor)?,
            _ if cursor.eat("sendmsg") => cursor.in_brackets(|it| named(it, MESSAGES, "msg_"))?,
            _ if cursor.eat("hwreg") => cursor.in_brackets(hardware_register)?,
            _ => return Err(cursor.unexpected("a number")),
        };
        Ok(())
    }
}

fn waitcnt(cursor: &mut Cursor, target: &Target) -> Result<i32> {
    let mut counts = [None; 3];
    while !cursor.is_at_end() {
        let counter = cursor.one_of(&["vmcnt", "lgkmcnt", "expcnt"], "")?;
        counts[counter] = Some(cursor.in_brackets(Cursor::number)?);
        _ = cursor.eat("&") || cursor.eat(",");
    }
    Ok(target.with_expcnt(target.waitcnt(counts[0], counts[1]), counts[2]))
}

fn delay(cursor: &mut Cursor) -> Result<i32> {
    let mut value = 0;
    while !cursor.is_at_end() {
        let field = cursor.one_of(&["instid0", "instskip", "instid1"], "")?;
        let names = if field == 1 { &SKIPS[..] } else { &CAUSES };
        value |= cursor.in_brackets(|it| it.one_of(names, ""))? << [0, 4, 7][field];
        cursor.eat("|");
    }
    Ok(value as i32)
}

fn hardware_register(cursor: &mut Cursor) -> Result<i32> {
    let register = named(cursor, HARDWARE_REGISTERS, "hw_reg_")?;
    let mut field = (0, 32);
    if cursor.eat(",") {
        field = (cursor.below(32)?, cursor.expect(",").and_then(|()| cursor.below(33))?);
    }
    if !(0..64).contains(&register) || field.1 == 0 {
        refuse!("there is no such field of a hardware register");
    }
    Ok(register | (field.0 << 6 | (field.1 - 1) << 11) as i32)
}

/// The offset of `ds_swizzle_b32`. Outside quads, a lane reads the lane `(own & and | or) ^ xor` of its 32.
pub(super) fn swizzle(cursor: &mut Cursor) -> Result<i32> {
    let masks = |and: u32, or: u32, xor: u32| and | or << 5 | xor << 10;
    let mode = cursor.one_of(&["QUAD_PERM", "SWAP", "REVERSE", "BROADCAST", "BITMASK_PERM"], "")?;
    let mut next = |limit| cursor.expect(",").and_then(|()| cursor.below(limit));
    let mut group = |most: u32| match next(most + 1)? {
        size if size.is_power_of_two() => Ok(size),
        size => refuse!("{size} is no power of two"),
    };
    let bits = match mode {
        0 => (0..4).try_fold(0x8000, |bits, lane| next(4).map(|from| bits | from << (2 * lane)))?,
        1 => masks(31, 0, group(16)?),
        2 => masks(31, 0, group(32)? - 1),
        3 => {
            let size = group(32)?;
            masks(32 - size, next(size)?, 0)
        }
        _ => {
            cursor.expect(",").and_then(|()| cursor.expect("\""))?;
            let pattern = cursor.word();
            cursor.expect("\"")?;
            if pattern.len() != 5 || pattern.contains(|it| !"01pi".contains(it)) {
                refuse!("a mask has five of the characters 0, 1, p and i");
            }
            let mask = |set: &str| pattern.chars().fold(0, |bits, it| bits << 1 | u32::from(set.contains(it)));
            masks(mask("pi"), mask("1"), mask("i"))
        }
    };
    Ok(bits as i32)
}
