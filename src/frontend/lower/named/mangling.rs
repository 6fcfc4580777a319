//! Reads as much of an Itanium-mangled name as SPIR-V's types leave unsaid: the name, signs and sizes.

use crate::frontend::math::Number;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Name<'n> {
    pub name: &'n str,
    /// The kind of number in each of the first two parameters, or behind it if it is a pointer.
    pub numbers: [Number; 2],
    /// The bytes of the first one's scalar or vector.
    pub size: u32,
}

/// A name that is not mangled stands for itself.
pub fn demangle(mangled: &str) -> Name<'_> {
    let mut rest = mangled.strip_prefix("_Z").unwrap_or_default();
    let name = counted(&mut rest).unwrap_or(mangled);
    let (first, size) = parameter(&mut rest).unwrap_or((Number::Unsigned, 1));
    // Among two parameters, a back-reference can only repeat the first.
    Name { name, numbers: [first, parameter(&mut rest).map_or(first, |(second, _)| second)], size }
}

/// Takes an identifier that follows its length.
fn counted<'n>(text: &mut &'n str) -> Option<&'n str> {
    let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
    let (identifier, rest) = rest.split_at_checked(digits.parse().ok()?)?;
    *text = rest;
    Some(identifier)
}

fn parameter(text: &mut &str) -> Option<(Number, u32)> {
    let mut count = 1u8;
    loop {
        let (code, rest) = text.split_at_checked(if text.starts_with('D') { 2 } else { 1 })?;
        *text = rest;
        let (number, bytes) = match code {
            "P" | "K" | "V" | "r" => continue,
            "U" => {
                counted(text)?;
                continue;
            }
            "Dv" => {
                let (digits, rest) = text.split_once('_')?;
                count = digits.parse().ok()?;
                *text = rest;
                continue;
            }
            "c" | "a" => (Number::Signed, 1),
            "s" => (Number::Signed, 2),
            "i" => (Number::Signed, 4),
            "l" | "x" => (Number::Signed, 8),
            "h" | "b" => (Number::Unsigned, 1),
            "t" => (Number::Unsigned, 2),
            "j" => (Number::Unsigned, 4),
            "m" | "y" => (Number::Unsigned, 8),
            "Dh" | "DF" => (Number::Float, 2),
            "f" => (Number::Float, 4),
            "d" => (Number::Float, 8),
            _ => return None,
        };
        return Some((number, bytes * u32::from(count).next_power_of_two()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Number::*;

    #[test]
    fn names_signs_and_sizes_are_read_as_clang_writes_them() {
        for (mangled, name, numbers, size) in [
            ("_Z3maxDv3_jS_", "max", [Unsigned; 2], 16),
            ("_Z3dotDv4_hDv4_c", "dot", [Unsigned, Signed], 4),
            ("_Z5ldexpDv2_Dhi", "ldexp", [Float, Signed], 4),
            ("_Z16atomic_fetch_minPU3AS4VU7_Atomicll", "atomic_fetch_min", [Signed; 2], 8),
            ("printf", "printf", [Unsigned; 2], 1),
            ("_Z99short", "_Z99short", [Unsigned; 2], 1),
        ] {
            assert_eq!(demangle(mangled), Name { name, numbers, size });
        }
    }
}
