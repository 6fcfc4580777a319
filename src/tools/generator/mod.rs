//! Generates random kernels and fragment shaders in the text IR, with their launches. None races or depends on an
//! unspecified value.
//!
//! Each kernel has only some kinds of statement, so that those meet more often: swarm testing, after Groce et al.

mod arithmetic;
mod code;
mod control;
mod effects;
mod fragment;
mod frame;
mod shapes;

use crate::Rules;
use code::{Code, Value, WORD, int};
use control::{Body, Context, EXIT, FRAGMENT, MEMORY, ROOM, STATEMENTS, is_drawn};
use effects::Memory;
use frame::{Recursion, SCALARS, SOURCE_BYTES};
use shapes::Pattern;

/// The lines of a body, its most variables, its kinds of statement, and the bytes that a work-item owns in each space.
const SIZES: [[u32; 4]; 4] = [[16, 2, 3, 32], [50, 4, 6, 64], [130, 24, 9, 64], [600, 40, 14, 64]];
/// A small kernel is quick to check, and few of its values are lost.
const SIZE_SHARES: [f64; 4] = [72.0, 22.0, 5.3, 0.7];

/// Seeds take them in turn. Their count shares no factor with those of the other things that go by the seed.
const RECURSIONS: [Recursion; 7] = {
    use Recursion::*;
    [None, None, Callee, None, None, Callee, Body]
};

/// The shapes of all rules, and those of the rules that are not built in.
pub struct Generator<'r>([Vec<Pattern<'r>>; 2]);

impl<'r> Generator<'r> {
    pub fn new(rules: &'r Rules) -> Self {
        let built_in: Vec<bool> = rules.files.iter().map(|file| file.is_built_in()).collect();
        let all = shapes::patterns(rules);
        let added: Vec<_> = all.iter().filter(|it| !built_in[it.rule.file]).cloned().collect();
        Self([all.clone(), if added.is_empty() { all } else { added }])
    }

    /// The text of a module with one kernel, and a launch. An odd seed takes its shapes from the added rules alone.
    pub fn kernel(&self, seed: u64) -> (String, serde_json::Value) {
        self.generate(seed, RECURSIONS[seed as usize % RECURSIONS.len()], false)
    }

    /// The text of a module with a vertex and a fragment stage, and a draw.
    pub fn pipeline(&self, seed: u64) -> (String, serde_json::Value) {
        self.generate(seed, Recursion::None, true)
    }

    /// A kernel in which all calls can be inlined.
    #[cfg(test)]
    pub fn kernel_without_recursion(&self, seed: u64) -> (String, serde_json::Value) {
        self.generate(seed, Recursion::None, false)
    }

    fn generate(&self, seed: u64, recursion: Recursion, draws: bool) -> (String, serde_json::Value) {
        let code = &Code::new(seed);
        let [lines, most_variables, kinds, own_bytes] = SIZES[code.weighted(&SIZE_SHARES)];
        let mut shares = STATEMENTS.map(|_| 0.0);
        shares[0] = 0.3;
        let mut left = STATEMENTS.map(|(share, needs, _)| if is_drawn(needs, draws) { share.sqrt() } else { 0.0 });
        for _ in 0..kinds {
            let kind = code.weighted(&left);
            left[kind] = 0.0;
            shares[kind] = STATEMENTS[kind].0 * code.one_of(&[1.0, 1.0, 2.5]);
        }
        // Most shaders have each statement of their own, and some kinds of control flow to put those in.
        for (share, (usual, needs, _)) in shares.iter_mut().zip(STATEMENTS).filter(|_| draws) {
            if needs & FRAGMENT != 0 && code.chance(0.8) || needs == ROOM && code.chance(0.3) {
                *share = usual;
            }
        }
        let lines = if draws { lines + 40 } else { lines };
        let needs =
            STATEMENTS.iter().zip(shares).fold(0, |all, (it, share)| if share > 0.0 { all | it.1 } else { all });
        let memory = &code.guarded(|| Memory::new(code, if needs & MEMORY != 0 { own_bytes } else { 0 }, draws));

        let scalars =
            (0..).zip(SCALARS).filter(|&(at, ty)| at < 3 || code.chance(0.25) && !(ty.is_float && code.flushes));
        let scalars: Vec<_> = scalars.map(|(at, ty)| code.argument(ty, 8 * at)).collect();
        let uniformity = code.one_of(&[0.0, 0.3, 0.3, 0.75]);
        let varying = code.guard("and", code.op("shl", memory.item, 3), SOURCE_BYTES / 2 - 8);
        let sources = [memory.source.shifted(code, varying), memory.source.clone()];
        // The first variable can take any word.
        let first_value = |index| {
            let ty = if index == 0 { WORD } else { code.any_type() };
            let uniform = index > 0 && code.chance(uniformity);
            let address = sources[usize::from(uniform)].shifted(code, 8 * code.below(SOURCE_BYTES / 16));
            Value { ty, uniform, ..code.resize(address.load(code, int(ty.stored())), ty.width) }
        };
        let variables: Vec<_> = (0..most_variables - code.below(most_variables * 3 / 4 + 1)).map(first_value).collect();
        code.values.borrow_mut().extend(scalars.iter().chain(&variables));

        let assignable = Vec::from_iter(0..variables.len());
        let context =
            Context { assignable, depth: 0, exits: Vec::new(), converged: true, waves: !draws, is_late: false };
        let slots = code.chance(0.15).then_some(0);
        let room = code.lines.borrow().len() + lines as usize * if slots.is_some() { 2 } else { 1 };
        let patterns = &self.0[seed as usize % 2];
        let mut body = Body { code, memory, patterns, variables, slots, scalars, shares, uniformity, room };
        let may_return = (needs & EXIT != 0 || draws) && code.chance(0.4);
        body.statements(&context, if may_return && code.chance(if draws { 0.2 } else { 0.5 }) { 0 } else { lines });
        if may_return {
            body.room += if draws { lines as usize / 2 } else { 0 };
            body.with_returns(context, lines);
        }
        if draws {
            return fragment::finish(memory, &body.variables);
        }
        memory.finish(&format!("k{seed}"), &body.variables, recursion)
    }
}
