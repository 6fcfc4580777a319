//! The inputs and outputs of the stages that draw: which ports each variable has.

use super::binary::Id;
use super::declarations::{Declarations, Definition};
use super::decorations::Decorated;
use super::variables::Variable;
use crate::Result;
use crate::base::error::{Within, refuse};
use crate::frontend::lower::types::{Elements, Member, POINT_STRIDE, Shape, Type};
use crate::ir::{Number, Port, Stage, Weights, Width};
use spirv::{BuiltIn, Decoration, StorageClass};

/// A variable of the class `Input` or `Output`.
#[derive(Clone, Copy)]
pub struct Interface {
    pub id: Id,
    /// Its type.
    pub declared: Id,
    /// The private variable that stands for it, unless it lies among the ports of a patch.
    pub variable: Variable,
    pub is_output: bool,
}

/// The sample mask is no port of the IR, as with one sample it only keeps or drops the fragment.
pub const SAMPLE_MASK: Port = Port::DEPTH.plus(1);

/// The first port of a built-in variable that has ports, and how many it may have.
fn ports_of(name: BuiltIn) -> Option<(Port, u32)> {
    Some(match name {
        BuiltIn::Position => (Port::POSITION, 4),
        BuiltIn::PointSize => (Port::POINT_SIZE, 1),
        BuiltIn::ClipDistance => (Port::CLIP_DISTANCE, 8),
        BuiltIn::CullDistance => (Port::CULL_DISTANCE, 8),
        BuiltIn::FragDepth => (Port::DEPTH, 1),
        BuiltIn::SampleMask => (SAMPLE_MASK, 1),
        BuiltIn::TessLevelOuter => (Port::OUTER_LEVELS, 4),
        BuiltIn::TessLevelInner => (Port::INNER_LEVELS, 2),
        _ => return None,
    })
}

fn built_in(decorated: Decorated) -> Option<BuiltIn> {
    decorated.number(Decoration::BuiltIn).and_then(BuiltIn::from_u32)
}

impl Interface {
    /// The other built-in inputs are read as a compute kernel's are.
    pub fn takes(class: StorageClass, decorated: Decorated) -> bool {
        let has_ports = built_in(decorated).is_none_or(|name| name != BuiltIn::SampleMask && ports_of(name).is_some());
        class == StorageClass::Output || class == StorageClass::Input && has_ports
    }

    pub fn is_in_patch(self, stage: Stage) -> bool {
        stage == Stage::TessControl || stage == Stage::TessEvaluation && !self.is_output
    }
}

/// One scalar of a variable. One of 64 bits has two ports.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub port: Port,
    pub width: Width,
    pub number: Number,
    /// None if it is flat.
    pub weights: Option<Weights>,
}

impl Scalar {
    pub fn ports(self) -> impl Iterator<Item = (Port, Number)> {
        let number = if self.width == Width::B64 { Number::Unsigned } else { self.number };
        (0..self.width.bytes().div_ceil(4) as u16).map(move |word| (self.port.plus(word), number))
    }
}

/// How a variable lies among the ports.
pub struct Layout<'a> {
    /// With four bytes for each port. It starts at the port `start`.
    pub ty: &'a Type<'a>,
    pub start: u32,
    /// In the order of the variable's own, for one control point.
    pub scalars: Vec<Scalar>,
}

/// What holds for a part of a variable.
#[derive(Clone, Copy)]
struct Place {
    /// Its first port, once some decoration has given one, and the first that it may not have.
    port: Option<u32>,
    end: u32,
    weights: Option<Weights>,
    is_patch: bool,
    /// The elements of a built-in array share locations.
    is_built_in: bool,
}

impl Place {
    fn under(mut self, decorated: Decorated) -> Result<Self> {
        self.is_patch |= decorated.has(Decoration::Patch);
        if decorated.has(Decoration::Flat) {
            self.weights = None;
        } else if decorated.has(Decoration::NoPerspective) {
            self.weights = self.weights.and(Some(Weights::Linear));
        }
        if decorated.number(Decoration::Index).is_some_and(|index| index > 0) {
            refuse!("a second source for blending is not supported");
        }
        if let Some(name) = built_in(decorated) {
            let Some((Port(first), count)) = ports_of(name) else {
                refuse!("the built-in variable {name:?} is not supported")
            };
            let is_patch = Port(first) >= Port::PATCH;
            return Ok(Self {
                port: Some(first.into()),
                end: u32::from(first) + count,
                is_patch,
                is_built_in: true,
                ..self
            });
        }
        let first = if self.is_patch { Port::PATCH.0.into() } else { 0 };
        let located = decorated.number(Decoration::Location).map(|location| first + 4 * location.min(1 << 16));
        // A block's location comes before a member says that it belongs to the patch.
        let port = located.or(self.port.map(|port| if port < first { port + first } else { port }));
        let component = decorated.number(Decoration::Component).unwrap_or(0) % 4;
        Ok(Self {
            port: port.map(|port| port + component),
            end: first + u32::from(Port::at(Port::LOCATIONS).0),
            ..self
        })
    }
}

impl<'a> Declarations<'a> {
    pub fn lay_out_interface(&self, it: Interface, stage: Stage) -> Result<Layout<'a>> {
        let lay_out = || {
            let place =
                Place { port: None, end: 0, weights: Some(Weights::Perspective), is_patch: false, is_built_in: false };
            let place = place.under(self.decorations.of(it.id))?;
            let (start, mut scalars) = (place.port.unwrap_or(0), Vec::new());
            let ty = match self.ty(it.declared)?.shape {
                Shape::Array(points) if it.is_in_patch(stage) && !place.is_patch && !self.holds_patch(it.declared) => {
                    let (ty, _) = self.lay_out(self.inner_types[&it.declared][0], place, &mut scalars)?;
                    self.arena.alloc(Type::sequence(Shape::Array, Elements { ty, stride: POINT_STRIDE, ..points })?)
                }
                _ => self.lay_out(it.declared, place, &mut scalars)?.0,
            };
            Ok(Layout { ty, start, scalars })
        };
        let laid_out: Result<_> = lay_out();
        laid_out.within(format_args!("{} {}", if it.is_output { "output" } else { "input" }, self.name(it.id)))
    }

    /// Whether a variable is an output that other shaders with the same arithmetic must give bit for bit.
    pub fn is_invariant(&self, id: Id) -> bool {
        let Some(Definition::Interface(it)) = self.definition_if_any(id) else { return false };
        let members = self.inner_types.get(&it.declared).map_or(0, |members| members.len() as u32);
        let mut all =
            (0..members).map(|index| self.decorations.of_member(it.declared, index)).chain([self.decorations.of(id)]);
        it.is_output && all.any(|decorated| decorated.has(Decoration::Invariant))
    }

    /// Whether an array's elements are blocks whose members belong to the patch.
    fn holds_patch(&self, array: Id) -> bool {
        self.decorations.of_member(self.inner_types[&array][0], 0).has(Decoration::Patch)
    }

    /// Gives the type as it lies among the ports, and how many it takes up to the next location.
    fn lay_out(&self, id: Id, place: Place, scalars: &mut Vec<Scalar>) -> Result<(&'a Type<'a>, u32)> {
        let ty = self.ty(id)?;
        match ty.shape {
            Shape::Array(elements) => {
                let inner = self.inner_types[&id][0];
                self.lay_out_each(ty, elements, place, |place| self.lay_out(inner, place, scalars))
            }
            Shape::Struct(members) => {
                let (mut next, mut laid_out) = (place, Vec::new());
                for ((&member, &inner), index) in members.iter().zip(self.inner_types[&id]).zip(0..) {
                    let own = Place { port: next.port, ..place }.under(self.decorations.of_member(id, index))?;
                    let (ty, ports) = self.lay_out(inner, own, scalars)?;
                    let offset = own.port.unwrap_or(0).wrapping_sub(place.port.unwrap_or(0)).wrapping_mul(4);
                    laid_out.push(Member { ty, offset, ..member });
                    next.port = own.port.map(|port| port / 4 * 4 + ports);
                }
                let ports = next.port.unwrap_or(0).saturating_sub(place.port.unwrap_or(0)) % u32::from(Port::PATCH.0);
                let shape = Shape::Struct(self.arena.alloc_slice_copy(&laid_out));
                Ok((self.arena.alloc(Type { shape, ..*ty }), ports))
            }
            _ => self.lay_out_numbers(ty, place, scalars),
        }
    }

    fn lay_out_numbers(
        &self,
        ty: &'a Type<'a>,
        place: Place,
        scalars: &mut Vec<Scalar>,
    ) -> Result<(&'a Type<'a>, u32)> {
        if let Shape::Matrix(columns) = ty.shape {
            return self.lay_out_each(ty, columns, place, |place| self.lay_out_numbers(columns.ty, place, scalars));
        }
        let (width, number) = match ty.component().shape {
            Shape::Float(width) => (width, Number::Float),
            Shape::Int { width, signed } => (width, if signed { Number::Signed } else { Number::Unsigned }),
            _ => refuse!("it must be made of numbers"),
        };
        let Some(first) = place.port else { refuse!("it has no location") };
        let step = width.bytes().div_ceil(4);
        let end = first + ty.scalars * step;
        if end > place.end {
            refuse!(
                "it lies past the limit of {} locations, or is too long for its built-in variable",
                Port::LOCATIONS
            );
        }
        let weights = place.weights.filter(|_| number == Number::Float && width < Width::B64);
        scalars.extend((first..end).step_by(step as usize).map(|port| Scalar {
            port: Port(port as u16),
            width,
            number,
            weights,
        }));
        let ty = match ty.shape {
            Shape::Vector(elements) => {
                self.arena.alloc(Type { shape: Shape::Vector(Elements { stride: 4 * step, ..elements }), ..*ty })
            }
            _ => ty,
        };
        Ok((ty, if place.is_built_in { end - first } else { end.next_multiple_of(4) - first / 4 * 4 }))
    }

    /// An array or a matrix.
    fn lay_out_each(
        &self,
        ty: &'a Type<'a>,
        mut elements: Elements<'a>,
        place: Place,
        mut element: impl FnMut(Place) -> Result<(&'a Type<'a>, u32)>,
    ) -> Result<(&'a Type<'a>, u32)> {
        let mut ports = 0;
        for index in 0..elements.count.min(Port::END.0.into()) {
            (elements.ty, ports) = element(Place { port: place.port.map(|port| port + index * ports), ..place })?;
        }
        elements.stride = 4 * ports;
        let shape = if matches!(ty.shape, Shape::Matrix(_)) { Shape::Matrix(elements) } else { Shape::Array(elements) };
        Ok((self.arena.alloc(Type { shape, ..*ty }), ports * elements.count))
    }
}
