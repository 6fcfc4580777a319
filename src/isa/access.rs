//! The table's column for memory instructions: what each one does, and which one does a given thing.

use std::sync::LazyLock;

use smallvec::SmallVec;

use super::{Info, Opcode, Unit};
use crate::base::collections::Map;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    Load,
    Store,
    Atomic,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Half {
    Low,
    High,
}

/// The atomic operations that are selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Update {
    #[strum(serialize = "swap", serialize = "storexchg")]
    Swap,
    #[strum(serialize = "cmpswap", serialize = "cmpstore")]
    CompareSwap,
    Add,
    Sub,
    And,
    Or,
    Xor,
    #[strum(serialize = "min", serialize = "smin", serialize = "umin")]
    Min,
    #[strum(serialize = "max", serialize = "smax", serialize = "umax")]
    Max,
}

/// What a memory instruction does at each lane's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub direction: Direction,
    pub update: Option<Update>,
    /// The bytes at one address, or 0 where a descriptor's format decides.
    pub bytes: u32,
    /// Whether they are a signed integer, which a load sign-extends, or a float.
    pub signed: bool,
    pub float: bool,
    /// The half of the register that a `d16` instruction loads or stores.
    pub half: Option<Half>,
    /// The bytes that each of the two offsets counts in, for an LDS instruction with two addresses.
    pub offset_unit: Option<u32>,
}

impl Access {
    pub const fn new(direction: Direction, bytes: u32) -> Self {
        Self { direction, update: None, bytes, signed: false, float: false, half: None, offset_unit: None }
    }

    /// A row's name spells out this column. Cache control, clocks and lane permutes have no access.
    pub(super) fn of_row(name: &str, unit: Unit) -> Option<Self> {
        let words: SmallVec<[&str; 8]> = name.split('_').collect();
        let has = |wanted: &str| words.contains(&wanted);
        let direction = match () {
            _ if has("swizzle") || has("permute") || has("bpermute") => return None,
            _ if has("atomic") => Direction::Atomic,
            _ if has("load") => Direction::Load,
            _ if has("store") => Direction::Store,
            _ if unit == Unit::Lds => Direction::Atomic,
            _ if unit == Unit::Image => Direction::Load,
            _ => return None,
        };
        let typed = words.iter().find_map(|&word| Some((word, word.strip_prefix(['b', 'u', 'i', 'f'])?.parse().ok()?)));
        let (word, bits): (&str, u32) = typed.unwrap_or(("", 0));
        let bytes = bits / 8;
        Some(Self {
            direction,
            update: words.iter().find_map(|word| word.parse().ok()),
            bytes,
            signed: word.starts_with('i') || has("smin") || has("smax"),
            float: word.starts_with('f'),
            half: has("d16").then(|| if has("hi") { Half::High } else { Half::Low }),
            offset_unit: has("2addr").then(|| if has("stride64") { 64 * bytes } else { bytes }),
        })
    }

    /// The first instruction of a unit that makes this access. Where they differ in their operands, `fits` chooses.
    pub fn opcode(self, unit: Unit, fits: impl Fn(&Info) -> bool) -> Opcode {
        type Rows = SmallVec<[Opcode; 8]>;
        static OPCODES: LazyLock<Map<(Unit, Access), Rows>> = LazyLock::new(|| {
            let mut opcodes: Map<_, Rows> = Map::default();
            for (opcode, access) in Opcode::all().filter_map(|opcode| Some((opcode, opcode.info().access?))) {
                opcodes.entry((opcode.info().unit, access)).or_default().push(opcode);
            }
            opcodes
        });
        let mut rows = OPCODES.get(&(unit, self)).into_iter().flatten();
        *rows.find(|opcode| fits(opcode.info())).unwrap_or_else(|| panic!("the table lacks {self:?} for {unit:?}"))
    }
}
