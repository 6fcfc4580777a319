//! Random accesses, atomics, calls, barriers and wave operations that cannot race.

use std::cell::RefCell;
use std::fmt::{self, Display};

use super::code::*;
use super::frame::{BUFFERS_AT, FAR_AT};
use crate::ir::LaneMove;
use crate::ir::Width::{self, *};

/// The atomics whose order does not matter.
pub const COMMUTING: [&str; 8] = ["add", "xor", "or", "and", "umin", "umax", "smin", "smax"];

/// What every module has for its kernel to call: it keeps the lesser word, and returns the greater.
pub const CALLEE: &str = "function @keep_less(%p: 64, %x: 32) -> 32 {
  %old = load.generic.32 %p
  %is_less = ult.32 %x, %old
  branch %is_less, less, more
less:
  store.generic.32 %p, %x
  return %old
more:
  return %x
}
";

/// The same by recursion, so that its calls stay.
pub fn recursive_callee() -> String {
    CALLEE.replace("  return %old", "  %greater = call @keep_less(%p, %old)\n  return %greater")
}

/// Some bytes. Those that the kernel sets up start at a multiple of 16. It is displayed as the operands of an address.
#[derive(Clone, PartialEq)]
pub struct Area {
    pub space: &'static str,
    pub base: Value,
    pub size: u32,
    /// The operands before the offset, for a Vulkan buffer.
    pub descriptor: String,
}

impl Display for Area {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.descriptor, self.base)
    }
}

impl Area {
    pub fn new(space: &'static str, base: Value, size: u32) -> Self {
        Self { space, base, size, descriptor: String::new() }
    }

    pub fn shifted(&self, code: &Code, offset: impl Into<Value>) -> Self {
        let add = |offset| code.op(code.one_of(&["iadd", "iadd.nuw"]), self.base, offset);
        let base = code.guarded(|| match offset.into() {
            Value { name: Name::Constant(0), .. } => self.base,
            offset @ Value { name: Name::Constant(_), .. } => add(offset),
            offset => add(code.resize(offset, self.base.ty.width)),
        });
        Self { base, ..self.clone() }
    }

    /// Of an array of such areas.
    pub fn element(&self, code: &Code, index: Value) -> Self {
        self.shifted(code, code.guard("imul", index, self.size))
    }

    /// Whether its bytes start undefined, and end with the kernel.
    pub fn is_temporary(&self) -> bool {
        matches!(self.space, "local" | "private")
    }

    pub fn generic(&self, code: &Code) -> Value {
        let convert = || code.emit(format_args!("to_generic.{}", self.space), LONG, &[self.base]);
        if self.base.ty == LONG { self.base } else { code.guarded(convert) }
    }

    pub fn load(&self, code: &Code, ty: Type) -> Value {
        code.emit(format_args!("load.{}.{} {self}", self.space, ty.width), ty, &[])
    }

    pub fn store(&self, code: &Code, value: Value) {
        code.inst(format!("store.{}.{} {self}, {value}", self.space, value.ty.width));
    }
}

/// What a kernel can access.
pub struct Memory<'c> {
    pub code: &'c Code,
    /// Whether the kernel is a fragment shader.
    pub draws: bool,
    /// A work-group's width and height, and the count of groups.
    pub grid: [u32; 3],
    /// The work-item's number in the grid.
    pub item: Value,
    /// What all may read. If it is a Vulkan buffer, reads may go past its end.
    pub source: Area,
    /// A word for each of [`COMMUTING`], 8 bytes apart.
    pub tallies: Area,
    /// How often an address has a variable part.
    pub indexing: f64,
    /// A constant that may be too large for an instruction's offset. The arguments hold its negative at `FAR_AT`.
    pub far: i32,
    /// What the work-item alone writes. All have one size.
    pub own: Vec<Area>,
    /// For some of `own`, the same bytes of another work-item of the group.
    pub neighbours: Vec<Area>,
    /// A private variable that points to one of `own`.
    pub pointer: Option<Area>,
    /// The induction variables of the loops around this place, each with its greatest value. None is negative.
    pub counters: RefCell<Vec<(Value, u32)>>,
    /// The accesses so far whose offset is a constant.
    pub visited: RefCell<Vec<(Area, u32, Width, u32)>>,
}

impl Memory<'_> {
    /// Adds to an area's base a variable multiple of `align`, and gives the most that this can be, up to `room`.
    fn indexed(&self, area: &Area, room: u32, align: u32, counter: Option<(Value, u32)>) -> (Area, u32) {
        let code = self.code;
        let places = room / align;
        let any = counter.map_or_else(|| code.expression(WORD, code.below(2)), |(counter, _)| counter);
        let mask = (2 << code.below((code.one_of(&[places, places.min(4)]) + 1).ilog2())) - 1;
        let (offset, most) = code.guarded(|| match code.below(5) {
            0 | 1 if counter.is_none() => (code.op("and", any, mask * align), mask),
            // The constant of this sum cannot move into an instruction's offset, as the sum wraps.
            2 if counter.is_none() => {
                let end = (mask + 1) * align;
                let negative = code.op("umax", code.op("and", any, align.wrapping_neg()), end.wrapping_neg());
                (code.op("iadd", negative, end), mask)
            }
            _ => {
                let (index, most) = counter.unwrap_or_else(|| (code.op("and", any, mask), mask));
                let more = code.below((places - most).min(4) + 1);
                let promises = code.one_of(&["", ".nsw", ".nuw", ".nsw.nuw"]);
                let index = match code.below(4) {
                    // This sum wraps too, and is small however it is extended.
                    0 => code.op("iadd", code.op("xor", index, 1u32 << 31), (1 << 31) + more),
                    1 => code.op(&format!("isub{promises}"), (most + more).into(), index),
                    _ => code.op(&format!("iadd{promises}"), index, more),
                };
                let index = code.extend(code.one_of(&["sext", "zext"]), index, area.base.ty.width);
                (code.op("imul", index, align), most + more)
            }
        });
        (area.shifted(code, offset), most * align)
    }

    /// Anywhere in the area that has room: a constant offset, a variable one, or both.
    fn address(&self, area: &Area, width: Width, count: u32, align: u32) -> Area {
        let code = self.code;
        let room = area.size - count * width.bytes() + if area.descriptor == "%source, " { 32 } else { 0 };
        let counter = self.counters.borrow().iter().copied().rfind(|it| it.1 * align <= room && code.chance(0.5));
        let is_indexed = room >= align && (counter.is_some() || code.chance(self.indexing));
        let (start, taken) = if is_indexed { self.indexed(area, room, align, counter) } else { (area.clone(), 0) };
        // Low offsets more often, so that accesses meet.
        let offset = code.below((room - taken).min(code.one_of(&[0, 12, 12, room])) + 1) & !(align - 1);
        if !is_indexed {
            self.visited.borrow_mut().push((area.clone(), offset, width, count));
        }
        if !code.chance(self.indexing / 6.0) {
            return start.shifted(code, offset);
        }
        let below = code.guard("iadd", start.base, code.guarded(|| code.argument(start.base.ty, FAR_AT)));
        Area { base: code.guard("iadd", below, offset as i32 + self.far), ..start }
    }

    pub fn readable_area(&self) -> Area {
        let table = Area::new("constant", LONG.named(Name::Symbol("@table")), 64);
        if self.code.chance(0.25) { table } else { self.source.clone() }
    }

    /// One of the work-item's areas, or a pointer or a descriptor that each lane chooses for itself.
    pub fn own_area(&self, for_atomic: bool) -> Area {
        let code = self.code;
        let allowed: Vec<_> = self.own.iter().filter(|area| !for_atomic || area.space != "private").collect();
        let [first, second] = [(); 2].map(|()| code.one_of(&allowed).clone());
        if let Some(pointer) = self.pointer.as_ref().filter(|_| !for_atomic && code.chance(0.3)) {
            if code.chance(0.3) {
                pointer.store(code, first.generic(code));
            }
            return Area::new("generic", code.guarded(|| pointer.load(code, LONG)), first.size);
        }
        let buffers = [&first, &second].iter().filter(|area| area.space == "buffer").count();
        if first == second || buffers == 1 || code.chance(if buffers == 2 { 0.2 } else { 0.7 }) {
            return first;
        }
        let condition = code.pick(BOOL);
        code.guarded(|| match buffers {
            2 => {
                let word = |at| code.argument(WORD, BUFFERS_AT + at);
                let words = [0, 4, 8, 12].map(|at| code.select(condition, word(16 + at), word(32 + at)));
                Area { descriptor: list(words) + ", ", ..first }
            }
            _ if first.space == second.space => Area { base: code.select(condition, first.base, second.base), ..first },
            _ => Area::new("generic", code.select(condition, first.generic(code), second.generic(code)), first.size),
        })
    }

    /// The address of an access, the type and the count of its elements, and its last words. Often, an earlier access
    /// had the same bytes.
    fn access(&self, area: &Area) -> (Area, Type, u32, String) {
        let code = self.code;
        let visited: Vec<_> = self.visited.borrow().iter().rev().filter(|it| it.0 == *area).take(3).cloned().collect();
        let (address, width, count, align) = if !visited.is_empty() && code.chance(0.5) {
            let (_, offset, width, count) = code.one_of(&visited);
            let size = count * width.bytes();
            // Or those that follow them, so that the two can be joined.
            let offset = if offset + 2 * size <= area.size && code.chance(0.25) { offset + size } else { offset };
            (area.shifted(code, offset), width, count, 1 << (offset | 16).trailing_zeros())
        } else {
            let width = code.one_of(&INTEGERS);
            let bytes = width.bytes();
            let align = code.one_of(&[bytes, bytes, bytes.max(4), 16, if area.space == "buffer" { bytes } else { 1 }]);
            // Hardware checks a buffer's range for whole words, so narrow values past its end come one at a time.
            let most = if area.descriptor == "%source, " && width < B32 { 1 } else { 8 - 4 * u32::from(width > B8) };
            let count = if code.chance(0.5) { 1 } else { 1 + code.below(most) };
            (self.address(area, width, count, align), width, count, align)
        };
        let ty = Type { width, is_float: width > B8 && code.chance(0.2) && !code.flushes };
        (address, ty, count, format!("align {align}{}", if code.chance(0.04) { " volatile" } else { "" }))
    }

    pub fn load(&self, area: &Area) -> Vec<Value> {
        let code = self.code;
        let (address, ty, count, end) = self.access(area);
        let values = Vec::from_iter((0..count).map(|_| code.fresh(ty, code.prefer_uniform.get() && area.base.uniform)));
        code.inst(format!("{} = load.{}.{} {address} {end}", list(&values), area.space, ty.width));
        values
    }

    pub fn store(&self, area: &Area) {
        let code = self.code;
        let (address, ty, count, end) = self.access(area);
        let values = list((0..count).map(|_| code.bits(code.expression(ty, (code.below(2 * count) == 0).into()))));
        code.inst(format!("store.{}.{} {address}, {values} {end}", area.space, ty.width));
    }

    /// An atomic on a word that all work-items share.
    pub fn tally(&self) {
        let Self { code, ref tallies, .. } = *self;
        let index = code.below(COMMUTING.len() as u32);
        let opcode = format!("atomic.{}.{}.32.device", COMMUTING[index as usize], tallies.space);
        code.emit(format_args!("{opcode} {},", tallies.shifted(code, 8 * index)), WORD, &[code.expression(WORD, 1)]);
    }

    /// On the work-item's own bytes.
    pub fn atomic(&self, area: &Area) -> Option<Value> {
        let code = self.code;
        let ty = code.one_of(&[WORD, WORD, LONG]);
        let name = code.one_of(
            &[&COMMUTING[..], &["sub", "inc_wrap", "dec_wrap", "load", "store", "exchange", "compare_exchange"]]
                .concat(),
        );
        let address = self.address(area, ty.width, 1, ty.width.bytes());
        let opcode = format!("atomic.{name}.{}.{}.{}", area.space, ty.width, code.one_of(&["group", "device"]));
        let new = (name != "load").then(|| code.expression(ty, 1));
        let guess = || code.select(code.pick(BOOL), address.load(code, ty), code.pick(ty));
        let old = (name == "compare_exchange").then(guess);
        let result = (name != "store").then(|| code.fresh(ty, false));
        let operands = String::from_iter(new.iter().chain(&old).map(|value| format!(", {value}")));
        code.inst(format!("{}{opcode} {address}{operands}", result.map_or(String::new(), |it| format!("{it} = "))));
        result
    }

    /// Of [`CALLEE`], unless the area has no generic pointer, as none has in a draw.
    pub fn call(&self, area: &Area) -> Option<Value> {
        let code = self.code;
        let address = (area.space != "buffer" && !self.draws).then(|| self.address(area, B32, 1, 4))?;
        let call = format!("call @keep_less({}, {})", address.generic(code), code.expression(WORD, 1));
        Some(Value { uniform: false, ..code.emit(call, WORD, &[]) })
    }

    /// Reads another work-item's bytes between two barriers. The whole group must come here.
    pub fn exchange(&self) -> Vec<Value> {
        let lines = ["fence.group.release.local.global", "barrier", "fence.group.acquire.local.global"];
        let barrier = || lines.into_iter().for_each(|line| self.code.inst(line.into()));
        barrier();
        let values = self.load(&self.code.one_of(&self.neighbours));
        barrier();
        values
    }
}

/// `converged` says that the whole group comes here together.
pub fn across_lanes(memory: &Memory, converged: bool) -> Value {
    let code = memory.code;
    let whole_waves = converged && (memory.grid[0] * memory.grid[1]).is_multiple_of(64);
    match code.below(7) {
        0 => Value { uniform: true, ..code.emit("ballot", LONG, &[code.expression(BOOL, 1)]) },
        1 => Value { uniform: true, ..code.emit("first", WORD, &[code.expression(WORD, 1)]) },
        2 => {
            let any = code.pick(if whole_waves { WORD } else { BOOL });
            let lane = code.guarded(|| {
                let own = code.emit("lane", WORD, &[]);
                if !whole_waves {
                    return code.select(any, code.emit("first", WORD, &[own]), own);
                }
                let last = code.op("isub", code.emit("wave_size", WORD, &[]), 1);
                let wanted = if code.chance(0.5) { code.op("xor", own, code.below(64)) } else { any };
                code.op("and", wanted, code.one_of(&[last, last, 31.into()]))
            });
            Value { uniform: false, ..code.emit("shuffle", WORD, &[code.expression(WORD, 1), lane]) }
        }
        3 => {
            // The patterns that every target has.
            let step = 1 + code.below(15) as u16;
            let control =
                code.one_of(&[code.below(0x100) as u16, 0x100 + step, 0x110 + step, 0x120 + step, 0x140, 0x141]);
            let [rows, banks] =
                [(); 2].map(|()| if code.chance(0.7) { LaneMove::ALL_ROWS } else { code.below(16) as u8 });
            let dpp = LaneMove::Dpp { control, rows, banks, zeroes: code.chance(0.5) };
            let it = code.one_of(&[dpp, dpp, LaneMove::Swizzle(code.below(0xe000) as u16)]);
            let old =
                if code.chance(0.5) { WORD.constant(code.one_of(&[0, u32::MAX.into()])) } else { code.pick(WORD) };
            let moved = code.emit(it, WORD, &[code.expression(WORD, 1), old][..it.operands()]);
            let user = code.one_of(&["iadd", "isub", "and", "xor", "umax"]);
            Value { uniform: false, ..if code.chance(0.5) { code.op(user, moved, code.pick(WORD)) } else { moved } }
        }
        _ => {
            // Float sums depend on their order.
            let (ty, name) = match code.chance(0.2) && !code.flushes {
                true => (float(code.one_of(&FLOATS)), code.one_of(&["fmin", "fmax"])),
                false => (int(code.one_of(&INTEGERS)), code.one_of(&[&["iadd", "imul"], &COMMUTING[1..]].concat())),
            };
            let scan = code.one_of(&["reduce", "reduce", "inclusive", "exclusive"]);
            let cluster = (scan == "reduce" && code.chance(0.3)).then(|| format!(" cluster {}", 1 << code.below(7)));
            let uniform = scan == "reduce" && cluster.is_none();
            let value = code.bits(code.expression(ty, 1));
            let text = format!("{scan}.{name}.{} {value}{}", ty.width, cluster.unwrap_or_default());
            Value { uniform, ..code.emit(text, ty, &[]) }
        }
    }
}
