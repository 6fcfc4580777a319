//! Turns a kernel into the one function that the e-graph takes.

use bumpalo::Bump;

use super::analysis::cfg::Flow;
use super::analysis::{alias, code_motion, ranges, robust, uniformity};
use super::body::Body;
use super::control::{
    anchors, division_bypass, if_conversion, inline, jump_threading, reducible, simplify_cfg, waterfall,
};
use super::loops::{partial_unroll, unroll};
use super::memory::{address_spaces, addressing, arrays, descriptors, layout, load_elimination, sroa, vectorise};
use super::{EffectFacts, Prepared, export, narrow};
use crate::base::error::refuse;
use crate::base::passes::{PassInfo, PassManager};
use crate::ir::{Kernel, Module, validate_function};
use crate::isa::Target;
use crate::{Error, Result};

pub fn passes() -> impl Iterator<Item = PassInfo> {
    let names = "narrow flatten thread unroll partial-unroll arrays rotate divide addresses forward hoist merge";
    names.split(' ').map(|name| PassInfo { name, level: Some(1 + u8::from(name.ends_with("unroll"))), about: "" })
}

fn runs(manager: &PassManager, name: &str) -> bool {
    passes().any(|pass| pass.name == name && manager.runs(&pass))
}

/// Unoptimised code needs a round of promotion for each level of pointers to variables that hold pointers.
const MOST_PROMOTION_ROUNDS: usize = 24;
const MOST_UNROLLING_ROUNDS: usize = 8;
/// Twice what SPIR-V allows. Each level keeps a mask alive, so the time of several passes grows with the square of it.
const MOST_NESTING: usize = 2048;

pub fn prepare<'a>(
    module: &Module<'a>,
    kernel: &Kernel,
    arena: &'a Bump,
    target: &Target,
    options: &mut PassManager,
) -> Result<Prepared<'a>> {
    let mut body = Body::new(module, &kernel.signature, target.wave_size);
    inline::inline(&mut body, kernel.function)?;
    reducible::make_reducible(&mut body)?;
    anchors::drop_anchors(&mut body)?;
    let flow = simplify_cfg::tidy(&mut body);
    check_nesting(flow.nesting())?;
    let mut passes = Passes { body, flow, options };
    passes.check("inlining")?;
    passes.promote()?;
    passes.simplify()?;
    passes.run("classifying accesses", |body, flow| {
        alias::classify(body, flow);
        false
    })?;
    let sizes = layout::lay_out(&mut passes.body, &passes.flow, target)?;
    passes.run("layout", |_, _| true)?;
    passes.optimise("partial-unroll", partial_unroll::unroll_partly)?;
    passes.optimise("addresses", addressing::rewrite_addresses)?;
    passes.optimise("forward", load_elimination::forward_loads)?;
    passes.optimise("hoist", load_elimination::hoist_loads)?;
    passes.optimise("divide", division_bypass::bypass_divisions)?;

    let Passes { body, flow, .. } = &mut passes;
    alias::mark_unwritten(body, flow);
    let mut uniformity = uniformity::close_divergent_loops(body, flow);
    if waterfall::add_loops(body, &uniformity) {
        *flow = simplify_cfg::tidy(body);
        uniformity = uniformity::close_divergent_loops(body, flow);
    }
    vectorise::shape_accesses(body, &uniformity, runs(options, "merge"));
    body.apply_replacements();
    descriptors::load_near_uses(body, flow);
    let uniformity = uniformity::Uniformity::new(body, flow);
    let ranges = ranges::Ranges::new(body, flow, &code_motion::Schedule::new(body, flow));
    anchors::reveal(body);
    *flow = export::fuse_latches(body, flow);
    passes.check("splitting accesses")?;

    let Passes { body, flow, .. } = &passes;
    let (mut function, values) = export::export(body, flow, arena);
    function.slots.clear();
    let mut prepared = Prepared {
        function,
        signature: kernel.signature.clone(),
        divergent: Default::default(),
        ranges: Default::default(),
        effects: Default::default(),
        local_bytes: sizes.local,
        scratch_bytes: sizes.private,
    };
    prepared
        .divergent
        .extend(values.iter().filter(|&(old, _)| uniformity.is_divergent(old)).filter_map(|(_, &new)| new));
    for (block, data) in &body.blocks {
        let facts = data.effects.iter().map(|effect| EffectFacts {
            objects: effect.objects,
            scalar: effect.scalar,
            offset: robust::foldable(body, effect),
        });
        prepared.effects[block] = facts.collect();
        for (&old, &new) in data.parameters.iter().zip(&prepared.function.blocks[block].parameters) {
            let (least, most) = ranges.of(body, old).bounds(false);
            if most - least < body.width(old).mask().into() {
                prepared.ranges.insert(new, (least as u64, most as u64));
            }
        }
    }
    Ok(prepared)
}

pub fn check_nesting(depth: usize) -> Result<()> {
    if depth > MOST_NESTING {
        refuse!("its branches and loops are nested deeper than the limit of {MOST_NESTING}");
    }
    Ok(())
}

/// A body in tidy form, with its flow.
struct Passes<'p> {
    body: Body<'p>,
    flow: Flow,
    options: &'p PassManager<'p>,
}

impl Passes<'_> {
    /// Runs a pass, which tells whether it left anything to tidy.
    fn run(&mut self, name: &str, pass: impl FnOnce(&mut Body, &Flow) -> bool) -> Result<bool> {
        let changed = pass(&mut self.body, &self.flow);
        if changed {
            self.flow = simplify_cfg::tidy(&mut self.body);
            self.check(name)?;
        }
        Ok(changed)
    }

    fn optimise(&mut self, pass: &str, run: impl FnOnce(&mut Body, &Flow) -> bool) -> Result<bool> {
        if runs(self.options, pass) { self.run(pass, run) } else { Ok(false) }
    }

    /// Simplifies the control flow. Each unrolled loop may let variables be promoted, and the next loop be unrolled.
    fn simplify(&mut self) -> Result<()> {
        self.optimise("flatten", if_conversion::flatten)?;
        self.optimise("thread", jump_threading::thread_jumps)?;
        self.optimise("narrow", narrow::narrow)?;
        self.optimise("rotate", jump_threading::rotate_loops)?;
        for _ in 0..MOST_UNROLLING_ROUNDS {
            if !self.optimise("unroll", unroll::unroll_fully)? {
                break;
            }
            self.optimise("narrow", narrow::narrow)?;
            self.promote()?;
        }
        if self.optimise("arrays", arrays::select_elements)? {
            self.promote()?;
        }
        self.optimise("flatten", if_conversion::flatten)?;
        Ok(())
    }

    fn check(&self, pass: &str) -> Result<()> {
        if !self.options.validate {
            return Ok(());
        }
        let arena = Bump::new();
        validate_function(&export::export(&self.body, &self.flow, &arena).0, Some(self.body.module))
            .map_err(|error| Error::internal(format_args!("after {pass}: {error}")))
    }

    /// A promoted variable may reveal a pointer's space, and that another variable.
    fn promote(&mut self) -> Result<()> {
        for _ in 0..MOST_PROMOTION_ROUNDS {
            let promoted = self.run("promotion", |body, _| sroa::promote(body))?;
            let inferred = self.run("inferring spaces", address_spaces::infer_spaces)?;
            if !(self.run("expanding atomics", |body, _| layout::expand_private_atomics(body))? || promoted || inferred)
            {
                break;
            }
        }
        Ok(())
    }
}
