//! Finds the rule instances that can start at a node.

use super::Facts;
use crate::base::collections::Map;
use crate::ir::Permissions;
use crate::isa::Target;
use crate::rules::{Head, Rule, Rules, Sites, Stored, Wanted};

/// The bit that stands for a constant among a class's heads.
pub const CONSTANT: u128 = 1 << 127;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Phase {
    Fold,
    Narrow,
    Saturate,
    Select,
}

pub struct Entry<'r> {
    pub rule: &'r Rule,
    pub instance: &'r Stored<'static>,
    /// The head that each of the root's operands must have, if any.
    pub wants: [u128; 3],
    pub wants_in_all: u128,
    pub permissions: Permissions,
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
    /// Without `optimise`, the e-graph gets the lowering rules alone.
    pub fn new(rules: &'r Rules, target: &Target, optimise: bool) -> Self {
        let mut by_root: Map<_, Vec<Entry>> = Map::default();
        for instance in &rules.instances {
            let rule = &rules.rules[instance.rule];
            let last = if instance.outline.selects { Phase::Select } else { Phase::Saturate };
            for (site, phase) in [(Sites::FOLD, Phase::Fold), (Sites::NARROW, Phase::Narrow), (Sites::EGRAPH, last)] {
                let runs = rule.sites.contains(site) && (optimise || rule.required || phase == Phase::Fold);
                if runs && instance.outline.applies_to(target) {
                    by_root.entry((plain(instance.outline.root), phase)).or_default().push(Entry::new(rule, instance));
                }
            }
        }
        for (&(_, phase), entries) in
            by_root.iter_mut().filter(|((_, phase), _)| matches!(phase, Phase::Saturate | Phase::Select))
        {
            let lowers_first = |rule: &Rule| phase == Phase::Saturate && !rule.replaces;
            entries.sort_by_key(|entry| (!entry.rule.replaces, entry.rule.required != lowers_first(entry.rule)));
        }
        Self { rules, by_root }
    }

    /// In the order of their files, but in the e-graph rules that replace come first, lowerings last among them. The other lowerings follow at once, so that the rest
    /// of the rules see what they add.
    pub fn entries(&self, head: Head, phase: Phase) -> &[Entry<'r>] {
        self.by_root.get(&(plain(head), phase)).map_or(&[], Vec::as_slice)
    }
}

impl<'r> Entry<'r> {
    fn new(rule: &'r Rule, instance: &'r Stored<'static>) -> Self {
        let wants = instance.outline.wants.map(|wanted| match wanted {
            Wanted::Nothing => 0,
            Wanted::Constant => CONSTANT,
            Wanted::Member(name) => Facts::head(name),
        });
        let permissions = if let Head::Op(op) = instance.outline.root { op.permissions } else { Permissions::empty() };
        Self { rule, instance, wants, wants_in_all: wants[0] | wants[1] | wants[2], permissions }
    }
}
