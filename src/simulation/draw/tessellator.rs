//! Subdivides a patch's domain, as the chapter on tessellation in Vulkan's specification lays down.

use crate::ir::{Domain, Spacing, Tessellation, Winding};

const MOST_LEVEL: f32 = 64.0;
/// Coordinates are in fixed point, so that one less a coordinate is exact.
const ONE: u32 = 1 << 16;

/// Only as many of each count as the domain has.
#[derive(Clone, Copy, Debug)]
pub struct Levels {
    pub outer: [f32; 4],
    pub inner: [f32; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DomainPoint([u32; 2]);

impl DomainPoint {
    pub fn coordinates(self) -> [f32; 2] {
        self.0.map(|at| at as f32 / ONE as f32)
    }
}

/// They run so that their area is positive.
type Triangles = Vec<[DomainPoint; 3]>;

/// The points of one side of a ring, each with how far along the domain's edge it lies.
type Side = Vec<(u32, DomainPoint)>;

/// The triangles of a patch. An outer level that is not positive discards it.
pub fn triangles(tessellation: &Tessellation, levels: Levels) -> Vec<[DomainPoint; 3]> {
    let [outer, inner] = tessellation.domain.levels().map(usize::from);
    let (outer, inner) = (&levels.outer[..outer], &levels.inner[..inner]);
    if !outer.iter().all(|&level| level > 0.0) {
        return Vec::new();
    }
    let divide = |&level: &f32| stops(tessellation.spacing, level);
    let is_whole = outer.iter().chain(inner).all(|level| divide(level).len() == 2);
    // Unless nothing is divided, an inner level of 1 counts as a little more.
    let inner =
        Vec::from_iter(inner.iter().map(|level| divide(&level.max(if is_whole { 1.0 } else { 1f32.next_up() }))));
    let outer = Vec::from_iter(outer.iter().map(divide));
    let mut triangles = match tessellation.domain {
        Domain::Triangles => of_triangle(&outer, &inner[0]),
        Domain::Quads => of_quad(&outer, &inner[0], &inner[1]),
    };
    // With the origin at the upper left, a positive area is clockwise.
    if tessellation.winding == Winding::CounterClockwise {
        triangles.iter_mut().for_each(|corners| corners.swap(1, 2));
    }
    triangles
}

/// Where an edge is divided, from 0 to 1. With a fractional spacing, two shorter segments lie around the middle.
fn stops(spacing: Spacing, level: f32) -> Vec<u32> {
    let within = |least: f32, most: f32| f64::from(if level > least { level.min(most) } else { least });
    let (level, count) = match spacing {
        Spacing::Equal => (within(1.0, MOST_LEVEL).ceil(), within(1.0, MOST_LEVEL).ceil() as u32),
        Spacing::FractionalOdd => (within(1.0, MOST_LEVEL - 1.0), within(1.0, MOST_LEVEL - 1.0).ceil() as u32 | 1),
        Spacing::FractionalEven => {
            (within(2.0, MOST_LEVEL), (within(2.0, MOST_LEVEL).ceil() as u32).next_multiple_of(2))
        }
    };
    let in_first_half = |index: u32| {
        let lack = if index == count / 2 { (f64::from(count) - level) / 2.0 } else { 0.0 };
        ((f64::from(index) - lack) / level * f64::from(ONE)).round() as u32
    };
    (0..=count)
        .map(|index| if 2 * index <= count { in_first_half(index) } else { ONE - in_first_half(count - index) })
        .collect()
}

/// Fills the strip between two sides, of which the second lies further in.
fn stitch(outer: &Side, inner: &Side, triangles: &mut Triangles) {
    let (mut outer, mut inner) = (&outer[..], &inner[..]);
    while outer.len() + inner.len() > 2 {
        let middle = |side: &[(u32, DomainPoint)]| side.get(1).map_or(u32::MAX, |next| side[0].0 + next.0);
        if middle(outer) <= middle(inner) {
            triangles.push([outer[0].1, outer[1].1, inner[0].1]);
            outer = &outer[1..];
        } else {
            triangles.push([outer[0].1, inner[1].1, inner[0].1]);
            inner = &inner[1..];
        }
    }
}

/// Concentric triangles, each with two segments fewer on a side than the one around it.
fn of_triangle(outer: &[Vec<u32>], inner: &[u32]) -> Triangles {
    // The side on which the coordinate of that index is least.
    let side = |index: usize, stops: &[u32]| -> Side {
        let third = (stops[0] + 1) / 3;
        let point = |&along: &u32| {
            let mut point = [2 * third, ONE - along - third, along - third];
            // A corner belongs to two sides, and the centre to all three. They must round it alike.
            match stops {
                [_] => point = [ONE / 3; 3],
                [first, ..] if along == *first => point = [2 * third, ONE - 4 * third, 2 * third],
                [.., last] if along == *last => point = [2 * third, 2 * third, ONE - 4 * third],
                _ => {}
            }
            point.rotate_right(index);
            (along, DomainPoint([point[0], point[1]]))
        };
        stops.iter().map(point).collect()
    };
    let mut triangles = Triangles::new();
    let mut ring = [0, 1, 2].map(|index| side(index, &outer[index]));
    let mut stops = inner;
    while let [_, within @ .., _] = stops
        && !within.is_empty()
    {
        let next = [0, 1, 2].map(|index| side(index, within));
        ring.iter().zip(&next).for_each(|(outer, inner)| stitch(outer, inner, &mut triangles));
        (ring, stops) = (next, within);
    }
    triangles.extend((stops.len() == 2).then(|| ring.map(|side| side[0].1)));
    triangles
}

/// A grid, whose outermost cells give way to strips that meet the outer levels.
fn of_quad(outer: &[Vec<u32>], columns: &[u32], rows: &[u32]) -> Triangles {
    fn interior(stops: &[u32]) -> &[u32] {
        if stops.len() > 2 { &stops[1..stops.len() - 1] } else { stops }
    }
    let is_whole = columns.len() == 2;
    let (columns, rows) = (interior(columns), interior(rows));
    let mut triangles = Triangles::new();
    for (v, u) in rows.windows(2).flat_map(|v| columns.windows(2).map(move |u| (v, u))) {
        let [a, b, c, d] = [[u[0], v[0]], [u[1], v[0]], [u[1], v[1]], [u[0], v[1]]].map(DomainPoint);
        triangles.extend([[a, b, c], [a, c, d]]);
    }
    for (index, stops) in outer.iter().enumerate().filter(|_| !is_whole) {
        let side = |stops: &[u32], inset: u32| -> Side {
            let point =
                |along| [[inset, ONE - along], [along, inset], [ONE - inset, along], [ONE - along, ONE - inset]][index];
            stops.iter().map(|&along| (along, DomainPoint(point(along)))).collect()
        };
        let (along, across) = if index % 2 == 0 { (rows, columns) } else { (columns, rows) };
        stitch(&side(stops, 0), &side(along, across[0]), &mut triangles);
    }
    triangles
}
