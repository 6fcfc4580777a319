//! Clips triangles in homogeneous coordinates, after Sutherland and Hodgman.

use std::array::from_fn;

use smallvec::SmallVec;

use super::Triangle;

/// How many times the viewport's size a triangle may reach before it is cut. The rasteriser does the rest.
pub const GUARD_BAND: f64 = 32.0;

/// A point of a triangle.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Corner {
    pub position: [f64; 4],
    /// Those of the triangle's vertices, in clip space.
    pub weights: [f64; 3],
}

type Polygon = SmallVec<[Corner; 8]>;

/// The triangles that cover what is visible of one. They face as it does.
pub fn clip(triangle: &Triangle) -> SmallVec<[[Corner; 3]; 2]> {
    let [first, ..] = triangle;
    let is_culled = |index: usize| triangle.iter().all(|it| it.cull_distances.get(index).is_some_and(|&it| it < 0.0));
    if (0..first.cull_distances.len()).any(is_culled)
        || triangle.iter().any(|it| !it.position.iter().all(|it| it.is_finite()))
    {
        return SmallVec::new();
    }
    let corner = |at: usize| Corner {
        position: triangle[at].position.map(f64::from),
        weights: from_fn(|it| f64::from(it == at)),
    };
    let mut polygon: Polygon = (0..3).map(corner).collect();
    for plane in 0..6 {
        polygon = cut(&polygon, |&Corner { position: [x, y, z, w], .. }| {
            [z, w - z, GUARD_BAND * w + x, GUARD_BAND * w - x, GUARD_BAND * w + y, GUARD_BAND * w - y][plane]
        });
    }
    for index in 0..first.clip_distances.len() {
        let distances =
            triangle.iter().map(|it| it.clip_distances.get(index).map_or(0.0, |&it| it.clamp(f32::MIN, f32::MAX)));
        polygon =
            cut(&polygon, |it| distances.clone().zip(it.weights).map(|(at, weight)| f64::from(at) * weight).sum());
    }
    // Only the eye itself lies inside every plane and has no place on the screen.
    polygon.retain(|corner| corner.position[3] > 0.0);
    (2..polygon.len()).map(|last| [polygon[0], polygon[last - 1], polygon[last]]).collect()
}

/// Keeps the part where the distance is not negative.
fn cut(polygon: &[Corner], distance: impl Fn(&Corner) -> f64) -> Polygon {
    let mut kept = Polygon::new();
    for (from, to) in polygon.iter().zip(polygon.iter().cycle().skip(1)) {
        let [here, there] = [from, to].map(&distance);
        kept.extend((here >= 0.0).then_some(*from));
        if here > 0.0 && there < 0.0 {
            kept.push(between(from, to, here / (here - there)));
        } else if here < 0.0 && there > 0.0 {
            // Always from the inside, so that triangles which share an edge agree on the point.
            kept.push(between(to, from, there / (there - here)));
        }
    }
    kept
}

fn between(from: &Corner, to: &Corner, share: f64) -> Corner {
    let mix = |from: f64, to: f64| from + share * (to - from);
    Corner {
        position: from_fn(|axis| mix(from.position[axis], to.position[axis])),
        weights: from_fn(|vertex| mix(from.weights[vertex], to.weights[vertex])),
    }
}
