//! Whatever bytes it is given, the emulator answers or refuses.

use super::*;
use crate::base::random::Random;
use crate::isa::decode;

#[test]
fn a_damaged_code_object_is_refused_or_runs() {
    let Some(bench) = Bench::new() else { return };
    let whole = bench.link("", "global_buffer");
    let mut random = Random::new(1);
    assert!(run(&whole, 32, "").is_ok());
    let cut = (0..whole.len()).step_by(97).filter(|&length| run(&whole[..length], 32, "").is_ok());
    assert_eq!(cut.count(), 0);
    let refused = (0..1500).filter(|_| {
        let mut bytes = whole.clone();
        for _ in 0..3 {
            let at = random.index(bytes.len());
            bytes[at] = [0, 0xff, bytes[at] ^ 1 << random.index(8)][random.index(3)];
        }
        run(&bytes, 32, "").is_err()
    });
    assert!((100..1400).contains(&refused.count()));
}

#[test]
fn any_instruction_runs_or_faults() {
    let Some(bench) = Bench::new() else { return };
    let placeholder = 0xbf80_0007u32.to_le_bytes().repeat(4);
    let whole = bench.link(&format!("{DESCRIPTOR}; .fill 4, 4, 0xbf800007"), "global_buffer");
    let mut random = Random::new(2);
    let at = whole.windows(16).position(|window| window == placeholder).unwrap();
    let mut ran = 0;
    for _ in 0..150_000 {
        // Few bits are set among the operands, so that they name declared registers.
        let operands =
            (0..3).fold(u128::MAX, |bits, _| bits & (u128::from(random.bits()) << 64 | u128::from(random.bits())));
        let words = (operands | u128::from(random.bits() as u32 & 0xffff_0000)).to_le_bytes();
        if let Ok((issue, length)) = decode(&words, &Target::GFX1100)
            && (!issue.inst.opcode.info().unit.is_valu() || random.index(16) == 0)
            && issue.inst.opcode.info().unit != crate::isa::Unit::Branch
            && (issue.inst.opcode.info().unit.is_memory() || random.index(8) == 0)
        {
            let mut bytes = whole.clone();
            bytes[at..at + length].copy_from_slice(&words[..length]);
            ran += usize::from(run(&bytes, 32, "").is_ok());
        }
    }
    assert!(ran > 300, "only {ran} instructions ran");
}
