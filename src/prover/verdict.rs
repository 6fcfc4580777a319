//! What became of a rule.

use super::Counterexample;
use crate::Error;
use crate::rules::syntax::Mistake;
use crate::rules::{Rule, Rules};

const ADVICE: &str = "try a higher `--effort` or `--seconds`, or fewer widths, or mark it `(unproved \"REASON\" \"THE TEST THAT STANDS IN\")`";

/// From the best to the worst, but that an instance which cannot fire says nothing of its rule.
#[derive(Clone, Debug, strum::EnumDiscriminants)]
#[strum_discriminants(name(Rank), vis(), derive(PartialOrd))]
pub enum Verdict {
    NeverFires,
    Proved,
    /// With the reason.
    Unknown(String),
    Refuted(Box<Counterexample>),
}

impl Verdict {
    /// That of two cases together.
    pub fn and(self, other: Self) -> Self {
        if Rank::from(&other) > Rank::from(&self) { other } else { self }
    }

    /// What is wrong with the rule, shown in its file.
    pub fn objection(&self, rules: &Rules, rule: &Rule) -> Option<Error> {
        let name = &rule.name;
        let (message, help) = match self {
            Self::Proved => return None,
            Self::Unknown(_) if rule.unproved.is_some() => return None,
            Self::NeverFires => (format!("the conditions of the rule `{name}` can never hold"), None),
            Self::Unknown(reason) => (format!("the rule `{name}` is not proved: {reason}"), Some(ADVICE.to_string())),
            Self::Refuted(counterexample) => (format!("the rule `{name}` is false"), Some(counterexample.to_string())),
        };
        let file = &rules.files[rule.file];
        Some(Mistake { help, ..Mistake::new(&rule.span, message) }.in_file(&file.name, &file.text))
    }
}
