"""Random pure expressions whose results are fully specified."""

from collections.abc import Sequence

from .code import BOOL, FLOATS, INTEGERS, LONG, WORD, Code, Type, Value, float_bits

COMMON = ("iadd", "iadd", "isub", "imul", "and", "and", "or", "xor", "shl", "lshr", "ashr")
RARE = ("umulhi", "smulhi", "uadd_sat", "sadd_sat", "usub_sat", "ssub_sat", "umin", "umax", "smin", "smax")


def expression(code: Code, kind: Type, depth: int) -> Value:
    if kind.is_float and code.flushes:
        return code.small_float(kind)
    if depth <= 0 or code.chance(0.1):
        return code.pick(kind)
    if kind == BOOL:
        return boolean(code, depth - 1)
    return floating(code, kind, depth - 1) if kind.is_float else integer(code, kind, depth - 1)


def operand(code: Code, kind: Type, depth: int) -> Value:
    is_constant = code.chance(0.4) and not (kind.is_float and code.flushes)
    return code.constant(kind) if is_constant else expression(code, kind, depth)


def at_an_edge(code: Code, value: Value, others: Sequence[Value]) -> Value:
    """The value in some lanes, and in the rest a special one, or the same as another operand, or its opposite."""
    rng, kind = code.rng, value.type
    if kind == BOOL or kind.is_float and code.flushes:
        return value
    if (alike := [other for other in others if other.type == kind]) and code.chance(0.6):
        edge = rng.choice(alike)
        if code.chance(0.5):
            edge = code.op("fneg" if kind.is_float else "not", edge)
    elif kind.is_float:
        edge = Value(hex(float_bits(float(rng.choice(("nan", "nan", "nan", "0", "-0", "inf"))), kind.width)), kind)
    else:
        edge = code.constant(kind)
    return code.select(some_lanes(code), value, edge)


def some_lanes(code: Code) -> Value:
    """A condition that lanes often disagree on, as few comparisons of random values are."""
    return code.test("ine", code.op("and", code.pick(WORD), code.rng.randrange(1, 8)), 0)


def comparison(code: Code, kind: Type, depth: int) -> Value:
    x, y = expression(code, kind, depth), operand(code, kind, depth)
    if code.chance(0.4 if kind.is_float else 0.15):
        x = at_an_edge(code, x, [y])
    names = ("feq", "flt", "fle", "flg", "ford") if kind.is_float else ("ieq", "ine", "ult", "ule", "slt", "sle")
    return code.test(code.rng.choice(names), *((x, y) if code.chance(0.5) else (y, x)))


def boolean(code: Code, depth: int) -> Value:
    rng = code.rng
    match rng.choices(("integer", "float", "logic", "not", "select", "bit", "carry"), (8, 3, 3, 1, 1, 2, 1))[0]:
        case "integer":
            return comparison(code, Type(rng.choice(INTEGERS)), depth)
        case "float":
            return comparison(code, Type(rng.choice(FLOATS), True), depth)
        case "logic":
            name = rng.choice(("and", "or", "and", "or", "xor", "ieq", "ine"))
            return code.op(name, expression(code, BOOL, depth), expression(code, BOOL, depth))
        case "not":
            return code.op("not", expression(code, BOOL, depth))
        case "select":
            return code.select(expression(code, BOOL, depth), operand(code, BOOL, depth), operand(code, BOOL, depth))
        case "bit":
            return code.resize(expression(code, Type(rng.choice(INTEGERS)), depth), 1)
    name, words = rng.choice(("carry", "addc_carry", "subb_borrow")), [operand(code, WORD, depth) for _ in range(2)]
    return code.emit(name, BOOL, *words, *([] if name == "carry" else [expression(code, BOOL, depth)]))


def integer(code: Code, kind: Type, depth: int) -> Value:
    rng, width = code.rng, kind.width
    forms = ("common", "rare", "unary", "select", "resize", "divide", "funnel", "halves", "promise", "float", "idiom")
    form = rng.choices(forms, (14, 3, 2, 3, 4, 0.7, 1, 2, 2, 1.5, 3))[0]
    match form:
        case "resize":
            source = expression(code, Type(rng.choice((1, *INTEGERS))), depth)
            return code.resize(source, width, rng.choice(("zext", "sext")))
        case "halves" if kind == LONG:
            return code.emit("pack", LONG, operand(code, WORD, depth), operand(code, WORD, depth))
        case "halves" if kind == WORD and code.chance(0.7):
            return code.emit(rng.choice(("lo", "hi")), WORD, expression(code, LONG, depth))
        case "halves" if kind == WORD:
            words = [operand(code, WORD, depth) for _ in range(2)]
            return code.emit(rng.choice(("addc", "subb")), WORD, *words, expression(code, BOOL, depth))
        case "float":
            return from_float(code, kind, depth)
    x = expression(code, kind, depth)
    match form:
        case "unary":
            return code.op(rng.choice(("not", "not", "iabs", "popcount", "clz", "ctz", "brev")), x)
        case "select":
            return code.select(expression(code, BOOL, depth), x, operand(code, kind, depth))
        case "divide":
            return divide(code, rng.choice(("udiv", "sdiv", "urem", "srem")), x, operand(code, kind, depth))
        case "funnel":
            return code.op("fshr", x, rng.choice((x, operand(code, kind, depth))), operand(code, kind, depth))
        case "promise":
            return without_wrapping(code, x, operand(code, kind, depth))
        case "idiom":
            return idiom(code, x, operand(code, kind, depth))
    y = operand(code, kind, depth)
    first, second = (y, x) if code.chance(0.2) else (x, y)
    return code.op(rng.choice(RARE if form == "rare" else COMMON), first, second)


def divide(code: Code, name: str, x: Value, divisor: Value) -> Value:
    """By 7 in place of 0 or -1."""
    is_safe = code.test("ult", Value("1", x.type), code.op("iadd", divisor, 1, guard=True), guard=True)
    return code.op(name, x, code.select(is_safe, divisor, 7, guard=True))


def without_wrapping(code: Code, x: Value, y: Value) -> Value:
    name, promise = code.rng.choice(("iadd", "isub", "imul", "shl")), code.rng.choice(("nsw", "nuw"))
    shift = x.width // 2 if name in ("imul", "shl") else 1
    x, y = (code.op("ashr" if promise == "nsw" else "lshr", value, shift, guard=True) for value in (x, y))
    if name == "shl":
        y = code.op("and", y, shift - 1, guard=True)
    if (name, promise) == ("isub", "nuw"):
        x = code.op("umax", x, y, guard=True)
    return code.emit(f"{name}.{x.width}.{promise}", x.type, x, y, guard=True)


def idiom(code: Code, x: Value, y: Value) -> Value:
    """Shapes in which a value occurs twice, as rules look for them and chance seldom makes them."""
    rng, op, count = code.rng, code.op, code.rng.randrange(x.width)
    match rng.randrange(7):
        case 0:
            low = op("lshr", rng.choice((x, y)), x.width - count + rng.choice((0, 0, 0, 1)))
            return op(rng.choice(("or", "xor", "iadd")), op("shl", x, count), low)
        case 1:
            mask = operand(code, x.type, 0)
            return op(rng.choice(("or", "xor", "iadd")), op("and", x, mask), op("and", y, op("not", mask)))
        case 2:
            return op("and", op(rng.choice(("lshr", "ashr")), x, count), (1 << rng.randrange(x.width)) - 1)
        case 3:
            return op(rng.choice(("lshr", "ashr")), op("shl", x, count), rng.randrange(x.width))
        case 4:
            chosen = rng.sample((x, y, rng.choice((x, code.constant(x.type)))), 2)
            return code.select(code.test(rng.choice(("ult", "slt", "ule", "sle", "ieq")), x, y), chosen[0], chosen[1])
        case 5:
            total = op("iadd", x, y)
            return op("iadd", rng.choice((total, code.pick(x.type))), code.resize(code.test("ult", total, x), x.width))
    names = rng.choice((COMMON, ("and", "or", "xor"), ("umin", "umax", "smin", "smax")))
    return op(rng.choice(names), op(rng.choice(names), x, y), rng.choice((x, y, code.constant(x.type))))


def from_float(code: Code, kind: Type, depth: int) -> Value:
    x = expression(code, Type(code.rng.choice(FLOATS), True), depth)
    if code.chance(0.3):
        return code.resize(code.bits(x), kind.width)
    if code.chance(0.15):
        return code.resize(code.emit(f"frexp_exp.{x.width}", WORD, x), kind.width, "sext")
    return to_integer(code, code.rng.choice(("ftos", "ftou")), kind, x)


def to_integer(code: Code, name: str, kind: Type, x: Value) -> Value:
    """Only a conversion to a word saturates, so the others take a float that is in range."""
    if kind != WORD:
        bound = min(2.0 ** (kind.width - 1) * 0.9, 60000.0 if x.width == 16 else 1e30)
        x = code.op("fmax", x, repr(-bound if name == "ftos" else 0.0), guard=True)
        x = code.op("fmin", x, repr(bound), guard=True)
    return code.emit(f"{name}.{kind.width}.{x.width}", kind, x, guard=kind != WORD)


def floating(code: Code, kind: Type, depth: int) -> Value:
    rng, width = code.rng, kind.width
    forms = ("binary", "sign", "unary", "fma", "select", "clamp", "slow", "ldexp", "integer", "convert", "bits")
    form = rng.choices(forms, (8, 4, 2, 3, 2, 2, 0.6, 0.5, 2, 2, 1))[0]
    match form:
        case "integer":
            source = expression(code, Type(rng.choice(INTEGERS)), depth)
            return code.emit(f"{rng.choice(('stof', 'utof'))}.{width}.{source.width}", kind, source)
        case "convert":
            other = rng.choice([other for other in FLOATS if other != width])
            return code.emit(f"fconvert.{width}.{other}", kind, expression(code, Type(other, True), depth))
        case "bits":
            source = expression(code, Type(width), depth)
            return Value(source.text, kind, source.uniform)
    x = expression(code, kind, max(depth, form == "sign" and code.chance(0.5)))
    if code.chance(0.2):
        x = at_an_edge(code, x, [])
    match form:
        case "sign":
            return code.op(rng.choice(("fneg", "fneg", "fabs")), x)
        case "unary":
            return code.op(rng.choice(("ffloor", "fceil", "ftrunc", "frint", "ffract", "frexp_mant")), x)
        case "fma":
            return code.op("fma", x, operand(code, kind, depth), operand(code, kind, depth))
        case "select":
            y = operand(code, kind, depth)
            condition = (
                code.test(rng.choice(("flt", "fle")), x, y) if code.chance(0.4) else expression(code, BOOL, depth)
            )
            return code.select(condition, x, y) if code.chance(0.5) else code.select(condition, y, x)
        case "clamp":
            bounds = ("0.0", "1.0") if code.chance(0.6) else (code.constant(kind).text, code.constant(kind).text)
            for name, bound in rng.sample(list(zip(("fmax", "fmin"), bounds)), 2):
                x = code.op(name, x, bound)
            return x
        case "slow":
            return code.op("fsqrt", x) if code.chance(0.4) else code.op("fdiv", operand(code, kind, depth), x)
        case "ldexp":
            return code.op("ldexp", x, operand(code, WORD, depth))
    y = operand(code, kind, depth)
    if code.chance(0.3):
        x = at_an_edge(code, x, [y])
    first, second = (y, x) if code.chance(0.3) else (x, y)
    return code.op(rng.choice(("fadd", "fadd", "fsub", "fmul", "fmul", "fmin", "fmax")), first, second)
