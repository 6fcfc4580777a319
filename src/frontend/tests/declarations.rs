//! Execution modes, capabilities and decorations are obeyed or refused by name.

use spirv::{Decoration, ExecutionMode, Op};

use super::super::wgsl;
use super::*;
use crate::ir::Denormals;

const SHADER: &str = "enable f16;
@group(0) @binding(0) var<storage, read_write> data: array<f32>;
@compute @workgroup_size(64) fn main() { data[0] = data[1] + f32(f16(data[2])); }";

/// The shader's instructions, each without its length.
struct Edited {
    header: Vec<u32>,
    instructions: Vec<(Op, Vec<u32>)>,
}

impl Edited {
    fn new() -> Self {
        let bytes = wgsl::compile(SHADER, Path::new("a.wgsl"), &[], &Options::default()).unwrap().0;
        let words: Vec<u32> = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        let (header, mut rest) = words.split_at(5);
        let mut instructions = Vec::new();
        while let Some(&first) = rest.first() {
            let instruction = rest.split_off(..first as usize >> 16).unwrap();
            instructions.push((Op::from_u32(first & 0xffff).unwrap(), instruction[1..].to_vec()));
        }
        Self { header: header.into(), instructions }
    }

    /// An operand of the first such instruction.
    fn operand(&self, op: Op, index: usize) -> u32 {
        self.instructions.iter().find(|instruction| instruction.0 == op).unwrap().1[index]
    }

    fn with(mut self, op: Op, operands: &[u32]) -> Self {
        let at = self.instructions.iter().position(|instruction| instruction.0 == Op::ExecutionMode).unwrap();
        self.instructions.insert(at, (op, operands.into()));
        self
    }

    fn with_mode(self, mode: u32, operands: &[u32]) -> Self {
        let function = self.operand(Op::EntryPoint, 1);
        self.with(Op::ExecutionMode, &[&[function, mode], operands].concat())
    }

    fn bytes(&self) -> Vec<u8> {
        let words = self.instructions.iter().flat_map(|(op, operands)| {
            std::iter::once((operands.len() as u32 + 1) << 16 | *op as u32).chain(operands.iter().copied())
        });
        self.header.iter().copied().chain(words).flat_map(u32::to_le_bytes).collect()
    }

    fn denormals(&self) -> Denormals {
        let arena = Bump::new();
        let module = read_bytes(
            &self.bytes(),
            Language::Spirv,
            Path::new("a.spv"),
            &arena,
            &Options::default(),
            &mut Default::default(),
        );
        module.unwrap_or_else(|error| panic!("{error}")).kernels[0].signature.denormals
    }

    fn is_refused_for(&self, name: &str) {
        let message = refusal(&self.bytes(), "a.spv", &Options::default());
        assert!(message.contains(name), "{message}");
    }
}

#[test]
fn a_mode_that_is_not_obeyed_is_refused_by_name() {
    use ExecutionMode::*;
    for (mode, operands) in [
        (RoundingModeRTZ, &[32][..]),
        (RoundingModeRTPINTEL, &[32]),
        (FloatingPointModeALTINTEL, &[32]),
        (DerivativeGroupQuadsKHR, &[]),
        (Shader64BitIndexingEXT, &[]),
        (Initializer, &[]),
        (SubgroupsPerWorkgroup, &[3]),
        (DenormFlushToZero, &[8]),
    ] {
        Edited::new().with_mode(mode as u32, operands).is_refused_for(&format!("{mode:?}"));
    }
}

#[test]
fn a_mode_that_holds_anyway_changes_nothing() {
    use ExecutionMode::*;
    for (mode, operands) in [
        (MaximallyReconvergesKHR, &[][..]),
        (SubgroupUniformControlFlowKHR, &[]),
        (SubgroupsPerWorkgroup, &[2]),
        (RoundingModeRTE, &[32]),
        (DenormPreserve, &[64]),
    ] {
        assert_eq!(Edited::new().with_mode(mode as u32, operands).denormals(), Denormals::Flush);
    }
}

#[test]
fn preserved_halves_rule_out_the_instructions_that_flush_them() {
    assert_eq!(Edited::new().with_mode(ExecutionMode::DenormPreserve as u32, &[16]).denormals(), Denormals::Keep);
}

#[test]
fn unknown_numbers_are_refused() {
    Edited::new().with_mode(999_999, &[]).is_refused_for("999999 is no known ExecutionMode");
    Edited::new().with(Op::Capability, &[999_999]).is_refused_for("999999 is no known Capability");
    let sum = Edited::new().operand(Op::FAdd, 1);
    Edited::new().with(Op::Decorate, &[sum, 999_999]).is_refused_for("999999 is no known Decoration");
}

#[test]
fn a_decoration_that_is_not_obeyed_is_refused_by_name() {
    use Decoration::*;
    for (op, index, decoration, operands) in [
        (Op::FAdd, 1, FPMaxErrorDecorationINTEL, &[0][..]),
        (Op::FAdd, 1, FPRoundingMode, &[spirv::FPRoundingMode::RTZ as u32]),
        (Op::FAdd, 1, SaturatedConversion, &[]),
        (Op::Function, 1, FunctionDenormModeINTEL, &[32, 1]),
        (Op::TypeStruct, 0, GLSLPacked, &[]),
        (Op::Variable, 1, BankNV, &[1]),
    ] {
        let target = Edited::new().operand(op, index);
        let edited = Edited::new().with(Op::Decorate, &[&[target, decoration as u32], operands].concat());
        edited.is_refused_for(&format!("{decoration:?}"));
    }
}
