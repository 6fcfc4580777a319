//! Runs a function on many arguments, and measures its error.

use std::path::Path;
use std::sync::LazyLock;

use bumpalo::Bump;
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::frontend::math::{Function, call};
use crate::ir::{Access, Block, Builder, Denormals, Input, Kind, OpName, Permissions, Space, Terminator, Value, Width};
use crate::isa::meaning::Approximations;
use crate::simulation::emulator::{self, CodeObject};
use crate::simulation::interpreter;
use crate::simulation::launch::parse_launches;
use crate::{Compiler, Emit, Options, Rules};

/// The 64-bit words of each work-item: its arguments, whose place its results take.
const WORDS: usize = 4;

static COMPILER: LazyLock<Compiler> = LazyLock::new(|| Compiler::new(Options::default(), Rules::built_in()).unwrap());

/// Runs what `body` builds on each row of bits, several times over: in the interpreter, and compiled in the emulator, with
/// the hardware's approximations as far off as they may be in each way. The results follow one another.
pub fn run_rows(
    parameters: &[Width],
    rows: &[[u64; 3]],
    denormals: Denormals,
    body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
) -> Vec<[u64; 2]> {
    let arena = Bump::new();
    let mut module = crate::ir::text::parse("kernel @k(%rows: global) { return }", &arena).unwrap();
    module.kernels[0].signature.denormals = denormals;
    let b = &mut Builder::new(&arena, &mut module.functions[module.kernels[0].function], Block::ENTRY);
    let [group, size, local] = [Input::GroupId(0), Input::LocalSize(0), Input::LocalId(0)].map(|input| b.input(input));
    let first = b.op(OpName::Imul, &[group, size]);
    let index = b.op(OpName::Iadd, &[first, local]);
    let offset = b.op_with(OpName::Imul, index, 8 * WORDS as u64);
    let base = b.value(Kind::Argument(0), &[], Width::B64);
    let offset = b.resize(offset, Width::B64, false);
    let address = b.op(OpName::Iadd, &[base, offset]);
    let access = Access::new(Space::Global, 8);
    let words = b.inst(Kind::Load(access), &[address], &vec![Width::B64; parameters.len()]);
    let arguments: Vec<_> = words.iter().zip(parameters).map(|(&word, &width)| b.resize(word, width, false)).collect();
    let mut stored = vec![address];
    stored.extend(body(b, &arguments).into_iter().map(|result| b.resize(result, Width::B64, false)));
    b.inst(Kind::Store(access), &stored, &[]);
    b.terminate(Terminator::Return(&[]));
    crate::ir::validate(&module).unwrap();

    let count = rows.len().next_multiple_of(64);
    let padded = rows.iter().cycle().take(count);
    let bytes: Vec<u8> = padded.flat_map(|row| row.iter().chain(&[0]).flat_map(|word| word.to_le_bytes())).collect();
    let args = format!(r#"[{{"type": "u8", "buffer": "{}"}}]"#, hex::encode(bytes));
    let launch = parse_launches(&format!(r#"{{"kernel": "k", "global_size": [{count}], "args": {args}}}"#)).unwrap();
    let options = interpreter::Options { approximations: Approximations::Mixed, ..Default::default() };
    let mut outcomes = vec![interpreter::run(&module, &launch[0], &options).unwrap()];
    let text = crate::ir::text::print(&module);
    let object =
        CodeObject::load(&COMPILER.compile(text.as_bytes(), Path::new("k.wfir"), Emit::Object).unwrap().bytes).unwrap();
    for approximations in [Approximations::Nearest, Approximations::Low, Approximations::High, Approximations::Mixed] {
        outcomes.push(object.run(&launch[0], &emulator::Options { approximations, ..Default::default() }).unwrap());
    }
    let words = outcomes.iter().flat_map(|it| it.buffers[0].1.as_chunks().0.chunks(WORDS).take(rows.len()));
    words.map(|row| [row[0], row[1]].map(u64::from_le_bytes)).collect()
}

/// A function as some kernel calls it.
#[derive(Clone, Copy, Debug)]
pub struct Subject {
    pub function: Function,
    pub width: Width,
    pub permissions: Permissions,
    pub denormals: Denormals,
}

impl Subject {
    pub fn new(function: Function, width: Width) -> Self {
        Self { function, width, permissions: Permissions::empty(), denormals: Denormals::Keep }
    }

    fn takes_count(self) -> bool {
        matches!(self.function, Function::Pown | Function::Rootn)
    }

    /// Whether the result of this index is an integer or a boolean.
    pub fn gives_integer(self, index: usize) -> bool {
        self.function.results(Width::B64)[index] != Width::B64
    }

    /// Rounds a row of arguments to what the function takes.
    pub fn fit(self, row: [f64; 3]) -> [f64; 3] {
        let [x, y, z] = row.map(|value| self.width.to_f64(self.width.float(value)));
        [x, if self.takes_count() { (row[1] as i32).into() } else { y }, z]
    }

    pub fn run(self, rows: &[[f64; 3]]) -> Vec<[f64; 2]> {
        let encode = |row: &[f64; 3]| {
            let [x, y, z] = row.map(|value| self.width.float(value));
            [x, if self.takes_count() { row[1] as i32 as u64 } else { y }, z]
        };
        let bits: Vec<_> = rows.iter().map(encode).collect();
        let results = run_rows(&self.function.parameters(self.width), &bits, self.denormals, |b, arguments| {
            b.permissions = self.permissions;
            call(b, self.function, arguments, self.denormals).to_vec()
        });
        let count = self.function.results(self.width).len();
        let decode = |index: usize, bits: u64| match index < count && self.gives_integer(index) {
            true => f64::from(bits as i32),
            false => self.width.to_f64(bits),
        };
        results.into_iter().map(|[first, second]| [decode(0, first), decode(1, second)]).collect()
    }

    /// Every combination of the values at which functions have special cases.
    pub fn edges(self) -> Vec<[f64; 3]> {
        let width = self.width;
        let infinity = self.width.float(f64::INFINITY);
        let ends = [1, 3, 1 << (width.precision() - 1), infinity - 1, width.float(0.5) - 1, width.float(1.0) + 1];
        let mut sizes = vec![0.0, 1.0, f64::INFINITY, f64::NAN, 0.5, 2.0];
        let arity = self.function.parameters(width).len();
        if arity < 3 {
            sizes.extend([
                0.25,
                1.5,
                2.5,
                3.0,
                4.0,
                1000.0,
                1001.0,
                1e9,
                3e9,
                2f64.powi(width.precision() as i32) - 1.0,
            ]);
            sizes.extend(ends.map(|bits| width.to_f64(bits)));
        }
        let values: Vec<f64> = sizes.iter().flat_map(|&size| [size, -size]).collect();
        let digit = |number: usize, place: usize| values[number / values.len().pow(place as u32) % values.len()];
        (0..values.len().pow(arity as u32))
            .map(|number| self.fit([0, 1, 2].map(|place| digit(number, place))))
            .collect()
    }

    /// Any bits, moderate sizes, and the neighbours of 1 and of the multiples of 1/2 and pi/2.
    pub fn samples(self, count: usize) -> Vec<[f64; 3]> {
        let mut rng = TestRng::deterministic_rng(RngAlgorithm::XorShift);
        let precision = f64::from(self.width.precision());
        let number = |rng: &mut TestRng| {
            let unit = rng.random_range(-1.0..1.0);
            let nudge = 1.0 + unit * (-rng.random_range(0.0..precision)).exp2();
            match rng.random_range(0..8) {
                0 | 1 => self.width.to_f64(rng.random()),
                2 => unit,
                3 => 4.0 * unit,
                4 => unit * rng.random_range(-12.0..12f64).exp2(),
                5 => nudge.copysign(rng.random_range(-1.0..3.0)),
                6 => nudge * (unit * 40.0).round() / 2.0,
                _ => (unit * rng.random_range(0.0..34f64).exp2()).round() * std::f64::consts::FRAC_PI_2,
            }
        };
        let range = self.width.to_f64(self.width.float(f64::INFINITY) - 1).log2();
        let row = |index| {
            let [x, mut y, z] = self.fit([(); 3].map(|()| number(&mut rng)));
            // A power's error grows with the size of its result.
            if index % 2 == 0 && matches!(self.function, Function::Pow | Function::Powr | Function::Pown) {
                y = rng.random_range(-range..range) / x.abs().log2();
            }
            self.fit([x, y, z])
        };
        (0..count).map(row).collect()
    }
}

/// The distance in units of the last place of `size`. An infinity stands for the power of two after the last float.
pub fn ulps(found: f64, wanted: f64, size: f64, width: Width) -> f64 {
    if found.is_nan() || wanted.is_nan() {
        return if found.is_nan() == wanted.is_nan() { 0.0 } else { f64::INFINITY };
    }
    if found == wanted || (found.is_infinite() && width.float(wanted) == width.float(found)) {
        return if found.is_sign_negative() == wanted.is_sign_negative() { 0.0 } else { f64::INFINITY };
    }
    let top = libm::ilogb(width.to_f64(width.float(f64::INFINITY) - 1));
    let halved = if found.is_infinite() { libm::ldexp(found.signum(), top) } else { found / 2.0 };
    let distance = if found.is_infinite() { (halved - wanted / 2.0).abs() * 2.0 } else { (found - wanted).abs() };
    let place = libm::ilogb(size).clamp(1 - top, top) + 1 - width.precision() as i32;
    libm::ldexp(distance, -place)
}
