//! The outputs of the fragment stage: its colours, in the form that their attachments need, and its depth.

use super::spine::leading_to;
use super::vertex::export;
use super::{END, Linker, end_of, take_end, take_outputs};
use crate::ir::{Export, ExportFormat, Op, OpName, Port, Stage, StageOp, Value, Width};
use crate::isa::ExportTarget;
use crate::optimiser::analysis::Cfg;
use crate::optimiser::body::{Body, Edge, Exit, Values};
use crate::optimiser::control::simplify_cfg;

/// The codes of `z_order`.
const LATE_Z: u32 = 0;
const EARLY_THEN_LATE_Z: u32 = 1;

impl Linker<'_, '_> {
    fn has_early_tests(&self) -> bool {
        self.pipeline.shader(Stage::Fragment).is_some_and(|shader| shader.early_tests)
    }

    /// Drops the outputs that are undefined, or that no attachment takes. Tells whether the stage can drop a fragment.
    pub(super) fn drop_unseen_outputs(&self, body: &mut Body) -> bool {
        let state = &self.pipeline.state;
        let is_seen = |port: Port| match state.colors.get(usize::from(port.location())) {
            Some(format) => usize::from(port.component()) < format.0.widths.len(),
            None => port == Port::DEPTH && state.depth.is_some() && !self.has_early_tests(),
        };
        body.expand_effects(|body, _, effect, out| match effect.stage_op() {
            Some(StageOp::Output(port)) if !is_seen(port) || body.is_undefined(effect.operands[0]) => {}
            _ => out.push(effect),
        });
        simplify_cfg::simplify(body);
        body.effects().any(|effect| matches!(effect.stage_op(), Some(StageOp::Kill | StageOp::Demote)))
    }

    pub(super) fn export_colors(&mut self, body: &mut Body) {
        end_last(body);
        let outputs = take_outputs(body);
        let end = take_end(body);
        let mut exports = Vec::new();
        let depth = outputs.get(&Port::DEPTH).copied();
        exports.extend(depth.map(|_| export(ExportTarget::Depth, [depth, None, None, None], false)));
        self.registers.set("spi_shader_z_format", u32::from(depth.is_some()));
        self.registers.set("db_shader_control.z_export_enable", depth.is_some());
        let mut count = 0;
        for (attachment, location) in self.pipeline.state.colors.iter().zip(0..) {
            let channels = [0, 1, 2, 3].map(|channel| outputs.get(&Port::at(location).plus(channel)).copied());
            let format = ExportFormat::of(attachment.0);
            let written = export(ExportTarget::Null, channels, false).0.words;
            if written == 0 {
                continue;
            }
            let compressed = format.is_compressed();
            let pair = |body: &mut Body, at: usize| halves(body, format, [channels[at], channels[at + 1]]);
            let words = if compressed { [pair(body, 0), pair(body, 2), None, None] } else { channels };
            let (export, words) = export(ExportTarget::Color(count), words, false);
            exports.push((Export { compressed, ..export }, words));
            self.registers.set(format!("cb_shader_mask.output{location}_enable"), u32::from(written));
            self.registers.set(format!("spi_shader_col_format.col_{count}_export_format"), format as u32);
            count += 1;
        }
        let Some(end) = end else { return self.allow_null_export() };
        match exports.last_mut() {
            Some((last, _)) => last.done = true,
            None => {
                self.allow_null_export();
                body.stage(end, END, &[]);
            }
        }
        exports.iter().for_each(|(export, words)| _ = body.stage(end, StageOp::Export(*export), words));
    }

    /// The hardware takes exec from an export only if it has made room for one.
    fn allow_null_export(&mut self) {
        self.registers.set("spi_shader_col_format.col_0_export_format", ExportFormat::R32 as u32);
    }

    /// A stage that `writes` memory must run for the fragments that fail the depth test, unless it asks for early tests.
    pub(super) fn set_depth_order(&mut self, kills: bool, writes: bool) {
        let is_early = self.has_early_tests();
        let always_runs = writes && !is_early;
        self.registers.set("db_shader_control.z_order", if always_runs { LATE_Z } else { EARLY_THEN_LATE_Z });
        for (field, is_set) in [
            ("kill_enable", kills),
            ("depth_before_shader", is_early),
            ("exec_on_hier_fail", always_runs),
            ("exec_on_noop", writes),
        ] {
            self.registers.set(format!("db_shader_control.{field}"), is_set);
        }
    }
}

/// Two channels in a word.
fn halves(body: &mut Body, format: ExportFormat, channels: [Option<Value>; 2]) -> Option<Value> {
    let either = channels[0].or(channels[1])?;
    let name = match format {
        ExportFormat::Fp16 => OpName::FconvertRtz,
        ExportFormat::Unorm16 => OpName::Funorm,
        ExportFormat::Snorm16 => OpName::Fsnorm,
        _ => OpName::Trunc,
    };
    let halves = channels.map(|it| body.pure(Op::convert(name, Width::B16, Width::B32), &[it.unwrap_or(either)]));
    Some(body.pure(Op::new(OpName::Halves, Width::B32), &halves))
}

/// The wave ends with its last export. So lanes that write memory on their way to a kill come by before that.
fn end_last(body: &mut Body) {
    let Some(end) = end_of(body) else { return };
    let cfg = Cfg::new(body);
    let surviving = leading_to(&cfg, [end]);
    let doomed = Vec::from_iter(cfg.graph.order.iter().copied().filter(|&block| !surviving.contains(block)));
    if !doomed.iter().flat_map(|&block| &body.blocks[block].effects).any(|effect| effect.is_needed()) {
        return;
    }
    let is_last = |op| matches!(op, Some(StageOp::Output(_) | StageOp::Export(_)));
    let mut outputs = Vec::from_iter(body.blocks[end].effects.extract_if(.., |effect| is_last(effect.stage_op())));
    let [last, out] = [(); 2].map(|()| body.new_block(Exit::Return(Values::new())));
    let join = body.new_block(Exit::Unreachable);
    let survives = body.new_parameter(join, Width::B1);
    let [mut dropped, mut kept] =
        [0, 1].map(|truth| Edge { to: join, arguments: Values::from_elem(body.constant(Width::B1, truth), 1) });
    for operand in outputs.iter_mut().flat_map(|effect| &mut effect.operands) {
        kept.arguments.push(std::mem::replace(operand, body.new_parameter(join, Width::B32)));
        dropped.arguments.push(body.undefined(Width::B32));
    }
    body.blocks[last].effects = outputs;
    body.blocks[join].exit = Exit::Branch(survives, [last, out].map(Edge::bare));
    body.blocks[end].exit = Exit::Jump(kept);
    for block in doomed {
        if matches!(body.blocks[block].exit, Exit::Return(_)) {
            body.blocks[block].exit = Exit::Jump(dropped.clone());
        }
    }
}
