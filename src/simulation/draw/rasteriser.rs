//! Finds the quads that a triangle touches, by edge functions on snapped coordinates.

use std::array::from_fn;
use std::rc::Rc;

use super::Triangle;
use super::clipper::{Corner, GUARD_BAND};
use crate::ir::Weights;

const SUBPIXELS: i64 = 256;

/// What is known at a pixel's centre, which may lie outside the triangle.
#[derive(Clone, Copy, Debug)]
pub struct Pixel {
    perspective: [f32; 2],
    homogeneous: [f32; 3],
    linear: [f32; 2],
    pub depth: f32,
    /// The clip coordinate.
    pub w: f32,
}

impl Pixel {
    pub fn barycentrics(&self, weights: Weights) -> &[f32] {
        match weights {
            Weights::Perspective => &self.perspective,
            Weights::Homogeneous => &self.homogeneous,
            Weights::Linear => &self.linear,
        }
    }
}

/// Two rows of two pixels, from even coordinates on.
#[derive(Clone, Debug)]
pub struct Quad {
    pub triangle: Rc<Triangle>,
    pub is_front: bool,
    origin: [u32; 2],
    /// A bit for each pixel. The others are helpers.
    pub covered: u8,
    pub pixels: [Pixel; 4],
}

impl Quad {
    pub fn covers(&self, lane: usize) -> bool {
        self.covered >> lane & 1 != 0
    }

    pub fn place(&self, lane: usize) -> [u32; 2] {
        place(self.origin, lane)
    }

    /// The window coordinates of a pixel's centre, and its clip coordinate w.
    pub fn position(&self, lane: usize) -> [f32; 4] {
        let [x, y] = self.place(lane).map(|at| at as f32 + 0.5);
        [x, y, self.pixels[lane].depth, self.pixels[lane].w]
    }
}

fn place([x, y]: [u32; 2], lane: usize) -> [u32; 2] {
    [x + lane as u32 % 2, y + lane as u32 / 2]
}

/// A lane of a wave of quads, as a message names it.
pub fn name_pixel(quads: &[Quad], lane: usize) -> String {
    match quads.get(lane / 4).map(|quad| quad.place(lane % 4)) {
        Some([x, y]) => format!("pixel ({x}, {y})"),
        None => format!("lane {lane}, which has no pixel"),
    }
}

/// Twice the signed area of a triangle. It is positive if that runs clockwise, with y going down.
fn doubled_area(from: [i64; 2], to: [i64; 2], point: [i64; 2]) -> i64 {
    (to[0] - from[0]) * (point[1] - from[1]) - (to[1] - from[1]) * (point[0] - from[0])
}

/// The quads in which a part of a triangle covers a pixel, row by row. Only those within `area` count.
pub fn quads(
    triangle: &Rc<Triangle>,
    part: [Corner; 3],
    viewport: [u32; 2],
    area: [u32; 2],
) -> impl Iterator<Item = Quad> {
    let points = part.map(|Corner { position, .. }| {
        from_fn(|axis| {
            let half = (i64::from(viewport[axis]) * SUBPIXELS / 2) as f64;
            (((position[axis] / position[3]).clamp(-GUARD_BAND, GUARD_BAND) + 1.0) * half).round_ties_even() as i64
        })
    });
    let whole = doubled_area(points[0], points[1], points[2]);
    // Each edge lies opposite a corner, and has the inside on its positive side.
    let edges = [[1, 2], [2, 0], [0, 1]]
        .map(|[from, to]| if whole > 0 { [points[from], points[to]] } else { [points[to], points[from]] });
    let least = edges.map(|[from, to]| i64::from(!(to[1] < from[1] || to[1] == from[1] && to[0] > from[0])));
    let [columns, rows] = [0, 1].map(|axis| {
        let along = points.map(|point: [i64; 2]| point[axis].div_euclid(SUBPIXELS));
        let [first, end] = [along[0].min(along[1]).min(along[2]), along[0].max(along[1]).max(along[2]) + 1]
            .map(|at| at.clamp(0, if whole == 0 { 0 } else { area[axis].into() }) as u32);
        (first & !1..end).step_by(2)
    });
    let clip_ws = [0, 1, 2].map(|vertex| f64::from(triangle[vertex].position[3]));
    let reciprocals = part.map(|corner| 1.0 / corner.position[3]);
    let depths = part.map(|corner| corner.position[2] / corner.position[3]);
    let pixel = move |distances: [i64; 3]| {
        let shares = distances.map(|distance| distance as f64 / whole.abs() as f64);
        let over_w: [f64; 3] = from_fn(|corner| shares[corner] * reciprocals[corner]);
        let weights =
            [1, 2].map(|vertex| (0..3).map(|corner| over_w[corner] * part[corner].weights[vertex]).sum::<f64>());
        let reciprocal: f64 = over_w.iter().sum();
        Pixel {
            perspective: weights.map(|weight| (weight / reciprocal) as f32),
            homogeneous: [weights[0], weights[1], reciprocal].map(|it| it as f32),
            linear: [0, 1].map(|index| (weights[index] * clip_ws[index + 1]) as f32),
            depth: (depths[0] + shares[1] * (depths[1] - depths[0]) + shares[2] * (depths[2] - depths[0])) as f32,
            w: (1.0 / reciprocal) as f32,
        }
    };
    rows.flat_map(move |y| columns.clone().map(move |x| [x, y])).filter_map(move |origin| {
        let mut covered = 0;
        let distances: [[i64; 3]; 4] = from_fn(|lane| {
            let at @ [x, y] = place(origin, lane);
            let centre = at.map(|at| i64::from(at) * SUBPIXELS + SUBPIXELS / 2);
            let distances = edges.map(|[from, to]| doubled_area(from, to, centre));
            covered |=
                u8::from(x < area[0] && y < area[1] && (0..3).all(|edge| distances[edge] >= least[edge])) << lane;
            distances
        });
        (covered != 0).then(|| Quad {
            triangle: triangle.clone(),
            is_front: whole < 0,
            origin,
            covered,
            pixels: distances.map(pixel),
        })
    })
}
