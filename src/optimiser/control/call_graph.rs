//! The call graph of a kernel: which functions stay calls, and what each of those must be given beside its arguments.

use crate::base::collections::{Map, Set};
use crate::ir::{Function, FunctionId, Input, Inst, Kernel, Kind, Module, Space, StackOp, Width};

/// When inlining costs too much. Sizes count instructions and blocks, before any optimisation.
struct Limits {
    /// Every function is inlined into a kernel that then has no more than this.
    kernel: u64,
    /// In a larger one, a function's further copies may add this much.
    growth: u64,
}

const USUAL: Limits = Limits { kernel: 1_000_000, growth: 20_000 };
const NOINLINE: Limits = Limits { kernel: 20_000, growth: 2_000 };
/// The size up to which a function costs little more than a call of it.
const SMALL: u64 = 200;

const REGISTERS: usize = 16;

/// Something that only the kernel can compute, with its width.
pub type Need = (Kind, Width);

#[derive(Default)]
pub struct Node {
    pub stays: bool,
    /// These two hold for it with all that it calls. They are found only if some function stays.
    pub crosses_lanes: bool,
    pub needs: Vec<Need>,
    /// How many calls name it.
    sites: u64,
}

/// What the kernel has, with all the functions that it reaches.
#[derive(Default)]
pub struct Contents {
    /// Calls that stay.
    pub calls: bool,
    pub work_across_lanes: bool,
    /// Generic pointers that are made from local or private ones.
    pub casts: bool,
    pub allocas: bool,
}

pub struct CallGraph<'m> {
    pub module: &'m Module<'m>,
    pub kernel: &'m Kernel,
    /// The most words that a call passes in the registers of one file, either way.
    pub registers: usize,
    pub most_vgprs: Option<u32>,
    pub has: Contents,
    /// Where its arguments start among those of the body.
    pub first_argument: u32,
    nodes: Map<FunctionId, Node>,
    /// Callees come before their callers, but for recursion.
    postorder: Vec<FunctionId>,
}

fn insts<'f>(function: &'f Function) -> impl Iterator<Item = &'f Inst<'f>> {
    function.blocks.values().flat_map(|data| &data.insts)
}

fn callees<'f>(function: &'f Function) -> impl Iterator<Item = FunctionId> + 'f {
    insts(function).filter_map(|inst| if let Kind::Call(callee) = inst.kind { Some(callee) } else { None })
}

impl<'m> CallGraph<'m> {
    /// Without `inlines`, every call stays, but in a stage that draws.
    pub fn new(module: &'m Module<'m>, kernel: &'m Kernel, inlines: bool) -> Self {
        let mut graph = Self {
            module,
            kernel,
            registers: REGISTERS,
            most_vgprs: None,
            has: Contents::default(),
            first_argument: 0,
            nodes: Map::default(),
            postorder: Vec::new(),
        };
        graph.search();
        let draws = kernel.signature.shader.is_some() || kernel.signature.start.is_some();
        let whole = graph.measure(|_, _, _| false);
        graph.measure(|function, sites, size| {
            let Limits { kernel, growth } = if function.noinline && !draws { NOINLINE } else { USUAL };
            !(inlines || draws) || whole > kernel && size > SMALL && size.saturating_mul(sites - 1) > growth
        });
        let has = &mut graph.has;
        for inst in graph.postorder.iter().flat_map(|&id| insts(&module.functions[id])) {
            has.work_across_lanes |= inst.kind.crosses_lanes();
            has.casts |= matches!(inst.kind, Kind::ToGeneric(_));
            has.allocas |= matches!(inst.kind, Kind::Stack(StackOp::Allocate(_)));
        }
        has.calls = graph.nodes.values().any(|node| node.stays);
        if has.calls {
            graph.propagate();
        }
        graph
    }

    /// Leaves most of so few registers to what is not passed.
    #[must_use]
    pub fn within(self, caps: [Option<u32>; 2]) -> Self {
        let fewest = caps.into_iter().flatten().min().unwrap_or(u32::MAX);
        Self { registers: (fewest as usize / 3).clamp(1, REGISTERS), most_vgprs: caps[0], ..self }
    }

    pub fn node(&self, function: FunctionId) -> &Node {
        &self.nodes[&function]
    }

    /// Goes depth first. The target of each back edge stays, which leaves no cycle among the others.
    fn search(&mut self) {
        let Self { module, kernel, .. } = *self;
        let mut on_path: Set<FunctionId> = [kernel.function].into_iter().collect();
        let mut path = vec![(kernel.function, callees(&module.functions[kernel.function]))];
        self.nodes.insert(kernel.function, Node::default());
        while let Some((id, rest)) = path.last_mut() {
            let Some(callee) = rest.next() else {
                on_path.remove(id);
                self.postorder.push(*id);
                path.pop();
                continue;
            };
            let is_new = !self.nodes.contains_key(&callee);
            let node = self.nodes.entry(callee).or_default();
            node.sites += 1;
            node.stays |= on_path.contains(&callee);
            if is_new {
                on_path.insert(callee);
                path.push((callee, callees(&module.functions[callee])));
            }
        }
    }

    /// Finds each function's size with its callees inlined, and gives the sum for the kernel and for those that stay.
    /// `keeps` takes a function with its count of calls and that size, and says whether it is to stay.
    fn measure(&mut self, keeps: impl Fn(&Function, u64, u64) -> bool) -> u64 {
        let mut inlined: Map<FunctionId, u64> = Map::default();
        let mut total = 0u64;
        for &id in &self.postorder {
            let function = &self.module.functions[id];
            let own = function.blocks.values().map(|data| data.insts.len() as u64 + 1).sum();
            let size = callees(function).filter_map(|it| inlined.get(&it).copied()).fold(own, u64::saturating_add);
            let node = self.nodes.entry(id).or_default();
            node.stays |= node.sites > 0 && keeps(function, node.sites, size);
            if node.stays || node.sites == 0 {
                total = total.saturating_add(size);
            } else {
                inlined.insert(id, size);
            }
        }
        total
    }

    /// Whether a called function must be given the value of an instruction.
    fn is_need(&self, kind: Kind) -> bool {
        match kind {
            Kind::Input(Input::Lane | Input::WaveSize | Input::Aperture(_)) => false,
            Kind::Input(Input::LocalSize(_)) => self.kernel.signature.local_size.is_none(),
            Kind::Input(Input::LocalId(axis)) => {
                self.kernel.signature.local_size.is_none_or(|size| size[usize::from(axis)] > 1)
            }
            Kind::Input(_) | Kind::Argument(_) => true,
            Kind::GlobalAddress(global) => matches!(self.module.globals[global].space, Space::Local | Space::Private),
            _ => false,
        }
    }

    fn propagate(&mut self) {
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &id in &self.postorder {
                let function = &self.module.functions[id];
                let called: Vec<&Node> = callees(function).map(|callee| self.node(callee)).collect();
                let own = insts(function).filter(|inst| self.is_need(inst.kind));
                let own = own.map(|inst| (inst.kind, function.widths[inst.results[0]]));
                let mut seen = Set::default();
                let all = own.chain(called.iter().flat_map(|node| &node.needs).copied());
                let needs: Vec<Need> = all.filter(|&need| seen.insert(need)).collect();
                let crosses_lanes = called.iter().any(|node| node.crosses_lanes)
                    || insts(function).any(|inst| inst.kind.crosses_lanes());
                let node = self.nodes.entry(id).or_default();
                changed |= needs.len() > node.needs.len() || crosses_lanes != node.crosses_lanes;
                node.needs = needs;
                node.crosses_lanes = crosses_lanes;
            }
        }
    }
}
