//! What a kernel asks of the dispatch: registers at entry, and memory.

use super::{Peepholes, Reg};
use crate::ir::Denormals;
use crate::ir::{Start, UserData};
use crate::isa::{Features, Operand, Target};
use crate::rules::RuleId;

#[derive(Clone, Debug, Default)]
pub struct Frame {
    pub entry: Entry,
    /// The bytes of local memory that the kernel's own variables take.
    pub local_bytes: u32,
    /// The bytes of private memory for each lane, from address 0.
    pub scratch_bytes: u32,
    /// Whether recursion or allocation at run time may take more than that.
    pub dynamic_stack: bool,
    /// A bit for each word of the HSA ABI's hidden arguments that the kernel may read.
    pub hidden_words: u64,
    /// Where the loads of the arguments end, which may be in padding behind the last.
    pub loaded_bytes: u32,
    pub denormals: Denormals,
    /// For a stage that draws.
    pub start: Option<Start>,
    /// The rules that the later passes apply to its code, and each firing of one.
    pub peepholes: Peepholes,
    pub firings: Vec<RuleId>,
}

/// The values that the hardware puts in registers before a wave starts, where the kernel wants them.
#[derive(Clone, Debug, Default)]
pub struct Entry {
    /// The addresses of the dispatch packet, of its queue and of the kernel's arguments, and the dispatch's number.
    pub packet: Option<[Reg; 2]>,
    pub queue: Option<[Reg; 2]>,
    pub arguments: Option<[Reg; 2]>,
    pub dispatch_id: Option<[Reg; 2]>,
    pub group_ids: [Option<Reg>; 3],
    /// The work-item's ids: one in each register, or ten bits of the first for each where the target packs them.
    pub local_ids: [Option<Reg>; 3],
    /// The last axis whose id the hardware fills in.
    pub last_axis: u8,
    /// A called function and a stage that draws have none of the above, but these, each in its register.
    pub parameters: Vec<(Reg, Operand)>,
}

impl Frame {
    /// Whether the kernel must work out its wave's base in scratch memory, from a pair of user SGPRs and an offset.
    pub fn sets_up_scratch(&self, target: &Target) -> bool {
        self.scratch_bytes > 0 && !target.features.contains(Features::ARCHITECTED_SCRATCH)
    }

    /// What a stage's user SGPRs hold. The address of scratch memory comes last.
    pub fn user_data(&self, target: &Target) -> impl Iterator<Item = UserData> {
        let scratch = [0, 1].map(UserData::Scratch).into_iter().take(if self.sets_up_scratch(target) { 2 } else { 0 });
        self.start.iter().flat_map(|start| &start.user_data).copied().chain(scratch)
    }

    /// The count of user SGPRs that the kernel descriptor declares.
    pub fn user_sgprs(&self, target: &Target) -> u16 {
        self.entry.user_sgprs(target) + if self.sets_up_scratch(target) { 2 } else { 0 }
    }
}

impl Entry {
    /// The values in user SGPRs, in the order of those.
    pub fn user_values(&self) -> impl Iterator<Item = Reg> {
        [self.packet, self.queue, self.arguments, self.dispatch_id].into_iter().flatten().flatten()
    }

    /// The count of user SGPRs, without those that set up scratch. The group ids follow them.
    pub fn user_sgprs(&self, target: &Target) -> u16 {
        let wanted = self.user_values().count() as u16;
        let system = self.group_ids.iter().flatten().count() as u16;
        wanted.max(target.least_entry_sgprs.saturating_sub(system))
    }

    /// Each value with the register that it arrives in.
    pub fn registers(&self, target: &Target) -> impl Iterator<Item = (Reg, Operand)> {
        let group_ids = self.group_ids.into_iter().flatten().zip(self.user_sgprs(target)..);
        let scalars =
            self.user_values().zip(0..).chain(group_ids).map(|(reg, first)| (reg, Operand::Sgpr { first, count: 1 }));
        let local_ids = self.local_ids.into_iter().zip(0..);
        let vectors = local_ids.filter_map(|(reg, first)| Some((reg?, Operand::Vgpr { first, count: 1 })));
        scalars.chain(vectors).chain(self.parameters.iter().copied())
    }
}
