//! Cuts text into tokens, and words errors about them.

use std::borrow::Cow;
use std::fmt::Display;
use std::str::FromStr;

use super::is_plain;
use crate::{Error, Result};

/// The most characters of a line that an error shows on each side of its place.
const SHOWN: usize = 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// A keyword, an operation, a block's name or a number.
    Word,
    Quoted,
    /// `%`, `@` or `$`, and a name.
    Name(char),
    Punctuation,
    LineEnd,
    End,
    /// A quotation that its line does not close.
    Unclosed,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'t> {
    pub class: Class,
    pub text: &'t str,
    start: usize,
}

/// A name without its sigil and quotes, and the number after `#` that tells namesakes apart.
pub type Key<'t> = (Cow<'t, str>, &'t str);

/// A place in the text. A copy of it can read the same tokens again.
#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    source: &'t str,
    next: Token<'t>,
}

impl<'t> Cursor<'t> {
    pub fn new(source: &'t str) -> Self {
        let source = source.strip_prefix('\u{feff}').unwrap_or(source);
        Self { source, next: scan(source, 0) }
    }

    pub fn peek(&self) -> Token<'t> {
        self.next
    }

    pub fn take(&mut self) -> Token<'t> {
        let following = scan(self.source, self.next.start + self.next.text.len());
        std::mem::replace(&mut self.next, following)
    }

    /// Takes the next token if it is this one.
    pub fn eat(&mut self, text: &str) -> bool {
        (self.next.text == text).then(|| self.take()).is_some()
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(self.next, format_args!("`{text}`"))) }
    }

    pub fn expect_class(&mut self, class: Class, wanted: &str) -> Result<Token<'t>> {
        if self.next.class == class { Ok(self.take()) } else { Err(self.unexpected(self.next, wanted)) }
    }

    pub fn skip_blank_lines(&mut self) {
        while self.next.class == Class::LineEnd {
            self.take();
        }
    }

    /// Whether a statement ends here.
    pub fn at_line_end(&self) -> bool {
        matches!(self.next.class, Class::LineEnd | Class::End) || self.next.text == "}"
    }

    pub fn expect_line_end(&self) -> Result<()> {
        if self.at_line_end() { Ok(()) } else { Err(self.unexpected(self.next, "the end of the line")) }
    }

    /// A word that `T` can be read from.
    pub fn word<T: FromStr>(&mut self, wanted: &str) -> Result<T> {
        let token = self.take();
        token.text.parse().map_err(|_| self.unexpected(token, wanted))
    }

    pub fn count(&mut self) -> Result<u32> {
        let token = self.take();
        let count = integer(token.text).and_then(|count| count.try_into().ok());
        count.ok_or_else(|| self.unexpected(token, "a number from 0 to 4294967295"))
    }

    /// The count after a keyword, if that comes next.
    pub fn option(&mut self, keyword: &str) -> Result<Option<u32>> {
        self.eat(keyword).then(|| self.count()).transpose()
    }

    /// Items between parentheses, which may span lines. No parentheses mean no items.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = Vec::new();
        if !self.eat("(") {
            return Ok(items);
        }
        loop {
            self.skip_blank_lines();
            if self.eat(")") {
                return Ok(items);
            }
            items.push(item(self)?);
            self.skip_blank_lines();
            if !self.eat(",") && self.next.text != ")" {
                return Err(self.unexpected(self.next, "`,` or `)`"));
            }
        }
    }

    pub fn quoted(&mut self, wanted: &str) -> Result<Cow<'t, str>> {
        let token = self.expect_class(Class::Quoted, wanted)?;
        self.unquote(token, token.text)
    }

    pub fn key(&self, token: Token<'t>) -> Result<Key<'t>> {
        let text = &token.text[1..];
        let (name, number) = text.rsplit_once('#').filter(|_| !text.ends_with('"')).unwrap_or((text, ""));
        Ok((if name.starts_with('"') { self.unquote(token, name)? } else { name.into() }, number))
    }

    /// Quotations are JSON strings.
    fn unquote(&self, token: Token, text: &str) -> Result<Cow<'t, str>> {
        let string = serde_json::from_str::<String>(text);
        string.map(Cow::Owned).map_err(|_| self.error(token, "this is no string as JSON writes them"))
    }

    /// Refuses the definition of a name that had an `earlier` one.
    pub fn define<T>(&self, token: Token, noun: &str, earlier: Option<T>) -> Result<()> {
        earlier.map_or(Ok(()), |_| Err(self.error(token, format_args!("this {noun} is defined twice"))))
    }

    pub fn unexpected(&self, token: Token, wanted: impl Display) -> Error {
        let found = match token.class {
            Class::LineEnd => "the end of the line".into(),
            Class::End => "the end of the file".into(),
            Class::Unclosed => "a quotation that is not closed".into(),
            _ => format!("`{}`", visible(token.text.chars().take(SHOWN))),
        };
        self.error(token, format_args!("expected {wanted}, found {found}"))
    }

    /// An error that shows the token's line, with a mark under the token.
    pub fn error(&self, token: Token, message: impl Display) -> Error {
        let (before, after) = self.source.split_at(token.start);
        let line = before.matches('\n').count() + 1;
        let left = before.rsplit('\n').next().unwrap_or("");
        let column = left.chars().count();
        let left = visible(left.chars().skip(column.saturating_sub(SHOWN)));
        let left = left.trim_start();
        let right = visible(after.lines().next().unwrap_or("").chars().take(SHOWN));
        let marks = "^".repeat(token.text.chars().count().clamp(1, SHOWN));
        let indent = " ".repeat(left.chars().count());
        Error::new(format_args!("{message}\n    {left}{}\n    {indent}{marks}", right.trim_end()))
            .within(format_args!("line {line}, column {}", column + 1))
    }
}

fn visible(text: impl Iterator<Item = char>) -> String {
    text.map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// A decimal or hexadecimal integer.
pub fn integer(text: &str) -> Option<i128> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |digits| (-1, digits));
    let magnitude = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    Some(sign * i128::from(magnitude.ok()?))
}

fn scan(source: &str, from: usize) -> Token<'_> {
    let run = |text: &str, part: &dyn Fn(char) -> bool| text.find(|c| !part(c)).unwrap_or(text.len());
    let mut start = from + run(&source[from..], &|c| !ends_line(c) && c.is_whitespace());
    if source[start..].starts_with(';') {
        start += run(&source[start..], &|c| !ends_line(c));
    }
    let rest = &source[start..];
    let unclosed = || (Class::Unclosed, run(rest, &|c| !ends_line(c)));
    let in_word = |c| is_plain(c) || c == '-' || c == '+';
    let (class, length) = match rest.chars().next() {
        None => (Class::End, 0),
        Some(c) if ends_line(c) => (Class::LineEnd, 1),
        Some('"') => quotation(rest).map_or_else(unclosed, |length| (Class::Quoted, length)),
        Some(sigil @ ('%' | '@' | '$')) => {
            let name =
                if rest[1..].starts_with('"') { quotation(&rest[1..]) } else { Some(run(&rest[1..], &is_plain)) };
            match name {
                None => unclosed(),
                Some(0) => (Class::Punctuation, 1),
                Some(length) => {
                    let number = rest[1 + length..].strip_prefix('#');
                    (Class::Name(sigil), 1 + length + number.map_or(0, |text| 1 + run(text, &|c| c.is_ascii_digit())))
                }
            }
        }
        Some('-') if rest.starts_with("->") => (Class::Punctuation, 2),
        Some(c) if in_word(c) => (Class::Word, run(rest, &in_word)),
        Some(c) => (Class::Punctuation, c.len_utf8()),
    };
    Token { class, text: &rest[..length], start }
}

/// The length of the quotation that `text` starts with.
fn quotation(text: &str) -> Option<usize> {
    let mut escaped = false;
    let closes = |byte| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    };
    text.bytes().skip(1).take_while(|&byte| byte != b'\n').position(closes).map(|index| index + 2)
}

fn ends_line(c: char) -> bool {
    matches!(c, '\n' | '\r')
}
