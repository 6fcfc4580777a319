//! What surrounds a kernel's statements: its arguments, the memory that it sets up, its results, and its launch.

use serde_json::json;

use super::code::*;
use super::effects::{Area, CALLEE, COMMUTING, Memory, recursive_callee};
use super::fragment;
use crate::ir::Width::*;
use crate::tools::reduce::GUARD_FILE;

pub const SOURCE_BYTES: u32 = 1024;
/// The kernel's first arguments, 8 bytes apart.
pub const SCALARS: [Type; 8] = [WORD, WORD, WORD, LONG, float(B32), int(B16), int(B8), float(B64)];
/// Then come the negative of [`Memory::far`], a second pointer to the buffer `%one`, and the buffers.
pub const FAR_AT: u32 = 8 * SCALARS.len() as u32;
const ALIAS_AT: u32 = FAR_AT + 8;
pub const BUFFERS_AT: u32 = ALIAS_AT + 8;
const BUFFERS: [&str; 5] = ["%source", "%one", "%two", "%tallies", "%results"];
/// A fragment shader has an image and a sampler after those.
pub const IMAGE_AT: u32 = BUFFERS_AT + 16 * BUFFERS.len() as u32;

/// Most work-groups have one wave, whole or not, as time goes with the count of work-items.
const GROUP_WIDTHS: [u32; 11] = [32, 64, 16, 5, 40, 7, 96, 128, 12, 3, 1];
const GROUP_HEIGHTS: [u32; 11] = [1, 1, 4, 1, 1, 5, 1, 1, 1, 3, 1];
const GROUP_SHARES: [f64; 11] = [4.0, 3.0, 1.0, 3.0, 2.0, 2.0, 0.5, 0.5, 4.0, 1.0, 2.0];

fn buffer(vulkan: bool, name: &'static str, size: u32) -> Area {
    let pointer = Area::new("global", LONG.named(Name::Symbol(name)), size);
    if vulkan { Area { descriptor: format!("{name}, "), ..Area::new("buffer", 0.into(), size) } } else { pointer }
}

/// What is made recursive, so that it stays a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Recursion {
    None,
    Callee,
    /// The callee, and a function with all the kernel's statements.
    Body,
}

/// A function that calls itself once before it runs the body. It has no names for the kernel's arguments.
fn as_function(mut body: String, vulkan: bool) -> String {
    let mut text = String::from("function @body(%again: 1) {\n");
    for (name, index) in BUFFERS.into_iter().zip(0..) {
        if vulkan {
            let words = [0, 1, 2, 3].map(|word| format!("{name}_{word}"));
            for (word, at) in words.iter().zip((BUFFERS_AT + 16 * index..).step_by(4)) {
                text += &format!("  {word} = argument.32 {at}\n");
            }
            body = body.replace(name, &words.join(", "));
        } else {
            text += &format!("  {name} = argument.64 {}\n", BUFFERS_AT + 8 * index);
        }
    }
    text + &format!("  branch %again, again, run\nagain:\n  call @body(false)\n  return\nrun:\n{body}\n  return\n}}\n")
}

/// In hex, with each value of one of the types.
pub fn random_bytes(code: &Code, count: u32, types: &[Type]) -> String {
    let value = |ty: Type| code.edge_bits(ty).to_le_bytes().into_iter().take(ty.width.bytes() as usize);
    hex::encode(Vec::from_iter((0..).flat_map(|_| value(code.one_of(types))).take(count as usize)))
}

/// A module's first lines, with the variables and the function that the body names. `pattern` is random bytes in hex.
pub fn items(body: &str, shared_bytes: u32, pattern: &str, recursion: Recursion) -> String {
    let shared = format!("variable @shared local size {shared_bytes} align 16\n");
    let table = format!("variable @table constant size 64 align 16 bytes \"{}\"\n", &pattern[64..192]);
    let callee = if recursion == Recursion::None { CALLEE.into() } else { recursive_callee() };
    let items = [("@shared", &shared[..]), ("@table", &table), ("@keep_less", &callee)];
    let items = items.map(|(name, item)| if body.contains(name) { item } else { "" }).concat();
    format!("file \"{GUARD_FILE}\"\n{items}")
}

fn flag(is_set: bool, text: &str) -> &str {
    if is_set { text } else { "" }
}

/// A grid, a work-item's number in its group, and that of the group's first work-item unless it is zero.
fn work_items(code: &Code) -> ([u32; 3], Value, Option<Value>) {
    let shape = code.weighted(&GROUP_SHARES);
    let grid = [GROUP_WIDTHS[shape], GROUP_HEIGHTS[shape], 1 + u32::from(code.chance(0.15))];
    let size = grid[0] * grid[1];
    let input = |name| code.emit(name, WORD, &[]);
    // In a group of one, the work-item's own bytes have a uniform address.
    let mut local = if size > 1 { Value { uniform: false, ..input("local_id.x") } } else { 0.into() };
    if grid[1] > 1 {
        local = code.op("iadd", code.op("imul", input("local_id.y"), grid[0]), local);
    }
    (grid, local, (grid[2] > 1 || code.chance(0.3)).then(|| code.op("imul", input("group_id.x"), size)))
}

impl<'c> Memory<'c> {
    /// Writes the kernel's start, where each work-item gets `own_bytes` in some spaces. The fragments of a draw count
    /// as one group.
    pub fn new(code: &'c Code, own_bytes: u32, draws: bool) -> Self {
        let vulkan = draws || code.chance(0.25);
        let (grid, local, first) =
            if draws { ([fragment::INVOCATIONS, 1, 1], fragment::invocation(code), None) } else { work_items(code) };
        let size = grid[0] * grid[1];
        let in_grid = |local| first.map_or(local, |first| code.op("iadd", first, local));
        let item = in_grid(local);
        code.values.replace([local, item].into_iter().chain(first).collect());

        let source = buffer(vulkan, "%source", SOURCE_BYTES);
        let named = |space, name| Area::new(space, WORD.named(Name::Symbol(name)), own_bytes);
        let has = |share| own_bytes > 0 && code.chance(share);
        let mut own = Vec::new();
        let mut neighbours = Vec::new();
        let other = code.op("isub", (size - 1).into(), local);
        if has(1.0) {
            let one = buffer(vulkan, "%one", own_bytes);
            own.push(one.element(code, item));
            // The bytes of the group's first work-item have a uniform address.
            neighbours.push(one.element(code, in_grid(code.one_of(&[other, 0.into()]))));
        }
        if has(0.2) && !vulkan {
            own.push(Area::new("global", code.argument(LONG, ALIAS_AT), own_bytes).element(code, item));
        } else if has(0.3) {
            own.push(buffer(vulkan, "%two", own_bytes).element(code, item));
        }
        if has(0.2) && !draws {
            own.push(named("local", "@shared").element(code, local));
            neighbours.push(named("local", "@shared").element(code, other));
        }
        if has(0.25) {
            code.line(format!("  slot $array size {own_bytes} align 16"));
            own.push(named("private", "$array"));
        }
        // Uninitialised memory gets bytes that differ between work-items.
        for area in own.iter().filter(|area| area.is_temporary()) {
            let start = source.shifted(code, code.op("and", code.op("shl", item, 4), 0x1f0));
            for offset in (0..own_bytes).step_by(16) {
                let words = list([(); 4].map(|()| code.fresh(WORD, false)));
                code.inst(format!("{words} = load.{}.32 {} align 16", source.space, start.shifted(code, offset)));
                code.inst(format!("store.{}.32 {}, {words} align 16", area.space, area.shifted(code, offset)));
            }
        }
        let pointer = (has(0.2) && !vulkan).then(|| named("private", "$pointer"));
        if let Some(pointer) = &pointer {
            code.line("  slot $pointer size 8 align 8".into());
            pointer.store(code, code.one_of(&own).generic(code));
        }
        let tallies = buffer(vulkan, "%tallies", 8 * COMMUTING.len() as u32);
        let indexing = code.one_of(&[0.0, 0.3, 0.3, 0.6]);
        let far = code.one_of(&[-4096, -64, 2048, 4080, 4096, 8208, 0xfff0, 1 << 16, 1 << 20, 1 << 24]);
        let (counters, visited) = Default::default();
        Self { code, draws, grid, item, source, tallies, indexing, far, own, neighbours, pointer, counters, visited }
    }

    /// The bits of the variables, and the busiest bytes of the areas that end with the kernel.
    pub fn results(&self, variables: &[Value]) -> Vec<Value> {
        let code = self.code;
        let mut values: Vec<_> = variables.iter().map(|&it| code.resize(code.bits(it), it.ty.stored())).collect();
        for area in self.own.iter().filter(|area| area.is_temporary()) {
            values.extend([0, 8].map(|offset| area.shifted(code, offset).load(code, LONG)));
        }
        values
    }

    /// What the work-items of a group own in one area.
    fn group_bytes(&self) -> u32 {
        self.grid[0] * self.grid[1] * self.own.first().map_or(4, |area| area.size)
    }

    /// The arguments as the kernel declares them and as a launch gives them, and the bytes that fill the buffers.
    pub fn arguments(&self, body: &str, result_bytes: u32) -> (String, Vec<serde_json::Value>, String) {
        let code = self.code;
        let vulkan = self.source.space == "buffer";
        let is_aliased = body.contains(&format!("argument.64 {ALIAS_AT}"));
        let scalars = SCALARS.map(|ty| random_bytes(code, 8, &[ty])).concat();
        let scalars = scalars + &hex::encode([i64::from(-self.far).to_le_bytes(), [0; 8]].concat());
        let pointers = Vec::from_iter(is_aliased.then(|| json!({"at": ALIAS_AT, "to": 2})));
        let mut declared = format!("%scalars: size {BUFFERS_AT}");
        let mut args = vec![json!({"type": "u8", "value": scalars, "pointers": pointers})];
        let own = self.group_bytes() * self.grid[2];
        let sizes = [SOURCE_BYTES, own, own, self.tallies.size, result_bytes];
        let pattern = random_bytes(code, SOURCE_BYTES + 8, &[WORD, WORD, LONG, float(B32), float(B32), float(B64)]);
        for (binding, name) in BUFFERS.into_iter().enumerate() {
            let kind = if vulkan { format!("buffer 0 {binding}") } else { "global".into() };
            let restrict = flag(code.chance(0.5) && !(is_aliased && name == "%one"), " restrict");
            let read_only = flag(code.chance(0.5) && name == "%source", " read_only");
            declared += &format!(", {name}: {kind} align 16{restrict}{read_only}");
            let digits = 2 * sizes[binding] as usize;
            let data = &pattern.repeat(digits.div_ceil(pattern.len()))[..digits];
            args.push(json!({"type": "u8", "buffer": data, "binding": vulkan.then_some(binding)}));
        }
        (declared, args, pattern)
    }

    /// Stores the results. Gives the module and a launch.
    pub fn finish(&self, name: &str, variables: &[Value], recursion: Recursion) -> (String, serde_json::Value) {
        let Self { code, grid: [x, y, groups], .. } = *self;
        let vulkan = self.source.space == "buffer";
        let values = self.results(variables);
        let results = buffer(vulkan, "%results", 16 * values.len().div_ceil(2) as u32).element(code, self.item);
        (0u32..).zip(values).for_each(|(index, value)| results.shifted(code, 8 * index).store(code, value));

        let body = code.lines.borrow().join("\n");
        let (declared, args, pattern) = self.arguments(&body, results.size * x * y * groups);
        let items = items(&body, self.group_bytes(), &pattern, recursion);
        let (items, body) = match recursion {
            Recursion::Body => (items + &as_function(body, vulkan), "  call @body(true)".into()),
            _ => (items, body),
        };
        let size = if vulkan || code.chance(0.5) { format!(" local_size {x} {y} 1") } else { String::new() };
        let traits = [flag(vulkan, " vulkan"), flag(code.flushes, " flush_denormals"), &size].concat();
        let text = format!("{items}kernel @{name}({declared}){traits} {{\n{body}\n  return\n}}\n");
        (text, json!({"kernel": name, "global_size": [x * groups, y], "local_size": [x, y], "args": args}))
    }
}
