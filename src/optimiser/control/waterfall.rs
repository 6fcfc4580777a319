//! Puts a waterfall loop around each access whose descriptor may differ between lanes.
//!
//! The hardware takes a descriptor from SGPRs. Each iteration serves the lanes that have the first active lane's.

use crate::base::collections::Map;
use crate::ir::{Block, Kind, OpName, Space, Value, WaveOp, Width};
use crate::optimiser::analysis::{Analyses, Uniformity};
use crate::optimiser::body::{Action, Body, Edge, Effect, Exit, Values};

/// Values must leave divergent loops through parameters. Tells whether there were such accesses.
pub fn add_loops(body: &mut Body, analyses: &Analyses) -> bool {
    let uniformity = analyses.uniformity(body);
    let diverges = |effect: &Effect| effect.descriptor().iter().any(|&word| uniformity.is_divergent(word));
    if !body.effects().any(diverges) {
        return false;
    }
    let is_constant_load =
        |effect: &&Effect| effect.is_plain_load() && effect.access().unwrap().space == Space::Constant;
    let loads = body.effects().filter(is_constant_load);
    let loads = loads.flat_map(|load| load.results.iter().map(|&word| (word, load.clone()))).collect();
    for mut block in body.blocks.keys() {
        let exit = std::mem::take(&mut body.blocks[block].exit);
        for effect in std::mem::take(&mut body.blocks[block].effects) {
            if diverges(&effect) {
                block = Waterfall::new(body, uniformity, &loads).enclose(block, effect);
            } else {
                body.blocks[block].effects.push(effect);
            }
        }
        body.blocks[block].exit = exit;
    }
    true
}

struct Waterfall<'w, 'm> {
    body: &'w mut Body<'m>,
    uniformity: &'w Uniformity,
    /// The load from constant memory that gives a value.
    loads: &'w Map<Value, Effect>,
    /// The effects of the header, and those that run for the chosen lanes.
    choosing: Vec<Effect>,
    serving: Vec<Effect>,
    /// Whether a lane is among the chosen ones.
    is_chosen: Value,
    /// What divergent values are in the chosen lanes.
    chosen: Map<Value, Value>,
}

impl<'w, 'm> Waterfall<'w, 'm> {
    fn new(body: &'w mut Body<'m>, uniformity: &'w Uniformity, loads: &'w Map<Value, Effect>) -> Self {
        let is_chosen = body.constant(Width::B1, 1);
        Self { body, uniformity, loads, choosing: Vec::new(), serving: Vec::new(), is_chosen, chosen: Map::default() }
    }

    /// Ends `block` with the loop, and gives the block after it.
    fn enclose(mut self, block: Block, mut effect: Effect) -> Block {
        self.body.line = effect.line;
        for index in 0..effect.descriptor().len() {
            effect.operands[index] = self.uniform_word(effect.operands[index]);
        }
        let body = self.body;
        let [header, serve, latch, after] = [(); 4].map(|()| body.new_block(Exit::Unreachable));
        let served = body.pin_like(&effect.results);
        let nothing: Values = served.iter().map(|&value| body.undefined(body.width(value))).collect();
        body.blocks[latch].parameters = std::mem::replace(&mut effect.results, served.clone());
        self.serving.push(effect);
        body.blocks[block].exit = Exit::Jump(Edge::bare(header));
        body.blocks[header].effects = self.choosing;
        body.blocks[header].exit =
            Exit::Branch(self.is_chosen, [Edge::bare(serve), Edge { to: latch, arguments: nothing }]);
        // The lanes leave from the latch, as the access would otherwise lie outside the loop.
        body.blocks[serve].effects = self.serving;
        body.blocks[serve].exit = Exit::Jump(Edge { to: latch, arguments: served });
        body.blocks[latch].exit = Exit::Branch(self.is_chosen, [Edge::bare(after), Edge::bare(header)]);
        after
    }

    /// A descriptor from an array is chosen by its index, and loaded in the loop. Any other is chosen word by word.
    fn uniform_word(&mut self, word: Value) -> Value {
        if !self.uniformity.is_divergent(word) {
            return word;
        }
        if let Some(load) = self.loads.get(&word).filter(|_| !self.chosen.contains_key(&word)) {
            let address = self.uniform_address(load.pointer());
            let results = self.body.pin_like(&load.results);
            self.chosen.extend(load.results.iter().copied().zip(results.iter().copied()));
            self.serving.push(Effect { operands: Values::from_elem(address, 1), results, ..load.clone() });
        }
        self.choose(word)
    }

    /// Computes an address again, from the chosen value of the one word that makes it divergent, if there is one.
    fn uniform_address(&mut self, address: Value) -> Value {
        let mut path = Vec::new();
        let mut index = address;
        while self.body.width(index) == Width::B64 {
            let mut divergent = self.body.operands(index).iter().filter(|&&it| self.uniformity.is_divergent(it));
            match (divergent.next(), divergent.next()) {
                (Some(&only), None) if self.body.width(only) >= Width::B32 => {
                    path.push((index, only));
                    index = only;
                }
                _ => break,
            }
        }
        let mut uniform = self.choose(index);
        for (value, divergent) in path.into_iter().rev() {
            uniform = self.body.rebuild(value, |_, operand| if operand == divergent { uniform } else { operand });
        }
        uniform
    }

    /// A value of 32 or 64 bits as the first lane has it. Only the lanes that agree stay among the chosen ones.
    fn choose(&mut self, value: Value) -> Value {
        if let Some(&known) = self.chosen.get(&value) {
            return known;
        }
        let first = if self.body.width(value) == Width::B64 {
            let [low, high] = [OpName::Lo, OpName::Hi].map(|half| {
                let word = self.body.op(half, &[value]);
                self.choose(word)
            });
            self.body.pack(low, high)
        } else {
            let first = self.body.pin(Width::B32);
            let action = Action::Inst(Kind::Wave(WaveOp::First));
            self.choosing.push(Effect::new(action, &[value], &[first], self.body.line));
            let agrees = self.body.op(OpName::Ieq, &[value, first]);
            self.is_chosen = self.body.op(OpName::And, &[self.is_chosen, agrees]);
            first
        };
        self.chosen.insert(value, first);
        first
    }
}
