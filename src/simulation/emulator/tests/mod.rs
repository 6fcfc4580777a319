//! LLVM assembles and links these tests' kernels, so that nothing of ours but the emulator is on trial.

mod behaviour;
mod cdna;
mod checks;
mod draws;
mod inputs;
mod matrices;
mod targets;
mod timing;
mod translation;
mod wide;

use std::process::Command;

use super::*;
use crate::isa::{Features, Target};
use crate::simulation::launch::parse_launches;
use crate::testing::tool;

/// Around a test's instructions: s[4:5] points to a buffer of 128 dwords that count from 0, v0 is the work-item's id and
/// v1 four times that. What v2 holds at the end goes to the work-item's dword. Where scratch memory needs setting up,
/// s[0:3] is its descriptor, s[6:7] its base and s16 the wave's offset.
const KERNEL: &str = "
.text
.globl k
.p2align 8
.type k,@function
k:
    s_load_dwordx2 s[4:5], ARGUMENTS, 0
    v_lshlrev_b32 v1, 2, v0
    AWAIT
    BODY
    ALL_LANES
    global_store_dword v1, v2, s[4:5]
    s_endpgm
.rodata
.p2align 6
.amdhsa_kernel k
    .amdhsa_user_sgpr_count 15
    .amdhsa_user_sgpr_kernarg_segment_ptr 1
    .amdhsa_kernarg_size 24
    .amdhsa_group_segment_fixed_size 256
    .amdhsa_private_segment_fixed_size 16
    SETTINGS
    .amdhsa_float_denorm_mode_32 3
    .amdhsa_next_free_vgpr 16
    .amdhsa_next_free_sgpr 32
.end_amdhsa_kernel
.amdgpu_metadata
amdhsa.version: [1, 2]
amdhsa.kernels:
  - { .name: k, .symbol: k.kd, .kernarg_segment_size: 24, .kernarg_segment_align: 8, .wavefront_size: LANES,
      .group_segment_fixed_size: 256, .private_segment_fixed_size: 16, .max_flat_workgroup_size: 64,
      .vgpr_count: VGPRS, .sgpr_count: 32,
      .args: [{ .offset: 0, .size: 8, .value_kind: KIND }, { .offset: 8, .size: 2, .value_kind: hidden_group_size_x }] }
.end_amdgpu_metadata
";

/// A raw descriptor in s[8:11] for the first 42 bytes of the buffer.
const DESCRIPTOR: &str = "s_mov_b64 s[8:9], s[4:5]; s_mov_b32 s10, 42; s_mov_b32 s11, 0x30016fac";

/// Holds the tools. Tests return at once where there is none.
struct Bench {
    assembler: String,
    linker: String,
    target: Target,
}

impl Bench {
    fn new() -> Option<Self> {
        Self::on("gfx1100", None)
    }

    fn wide() -> Option<Self> {
        Self::on("gfx1100", Some(64))
    }

    fn on(name: &str, wave_size: Option<u32>) -> Option<Self> {
        let target = Target::named(name, wave_size).unwrap();
        Some(Self { assembler: tool("llvm-mc")?, linker: tool("ld.lld")?, target })
    }

    fn text(&self, body: &str, kind: &str) -> String {
        let target = &self.target;
        let has = |feature| self.target.features.contains(feature);
        let (arguments, mut settings) = match has(Features::ARCHITECTED_SCRATCH) {
            true => ("s[0:1]", ".amdhsa_enable_private_segment 1".to_string()),
            false => (
                "s[4:5]",
                ".amdhsa_user_sgpr_private_segment_buffer 1; .amdhsa_user_sgpr_flat_scratch_init 1
                .amdhsa_system_sgpr_private_segment_wavefront_offset 1"
                    .to_string(),
            ),
        };
        if has(Features::GROUP_PROCESSORS) {
            settings += &format!("; .amdhsa_wavefront_size32 {}", u8::from(has(Features::WAVE32)));
        }
        if target.agprs > 0 {
            settings += "; .amdhsa_accum_offset 12";
        }
        KERNEL
            .replace("ALL_LANES", if has(Features::WAVE32) { "s_mov_b32 exec_lo, -1" } else { "s_mov_b64 exec, -1" })
            .replace("ARGUMENTS", arguments)
            .replace("AWAIT", if target.has(Opcode::S_WAITCNT) { "s_waitcnt lgkmcnt(0)" } else { "s_wait_kmcnt 0" })
            .replace("SETTINGS", &settings)
            .replace("LANES", &target.wave_size.to_string())
            .replace("VGPRS", if target.agprs > 0 { "16" } else { "12" })
            .replace("KIND", kind)
            .replace("BODY", body)
            .replace(';', "\n")
    }

    /// Semicolons part the lines. `kind` is that of the kernel's argument.
    fn link(&self, body: &str, kind: &str) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("k.s"), self.text(body, kind)).unwrap();
        let name = format!("-mcpu={}", self.target.name);
        let settings = self.target.settings().map(|(name, is_on)| format!(",{}{name}", if is_on { '+' } else { '-' }));
        let size = format!("-mattr=+wavefrontsize{}{}", self.target.wave_size, settings.collect::<String>());
        let assemble = ["-triple=amdgcn-amd-amdhsa", &name, &size, "-filetype=obj", "k.s", "-o", "k.o"];
        for (tool, arguments) in
            [(&self.assembler, &assemble[..]), (&self.linker, &["-shared", "k.o", "-o", "k.hsaco"])]
        {
            let output = Command::new(tool).args(arguments).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        }
        std::fs::read(folder.path().join("k.hsaco")).unwrap()
    }

    fn run(&self, body: &str, work_items: u32) -> Result<Outcome> {
        run(&self.link(body, "global_buffer"), work_items, "")
    }

    /// In `body`, `{}` stands for `wrong` and then for `right`.
    fn check(&self, body: &str, wrong: &str, right: &str, problem: &str) {
        let fault = self.run(&body.replace("{}", wrong), 64).expect_err(body).to_string();
        assert!(fault.contains(problem), "{fault}");
        self.run(&body.replace("{}", right), 64).unwrap_or_else(|fault| panic!("{body}: {fault}"));
    }

    /// Checks what one wave leaves in v2.
    fn gives(&self, body: &str, expected: impl Fn(u32) -> u32) {
        let lanes = self.target.wave_size;
        let outcome = self.run(body, lanes).unwrap_or_else(|fault| panic!("{body}: {fault}"));
        assert_eq!(words(&outcome)[..lanes as usize], (0..lanes).map(expected).collect::<Vec<_>>(), "{body}");
    }
}

/// `more` holds further fields of the buffer.
fn run(object: &[u8], work_items: u32, more: &str) -> Result<Outcome> {
    let buffer = format!(r#"{{"type": "u32", "buffer": {:?} {more}}}"#, (0..128).collect::<Vec<_>>());
    let text = format!(r#"{{"kernel": "k", "global_size": [{work_items}], "args": [{buffer}]}}"#);
    CodeObject::load(object)?
        .run(&parse_launches(&text).unwrap()[0], &Options { most_instructions: 50_000, ..Options::default() })
}

fn words(outcome: &Outcome) -> Vec<u32> {
    outcome.buffers[0].1.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}
