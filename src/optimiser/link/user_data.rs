//! The arguments of the hardware's stages, and which of their words arrive in user SGPRs.

use crate::Result;
use crate::base::error::refuse;
use crate::ir::{
    Api, Argument, ArgumentKind, Function, HardwareStage, Input, Kind, Pipeline, Signature, Stage, Start, Supplied,
    UserData,
};
use crate::isa::{Features, Graphics, MOST_USER_SGPRS, Target};
use std::collections::BTreeSet;

/// The most lanes of a primitive shader's group, and of the hull stage's.
pub const PRIMITIVE_LANES: u32 = 128;
pub const HULL_LANES: u32 = 256;

pub struct Signatures {
    pub hull: Signature,
    /// Where the control stage's arguments start in that.
    pub control_arguments: u32,
    pub last: Signature,
    pub pixel: Signature,
}

pub fn signatures(pipeline: &Pipeline, target: &Target, graphics: &Graphics) -> Result<Signatures> {
    let own = |stage| pipeline.kernel(stage).map(|kernel| &kernel.signature);
    let new = |stage: HardwareStage, from: Option<&Signature>, max_local_size| Signature {
        name: stage.symbol().into(),
        shader: None,
        start: Some(Start {
            stage,
            user_data: Vec::new(),
            system_sgprs: 0,
            vgprs: 0,
            whole_quads: false,
            interpolates: false,
        }),
        local_size: None,
        max_local_size,
        ..from.cloned().unwrap_or_else(|| Signature::new("", Api::Vulkan))
    };
    let (stage, lanes) = match graphics.primitive_shaders {
        true => (HardwareStage::Primitive, PRIMITIVE_LANES),
        false => (HardwareStage::Vertex, target.wave_size),
    };
    let mut last = new(stage, own(pipeline.last_geometric()), lanes);
    let mut hull = new(HardwareStage::Hull, own(Stage::Vertex), HULL_LANES);
    let control_arguments = hull.hidden_offset().next_multiple_of(16);
    if let Some(control) = own(Stage::TessControl) {
        if own(Stage::Vertex).is_some_and(|vertex| vertex.denormals != control.denormals) {
            refuse!("the vertex and the tess-control stage run as one, and ask for different modes of denormals");
        }
        let moved = |it: &Argument| Argument { offset: control_arguments + it.offset, ..it.clone() };
        hull.arguments.extend(control.arguments.iter().map(moved));
        hull.denormals = control.denormals;
        hull.exact_sizes |= control.exact_sizes;
    }
    let read = pipeline.shader(Stage::Vertex).into_iter().flat_map(|shader| &shader.inputs);
    let buffers: BTreeSet<u8> =
        read.filter_map(|(port, _)| Some(pipeline.state.attribute(port.location())?.buffer)).collect();
    let for_vertices =
        buffers.into_iter().map(Supplied::VertexBuffer).chain([Supplied::FirstVertex, Supplied::FirstInstance]);
    supply(&mut last, graphics.attribute_ring.then_some(Supplied::AttributeRing));
    if pipeline.tessellation.is_some() {
        supply(&mut last, [Supplied::PatchRing]);
        supply(&mut hull, [Supplied::PatchRing, Supplied::FactorRing].into_iter().chain(for_vertices));
    } else {
        supply(&mut last, for_vertices);
    }
    Ok(Signatures {
        hull,
        control_arguments,
        last,
        pixel: new(HardwareStage::Pixel, own(Stage::Fragment), target.wave_size),
    })
}

fn supply(signature: &mut Signature, all: impl IntoIterator<Item = Supplied>) {
    for supplied in all {
        let size = supplied.bytes();
        let end = signature.arguments.iter().map(|argument| argument.offset + argument.size).max().unwrap_or(0);
        signature.arguments.push(Argument {
            name: supplied.name(),
            kind: ArgumentKind::Supplied(supplied),
            offset: end.next_multiple_of(size),
            size,
            align: size,
            restrict: true,
            read_only: false,
        });
    }
}

/// All the words that the code reads, if they fit. Otherwise the smallest arguments, and the address of the rest.
pub fn choose<'f>(
    signature: &Signature,
    stage: HardwareStage,
    functions: impl Iterator<Item = &'f Function<'f>>,
    target: &Target,
) -> Vec<UserData> {
    let mut read = BTreeSet::new();
    let mut has_table = false;
    for function in functions {
        for inst in function.blocks.values().flat_map(|data| &data.insts) {
            match inst.kind {
                Kind::Argument(offset) => {
                    read.extend(offset / 4..(offset + function.widths[inst.results[0]].bytes()).div_ceil(4))
                }
                kind => has_table |= kind == Kind::Input(Input::Arguments),
            }
        }
    }
    // A descriptor arrives whole, so that it is an aligned tuple.
    let mut runs = Vec::new();
    for argument in signature.arguments.iter().filter(|it| it.kind != ArgumentKind::Value && it.size >= 16) {
        let words = argument.offset / 4..(argument.offset + argument.size) / 4;
        if words.clone().filter(|word| read.remove(word)).count() > 0 {
            runs.push((matches!(argument.kind, ArgumentKind::Image(_) | ArgumentKind::Sampler(_)), words));
        }
    }
    runs.extend(read.into_iter().map(|word| (false, word..word + 1)));
    // Other loads wait for the descriptors of buffers, so those come before images.
    runs.sort_by_key(|(is_image, words)| (*is_image, !*is_image && words.len() == 1, words.start));
    // Only the allocator knows whether the stage needs the address of scratch memory.
    let mut room = MOST_USER_SGPRS - if target.features.contains(Features::ARCHITECTED_SCRATCH) { 0 } else { 2 };
    has_table |= runs.iter().map(|(_, words)| words.len()).sum::<usize>() > room;
    room -= 2 * usize::from(has_table);
    runs.retain(|(_, words)| room.checked_sub(words.len()).inspect(|&left| room = left).is_some());
    let words = |is_single| {
        runs.iter().filter(move |it| (it.1.len() == 1) == is_single).flat_map(|it| it.1.clone()).map(UserData::Word)
    };
    let table = [0, 1].map(UserData::Table).into_iter().filter(|_| has_table);
    let mut user_data: Vec<UserData> = words(false).chain(table).chain(words(true)).collect();
    if stage == HardwareStage::Pixel {
        user_data.resize(user_data.len().max(target.least_entry_sgprs.saturating_sub(1).into()), UserData::Unused);
    }
    user_data
}
