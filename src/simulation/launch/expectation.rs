//! What a buffer should hold after a launch.

use super::{Element, Number};

#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// As many as the buffer has.
    pub bytes: Vec<u8>,
    /// The elements that are not compared, in order.
    pub skipped: Vec<usize>,
    pub ulp: f64,
    pub abs: f64,
}

impl Expectation {
    /// Describes the first element that is not as expected, and says how many are not.
    pub fn miss(&self, element: Element, bytes: &[u8]) -> Option<String> {
        let pairs = element.numbers(bytes).zip(element.numbers(&self.bytes)).enumerate();
        let length = pairs.len();
        let mut misses = pairs.filter(|&(index, (found, wanted))| {
            !self.allows(element, found, wanted) && self.skipped.binary_search(&index).is_err()
        });
        let (index, (found, wanted)) = misses.next()?;
        let first = format!("element {index} is {}, not {}", element.show(found), element.show(wanted));
        Some(match misses.count() {
            0 => first,
            others => format!("{first} ({} of {length} elements differ)", others + 1),
        })
    }

    /// Any NaN matches any other, and a zero matches either zero.
    fn allows(&self, element: Element, found: Number, wanted: Number) -> bool {
        if let (Number::Integer(found), Number::Integer(wanted)) = (found, wanted) {
            return found.abs_diff(wanted) <= self.abs.max(self.ulp) as u128;
        }
        let [found, wanted] = [found, wanted].map(Number::as_float);
        if !wanted.is_finite() {
            return found == wanted || (found.is_nan() && wanted.is_nan());
        }
        let (precision, least) = element.float_format().expect("only float types hold floats");
        let last_place = if wanted == 0.0 { least } else { least.max(libm::frexp(wanted).1 - precision) };
        (found - wanted).abs() <= self.abs.max(libm::ldexp(self.ulp, last_place))
    }
}
