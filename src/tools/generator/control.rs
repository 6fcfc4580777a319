//! Random statements over mutable variables, which pass from block to block as parameters or through stack slots.

use cranelift_entity::EntityRef;

use super::code::*;
use super::effects::{Memory, across_lanes};
use super::fragment;
use super::shapes::{Pattern, shaped};
use crate::base::graph::{Block, Dominators, Graph};
use crate::ir::{Op, OpName, Width};

// What a kind of statement needs: bytes that the work-item owns, and what its `Context` must offer.
pub const MEMORY: u8 = 1;
const GROUP: u8 = 2;
const WAVES: u8 = 4;
pub const ROOM: u8 = 8;
pub const EXIT: u8 = 16;
// And the stage that it needs.
const COMPUTE: u8 = 32;
pub const FRAGMENT: u8 = 64;

/// Whether a kind of statement is among those that a stage draws from. The waves of a draw hold no certain pixels.
pub fn is_drawn(needs: u8, draws: bool) -> bool {
    needs & if draws { FRAGMENT | COMPUTE | WAVES } else { FRAGMENT } == 0
}

type Statement = fn(&mut Body, &Context);

/// Each with its share and its needs. Every kernel has the first.
pub const STATEMENTS: [(f64, u8, Statement); 20] = [
    (5.0, 0, |it, at| it.keep([it.code.expression(it.code.any_type(), it.code.one_of(&[1, 1, 2, 2, 3]))], at)),
    (6.0, 0, |it, at| it.keep(shaped(it.code, it.patterns), at)),
    (0.8, 0, |it, at| it.keep(it.memory.load(&it.memory.readable_area()), at)),
    (1.2, MEMORY, |it, at| it.keep_read(it.memory.load(&it.memory.own_area(false)), at)),
    (2.0, MEMORY, |it, _| it.memory.store(&it.memory.own_area(false))),
    (0.3, 0, |it, _| it.memory.tally()),
    (0.5, MEMORY, |it, at| it.keep_read(it.memory.atomic(&it.memory.own_area(true)), at)),
    (2.5, MEMORY, |it, at| it.traffic(at)),
    (0.7, MEMORY | GROUP | COMPUTE, |it, at| it.keep(it.memory.exchange(), at)),
    (1.5, WAVES, |it, at| it.keep([across_lanes(it.memory, at.converged)], at)),
    (3.0, ROOM, |it, at| it.conditional(at)),
    (3.0, EXIT, |it, at| it.leave(at)),
    (2.5, ROOM, |it, at| it.counted_loop(at, false)),
    (1.2, ROOM, |it, at| it.counted_loop(at, true)),
    (0.4, ROOM, |it, at| it.permutation_loop(at)),
    (0.8, ROOM, |it, at| it.any_graph(at)),
    (0.6, ROOM | WAVES, |it, at| it.waterfall_loop(at)),
    (1.5, FRAGMENT, |it, at| it.keep([fragment::input(it.code)], at)),
    (3.0, FRAGMENT | GROUP, |it, at| it.keep(fragment::derivative(it.code), at)),
    (1.0, FRAGMENT, |it, at| it.discard(at)),
];

/// A block to jump to.
#[derive(Clone)]
pub struct Target {
    label: u32,
    /// The variables that may differ between its predecessors.
    carried: Vec<usize>,
    /// The variable that a jump uses up, if that may close a cycle.
    fuel: Option<usize>,
}

#[derive(Clone)]
pub struct Context {
    /// The variables that may change here.
    pub assignable: Vec<usize>,
    pub depth: u32,
    /// Where a `break`, a `continue`, a `return` or a `goto` may lead.
    pub exits: Vec<Target>,
    /// Every work-item of the group comes here together, or in a fragment shader every lane of the quad.
    pub converged: bool,
    /// It is clear which lanes come here together. In an irreducible cycle, it is not.
    pub waves: bool,
    /// Nothing from here on needs the whole group or quad.
    pub is_late: bool,
}

pub struct Body<'c> {
    pub code: &'c Code,
    pub memory: &'c Memory<'c>,
    pub patterns: &'c [Pattern<'c>],
    /// Their present values. The counters and flags of the open statements come last.
    pub variables: Vec<Value>,
    /// How many variables have a slot so far, if they pass through slots as in unoptimised code.
    pub slots: Option<usize>,
    /// The kernel's arguments. The first three are words.
    pub scalars: Vec<Value>,
    pub shares: [f64; STATEMENTS.len()],
    /// How often a statement prefers uniform values.
    pub uniformity: f64,
    /// Past so many lines, the open statements are brought to an end.
    pub room: usize,
}

impl Body<'_> {
    fn target(&self, carried: &[usize]) -> Target {
        Target { label: self.code.number(), carried: carried.into(), fuel: None }
    }

    fn edge(&mut self, to: &Target) -> String {
        let code = self.code;
        let Some(slots) = &mut self.slots else {
            return format!("b{}({})", to.label, list(to.carried.iter().map(|&at| self.variables[at])));
        };
        (*slots..self.variables.len()).for_each(|at| code.line(format!("  slot $v{at} size 8 align 8")));
        *slots = self.variables.len().max(*slots);
        for &at in &to.carried {
            let value = code.resize(self.variables[at], self.variables[at].ty.stored());
            code.guarded(|| code.inst(format!("store.private.{} $v{at}, {value}", value.ty.width)));
        }
        format!("b{}", to.label)
    }

    fn jump(&mut self, to: &Target) {
        let edge = self.edge(to);
        self.code.line(format!("  jump {edge}"));
    }

    fn branch(&mut self, condition: Value, to: [&Target; 2]) {
        let edges = to.map(|to| self.edge(to));
        self.code.line(format!("  branch {condition}, {}", list(edges)));
    }

    /// Stays if the condition holds, and otherwise leaves.
    fn go_on(&mut self, condition: Value, exit: &Target) {
        let next = self.target(&[]);
        self.branch(condition, [&next, exit]);
        self.enter(&next, "");
    }

    fn enter(&mut self, target: &Target, hint: &str) {
        let code = self.code;
        target.carried.iter().for_each(|&at| self.variables[at].name = Name::Numbered(code.number()));
        let parameters = target.carried.iter().map(|&at| self.variables[at]).filter(|_| self.slots.is_none());
        code.line(format!("b{}({}){hint}:", target.label, list(parameters.map(|it| format!("{it}: {}", it.ty.width)))));
        for &at in target.carried.iter().filter(|_| self.slots.is_some()) {
            let ty = self.variables[at].ty;
            let loaded = code.emit(format_args!("load.private.{} $v{at}", ty.stored()), int(ty.stored()), &[]);
            self.variables[at].name = code.resize(loaded, ty.width).name;
        }
        code.values.borrow_mut().extend(target.carried.iter().map(|&at| self.variables[at]));
    }

    /// Adds a variable that only the open statement changes.
    fn declare(&mut self, value: Value) -> usize {
        self.variables.push(value);
        self.variables.len() - 1
    }

    /// The values that `write` defines go out of scope afterwards, and so do the variables that it declares.
    fn scope(&mut self, write: impl FnOnce(&mut Self)) {
        let values = self.code.values.borrow().len();
        let variables = self.variables.len();
        write(self);
        self.code.values.borrow_mut().truncate(values);
        self.variables.truncate(variables);
    }

    /// The context inside a statement that changes only some of the variables.
    fn within(&self, context: &Context, converged: bool) -> Context {
        let mut assignable = self.code.shuffled(context.assignable.clone());
        assignable.truncate(1 + self.code.below(assignable.len() as u32 * 3 / 2 + 1) as usize);
        Context { assignable, converged, ..context.clone() }
    }

    /// Offers new values to later expressions, and folds them into variables so that they matter.
    fn keep(&mut self, values: impl IntoIterator<Item = Value>, context: &Context) {
        let code = self.code;
        for mut value in values {
            code.values.borrow_mut().push(value);
            // A variable of its type, or else one that is as wide, but no uniform one for a divergent value.
            let fit = |&at: &usize| {
                let Value { ty, uniform, .. } = self.variables[at];
                (uniform <= value.uniform, ty == value.ty, ty.width >= value.ty.width)
            };
            let best = code.shuffled(context.assignable.clone()).into_iter().max_by_key(fit);
            let Some(at) = best.filter(|_| code.chance(0.95)) else { continue };
            let old = self.variables[at];
            if old.ty != value.ty || code.chance(if old.ty.is_float { 0.4 } else { 0.8 }) {
                // A sum, unlike an exclusive or, does not lose a value that comes twice.
                let name = if old.ty == BOOL || code.chance(0.5) { "xor" } else { "iadd" };
                value = code.op(name, code.bits(old), code.resize(code.bits(value), old.ty.width));
            }
            self.variables[at].name = value.name;
        }
    }

    /// The same for what comes from the work-item's own bytes, which a helper has not written.
    fn keep_read(&mut self, values: impl IntoIterator<Item = Value>, context: &Context) {
        let values = Vec::from_iter(values);
        let may_matter = self.memory.draws && !context.is_late;
        self.keep(if may_matter { fragment::unless_helper(self.code, values) } else { values }, context);
    }

    pub fn statements(&mut self, context: &Context, count: u32) {
        let code = self.code;
        for done in 0..count {
            let has_room = code.lines.borrow().len() < self.room;
            if done > 0 && !has_room {
                break;
            }
            code.prefer_uniform.set(code.chance(self.uniformity));
            let can_leave = !context.exits.is_empty() && context.depth < 6;
            let offers = [true, context.converged, context.waves, has_room && context.depth < 4, can_leave];
            let is_met = |needs: u8| (0..).zip(offers).all(|(bit, offered)| offered || needs >> bit & 1 == 0);
            let shares = STATEMENTS.iter().zip(self.shares).map(|(it, share)| if is_met(it.1) { share } else { 0.0 });
            STATEMENTS[code.weighted(&Vec::from_iter(shares))].2(self, context);
        }
    }

    fn nested(&mut self, context: &Context, least: u32) {
        let inside = Context { depth: context.depth + 1, ..context.clone() };
        self.scope(|it| it.statements(&inside, least + it.code.below(4 - least)));
    }

    /// Accesses in a row, most of them to one area, whose order matters.
    fn traffic(&mut self, context: &Context) {
        let Self { code, memory, .. } = *self;
        let usual = code.one_of(&memory.own);
        for _ in 0..2 + code.below(4) {
            let area = if code.chance(0.8) { usual.clone() } else { memory.own_area(false) };
            match code.below(12) {
                0 if !matches!(area.space, "private" | "generic") => self.keep_read(memory.atomic(&area), context),
                1 => self.keep(memory.call(&area), context),
                2..=6 => memory.store(&area),
                _ => self.keep_read(memory.load(&area), context),
            }
        }
    }

    /// A word on which all that have come together agree.
    fn shared_word(&self) -> Value {
        let code = self.code;
        if self.memory.draws && code.chance(0.8) { fragment::quad_word(code) } else { code.one_of(&self.scalars[..3]) }
    }

    fn shared_condition(&self) -> Value {
        let code = self.code;
        code.guarded(|| match self.memory.draws {
            true => code.test("ine", code.op("and", self.shared_word(), 1 + code.below(3)), 0),
            false => code.test("ult", self.shared_word(), self.shared_word()),
        })
    }

    fn condition(&self) -> Value {
        let code = self.code;
        let comparison = code.one_of(&[OpName::Feq, OpName::Flt, OpName::Fle, OpName::Flg, OpName::Ford]);
        match code.below(5) {
            0 => code.operation(Op::new(comparison, code.one_of(&FLOATS)), BOOL, 0),
            1 | 2 => code.expression(BOOL, code.one_of(&[1, 1, 2])),
            _ => code.some_lanes(),
        }
    }

    /// A condition for going to the target, which uses up the fuel that this needs.
    fn condition_for(&mut self, target: &Target) -> Value {
        let code = self.code;
        let condition = self.condition();
        let Some(at) = target.fuel else { return condition };
        let fuel = self.variables[at];
        self.variables[at] = code.guard("isub", fuel, 1);
        code.guard("and", condition, code.guarded(|| code.test("slt", 0.into(), fuel)))
    }

    fn conditional(&mut self, context: &Context) {
        let code = self.code;
        let inside = self.within(context, context.converged && code.chance(if self.memory.draws { 0.5 } else { 0.3 }));
        let condition = if inside.converged { self.shared_condition() } else { self.condition() };
        let [join, first, second] = [&inside.assignable[..], &[], &[]].map(|carried| self.target(carried));
        let before = self.variables.clone();
        self.branch(condition, code.shuffled([&first, &second]));
        for (arm, has_code) in [(first, true), (second, code.chance(0.5))] {
            self.variables.clone_from(&before);
            self.enter(&arm, "");
            if has_code {
                self.nested(&inside, 1);
            }
            self.jump(&join);
        }
        self.enter(&join, "");
    }

    fn leave(&mut self, context: &Context) {
        let code = self.code;
        let exits = &context.exits;
        let exit = &code.one_of(&[exits, &exits[exits.len().saturating_sub(2)..]].concat());
        let before = self.variables.clone();
        let condition = self.condition_for(exit);
        let [going, staying] = [(); 2].map(|()| self.target(&[]));
        let is_inverted = exit.fuel.is_none() && code.chance(0.5);
        self.branch(condition, if is_inverted { [&staying, &going] } else { [&going, &staying] });
        self.enter(&going, "");
        if code.chance(0.4) {
            self.nested(context, 1);
            // No lane takes this edge. If it leads to a latch, it keeps the code before it in that loop.
            if code.chance(0.5) {
                self.go_on(BOOL.constant(1), &exits[exits.len() - 1]);
            }
        }
        self.jump(exit);
        self.variables = before;
        self.enter(&staying, "");
    }

    /// Demotes some lanes, or kills them if that leaves no derivative with a part of a quad.
    fn discard(&mut self, context: &Context) {
        let code = self.code;
        if context.depth > 0 && code.chance(0.2) {
            return code.inst("demote".into());
        }
        let by_quads = context.converged && code.chance(0.3);
        let kills = (by_quads || context.is_late) && code.chance(0.7);
        let inside = self.within(context, by_quads);
        let condition = || if by_quads { self.shared_condition() } else { self.condition() };
        // Most lanes stay, so that what follows still shows.
        let condition = code.guard("and", condition(), condition());
        let [join, going] = [&inside.assignable[..], &[]].map(|carried| self.target(carried));
        let before = self.variables.clone();
        self.branch(condition, [&going, &join]);
        self.enter(&going, "");
        if context.depth < 4 && code.chance(0.4) {
            self.nested(&inside, 1);
        }
        if kills {
            self.end_early();
        } else {
            code.inst("demote".into());
            self.jump(&join);
        }
        self.variables = before;
        self.enter(&join, "");
    }

    fn end_early(&self) {
        self.code.line(if self.memory.draws { "  kill\n  unreachable" } else { "  return" }.into());
    }

    /// The rest of the kernel. After an early return or a kill, the group or the quad is no longer whole.
    pub fn with_returns(&mut self, context: Context, count: u32) {
        let [end, exit] = [&context.assignable[..], &[]].map(|carried| self.target(carried));
        let context =
            Context { exits: vec![exit.clone(), end.clone(), end.clone()], converged: false, is_late: true, ..context };
        self.leave(&context);
        self.statements(&context, count);
        self.jump(&end);
        self.enter(&exit, "");
        self.end_early();
        self.enter(&end, "");
    }

    /// Each iteration serves the lanes whose key is the first lane's.
    fn waterfall_loop(&mut self, context: &Context) {
        let code = self.code;
        let inside = self.within(context, false);
        let [header, after] = [(); 2].map(|()| self.target(&inside.assignable));
        let key = code.guard("and", code.op("xor", code.emit("lane", WORD, &[]), code.pick(WORD)), 3);
        self.jump(&header);
        self.scope(|it| {
            it.enter(&header, "");
            // The lanes leave at once, or from the latch, where a flag says so.
            let flag = code.chance(0.5).then(|| it.declare(BOOL.constant(1)));
            let latch = it.target(&[&inside.assignable, flag.as_slice()].concat());
            it.go_on(code.guarded(|| code.test("ieq", code.emit("first", WORD, &[key]), key)), &latch);
            it.scope(|it| {
                it.keep([across_lanes(it.memory, false)], &inside);
                it.nested(&inside, 0);
            });
            match flag {
                Some(flag) => it.variables[flag] = BOOL.constant(0),
                None => it.go_on(BOOL.constant(1), &latch),
            }
            it.jump(if flag.is_some() { &latch } else { &after });
            it.enter(&latch, "");
            flag.into_iter().for_each(|flag| it.go_on(it.variables[flag], &after));
            it.jump(&header);
        });
        self.enter(&after, "");
    }

    /// It counts in either direction, perhaps up to an end of its counter's range, and tests first or last. A tight one
    /// has up to 40 iterations of one operation, and another a few of any statements.
    fn counted_loop(&mut self, context: &Context, tight: bool) {
        let Memory { code, ref source, ref counters, .. } = *self.memory;
        let mut inside = self.within(context, context.converged && code.chance(if tight { 0.8 } else { 0.4 }));
        let bounded = |most: u32, share| match (code.chance(share), inside.converged) {
            (true, _) => code.below(most + 1).into(),
            (false, true) => code.guard("and", self.shared_word(), most),
            (false, false) => code.guard("and", code.pick(WORD), most),
        };
        let ty = if code.chance(if tight { 0.3 } else { 0.1 }) { LONG } else { WORD };
        let step = code.one_of(&[1, 1, 1, 1, 2, 2, 3, 4]);
        let rises = code.chance(0.75);
        let is_low = code.chance(if tight { 0.4 } else { 0.85 });
        // An unsigned counter must not fall past zero, and none may step past the end of its range.
        let low_tests = if rises { &["ine", "slt", "ult", "sle", "ule"][..] } else { &["ine", "slt", "sle"] };
        let test = code.one_of(if is_low { low_tests } else { &["ine", "slt", "ult"] });
        let most_trips = if tight { 31 } else { 3 };
        let trips = bounded(most_trips, 0.35);
        let low = if is_low && code.chance(0.3) { bounded(3, 0.5) } else { 0.into() };
        let (low, high) = code.guarded(|| {
            let least = if test == "slt" { ty.width.sign_bit() } else { 0 };
            let edge = least.wrapping_add(code.one_of(&[0, 5, -170i64 as u64, ty.width.sign_bit() - 20]));
            let low = if is_low { code.resize(low, ty.width) } else { ty.constant(edge) };
            let span = code.resize(code.op("imul", trips, step), ty.width);
            let is_met_exactly = test == "ine" || !is_low || code.chance(0.4);
            (low, if is_met_exactly { code.op("iadd", code.op("iadd", span, step), low) } else { span })
        });
        let goes_on = |it| code.guarded(|| if rises { code.test(test, it, high) } else { code.test(test, low, it) });
        let [latch, after] = [(); 2].map(|()| self.target(&inside.assignable));
        let at = self.declare(Value { uniform: trips.uniform, ..if rises { low } else { high } });
        let header = self.target(&[&inside.assignable[..], &[at]].concat());
        self.jump(&header);
        self.enter(&header, code.one_of(&["", "", "", "", " unroll", " no_unroll"]));
        let counter = self.variables[at];
        self.scope(|it| {
            let tests_first = code.chance(0.5);
            if tests_first {
                it.go_on(goes_on(counter), &after);
            }
            let outer = counters.borrow().len();
            counters.borrow_mut().extend((is_low && ty == WORD).then_some((counter, 3 + (most_trips + 1) * step)));
            if tight {
                let element =
                    || source.shifted(code, code.guard("and", code.resize(counter, Width::B32), 0xfc)).load(code, WORD);
                let value = if code.chance(0.5) { element() } else { code.op("imul", counter, code.pick(ty)) };
                it.keep([Value { uniform: true, ..value }], &inside);
            } else {
                inside.exits.extend([after.clone(), latch.clone()].into_iter().filter(|_| !inside.converged));
                it.nested(&inside, 1);
                it.jump(&latch);
                it.enter(&latch, "");
            }
            counters.borrow_mut().truncate(outer);
            let names = if rises { &["iadd", "iadd.nsw", "iadd.nuw"][..] } else { &["isub", "isub.nsw"] };
            it.variables[at] = code.guard(if is_low { code.one_of(names) } else { names[0] }, counter, step);
            if !tests_first {
                it.go_on(goes_on(it.variables[at]), &after);
            }
            it.jump(&header);
        });
        self.variables.pop();
        self.enter(&after, "");
    }

    /// Its values change places in each iteration, so that the allocator's parallel copies form cycles.
    fn permutation_loop(&mut self, context: &Context) {
        let code = self.code;
        let ty = code.one_of(&[WORD, WORD, code.any_type()]);
        let trips = code.guard("and", code.pick(WORD), 3);
        let counter = self.declare(0.into());
        self.variables.extend((0..2 + code.below(4)).map(|index| code.bits(code.expression(ty, index.min(1)))));
        let [header, after] = [Vec::from_iter(counter..self.variables.len()), Vec::new()].map(|it| self.target(&it));
        self.jump(&header);
        self.enter(&header, " no_unroll");
        self.go_on(code.test("ule", self.variables[counter], trips), &after);
        self.variables[counter] = code.op("iadd", self.variables[counter], 1);
        code.shuffled(&mut self.variables[counter + 1..]);
        self.jump(&header);
        self.enter(&after, "");
        let values = self.variables.drain(counter..).skip(1).map(|value| code.resize(value, ty.stored()));
        let hash = values.reduce(|hash, value| code.op("iadd", code.op("imul", hash, 3), value));
        self.keep(hash, context);
    }

    /// Blocks with any edges among them, reducible or not. Some have a `goto` within their statements.
    fn any_graph(&mut self, context: &Context) {
        let code = self.code;
        let count = 3 + code.below(code.one_of(&[3, 3, 11])) as usize;
        let distance = |most: usize| code.below(most.min(4) as u32) as usize;
        let ahead = |from: usize| from + 1 + distance(count - from).min(distance(count - from) + 1);
        let back_share = code.one_of(&[0.25, 0.7]);
        let any = |from| if from > 0 && code.chance(back_share) { from - distance(from) } else { ahead(from) };
        let edges: Vec<_> = (0..count).map(|from| [any(from), ahead(from)]).collect();
        let graph = Graph::new(|block| edges.get(block.index()).into_iter().flatten().map(|&to| Block::new(to)));
        let dominators = Dominators::new(&graph);
        let is_natural = |from, to| graph.position(to) > graph.position(from) || dominators.dominates(to, from);
        let reducible = graph.order.iter().all(|&from| graph.successors[from].iter().all(|&to| is_natural(from, to)));

        let mut inside = self.within(context, false);
        let after = self.target(&inside.assignable);
        let fuel = self.declare((2 + code.below(5)).into());
        let carried = [&inside.assignable[..], &[fuel]].concat();
        let blocks: Vec<_> = (0..count).map(|_| self.target(&carried)).chain([after.clone()]).collect();
        let costly = |to: &Target| Target { fuel: Some(fuel), ..to.clone() };
        let has_gotos = code.chance(0.25);
        inside.exits.extend(blocks[..count].iter().map(costly).filter(|_| has_gotos));
        inside.waves &= reducible && !has_gotos;
        inside.depth += 1;
        self.jump(&blocks[0]);
        for (from, &[first, second]) in edges.iter().enumerate() {
            self.scope(|it| {
                it.enter(&blocks[from], "");
                it.nested(&inside, 0);
                let condition = if first <= from { it.condition_for(&costly(&blocks[first])) } else { it.condition() };
                it.branch(condition, [&blocks[first], &blocks[second]]);
            });
        }
        self.variables.pop();
        self.enter(&after, "");
    }
}
