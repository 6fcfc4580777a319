//! The buffer through which a kernel prints, as ROCm's OpenCL has it.
//!
//! It starts with two dwords: the bytes of records so far, and its size. A record is a format's number, then the
//! arguments. A format reads `NUMBER:COUNT:SIZE:...:TEXT`, with the size of each argument in the record.

use fish_printf::{Arg, printf_c_locale};

use super::{Element, Number};
use crate::base::collections::Map;
use crate::base::error::{Within, refuse};
use crate::{Error, Result};

/// The least that OpenCL promises.
const BUFFER_BYTES: usize = 1 << 20;
const HEADER_BYTES: usize = 8;
const MOST_PRINTED_BYTES: usize = 64 << 20;
/// The most digits in a width or a precision.
const MOST_DIGITS: usize = 4;
/// How a format spells the characters that cannot stand in it.
const ESCAPES: [(&str, &str); 7] =
    [("\\a", "\x07"), ("\\b", "\x08"), ("\\f", "\x0c"), ("\\n", "\n"), ("\\r", "\r"), ("\\v", "\x0b"), ("\\72", ":")];

pub fn printf_buffer() -> Vec<u8> {
    let mut bytes = vec![0; BUFFER_BYTES];
    bytes[4..HEADER_BYTES].copy_from_slice(&((BUFFER_BYTES - HEADER_BYTES) as u32).to_le_bytes());
    bytes
}

/// The text of the records in a buffer. A call that found no room has left zeros, which end them.
pub fn printed(formats: &[String], buffer: &[u8]) -> Result<String> {
    let formats: Map<u32, (Vec<usize>, String)> = formats.iter().filter_map(|format| parse(format)).collect();
    let dword = |bytes: &[u8]| bytes.first_chunk().copied().map(u32::from_le_bytes);
    let used = dword(buffer).unwrap_or(0) as usize;
    let mut text = String::new();
    let mut records = &buffer[HEADER_BYTES..buffer.len().min(HEADER_BYTES + used)];
    while let Some(number) = records.split_off(..4).and_then(dword) {
        let (sizes, format) = match formats.get(&number) {
            Some(found) => found,
            None if number == 0 => break,
            None => refuse!("printf's buffer names the format {number}, which the module lacks"),
        };
        let Some(arguments) = sizes.iter().map(|&size| records.split_off(..size)).collect::<Option<Vec<_>>>() else {
            break;
        };
        print(&mut text, format, &arguments).within(format_args!("printf({format:?})"))?;
    }
    Ok(text)
}

fn parse(format: &str) -> Option<(u32, (Vec<usize>, String))> {
    let mut parts = format.split(':');
    let number = parts.next()?.parse().ok()?;
    let count = parts.next()?.parse().ok()?;
    let sizes = (0..count).map(|_: usize| parts.next()?.parse().ok()).collect::<Option<_>>()?;
    let text = ESCAPES.iter().fold(parts.collect::<Vec<_>>().join(":"), |text, (from, to)| text.replace(from, to));
    Some((number, (sizes, text)))
}

fn print(text: &mut String, mut format: &str, arguments: &[&[u8]]) -> Result<()> {
    let mut arguments = arguments.iter();
    while let Some((plain, rest)) = format.split_once('%') {
        text.push_str(plain);
        let Some(end) = rest.find(|c| "%cdiouxXfFeEgGaAsp".contains(c)) else { refuse!("a conversion has no end") };
        match char::from(rest.as_bytes()[end]) {
            '%' => text.push('%'),
            conversion => {
                let Some(bytes) = arguments.next() else { refuse!("there are too few arguments") };
                convert(text, &rest[..end], conversion, bytes)?;
            }
        }
        format = &rest[end + 1..];
    }
    text.push_str(format);
    within_limit(text)
}

fn within_limit(text: &str) -> Result<()> {
    if text.len() > MOST_PRINTED_BYTES {
        refuse!("a launch may print at most {} MiB", MOST_PRINTED_BYTES >> 20);
    }
    Ok(())
}

/// `options` are the flags, the width, the precision, the vector's length and the elements' size.
fn convert(text: &mut String, options: &str, conversion: char, bytes: &[u8]) -> Result<()> {
    let sized = options.trim_end_matches(['h', 'l']);
    let (layout, count) = sized.split_once('v').unwrap_or((sized, "1"));
    let Ok(count @ (1..=4 | 8 | 16)) = count.parse::<usize>() else { refuse!("a vector cannot have {count} elements") };
    if layout.split(|c: char| !c.is_ascii_digit()).any(|digits| digits.len() > MOST_DIGITS) {
        refuse!("a width or a precision may have at most {MOST_DIGITS} digits");
    }
    let stride = (bytes.len() / count.next_power_of_two()).max(1);
    let size = match &options[sized.len()..] {
        "hh" => 1,
        "h" => 2.min(stride),
        _ => stride,
    };
    for (index, bytes) in bytes.chunks_exact(stride).take(count).enumerate() {
        let argument = if conversion == 's' {
            Arg::String(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into())
        } else {
            match element(conversion, size)?.decode(bytes) {
                Number::Float(value) => Arg::Float(value),
                Number::Integer(value) if conversion == 'c' => Arg::UInt((value as u8).into()),
                Number::Integer(value) if value < 0 => Arg::SInt(value as i64, 64),
                Number::Integer(value) => Arg::UInt(value as u64),
            }
        };
        text.push_str(if index > 0 { "," } else { "" });
        let printed = printf_c_locale(text, format!("%{layout}{conversion}").as_str(), &mut [argument]);
        printed.map_err(|error| Error::new(format!("%{options}{conversion} cannot be printed: {error:?}")))?;
    }
    within_limit(text)
}

fn element(conversion: char, size: usize) -> Result<Element> {
    use Element::*;
    let choices: &[Element] = match conversion {
        'd' | 'i' => &[I8, I16, I32, I64],
        'c' | 'o' | 'u' | 'x' | 'X' | 'p' => &[U8, U16, U32, U64],
        _ => &[F16, F32, F64],
    };
    let found = choices.iter().copied().find(|element| element.bytes() == size);
    found.ok_or_else(|| Error::new(format!("%{conversion} cannot print an argument of {size} bytes")))
}
