//! Writes random kernels in which no two work-items race and nothing is unspecified.
//!
//! Variables live in slots, as in unoptimised code, so that any block may jump to any other.

use std::fmt::Write;

/// The words of each array, and of each work-item's part of a buffer.
pub const WORDS: u32 = 16;
pub const WORK_ITEMS: u32 = 6;
const VARIABLES: u32 = 5;

pub fn kernel(seed: u64) -> String {
    let mut writer = Writer { state: seed, text: String::new(), names: 0, loops: Vec::new(), labels: Vec::new() };
    writer.kernel();
    writer.text
}

struct Loop {
    counter: String,
    next: String,
    end: String,
}

struct Writer {
    state: u64,
    text: String,
    names: u32,
    loops: Vec<Loop>,
    /// Places outside counted loops, to which anything may jump.
    labels: Vec<String>,
}

impl Writer {
    fn below(&mut self, bound: u32) -> u32 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        ((mixed ^ mixed >> 29).wrapping_mul(0x94d0_49bb_1331_11eb) >> 32) as u32 % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.text, "{}", line.as_ref()).unwrap();
    }

    fn label(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn value(&mut self, inst: impl AsRef<str>) -> String {
        let name = format!("%{}", self.label());
        self.line(format!("{name} = {}", inst.as_ref()));
        name
    }

    fn kernel(&mut self) {
        let bytes = 4 * WORDS;
        let table: String = (0..bytes).map(|_| format!("{:02x}", self.below(256))).collect();
        self.line(format!("variable @table constant size {bytes} align 8 bytes \"{table}\""));
        self.line(format!("variable @shared local size {} align 8", bytes * WORK_ITEMS));
        self.line("function @swap(%p: 64, %x: 32) -> 32 {\n%old = load.generic.32 %p\n%c = ult.32 %x, %old");
        self.line("branch %c, less, more\nless: store.generic.32 %p, %x\nreturn %old\nmore: return %x\n}");
        let restrict = self.pick(&["", " restrict"]);
        self.line(format!("kernel @k(%out: global, %in: global{restrict}, %a: 32, %b: 32) max_local_size 64 {{"));
        self.line(format!("slot $0 size {} align 4\nslot $1 size {bytes} align 8", 4 * VARIABLES + 4));
        self.line("slot $2 size 32 align 4\nslot $3 size 8 align 8");
        self.line("%variables = address $0\n%array = address $1\n%counters = address $2\n%pointer = address $3");
        self.line(format!("%id = local_id.x\n%part = imul.32.nsw.nuw %id, {bytes}\n%wide = zext.64.32 %part"));
        self.line("%mine = iadd.64 %out, %wide\n%near = iadd.32 @shared, %part\nstore.private.64 %pointer, %mine");
        self.line(format!("%fuel = iadd.32 %variables, {}\nstore.private.32 %fuel, 4", 4 * VARIABLES));
        let initial: String = (0..WORDS).map(|_| format!(", {}", self.pick(&["%a", "%id", "3", "%b"]))).collect();
        self.line(format!("store.private.32 %array{initial}\nstore.local.32 %near{initial}"));
        self.line("store.private.32 %variables, %a, %b, %id, 1, 0");
        let wild = self.below(4) == 0;
        self.labels = (0..if wild { 4 } else { 0 }).map(|_| self.label()).collect();
        for label in self.labels.clone() {
            self.statements(1);
            self.line(format!("jump {label}\n{label}:"));
        }
        self.statements(3);
        self.statements(3);
        for index in 0..VARIABLES {
            let from = self.value(format!("iadd.32 %variables, {}", 4 * index));
            let to = self.value(format!("iadd.64 %mine, {}", 4 * index));
            let new = self.value(format!("load.private.32 {from}"));
            let old = self.value(format!("load.global.32 {to}"));
            let both = self.value(format!("xor.32 {new}, {old}"));
            self.line(format!("store.global.32 {to}, {both}"));
        }
        self.line("return\n}");
    }

    fn variable(&mut self) -> String {
        let offset = 4 * self.below(VARIABLES);
        self.value(format!("iadd.32 %variables, {offset}"))
    }

    /// The counter of a loop around this place, which is from 0 to 8.
    fn counter(&mut self) -> Option<String> {
        let index = self.below(self.loops.len().max(1) as u32) as usize;
        let counter = self.loops.get(index)?.counter.clone();
        Some(self.value(format!("load.private.32 {counter}")))
    }

    fn expression(&mut self, depth: u32) -> String {
        match self.below(if depth == 0 { 5 } else { 14 }) {
            0 => self.pick(&["0", "1", "2", "7", "-1", "-3", "255", "0x7fffffff", "0x80000000"]).into(),
            1 => self.pick(&["%a", "%b", "%id"]).into(),
            2 => self.counter().unwrap_or("%a".into()),
            3 | 4 => {
                let variable = self.variable();
                self.value(format!("load.private.32 {variable}"))
            }
            5..=7 => self.load(depth - 1),
            8 => {
                let condition = self.condition();
                let x = self.expression(depth - 1);
                let y = self.expression(depth - 1);
                self.value(format!("select.32 {condition}, {x}, {y}"))
            }
            9 => {
                let name = self.pick(&["sdiv", "srem", "udiv", "urem", "ashr", "lshr", "shl", "and"]);
                let x = self.expression(depth - 1);
                let constant = self.pick(&[2, 3, 4, 15]);
                self.value(format!("{name}.32 {x}, {constant}"))
            }
            10 => {
                let [x, y] = [(); 2].map(|()| {
                    let name = self.pick(&["sext", "zext"]);
                    let narrow = self.expression(depth - 1);
                    self.value(format!("{name}.64.32 {narrow}"))
                });
                let name = self.pick(&["iadd", "isub", "imul", "umin", "smax", "ashr"]);
                let wide = self.value(format!("{name}.64 {x}, {y}"));
                let half = self.pick(&["trunc.32.64", "hi"]);
                self.value(format!("{half} {wide}"))
            }
            _ => {
                let name =
                    self.pick(&["iadd", "iadd", "isub", "imul", "xor", "or", "and", "smin", "umin", "smax", "umax"]);
                let x = self.expression(depth - 1);
                let y = self.expression(depth - 1);
                self.value(format!("{name}.32 {x}, {y}"))
            }
        }
    }

    fn condition(&mut self) -> String {
        let name = self.pick(&["ult", "slt", "ule", "sle", "ieq", "ine"]);
        let x = self.expression(1);
        let y = self.expression(0);
        self.value(format!("{name}.32 {x}, {y}"))
    }

    /// An index that leaves room for three more elements, however it is extended.
    fn index(&mut self, depth: u32) -> String {
        let base = match self.below(4) {
            0 => Some(self.expression(depth)).map(|any| self.value(format!("and.32 {any}, 7"))),
            1 => None,
            _ => self.counter(),
        };
        let flags = self.pick(&["", ".nsw", ".nuw", ".nsw.nuw"]);
        let offset = self.below(5);
        match (base, self.below(4)) {
            (None, _) => self.below(WORDS - 3).to_string(),
            // The sum wraps, and the index is in range all the same.
            (Some(base), 0) => {
                let low = self.value(format!("xor.32 {base}, 0x80000000"));
                self.value(format!("iadd.32 {low}, {}", 0x8000_0000 + offset))
            }
            (Some(base), 1) => self.value(format!("isub.32{flags} {}, {base}", 8 + offset)),
            (Some(base), _) => self.value(format!("iadd.32{flags} {base}, {offset}")),
        }
    }

    /// A space and an address in it, aligned to `size`.
    fn address(&mut self, size: u32, writable: bool, depth: u32) -> (&'static str, String) {
        let (space, base) = match self.below(if writable { 6 } else { 9 }) {
            0 | 1 => ("private", "%array".into()),
            2 => ("local", "%near".into()),
            3 => ("generic", self.value("load.private.64 %pointer")),
            4 | 5 => ("global", "%mine".into()),
            6 => ("constant", "@table".into()),
            _ => ("global", "%in".into()),
        };
        let index = self.index(depth);
        let scale = size.min(4);
        if matches!(space, "private" | "local") {
            let offset = self.value(format!("imul.32 {index}, {scale}"));
            return (space, self.value(format!("iadd.32 {base}, {offset}")));
        }
        let extension = self.pick(&["sext", "zext"]);
        let wide = self.value(format!("{extension}.64.32 {index}"));
        let offset = self.value(format!("imul.64 {wide}, {scale}"));
        (space, self.value(format!("iadd.64 {base}, {offset}")))
    }

    /// The bits and the count of the elements of an access, and its alignment.
    fn shape(&mut self) -> (u32, u32, u32) {
        let (bits, count) = self.pick(&[
            (32, 1),
            (32, 1),
            (32, 1),
            (32, 1),
            (32, 2),
            (32, 3),
            (8, 1),
            (8, 7),
            (16, 1),
            (16, 3),
            (64, 1),
            (64, 2),
        ]);
        (bits, count, (bits / 8).min(4))
    }

    fn load(&mut self, depth: u32) -> String {
        let (bits, count, align) = self.shape();
        let (space, address) = self.address(align, false, depth);
        let results: Vec<String> = (0..count).map(|_| format!("%{}", self.label())).collect();
        self.line(format!("{} = load.{space}.{bits} {address} align {align}", results.join(", ")));
        let result = results[self.below(count) as usize].clone();
        match bits {
            32 => result,
            64 => self.value(format!("hi {result}")),
            _ => self.value(format!("sext.32.{bits} {result}")),
        }
    }

    fn store(&mut self) {
        let (bits, count, align) = self.shape();
        let mut values = String::new();
        for _ in 0..count {
            let word = self.expression(u32::from(count < 3));
            let value = match bits {
                32 => word,
                64 => self.value(format!("pack {word}, %b")),
                _ => self.value(format!("trunc.{bits}.32 {word}")),
            };
            write!(values, ", {value}").unwrap();
        }
        let (space, address) = self.address(align, true, 1);
        self.line(format!("store.{space}.{bits} {address}{values} align {align}"));
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..=self.below(3) {
            self.statement(depth);
        }
    }

    fn statement(&mut self, depth: u32) {
        let [first, second, end] = [(); 3].map(|()| self.label());
        match self.below(if depth == 0 { 9 } else { 16 }) {
            0..=2 => {
                let value = self.expression(2);
                let variable = self.variable();
                self.line(format!("store.private.32 {variable}, {value}"));
            }
            3..=5 => self.store(),
            6 if self.below(2) == 0 => {
                let target = self.pick(&["to_generic.private %array", "to_generic.local %near", "iadd.64 %mine, 0"]);
                let generic = self.value(target);
                self.line(format!("store.private.64 %pointer, {generic}"));
            }
            6 => {
                let variable = self.variable();
                let value = self.expression(1);
                let generic = self.value(format!("to_generic.private {variable}"));
                let old = self.value(format!("call @swap({generic}, {value})"));
                let other = self.variable();
                self.line(format!("store.private.32 {other}, {old}"));
            }
            7 | 8 if !self.labels.is_empty() && self.below(2) == 0 => {
                let condition = self.condition();
                let index = self.below(4) as usize;
                let fuel = self.value("load.private.32 %fuel");
                let left = self.value(format!("ine.32 {fuel}, 0"));
                let less = self.value(format!("isub.32 {fuel}, 1"));
                let both = self.value(format!("and.1 {left}, {condition}"));
                let label = self.labels[index].clone();
                self.line(format!(
                    "branch {both}, {first}, {end}\n{first}: store.private.32 %fuel, {less}\njump {label}\n{end}:"
                ));
            }
            7 | 8 => {
                let condition = self.condition();
                let index = self.below(2 * self.loops.len() as u32 + 1) as usize;
                let leave = match self.loops.get(index / 2) {
                    Some(this) => format!("jump {}", [&this.next, &this.end][index % 2]),
                    None if depth == 1 => "return".into(),
                    None => format!("jump {end}"),
                };
                self.line(format!("branch {condition}, {first}, {end}\n{first}: {leave}\n{end}:"));
            }
            9..=12 => {
                let condition = self.condition();
                self.line(format!("branch {condition}, {first}, {second}\n{first}:"));
                self.statements(depth - 1);
                self.line(format!("jump {end}\n{second}:"));
                if self.below(2) == 0 {
                    self.statements(depth - 1);
                }
                self.line(format!("jump {end}\n{end}:"));
            }
            _ => self.counted_loop(depth, [first, second, end]),
        }
    }

    fn counted_loop(&mut self, depth: u32, [head, next, end]: [String; 3]) {
        let counter = self.value(format!("iadd.32 %counters, {}", 4 * self.loops.len()));
        let body = self.label();
        let [start, bound] = [(0, 1), (4, 3)].map(|(least, mask)| {
            let any = if self.below(2) == 0 { self.below(4).to_string() } else { self.expression(0) };
            let part = self.value(format!("and.32 {any}, {mask}"));
            self.value(format!("iadd.32 {part}, {least}"))
        });
        let down = self.below(4) == 0;
        let step = self.pick(&[1, 1, 2]);
        let (start, bound) = if down { (bound, start) } else { (start, bound) };
        let mark = self.pick(&["", "", "", " no_unroll", " unroll"]);
        self.line(format!("store.private.32 {counter}, {start}\njump {head}\n{head}{mark}:"));
        let test = |this: &mut Self, stay: &str| {
            let name =
                this.pick(&["slt", "sle", if step == 1 { "ine" } else { "slt" }, if down { "slt" } else { "ult" }]);
            let now = this.value(format!("load.private.32 {counter}"));
            let (x, y) = if down { (&bound, &now) } else { (&now, &bound) };
            let condition = this.value(format!("{name}.32 {x}, {y}"));
            this.line(format!("branch {condition}, {stay}, {end}"));
        };
        let tests_first = self.below(2) == 0;
        if tests_first {
            test(self, &body);
            self.line(format!("{body}:"));
        }
        self.loops.push(Loop { counter: counter.clone(), next: next.clone(), end: end.clone() });
        self.statements(depth - 1);
        self.loops.pop();
        self.line(format!("jump {next}\n{next}:"));
        let now = self.value(format!("load.private.32 {counter}"));
        let flags = self.pick(&["", ".nsw"]);
        let after = self.value(format!("{}.32{flags} {now}, {step}", if down { "isub" } else { "iadd" }));
        self.line(format!("store.private.32 {counter}, {after}"));
        if tests_first {
            self.line(format!("jump {head}"));
        } else {
            test(self, &head);
        }
        self.line(format!("{end}:"));
    }
}
