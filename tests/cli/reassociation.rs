//! Random sums and products of small whole numbers, which are exact however they are regrouped.

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{Rng, SeedableRng};
use serde_json::json;

use crate::Folder;

const INPUTS: [f64; 4] = [2.0, -3.0, 1.0, 5.0];
/// With divisions by 2, the lowest bit is still within a float's precision.
const LARGEST: f64 = 4096.0;
const MOST_DIVISIONS: u32 = 4;

#[derive(Clone)]
struct Number {
    name: String,
    value: f64,
    /// What it would be with no sign and no division, which bounds every partial result.
    bound: f64,
    divisions: u32,
}

/// A kernel, and what it stores. Most values have one use, as only those are regrouped.
fn kernel(seed: u64) -> (String, Vec<f64>) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut below = |count: usize| random.next_u32() as usize % count;
    let plain = |name: String, value: f64| Number { name, value, bound: value.abs(), divisions: 0 };
    let mut shared = Vec::from_iter(INPUTS.iter().zip(0..).map(|(&value, index)| plain(format!("%x{index}"), value)));
    shared.extend([2.0, -3.0].map(|value| plain(format!("{value:?}"), value)));
    let mut text = format!("kernel @k{seed}(%in: global, %out: global) {{\n%x0, %x1, %x2, %x3 = load.global.32 %in\n");
    let mut unused: Vec<Number> = Vec::new();
    for index in 0..40 {
        let before = unused.clone();
        let mut take = || unused.pop_if(|_| below(3) > 0).unwrap_or_else(|| shared[below(shared.len())].clone());
        let (x, y, z) = (take(), take(), shared[below(shared.len())].clone());
        let (two, most) = (format!("{}, {}", x.name, y.name), x.divisions + y.divisions);
        let (operation, value, bound, divisions) = match below(8) {
            0 | 1 => (format!("fadd.32.fast {two}"), x.value + y.value, x.bound + y.bound, most),
            2 => (format!("fsub.32.fast {two}"), x.value - y.value, x.bound + y.bound, most),
            3 | 4 => (format!("fmul.32.fast {two}"), x.value * y.value, x.bound * y.bound, most),
            5 => (format!("fneg.32 {}", x.name), -x.value, x.bound, x.divisions),
            6 => (format!("fdiv.32.fast {}, {}", x.name, ["2.0", "%x0"][below(2)]), x.value / 2.0, x.bound, most + 1),
            _ => (
                format!("fma.32.fast {two}, {}", z.name),
                x.value * y.value + z.value,
                x.bound * y.bound + z.bound,
                most + z.divisions,
            ),
        };
        if bound > LARGEST || divisions > MOST_DIVISIONS {
            unused = before;
            unused.reverse();
            continue;
        }
        text += &format!("%v{index} = {operation}\n");
        let number = Number { name: format!("%v{index}"), value, bound, divisions };
        shared.extend((below(10) == 0).then(|| number.clone()));
        unused.push(number);
    }
    for (index, number) in unused.iter().enumerate() {
        // A strict sum with 0 makes every zero positive.
        text += &format!("%at{index} = iadd.64 %out, {}\n%more{index} = fadd.32 {}, 0.0\n", 4 * index, number.name);
        text += &format!("store.global.32 %at{index}, %more{index}\n");
    }
    (text + "return\n}\n", unused.iter().map(|number| number.value + 0.0).collect())
}

#[test]
fn regrouping_keeps_every_exact_result() {
    let folder = Folder::new();
    let (kernels, results): (String, Vec<_>) = (0..400).map(kernel).unzip();
    let launches = results.iter().zip(0..).map(|(expected, seed)| {
        let out = json!({"type": "f32", "count": expected.len(), "fill": 0.125, "expect": expected});
        json!({"kernel": format!("k{seed}"), "global_size": [1], "args": [{"type": "f32", "buffer": INPUTS}, out]})
    });
    folder.write("launches.json", json!(Vec::from_iter(launches)).to_string());
    folder.runs_as_expected(&folder.write("a.wfir", kernels), &["--validate"]);
}
