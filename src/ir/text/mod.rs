//! The text form of the IR, which `.wfir` files hold. `docs/ir.md` describes it.

mod body;
mod items;
mod print;
#[cfg(test)]
mod tests;
mod tokens;

use std::sync::LazyLock;

pub use items::parse;
pub use print::{print, print_function, print_inst};

use super::{Input, Space};

/// The version of the format. A file that states none has version 1.
const VERSION: u32 = 1;

/// The spelling of each input.
static INPUTS: LazyLock<Vec<(String, Input)>> = LazyLock::new(|| {
    use Input::*;
    let spelled = |input: Input, suffix| (format!("{}{suffix}", <&str>::from(input)), input);
    let whole = [Dimensions, Lane, WaveSize, Arguments, HiddenArguments, Packet, Queue, DispatchId];
    let mut inputs = Vec::from(whole.map(|input| spelled(input, "")));
    for along in [LocalId, GroupId, LocalSize, GroupCount, GlobalOffset] {
        inputs.extend([spelled(along(0), ".x"), spelled(along(1), ".y"), spelled(along(2), ".z")]);
    }
    inputs.extend([spelled(Aperture(Space::Local), ".local"), spelled(Aperture(Space::Private), ".private")]);
    inputs
});

/// What a file implies where it says nothing.
const DEFAULT_MAX_LOCAL_SIZE: u32 = 256;
const DEFAULT_ALIGN: u32 = 4;

/// Whether a name may hold this character without quotes.
fn is_plain(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '.'
}

/// Where an argument of this size lies unless the file says, when those before it end at `end`.
fn natural_offset(end: u32, size: u32) -> u32 {
    end.checked_next_multiple_of(1 << size.trailing_zeros().min(4)).unwrap_or(u32::MAX)
}
