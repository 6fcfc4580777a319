//! A vertex as the last stage before the rasteriser leaves it.

use std::rc::Rc;

use smallvec::SmallVec;

#[derive(Clone, Debug, Default)]
pub struct Vertex {
    /// In clip coordinates.
    pub position: [f32; 4],
    pub clip_distances: SmallVec<[f32; 8]>,
    pub cull_distances: SmallVec<[f32; 8]>,
    /// What the fragment stage can read.
    pub words: Vec<u32>,
}

/// The first vertex provokes.
pub type Triangle = [Rc<Vertex>; 3];

/// A word's coefficients of interpolation: its value at the first vertex, and its differences to the other two.
pub fn plane(triangle: &Triangle, word: usize) -> [u32; 3] {
    let [first, second, third] = [0, 1, 2].map(|corner| f32::from_bits(triangle[corner].words[word]));
    [first, second - first, third - first].map(f32::to_bits)
}
