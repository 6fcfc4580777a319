//! Finds the rule instances that can start at a node.

use smallvec::SmallVec;

use super::Facts;
use crate::collections::Map;
use crate::ir::Permissions;
use crate::isa::Target;
use crate::rules::{Head, Instance, Rule, Rules, Step};

/// The bit that stands for a constant among a class's heads.
pub const CONSTANT: u128 = 1 << 127;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Saturate,
    Select,
}

pub struct Entry<'r> {
    pub rule: &'r Rule,
    pub instance: &'r Instance,
    /// The head that each of the root's operands must have, if any.
    pub wants: [u128; 3],
    pub wants_in_all: u128,
    /// Whether the other order of the root's first two operands can give nothing new.
    pub symmetric: bool,
    pub permissions: Permissions,
    /// Whether its result lies in an SGPR or SCC, where only a uniform value can.
    pub scalar: bool,
}

/// The instances that apply to one target.
pub struct Index<'r> {
    pub rules: &'r Rules,
    by_root: Map<(Head, Phase), Vec<Entry<'r>>>,
}

/// Without its permissions.
pub fn plain(head: Head) -> Head {
    if let Head::Op(op) = head { Head::Op(op.permitting(Permissions::empty())) } else { head }
}

impl<'r> Index<'r> {
    /// Without `optimise`, it has the lowering rules alone.
    pub fn new(rules: &'r Rules, target: &Target, optimise: bool) -> Self {
        let mut by_root: Map<_, Vec<Entry>> = Map::default();
        for instance in &rules.instances {
            let rule = &rules.rules[instance.rule];
            if !instance.applies_to(target) || !(optimise || rule.required) {
                continue;
            }
            let phase = if instance.selects { Phase::Select } else { Phase::Saturate };
            by_root.entry((plain(instance.root()), phase)).or_default().push(Entry::new(rule, instance));
        }
        for (&(_, phase), entries) in &mut by_root {
            let lowers_first = |rule: &Rule| phase == Phase::Saturate && !rule.replaces;
            entries.sort_by_key(|entry| (!entry.rule.replaces, entry.rule.required != lowers_first(entry.rule)));
        }
        Self { rules, by_root }
    }

    /// Rules that replace come first, lowerings last among them. The other lowerings follow at once, so that the rest
    /// of the rules see what they add.
    pub fn entries(&self, head: Head, phase: Phase) -> &[Entry<'r>] {
        self.by_root.get(&(plain(head), phase)).map_or(&[], Vec::as_slice)
    }
}

impl<'r> Entry<'r> {
    fn new(rule: &'r Rule, instance: &'r Instance) -> Self {
        let mut wants: SmallVec<[u128; 3]> = smallvec::smallvec![0; instance.terms[instance.left].operands().len()];
        for &step in &instance.steps {
            let (place, head) = match step {
                Step::Constant(place) | Step::Equals(place, _) => (place, CONSTANT),
                Step::Member { place, head: Head::Op(op), .. } => (place, Facts::head(op.name)),
                _ => continue,
            };
            if let Some(wanted) = wants.get_mut(usize::from(place) - 1) {
                *wanted = head;
            }
        }
        let [left, right] = [instance.left, instance.right].map(|side| instance.terms[side].operands());
        let commutes = matches!(instance.head(instance.right), Some(Head::Machine(machine)) if machine.commutes());
        Self {
            wants_in_all: wants.iter().fold(0, |all, wanted| all | wanted),
            symmetric: commutes && left == right && instance.steps.is_empty() && instance.guards.is_empty(),
            rule,
            instance,
            wants: std::array::from_fn(|index| wants.get(index).copied().unwrap_or(0)),
            permissions: if let Head::Op(op) = instance.root() { op.permissions } else { Permissions::empty() },
            scalar: matches!(instance.head(instance.right), Some(Head::Machine(machine)) if machine.is_scalar()),
        }
    }
}
