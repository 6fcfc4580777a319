//! The stages, in order.

use bumpalo::Bump;

use super::options::Options;
use super::plugin::Plugins;
use super::stats::{Extraction, GraphSize, KernelStats, Seconds};
use crate::Result;
use crate::base::collections::Set;
use crate::base::error::{Within, refuse};
use crate::base::passes::{Dump, PassInfo, PassManager};
use crate::base::time::timed;
use crate::codegen::extract::{Choices, Extracted};
use crate::codegen::machine::{Linear, Peepholes, Selected};
use crate::codegen::regalloc::Routine;
use crate::codegen::select::{self, Candidates, Costs, Skeleton};
use crate::codegen::{emit, finish, place, regalloc};
use crate::ir::{self, FunctionId, Module};
use crate::isa::Target;
use crate::optimiser::egraph::{Index, Saturator, Timeline};
use crate::optimiser::{self, CallGraph, Prepared};

/// What `--dump` calls the result of each stage.
pub const DUMPS: [(&str, &str); 6] = [
    ("prepared", "The IR after inlining, unrolling and the other passes"),
    ("egraph", "Every class of the e-graph, with its members"),
    ("selected", "Machine instructions over virtual registers"),
    ("placed", "The same with exec masks, in their final order"),
    ("allocated", "The same with physical registers"),
    ("finished", "The same with VOPD, waits and hazard remedies"),
];

/// The passes of all stages.
pub fn passes() -> impl Iterator<Item = PassInfo> {
    let mut seen = Set::default();
    let all = optimiser::passes().chain(place::passes()).chain(regalloc::passes()).chain(finish::passes());
    all.filter(move |pass| seen.insert(pass.name))
}

/// What the kernels of a module share.
pub struct Pipeline<'p> {
    pub module: &'p Module<'p>,
    pub target: &'p Target,
    pub options: &'p Options,
    pub index: &'p Index<'p>,
    pub peepholes: Peepholes,
    pub costs: &'p Costs,
    pub plugins: &'p Plugins,
}

/// What the stages made of a kernel, for the tools that explain it.
pub struct Stages<'s> {
    pub skeleton: &'s Skeleton,
    pub candidates: &'s Candidates<'s>,
    pub choices: &'s Choices,
    pub compiled: &'s Compiled,
}

pub struct Compiled {
    pub kernel: emit::Kernel,
    pub stats: KernelStats,
    pub warning: Option<String>,
}

/// The extracted program, with all that outlives the e-graph.
struct Chosen {
    selected: Selected,
    effort: Effort,
}

/// What the statistics say of the stages up to extraction, and the time of all.
struct Effort {
    egraph: GraphSize,
    extraction: Extraction,
    warning: Option<String>,
    seconds: Seconds,
}

impl Effort {
    /// Takes in that of a called function, which has come as far as extraction.
    fn add(&mut self, Effort { egraph, extraction, warning, seconds }: Effort) {
        self.egraph.classes += egraph.classes;
        self.egraph.nodes += egraph.nodes;
        self.egraph.budget_spent |= egraph.budget_spent;
        self.extraction.cost += extraction.cost;
        self.extraction.optimal = self.extraction.optimal.min(extraction.optimal);
        self.warning = self.warning.take().or(warning);
        self.seconds.prepare += seconds.prepare;
        self.seconds.saturate += seconds.saturate;
        self.seconds.select += seconds.select;
        self.seconds.extract += seconds.extract;
    }
}

impl<'p> Pipeline<'p> {
    /// Compiles one kernel. It adds to `dumps` even if it fails. With an `inspector`, the saturator records.
    pub fn compile(
        &self,
        kernel: &ir::Kernel,
        dumps: &mut Vec<Dump>,
        mut inspector: Option<&mut dyn FnMut(&Stages)>,
    ) -> Result<Compiled> {
        let mut manager = self.options.pass_manager(&kernel.signature.name);
        let compiled = match self.run(kernel, &mut manager, inspector.as_mut().map(|it| &mut **it as _)) {
            // As in LLVM, the limits that a kernel asks for are hints.
            Err(error) if kernel.signature.limits != ir::Limits::default() && !error.is_internal() => {
                let mut free = kernel.clone();
                free.signature.limits = ir::Limits::default();
                manager.dumps.clear();
                let warning = Some(format!("its limit on registers is not kept: {error}"));
                self.run(&free, &mut manager, inspector).map(|compiled| Compiled { warning, ..compiled })
            }
            compiled => compiled,
        };
        dumps.append(&mut manager.dumps);
        compiled
    }

    fn run(
        &self,
        kernel: &ir::Kernel,
        manager: &mut PassManager,
        inspector: Option<&mut dyn FnMut(&Stages)>,
    ) -> Result<Compiled> {
        let calls = CallGraph::new(self.module, kernel, manager.runs(&optimiser::INLINE));
        let limits = super::limits::of(&kernel.signature, self.options, self.target);
        let calls = calls.within([limits.vgprs, limits.sgprs]);
        let Some(inspect) = inspector else {
            // The later stages need about as much memory again, and fresh pages are slow. So the e-graph goes first.
            let chosen = self.choose(&calls, None, manager, false, |chosen, _, _| Ok(chosen))?;
            return self.assemble(&calls, chosen, manager);
        };
        self.choose(&calls, None, manager, true, |chosen, manager, (skeleton, candidates, choices)| {
            let compiled = self.assemble(&calls, chosen, manager)?;
            inspect(&Stages { skeleton, candidates, choices, compiled: &compiled });
            Ok(compiled)
        })
    }

    /// The stages up to extraction, of the kernel or of a `callee`. `then` runs while the e-graph lives.
    fn choose<T>(
        &self,
        calls: &CallGraph,
        callee: Option<FunctionId>,
        manager: &mut PassManager,
        records: bool,
        then: impl FnOnce(Chosen, &mut PassManager, (&Skeleton, &Candidates, &Choices)) -> Result<T>,
    ) -> Result<T> {
        let target = self.target;
        let arena = Bump::new();
        let mut seconds = Seconds::default();

        let prepared =
            timed(&mut seconds.prepare, || optimiser::prepare(calls, callee, &arena, target, self.index, manager))?;
        let header = callee.is_none().then_some(&prepared.signature);
        manager.dump("prepared", || ir::text::print_function(&prepared.function, header));

        let (mut saturator, skeleton) = timed(&mut seconds.saturate, || self.saturate(&prepared, records))?;
        timed(&mut seconds.select, || saturator.select(&skeleton.classes()))?;
        manager.dump("egraph", || &saturator);

        let mut candidates = timed(&mut seconds.extract, || Candidates::new(&skeleton, &saturator, target, self.costs));
        self.plugins.apply_costs(&mut candidates, target)?;
        let Extracted { choices, optimal } =
            timed(&mut seconds.extract, || self.extract(&candidates, callee.is_none()))?;
        let mut selected = timed(&mut seconds.extract, || select::lower(&prepared, &candidates, &choices))?;
        selected.frame.peepholes = self.peepholes.clone();
        manager.dump("selected", || &selected);
        self.validate(|| selected.validate(target))?;

        let unproved = || "the ILP reached a limit, so a cheaper program may exist".to_string();
        let effort = Effort {
            egraph: size(&saturator),
            extraction: Extraction { cost: candidates.problem.total(&choices).unwrap_or(f64::NAN), optimal },
            warning: self.budget_warning(&saturator).or_else(|| (optimal == Some(false)).then(unproved)),
            seconds,
        };
        then(Chosen { selected, effort }, manager, (&skeleton, &candidates, &choices))
    }

    /// The stages that follow the kernel's extraction.
    fn assemble(&self, calls: &CallGraph, chosen: Chosen, manager: &mut PassManager) -> Result<Compiled> {
        let Chosen { selected, mut effort } = chosen;
        let Self { target, options, .. } = *self;
        let signature = calls.kernel.signature.clone();
        let limits = super::limits::of(&signature, options, target);

        let linear = self.place(selected, &limits, &mut effort.seconds, manager)?;
        let (allocated, registers) = if !linear.uses_stack() {
            timed(&mut effort.seconds.allocate, || regalloc::allocate(linear, target, &limits, manager))?
        } else {
            let routines = self.routines(calls, linear, &limits, &mut effort, manager)?;
            timed(&mut effort.seconds.allocate, || regalloc::link(routines, target, &limits, manager))?
        };
        manager.dump("allocated", || allocated.text(target));

        let Effort { egraph, extraction, warning, mut seconds } = effort;
        let code = timed(&mut seconds.finish, || finish::finish(allocated, target, manager))?;
        manager.dump("finished", || code.text(target));
        self.validate(|| code.validate(target))?;

        let name = signature.name.clone();
        let kernel = emit::Kernel { signature, code };
        let counts = emit::Counts::of(&kernel, target);
        let stats = KernelStats { name, counts, egraph, extraction, registers: registers.into(), seconds };
        Ok(Compiled { kernel, stats, warning })
    }

    fn place(
        &self,
        selected: Selected,
        limits: &regalloc::Options,
        seconds: &mut Seconds,
        manager: &mut PassManager,
    ) -> Result<Linear> {
        // The scheduler must not spend registers that the kernel cannot have.
        let mut narrowed = self.target.clone();
        narrowed.vgprs = narrowed.vgprs.min(limits.vgprs.unwrap_or(u32::MAX));
        let linear = timed(&mut seconds.place, || place::place(selected, &narrowed, limits.work_items, manager));
        manager.dump("placed", || &linear);
        self.validate(|| linear.validate(self.target)).map(|()| linear)
    }

    /// Allocates a kernel that uses a stack, and takes each function that it reaches as far.
    fn routines(
        &self,
        calls: &CallGraph,
        kernel: Linear,
        limits: &regalloc::Options,
        effort: &mut Effort,
        manager: &mut PassManager,
    ) -> Result<Vec<Routine>> {
        let allocate = |callee, linear, seconds: &mut Seconds, manager: &mut PassManager| {
            timed(&mut seconds.allocate, || Routine::allocate(callee, linear, self.target, limits, manager))
        };
        let mut waiting: Vec<FunctionId> = kernel.callees().collect();
        let mut seen = Set::default();
        let mut routines = vec![allocate(None, kernel, &mut effort.seconds, manager)?];
        while let Some(callee) = waiting.pop() {
            if !seen.insert(callee) {
                continue;
            }
            let name = self.module.functions[callee].name;
            let mut own = PassManager { kernel: name, dumps: Vec::new(), ..*manager };
            let routine = self.choose(calls, Some(callee), &mut own, false, |chosen, _, _| Ok(chosen)).and_then(|it| {
                effort.add(it.effort);
                let linear = self.place(it.selected, limits, &mut effort.seconds, &mut own)?;
                waiting.extend(linear.callees());
                allocate(Some(callee), linear, &mut effort.seconds, &mut own)
            });
            manager.dumps.append(&mut own.dumps);
            routines.push(routine.within(format_args!("function {}", name.escape_debug()))?);
        }
        Ok(routines)
    }

    /// With `records`, the e-graph keeps what the tools for rule authors need.
    pub fn saturate(&self, prepared: &Prepared, records: bool) -> Result<(Saturator<'p>, Skeleton)> {
        let timeline = Timeline::new(prepared.function.graph());
        let denormals = prepared.signature.denormals;
        let mut saturator = Saturator::new(self.index, timeline, denormals, self.options.budget(), records);
        prepared.firings.iter().for_each(|(rule, &count)| saturator.counts[rule].matches = count);
        let skeleton = Skeleton::new(prepared, &mut saturator, self.target)?;
        saturator.settle()?;
        Ok((saturator, skeleton))
    }

    fn extract(&self, candidates: &Candidates, is_kernel: bool) -> Result<Extracted> {
        let problem = &candidates.problem;
        let value = |item| candidates.items[item].0.into();
        if is_kernel && self.plugins.solution.is_some() && self.module.kernels.len() > 1 {
            refuse!("a solution is for one kernel, and this is one of several: choose with --entry");
        }
        match self.plugins.extract(candidates, is_kernel, self.target)? {
            Some(extracted) => Ok(extracted),
            None => self.options.extractor.extract(problem, self.options.extraction_rounds(), &value),
        }
    }

    fn validate(&self, check: impl FnOnce() -> Result<()>) -> Result<()> {
        if self.options.validate { check() } else { Ok(()) }
    }

    fn budget_warning(&self, saturator: &Saturator) -> Option<String> {
        let rules = &self.index.rules.rules;
        let mut spenders: Vec<_> =
            saturator.counts.iter().filter(|(rule, counts)| counts.nodes > 0 && !rules[*rule].required).collect();
        spenders.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.nodes));
        let each =
            spenders.iter().take(3).map(|(rule, counts)| format!("`{}` ({} nodes)", rules[*rule].name, counts.nodes));
        let names = each.collect::<Vec<_>>().join(", ");
        saturator.exhausted.then(|| format!("the rules spent their budget of nodes, most of all {names}"))
    }
}

fn size(saturator: &Saturator) -> GraphSize {
    let graph = &saturator.graph;
    GraphSize {
        classes: graph.number_of_classes(),
        nodes: graph.total_number_of_nodes(),
        budget_spent: saturator.exhausted,
    }
}
