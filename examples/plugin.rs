//! Compiles a module with a cost model and an extractor of its own: `cargo run --example plugin [FILE]`.

use std::error::Error;
use std::path::Path;

use wavefold::plugin::Problem;
use wavefold::{Compiler, Emit, Options, Rules};

/// Takes for each item the candidate whose longest chain of operands costs least, which suits a wave that runs alone.
fn shortest_chains(problem: &Problem) -> Vec<Option<usize>> {
    let mut lengths = vec![f64::INFINITY; problem.items.len()];
    let mut picks = vec![None; problem.items.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        // Operands mostly come after their users.
        for (item, candidates) in problem.items.iter().enumerate().rev() {
            for (index, candidate) in candidates.iter().enumerate() {
                let longest = candidate.operands.iter().map(|&operand| lengths[operand]).fold(0.0, f64::max);
                // Only a strict gain changes a pick, so the picks never form a cycle.
                if longest + candidate.cost < lengths[item] {
                    lengths[item] = longest + candidate.cost;
                    picks[item] = Some(index);
                    changed = true;
                }
            }
        }
    }
    picks
}

fn assembly(path: &Path) -> Result<String, Box<dyn Error>> {
    let mut compiler = Compiler::new(Options::default(), Rules::built_in())?;
    // A machine whose fused multiply-add is slower than a product and a sum.
    compiler.set_costs(|instruction, cost| if instruction.starts_with("v_fma") { 4.0 * cost } else { cost })?;
    compiler.set_extractor(shortest_chains);
    Ok(String::from_utf8(compiler.compile(&std::fs::read(path)?, path, Emit::Asm)?.bytes)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).unwrap_or("examples/saxpy.wgsl".into());
    assembly(path.as_ref())?.lines().filter(|line| line.contains(" ; ")).for_each(|line| println!("{}", line.trim()));
    Ok(())
}

#[test]
fn a_slow_multiply_add_becomes_a_product_and_a_sum() {
    let code = assembly("examples/saxpy.wgsl".as_ref()).unwrap();
    assert!(code.contains("v_mul_f32") && code.contains("v_add_f32") && !code.contains("v_fma"), "{code}");
}
