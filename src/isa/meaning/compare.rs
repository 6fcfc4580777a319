//! Comparisons on both units, whose meanings are read from their names.

use std::sync::LazyLock;

use super::{Bits, Domain, Float, Opcode, Primitive};

/// As the names of instructions have them: `F` never holds, `Lg` is less or greater, and `O` is ordered.
#[derive(Clone, Copy, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
enum Relation {
    F,
    Lt,
    Eq,
    Le,
    Gt,
    Lg,
    Ge,
    O,
    Class,
}

#[derive(Clone, Copy)]
struct Comparison {
    relation: Relation,
    negated: bool,
    less: Primitive,
}

static COMPARISONS: LazyLock<Vec<Option<Comparison>>> = LazyLock::new(|| Opcode::all().map(comparison).collect());

fn comparison(opcode: Opcode) -> Option<Comparison> {
    let mut words = opcode.name().split('_').skip(1);
    words.next().filter(|word| word.starts_with("cmp"))?;
    let (negated, name) = match words.next()? {
        "t" => (true, "f"),
        "u" => (true, "o"),
        "ne" => (true, "eq"),
        name => name.strip_prefix('n').map_or((false, name), |name| (true, name)),
    };
    let relation = name.parse().ok()?;
    let less = match words.next()?.as_bytes()[0] {
        b'f' => Primitive::Flt,
        b'i' => Primitive::Slt,
        _ => Primitive::Ult,
    };
    Some(Comparison { relation, negated, less })
}

pub(super) fn is_class_test(opcode: Opcode) -> bool {
    matches!(COMPARISONS[opcode.index()], Some(Comparison { relation: Relation::Class, .. }))
}

pub(super) fn compute<'d, D: Domain>(opcode: Opcode, a: Bits<'d, D>, b: Bits<'d, D>) -> Option<Bits<'d, D>> {
    let Comparison { relation, negated, less } = COMPARISONS[opcode.index()]?;
    let float = less == Primitive::Flt;
    let equal = if float { Primitive::Feq } else { Primitive::Eq };
    let holds = match relation {
        Relation::F => a.constant(1, 0),
        Relation::Lt => a.test(less, b),
        Relation::Gt => b.test(less, a),
        Relation::Eq => a.test(equal, b),
        Relation::Le if float => a.test(less, b) | a.test(equal, b),
        Relation::Ge if float => b.test(less, a) | a.test(equal, b),
        Relation::Lg if float => a.test(less, b) | b.test(less, a),
        Relation::Le => !b.test(less, a),
        Relation::Ge => !a.test(less, b),
        Relation::Lg => !a.eq(b),
        Relation::O => a.test(equal, a) & b.test(equal, b),
        Relation::Class => (b >> class(a)).resize(1),
    };
    Some(if negated { !holds } else { holds })
}

/// 0 for a signalling NaN, 1 for a quiet one, and 2 to 9 from -∞ over the normals, denormals and zeros to +∞.
pub fn class<D: Domain>(x: Bits<D>) -> Bits<D> {
    let float = Float(x.width);
    let magnitude = x.fabs();
    let below = |bound: u64| magnitude.less(bound, false).resize(32);
    let from_infinity = below(float.infinity()) + below(1 << float.fraction_bits()) + below(1);
    let number = x.negative().select(from_infinity + 2, x.constant(32, 9) - from_infinity);
    magnitude.less(float.infinity() + 1, false).select(number, below(float.infinity() | float.quiet_bit()) ^ 1)
}
