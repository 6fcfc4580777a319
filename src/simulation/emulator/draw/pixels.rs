//! What only a wave of pixels has: coefficients of interpolation, and helper lanes.

use std::array::from_fn;
use std::rc::Rc;

use super::duties::{Duties, Work};
use crate::isa::{Coefficient, Dpp, Inst, Opcode, Unit};
use crate::simulation::draw::{Quad, Triangle, plane};
use crate::simulation::emulator::Fault;
use crate::simulation::emulator::group::Machine;
use crate::simulation::emulator::step::Step;
use crate::simulation::emulator::translate::DPP_ROW;
use crate::simulation::emulator::wave::{FIRST_VGPR, LANES, M0, Mask, Row, has_lane, lanes_of, vgpr};
use crate::simulation::launch::JUNK;

/// Where a wave's parameters start in LDS. Any place will do, as only M0 leads there.
const PARAMETERS_AT: u32 = 0x1200;

pub struct Pixels {
    /// That of each quad.
    triangles: Vec<Rc<Triangle>>,
    pub covered: Mask,
    /// The lanes that have ever been active.
    enabled: Mask,
    /// For each VGPR, the lanes that were active at its last write in their quad.
    fresh: Vec<Mask>,
}

/// All lanes of the quads that have one of these.
fn whole_quads(lanes: Mask) -> Mask {
    let pairs = lanes | lanes >> 1;
    ((pairs | pairs >> 2) & (Mask::MAX / 15)) * 15
}

impl Pixels {
    pub fn new(quads: &[Quad], vgprs: u16) -> Self {
        let covered = quads.iter().rfold(0, |lanes, quad| lanes << 4 | Mask::from(quad.covered));
        let triangles = quads.iter().map(|quad| quad.triangle.clone()).collect();
        Self { triangles, covered, enabled: covered, fresh: vec![Mask::MAX; vgprs.into()] }
    }

    pub fn covers(&self, lane: usize) -> bool {
        has_lane(self.covered, lane)
    }

    /// From bit 16 on, it has a bit for each quad after the first that starts another primitive.
    pub fn primitive_mask(&self) -> u32 {
        let starts =
            self.triangles.windows(2).rfold(0, |bits, pair| bits << 1 | u32::from(!Rc::ptr_eq(&pair[0], &pair[1])));
        starts << 16 | PARAMETERS_AT
    }

    pub fn admit(&mut self, step: &Step, exec: Mask) -> Result<(), Fault> {
        let inst = &step.issue.inst;
        self.enabled |= exec;
        let pattern = match inst.modifiers.dpp {
            Some(Dpp::Rows { control: control @ ..0x100, fetch_inactive: false, .. }) => Some(usize::from(control)),
            _ if inst.opcode == Opcode::DS_SWIZZLE_B32 && inst.modifiers.offset >> 14 == 2 => {
                Some(inst.modifiers.offset as usize)
            }
            _ => None,
        };
        let reads_dead =
            |&lane: &usize| pattern.is_some_and(|it| !has_lane(self.enabled, lane & !3 | it >> (2 * (lane & 3)) & 3));
        if let Some(lane) = pattern.and_then(|_| lanes_of(exec).find(reads_dead)) {
            return Err(Fault::in_lane(
                lane,
                "takes a derivative from a dead lane: a helper that the wave never enabled",
            ));
        }
        // An image instruction's results may be its address, which is checked first.
        if step.info.unit != Unit::Image {
            self.note_writes(step, exec);
        }
        Ok(())
    }

    pub fn note_writes(&mut self, step: &Step, exec: Mask) {
        let quads = whole_quads(exec);
        let written = if step.info.unit == Unit::Parameter { quads } else { exec };
        for row in step.writes.iter().filter_map(|register| register.checked_sub(FIRST_VGPR)) {
            self.fresh[usize::from(row)] = self.fresh[usize::from(row)] & !quads | written;
        }
    }

    pub fn is_fresh(&self, vgpr: usize, lane: usize) -> bool {
        has_lane(self.fresh[vgpr], lane)
    }
}

impl Machine<'_, '_> {
    /// The coefficients of each quad, for the attribute that an instruction names.
    fn planes(&self, inst: &Inst) -> Result<[[u32; 3]; LANES / 4], Fault> {
        let Some(Duties { config, work: Work::Pixels(pixels), .. }) = self.wave.duties.as_deref() else {
            return Err(Fault::new("is for the fragment stage"));
        };
        if self.wave.scalars[usize::from(M0)] != pixels.primitive_mask() {
            return Err(Fault::new("needs the primitive mask in m0"));
        }
        let (attribute, channel) = (inst.modifiers.offset as usize / 4, inst.modifiers.offset as usize % 4);
        let Some(interpolant) = config.interpolants.get(attribute) else {
            return Err(Fault::new(format!(
                "reads attribute {attribute}, and the registers announce {}",
                config.interpolants.len()
            )));
        };
        let word = 4 * interpolant.parameter + channel;
        Ok(from_fn(|quad| match pixels.triangles.get(quad) {
            Some(triangle) if interpolant.is_flat => [triangle[0].words[word], 0, 0],
            Some(triangle) => plane(triangle, word),
            None => [JUNK; 3],
        }))
    }

    /// Fills every quad that has an active lane.
    pub fn load_parameter(&mut self, inst: &Inst) -> Result<(), Fault> {
        let planes = self.planes(inst)?;
        for lane in lanes_of(whole_quads(self.wave.exec())) {
            self.wave.vgprs[vgpr(inst.results[0])][lane] = planes[lane / 4].get(lane % 4).copied().unwrap_or(0);
        }
        Ok(())
    }

    /// Puts an interpolation's factor and any addend where its translation reads them.
    pub(super) fn supply_coefficients(&mut self, inst: &Inst) -> Result<(), Fault> {
        let factor = match inst.opcode {
            Opcode::V_INTERP_P1_F32 | Opcode::V_INTERP_P10_F32 => Coefficient::P10,
            Opcode::V_INTERP_MOV_F32 => Coefficient::CODED[usize::from(inst.modifiers.offset1) % 3],
            _ => Coefficient::P20,
        };
        let wanted = [(0, factor), (2, Coefficient::P0)];
        let rows: [Row; 2] = if matches!(inst.opcode, Opcode::V_INTERP_P10_F32 | Opcode::V_INTERP_P2_F32) {
            wanted.map(|(source, which)| {
                let row = self.wave.row(inst.sources[source]);
                from_fn(|lane| row[lane & !3 | which as usize])
            })
        } else {
            let planes = self.planes(inst)?;
            wanted.map(|(_, which)| from_fn(|lane| planes[lane / 4][which as usize]))
        };
        let first = usize::from(self.world.rows + DPP_ROW);
        self.wave.vgprs.resize(self.wave.vgprs.len().max(first + 2), [0; LANES]);
        self.wave.vgprs[first..first + 2].copy_from_slice(&rows);
        Ok(())
    }
}
