//! Reads launch files.

use super::Draw;
use crate::ir::State;
use std::path::Path;

use serde::Deserialize;
use serde::de::{self, DeserializeOwned, Deserializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::argument::{Context, WrittenArg};
use super::{Arg, Launch, Number};
use crate::base::error::{Within, refuse};
use crate::base::files;
use crate::{Error, Result};

const MOST_FILE_BYTES: u64 = 256 << 20;
/// While it is read, a number takes up to 16 times the room of its text.
const MOST_ITEMS: usize = 1 << 24;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a launch")]
struct WrittenLaunch<'t> {
    kernel: Option<String>,
    pipeline: Option<State>,
    #[serde(default, deserialize_with = "whole")]
    draw: Option<Draw>,
    #[serde(default, deserialize_with = "whole")]
    global_size: Option<Vec<u32>>,
    #[serde(default, deserialize_with = "whole")]
    local_size: Option<Vec<u32>>,
    #[serde(default, deserialize_with = "whole")]
    global_offset: Option<Vec<u64>>,
    #[serde(default, deserialize_with = "whole")]
    dynamic_local_bytes: u32,
    /// Each is read later, when the buffers that it may use are known.
    #[serde(default, borrow)]
    args: Vec<&'t RawValue>,
}

impl WrittenLaunch<'_> {
    fn with(self, args: Vec<Arg>) -> Result<Launch> {
        let Self { kernel, pipeline, draw, global_size, local_size, global_offset, dynamic_local_bytes, .. } = self;
        let has_grid = kernel.is_some() || global_size.is_some() || local_size.is_some() || global_offset.is_some();
        let (kernel, global_size, draw) = match (draw, pipeline, kernel, global_size) {
            (Some(_), ..) if has_grid || dynamic_local_bytes > 0 => refuse!("a `draw` has no `kernel` and no sizes"),
            (Some(draw), Some(state), ..) => {
                state.check().within("`pipeline`")?;
                (String::new(), vec![1], Some(Draw { state, ..draw }))
            }
            (Some(_), None, ..) | (None, Some(_), ..) => refuse!("`draw` and `pipeline` need each other"),
            (None, None, Some(kernel), Some(size)) => (kernel, size, None),
            (None, None, None, _) => refuse!("missing field `kernel`"),
            (None, None, _, None) => refuse!("missing field `global_size`"),
        };
        if let Some((position, role)) =
            args.iter().enumerate().find_map(|(at, it)| Some((at, it.role?))).filter(|_| draw.is_none())
        {
            refuse!("argument {position} gives {role}, and the launch is no `draw`");
        }
        Ok(Launch { kernel, global_size, local_size, global_offset, dynamic_local_bytes, args, draw })
    }
}

pub fn read_launches(path: &Path) -> Result<Vec<Launch>> {
    parse_beside(&files::read_text(path, MOST_FILE_BYTES)?, path).within(path.display())
}

/// Parses one launch, or an array of them. The paths in it start from the working folder.
pub fn parse_launches(text: &str) -> Result<Vec<Launch>> {
    parse_beside(text, "".as_ref())
}

/// The same for the text of a file, beside which its paths start.
pub fn parse_beside(text: &str, path: &Path) -> Result<Vec<Launch>> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    if text.matches(',').nth(MOST_ITEMS - 1).is_some() {
        refuse!("it has more numbers and fields than the limit of {MOST_ITEMS}: give large buffers as a `file`");
    }
    let written: Result<Vec<WrittenLaunch>, _> = match text.trim_start().starts_with('[') {
        true => serde_json::from_str(text),
        false => serde_json::from_str(text).map(|launch| vec![launch]),
    };
    let written = written.map_err(|error| explain(&error, text))?;
    let several = written.len() > 1;
    let mut context = Context::new(path.parent().unwrap_or(path));
    let mut launches = Vec::new();
    for launch in written {
        context.start_launch();
        let read = |(position, arg): (usize, &&RawValue)| argument(arg.get(), position, text, &mut context);
        let args = launch.args.iter().enumerate().map(read).collect::<Result<_>>();
        let launch = args.and_then(|args| launch.with(args));
        launches.push(if several { launch.within(format_args!("launch {}", launches.len())) } else { launch }?);
    }
    Ok(launches)
}

/// `part` is the argument's own part of `text`.
fn argument(part: &str, position: usize, text: &str, context: &mut Context) -> Result<Arg> {
    let placed = |error: Error, line_in_part: usize| {
        let lines_before = text[..part.as_ptr().addr() - text.as_ptr().addr()].matches('\n').count();
        error.within(format_args!("argument {position}, at line {}", lines_before + line_in_part))
    };
    let written: WrittenArg = serde_json::from_str(part).map_err(|error| {
        let message = error.to_string();
        placed(Error::new(message.rsplit_once(" at line ").map_or(&*message, |it| it.0)), error.line().max(1))
    })?;
    written.check(context).map_err(|error| placed(error, 1))
}

/// serde_json does not say what it found in place of a value.
fn explain(error: &serde_json::Error, text: &str) -> Error {
    let line = text.split('\n').nth(error.line().saturating_sub(1)).filter(|_| error.is_syntax());
    let found = line.and_then(|line| line.get(error.column().saturating_sub(1)..)).unwrap_or_default();
    let starts = |words: &[&str]| words.iter().any(|word| found.starts_with(word));
    Error::new(if starts(&["NaN", "Infinity"]) {
        format!(r#"{error}: JSON has no such number, so write "nan", "inf" or "-inf""#)
    } else if starts(&["/", "#", "`"]) {
        format!("{error}: JSON has no comments or markup")
    } else {
        error.to_string()
    })
}

/// Reads a field whose numbers are all integers, which scripts often write as `64.0`.
pub(super) fn whole<'de, D: Deserializer<'de>, T: DeserializeOwned>(deserializer: D) -> Result<T, D::Error> {
    fn drop_points(value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(drop_points),
            Value::Object(fields) => fields.values_mut().for_each(drop_points),
            _ => {
                if let Some(Number::Integer(integer)) = value.as_f64().map(|float| Number::Float(float).whole()) {
                    *value = (integer as i64).into();
                }
            }
        }
    }
    let mut value = Value::deserialize(deserializer)?;
    drop_points(&mut value);
    T::deserialize(value).map_err(de::Error::custom)
}
