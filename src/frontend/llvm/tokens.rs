//! Splits LLVM's text into tokens, on demand.

use std::str::FromStr;

use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Word,
    Number,
    /// The text of these three is what stands between the quotes, or before the colon.
    String,
    Bytes,
    Label,
    /// What follows one of `%`, `@`, `!`, `#`, `$` and `^`.
    Name(u8),
    Sign,
    /// A string or a comment that never ends.
    Unclosed,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    /// 0 in a text that the user never sees.
    pub line: u32,
    /// The offset of its first byte.
    pub start: u32,
}

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    source: &'a str,
    pub token: Token<'a>,
    /// The offset after the token, and the line there.
    end: usize,
    line: u32,
    shows_lines: bool,
}

const IS_NAME: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'$' | b'.' | b'_' | b'\\');
        byte += 1;
    }
    table
};

impl<'a> Cursor<'a> {
    pub fn new(source: &'a str, shows_lines: bool) -> Self {
        let token = Token { class: Class::End, text: "", line: 1, start: 0 };
        let mut cursor = Self { source, token, end: 0, line: 1, shows_lines };
        cursor.take();
        cursor
    }

    /// Gives the present token, and moves to the next.
    pub fn take(&mut self) -> Token<'a> {
        let is_closed = self.skip_blanks();
        let start = self.end as u32;
        let line = if self.shows_lines { self.line } else { 0 };
        let (class, text) = if is_closed { self.scan() } else { (Class::Unclosed, "/*") };
        std::mem::replace(&mut self.token, Token { class, text, line, start })
    }

    fn byte(&self, ahead: usize) -> Option<u8> {
        self.source.as_bytes().get(self.end + ahead).copied()
    }

    /// Moves up to `closer`, and gives what lay before it. If there is none, it moves to the end.
    fn until(&mut self, closer: &str) -> Option<&'a str> {
        let rest = &self.source[self.end..];
        let length = if closer.len() == 1 { rest.find(char::from(closer.as_bytes()[0])) } else { rest.find(closer) };
        let text = &rest[..length.unwrap_or(rest.len())];
        self.end += text.len();
        self.line += text.bytes().filter(|&byte| byte == b'\n').count() as u32;
        length.map(|_| text)
    }

    fn skip_blanks(&mut self) -> bool {
        loop {
            match self.byte(0) {
                Some(blank @ (b' ' | b'\t' | b'\r' | b'\n')) => {
                    self.end += 1;
                    self.line += u32::from(blank == b'\n');
                }
                Some(b';') => _ = self.until("\n"),
                Some(b'/') if self.byte(1) == Some(b'*') => match self.until("*/") {
                    Some(_) => self.end += 2,
                    None => return false,
                },
                _ => return true,
            }
        }
    }

    fn quoted(&mut self, class: Class) -> (Class, &'a str) {
        self.end += 1;
        let Some(text) = self.until("\"") else { return (Class::Unclosed, "\"") };
        self.end += 1;
        (class, text)
    }

    fn run(&mut self) -> &'a str {
        let start = self.end;
        self.end += self.source.as_bytes()[start..].iter().take_while(|&&byte| IS_NAME[usize::from(byte)]).count();
        &self.source[start..self.end]
    }

    fn scan(&mut self) -> (Class, &'a str) {
        let start = self.end;
        let (class, text) = match (self.byte(0), self.byte(1)) {
            (None, _) => return (Class::End, ""),
            (Some(b'"'), _) => self.quoted(Class::String),
            (Some(b'c'), Some(b'"')) => {
                self.end += 1;
                return self.quoted(Class::Bytes);
            }
            (Some(sigil @ (b'%' | b'@' | b'$')), Some(b'"')) => {
                self.end += 1;
                return self.quoted(Class::Name(sigil));
            }
            (Some(sigil @ (b'%' | b'@' | b'!' | b'#' | b'$' | b'^')), Some(next)) if IS_NAME[usize::from(next)] => {
                self.end += 1;
                return (Class::Name(sigil), self.run());
            }
            (Some(b'0'..=b'9' | b'-' | b'+'), _) => {
                self.end += 1;
                // An exponent may have a plus sign.
                if self.run().ends_with(['e', 'E']) && self.byte(0) == Some(b'+') {
                    self.end += 1;
                    self.run();
                }
                (Class::Number, &self.source[start..self.end])
            }
            (Some(first), _) if IS_NAME[usize::from(first)] => (Class::Word, self.run()),
            _ => {
                self.end = self.source.ceil_char_boundary(start + 1);
                return (Class::Sign, &self.source[start..self.end]);
            }
        };
        if class != Class::Unclosed && self.byte(0) == Some(b':') {
            self.end += 1;
            return (Class::Label, text);
        }
        (class, text)
    }

    /// Whether the present token is this word or sign.
    pub fn is(&self, text: &str) -> bool {
        self.token.text == text && matches!(self.token.class, Class::Word | Class::Sign)
    }

    pub fn eat(&mut self, text: &str) -> bool {
        self.is(text).then(|| self.take()).is_some()
    }

    pub fn eat_class(&mut self, class: Class) -> Option<&'a str> {
        (self.token.class == class).then(|| self.take().text)
    }

    /// The cursor after the present token.
    pub fn ahead(mut self) -> Self {
        self.take();
        self
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    pub fn expect_class(&mut self, class: Class, noun: &str) -> Result<&'a str> {
        self.eat_class(class).ok_or_else(|| self.unexpected(noun))
    }

    pub fn number<T: FromStr>(&mut self) -> Result<T> {
        let number = self.token.text.parse().ok().filter(|_| self.token.class == Class::Number);
        number.ok_or_else(|| self.unexpected("a number that is in range")).inspect(|_| _ = self.take())
    }

    /// How the present token changes the depth of brackets.
    pub fn nesting(&self) -> i32 {
        match (self.token.class, self.token.text.as_bytes()) {
            (Class::Sign, [b'(' | b'[' | b'{' | b'<']) => 1,
            (Class::Sign, [b')' | b']' | b'}' | b'>']) => -1,
            _ => 0,
        }
    }

    /// Moves past one token, or past an opening bracket and all up to its partner.
    pub fn skip(&mut self) -> Result<()> {
        let first = *self;
        let mut depth = 0;
        loop {
            depth += self.nesting();
            match self.token.class {
                Class::End if depth > 0 => {
                    return Err(first.error(format!("this `{}` is never closed", first.token.text)));
                }
                Class::End | Class::Unclosed => return Err(self.unexpected("more")),
                _ if depth < 0 => return Err(self.error(format!("this `{}` closes nothing", self.token.text))),
                _ => self.take(),
            };
            if depth == 0 {
                return Ok(());
            }
        }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        at_line(Error::new(message), self.token.line)
    }

    pub fn unexpected(&self, wanted: &str) -> Error {
        let text: String = self.token.text.chars().take(60).flat_map(char::escape_debug).collect();
        self.error(match self.token.class {
            Class::End => format!("expected {wanted}, and the file ends"),
            Class::Unclosed => format!("this `{}` is never closed", self.token.text),
            Class::Name(sigil) => format!("expected {wanted}, found `{}{text}`", char::from(sigil)),
            _ => format!("expected {wanted}, found `{text}`"),
        })
    }
}

/// Names a line, unless it is 0 or the error has a nearer place.
pub fn at_line(error: Error, line: u32) -> Error {
    if line == 0 || error.has_place() { error } else { error.within(format_args!("line {line}")) }
}

/// The bytes that a string stands for.
pub fn unescape(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    let mut rest = text.as_bytes();
    while let Some(&first) = rest.split_off_first() {
        let mut byte = [first];
        if first == b'\\' && rest.get(..2).is_some_and(|digits| hex::decode_to_slice(digits, &mut byte).is_ok()) {
            rest = &rest[2..];
        } else if first == b'\\' {
            rest = rest.strip_prefix(b"\\").unwrap_or(rest);
        }
        bytes.extend(byte);
    }
    bytes
}
