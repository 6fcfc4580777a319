//! Where the ports of patches lie, in local memory or in the patch ring.

use crate::ir::{Access, Kind, OpName, PatchAccess, Port, Space, StageOp, Supplied, Value};
use crate::optimiser::body::{Body, Effect, Values};
use std::collections::BTreeSet;
use std::ops::Range;

const LOCATION_BYTES: u32 = 16;

/// Each patch has its control points one after another, and then its own locations.
#[derive(Clone)]
pub struct Layout {
    pub locations: BTreeSet<u16>,
    points: u32,
}

/// A patch in memory.
pub struct Place<'p> {
    layout: &'p Layout,
    access: Access,
    descriptor: Values,
    start: Value,
}

pub fn access_of(effect: &Effect) -> Option<PatchAccess> {
    if let Some(StageOp::LoadPatch(it) | StageOp::StorePatch(it)) = effect.stage_op() { Some(it) } else { None }
}

/// An index that is out of range reaches the last words.
fn most_bytes(access: PatchAccess) -> u64 {
    4 * u64::from(access.extent.saturating_sub(access.words.into()))
}

/// The locations that an access may reach.
pub fn reached(body: &Body, effect: &Effect) -> Range<u16> {
    let Some(access) = access_of(effect) else { return 0..0 };
    let ports = match body.as_constant(effect.operands[1]) {
        Some(bytes) => {
            let first = access.port.0 + (bytes.min(most_bytes(access)) / 4) as u16;
            first..first + u16::from(access.words)
        }
        None => access.ports(),
    };
    ports.start / 4..ports.end.div_ceil(4)
}

impl Layout {
    /// Has the wanted locations, and all of each write that reaches one of them.
    pub fn new(points: u32, wanted: impl IntoIterator<Item = u16>, writes: &[Range<u16>]) -> Self {
        let mut locations = BTreeSet::from_iter(wanted);
        while let Some(write) =
            writes.iter().find(|&write| (1..write.len()).contains(&locations.range(write.clone()).count()))
        {
            locations.extend(write.clone());
        }
        Self { locations, points }
    }

    fn point_bytes(&self) -> u32 {
        LOCATION_BYTES * self.locations.range(..Port::PATCH.location()).count() as u32
    }

    pub fn bytes(&self) -> u32 {
        (self.points - 1) * self.point_bytes() + LOCATION_BYTES * self.locations.len() as u32
    }

    /// Of the patches that lie from `start` on, the one with this number.
    pub fn in_local_memory(&self, body: &mut Body, start: Value, patch: Value) -> Place<'_> {
        let patch = body.op_with(OpName::And, patch, 0xff);
        let before = body.scale(patch, self.bytes().into());
        let start = body.op(OpName::Iadd, &[start, before]);
        Place { layout: self, access: Access::new(Space::Local, 4), descriptor: Values::new(), start }
    }

    /// Another compute unit may read what this one wrote, so the accesses pass by its cache.
    pub fn in_ring(&self, body: &mut Body, start: Value, patch: Value) -> Place<'_> {
        let access = Access { volatile: true, ..Access::new(Space::Buffer, 4) };
        Place { access, descriptor: body.supplied(Supplied::PatchRing), ..self.in_local_memory(body, start, patch) }
    }
}

impl Place<'_> {
    /// The load or the store for an access to a patch, if the layout has its locations.
    pub fn lower(&self, body: &mut Body, effect: &Effect) -> Option<Effect> {
        let (access, layout) = (access_of(effect)?, self.layout);
        let first = reached(body, effect).start;
        layout.locations.get(&first)?;
        let last_point = body.word(layout.points - 1);
        let point = if access.port < Port::PATCH {
            body.op(OpName::Umin, &[effect.operands[0], last_point])
        } else {
            last_point
        };
        let point = body.scale(point, layout.point_bytes().into());
        let bytes = body.op_with(OpName::Umin, effect.operands[1], most_bytes(access));
        let rank = layout.locations.range(..first).count() as i64;
        let address = [point, bytes].into_iter().fold(self.start, |sum, term| body.op(OpName::Iadd, &[sum, term]));
        let address =
            body.offset(address, i64::from(LOCATION_BYTES) * (rank - i64::from(first)) + 4 * i64::from(access.port.0));
        let kind = if effect.results.is_empty() { Kind::Store(self.access) } else { Kind::Load(self.access) };
        let operands = [&self.descriptor[..], &[address], &effect.operands[2..]].concat();
        Some(Effect::new(kind, &operands, &effect.results, effect.line))
    }
}
