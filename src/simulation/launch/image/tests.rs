//! The expected values are worked by hand from the chapter on image operations in Vulkan's specification.

use serde_json::{Value, json};

use super::*;
use crate::ir::{Dimension, ImageAction, ImageOp, Lod};
use crate::isa::Descriptors;
use crate::simulation::launch::{Memory, Sampler};

/// An image of single floats, with a sampler.
struct Bound {
    memory: Memory,
    texture: Texture,
    sampling: Sampling,
}

impl Bound {
    /// The sampler filters linearly and clamps to the edge, unless `fields` says otherwise.
    fn new(mut image: Value, texels: &[f32], fields: Value) -> Self {
        image["format"] = "r32f".into();
        let mut sampler = json!({"normalized": true, "address": "clamp_to_edge", "filter": "linear"});
        fields.as_object().unwrap().iter().for_each(|(key, value)| sampler[key] = value.clone());
        let mut memory = Memory::default();
        let bytes = texels.iter().flat_map(|texel| texel.to_le_bytes()).collect();
        let region = memory.allocate_aligned("the image", bytes, IMAGE_ALIGNMENT).unwrap();
        let image = serde_json::from_value(image).unwrap();
        let texture = Texture::new(&image, memory.address(region), 4 * texels.len()).unwrap();
        Self { memory, texture, sampling: serde_json::from_value::<Sampler>(sampler).unwrap().into() }
    }

    /// Eight by eight texels, in which level `n` holds `10 n`.
    fn levels(fields: Value) -> Self {
        let texels = [vec![0.0; 64], vec![10.0; 16], vec![20.0; 4], vec![30.0]].concat();
        Self::new(json!({"size": [8, 8], "levels": 4}), &texels, fields)
    }

    /// Faces of two by two, in which a texel holds ten times its face's number, and its own.
    fn cube(layers: usize) -> Self {
        let texels = Vec::from_iter((0..24 * layers).map(|at| (at / 4 * 10 + at % 4) as f32));
        Self::new(json!({"size": [2, 2], "cube": true, "layers": layers}), &texels, json!({}))
    }

    fn op(&self, action: ImageAction, lod: Lod) -> ImageOp {
        ImageOp { lod, ..ImageOp::new(action, self.texture.dimension, 1) }
    }

    fn access(&self, op: ImageOp, address: &[f32], quad: Quad) -> Result<[f32; 4], String> {
        let address = Vec::from_iter(address.iter().map(|it| it.to_bits()));
        Ok(self.sampling.access(op, (&self.texture, &self.memory), &address, || quad)?.0.map(f32::from_bits))
    }

    fn sample(&self, lod: Lod, address: &[f32]) -> f32 {
        self.access(self.op(ImageAction::Sample, lod), address, Err("no quad".into())).unwrap()[0]
    }
}

/// From the image's corner, with so many of its eight texels to the next pixel along x, and along y.
fn quad(along_x: f32, along_y: f32) -> Quad {
    let [u, v] = [along_x / 8.0, along_y / 8.0];
    Ok([[0.0; 3], [u, 0.0, 0.0], [0.0, v, 0.0], [u, v, 0.0]])
}

#[test]
fn a_linear_filter_weighs_the_four_nearest_centres() {
    let bound = Bound::new(json!({"size": [2, 2]}), &[0.0, 8.0, 16.0, 40.0], json!({}));
    // A quarter of the way to the second column, and half of that to the second row: (2 + 22) / 2.
    assert_eq!(bound.sample(Lod::Zero, &[0.375, 0.5]), 12.0);
}

#[test]
fn an_explicit_level_is_clamped_and_then_rounded_or_mixed() {
    let levels = [-1.0, 0.5, 0.75, 2.25, 9.0];
    let modes =
        [("none", [0.0; 5]), ("nearest", [0.0, 0.0, 10.0, 20.0, 30.0]), ("linear", [0.0, 5.0, 7.5, 22.5, 30.0])];
    for (mode, wanted) in modes {
        let bound = Bound::levels(json!({"mipmap": mode}));
        assert_eq!(levels.map(|level| bound.sample(Lod::Level, &[0.5, 0.5, level])), wanted, "{mode}");
    }
}

#[test]
fn the_longer_gradient_gives_the_level() {
    let bound = Bound::levels(json!({"mipmap": "linear"}));
    // Along x it is (2.4, 3.2) texels, and so four long. Along y it is one.
    let sampled = bound.sample(Lod::Gradients, &[0.3, 0.4, 0.0, 0.125, 0.5, 0.5]);
    assert!((sampled - 20.0).abs() < 1e-4, "{sampled}");
    assert_eq!(bound.sample(Lod::Gradients, &[0.125, 0.0, 0.0, -0.25, 0.5, 0.5]), 10.0);
}

#[test]
fn a_bias_adds_to_the_quads_level_before_that_is_clamped() {
    let bound = Bound::levels(json!({"mipmap": "linear"}));
    let [implicit, biased] = [Lod::Implicit, Lod::Bias].map(|lod| bound.op(ImageAction::Sample, lod));
    assert_eq!(bound.access(implicit, &[0.0, 0.0], quad(1.0, 4.0)).unwrap()[0], 20.0);
    assert_eq!(bound.access(biased, &[-0.5, 0.0, 0.0], quad(1.0, 4.0)).unwrap()[0], 15.0);
    assert_eq!(bound.access(biased, &[3.0, 0.0, 0.0], quad(0.25, 0.25)).unwrap()[0], 10.0);
}

#[test]
fn a_query_gives_the_clamped_level_and_the_unclamped_detail() {
    let bound = Bound::levels(json!({"mipmap": "linear"}));
    let query =
        |step| bound.access(bound.op(ImageAction::Detail, Lod::Implicit), &[0.0, 0.0], quad(step, 0.0)).unwrap();
    assert_eq!([0.25, 32.0].map(query), [[0.0, -2.0, 0.0, 0.0], [3.0, 5.0, 0.0, 0.0]]);
}

#[test]
fn the_quad_is_needed_only_where_the_level_matters() {
    assert_eq!(Bound::levels(json!({})).sample(Lod::Implicit, &[0.5, 0.5]), 0.0);
    let bound = Bound::levels(json!({"mipmap": "nearest"}));
    assert_eq!(
        bound.access(bound.op(ImageAction::Sample, Lod::Implicit), &[0.5, 0.5], Err("no quad".into())),
        Err("no quad".into())
    );
}

#[test]
fn minification_has_a_filter_of_its_own() {
    let bound = Bound::new(json!({"size": [2]}), &[0.0, 8.0], json!({"min_filter": "nearest"}));
    assert_eq!([0.0, 0.25].map(|level| bound.sample(Lod::Level, &[0.625, level])), [6.0, 8.0]);
}

#[test]
fn a_level_holds_all_layers_and_a_layer_is_rounded_to_even() {
    let texels = [1.0, 1.0, 2.0, 2.0, 3.0, 3.0, 4.0, 5.0, 6.0];
    let bound = Bound::new(json!({"size": [2], "layers": 3, "levels": 2}), &texels, json!({"mipmap": "nearest"}));
    assert_eq!(
        [-1.0, 0.5, 0.75, 1.5, 7.0].map(|layer| bound.sample(Lod::Level, &[0.5, layer, 1.0])),
        [4.0, 4.0, 5.0, 6.0, 6.0]
    );
}

#[test]
fn depths_are_compared_before_they_are_filtered() {
    // The reference is 0.5. The texels weigh 3/8, 1/8, 3/8 and 1/8.
    let wanted = [
        ("never", 0.0),
        ("less", 0.5),
        ("equal", 0.125),
        ("less_or_equal", 0.625),
        ("greater", 0.375),
        ("not_equal", 0.875),
        ("greater_or_equal", 0.5),
        ("always", 1.0),
    ];
    for (compare, share) in wanted {
        let bound = Bound::new(json!({"size": [2, 2]}), &[0.25, 0.5, 0.75, 1.0], json!({"compare": compare}));
        let op = ImageOp { compare: true, ..bound.op(ImageAction::Sample, Lod::Zero) };
        assert_eq!(bound.access(op, &[0.5, 0.375, 0.5], quad(0.0, 0.0)).unwrap()[0], share, "{compare}");
    }
}

#[test]
fn a_gather_starts_below_the_first_texel_and_takes_an_offset() {
    let bound = Bound::new(json!({"size": [3, 2]}), &[0.0, 1.0, 2.0, 3.0, 4.0, 5.0], json!({"normalized": false}));
    let op = ImageOp { offset: true, ..bound.op(ImageAction::Gather, Lod::Zero) };
    let gather = |offsets| bound.access(op, &[f32::from_bits(offsets), 2.0, 1.0], quad(0.0, 0.0)).unwrap();
    assert_eq!([0, 0x01_3f].map(gather), [[4.0, 5.0, 2.0, 1.0], [3.0, 4.0, 4.0, 3.0]]);
}

#[test]
fn a_cube_filters_across_its_edges() {
    let bound = Bound::cube(2);
    // On +Z, the left edge meets the right one of -X, the right one the left of +X, and the top the bottom of +Y.
    assert_eq!(bound.sample(Lod::Zero, &[1.0, 1.25, 4.0]), (40.0 + 11.0) / 2.0);
    assert_eq!(bound.sample(Lod::Zero, &[2.0, 1.75, 4.0]), (43.0 + 2.0) / 2.0);
    assert_eq!(bound.sample(Lod::Zero, &[1.75, 1.0, 4.0]), (41.0 + 23.0) / 2.0);
    // The top of +X runs from +Z to -Z, and so meets the right edge of +Y from the bottom up. This is the second layer.
    assert_eq!(bound.sample(Lod::Zero, &[1.25, 1.0, 8.0]), (60.0 + 83.0) / 2.0);
}

#[test]
fn the_corner_of_a_cube_is_the_mean_of_its_three_texels() {
    let sampled = Bound::cube(1).sample(Lod::Zero, &[1.0, 1.0, 4.0]);
    assert!((sampled - (40.0 + 11.0 + 22.0) / 3.0).abs() < 1e-5, "{sampled}");
}

#[test]
fn derivatives_on_a_cube_follow_the_direction_onto_the_next_face() {
    let bound = Bound::cube(1);
    // The direction (0.5, 0, 1) is at s = 0.75 on +Z. Its neighbour (1, 0, 0.4) on +X is at s = 1.75 in that plane.
    let (own, next) = ([1.75, 1.5, 4.0], [1.3, 1.5, 0.0]);
    let [_, detail, ..] =
        bound.access(bound.op(ImageAction::Detail, Lod::Implicit), &own, Ok([own, next, own, next])).unwrap();
    assert!((detail - 1.0).abs() < 1e-5, "{detail}");
}

#[test]
fn every_layout_of_descriptors_keeps_the_levels_and_the_faces() {
    for layout in [Descriptors::GFX9, Descriptors::GFX10, Descriptors::GFX11, Descriptors::GFX12] {
        for (bound, dimension) in [(Bound::levels(json!({})), Dimension::D2), (Bound::cube(2), Dimension::Cube)] {
            assert_eq!(Texture::of_words(&bound.texture.words(layout).unwrap(), dimension, layout), Ok(bound.texture));
        }
    }
}
