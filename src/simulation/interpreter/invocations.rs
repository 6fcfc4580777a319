//! The inputs and outputs of the invocations of a stage that draws.

use std::rc::Rc;

use crate::ir::{PatchAccess, Port};
use crate::simulation::draw::Quad;
use crate::simulation::launch::Stray;

/// The value of each port, where it has one.
#[derive(Clone, Default)]
pub struct Ports(Vec<Option<u32>>);

impl Ports {
    pub fn get(&self, Port(port): Port) -> Option<u32> {
        *self.0.get(usize::from(port))?
    }

    pub fn set(&mut self, Port(port): Port, word: u32) {
        self.0.resize(self.0.len().max(usize::from(port) + 1), None);
        self.0[usize::from(port)] = Some(word);
    }
}

/// What the stages of tessellation know of one patch.
pub struct Patch {
    pub id: u32,
    pub incoming: Vec<Ports>,
    pub outgoing: Vec<Ports>,
    pub whole: Ports,
}

impl Patch {
    /// The word of that index in an access, unless it is out of range.
    pub fn word(
        &mut self,
        access: PatchAccess,
        address: &[u64],
        index: usize,
    ) -> Result<Option<(&mut Ports, Port)>, Stray> {
        if !address[1].is_multiple_of(4) {
            return Err(format!("has the offset {}, which is no multiple of 4", address[1]));
        }
        let word = address[1] / 4 + index as u64;
        let ports = match () {
            _ if word >= access.extent.into() => None,
            _ if access.port >= Port::PATCH => Some(&mut self.whole),
            _ if access.incoming => self.incoming.get_mut(address[0] as usize),
            _ => self.outgoing.get_mut(address[0] as usize),
        };
        Ok(ports.map(|ports| (ports, access.port.plus(word as u16))))
    }
}

/// What an invocation is for. A patch goes by its number in the group.
pub enum Subject {
    /// Both count from the draw's first.
    Vertex {
        index: u32,
        instance: u32,
        attributes: Ports,
    },
    ControlPoint {
        patch: usize,
        number: u32,
    },
    DomainPoint {
        patch: usize,
        coordinates: [f32; 3],
    },
    Pixel(Rc<Quad>, usize),
}

pub struct Invocation {
    pub subject: Subject,
    pub outputs: Ports,
    /// Whether its pixel is not covered, or it has dropped its fragment.
    pub is_helper: bool,
}

/// Those that run now, in the order of their lanes. A kernel has none.
#[derive(Default)]
pub struct Invocations {
    pub all: Vec<Invocation>,
    pub patches: Vec<Patch>,
    pub first_vertex: u32,
    pub first_instance: u32,
}

impl Invocations {
    pub fn is_helper(&self, item: usize) -> bool {
        self.all.get(item).is_some_and(|it| it.is_helper)
    }

    pub fn patch(&mut self, item: usize) -> Option<&mut Patch> {
        match self.all.get(item)?.subject {
            Subject::ControlPoint { patch, .. } | Subject::DomainPoint { patch, .. } => self.patches.get_mut(patch),
            Subject::Vertex { .. } | Subject::Pixel(..) => None,
        }
    }
}
