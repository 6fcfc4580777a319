//! What an entry point's execution modes, its API and the options say about its work-groups and its floats.

use super::declarations::Entry;
use crate::ir::{Domain, Shader, Spacing, Stage, Winding};
use smallvec::SmallVec;
use spirv::{ExecutionMode, FPFastMathMode};

use super::binary::Operands;
use super::constants::Scalar;
use super::declarations::Declarations;
use super::limits;
use crate::Result;
use crate::base::error::refuse;
use crate::frontend::Options;
use crate::frontend::lower::kernel::Modes;
use crate::ir::{Api, Denormals, Permissions, Width};

/// What Vulkan allows unless the shader forbids it.
pub const REARRANGE: Permissions = Permissions::CONTRACT.union(Permissions::REASSOC).union(Permissions::NSZ);

pub type Widths = SmallVec<[Width; 3]>;

/// The floats that these modes name in a `DenormFlushToZero`.
pub fn flushed<'m>(modes: impl Iterator<Item = &'m (ExecutionMode, Operands<'m>)>) -> Widths {
    let named = modes.filter(|(mode, _)| *mode == ExecutionMode::DenormFlushToZero);
    let named: Vec<u32> = named.filter_map(|(_, operands)| operands.0.first().copied()).collect();
    [Width::B16, Width::B32, Width::B64].into_iter().filter(|width| named.contains(&width.bits())).collect()
}

/// None for a compute kernel.
pub fn stage_of(Entry { name, model, .. }: Entry) -> Result<Option<Stage>> {
    use spirv::ExecutionModel::*;
    let kind = match model {
        Kernel | GLCompute => return Ok(None),
        Vertex => return Ok(Some(Stage::Vertex)),
        TessellationControl => return Ok(Some(Stage::TessControl)),
        TessellationEvaluation => return Ok(Some(Stage::TessEvaluation)),
        Fragment => return Ok(Some(Stage::Fragment)),
        Geometry => "geometry",
        TaskNV | TaskEXT => "task",
        MeshNV | MeshEXT => "mesh",
        _ => "ray-tracing",
    };
    refuse!("entry point {name} is a {kind} shader, and those are not supported")
}

/// Without its inputs and outputs.
pub fn shader(declarations: &Declarations, entry: Entry) -> Result<Option<Shader>> {
    let Some(mut shader) = stage_of(entry)?.map(Shader::new) else { return Ok(None) };
    if declarations.api != Api::Vulkan {
        refuse!("only a module for Vulkan can have a {} stage", shader.stage);
    }
    for &(mode, operands) in declarations.modes.get(&entry.function).into_iter().flatten() {
        obey(&mut shader, mode, operands);
    }
    Ok(Some(shader))
}

/// Tells whether it is a mode of the stages that draw, and supported.
fn obey(shader: &mut Shader, mode: ExecutionMode, operands: Operands) -> bool {
    use ExecutionMode::*;
    let tessellation = &mut shader.tessellation;
    match mode {
        EarlyFragmentTests => shader.early_tests = true,
        Triangles => tessellation.domain = Some(Domain::Triangles),
        Quads => tessellation.domain = Some(Domain::Quads),
        SpacingEqual => tessellation.spacing = Some(Spacing::Equal),
        SpacingFractionalOdd => tessellation.spacing = Some(Spacing::FractionalOdd),
        SpacingFractionalEven => tessellation.spacing = Some(Spacing::FractionalEven),
        VertexOrderCw => tessellation.winding = Some(Winding::Clockwise),
        VertexOrderCcw => tessellation.winding = Some(Winding::CounterClockwise),
        OutputVertices => tessellation.points = operands.0.first().copied(),
        // The first is Vulkan's only origin, and the others are promises.
        OriginUpperLeft | DepthReplacing | DepthGreater | DepthLess | DepthUnchanged => {}
        _ => return false,
    }
    true
}

impl Modes {
    pub fn of(declarations: &mut Declarations, entry: Entry, options: &Options) -> Result<Self> {
        let (function, stage) = (entry.function, stage_of(entry)?);
        let mut modes = match declarations.api {
            Api::OpenCl => Self { permissions: Permissions::CONTRACT, granted: Permissions::INEXACT, ..Self::STRICT },
            Api::Vulkan => Self {
                denormals: Denormals::Flush,
                permissions: REARRANGE,
                granted: Permissions::INEXACT | Permissions::APPROX,
                ..Self::STRICT
            },
        };
        modes.has_quads = stage == Some(Stage::Fragment);
        if entry.interface.iter().any(|&id| stage.is_some() && declarations.is_invariant(id)) {
            modes.permissions -= REARRANGE;
        }
        let mut stated_default = None;
        let mut without_default = declarations.float_widths.clone();
        let mut waves = None;
        for &(mode, mut operands) in declarations.modes.get(&function).into_iter().flatten() {
            match (mode, operands.0) {
                (ExecutionMode::LocalSize, _) => modes.local_size = Some(operands.words()?),
                (ExecutionMode::LocalSizeId, _) => {
                    let [x, y, z] = operands.words()?.map(|id| declarations.number(id));
                    modes.local_size = Some([x?, y?, z?].map(|size| size.try_into().unwrap_or(u32::MAX)));
                }
                (ExecutionMode::ContractionOff, _) => modes.permissions -= Permissions::CONTRACT,
                (ExecutionMode::SignedZeroInfNanPreserve, _) => {
                    modes.permissions -= Permissions::NSZ | Permissions::REASSOC
                }
                (ExecutionMode::FPFastMathDefault, &[ty, flags]) => {
                    let width = declarations.ty(ty)?.width()?;
                    without_default.retain(|other| *other != width);
                    let stated = permissions(declarations.number(flags)? as u32);
                    stated_default = Some(stated & stated_default.unwrap_or(stated));
                }
                (ExecutionMode::DenormPreserve, [32]) => {
                    modes.denormals = Denormals::Keep;
                    modes.granted -= Permissions::APPROX;
                }
                (ExecutionMode::RoundingModeRTE, [16]) => modes.nearest_halves = true,
                // Where floats may be flushed, so may the halves that go into a dot product.
                (ExecutionMode::DenormPreserve, [16]) if declarations.float_widths.contains(&Width::B16) => {
                    modes.denormals = Denormals::Keep
                }
                (ExecutionMode::RoundingModeRTZ, [bits]) => {
                    refuse!("the execution mode {mode:?} is not supported for floats of {bits} bits")
                }
                (ExecutionMode::SubgroupSize, &[size]) if declarations.api == Api::OpenCl => {
                    modes.require_sub_groups(size, options.target.wave_size)?;
                }
                (ExecutionMode::SubgroupSize, &[size]) if size != options.target.wave_size => {
                    refuse!("it needs sub-groups of {size}, and the wave size is {}", options.target.wave_size)
                }
                (ExecutionMode::SubgroupsPerWorkgroup, &[count]) => waves = Some(count.into()),
                (ExecutionMode::SubgroupsPerWorkgroupId, &[count]) => waves = Some(declarations.number(count)?),
                // The translator obeys this one.
                (ExecutionMode::DenormFlushToZero, [16 | 32 | 64]) => {}
                // Every kernel does what these ask.
                (ExecutionMode::DenormPreserve | ExecutionMode::RoundingModeRTE, [16 | 32 | 64]) => {}
                (ExecutionMode::MaximallyReconvergesKHR | ExecutionMode::SubgroupUniformControlFlowKHR, _) => {}
                (ExecutionMode::SubgroupSize, _) => {}
                (ExecutionMode::DerivativeGroupLinearKHR, _) => modes.has_quads = true,
                _ if stage.is_some_and(|stage| obey(&mut Shader::new(stage), mode, operands)) => {}
                // These are hints.
                (ExecutionMode::LocalSizeHint | ExecutionMode::LocalSizeHintId | ExecutionMode::VecTypeHint, _) => {}
                _ => refuse!("the execution mode {mode:?} is not supported"),
            }
        }
        if let Some(id) = declarations.local_size.filter(|_| stage.is_none()) {
            let sizes: Vec<_> = declarations.scalars(id, declarations.constant(id)?.0, false)?;
            let [(_, Scalar::Bits(x)), (_, Scalar::Bits(y)), (_, Scalar::Bits(z))] = sizes[..] else {
                refuse!("the constant WorkgroupSize is not three numbers")
            };
            modes.local_size = Some([x, y, z].map(|size| size.try_into().unwrap_or(u32::MAX)));
        }
        match modes.local_size {
            None if declarations.api == Api::Vulkan && stage.is_none() => refuse!("it does not state its local size"),
            Some([x, y, z]) if !(1..=limits::LOCAL_SIZE).contains(&x.saturating_mul(y).saturating_mul(z)) => {
                refuse!("its local size is {x} x {y} x {z}, and a group has 1 to {} work-items", limits::LOCAL_SIZE)
            }
            _ => {}
        }
        let sub_group = modes.narrow_group.unwrap_or(options.target.wave_size);
        let ensured = modes.local_size.map(|size| size.iter().product::<u32>().div_ceil(sub_group));
        if let Some(waves) = waves.filter(|&waves| Some(waves) != ensured.map(u64::from)) {
            refuse!("the execution mode SubgroupsPerWorkgroup asks for {waves}, which its local size does not ensure");
        }
        // One set of permissions serves all widths, and a width without a default has none.
        if let Some(stated) = stated_default {
            modes.permissions = if without_default.is_empty() { stated } else { Permissions::empty() };
        }
        Ok(modes.overridden(options))
    }
}

/// What the flags of `FPFastMathMode` permit.
pub fn permissions(flags: u32) -> Permissions {
    [
        (FPFastMathMode::NOT_NAN, Permissions::NNAN),
        (FPFastMathMode::NOT_INF, Permissions::NINF),
        (FPFastMathMode::NSZ, Permissions::NSZ),
        (FPFastMathMode::ALLOW_CONTRACT, Permissions::CONTRACT),
        (FPFastMathMode::ALLOW_REASSOC, Permissions::REASSOC),
        (FPFastMathMode::ALLOW_RECIP | FPFastMathMode::ALLOW_TRANSFORM, Permissions::APPROX),
        (FPFastMathMode::FAST, Permissions::FAST),
    ]
    .into_iter()
    .filter(|&(needed, _)| FPFastMathMode::from_bits_retain(flags).contains(needed))
    .map(|(_, permission)| permission)
    .collect()
}
