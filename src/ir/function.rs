//! Functions, blocks and instructions.

use super::StageOp;
use cranelift_entity::{PrimaryMap, entity_impl};

use super::*;
use crate::base::graph::Graph;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);
entity_impl!(Value, "v");

/// A function's variable in private memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);
entity_impl!(Slot, "slot");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    pub size: u32,
    pub align: u32,
}

/// A place in the user's source. Line 0 means that it is not known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line {
    /// An index into [`Module::files`].
    pub file: u32,
    pub number: u32,
}

/// Something that the dispatch tells a work-item. Dimensions count from 0 to 2. Each has 32 bits unless it says so.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Input {
    LocalId(u8),
    GroupId(u8),
    LocalSize(u8),
    GroupCount(u8),
    /// 64 bits.
    GlobalOffset(u8),
    Dimensions,
    /// The work-item's lane in its wave.
    Lane,
    WaveSize,
    /// The 64-bit address of the kernel's arguments, in constant memory.
    Arguments,
    /// That of the hidden arguments, which follow them.
    HiddenArguments,
    /// The 64-bit addresses of HSA's dispatch packet and of its queue, and the dispatch's 64-bit number there.
    Packet,
    Queue,
    DispatchId,
    /// The high word of every generic pointer into local or private memory. The low word is the pointer within it.
    Aperture(Space),
    /// The words that a called function or a linked stage gets in VGPRs and in SGPRs, and the private addresses of its frame's start and end.
    /// Only the optimiser writes these four.
    Parameter(u8),
    ScalarParameter(u8),
    Frame,
    FrameEnd,
    Stage(super::StageInput),
}

impl Input {
    pub const fn width(self) -> Width {
        match self {
            Input::GlobalOffset(_) | Input::Arguments | Input::HiddenArguments => Width::B64,
            Input::Packet | Input::Queue | Input::DispatchId => Width::B64,
            Input::Stage(input) => input.width(),
            _ => Width::B32,
        }
    }

    /// Whether it may differ between the lanes of a wave.
    pub fn is_divergent(self) -> bool {
        matches!(self, Input::LocalId(_) | Input::Lane | Input::Parameter(_))
            || matches!(self, Input::Stage(input) if !input.is_uniform())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// Bits beyond the result's width are zero.
    Constant(u64),
    /// Any value will do.
    Undefined,
    Pure(Op),
    Input(Input),
    /// The bytes of the kernel's arguments at this offset, which is aligned to the result's width.
    Argument(u32),
    /// A pointer in the global's own space.
    GlobalAddress(Global),
    /// A private pointer.
    SlotAddress(Slot),
    /// Makes a generic pointer from a local or private one, and null from null. A global pointer is generic as it is.
    ToGeneric(Space),
    FromGeneric(Space),
    /// Reads its results, of one width of 8 bits or more, from consecutive places.
    Load(Access),
    /// Writes the operands that follow the address, of one width of 8 bits or more, to consecutive places.
    Store(Access),
    Atomic(AtomicOp, Access, Scope),
    LoadToLocal(LoadToLocal),
    Image(ImageOp),
    Fence(Fence),
    /// Waits for the whole work-group. It orders no memory: fences around it do that.
    Barrier,
    Wave(WaveOp),
    Matrix(MatrixOp),
    Stage(StageOp),
    /// A 64-bit count that never goes down.
    Clock,
    /// Ends the dispatch with an error.
    Trap,
    Assembly(Assembly),
    Stack(StackOp),
    Call(FunctionId),
    /// What the optimiser makes of a call that stays. Its operands and results are words.
    Invoke(Invocation),
    /// Hands a called function's words to its caller. Only the optimiser writes it, just before a return.
    Leave,
    /// Of an index and some words, the word with that number. Only the optimiser writes these two.
    Element,
    /// Of an index, a word and some more, the latter with that word in the place of one.
    WithElement,
    /// The optimiser's mark on a block that seldom runs, so that nothing is hoisted from it.
    Cold,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    pub function: FunctionId,
    /// How many of the first operands are uniform, and go in SGPRs.
    pub scalars: u8,
    pub crosses_lanes: bool,
}

/// Works on a work-item's stack pointer, which a return puts back.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StackOp {
    /// Takes so many bytes of private memory at a multiple of this, and gives their address.
    Allocate(u32),
    Save,
    Restore,
    /// What the optimiser leaves of the others: the frames of callees must lie beyond this uniform address.
    Reserve,
}

/// What the address of a frame is a multiple of.
pub const FRAME_ALIGNMENT: u32 = 16;

impl Kind {
    /// Whether it can tell which lanes of a wave run it together. A fence among them stands for a sub-group's barrier.
    pub const fn crosses_lanes(self) -> bool {
        matches!(self, Kind::Wave(_) | Kind::Fence(Fence { scope: Scope::Wave, .. }))
            || self.takes_derivatives()
            || matches!(self, Kind::Stage(StageOp::AnyInQuad))
            || matches!(
                self,
                Kind::Invoke(Invocation { crosses_lanes: true, .. })
                    | Kind::Assembly(Assembly { crosses_lanes: true, .. })
            )
    }

    /// Whether it reads its operands in the other lanes of a fragment's quad.
    pub const fn takes_derivatives(self) -> bool {
        matches!(self, Kind::Stage(StageOp::Derivative { .. }))
            || matches!(self, Kind::Image(op) if op.takes_derivatives())
    }

    /// Whether the results depend on the operands alone, so that the instruction can move, merge or vanish.
    pub const fn is_pure(self) -> bool {
        use Kind::*;
        matches!(self, Constant(_) | Undefined | Pure(_) | Input(_) | Argument(_))
            || matches!(self, GlobalAddress(_) | SlotAddress(_) | ToGeneric(_) | FromGeneric(_))
            || matches!(self, Stage(StageOp::Interpolate(_)))
    }

    /// Whether it is a load from memory or an image that is not volatile.
    pub fn only_reads(self) -> bool {
        matches!(self, Kind::Load(access) if !access.volatile)
            || matches!(self, Kind::Image(op) if !op.volatile && !op.writes())
    }

    /// Whether an effect must run even if nothing uses its results.
    pub fn is_needed(self) -> bool {
        if let Kind::Assembly(assembly) = self {
            return assembly.volatile || assembly.memory;
        }
        if let Kind::Stage(op) = self {
            return op.signature().1.is_empty();
        }
        !self.only_reads()
            && !matches!(self, Kind::Wave(_) | Kind::Matrix(_) | Kind::Clock | Kind::Element | Kind::WithElement)
    }

    /// Whether it matters which lanes run it together.
    pub const fn is_convergent(self) -> bool {
        self.crosses_lanes()
            || matches!(self, Kind::Barrier | Kind::Matrix(_) | Kind::Invoke(_))
            || matches!(
                self,
                Kind::Stage(StageOp::Output(_) | StageOp::Export(_) | StageOp::Plane(_) | StageOp::Coefficient(..))
            )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Inst<'a> {
    pub kind: Kind,
    pub operands: &'a [Value],
    pub results: &'a [Value],
    pub line: Line,
}

/// A jump, with a value for each of the target's parameters. A function's lists lie in its arena, and the optimiser's can grow.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EdgeOf<List> {
    pub to: Block,
    pub arguments: List,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TerminatorOf<List> {
    Jump(EdgeOf<List>),
    /// Takes the first edge if the boolean is true.
    Branch(Value, [EdgeOf<List>; 2]),
    Return(List),
    #[default]
    Unreachable,
}

pub type Edge<'a> = EdgeOf<&'a [Value]>;
pub type Terminator<'a> = TerminatorOf<&'a [Value]>;

impl<List: Default> EdgeOf<List> {
    pub fn bare(to: Block) -> Self {
        Self { to, arguments: List::default() }
    }
}

impl<List: AsRef<[Value]>> TerminatorOf<List> {
    pub fn edges(&self) -> &[EdgeOf<List>] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [EdgeOf<List>] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Unreachable => &mut [],
        }
    }

    pub fn condition(&self) -> Option<Value> {
        if let Self::Branch(condition, _) = *self { Some(condition) } else { None }
    }

    /// Every value that it reads: a condition or what is returned, then the edges' arguments.
    pub fn operands(&self) -> impl Iterator<Item = Value> {
        let own = match self {
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(values) => values.as_ref(),
            Self::Jump(_) | Self::Unreachable => &[],
        };
        own.iter().chain(self.edges().iter().flat_map(|edge| edge.arguments.as_ref())).copied()
    }
}

/// What the source asks for the loop that a block heads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unroll {
    #[default]
    Free,
    Always,
    /// So many iterations at a time.
    Times(u32),
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct BlockData<'a> {
    /// Those of the entry are the function's. A kernel has none, and reads [`Kind::Argument`].
    pub parameters: Vec<Value>,
    pub insts: Vec<Inst<'a>>,
    pub terminator: Terminator<'a>,
    pub unroll: Unroll,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Function<'a> {
    pub name: &'a str,
    pub returns: Vec<Width>,
    pub blocks: PrimaryMap<Block, BlockData<'a>>,
    pub widths: PrimaryMap<Value, Width>,
    pub slots: PrimaryMap<Slot, SlotData>,
    /// The source would rather have it called than inlined.
    pub noinline: bool,
}

impl<'a> Function<'a> {
    /// A function with an empty entry block.
    pub fn new(name: &'a str) -> Self {
        let blocks = [BlockData::default()].into_iter().collect();
        Self { name, returns: Vec::new(), blocks, widths: PrimaryMap::new(), slots: PrimaryMap::new(), noinline: false }
    }

    pub fn graph(&self) -> Graph {
        Graph::new(|block| self.blocks[block].terminator.edges().iter().map(|edge| edge.to))
    }
}
