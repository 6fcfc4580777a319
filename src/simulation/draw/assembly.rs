//! Primitive assembly: from a draw's counts and indices to batches of triangles, or groups of patches.

use std::fmt;
use std::ops::Range;

use super::Setup;
use super::tessellator::DomainPoint;
use crate::Result;
use crate::base::collections::Map;
use crate::base::error::refuse;
use crate::ir::{State, Topology};
use crate::simulation::launch::{Dispatch, Draw, Launch, Role};

/// An invocation of the vertex or the evaluation stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Point {
    /// Neither counts the draw's first vertex or instance.
    Vertex { index: u32, instance: u32 },
    /// A patch has a number in its group, and an id in its instance.
    Domain { patch: u32, id: u32, at: DomainPoint },
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Vertex { index, instance } => write!(f, "vertex {index} of instance {instance}"),
            Self::Domain { id, at, .. } => write!(f, "point {:?} of patch {id}", at.coordinates()),
        }
    }
}

/// Triangles that are shaded together, and share their vertices.
#[derive(Debug, Default)]
pub struct Batch {
    pub points: Vec<Point>,
    pub triangles: Vec<[usize; 3]>,
}

pub struct Batches {
    most_points: usize,
    most_triangles: usize,
    all: Vec<Batch>,
    /// Where each point of the last batch is.
    places: Map<Point, usize>,
}

impl Batches {
    pub fn new(setup: &Setup) -> Self {
        Self { most_points: setup.vertices, most_triangles: setup.triangles, all: Vec::new(), places: Map::default() }
    }

    pub fn add(&mut self, corners: [Point; 3]) {
        let new = corners.iter().filter(|point| !self.places.contains_key(point)).count();
        let has_room =
            |it: &Batch| it.points.len() + new <= self.most_points && it.triangles.len() < self.most_triangles;
        if !self.all.last().is_some_and(has_room) {
            self.all.push(Batch::default());
            self.places.clear();
        }
        let Batch { points, triangles } = self.all.last_mut().expect("there is one by now");
        triangles.push(corners.map(|point| {
            *self.places.entry(point).or_insert_with(|| {
                points.push(point);
                points.len() - 1
            })
        }));
    }
}

impl IntoIterator for Batches {
    type Item = Batch;
    type IntoIter = std::vec::IntoIter<Batch>;

    fn into_iter(self) -> Self::IntoIter {
        self.all.into_iter()
    }
}

/// Patches of one instance that are shaded together.
pub struct Patches {
    pub ids: Range<u32>,
    /// The vertices of one after another.
    pub points: Vec<Point>,
}

/// Those of an indexed draw.
pub struct Indices(Option<Vec<u32>>);

impl Indices {
    pub fn new(launch: &Launch, draw: &Draw, dispatch: &Dispatch) -> Result<Self> {
        let Some(position) = launch.playing(Role::Indices)? else { return Ok(Self(None)) };
        let words = dispatch.memory.bytes(dispatch.region(position)).as_chunks().0;
        let Some(words) = words.get(..draw.vertices as usize) else {
            refuse!("the draw takes {} indices, and argument {position} has {}", draw.vertices, words.len())
        };
        Ok(Self(Some(words.iter().map(|&word| u32::from_le_bytes(word)).collect())))
    }

    fn point(&self, number: u32, instance: u32) -> Point {
        Point::Vertex { index: self.0.as_ref().map_or(number, |indices| indices[number as usize]), instance }
    }

    /// Every other triangle of a strip has its last two corners swapped, so that all face the same way.
    pub fn triangle(&self, topology: Topology, number: u32, instance: u32) -> [Point; 3] {
        let corners = match topology {
            Topology::TriangleStrip => [number, number + 1 + number % 2, number + 2 - number % 2],
            _ => [0, 1, 2].map(|corner| 3 * number + corner),
        };
        corners.map(|corner| self.point(corner, instance))
    }

    pub fn patches(&self, ids: Range<u32>, points: u32, instance: u32) -> Patches {
        let points = (ids.start * points..ids.end * points).map(|number| self.point(number, instance)).collect();
        Patches { ids, points }
    }
}

/// A vertex buffer as a driver binds it.
#[derive(Clone, Copy, Debug)]
pub struct VertexBuffer {
    pub address: u64,
    pub stride: u32,
    /// The elements that hold all of their attributes, or the bytes if the stride is 0.
    pub records: u32,
}

impl VertexBuffer {
    pub fn new(launch: &Launch, state: &State, dispatch: &Dispatch, index: u8) -> Result<Self> {
        let role = Role::VertexBuffer(index);
        let Some(layout) = state.vertex_buffers.get(usize::from(index)) else { refuse!("the pipeline has no {role}") };
        let Some(position) = launch.playing(role)? else { refuse!("no argument gives {role}") };
        let region = dispatch.region(position);
        let bytes = dispatch.memory.bytes(region).len() as u32;
        let records = match layout.stride {
            0 => bytes,
            stride => bytes.checked_sub(state.reach(index)).map_or(0, |spare| spare / stride + 1),
        };
        Ok(Self { address: dispatch.memory.address(region), stride: layout.stride, records })
    }

    /// Where so many bytes at an offset in an element lie, if they are in range.
    pub fn place(self, element: u32, offset: u32, bytes: u32) -> Option<u64> {
        let in_range = if self.stride == 0 { offset + bytes <= self.records } else { element < self.records };
        in_range.then(|| self.address + u64::from(element) * u64::from(self.stride) + u64::from(offset))
    }
}
