//! Encoding, decoding, printing and parsing agree.

use amdc_isa::InstructionSet::{self, *};
use amdc_isa::text::{self, Cursor};
use amdc_isa::{Encoding, Flags, Generation, Inst, Isa, Operand, WaveSize, check, decode, print, samples, to_bytes};

fn every_isa() -> impl Iterator<Item = Isa> {
    let all =
        InstructionSet::ALL.into_iter().flat_map(|set| [WaveSize::W32, WaveSize::W64].map(|wave| Isa::new(set, wave)));
    all.filter(|isa| isa.wave == WaveSize::W64 || isa.generation() >= Generation::Gfx10)
}

fn usual(set: InstructionSet) -> Isa {
    Isa::new(set, if set.generation() >= Generation::Gfx10 { WaveSize::W32 } else { WaveSize::W64 })
}

fn assemble(isa: Isa, line: &str) -> Result<Vec<u8>, String> {
    text::parse(isa, Cursor::new(line), &())
        .map(|parsed| parsed.bytes.to_vec())
        .map_err(|error| format!("{}: {error}", error.at + 1))
}

/// Takes an instruction through bytes and through text, and returns what was decoded.
#[track_caller]
fn round_trip(isa: Isa, inst: &Inst) -> Inst {
    let text = print(isa, inst);
    assert_eq!(check(isa, inst), Ok(()), "{isa:?} {text}");
    let bytes = to_bytes(isa, inst).unwrap();
    let (decoded, length) = decode(isa, &bytes).unwrap_or_else(|error| panic!("{isa:?} {text}: {error}"));
    assert_eq!((print(isa, &decoded), length), (text.clone(), bytes.len()), "{isa:?}");
    assert_eq!(to_bytes(isa, &decoded), Ok(bytes), "{isa:?} {text}");
    // With no operands, the text does not say which encoding it is.
    if matches!(inst.encoding, Encoding::Plain | Encoding::E32) || text.contains(' ') {
        assert_eq!(assemble(isa, &text), Ok(bytes.to_vec()), "{isa:?} {text}");
    }
    decoded
}

#[test]
fn every_opcode_of_every_target_agrees_with_itself() {
    for isa in every_isa() {
        assert!(samples(isa).inspect(|inst| _ = round_trip(isa, inst)).count() > 1000);
    }
}

#[test]
fn changed_bytes_never_panic_and_mean_what_they_print() {
    let mut random = fastrand::Rng::with_seed(7);
    for isa in every_isa() {
        let mut legal = 0;
        for sample in samples(isa).skip(random.usize(..3)).step_by(3) {
            let mut bytes = [&to_bytes(isa, &sample).unwrap()[..], &random.u16(..).to_le_bytes(), &[0, 0]].concat();
            for _ in 0..random.u8(1..6) {
                let bit = random.usize(..8 * bytes.len() - 16);
                bytes[bit / 8] ^= 1 << (bit % 8);
            }
            let Ok((inst, _)) = decode(isa, &bytes) else { continue };
            // Several swizzle masks have one effect, and so one text.
            if inst.op == amdc_isa::op::DS_SWIZZLE_B32 {
                continue;
            }
            let text = print(isa, &inst);
            // A 16-bit operand's literal prints without its upper half, and so may come back as an inline constant.
            if let (Ok(()), Ok(bytes), 0) = (check(isa, &inst), assemble(isa, &text), inst.literal >> 16) {
                assert_eq!(print(isa, &decode(isa, &bytes).unwrap().0), text, "{isa:?}");
                legal += 1;
            }
        }
        assert!(legal > 100, "{isa:?}");
    }
}

#[test]
fn random_bytes_and_damaged_text_never_panic() {
    let mut random = fastrand::Rng::with_seed(11);
    let marks: Vec<_> = "[]:(),|-\"'9 .é\0".chars().collect();
    for isa in every_isa() {
        let decodable = (0..3000).filter(|_| {
            let bytes: Vec<_> = (0..random.usize(..24)).map(|_| random.u8(..)).collect();
            decode(isa, &bytes).inspect(|(inst, _)| _ = (check(isa, inst), print(isa, inst))).is_ok()
        });
        assert!(decodable.count() > 300);
        let refused = samples(isa).step_by(5).filter(|inst| {
            let mut letters: Vec<_> = print(isa, inst).chars().collect();
            let at = random.usize(..letters.len());
            letters.splice(at..(at + random.usize(..3)).min(letters.len()), random.choice(&marks).copied());
            assemble(isa, &String::from_iter(letters)).is_err()
        });
        assert!(refused.count() > 100);
    }
}

#[test]
fn op_sel_survives_both_forms_of_e64_dpp() {
    for isa in [Gfx1100, Gfx1150, Gfx1200].map(usual) {
        let has_op_sel = |inst: &Inst| {
            inst.encoding.is_e64() && inst.encoding.is_dpp() && isa.facts(inst.op).unwrap().is(Flags::OP_SEL)
        };
        let opcodes: Vec<_> = samples(isa).filter(has_op_sel).collect();
        assert!(opcodes.len() > 60);
        for mut inst in opcodes {
            inst.mods.op_sel = 1;
            assert_eq!(round_trip(isa, &inst).mods.op_sel, 1);
        }
    }
}

#[test]
fn smfmac_ties_its_addend_to_every_destination() {
    for isa in [Gfx942, Gfx950].map(usual) {
        let opcodes: Vec<_> = samples(isa).filter(|inst| inst.op.name().starts_with("v_smfmac")).collect();
        assert!(opcodes.len() >= 14);
        for mut inst in opcodes {
            let last = 256 - u16::from(inst.op.info().def(0).dwords(isa.wave));
            for destination in (0..=last).step_by(2).flat_map(|index| [Operand::vgpr(index), Operand::agpr(index)]) {
                (inst.defs[0], inst.srcs[3]) = (destination, Operand::NONE);
                assert_eq!(round_trip(isa, &inst).srcs[3], destination);
            }
        }
    }
}

/// The bytes are llvm-mc's.
#[test]
fn known_encodings() {
    #[rustfmt::skip]
    let known: [(InstructionSet, &str, &[u8]); 2] = [
        (Gfx1100, "v_add_nc_u16_e64_dpp v5, v1, v2 dpp8:[7,6,5,4,3,2,1,0]", &[5, 0, 3, 0xd7, 0xe9, 4, 2, 0, 1, 0x77, 0x39, 5]),
        (Gfx942, "v_smfmac_f32_16x16x32_bf16 v[252:255], v[2:3], v[4:7], v3", &[0xfc, 0, 0xe6, 0xd3, 2, 9, 0x0e, 4]),
    ];
    for (set, text, bytes) in known {
        assert_eq!(assemble(usual(set), text).unwrap(), bytes);
        assert_eq!(print(usual(set), &decode(usual(set), bytes).unwrap().0), text);
    }
}

#[test]
fn other_spellings_print_in_the_targets_own() {
    let echo = |set, line| print(usual(set), &text::parse(usual(set), Cursor::new(line), &()).unwrap().inst);
    assert_eq!(echo(Gfx1200, "GLOBAL_LOAD_DWORD v0, v[2:3], off"), "global_load_b32 v0, v[2:3], off");
    assert_eq!(echo(Gfx1100, "v_add_u32 v0, 2 * (3 + 1), v1"), "v_add_nc_u32_e32 v0, 8, v1");
    assert_eq!(echo(Gfx801, "v_add_u32 v0, vcc, v1, s1"), "v_add_u32_e64 v0, vcc, v1, s1");
    assert_eq!(echo(Gfx900, "v_cmp_lt_f32 abs(-2.0), v1"), "v_cmp_lt_f32_e32 vcc, 2.0, v1");
    assert_eq!(echo(Gfx1100, "v_add_f16 v0.h, v1.l, v200.l"), "v_add_f16_e64 v0.h, v1.l, v200.l op_sel:[0,0,1]");
    assert_eq!(echo(Gfx600, "v_cvt_f32_f16 v0, 1.0"), "v_cvt_f32_f16_e32 v0, 0x3c00");
    assert_eq!(echo(Gfx700, "s_mov_b64 [s2, s3], [vcc_lo, vcc_hi]"), "s_mov_b64 s[2:3], vcc");
}

#[test]
fn errors_give_the_column_and_the_cause() {
    let error = |set, line| assemble(usual(set), line).unwrap_err();
    assert_eq!(error(Gfx900, "v_add_f32 v0, s1, s2"), "1: too many scalar operands and literals for the constant bus");
    assert_eq!(error(Gfx900, "v_fmaak_f32 v0, v1, v2, 1.0"), "1: the instruction is not supported on this target");
    assert_eq!(error(Gfx900, "s_mov_b64 s[1:2], 0"), "11: the destination is not aligned");
    assert_eq!(error(Gfx900, "s_mov_b64 s0, 0"), "11: this operand has 32 bits, but should be 64 bits");
    assert!(error(Gfx900, "s_mov_b32 s0, v1").starts_with("15: source 0 has the wrong register class"));
    assert_eq!(error(Gfx90a, "v_add_f64 v[1:2], v[2:3], v[4:5]"), "11: the destination is not aligned");
    assert_eq!(
        error(Gfx700, "v_mad_u32_u24 v0, v1, v2, v3 clamp"),
        "1: a modifier is not supported by this instruction on this target"
    );
    assert_eq!(error(Gfx1030, "v_fma_f32 v0, 100, 200, v3"), "20: an instruction can have only one literal");
    assert!(error(Gfx90a, "v_mfma_f32_32x32x1f32 v[0:31], v0, v1, v[2:33]").contains("must not overlap"));
    assert!(assemble(usual(Gfx90a), "v_mfma_f32_32x32x1f32 v[0:31], v0, v1, -2.0").is_ok());
    assert!(error(Gfx1100, "v_dual_mov_b32 v0, v4 :: v_dual_mov_b32 v1, v8").contains("different VGPR banks"));
}
