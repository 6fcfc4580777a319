//! The encoding in SMT-LIB's bit vectors, `QF_BV`.

use super::{Script, floats, rounds};
use crate::base::collections::Set;
use crate::ir::OpName;
use crate::isa::meaning::{Operation, Primitive};
use crate::prover::formula::{Function, Kind, Term};

pub fn write(script: &mut Script, goal: Term) {
    let formula = goal.domain;
    let has_floats = script.nodes.iter().any(|&node| formula.calls(node, rounds));
    script.declarations += if has_floats { "(set-logic QF_BVFP)\n" } else { "(set-logic QF_BV)\n" };
    for node in script.nodes.clone() {
        let name = script.name(node);
        let width = formula.width(node);
        let sort = format!("(_ BitVec {width})");
        match formula.kind(node) {
            Kind::Variable => script.declare(&name, &sort),
            Kind::Constant(bits) => script.bind(&name, &number(width, bits)),
            Kind::Apply(function, operands) => {
                let operands = operands.map(|operand| (script.name(operand), formula.width(operand)));
                if rounds(function) {
                    script.declare(&name, &sort);
                    script.assert(floats::relation(function, &name, width, operands));
                } else {
                    script.bind(&name, &applied(function, width, operands));
                }
            }
        }
    }
    // The solver substitutes an equation only if it is asserted on its own.
    let mut waiting = vec![goal.value];
    let mut seen = Set::default();
    while let Some(node) = waiting.pop() {
        match formula.operands(node, Primitive::And) {
            _ if !seen.insert(node) => {}
            Some([x, y, _]) => waiting.extend([y.value, x.value]),
            None => script.assert(format!("(= {} #b1)", script.name(node))),
        }
    }
}

pub fn number(width: u8, bits: u64) -> String {
    format!("(_ bv{bits} {width})")
}

fn resized(x: &str, from: u8, to: u8) -> String {
    if to < from { format!("((_ extract {} 0) {x})", to - 1) } else { format!("((_ zero_extend {}) {x})", to - from) }
}

fn applied(function: Function, width: u8, [(x, from), (y, second), (z, _)]: [(String, u8); 3]) -> String {
    use Primitive::*;
    let binary = |name: &str| format!("({name} {x} {y})");
    let test = |name| format!("(ite {} #b1 #b0)", binary(name));
    let shift = |name| {
        let bits = from.ilog2() as u8;
        format!("({name} {x} {})", resized(&resized(&y, second, bits), bits, from))
    };
    let primitive = match function {
        Function::Primitive(Operation { primitive, .. }) => primitive,
        Function::Op(op) => {
            let high = |extend| {
                let [x, y] = [&x, &y].map(|factor| format!("((_ {extend} {width}) {factor})"));
                format!("((_ extract {} {width}) (bvmul {x} {y}))", 2 * width - 1)
            };
            let divided = |name| format!("(ite (= {y} {0}) {0} {1})", number(width, 0), binary(name));
            return match op.name {
                OpName::Umulhi => high("zero_extend"),
                OpName::Smulhi => high("sign_extend"),
                OpName::Udiv => divided("bvudiv"),
                _ => divided("bvurem"),
            };
        }
    };
    match primitive {
        Add => binary("bvadd"),
        Sub => binary("bvsub"),
        Mul => binary("bvmul"),
        And => binary("bvand"),
        Or => binary("bvor"),
        Xor => binary("bvxor"),
        Shl => shift("bvshl"),
        Lshr => shift("bvlshr"),
        Ashr => shift("bvashr"),
        Eq => test("="),
        Ult => test("bvult"),
        Slt => test("bvslt"),
        Select => format!("(ite (= {z} #b1) {x} {y})"),
        Resize => resized(&x, from, width),
        SignExtend => format!("((_ sign_extend {}) {x})", width - from),
        High => format!("((_ extract {} {width}) {x})", from - 1),
        Join => format!("(concat {y} {x})"),
        _ => unreachable!("{primitive:?} is expanded or abstracted"),
    }
}
