//! Gives naga 31 the parts of WGSL's extension `subgroups` that it lacks.

use naga::Module;

use super::edits::Edit;
use super::tokens::{Call, Declarations, Token};

/// naga refuses these, though it has what they turn on.
const DIRECTIVES: [(&str, &str); 2] = [("enable", "subgroups"), ("requires", "subgroup_id")];
/// Their lane may be an `i32` too.
const TAKE_A_LANE: [&str; 3] = ["subgroupBroadcast", "subgroupShuffle", "quadBroadcast"];

pub fn edits(tokens: &[Token], calls: &[Call], declared: &Declarations) -> Vec<Edit> {
    let mut edits =
        Vec::from_iter(directives(tokens).iter().map(|token| Edit { span: token.span(), text: " ".into() }));
    for call in calls {
        let [name] = call.name else { continue };
        if declared.contains_key(name.text) {
            continue;
        }
        if name.text == "subgroupElect" && call.is_empty {
            edits.push(Edit { span: name.span(), text: "bool(0u == subgroupExclusiveAdd".into() });
            edits.push(Edit::insertion(call.close.start, "1u)"));
        } else if let Some(comma) = call.commas.last().filter(|_| TAKE_A_LANE.contains(&name.text)) {
            edits.push(Edit::insertion(comma.span().end, "u32("));
            edits.push(Edit::insertion(call.close.start, ")"));
        }
    }
    edits
}

/// The tokens to take out.
fn directives<'s>(tokens: &[Token<'s>]) -> Vec<Token<'s>> {
    let mut hidden = Vec::new();
    let is_directive = |tokens: &&[Token]| ["enable", "requires", "diagnostic"].contains(&tokens[0].text);
    for directive in tokens.split_inclusive(|token| token.text == ";").take_while(is_directive) {
        let [keyword, list @ .., Token { text: ";", .. }] = directive else { break };
        let is_hidden = |item: &&[Token]| match item {
            [name] | [name, Token { text: ",", .. }] => DIRECTIVES.contains(&(keyword.text, name.text)),
            _ => false,
        };
        let items = list.split_inclusive(|token| token.text == ",");
        if !list.is_empty() && items.clone().all(|item| is_hidden(&item)) {
            hidden.extend(directive);
        } else {
            hidden.extend(items.filter(is_hidden).flatten());
        }
    }
    hidden
}

/// The sizes of the entry points' work-groups in y and z. naga's validator allows the ids of a sub-group and of its lanes
/// only where those are 1, so they are taken out while it runs.
pub struct Heights(Vec<[u32; 2]>);

impl Heights {
    pub fn take(module: &mut Module) -> Self {
        let take = |entry: &mut naga::EntryPoint| {
            let [_, rest @ ..] = &mut entry.workgroup_size;
            // A size of 0 stays, to be refused.
            std::mem::replace(rest, rest.map(|size| size.min(1)))
        };
        Self(module.entry_points.iter_mut().map(take).collect())
    }

    /// A size that an override gives was 1 before, and stays.
    pub fn put_back(self, module: &mut Module) {
        for (entry, heights) in module.entry_points.iter_mut().zip(self.0) {
            entry.workgroup_size[1..].iter_mut().zip(heights).for_each(|(size, old)| *size = old.max(*size));
        }
    }
}
