//! The matrix instructions: their shapes on each target, which lane holds which element, and what they compute.

use std::fmt;

use strum::IntoStaticStr;

use super::{Opcode, Target};
use crate::Result;
use crate::base::error::refuse;
use crate::base::width::Width;

/// A design of matrix unit, which decides the layouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum MatrixUnit {
    Rdna3,
    Rdna4,
    Cdna3,
}

/// In the order of an instruction's sources. Its result is a sum too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    A,
    B,
    Sum,
}

impl Role {
    pub const ALL: [Role; 3] = [Role::A, Role::B, Role::Sum];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub width: Width,
    pub float: bool,
}

const F16: Element = Element { width: Width::B16, float: true };
const F32: Element = Element { width: Width::B32, float: true };
const F64: Element = Element { width: Width::B64, float: true };
const I8: Element = Element { width: Width::B8, float: false };
const I32: Element = Element { width: Width::B32, float: false };

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", if self.float { 'f' } else { 'i' }, self.width)
    }
}

/// How a matrix lies in a wave. A *line* is a row of A, or a column of B or of a sum, and an element's *depth* is its
/// place along its line. Lane `l` holds a part of line `l % lines`, as its *items*.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fragment {
    pub lines: u32,
    pub depth: u32,
    /// What each of the two bits of `l / lines` adds to the depth: a power of two, or 0 if the lanes that differ in it
    /// hold copies. An item's number fills the other bits of the depth.
    pub steps: [u32; 2],
    pub element: Element,
    /// The bytes from one item to the next.
    pub pitch: u32,
}

impl Fragment {
    /// How many items a lane has.
    pub fn length(&self) -> u32 {
        self.depth >> (self.steps[0] | self.steps[1]).count_ones()
    }

    pub fn dwords(&self) -> usize {
        (self.length() * self.pitch).div_ceil(4) as usize
    }

    /// The depth of an item in the first lanes.
    pub fn depth_of(&self, item: u32) -> u32 {
        let mut depths = (0..).filter(|depth| depth & (self.steps[0] | self.steps[1]) == 0);
        depths.nth(item as usize).expect("the range has no end")
    }

    /// The line and the depth of a lane's item.
    fn place(&self, lane: u32, item: u32) -> (u32, u32) {
        let group = lane / self.lines;
        (lane % self.lines, (group & 1) * self.steps[0] + (group >> 1) * self.steps[1] + self.depth_of(item))
    }

    /// The bits of an item, from a lane's dwords.
    pub fn item(&self, item: u32, dword: impl Fn(usize) -> u32) -> u64 {
        let byte = (item * self.pitch) as usize;
        let width = self.element.width;
        let high = if width == Width::B64 { dword(byte / 4 + 1) } else { 0 };
        (u64::from(dword(byte / 4)) | u64::from(high) << 32) >> (8 * (byte % 4)) & width.mask()
    }

    /// The dwords of a lane that has these items.
    pub fn pack(&self, items: impl IntoIterator<Item = u64>) -> Vec<u32> {
        let mut bytes: Vec<u8> =
            items.into_iter().flat_map(|bits| bits.to_le_bytes().into_iter().take(self.pitch as usize)).collect();
        bytes.resize(4 * self.dwords(), 0);
        bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
    }

    /// The bits of each dword that belong to no item.
    pub fn padding(&self) -> u32 {
        if self.pitch > self.element.width.bytes() { !self.element.width.mask() as u32 } else { 0 }
    }
}

/// One instruction on one unit at one wave size. It adds the product of A and B to a square sum.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Product {
    pub unit: MatrixUnit,
    pub lanes: u32,
    pub opcode: Opcode,
    /// The rows of A, and its columns.
    pub side: u32,
    pub depth: u32,
    pub factor: Element,
    pub sum: Element,
    /// The [`Fragment::steps`] of A and B, and of the sum.
    steps: [[u32; 2]; 2],
    /// How long it takes the unit.
    pub cycles: u32,
}

const fn row(
    (unit, lanes): (MatrixUnit, u32),
    opcode: Opcode,
    [side, depth]: [u32; 2],
    [factor, sum]: [Element; 2],
    steps: [[u32; 2]; 2],
    cycles: u32,
) -> Product {
    Product { unit, lanes, opcode, side, depth, factor, sum, steps, cycles }
}

/// The layouts are those of the RDNA4 manual (7.12.2) and the CDNA3 manual (7.1.4), and for RDNA3 those of AMD's matrix
/// instruction calculator, which also gives the cycles.
#[rustfmt::skip]
pub static PRODUCTS: [Product; 19] = {
    use MatrixUnit::*;
    use Opcode as O;
    [
        row((Rdna3, 32), O::V_WMMA_F32_16X16X16_F16, [16, 16], [F16, F32], [[0, 0], [1, 0]], 32),
        row((Rdna3, 32), O::V_WMMA_F16_16X16X16_F16, [16, 16], [F16, F16], [[0, 0], [1, 0]], 32),
        row((Rdna3, 32), O::V_WMMA_I32_16X16X16_IU8, [16, 16], [I8, I32], [[0, 0], [1, 0]], 32),
        row((Rdna3, 64), O::V_WMMA_F32_16X16X16_F16, [16, 16], [F16, F32], [[0, 0], [1, 2]], 32),
        row((Rdna3, 64), O::V_WMMA_F16_16X16X16_F16, [16, 16], [F16, F16], [[0, 0], [1, 2]], 32),
        row((Rdna3, 64), O::V_WMMA_I32_16X16X16_IU8, [16, 16], [I8, I32], [[0, 0], [1, 2]], 32),
        row((Rdna4, 32), O::V_WMMA_F32_16X16X16_F16, [16, 16], [F16, F32], [[4, 0], [8, 0]], 16),
        row((Rdna4, 32), O::V_WMMA_F16_16X16X16_F16, [16, 16], [F16, F16], [[4, 0], [8, 0]], 16),
        row((Rdna4, 32), O::V_WMMA_I32_16X16X16_IU8, [16, 16], [I8, I32], [[8, 0], [8, 0]], 8),
        row((Rdna4, 64), O::V_WMMA_F32_16X16X16_F16, [16, 16], [F16, F32], [[4, 8], [8, 4]], 16),
        row((Rdna4, 64), O::V_WMMA_F16_16X16X16_F16, [16, 16], [F16, F16], [[4, 8], [8, 4]], 16),
        row((Rdna4, 64), O::V_WMMA_I32_16X16X16_IU8, [16, 16], [I8, I32], [[8, 4], [8, 4]], 8),
        row((Cdna3, 64), O::V_MFMA_F32_16X16X16_F16, [16, 16], [F16, F32], [[4, 8], [4, 8]], 16),
        row((Cdna3, 64), O::V_MFMA_F32_32X32X8_F16, [32, 8], [F16, F32], [[4, 0], [4, 0]], 32),
        row((Cdna3, 64), O::V_MFMA_F32_16X16X4_F32, [16, 4], [F32, F32], [[1, 2], [4, 8]], 32),
        row((Cdna3, 64), O::V_MFMA_F32_32X32X2_F32, [32, 2], [F32, F32], [[1, 0], [4, 0]], 64),
        row((Cdna3, 64), O::V_MFMA_F64_16X16X4_F64, [16, 4], [F64, F64], [[1, 2], [1, 2]], 32),
        row((Cdna3, 64), O::V_MFMA_I32_16X16X32_I8, [16, 32], [I8, I32], [[8, 16], [4, 8]], 16),
        row((Cdna3, 64), O::V_MFMA_I32_32X32X16_I8, [32, 16], [I8, I32], [[8, 0], [4, 0]], 32),
    ]
};

/// What a matrix instruction's modifiers and the wave's mode say.
#[derive(Clone, Copy, Default)]
pub struct Arithmetic {
    /// Whether the integers of A, and those of B, have no sign.
    pub unsigned: [bool; 2],
    /// An integer sum saturates, as a signed number.
    pub saturate: bool,
    /// Denormal factors of 32 bits count as zero.
    pub flush: bool,
}

impl Product {
    pub fn fragment(&self, role: Role) -> Fragment {
        let (depth, element) = if role == Role::Sum { (self.side, self.sum) } else { (self.depth, self.factor) };
        // RDNA3 gives each sum a register of its own.
        let least = if (self.unit, role) == (MatrixUnit::Rdna3, Role::Sum) { 4 } else { 1 };
        let steps = self.steps[usize::from(role == Role::Sum)];
        Fragment { lines: self.side, depth, steps, element, pitch: element.width.bytes().max(least) }
    }

    /// Whether the bits of `neg` say which factors have signs. Otherwise integers always do.
    pub fn chooses_signs(&self) -> bool {
        self.opcode.info().neg != 0
    }

    /// How many times the instruction goes through CDNA's unit, by which its hazards are measured.
    pub fn passes(&self) -> u8 {
        (self.cycles / 4) as u8
    }

    /// The dwords of the result in each lane. `read` takes a source, a dword of it and a lane.
    ///
    /// The hardware does not say in which order it adds floats. Here each product is fused into the sum by rising
    /// depth, with 32 bits at least.
    pub fn multiply(&self, how: Arithmetic, read: impl Fn(Role, usize, usize) -> u32) -> Result<Vec<Vec<u32>>> {
        let gather = |role| self.gather(role, |dword, lane| read(role, dword, lane));
        let [a, b, sums] = [gather(Role::A)?, gather(Role::B)?, gather(Role::Sum)?];
        let fragment = self.fragment(Role::Sum);
        let element = |place: (u32, u32)| {
            let [column, row] = [place.0, place.1].map(|index| index as usize);
            self.dot(how, a[row].iter().copied().zip(b[column].iter().copied()), sums[column][row])
        };
        let items = |lane| (0..fragment.length()).map(move |item| fragment.place(lane, item));
        Ok((0..self.lanes).map(|lane| fragment.pack(items(lane).map(element))).collect())
    }

    /// The elements by line and depth.
    fn gather(&self, role: Role, read: impl Fn(usize, usize) -> u32) -> Result<Vec<Vec<u64>>> {
        let fragment = self.fragment(role);
        let mut lines = vec![vec![None; fragment.depth as usize]; fragment.lines as usize];
        for (lane, item) in (0..self.lanes).flat_map(|lane| (0..fragment.length()).map(move |item| (lane, item))) {
            let (line, depth) = fragment.place(lane, item);
            let bits = fragment.item(item, |at| read(at, lane as usize));
            if *lines[line as usize][depth as usize].get_or_insert(bits) != bits {
                refuse!("needs lanes {line} and {lane} to hold the same part of matrix {role:?}, and they differ");
            }
        }
        Ok(lines.into_iter().map(|line| line.into_iter().flatten().collect()).collect())
    }

    fn dot(&self, how: Arithmetic, factors: impl Iterator<Item = (u64, u64)>, sum: u64) -> u64 {
        let [factor, width] = [self.factor, self.sum].map(|element| element.width);
        if !self.sum.float {
            let number = |bits: u64, unsigned| if unsigned { bits as i64 } else { factor.signed(bits) };
            let products = factors.map(|(a, b)| number(a, how.unsigned[0]) * number(b, how.unsigned[1]));
            let exact = width.signed(sum) + products.sum::<i64>();
            return if how.saturate { exact.clamp(i32::MIN.into(), i32::MAX.into()) } else { exact } as u64
                & width.mask();
        }
        let flushed = |bits: u64| how.flush && factor == Width::B32 && f32::from_bits(bits as u32).is_subnormal();
        let number = |bits: u64| factor.to_f64(if flushed(bits) { bits & factor.sign_bit() } else { bits });
        width.float(factors.fold(width.to_f64(sum), |sum, (a, b)| match width {
            Width::B64 => libm::fma(number(a), number(b), sum),
            _ => libm::fmaf(number(a) as f32, number(b) as f32, sum as f32).into(),
        }))
    }
}

/// As an error lists it: `16x16x16 of f16 into f32`.
impl fmt::Display for Product {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { side, depth, factor, sum, .. } = self;
        write!(f, "{side}x{side}x{depth} of {factor}{} into {sum}", if self.chooses_signs() { " or u8" } else { "" })
    }
}

impl Target {
    pub fn products(&self) -> impl Iterator<Item = &'static Product> + Clone + use<> {
        let own = (self.matrix_unit, self.wave_size);
        PRODUCTS.iter().filter(move |product| (Some(product.unit), product.lanes) == own)
    }

    pub fn product(&self, opcode: Opcode) -> Option<&'static Product> {
        self.products().find(|product| product.opcode == opcode)
    }

    /// What an error says is available.
    pub fn matrix_choices(&self) -> String {
        if self.matrix_unit.is_some() {
            let products: Vec<_> = self.products().map(Product::to_string).collect();
            return format!("{} multiplies (MxNxK) {}", self.name, products.join(", "));
        }
        let others = Target::all().filter(|target| target.matrix_unit.is_some());
        let names: Vec<_> = others.map(|target| target.name).collect();
        format!("{} has no matrix instructions, and {} do", self.name, names.join(", "))
    }
}
