//! The passes after register allocation: peepholes, VOPD, waits, hazards, hints, and the encoding.

mod assemble;
mod branches;
mod flow;
mod footprint;
mod hazards;
mod hints;
mod parameters;
mod peephole;
mod prologue;
mod registers;
mod schedule;
mod stages;
#[cfg(test)]
pub mod testing;
#[cfg(test)]
mod tests;
mod traps;
mod validate;
mod vopd;
mod waits;

use crate::Result;
use crate::base::passes::{Pass, PassInfo, PassManager};
use crate::codegen::machine::Physical;
use crate::isa::Target;

type Run = fn(&mut Physical, &Target);

const PASSES: [Pass<Run>; 14] = [
    Pass::from_level(0, "shrink", "Gives each instruction its shortest form", peephole::shrink_all),
    Pass::from_level(0, "fold-branches", "Removes needless branches", branches::fold),
    Pass::from_level(0, "scalar-peephole", "Removes needless scalar instructions", peephole::simplify_scalars),
    Pass::from_level(0, "vopd", "Joins vector instructions for dual issue", vopd::form),
    Pass::from_level(0, "post-schedule", "Fills the stalls that allocation left", schedule::schedule),
    Pass::required("stage-ends", "Starts and ends a stage that draws", stages::surround),
    Pass::required("prologue", "Sets up scratch memory", prologue::insert),
    Pass::required("traps", "Makes traps stop a privileged wave", traps::reinforce),
    Pass::required("waits", "Inserts waits for memory", waits::insert),
    Pass::required(
        "parameter-waits",
        "Lets loads of parameters wait for what uses their registers",
        parameters::set_waits,
    ),
    Pass::required("hazards", "Keeps apart the instructions that an erratum affects", hazards::remedy),
    Pass::from_level(0, "clauses", "Marks neighbouring loads as a clause", hints::insert_clauses),
    Pass::from_level(0, "delay-alu", "Inserts `s_delay_alu`", hints::insert_delays),
    Pass::from_level(0, "release-vgprs", "Frees a wave's VGPRs before its stores end", hints::release_vgprs),
];

pub fn passes() -> impl Iterator<Item = PassInfo> {
    PASSES.iter().map(|pass| pass.info)
}

/// Finishes a kernel, in time that is linear in its length. Every instruction is checked as it is encoded.
pub fn finish(mut code: Physical, target: &Target, manager: &mut PassManager) -> Result<Physical> {
    for pass in &PASSES {
        manager.run(pass, &mut code, |code| code.text(target), |run, code| run(code, target));
    }
    assemble::assemble(&mut code, target)?;
    Ok(code)
}
