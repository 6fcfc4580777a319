//! The figures by which a kernel's code is judged.

use serde::Serialize;

use super::Kernel;
use crate::isa::{Issue, Target, Unit};

/// A dual-issue pair counts as one instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    /// The sum of the seven kinds that follow. Waits and hints are not among them.
    pub instructions: u32,
    /// Vector arithmetic.
    pub valu: u32,
    /// Scalar arithmetic and barriers.
    pub salu: u32,
    /// Global, scratch, flat, buffer and image accesses.
    pub vmem: u32,
    /// Scalar loads.
    pub smem: u32,
    /// Accesses to local memory, the lane permutes that go through it, and loads of parameters.
    pub lds: u32,
    /// Those of a stage that draws.
    pub exports: u32,
    /// Branches, and ends of the program.
    pub branches: u32,
    /// How many of `valu` are pairs.
    pub dual_issues: u32,
    /// Waits and hints.
    pub hints: u32,
    /// Without padding.
    pub code_bytes: u32,
    /// For each lane, with the AGPRs.
    pub vgprs: u32,
    /// The accumulation registers.
    pub agprs: u32,
    /// With VCC.
    pub sgprs: u32,
    /// For each work-group, without what its arguments add.
    pub lds_bytes: u32,
    /// For each lane.
    pub scratch_bytes: u32,
    /// How many waves fit on a SIMD.
    pub occupancy: u32,
}

impl Counts {
    pub(crate) fn of(kernel: &Kernel, target: &Target) -> Self {
        let code = &kernel.code;
        let by_sgprs = target.sgpr_file.map_or(u32::MAX, |file| file / kernel.sgprs(target).max(1));
        let occupancy = target.occupancy(code.vector_registers(), code.frame.local_bytes, kernel.work_items());
        let mut counts = Counts {
            code_bytes: 4 * code.words.len() as u32,
            vgprs: code.vector_registers(),
            agprs: code.agprs,
            sgprs: kernel.sgprs(target),
            lds_bytes: code.frame.local_bytes,
            scratch_bytes: code.frame.scratch_bytes,
            occupancy: occupancy.min(by_sgprs),
            ..Counts::default()
        };
        code.statements().for_each(|statement| counts.add(&statement.issue));
        counts
    }

    pub(crate) fn add(&mut self, issue: &Issue) {
        let unit = issue.inst.opcode.info().unit;
        *match unit {
            Unit::Valu | Unit::Transcendental => &mut self.valu,
            Unit::Salu | Unit::Barrier => &mut self.salu,
            Unit::Global | Unit::Scratch | Unit::Flat | Unit::Buffer | Unit::Image => &mut self.vmem,
            Unit::Smem => &mut self.smem,
            Unit::Lds | Unit::Parameter => &mut self.lds,
            Unit::Export => &mut self.exports,
            Unit::Branch => &mut self.branches,
            Unit::Hint => &mut self.hints,
        } += 1;
        self.instructions += u32::from(unit != Unit::Hint);
        self.dual_issues += u32::from(issue.partner.is_some());
    }
}
