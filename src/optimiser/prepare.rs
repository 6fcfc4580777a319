//! The list of passes that turn a kernel into the one function that the e-graph takes.

use bumpalo::Bump;

use super::analysis::cfg::check_nesting;
use super::analysis::{Analyses, alias};
use super::body::{Body, Linkage};
use super::control::{
    anchors, division_bypass, if_conversion, inline, jump_threading, reducible, select_branches, simplify_cfg,
    waterfall,
};
use super::egraph::{Index, Phase};
use super::loops::{lcssa, licm, partial_unroll, rotate, strength_reduction, unroll};
use super::memory::{
    address_spaces, addressing, arrays, descriptors, layout, load_elimination, sroa, uniform_atomics, vectorise,
};
use super::{CallGraph, Prepared, effect_rules, export, lane_patterns, narrow};
use crate::base::passes::{Pass, PassInfo, PassManager};
use crate::ir::{self, FunctionId};
use crate::isa::Target;
use crate::{Error, Result};

/// It tells whether it changed the body.
type BodyPass = Pass<fn(&mut Body, &Analyses) -> bool>;

enum Step {
    /// CFG simplification follows if it changes anything.
    Run(BodyPass),
    /// It leaves the graph as it is. Simplifying would undo its work.
    Late(BodyPass),
    /// Runs where the pass before it is left out.
    Otherwise(BodyPass),
    /// Notes on each effect what an analysis finds.
    Annotate(fn(&mut Body, &Analyses)),
    /// Up to so many times: runs the first steps and, if one of them changed anything, the second.
    Repeat(u32, &'static [Step], &'static [Step]),
}
use Step::*;

/// Without it, every call stays.
pub const INLINE: PassInfo = PassInfo { name: "inline", level: Some(0), about: "Inlines calls, where that pays" };
const FLATTEN: Step =
    Run(Pass::from_level(1, "flatten", "If-conversion: turns branches into selects", if_conversion::flatten));
const NARROW: Step = Run(Pass::from_level(1, "narrow", "Applies rules with the ranges of values", narrow::narrow));
const LCSSA: Step = Late(Pass::required("lcssa", "Puts divergent loops in LCSSA form", lcssa::close_divergent_loops));

/// A promoted variable may reveal a pointer's space, and that another variable. Unoptimised code needs a round for each level of
/// pointers to variables that hold pointers.
const PROMOTE: Step = Repeat(
    24,
    &[
        Run(Pass::from_level(0, "sroa", "SROA and mem2reg: turns private variables into values", sroa::promote)),
        Run(Pass::from_level(
            0,
            "address-spaces",
            "Infers the spaces of generic pointers",
            address_spaces::infer_spaces,
        )),
        Run(Pass::required("private-atomics", "Turns them into loads and stores", layout::expand_private_atomics)),
    ],
    &[],
);

const UNROLL: Step = Run(Pass::from_level(2, "unroll", "Unrolls loops fully", unroll::unroll_fully));
const ARRAYS: Step =
    Run(Pass::from_level(1, "arrays", "Lowers dynamic indices of small private arrays", arrays::select_elements));
const UNIFORM_ATOMICS: Step = Run(Pass::from_level(
    1,
    "uniform-atomics",
    "Makes one atomic a wave of those at one address",
    uniform_atomics::combine_lanes,
));
const MEMORY_RULES: Step =
    Run(Pass::from_level(1, "memory-rules", "Applies the rules about loads, stores and atomics", |body, it| {
        effect_rules::apply(body, it, Phase::Memory)
    }));
const LANE_RULES: Step =
    Run(Pass::from_level(1, "lane-rules", "Applies the rules about operations across lanes", |body, it| {
        effect_rules::apply(body, it, Phase::Lanes)
    }));
const LANE_PATTERNS: Step = Run(Pass::from_level(
    1,
    "lane-patterns",
    "Turns shuffles by fixed patterns into DPP",
    lane_patterns::match_patterns,
));
const WATERFALL: Step = Run(Pass::required("waterfall", "Loops over divergent descriptors", waterfall::add_loops));

/// Linking runs these on the stages that draw.
const EARLY: &[Step] = &[
    PROMOTE,
    FLATTEN,
    Run(Pass::from_level(1, "thread", "Jump threading", jump_threading::thread_jumps)),
    NARROW,
    Run(Pass::from_level(1, "rotate", "Loop rotation", rotate::rotate_loops)),
    // Each unrolled loop may let variables be promoted, and the next loop be unrolled.
    Repeat(8, &[UNROLL], &[NARROW, PROMOTE]),
    Repeat(1, &[ARRAYS], &[PROMOTE]),
    FLATTEN,
];
const LATE: &[Step] = &[
    Annotate(alias::classify),
    Run(Pass::required("layout", "Gives local and private variables their addresses", layout::lay_out)),
    Run(Pass::from_level(2, "partial-unroll", "Unrolls loops a few times", partial_unroll::unroll_partly)),
    Run(Pass::from_level(
        2,
        "strength-reduce",
        "Turns addresses in loops into recurrences",
        strength_reduction::reduce_strength,
    )),
    Run(Pass::from_level(1, "addresses", "Reassociates addresses to share bases", addressing::rewrite_addresses)),
    Run(Pass::from_level(1, "forward", "Removes redundant loads and dead stores", load_elimination::forward_loads)),
    Run(Pass::from_level(1, "hoist", "LICM for loads", licm::hoist_loads)),
    Run(Pass::from_level(2, "reassociate", "Regroups sums and products of floats", super::reassociate::reassociate)),
    Run(Pass::from_level(
        2,
        "select-branches",
        "Branches around the costly side of selects",
        select_branches::form_branches,
    )),
    Run(Pass::from_level(1, "divide", "Bypasses 64-bit divisions of words", division_bypass::bypass_divisions)),
    Annotate(alias::mark_unwritten),
    LCSSA,
    // Only in LCSSA form is a value that is uniform so at all its uses.
    Repeat(4, &[MEMORY_RULES], &[LCSSA]),
    Repeat(4, &[LANE_RULES], &[LCSSA]),
    Repeat(1, &[LANE_PATTERNS], &[LCSSA]),
    Repeat(1, &[UNIFORM_ATOMICS], &[LCSSA]),
    Repeat(1, &[WATERFALL], &[LCSSA]),
    Late(Pass::from_level(1, "merge", "Vectorises loads and stores", |body, it| {
        vectorise::shape_accesses(body, it, true)
    })),
    Otherwise(Pass::required("split", "Only splits wide accesses, without `merge`", |body, it| {
        vectorise::shape_accesses(body, it, false)
    })),
    Late(Pass::from_level(
        0,
        "descriptors",
        "Sinks descriptors' loads, if SGPRs are short",
        descriptors::load_near_uses,
    )),
];

pub fn passes() -> impl Iterator<Item = PassInfo> {
    fn within(step: &Step) -> Vec<PassInfo> {
        match step {
            Run(pass) | Late(pass) | Otherwise(pass) => vec![pass.info],
            Annotate(_) => Vec::new(),
            Repeat(_, first, second) => first.iter().chain(*second).flat_map(within).collect(),
        }
    }
    [INLINE].into_iter().chain(EARLY.iter().chain(LATE).flat_map(within))
}

/// Prepares the kernel, or else a `callee` of it that stays.
pub fn prepare<'a>(
    calls: &CallGraph,
    callee: Option<FunctionId>,
    arena: &'a Bump,
    target: &Target,
    rules: &Index,
    manager: &mut PassManager,
) -> Result<Prepared<'a>> {
    let mut body = Body::new(calls.module, &calls.kernel.signature, target, rules);
    body.most_vgprs = calls.most_vgprs;
    if calls.has.calls {
        body.linkage = Linkage { callee, is_partial: true, casts_pointers: calls.has.casts };
    }
    inline::inline(&mut body, calls);
    let mut unit = Unit::new(body, manager)?;
    unit.run(if calls.kernel.signature.start.is_some() { &[FLATTEN] } else { EARLY }, manager)?;
    unit.run(LATE, manager)?;
    Prepared::new(unit.body, &unit.analyses, arena)
}

/// Runs the early passes on a body that has just been inlined.
pub(super) fn simplified<'u>(body: Body<'u>, manager: &mut PassManager) -> Result<Body<'u>> {
    let mut unit = Unit::new(body, manager)?;
    unit.run(EARLY, manager).map(|_| unit.body)
}

/// A simplified body, with its analyses.
struct Unit<'u> {
    body: Body<'u>,
    analyses: Analyses,
}

impl<'u> Unit<'u> {
    fn new(mut body: Body<'u>, manager: &mut PassManager) -> Result<Self> {
        reducible::make_reducible(&mut body)?;
        anchors::drop_anchors(&mut body)?;
        let analyses = Analyses::new(simplify_cfg::simplify(&mut body));
        check_nesting(analyses.cfg.nesting())?;
        let unit = Self { body, analyses };
        manager.dump(INLINE.name, || unit.text());
        unit.validate(manager, INLINE.name).map(|()| unit)
    }

    /// Tells whether any step changed the body.
    fn run(&mut self, steps: &[Step], manager: &mut PassManager) -> Result<bool> {
        let mut changed = false;
        let mut ran = false;
        for step in steps {
            match *step {
                Otherwise(_) if ran => {}
                Run(ref pass) | Late(ref pass) | Otherwise(ref pass) => {
                    ran = manager.runs(&pass.info);
                    changed |= manager.run(pass, self, Self::text, |run, unit| unit.apply(run, matches!(step, Run(_))));
                    self.validate(manager, pass.info.name)?;
                }
                Annotate(run) => run(&mut self.body, &self.analyses),
                Repeat(most, first, second) => {
                    for _ in 0..most {
                        if !self.run(first, manager)? {
                            break;
                        }
                        changed = true;
                        self.run(second, manager)?;
                    }
                }
            }
        }
        Ok(changed)
    }

    fn apply(&mut self, run: fn(&mut Body, &Analyses) -> bool, simplifies: bool) -> bool {
        let changed = run(&mut self.body, &self.analyses);
        if changed {
            self.analyses.invalidate();
            match simplifies {
                true => self.analyses.cfg = simplify_cfg::simplify(&mut self.body),
                false => self.body.apply_replacements(),
            }
        }
        changed
    }

    fn text(&self) -> String {
        ir::text::print_function(&export::export(&self.body, &self.analyses.cfg, &Bump::new()).0, None)
    }

    fn validate(&self, manager: &PassManager, pass: &str) -> Result<()> {
        if !manager.validate {
            return Ok(());
        }
        let checked = match self.analyses.are_current(&self.body) {
            true => ir::validate_function(
                &export::export(&self.body, &self.analyses.cfg, &Bump::new()).0,
                Some(self.body.module),
            ),
            false => Err(Error::new("the cached analyses are out of date")),
        };
        checked.map_err(|error| Error::internal(format_args!("after {pass}: {error}")))
    }
}
