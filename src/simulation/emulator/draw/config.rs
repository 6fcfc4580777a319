//! The registers of a pipeline, decoded once for a draw.

use std::array::from_fn;

use crate::Result;
use crate::base::error::refuse;
use crate::ir::{
    Domain, ExportFormat, Linked, MOST_COLORS, MOST_PATCH_POINTS, PIXEL_INPUTS, Registers, Spacing, Tessellation,
    Winding,
};
use crate::isa::{Graphics, MOST_PARAMETERS, Target, TexelFormat};
use crate::simulation::draw::Setup;

/// The most lanes of either half of a merged stage, in one group.
pub const MOST_GROUP_LANES: u32 = 256;
/// The vertices that the legacy vertex stage looks through for ones to share.
const LEGACY_BATCH: u32 = 128;
/// So many of the fields of `spi_ps_input_ena` are barycentric coordinates, of which the hardware needs one.
const BARYCENTRIC_INPUTS: usize = 7;

/// Where the export to one colour target goes.
#[derive(Clone, Copy)]
pub struct ColorTarget {
    pub format: ExportFormat,
    /// How its channels lie in two words, if it is compressed.
    pub packing: Option<&'static TexelFormat>,
    pub attachment: usize,
    pub channels: u8,
}

/// One of the fragment stage's attributes.
#[derive(Clone, Copy)]
pub struct Interpolant {
    pub parameter: usize,
    pub is_flat: bool,
}

pub struct Config {
    pub graphics: &'static Graphics,
    pub setup: Setup,
    /// Whether the first wave of a primitive shader's group must send the allocation message.
    pub allocates: bool,
    /// The last enabled input VGPR, counted from the first: of the last geometric stage, and of the hull's first half.
    pub last_input: usize,
    pub last_hull_input: usize,
    pub positions: u8,
    pub parameters: usize,
    /// A bit for each word of the exports after the position.
    pub clip_distances: u8,
    pub cull_distances: u8,
    /// The first VGPR of each enabled field of `PIXEL_INPUTS`.
    pub pixel_inputs: Vec<(&'static str, usize)>,
    pub interpolants: Vec<Interpolant>,
    pub colors: Vec<ColorTarget>,
    pub exports_depth: bool,
    pub kills: bool,
    /// Whether the hardware may leave out pixels that would fail a late depth test.
    pub skips_hidden: bool,
}

impl Config {
    /// `target` has the wave size of the fragment stage.
    pub fn new(Linked { state, registers }: &Linked, target: &Target) -> Result<Self> {
        let Some(graphics) = target.graphics else { refuse!("{} cannot draw", target.name) };
        let enables = |field: &str| registers.has(&format!("vgt_shader_stages_en.{field}"));
        if [enables("primgen_en"), enables("primgen_passthru_en")] != [graphics.primitive_shaders; 2] {
            refuse!(
                "the emulator needs {} on {}",
                if graphics.primitive_shaders {
                    "a primitive shader that passes its primitives through"
                } else {
                    "the plain vertex stage"
                },
                target.name
            );
        }
        if graphics.allocates && enables("primgen_passthru_no_msg") {
            refuse!("{} cannot do without the allocation message", target.name);
        }
        let tessellation = enables("hs_stage_en").then(|| tessellation(registers)).transpose()?;
        if tessellation.map(|it| it.incoming) != state.patch_points {
            refuse!("its registers and its state disagree about the patches");
        }
        let patches = registers.get("vgt_ls_hs_config.num_patches");
        if tessellation.is_some_and(|it| !(1..=MOST_GROUP_LANES / it.incoming.max(it.points)).contains(&patches)) {
            refuse!("a group of the hull stage must have 1 to {MOST_GROUP_LANES} lanes, and has {patches} patches");
        }
        let [vertices, triangles] = ["es_verts_per_subgroup", "gs_prims_per_subgroup"].map(|field| {
            if graphics.primitive_shaders {
                registers.get(&format!("vgt_gs_onchip_cntl.{field}"))
            } else {
                LEGACY_BATCH
            }
        });
        if !(3..=MOST_GROUP_LANES).contains(&vertices) || !(1..=MOST_GROUP_LANES).contains(&triangles) {
            refuse!("a primitive shader's group cannot have {vertices} vertices and {triangles} primitives");
        }
        let depth_control = |field: &str| registers.has(&format!("db_shader_control.{field}"));
        let early_tests = depth_control("depth_before_shader");
        let parameters = match registers.has("spi_vs_out_config.no_pc_export") {
            true => 0,
            false => (registers.get("spi_vs_out_config.vs_export_count") as usize).min(MOST_PARAMETERS - 1) + 1,
        };
        let distances = |kind: &str| {
            let is_on = |word: &u8| {
                [format!("{kind}_dist_ena_{word}"), format!("vs_out_cc_dist{}_vec_ena", word / 4)]
                    .iter()
                    .all(|it| registers.has(&format!("pa_cl_vs_out_cntl.{it}")))
            };
            (0..8).filter(is_on).map(|word| 1 << word).sum()
        };
        let (vertices, triangles, quads) = (vertices as usize, triangles as usize, target.wave_size as usize / 4);
        Ok(Self {
            graphics,
            setup: Setup { vertices, triangles, patches, quads, early_tests, tessellation },
            allocates: graphics.primitive_shaders && !enables("primgen_passthru_no_msg"),
            last_input: registers.get(if graphics.primitive_shaders { "es_vgpr_comp_cnt" } else { "vs_vgpr_comp_cnt" })
                as usize,
            last_hull_input: registers.get("ls_vgpr_comp_cnt") as usize,
            positions: (0..4).take_while(|index| registers.has(&format!("spi_shader_pos_format.{index}"))).count()
                as u8,
            parameters,
            clip_distances: distances("clip"),
            cull_distances: distances("cull"),
            pixel_inputs: pixel_inputs(registers)?,
            interpolants: interpolants(registers, parameters)?,
            colors: colors(registers)?,
            exports_depth: depth_control("z_export_enable") && registers.has("spi_shader_z_format"),
            kills: depth_control("kill_enable"),
            skips_hidden: state.depth.is_some() && !early_tests && !depth_control("exec_on_hier_fail"),
        })
    }
}

fn tessellation(registers: &Registers) -> Result<Tessellation> {
    let [kind, partitioning, topology] =
        ["type", "partitioning", "topology"].map(|field| registers.get(&format!("vgt_tf_param.{field}")));
    let [incoming, points] =
        ["input", "output"].map(|field| registers.get(&format!("vgt_ls_hs_config.hs_num_{field}_cp")));
    if ![incoming, points].iter().all(|count| (1..=MOST_PATCH_POINTS).contains(count)) {
        refuse!("a patch has 1 to {MOST_PATCH_POINTS} control points");
    }
    let domain = match kind {
        1 => Domain::Triangles,
        2 => Domain::Quads,
        _ => refuse!("the tessellator's type {kind} is not supported"),
    };
    let spacing = match partitioning {
        0 => Spacing::Equal,
        2 => Spacing::FractionalOdd,
        3 => Spacing::FractionalEven,
        _ => refuse!("the tessellator's partitioning {partitioning} is not supported"),
    };
    let winding = match topology {
        2 => Winding::Clockwise,
        3 => Winding::CounterClockwise,
        _ => refuse!("the tessellator's topology {topology} is not supported"),
    };
    Ok(Tessellation { domain, spacing, winding, incoming, points })
}

/// A field that is only addressed takes up its VGPRs, and leaves them undefined.
fn pixel_inputs(registers: &Registers) -> Result<Vec<(&'static str, usize)>> {
    let has = |register: &str, field: &str| registers.has(&format!("spi_ps_input_{register}.{field}"));
    let any = |count: usize| PIXEL_INPUTS[..count].iter().any(|(field, _)| has("ena", field));
    if !any(BARYCENTRIC_INPUTS) || has("ena", "pos_w_float_ena") && !any(4) {
        refuse!("spi_ps_input_ena must enable barycentric coordinates, and perspective ones beside pos_w_float_ena");
    }
    let mut inputs = Vec::new();
    let mut next = 0;
    for (field, count) in PIXEL_INPUTS {
        match (has("ena", field), has("addr", field)) {
            (true, false) => refuse!("spi_ps_input_ena has {field}, and spi_ps_input_addr lacks it"),
            (true, true) if field == "line_stipple_tex_ena" => refuse!("line stipple is not supported"),
            (is_enabled, is_addressed) => {
                inputs.extend(is_enabled.then_some((field, next)));
                next += usize::from(is_addressed) * usize::from(count);
            }
        }
    }
    Ok(inputs)
}

fn interpolants(registers: &Registers, parameters: usize) -> Result<Vec<Interpolant>> {
    let interpolant = |index| {
        let field = |name: &str| registers.get(&format!("spi_ps_input_cntl.{index}.{name}"));
        match field("offset") as usize {
            parameter if parameter < parameters => Ok(Interpolant { parameter, is_flat: field("flat_shade") != 0 }),
            parameter => refuse!("attribute {index} is parameter {parameter}, and the vertices have {parameters}"),
        }
    };
    (0..registers.get("spi_ps_in_control.num_interps").min(MOST_PARAMETERS as u32)).map(interpolant).collect()
}

/// The targets are compacted: each goes to the next attachment that has a channel enabled.
fn colors(registers: &Registers) -> Result<Vec<ColorTarget>> {
    let masks: [u8; MOST_COLORS] =
        from_fn(|index| registers.get(&format!("cb_shader_mask.output{index}_enable")) as u8 & 15);
    let target = |(index, (attachment, channels))| {
        let code = registers.get(&format!("spi_shader_col_format.col_{index}_export_format"));
        let (format, packing) = match ExportFormat::from_repr(code) {
            Some(format @ (ExportFormat::R32 | ExportFormat::Rg32 | ExportFormat::Rgba32)) => (format, None),
            Some(format @ ExportFormat::Fp16) => (format, Some("rgba16f")),
            Some(format @ ExportFormat::Unorm16) => (format, Some("rgba16")),
            Some(format @ ExportFormat::Snorm16) => (format, Some("rgba16_snorm")),
            Some(format @ ExportFormat::Uint16) => (format, Some("rgba16ui")),
            Some(format @ ExportFormat::Sint16) => (format, Some("rgba16i")),
            _ => refuse!("the export format {code} of mrt{index} is not supported"),
        };
        Ok(ColorTarget { format, packing: packing.map(TexelFormat::named).transpose()?, attachment, channels })
    };
    masks.into_iter().enumerate().filter(|&(_, channels)| channels != 0).enumerate().map(target).collect()
}
