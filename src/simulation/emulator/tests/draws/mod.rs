//! Pipelines that LLVM assembles or compiles, in a code object whose metadata is written here.

mod faults;
mod llvm;

use std::collections::BTreeMap;
use std::process::Command;

use serde_json::{Value, json};

use crate::Result;
use crate::isa::Target;
use crate::simulation::emulator::{CodeObject, Options};
use crate::simulation::launch::{Outcome, parse_launches};
use crate::testing::tool;

const TARGETS: [&str; 4] = ["gfx900", "gfx1030", "gfx1100", "gfx1201"];
const SIZE: usize = 4;
/// The triangle lies over the upper left half of the viewport, and its vertices have these w and these colours.
const WS: [f32; 3] = [1.0, 2.0, 4.0];
const COLORS: [[u8; 4]; 3] = [[255, 0, 0, 51], [0, 255, 0, 102], [0, 0, 255, 204]];
/// What an attachment holds at the start.
const CLEAR: f32 = 9.0;

fn is_covered(x: usize, y: usize) -> bool {
    x + y < 3
}

/// A draw of one triangle. Its vertex stage has the descriptors of the vertex buffer and the attribute ring in its user
/// SGPRs, and its fragment stage those of a buffer, an image and a sampler.
#[derive(Clone)]
struct Scene {
    /// llc, llvm-mc and ld.lld.
    tools: [String; 3],
    target: Target,
    /// The assembly of each symbol. Semicolons part lines too.
    code: BTreeMap<&'static str, String>,
    registers: Value,
    /// The buffer is its first argument, and the attachments are its last.
    launch: Value,
}

fn attachment(role: &str, value: Value, format: &str, channels: usize) -> Value {
    let image = json!({"size": [SIZE, SIZE], "format": format});
    json!({role: value, "type": "f32", "count": SIZE * SIZE * channels, "fill": CLEAR, "image": image})
}

fn message_pack(value: &Value) -> rmpv::Value {
    match value {
        Value::Object(fields) => {
            rmpv::Value::Map(fields.iter().map(|(key, it)| (key.as_str().into(), message_pack(it))).collect())
        }
        Value::Array(items) => rmpv::Value::Array(items.iter().map(message_pack).collect()),
        Value::String(text) => text.as_str().into(),
        Value::Bool(set) => (*set).into(),
        number => number.as_u64().unwrap().into(),
    }
}

fn floats(outcome: &Outcome, position: usize) -> Vec<f32> {
    outcome.buffers[position].1.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word)).collect()
}

impl Scene {
    /// With no code yet.
    fn on(name: &str) -> Option<Self> {
        let is_ngg = name != "gfx900";
        let registers = json!({
            ".vgt_shader_stages_en": {".primgen_en": is_ngg, ".primgen_passthru_en": is_ngg},
            ".vgt_gs_onchip_cntl": {".es_verts_per_subgroup": 128, ".gs_prims_per_subgroup": 128},
            ".spi_shader_pos_format": [4],
            ".spi_ps_input_ena": {".persp_center_ena": true},
            ".spi_ps_input_addr": {".persp_center_ena": true},
            ".spi_ps_in_control": {".num_interps": 2},
            ".spi_ps_input_cntl": [{".offset": 1}, {".offset": 1, ".flat_shade": true}],
            ".spi_vs_out_config": {".vs_export_count": 1},
            ".spi_shader_col_format": {".col_0_export_format": 9},
            ".cb_shader_mask": {".output0_enable": 15},
        });
        let vertices = [[-1.0, -1.0], [1.0, -1.0], [-1.0, 1.0]].into_iter().zip(WS).zip(COLORS).flat_map(
            |(([x, y], w), color)| {
                [x * w, y * w, 0.25 * w, w].map(f32::to_bits).into_iter().chain([u32::from_le_bytes(color)])
            },
        );
        let levels = [vec![0; 64], vec![10; 16], vec![20; 4], vec![30]].concat();
        let launch = json!({
            "pipeline": {"vertex_buffers": [{"stride": 20}], "colors": ["rgba32f"], "attributes": [
                {"location": 0, "buffer": 0, "format": "rgba32f"},
                {"location": 1, "buffer": 0, "offset": 16, "format": "rgba8"}]},
            "draw": {"vertices": 3},
            "args": [
                {"binding": 0, "type": "f32", "count": 128},
                {"binding": 1, "type": "f32", "buffer": levels,
                 "image": {"size": [8, 8], "levels": 4, "format": "r32f"},
                 "sampler": {"normalized": true, "address": "repeat", "filter": "nearest", "mipmap": "nearest"}},
                {"vertex_buffer": 0, "type": "u32", "buffer": Vec::from_iter(vertices)},
                attachment("color", 0.into(), "rgba32f", 4),
            ],
        });
        let tools = [tool("llc")?, tool("llvm-mc")?, tool("ld.lld")?];
        Some(Self { tools, target: Target::named(name, None).unwrap(), code: BTreeMap::new(), registers, launch })
    }

    fn has_ring(&self) -> bool {
        matches!(self.target.name, "gfx1100" | "gfx1201")
    }

    /// It tests depths with `always`, and writes them.
    fn add_depth(&mut self) {
        self.launch["pipeline"]["depth"] = json!({"compare": "always", "write": true});
        self.launch["args"].as_array_mut().unwrap().push(attachment("depth", true.into(), "d32f", 1));
    }

    fn metadata(&self) -> Value {
        let stage = |symbol: &str| {
            let (key, arguments): (_, &[(&str, u32)]) = match symbol {
                "fragment" => (".ps", &[("buffer.0.0", 16), ("image.0.1", 32), ("sampler.0.1", 16)]),
                "hull" => (".hs", &[("buffer.0.0", 16), ("factor_ring", 16)]),
                _ => (
                    if self.target.name == "gfx900" { ".vs" } else { ".gs" },
                    &[("vertex_buffer.0", 16), ("attribute_ring", 16)],
                ),
            };
            let mut end = 0;
            let arguments = Vec::from_iter(arguments.iter().map(|(name, size)| {
                end += size;
                json!({".name": name, ".offset": end - size, ".size": size, ".value_kind": "by_value"})
            }));
            let fields = json!({
                ".entry_point_symbol": symbol, ".vgpr_count": 40, ".sgpr_count": 64, ".user_sgprs": end / 4,
                ".user_data_reg_map": Vec::from_iter(0..end / 4), ".wavefront_size": self.target.wave_size,
                ".float_mode": 0xc0, "wavefold.args": arguments,
            });
            (key, fields)
        };
        let stages = Value::from_iter(self.code.keys().copied().map(stage));
        let state = self.launch["pipeline"].to_string();
        let pipeline =
            json!({"wavefold.state": state, ".hardware_stages": stages, ".graphics_registers": self.registers});
        json!({"amdpal.pipelines": [pipeline]})
    }

    fn link(&self) -> CodeObject {
        let mut note = Vec::new();
        rmpv::encode::write_value(&mut note, &message_pack(&self.metadata())).unwrap();
        let function = |(name, code)| {
            format!(".globl {name}; .p2align 8; .type {name},@function; {name}: {code}; .size {name}, .-{name};")
        };
        let bytes = format!("{note:?}").replace(['[', ']'], "");
        let text = format!(
            r#".text; {} .section .note,"a",@note; .p2align 2; .long 7, {}, 32
            .asciz "AMDGPU"; .p2align 2; .byte {bytes}; .p2align 2;"#,
            String::from_iter(self.code.iter().map(function)),
            note.len()
        );
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("p.s"), text.replace(';', "\n")).unwrap();
        let assemble =
            ["-triple=amdgcn--amdpal", &format!("-mcpu={}", self.target.name), "-filetype=obj", "p.s", "-o", "p.o"];
        for (tool, arguments) in [(&self.tools[1], &assemble[..]), (&self.tools[2], &["-shared", "p.o", "-o", "p.elf"])]
        {
            let output = Command::new(tool).args(arguments).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        CodeObject::load(&std::fs::read(folder.path().join("p.elf")).unwrap()).unwrap()
    }

    fn run(&self) -> Result<Outcome> {
        self.link().run(&parse_launches(&self.launch.to_string())?[0], &Options::default())
    }
}
