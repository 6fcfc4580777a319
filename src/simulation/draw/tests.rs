use std::collections::BTreeMap;

use super::tessellator::DomainPoint;
use super::*;
use crate::ir::{Domain, Spacing, Weights, Winding};

const SIZE: u32 = 8;

/// From window coordinates, a depth and w.
fn vertex([x, y, z, w]: [f32; 4]) -> Vertex {
    let [x, y] = [x, y].map(|at| 2.0 * at / SIZE as f32 - 1.0);
    Vertex { position: [x * w, y * w, z * w, w], ..Vertex::default() }
}

fn flat(corners: [[f32; 2]; 3]) -> [Vertex; 3] {
    corners.map(|[x, y]| vertex([x, y, 0.5, 1.0]))
}

fn quads(vertices: [Vertex; 3]) -> Vec<Quad> {
    let triangle = Rc::new(vertices.map(Rc::new));
    clipper::clip(&triangle)
        .into_iter()
        .flat_map(|part| rasteriser::quads(&triangle, part, [SIZE; 2], [SIZE; 2]))
        .collect()
}

/// In order, and as often as each is covered.
fn covered(triangles: impl IntoIterator<Item = [Vertex; 3]>) -> Vec<[u32; 2]> {
    let pixels = |quad: Quad| Vec::from_iter((0..4).filter(|&lane| quad.covers(lane)).map(|lane| quad.place(lane)));
    let mut all = Vec::from_iter(triangles.into_iter().flat_map(quads).flat_map(pixels));
    all.sort_unstable();
    all
}

fn those(wanted: impl Fn(u32, u32) -> bool) -> Vec<[u32; 2]> {
    (0..SIZE * SIZE).map(|at| [at / SIZE, at % SIZE]).filter(|&[x, y]| wanted(x, y)).collect()
}

#[test]
fn a_centre_on_an_edge_belongs_to_the_top_or_the_left_one() {
    let [a, b, c, d] = [[1.5, 1.5], [5.5, 1.5], [1.5, 5.5], [5.5, 5.5]];
    for corners in [[a, b, c], [a, c, b]] {
        assert_eq!(covered([flat(corners)]), those(|x, y| x >= 1 && y >= 1 && x + y < 6));
    }
    assert_eq!(covered([flat([b, d, c])]), those(|x, y| x < 5 && y < 5 && x + y >= 6));
}

#[test]
fn vertices_snap_to_a_256th_of_a_pixel() {
    let from = |left: f32| covered([flat([[left, -20.0], [left, 20.0], [100.0, 0.0]])]);
    assert_eq!(from(2.5 + 0.4 / 256.0), those(|x, _| x >= 2));
    assert_eq!(from(2.5 + 0.6 / 256.0), those(|x, _| x >= 3));
}

#[test]
fn a_fan_beyond_the_guard_band_covers_each_pixel_once() {
    let rim = [[-9e5, -3e5], [7e5, -8e5], [6e5, 9e5], [-2e5, 8e5]];
    assert_eq!(covered((0..4).map(|at| flat([[3.5, 4.5], rim[at], rim[(at + 1) % 4]]))), those(|_, _| true));
}

#[test]
fn a_triangle_that_runs_counter_clockwise_on_the_screen_is_the_front() {
    let [a, b, c] = [[0.0, 0.0], [0.0, 4.0], [4.0, 0.0]];
    assert_eq!([[a, b, c], [a, c, b]].map(|corners| quads(flat(corners))[0].is_front), [true, false]);
}

#[test]
fn clipping_cuts_at_both_depths_and_keeps_the_weights_of_the_whole() {
    // The depth is (x - 2) / 4.
    let vertices = [[0.0, 0.0, -0.5, 1.0], [16.0, 0.0, 3.5, 2.0], [0.0, 16.0, -0.5, 4.0]].map(vertex);
    assert_eq!(covered([vertices.clone()]), those(|x, _| (2..6).contains(&x)));
    for quad in quads(vertices) {
        for (lane, pixel) in quad.pixels.iter().enumerate() {
            let [x, y, ..] = quad.position(lane);
            let [i, j] = [x / 16.0, y / 16.0];
            let w = 1.0 / (1.0 - i - j + i / 2.0 + j / 4.0);
            let found = [Weights::Linear, Weights::Perspective, Weights::Homogeneous].map(|it| pixel.barycentrics(it));
            let found = [&found.concat()[..], &[pixel.depth, pixel.w]].concat();
            let wanted = [i, j, i / 2.0 * w, j / 4.0 * w, i / 2.0, j / 4.0, 1.0 / w, (x - 2.0) / 4.0, w];
            assert!(
                found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-5),
                "{found:?} {wanted:?}"
            );
        }
    }
}

#[test]
fn a_vertex_behind_the_eye_leaves_the_part_in_front() {
    // A floor at y = 1 and z = w / 2, whose near edge is at w = 2.
    let floor = [[-99.0, 1.0, 1.0, 2.0], [99.0, 1.0, 1.0, 2.0], [0.0, 1.0, -1.0, -2.0]];
    assert_eq!(covered([floor.map(|position| Vertex { position, ..Vertex::default() })]), those(|_, y| y >= 6));
}

#[test]
fn positions_that_are_no_numbers_cover_nothing() {
    for bad in [f32::NAN, f32::INFINITY] {
        assert_eq!(covered([flat([[0.0, 0.0], [bad, 0.0], [0.0, 8.0]])]), those(|_, _| false));
    }
}

#[test]
fn a_clip_distance_cuts_and_a_cull_distance_drops_all_or_nothing() {
    let with = |clip: [f32; 3], cull: [f32; 3]| {
        let mut vertices = flat([[0.0, 0.0], [16.0, 0.0], [0.0, 16.0]]);
        for (at, vertex) in vertices.iter_mut().enumerate() {
            vertex.clip_distances.push(clip[at]);
            vertex.cull_distances.push(cull[at]);
        }
        covered([vertices])
    };
    assert_eq!(with([3.0, 3.0, -13.0], [-1.0, -1.0, 0.0]), those(|_, y| y < 3));
    assert_eq!(with([1.0; 3], [-1.0; 3]), those(|_, _| false));
}

#[test]
fn a_batch_shares_vertices_and_ends_when_it_is_full() {
    let mut batches = Batches::new(&Setup {
        vertices: 5,
        triangles: 2,
        patches: 1,
        quads: 8,
        early_tests: false,
        tessellation: None,
    });
    for corners in [[0, 1, 2], [2, 1, 3], [0, 1, 2], [7, 8, 9]] {
        batches.add(corners.map(|index| Point::Vertex { index, instance: 0 }));
    }
    let triangles = Vec::from_iter(batches.into_iter().map(|batch| batch.triangles));
    assert_eq!(triangles, [vec![[0, 1, 2], [2, 1, 3]], vec![[0, 1, 2]], vec![[0, 1, 2]]]);
}

fn tessellated(domain: Domain, spacing: Spacing, outer: [f32; 4], inner: [f32; 2]) -> Vec<[DomainPoint; 3]> {
    let tessellation = Tessellation { domain, spacing, winding: Winding::Clockwise, incoming: 3, points: 3 };
    tessellator::triangles(&tessellation, Levels { outer, inner })
}

fn area(corners: &[DomainPoint; 3]) -> f64 {
    let [a, b, c] = corners.map(|it| it.coordinates().map(f64::from));
    ((b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])) / 2.0
}

/// The distinct values of one coordinate, among the points that are chosen.
fn stops(triangles: &[[DomainPoint; 3]], axis: usize, is_chosen: impl Fn([f32; 2]) -> bool) -> Vec<f32> {
    let points = triangles.iter().flatten().map(|it| it.coordinates());
    let mut stops = Vec::from_iter(points.filter(|&it| is_chosen(it)).map(|it| (it[axis] * 1e3).round() / 1e3));
    stops.sort_by(f32::total_cmp);
    stops.dedup();
    stops
}

#[test]
fn the_triangles_of_a_patch_fill_its_domain_with_no_crack_or_overlap() {
    let levels = [1.0, 1.5, 2.0, 3.0, 4.7, 64.0, 1e9];
    for (domain, whole) in [(Domain::Triangles, 0.5), (Domain::Quads, 1.0)] {
        for spacing in [Spacing::Equal, Spacing::FractionalOdd, Spacing::FractionalEven] {
            for [a, b, c] in (0..7usize.pow(3)).step_by(3).map(|at| [at % 7, at / 7 % 7, at / 49].map(|it| levels[it]))
            {
                let triangles = tessellated(domain, spacing, [a, b, c, a], [b, c]);
                let case = format!("{domain} {spacing} {a} {b} {c}");
                assert!(triangles.iter().all(|it| area(it) >= 0.0), "{case}");
                assert_eq!(triangles.iter().map(area).sum::<f64>(), whole, "{case}");
                // Every edge has its reverse, unless it lies on the boundary.
                let mut edges = BTreeMap::<_, i32>::new();
                for [from, to] in triangles.iter().flat_map(|&[a, b, c]| [[a, b], [b, c], [c, a]]) {
                    let [from, to] = [from, to].map(|it| it.coordinates().map(f32::to_bits));
                    *edges.entry([from.min(to), from.max(to)]).or_default() += from.cmp(&to) as i32;
                }
                for (ends, _) in edges.into_iter().filter(|&(_, count)| count != 0) {
                    let [u, v] =
                        [0, 1].map(|axis| f32::from_bits(ends[0][axis]).midpoint(f32::from_bits(ends[1][axis])));
                    assert!(u.min(v) == 0.0 || if whole == 1.0 { u.max(v) == 1.0 } else { u + v == 1.0 }, "{case}");
                }
            }
        }
    }
}

#[test]
fn levels_give_the_counts_of_triangles_that_the_specification_describes() {
    let count = |domain, outer: f32, inner: f32| tessellated(domain, Spacing::Equal, [outer; 4], [inner; 2]).len();
    let levels = [(1.0, 1.0), (2.0, 1.0), (1.0, 3.0), (4.0, 4.0), (0.0, 4.0), (f32::NAN, 4.0)];
    assert_eq!(levels.map(|(outer, inner)| count(Domain::Triangles, outer, inner)), [1, 6, 7, 24, 0, 0]);
    assert_eq!(levels.map(|(outer, inner)| count(Domain::Quads, outer, inner)), [2, 8, 10, 32, 0, 0]);
}

#[test]
fn each_level_divides_its_own_edge() {
    let quad = tessellated(Domain::Quads, Spacing::Equal, [1.0, 2.0, 3.0, 4.0], [4.0, 2.0]);
    let edges = [(0, 0.0), (1, 0.0), (0, 1.0), (1, 1.0)];
    assert_eq!(edges.map(|(axis, at)| stops(&quad, 1 - axis, |it| it[axis] == at).len()), [2, 3, 4, 5]);
    assert_eq!(stops(&quad, 0, |[_, v]| v == 0.5), [0.25, 0.5, 0.75]);
    let triangle = tessellated(Domain::Triangles, Spacing::Equal, [1.0, 2.0, 4.0, 0.0], [3.0, 0.0]);
    assert_eq!(stops(&triangle, 1, |[u, _]| u == 0.0), [0.0, 1.0]);
    assert_eq!(stops(&triangle, 0, |[_, v]| v == 0.0), [0.0, 0.5, 1.0]);
    assert_eq!(stops(&triangle, 0, |[u, v]| u + v == 1.0), [0.0, 0.25, 0.5, 0.75, 1.0]);
    // The perpendiculars through the thirds of the edges meet at 2/9 and 5/9.
    assert_eq!(stops(&triangle, 0, |[u, v]| u.min(v) > 0.0 && u + v < 1.0), [0.222, 0.556]);
}

#[test]
fn a_fractional_spacing_has_two_shorter_segments() {
    let edge =
        |spacing, level| stops(&tessellated(Domain::Quads, spacing, [level; 4], [level; 2]), 0, |[_, v]| v == 0.0);
    assert_eq!(edge(Spacing::Equal, 2.5), [0.0, 0.333, 0.667, 1.0]);
    assert_eq!(edge(Spacing::FractionalEven, 2.5), [0.0, 0.4, 0.5, 0.6, 1.0]);
    assert_eq!(edge(Spacing::FractionalOdd, 2.5), [0.0, 0.3, 0.7, 1.0]);
}

#[test]
fn counter_clockwise_triangles_have_a_negative_area_with_the_origin_at_the_upper_left() {
    let tessellation = Tessellation {
        domain: Domain::Triangles,
        spacing: Spacing::Equal,
        winding: Winding::CounterClockwise,
        incoming: 3,
        points: 3,
    };
    assert_eq!(area(&tessellator::triangles(&tessellation, Levels { outer: [1.0; 4], inner: [1.0; 2] })[0]), -0.5);
}
