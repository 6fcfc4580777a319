//! The encoder, the decoder and the printer against each other, and against `llvm-mc`.

use std::fmt::Write;
use std::process::Command;

use super::*;
use crate::base::random::Random;
use crate::testing::tool;

const TARGET: &Target = &Target::GFX1100;

/// Seeded random instructions, most of them illegal.
struct Generator(Random, Target);

impl Generator {
    fn below(&mut self, limit: u32) -> u32 {
        self.0.below(limit.into()) as u32
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn constant(&mut self, kind: Kind) -> u64 {
        const EDGES: [u64; 12] =
            [0, 1, 64, 65, !0, !15, !16, 0xffff, 0x3c00, 0x3f80_0000, 0x3ff0 << 48, 0x3fc4_5f30_6dc9_c882];
        let bits = match self.below(4) {
            0 => kind.literal_value(self.below(u32::MAX)),
            1 => kind.literal_value(self.pick(&EDGES) as u32),
            2 => kind.inline_value(kind::FIRST_FLOAT_CODE + self.below(9)).unwrap(),
            _ => self.pick(&EDGES),
        };
        bits & (u64::MAX >> 64u32.saturating_sub(kind.bits()))
    }

    fn operand(&mut self, kind: Kind) -> Operand {
        let count = kind.dwords_on(&self.1);
        match (kind.fixed, self.below(12)) {
            (Some(special), _) => Operand::Special(special),
            (_, 0) => Operand::Null,
            (_, 1..=4) if kind.files == Files::VGPR | Files::ABSENT && kind.data == Data::I32 && count == 1 => {
                Operand::Null
            }
            (_, 9..) if self.1.agprs > 0 && kind.files.intersects(Files::VGPR | Files::AGPR) && self.one_in(2) => {
                Operand::Agpr { first: self.below(256) as u16, count }
            }
            (_, 1)
                if kind.files.contains(Files::SGPR)
                    && !kind.files.contains(Files::ABSENT)
                    && kind.data != Data::Mask =>
            {
                Operand::Special(self.pick(&[Special::Vcc, Special::M0]))
            }
            (_, 2..=4) if kind.files.intersects(Files::INLINE | Files::LITERAL) => {
                Operand::Constant(self.constant(kind))
            }
            _ if kind.files == Files::LITERAL => Operand::Constant(self.constant(kind)),
            (_, 2..=8) if kind.data == Data::Mask => Operand::Special(Special::Vcc),
            (_, 6..) if kind.files.contains(Files::VGPR) => Operand::Vgpr { first: self.below(200) as u16, count },
            _ if !kind.files.contains(Files::SGPR) => Operand::Vgpr { first: self.below(256) as u16, count },
            _ => Operand::Sgpr { first: (self.below(106) & !(u32::from(count).min(4) - 1)) as u16, count },
        }
    }

    fn modifiers(&mut self, opcode: Opcode) -> Modifiers {
        let info = opcode.info();
        let offsets = self.1.offsets(opcode);
        let mut it = Modifiers::plain(opcode);
        let inside = offsets.start() + self.below((offsets.end() - offsets.start() + 1) as u32) as i32;
        it.offset = self.pick(&[0, *offsets.start(), *offsets.end(), inside, inside]);
        if info.unit == Unit::Image {
            let dimension = match self.1.names_dimensions() {
                true => Dimension::from_repr(self.below(8) as u8).unwrap(),
                false => self.pick(&[Dimension::Line, Dimension::Lines]),
            };
            let channels = 1 + self.below(15) as u8;
            let unnormalized = self.one_in(2);
            let halves = self.one_in(4);
            it.image = ImageModifiers { dimension, channels, unnormalized, halves, half_address: self.one_in(4) };
        }
        if info.unit == Unit::Export {
            it.offset = self.pick(&Vec::from_iter(ExportTarget::all())).code();
            it.export = ExportModifiers { done: self.one_in(2), valid: self.one_in(2), compressed: self.one_in(2) };
        } else if opcode == Opcode::V_INTERP_MOV_F32 {
            it.offset1 = self.below(3) as u8;
            return it;
        } else if info.traits.intersects(Traits::ATTRIBUTE | Traits::INTERPOLATES) {
            it.wait = self.below(32) as u8;
        }
        if self.one_in(3) {
            return it;
        }
        let op_sel = self.1.op_sel(opcode);
        let scopes = self.1.features.contains(Features::SCOPES);
        let mut some = |allowed: u8| if self.one_in(2) { self.below(256) as u8 & allowed } else { 0 };
        let when = |condition: bool| if condition { u8::MAX } else { 0 };
        (it.neg, it.abs, it.op_sel) = (some(info.neg), some(info.abs), some(op_sel));
        it.op_sel_hi ^= some(info.op_sel & when(info.packed));
        it.neg_hi = some(info.neg_hi);
        if opcode.chooses_formats() {
            it.matrix = MatrixModifiers { cbsz: some(7), abid: 0, blgp: some(7) };
        } else if info.is_matrix() && info.op_sel == 0 {
            it.matrix = MatrixModifiers { cbsz: some(3), abid: some(15), blgp: some(7) };
        }
        (it.clamp, it.omod) = (some(1 & when(info.clamp != Clamp::None)) != 0, some(3 & when(info.omod)));
        it.offset1 = some(when(info.access.is_some_and(|access| access.offset_unit.is_some())));
        let cached = 1 & when(info.unit.is_memory() && info.unit != Unit::Lds);
        if scopes {
            (it.scope, it.temporal) = (some(3 * cached), some(7 * cached));
        } else {
            (it.glc, it.slc, it.dlc) = (some(cached) != 0, some(cached) != 0, some(cached) != 0);
        }
        it.format = some(0x7f & when(info.traits.contains(Traits::TYPED)));
        it.indexed = some(1 & when(info.unit == Unit::Buffer)) != 0;
        let fetch_inactive = self.one_in(2);
        let bound_control = self.one_in(2);
        let control = self.below(0x170) as u16;
        let row_mask = self.below(16) as u8;
        let bank_mask = self.below(16) as u8;
        it.dpp = match self.below(6) {
            0 if info.dpp => Some(Dpp::Eights { lanes: self.below(1 << 24), fetch_inactive }),
            1 | 2 if info.dpp => Some(Dpp::Rows { control, row_mask, bank_mask, bound_control, fetch_inactive }),
            3 if self.1.takes_wide_dpp(opcode) => Some(Dpp::Rows {
                control: 0x150 | control & 15,
                row_mask,
                bank_mask,
                bound_control,
                fetch_inactive: false,
            }),
            _ => None,
        };
        if it.dpp.is_none() && self.1.takes_sdwa(opcode) && self.one_in(2) {
            let [first, second, result] = [(); 3].map(|()| Part::from_repr(self.below(9).min(6) as u8).unwrap());
            let signed = self.below(4) as u8 & !info.neg;
            let rest = Rest::from_repr(self.below(3) as u8).unwrap();
            it.sdwa = Some(match (info.sources.len(), info.results.first().map(|kind| kind.data)) {
                (1, _) => Sdwa { sources: [first, Part::Dword], signed: signed & 1, result, rest },
                (_, None | Some(Data::Mask)) => Sdwa { sources: [first, second], signed, ..Sdwa::default() },
                _ => Sdwa { sources: [first, second], signed, result, rest },
            });
        }
        it
    }

    /// In the form that the decoder gives.
    fn inst(&mut self, opcode: Opcode) -> Inst {
        let info = opcode.info();
        let results = info.results.iter().map(|_| Operand::Null);
        let sources = info.sources.iter().map(|_| Operand::Null);
        let mut inst = Inst { modifiers: self.modifiers(opcode), ..Inst::new(opcode, results, sources) };
        for index in 0..inst.results.len() {
            let kind = inst.result_kind(index);
            inst.results[index] = self.operand(Kind { files: kind.files - Files::INLINE, ..kind });
        }
        let whole = self.one_in(2);
        for index in (0..inst.sources.len()).rev() {
            let mut kind = inst.source_kind(index);
            kind.dwords += u8::from(inst.modifiers.indexed && kind.files.contains(Files::ABSENT) && self.one_in(2));
            let skipped = info.unit == Unit::Image && kind.files.contains(Files::ABSENT) && (whole || kind.dwords == 0);
            inst.sources[index] = if skipped { Operand::Null } else { self.operand(kind) };
            // The assembler takes a shift count of 16 bits here, and finishing cuts one down to size.
            if let (Opcode::V_ALIGNBIT_B32 | Opcode::V_ALIGNBYTE_B32, 2, Operand::Constant(bits)) =
                (opcode, index, &mut inst.sources[index])
            {
                *bits &= 31;
            }
            if let (Some(sdwa), Operand::Constant(_)) = (&mut inst.modifiers.sdwa, inst.sources[index]) {
                sdwa.signed &= !(1 << index);
            }
            // The assembler has no syntax for these, and finishing folds them into the literal.
            if kind.data == Data::F64 && inst.literal_of(index).is_some() {
                inst.modifiers.neg &= !(1 << index);
                inst.modifiers.abs &= !(1 << index);
            }
        }
        match (info.tied.map(|tied| &mut inst.sources[tied]), inst.results.first_mut()) {
            (Some(Operand::Vgpr { first, .. }), Some(Operand::Vgpr { first: result, .. })) => *first = *result,
            (Some(source), Some(result)) if *result != Operand::Null || !info.unit.is_memory() => *source = *result,
            _ => {}
        }
        if matches!(opcode, Opcode::V_SWAP_B32 | Opcode::V_SWAP_B16) || opcode.swaps_lanes() {
            inst.results[1] = inst.sources[0];
        }
        if inst.is_atomic() {
            inst.modifiers.glc = false;
            // The assembler drops the one, and takes the other for a load's.
            inst.modifiers.dlc &= self.1.generation != Generation::Gfx10;
            inst.modifiers.temporal *= u8::from(inst.modifiers.scope != 3);
            inst.results.retain(|result| *result != Operand::Null);
        }
        inst.modifiers.op_sel |= inst.tied_half();
        if is_legal(&inst, &self.1) { inst.spread(&self.1).into_owned() } else { inst }
    }

    fn half(&mut self, opcode: Opcode) -> Inst {
        let target = &self.1.clone();
        let plain = std::iter::repeat_with(|| Inst { modifiers: Modifiers::default(), ..self.inst(opcode) });
        plain.take(10_000).find(|inst| is_legal(inst, target) && fits_vopd(inst, true, target)).unwrap()
    }

    fn legal(&mut self, opcode: Opcode) -> Inst {
        let target = self.1.clone();
        // The assembler lacks some atomics on AGPRs.
        let known = |inst: &Inst| !inst.is_atomic() || !matches!(inst.result(), Some(Operand::Agpr { .. }));
        let found = (0..10_000).map(|_| self.inst(opcode)).find(|inst| is_legal(inst, &target) && known(inst));
        found.unwrap_or_else(|| panic!("{opcode} has no legal form on {}", target.name))
    }
}

/// Each generation, and those whose matrices depend on it with their other wave size.
pub(super) fn targets() -> impl Iterator<Item = Target> {
    Target::generations().chain([TARGET, &Target::GFX1201].into_iter().filter_map(|it| it.with_waves_of(64)))
}

/// Forms of every instruction, and of every pair of instructions that can issue together.
pub(super) fn samples(target: &Target) -> Vec<Issue> {
    let mut generator = Generator(Random::new(1), target.clone());
    let opcodes = Opcode::all().filter(|&opcode| target.has(opcode));
    let mut issues: Vec<Issue> = opcodes.clone().flat_map(|it| [it; 24]).map(|it| generator.legal(it).into()).collect();
    let halves: Vec<_> = opcodes.filter_map(|opcode| Some((opcode, target.leads_vopd(opcode)?))).collect();
    for (first, second) in halves.iter().filter(|row| row.1).flat_map(|a| halves.iter().map(move |b| (a.0, b.0))) {
        let candidates = std::iter::repeat_with(|| (generator.half(first), generator.half(second))).take(1000);
        let pairs = candidates.filter(|(first, second)| can_dual_issue(first, second, target));
        let before = issues.len();
        issues.extend(pairs.take(3).map(|(inst, partner)| Issue { inst, partner: Some(Box::new(partner)) }));
        assert!(issues.len() > before, "{first} and {second} never pair");
    }
    issues
}

fn bytes(issue: &Issue, target: &Target) -> Vec<u8> {
    let mut words = Vec::new();
    encode(issue, target, &mut words).unwrap();
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

#[test]
fn decoding_undoes_encoding() {
    for target in &targets().collect::<Vec<_>>() {
        for issue in samples(target) {
            let bytes = bytes(&issue, target);
            assert_eq!(
                decode(&bytes, target),
                Ok((issue.clone(), bytes.len())),
                "{}: {}",
                target.name,
                issue.text(target)
            );
            assert!(decode(&bytes[..bytes.len() - 1], target).is_err());
        }
    }
}

#[test]
fn llvm_assembles_our_text_to_our_bytes() {
    let Some(assembler) = tool("llvm-mc") else { return };
    let mut differences = String::new();
    for target in &targets().collect::<Vec<_>>() {
        let issues = samples(target);
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines: Vec<_> = issues.iter().map(|issue| issue.text(target).to_string()).collect();
        std::fs::write(&file, lines.join("\n")).unwrap();
        let machine = [format!("-mcpu={}", target.name), format!("-mattr=+wavefrontsize{}", target.wave_size)];
        let arguments = ["-triple=amdgcn", "-show-encoding"];
        let output = Command::new(&assembler).args(arguments).args(machine).arg(file.path()).output().unwrap();
        if !output.status.success() {
            writeln!(differences, "{} refuses:\n{}", target.name, String::from_utf8_lossy(&output.stderr)).unwrap();
            continue;
        }
        let listing = String::from_utf8(output.stdout).unwrap();
        let encodings: Vec<_> = listing.lines().filter_map(|line| line.split_once("; encoding: ")).collect();
        assert_eq!(encodings.len(), issues.len());
        for (issue, (_, theirs)) in issues.iter().zip(encodings) {
            let ours: Vec<_> = bytes(issue, target).iter().map(|byte| format!("{byte:#04x}")).collect();
            let ours = format!("[{}]", ours.join(","));
            if ours != theirs {
                writeln!(differences, "{}: {}: {ours}, not {theirs}", target.name, issue.text(target)).unwrap();
            }
        }
    }
    assert!(differences.is_empty(), "{differences}");
}

#[test]
fn any_bytes_decode_or_are_refused() {
    for target in &targets().collect::<Vec<_>>() {
        let mut generator = Generator(Random::new(2), target.clone());
        let mut decoded = 0;
        for _ in 0..60_000 {
            let bytes: Vec<u8> = (0..generator.below(17)).map(|_| generator.below(256) as u8).collect();
            if let Ok((issue, length)) = decode(&bytes, target) {
                assert!(length <= bytes.len() && !issue.text(target).to_string().is_empty());
                decoded += 1;
            }
        }
        assert!(decoded > 3_000);
    }
}

#[test]
fn illegal_instructions_are_refused_with_the_reason() {
    let v = |first| Operand::Vgpr { first, count: 1 };
    let s = |first| Operand::Sgpr { first, count: 1 };
    let wide = Operand::Vgpr { first: 0, count: 2 };
    let k = Operand::Constant;
    let clamped = |mut inst: Inst| {
        inst.modifiers.clamp = true;
        inst
    };
    let load = |base| Inst::new(Opcode::GLOBAL_LOAD_B32, [v(0)], [v(1), Operand::Sgpr { first: base, count: 2 }]);
    let cases = [
        (Inst::new(Opcode::V_FMA_F32, [v(0)], [s(0), s(1), s(2)]), "too many scalar values"),
        (Inst::new(Opcode::V_FMA_F32, [v(0)], [k(100), k(101), v(0)]), "two literals"),
        (Inst::new(Opcode::V_LSHLREV_B64, [wide], [s(4), Operand::Sgpr { first: 0, count: 2 }]), "too many scalar"),
        (Inst::new(Opcode::V_ADD_F64, [wide], [k(0x4009_21fb_5444_2d18), wide]), "no literal gives"),
        (Inst::new(Opcode::V_FMAC_F32, [v(0)], [v(1), v(2), v(3)]), "result in a source's register"),
        (Inst::new(Opcode::V_MAD_U64_U32, [wide, Operand::Null], [v(1), v(2), k(0)]), "overlaps a source"),
        (Inst::new(Opcode::S_MOV_B32, [s(0)], [v(0)]), "wrong register file"),
        (Inst::new(Opcode::V_MOV_B32, [v(256)], [v(0)]), "does not exist"),
        (clamped(Inst::new(Opcode::V_AND_B32, [v(0)], [v(1), v(2)])), "cannot clamp"),
        (load(1), "misaligned"),
        (load(2).with_offset(4096), "out of range"),
    ];
    for (inst, reason) in cases {
        let error = encode(&inst.into(), TARGET, &mut Vec::new()).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
    let add = |result, a, b| Inst::new(Opcode::V_ADD_F32, [v(result)], [v(a), v(b)]);
    assert!(can_dual_issue(&add(0, 4, 8), &add(1, 5, 9), TARGET));
    for other in [add(2, 5, 9), add(1, 12, 9), add(1, 5, 12)] {
        assert!(!can_dual_issue(&add(0, 4, 8), &other, TARGET));
    }
    for other in [add(1, 6, 9), add(1, 5, 10)] {
        assert!(
            can_dual_issue(&add(0, 4, 8), &other, &Target::GFX1201) && !can_dual_issue(&add(0, 4, 8), &other, TARGET)
        );
    }
    let moves = [0, 1].map(|result| Inst::new(Opcode::V_MOV_B32, [v(result)], [v(4)]));
    assert!(can_dual_issue(&moves[0], &moves[1], &Target::GFX1201) && !can_dual_issue(&moves[0], &moves[1], TARGET));
}

#[test]
fn forms_with_errata_are_refused() {
    let v = |first| Operand::Vgpr { first, count: 1 };
    let s = |first| Operand::Sgpr { first, count: 1 };
    let k = Operand::Constant;
    let with = |mut inst: Inst, change: fn(&mut Modifiers)| {
        change(&mut inst.modifiers);
        inst
    };
    let dot = |opcode, first| Inst::new(opcode, [v(0)], [first, v(2), v(3)]);
    let shuffled = |it: &mut Modifiers| it.dpp = Some(Dpp::Eights { lanes: 0, fetch_inactive: false });
    let wide = [Operand::Vgpr { first: 0, count: 2 }, Operand::Null];
    let scratch = |base| Inst::new(Opcode::SCRATCH_LOAD_B32, [v(0)], [v(1), base]);
    let halves = &TARGET.with_waves_of(64).unwrap();
    for (inst, target, reason) in [
        (with(dot(Opcode::V_DOT2_F32_F16, v(1)), |it| it.clamp = true), TARGET, "clamp"),
        (with(dot(Opcode::V_DOT2_F32_F16, v(1)), |it| it.op_sel = 1), &Target::GFX1030, "op_sel"),
        (with(dot(Opcode::V_DOT2_F32_F16, v(1)), |it| it.op_sel_hi = 6), TARGET, "op_sel"),
        (dot(Opcode::V_DOT2_F32_F16, k(0x4000)), TARGET, "inline constant"),
        (with(dot(Opcode::V_DOT4_U32_U8, v(1)), |it| it.clamp = true), &Target::GFX1201, "clamp"),
        (with(Inst::new(Opcode::V_SUBREV_NC_U32, [v(0)], [v(1), v(2)]), shuffled), TARGET, "DPP"),
        (Inst::new(Opcode::V_MAD_U64_U32, wide, [s(0), k(100), k(100)]), TARGET, "two widths"),
        (Inst::new(Opcode::V_CMP_EQ_U32, [Operand::Sgpr { first: 0, count: 2 }], [s(0), v(0)]), halves, "second half"),
        (scratch(Operand::Null).with_offset(-4), &Target::GFX900, "negative"),
        (scratch(s(0)), TARGET, "adds a VGPR"),
    ] {
        assert_eq!(check::judge(&inst, target), Ok(()), "the decoder must take {}", inst.text(target));
        let error = encode(&inst.into(), target, &mut Vec::new()).unwrap_err().to_string();
        assert!(error.contains(reason), "{error}");
    }
}

/// The mnemonics are the source outside the columns.
#[test]
fn the_columns_agree_with_the_mnemonics() {
    let exchanged = |name: &str, changes: &[(&str, &str)]| {
        let mut both_ways = changes.iter().flat_map(|&(a, b)| [(a, b), (b, a)]);
        Opcode::by_name(
            &both_ways.find(|(old, _)| name.contains(old)).map_or(name.into(), |(old, new)| name.replacen(old, new, 1)),
        )
    };
    for opcode in Opcode::all() {
        let name = opcode.name();
        let info = opcode.info();
        let has = |word| name.split('_').any(|it| it == word);
        assert_eq!(opcode.is_vector_comparison(), name.starts_with("v_cmp_"), "{name}");
        if opcode.is_vector_comparison() {
            assert_eq!(opcode.writing_exec(), Opcode::by_name(&name.replace("cmp", "cmpx")), "{name}");
            let floats = [
                ("_eq", "_neq"),
                ("_lt", "_nlt"),
                ("_le", "_nle"),
                ("_gt", "_ngt"),
                ("_ge", "_nge"),
                ("_lg", "_nlg"),
                ("_o_", "_u_"),
                ("_f_", "_t_"),
            ];
            let integers = [("_eq", "_ne"), ("_lt", "_ge"), ("_le", "_gt"), ("_f_", "_t_")];
            let inverse = exchanged(name, if info.sources[0].data.is_float() { &floats } else { &integers });
            assert_eq!(opcode.inverse_comparison(), inverse.filter(|_| !has("class")), "{name}");
        }
        if (has("cmp") || has("cmpx") || name.starts_with("v_sub")) && !has("class") {
            assert_eq!(info.swapped, exchanged(name, &[("lt", "gt"), ("le", "ge"), ("_sub_", "_subrev_")]), "{name}");
        }
        assert_eq!(opcode.is_dot(), name.starts_with("v_dot"), "{name}");
        assert_eq!(opcode.is_reversed(), info.dpp && name.contains("rev_") && !has("bfrev"), "{name}");
        if info.unit == Unit::Image {
            assert_eq!(opcode.takes_bias(), has("b"), "{name}");
            let is_implicit = has("sample") && !["d", "l", "lz"].into_iter().any(has) || has("lod");
            assert_eq!(opcode.takes_derivatives(), is_implicit, "{name}");
            let columns = [opcode.takes_offsets(), opcode.takes_depth(), opcode.takes_gradients(), opcode.is_gather()];
            assert_eq!(
                (columns, opcode.takes_level()),
                (["o", "c", "d", "gather4"].map(has), has("l") || has("mip")),
                "{name}"
            );
        }
        let has_floats = info.results.iter().chain(&info.sources).any(|kind| kind.data.is_float());
        let scalar = name.strip_prefix("s_").or(name.strip_prefix("v_s_")).filter(|_| has_floats && !has("cmp"));
        assert_eq!(
            opcode.on_vgprs(),
            scalar.and_then(|it| Opcode::by_name(&format!("v_{}", it.replace("cvt_hi", "cvt")))),
            "{name}"
        );
        let stem = |name: &str| name.rsplit_once('_').map(|it| it.0.to_string());
        assert!(opcode.for_wave64().is_none_or(|form| stem(form.name()) == stem(name)), "{name}");
    }
}

#[test]
fn an_access_finds_its_opcode() {
    let any = |_: &Info| true;
    let signed = |access| Access { signed: true, ..access };
    let minimum = Access { update: Some(Update::Min), ..Access::new(Direction::Atomic, 8) };
    assert_eq!(signed(Access::new(Direction::Load, 2)).opcode(Unit::Flat, any), Opcode::FLAT_LOAD_I16);
    assert_eq!(Access::new(Direction::Store, 12).opcode(Unit::Scratch, any), Opcode::SCRATCH_STORE_B96);
    assert_eq!(minimum.opcode(Unit::Global, any), Opcode::GLOBAL_ATOMIC_MIN_U64);
    assert_eq!(signed(minimum).opcode(Unit::Lds, |it| it.results.len() == 1), Opcode::DS_MIN_RTN_I64);
    assert_eq!(signed(Access { bytes: 0, ..minimum }).opcode(Unit::Image, any), Opcode::IMAGE_ATOMIC_SMIN);
}
