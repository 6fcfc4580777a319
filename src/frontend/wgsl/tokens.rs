//! Cuts WGSL into words and signs, and finds its calls. That is all that mending its text needs.

use std::ops::Range;

use crate::base::collections::Map;

#[derive(Clone, Copy)]
pub struct Token<'s> {
    /// A name, a run of a number's digits and letters, or one sign.
    pub text: &'s str,
    pub start: usize,
}

impl Token<'_> {
    pub fn span(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

/// Those of WGSL's specification.
const LINE_BREAKS: [char; 7] = ['\n', '\u{b}', '\u{c}', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

fn is_blank(c: char) -> bool {
    LINE_BREAKS.contains(&c) || [' ', '\t', '\u{200e}', '\u{200f}'].contains(&c)
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii() && !is_blank(c)
}

pub fn tokens(source: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = source[start..].chars().next() {
        let rest = &source[start..];
        let (length, is_token) = match first {
            _ if rest.starts_with("//") => (rest.find(LINE_BREAKS), false),
            _ if rest.starts_with("/*") => (block_comment(rest.as_bytes()), false),
            _ if is_in_word(first) => (rest.find(|c| !is_in_word(c)), true),
            _ => (Some(first.len_utf8()), !is_blank(first)),
        };
        let text = &rest[..length.unwrap_or(rest.len())];
        tokens.extend(is_token.then_some(Token { text, start }));
        start += text.len();
    }
    tokens
}

/// Its length, if it ends. Such comments nest.
fn block_comment(text: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let mut end = 0;
    loop {
        let step = match text.get(end..end + 2)? {
            b"/*" => 1,
            b"*/" => -1,
            _ => 0,
        };
        depth += step;
        end += if step == 0 { 1 } else { 2 };
        if depth == 0 {
            return Some(end);
        }
    }
}

/// A name before round brackets: a call, a constructor, or something else that no caller asks for by name.
pub struct Call<'t, 's> {
    /// With its template argument, if it has just one.
    pub name: &'t [Token<'s>],
    /// Those between its arguments.
    pub commas: Vec<Token<'s>>,
    /// Whether some of those may belong to a template list instead, as in `array<T, N>`.
    pub has_template: bool,
    pub is_empty: bool,
    pub close: Token<'s>,
}

/// In the order of their ends.
pub fn calls<'t, 's>(tokens: &'t [Token<'s>]) -> Vec<Call<'t, 's>> {
    let mut calls = Vec::new();
    // Each bracket that is open: its index, its commas, and whether a `<` stands in it.
    let mut open: Vec<(usize, Vec<Token>, bool)> = Vec::new();
    for (index, &token) in tokens.iter().enumerate() {
        match (token.text, open.last_mut()) {
            ("(", _) => open.push((index, Vec::new(), false)),
            (",", Some((_, commas, _))) if tokens.get(index + 1).is_some_and(|next| next.text != ")") => {
                commas.push(token)
            }
            ("<", Some((.., has_template))) => *has_template = true,
            (")", _) => calls.extend(open.pop().and_then(|(start, commas, has_template)| {
                let is_empty = start + 1 == index;
                Some(Call { name: callee(&tokens[..start])?, commas, has_template, is_empty, close: token })
            })),
            _ => {}
        }
    }
    calls
}

/// The names that the module gives to functions and types. An alias has the first word of what it stands for.
pub type Declarations<'s> = Map<&'s str, Option<&'s str>>;

pub fn declarations<'s>(tokens: &[Token<'s>]) -> Declarations<'s> {
    let declaration = |tokens: &[Token<'s>]| match tokens[0].text {
        "alias" => Some((tokens[1].text, Some(tokens[3].text))),
        "fn" | "struct" => Some((tokens[1].text, None)),
        _ => None,
    };
    tokens.windows(4).filter_map(declaration).collect()
}

/// The name at the end of `tokens`, with its template argument if it has one.
fn callee<'t, 's>(tokens: &'t [Token<'s>]) -> Option<&'t [Token<'s>]> {
    let length = match tokens {
        [.., Token { text: "<", .. }, _, Token { text: ">", .. }] => 4,
        [.., Token { text: "<", .. }, _, Token { text: ",", .. }, Token { text: ">", .. }] => 5,
        _ => 1,
    };
    let (before, name) = tokens.split_at(tokens.len().checked_sub(length)?);
    before.last().is_none_or(|token| token.text != "@").then_some(name)
}
