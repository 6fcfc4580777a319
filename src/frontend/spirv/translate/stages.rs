//! The inputs and outputs of a stage that draws.
//!
//! Most are private variables, which a function around the entry point fills and empties. The ports of a patch are
//! shared, so each access to those is one of the IR.

use super::super::interface::{Interface, SAMPLE_MASK, Scalar as PortScalar};
use super::*;
use crate::frontend::lower::WORD;
use crate::frontend::lower::memory::adjacent;
use crate::ir::OpName::*;
use crate::ir::{FunctionId, GlobalData, Input, Number, PatchAccess, Port, Stage, StageInput, StageOp, Weights};
use spirv::GlslStd450Op;

/// The coordinates that are linear across the screen. Interpolation at an offset needs the slopes of each.
const PLANAR: [(Weights, u8); 5] = [
    (Weights::Homogeneous, 0),
    (Weights::Homogeneous, 1),
    (Weights::Homogeneous, 2),
    (Weights::Linear, 0),
    (Weights::Linear, 1),
];

impl<'a> Translator<'_, 'a> {
    fn stage(&self, it: Interface) -> Result<Stage> {
        self.kernel
            .stage()
            .map_or_else(|| refuse!("{} is an input or an output of another stage", self.declarations.name(it.id)), Ok)
    }

    /// A pointer to the variable.
    pub(super) fn interface(&mut self, it: Interface) -> Result<Object<'a>> {
        let stage = self.stage(it)?;
        if !it.is_output && !self.reached.inputs.iter().any(|other| other.id == it.id) {
            self.reached.inputs.push(it);
        }
        if !it.is_in_patch(stage) {
            let data = self.declarations.variables[it.variable];
            let address = self.address_of(it.variable);
            return Ok(self.pointer(Pointer::to(data.ty, Memory::Space(Space::Private), data.align), &[address]));
        }
        let layout = self.declarations.lay_out_interface(it, stage)?;
        let ports = || layout.scalars.iter().flat_map(|scalar| scalar.ports()).map(|(port, _)| port);
        let port = Port::at(ports().min().map_or(0, Port::location));
        let extent = ports().max().map_or(0, |last| last.0 + 1 - port.0);
        let access = PatchAccess { incoming: stage == Stage::TessControl && !it.is_output, port, extent, words: 1 };
        let start = self.word(4 * layout.start);
        Ok(self.pointer(Pointer::to(layout.ty, Memory::Patch(access), 4), &[start]))
    }

    /// The body of the function that runs the entry point.
    pub fn surround(&mut self, entry: FunctionId, variables: &[Id]) -> Result<()> {
        self.start_body();
        if let Some(slopes) = self.reached.slopes {
            let mut values = Parts::new();
            for ((weights, axis), along_y) in PLANAR.into_iter().flat_map(|it| [(it, false), (it, true)]) {
                let value = self.stage_input(StageInput::Barycentric(weights, axis));
                values.extend_from_slice(self.stage_op(StageOp::Derivative { along_y, fine: true }, &[value]));
            }
            let pointer = self.slopes(slopes);
            self.store(pointer, &adjacent(Width::B32, values.len()), &values)?;
        }
        for it in self.reached.inputs.clone() {
            let scalars = self.declare(it)?;
            if !it.is_in_patch(self.stage(it)?) {
                let pointer = self.interface(it)?;
                self.fill(pointer, &scalars, |t, weights, axis| t.stage_input(StageInput::Barycentric(weights, axis)))?;
            }
        }
        self.b.inst(Kind::Call(entry), &[], &[]);
        let mut outputs = Vec::new();
        for &id in variables {
            let Ok(Definition::Interface(it @ Interface { is_output: true, .. })) = self.declarations.definition(id)
            else {
                continue;
            };
            let scalars = self.declare(it)?;
            if !it.is_in_patch(self.stage(it)?) {
                let pointer = self.interface(it)?;
                let leaves = self.declarations.variables[it.variable].ty.leaves()?;
                let values = self.load(pointer, &leaves)?;
                for (scalar, value) in scalars.into_iter().zip(values) {
                    outputs.extend(scalar.ports().map(|it| it.0).zip(self.as_words(scalar, value)));
                }
            }
        }
        if let Some(&(_, mask)) = outputs.iter().find(|it| it.0 == SAMPLE_MASK) {
            let is_dropped = self.emit((Ieq, (And, mask, 1), 0));
            self.when(is_dropped, |t| Ok(_ = t.stage_op(StageOp::Demote, &[])))?;
        }
        for (port, value) in outputs {
            if self.is_real(port) {
                self.stage_op(StageOp::Output(port), &[value]);
            }
        }
        self.b.terminate(ir::Terminator::Return(&[]));
        fits(!self.ill_typed)
    }

    /// A block of built-in variables has both kinds of distances, whether or not the shader uses them.
    fn is_real(&self, port: Port) -> bool {
        let among = |first: Port| (first..first.plus(8)).contains(&port);
        let [clips, culls] = self.declarations.distances;
        port != SAMPLE_MASK && (clips || !among(Port::CLIP_DISTANCE)) && (culls || !among(Port::CULL_DISTANCE))
    }

    /// Adds a variable's ports to the signature.
    fn declare(&mut self, it: Interface) -> Result<Vec<PortScalar>> {
        let scalars = self.declarations.lay_out_interface(it, self.stage(it)?)?.scalars;
        let ports = scalars.iter().flat_map(|scalar| scalar.ports());
        let ports: Vec<_> = ports.filter(|&(port, _)| !it.is_output || self.is_real(port)).collect();
        if let Some(shader) = &mut self.lowering.kernel.signature.shader {
            let declared = if it.is_output { &mut shader.outputs } else { &mut shader.inputs };
            declared.extend(ports);
            declared.sort_by_key(|it| it.0);
            declared.dedup_by_key(|it| it.0);
        }
        Ok(scalars)
    }

    fn as_words(&mut self, scalar: PortScalar, value: Value) -> Parts {
        match (scalar.width, scalar.number) {
            (Width::B64, _) => self.split(value, Width::B32),
            (_, Number::Float) => smallvec::smallvec![self.float_to(value, Width::B32)],
            (_, number) => smallvec::smallvec![self.resize(value, Width::B32, number == Number::Signed)],
        }
    }

    /// Stores the inputs in a private variable. `weight` gives the barycentric coordinates at which to interpolate.
    fn fill(
        &mut self,
        pointer: Object<'a>,
        scalars: &[PortScalar],
        weight: impl Fn(&mut Self, Weights, u8) -> Value,
    ) -> Result<()> {
        let interpolates = self.kernel.stage() == Some(Stage::Fragment);
        let mut values = Parts::new();
        for &scalar in scalars {
            let words: Parts = match scalar.weights.filter(|_| interpolates) {
                Some(weights) => {
                    let at = [0, 1].map(|axis| weight(self, weights, axis));
                    self.stage_op(StageOp::Interpolate(scalar.port), &at).into()
                }
                None => scalar.ports().map(|(port, _)| self.stage_input(StageInput::Port(port))).collect(),
            };
            values.push(match (scalar.width, scalar.number) {
                (Width::B64, _) => self.join(&words, Width::B64),
                (width, Number::Float) => self.float_to(words[0], width),
                (width, _) => self.resize(words[0], width, false),
            });
        }
        self.store(pointer, &pointer.ty.as_pointer()?.known_pointee()?.leaves()?, &values)
    }

    fn slopes(&mut self, variable: ir::Global) -> Object<'a> {
        let address = self.global_address(variable);
        self.pointer(Pointer::to(WORD, Memory::Space(Space::Private), 4), &[address])
    }

    /// Notes the variable and the indices of a pointer into a fragment's input.
    pub(super) fn note_chain(&mut self, id: Id, operands: &[Id]) {
        if let (Some(Stage::Fragment), Some((&base, indices))) = (self.kernel.stage(), operands.split_first())
            && let Some((it, earlier)) = self.chain_to(base)
        {
            self.ids.chains.insert(id, (it, [&earlier[..], indices].concat()));
        }
    }

    fn chain_to(&self, pointer: Id) -> Option<(Interface, Vec<Id>)> {
        match self.declarations.definition_if_any(pointer) {
            Some(Definition::Interface(it)) if !it.is_output => Some((it, Vec::new())),
            _ => self.ids.chains.get(&pointer).cloned(),
        }
    }

    /// With one sample, the centroid and each sample lie at the pixel's centre.
    pub(super) fn interpolate_at(&mut self, op: GlslStd450Op, ty: &'a Type<'a>, operands: &[Id]) -> Result<Parts> {
        let Some((it, indices)) = operands.first().and_then(|&pointer| self.chain_to(pointer)) else {
            refuse!("it takes a pointer to an input of a fragment stage")
        };
        let mut variable = self.interface(it)?;
        if let (GlslStd450Op::InterpolateAtOffset, &[_, offset]) = (op, operands) {
            let [x, y] = exactly(self.get(offset)?.parts)?.map(|part| self.float_to(part, Width::B32));
            let new = GlobalData::uninitialised("slopes", Space::Private, 8 * PLANAR.len() as u32, 4);
            let slopes = *self.reached.slopes.get_or_insert_with(|| self.lowering.output.module.globals.push(new));
            let pointer = self.slopes(slopes);
            let slopes = self.load(pointer, &adjacent(Width::B32, 2 * PLANAR.len()))?;
            let moved = PLANAR.iter().zip(slopes.chunks(2)).map(|(&(weights, axis), slope)| {
                self.emit((Fma, slope[1], y, (Fma, slope[0], x, Input::Stage(StageInput::Barycentric(weights, axis)))))
            });
            let [i, j, divisor, linear_i, linear_j] = exactly(&moved.collect::<Parts>())?;
            let at = [[i, j].map(|weight| self.emit((Fdiv, weight, divisor))), [linear_i, linear_j]];
            let scalars = self.declarations.lay_out_interface(it, self.stage(it)?)?.scalars;
            variable = self.lowering.slot(self.declarations.variables[it.variable].ty, 4);
            self.fill(variable, &scalars, |_, weights, axis| {
                at[usize::from(weights == Weights::Linear)][usize::from(axis)]
            })?;
        }
        let path = [&[variable], &self.get_all(&indices)?[..]].concat();
        let pointer = self.apply(Op::AccessChain, variable.ty, &path, Marks::default())?;
        self.load(pointer, &ty.leaves()?)
    }
}
