//! How the faces of a cube meet.

use crate::ir::{on_cube, on_face};

/// The direction to a point in a face's plane, where the face spans 0 to 1 along each axis.
fn direction(face: u8, point: [f64; 2]) -> [f64; 3] {
    let [s, t] = point.map(|at| 2.0 * at - 1.0);
    [[1.0, -t, -s], [-1.0, -t, s], [s, 1.0, t], [s, -1.0, -t], [s, -t, 1.0], [-s, -t, -1.0]][usize::from(face)]
}

fn projected([s, t, major]: [f64; 3]) -> [f64; 2] {
    [s, t].map(|at| 0.5 * at / major.abs() + 0.5)
}

/// Where the line to a point of one face meets the plane of another.
pub fn seen_from(other: u8, face: u8, point: [f64; 2]) -> [f64; 2] {
    if other == face { point } else { projected(on_face(other, direction(face, point))) }
}

/// The face and the texel that lie over one edge of a face of that size.
pub fn beyond(face: u8, texel: [i64; 2], size: u32) -> (u8, [u32; 2]) {
    // Just past the edge, the other coordinate is still that of the texel's centre.
    const PAST: f64 = 1e-9;
    let point = texel.map(|at| ((at as f64 + 0.5) / f64::from(size)).clamp(-PAST, 1.0 + PAST));
    let (other, there) = on_cube(direction(face, point));
    (other, projected(there).map(|at| ((at * f64::from(size)) as u32).min(size - 1)))
}
