//! Floats in scalar registers are computed as those in vector registers are.

use std::sync::LazyLock;

use super::{Opcode, Unit};

static TWINS: LazyLock<Vec<Opcode>> = LazyLock::new(|| Opcode::all().map(|it| twin(it).unwrap_or(it)).collect());

fn twin(opcode: Opcode) -> Option<Opcode> {
    let (name, info) = (opcode.name(), opcode.info());
    let floats = info.results.iter().chain(&info.sources).any(|kind| kind.data.is_float());
    let operation = name.strip_prefix(if info.unit == Unit::Salu { "s_" } else { "v_s_" }).filter(|_| floats)?;
    Opcode::by_name(&format!("v_{}", operation.replace("cvt_hi", "cvt")))
}

/// The vector instruction that computes the same, or else the instruction itself.
pub(super) fn in_vector_unit(opcode: Opcode) -> Opcode {
    TWINS[opcode.index()]
}
