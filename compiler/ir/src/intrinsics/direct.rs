//! The intrinsics that are one instruction.

use amdc_isa::Opcode;
use amdc_isa::op::*;

use super::opcode_spelled;
use crate::Op::{self, Instruction, LaneEffect, LaneInstruction, ScalarEffect};

pub struct Direct {
    /// After `llvm.amdgcn.`.
    pub name: &'static str,
    pub op: Op,
    /// The first that the target has, at the result's width, is used. With none, the name is the mnemonic.
    pub opcodes: &'static [Opcode],
    /// What becomes of each argument:
    ///
    /// | | | | |
    /// |---|---|---|---|
    /// | `s` the next source | `t` the tied source | `m` `m0` | `M` `m0`'s high half |
    /// | `i` the immediate | `C` an attribute's channel | `A` the attribute | `P` a vertex parameter or byte |
    /// | `c` clamp | `n` the next source is signed | `h` the high half of an attribute | `_` nothing |
    /// | `0` to `3` that bit of `op_sel` | `H` bits 0 and 2 | `z`, `a`, `b` `cbsz`, `abid`, `blgp` | `g` an LDS or GDS address |
    pub pattern: &'static str,
}

const fn row(name: &'static str, op: Op, opcodes: &'static [Opcode], pattern: &'static str) -> Direct {
    Direct { name, op, opcodes, pattern }
}

#[rustfmt::skip]
pub static DIRECT: &[Direct] = &[
    row("cubeid", Instruction, &[V_CUBEID_F32], "sss"),
    row("cubema", Instruction, &[V_CUBEMA_F32], "sss"),
    row("cubesc", Instruction, &[V_CUBESC_F32], "sss"),
    row("cubetc", Instruction, &[V_CUBETC_F32], "sss"),
    row("cvt.pk.i16", Instruction, &[V_CVT_PK_I16_I32], "ss"),
    row("cvt.pk.u16", Instruction, &[V_CVT_PK_U16_U32], "ss"),
    row("cvt.pk.u8.f32", Instruction, &[V_CVT_PK_U8_F32], "sss"),
    row("cvt.pknorm.i16", Instruction, &[V_CVT_PK_NORM_I16_F32], "ss"),
    row("cvt.pknorm.u16", Instruction, &[V_CVT_PK_NORM_U16_F32], "ss"),
    row("cvt.pkrtz", Instruction, &[V_CVT_PK_RTZ_F16_F32], "ss"),
    row("cvt.off.f32.i4", Instruction, &[V_CVT_OFF_F32_I4], "s"),
    row("cvt.f32.fp8", Instruction, &[V_CVT_F32_FP8], "sP"),
    row("cvt.f32.bf8", Instruction, &[V_CVT_F32_BF8], "sP"),
    row("cvt.pk.f32.fp8", Instruction, &[V_CVT_PK_F32_FP8], "sP"),
    row("cvt.pk.f32.bf8", Instruction, &[V_CVT_PK_F32_BF8], "sP"),
    row("cvt.pk.fp8.f32", Instruction, &[V_CVT_PK_FP8_F32], "sst3"),
    row("cvt.pk.bf8.f32", Instruction, &[V_CVT_PK_BF8_F32], "sst3"),
    row("cvt.sr.fp8.f32", Instruction, &[V_CVT_SR_FP8_F32], "sstP"),
    row("cvt.sr.bf8.f32", Instruction, &[V_CVT_SR_BF8_F32], "sstP"),
    row("fma.legacy", Instruction, &[V_FMA_DX9_ZERO_F32], "sss"),
    row("rcp.legacy", Instruction, &[V_RCP_LEGACY_F32], "s"),
    row("rsq.legacy", Instruction, &[V_RSQ_LEGACY_F32], "s"),
    row("log.clamp", Instruction, &[V_LOG_CLAMP_F32], "s"),
    row("lerp", Instruction, &[V_LERP_U8], "sss"),
    row("alignbyte", Instruction, &[V_ALIGNBYTE_B32], "sss"),
    row("sad.u8", Instruction, &[V_SAD_U8], "sss"),
    row("sad.hi.u8", Instruction, &[V_SAD_HI_U8], "sss"),
    row("sad.u16", Instruction, &[V_SAD_U16], "sss"),
    row("msad.u8", Instruction, &[V_MSAD_U8], "sss"),
    row("qsad.pk.u16.u8", Instruction, &[V_QSAD_PK_U16_U8], "sss"),
    row("mqsad.pk.u16.u8", Instruction, &[V_MQSAD_PK_U16_U8], "sss"),
    row("mqsad.u32.u8", Instruction, &[V_MQSAD_U32_U8], "sss"),
    row("prng.b32", Instruction, &[V_PRNG_B32], "s"),

    row("fdot2", Instruction, &[V_DOT2_F32_F16], "sssc"),
    row("fdot2.f32.bf16", Instruction, &[V_DOT2_F32_BF16], "sssc"),
    row("fdot2.f16.f16", Instruction, &[V_DOT2_F16_F16], "sss"),
    row("fdot2.bf16.bf16", Instruction, &[V_DOT2_BF16_BF16], "sss"),
    row("sdot2", Instruction, &[V_DOT2_I32_I16], "sssc"),
    row("udot2", Instruction, &[V_DOT2_U32_U16], "sssc"),
    row("sdot4", Instruction, &[V_DOT4_I32_I8, V_DOT4_I32_IU8], "sssc"),
    row("sdot8", Instruction, &[V_DOT8_I32_I4, V_DOT8_I32_IU4], "sssc"),
    row("udot4", Instruction, &[V_DOT4_U32_U8], "sssc"),
    row("udot8", Instruction, &[V_DOT8_U32_U4], "sssc"),
    row("sudot4", Instruction, &[V_DOT4_I32_IU8], "nsnssc"),
    row("sudot8", Instruction, &[V_DOT8_I32_IU4], "nsnssc"),
    row("dot4.f32.fp8.fp8", Instruction, &[V_DOT4_F32_FP8_FP8], "sss"),
    row("dot4.f32.fp8.bf8", Instruction, &[V_DOT4_F32_FP8_BF8], "sss"),
    row("dot4.f32.bf8.fp8", Instruction, &[V_DOT4_F32_BF8_FP8], "sss"),
    row("dot4.f32.bf8.bf8", Instruction, &[V_DOT4_F32_BF8_BF8], "sss"),

    // Families, by the start of their names. The number of arguments tells the rows of one apart.
    row("mfma.", LaneInstruction, &[], "sstzab"),
    row("smfmac.", LaneInstruction, &[], "sstsza"),
    row("wmma.f", LaneInstruction, &[], "sst2"),
    row("wmma.b", LaneInstruction, &[], "sst2"),
    row("wmma.i", LaneInstruction, &[], "nsnstc"),
    row("swmmac.i", LaneInstruction, &[], "nsnstsc"),
    row("swmmac.", LaneInstruction, &[], "ssts"),

    row("permlane16.var", LaneInstruction, &[V_PERMLANE16_VAR_B32], "tss01"),
    row("permlanex16.var", LaneInstruction, &[V_PERMLANEX16_VAR_B32], "tss01"),
    row("interp.p1", LaneInstruction, &[V_INTERP_P1_F32], "sCAm"),
    row("interp.p2", LaneInstruction, &[V_INTERP_P2_F32], "tsCAm"),
    row("interp.mov", LaneInstruction, &[V_INTERP_MOV_F32], "PCAm"),
    row("interp.p1.f16", LaneInstruction, &[V_INTERP_P1LL_F16], "sCAhm"),
    row("interp.p2.f16", LaneInstruction, &[V_INTERP_P2_F16], "tsCAhm"),
    row("interp.inreg.p10", LaneInstruction, &[V_INTERP_P10_F32], "sss"),
    row("interp.inreg.p2", LaneInstruction, &[V_INTERP_P2_F32], "sss"),
    row("interp.inreg.p10.f16", LaneInstruction, &[V_INTERP_P10_F16_F32], "sssH"),
    row("interp.inreg.p2.f16", LaneInstruction, &[V_INTERP_P2_F16_F32], "sss0"),
    row("interp.p10.rtz.f16", LaneInstruction, &[V_INTERP_P10_RTZ_F16_F32], "sssH"),
    row("interp.p2.rtz.f16", LaneInstruction, &[V_INTERP_P2_RTZ_F16_F32], "sss0"),
    row("lds.param.load", LaneInstruction, &[LDS_PARAM_LOAD], "CAm"),
    row("lds.direct.load", LaneEffect, &[LDS_DIRECT_LOAD], "m"),

    row("ds.append", LaneEffect, &[DS_APPEND], "g_"),
    row("ds.consume", LaneEffect, &[DS_CONSUME], "g_"),
    row("ds.add.gs.reg.rtn", LaneEffect, &[DS_ADD_GS_REG_RTN], "si"),
    row("ds.sub.gs.reg.rtn", LaneEffect, &[DS_SUB_GS_REG_RTN], "si"),
    row("ds.gws.init", LaneEffect, &[DS_GWS_INIT], "sM"),
    row("ds.gws.barrier", LaneEffect, &[DS_GWS_BARRIER], "sM"),
    row("ds.gws.sema.br", LaneEffect, &[DS_GWS_SEMA_BR], "sM"),
    row("ds.gws.sema.v", LaneEffect, &[DS_GWS_SEMA_V], "M"),
    row("ds.gws.sema.p", LaneEffect, &[DS_GWS_SEMA_P], "M"),
    row("ds.gws.sema.release.all", LaneEffect, &[DS_GWS_SEMA_RELEASE_ALL], "M"),
    row("ds.read.tr4.b64", LaneEffect, &[DS_READ_B64_TR_B4], "s"),
    row("ds.read.tr8.b64", LaneEffect, &[DS_READ_B64_TR_B8], "s"),
    row("ds.read.tr16.b64", LaneEffect, &[DS_READ_B64_TR_B16], "s"),
    row("flat.atomic.fmin.num", LaneEffect, &[FLAT_ATOMIC_MIN_F32], "ss"),
    row("flat.atomic.fmax.num", LaneEffect, &[FLAT_ATOMIC_MAX_F32], "ss"),
    row("global.atomic.fmin.num", LaneEffect, &[GLOBAL_ATOMIC_MIN_F32], "ss"),
    row("global.atomic.fmax.num", LaneEffect, &[GLOBAL_ATOMIC_MAX_F32], "ss"),
    row("global.atomic.ordered.add.b64", LaneEffect, &[GLOBAL_ATOMIC_ORDERED_ADD_B64], "ss"),
    row("global.load.tr.b64", LaneEffect, &[GLOBAL_LOAD_TR_B64], "s"),
    row("global.load.tr.b128", LaneEffect, &[GLOBAL_LOAD_TR_B128], "s"),

    row("s.bitreplicate", Instruction, &[S_BITREPLICATE_B64_B32], "s"),
    row("s.quadmask", Instruction, &[S_QUADMASK_B32, S_QUADMASK_B64], "s"),
    row("s.wqm", Instruction, &[S_WQM_B32, S_WQM_B64], "s"),
    row("s.getpc", ScalarEffect, &[S_GETPC_B64], ""),
    row("s.getreg", ScalarEffect, &[S_GETREG_B32], "i"),
    row("s.setreg", ScalarEffect, &[S_SETREG_B32], "is"),
    row("s.memtime", ScalarEffect, &[S_MEMTIME], ""),
    row("s.memrealtime", ScalarEffect, &[S_MEMREALTIME], ""),
    row("s.get.waveid.in.workgroup", ScalarEffect, &[S_GET_WAVEID_IN_WORKGROUP], ""),
    row("s.sendmsg", ScalarEffect, &[S_SENDMSG], "im"),
    row("s.sendmsghalt", ScalarEffect, &[S_SENDMSGHALT], "im"),
    row("s.sendmsg.rtn", ScalarEffect, &[S_SENDMSG_RTN_B32, S_SENDMSG_RTN_B64], "i"),
    row("s.ttracedata", ScalarEffect, &[S_TTRACEDATA], "m"),
    row("s.ttracedata.imm", ScalarEffect, &[S_TTRACEDATA_IMM], "i"),
    row("s.nop", ScalarEffect, &[S_NOP], "i"),
    row("s.sleep", ScalarEffect, &[S_SLEEP], "i"),
    row("s.sleep.var", ScalarEffect, &[S_SLEEP_VAR], "s"),
    row("s.sethalt", ScalarEffect, &[S_SETHALT], "i"),
    row("s.setprio", ScalarEffect, &[S_SETPRIO], "i"),
    row("s.incperflevel", ScalarEffect, &[S_INCPERFLEVEL], "i"),
    row("s.decperflevel", ScalarEffect, &[S_DECPERFLEVEL], "i"),
    row("s.waitcnt", ScalarEffect, &[S_WAITCNT], "i"),
    row("s.wait.loadcnt", ScalarEffect, &[S_WAIT_LOADCNT], "i"),
    row("s.wait.storecnt", ScalarEffect, &[S_WAIT_STORECNT], "i"),
    row("s.wait.samplecnt", ScalarEffect, &[S_WAIT_SAMPLECNT], "i"),
    row("s.wait.bvhcnt", ScalarEffect, &[S_WAIT_BVHCNT], "i"),
    row("s.wait.expcnt", ScalarEffect, &[S_WAIT_EXPCNT], "i"),
    row("s.wait.dscnt", ScalarEffect, &[S_WAIT_DSCNT], "i"),
    row("s.wait.kmcnt", ScalarEffect, &[S_WAIT_KMCNT], "i"),
    row("s.wait.event.export.ready", ScalarEffect, &[S_WAIT_EVENT], ""),
    row("s.barrier.signal", ScalarEffect, &[S_BARRIER_SIGNAL], "s"),
    row("s.barrier.wait", ScalarEffect, &[S_BARRIER_WAIT], "i"),
    row("s.dcache.inv", ScalarEffect, &[S_DCACHE_INV], ""),
    row("s.dcache.inv.vol", ScalarEffect, &[S_DCACHE_INV_VOL], ""),
    row("s.dcache.wb", ScalarEffect, &[S_DCACHE_WB], ""),
    row("s.dcache.wb.vol", ScalarEffect, &[S_DCACHE_WB_VOL], ""),
    row("buffer.wbinvl1", ScalarEffect, &[BUFFER_WBINVL1], ""),
    row("buffer.wbinvl1.vol", ScalarEffect, &[BUFFER_WBINVL1_VOL], ""),
    row("endpgm", ScalarEffect, &[S_ENDPGM], ""),
];

/// `whole` is the name with its type suffixes, one of which may tell GDS from LDS.
pub fn lookup(name: &str, whole: &str) -> Option<(Op, Opcode, u16)> {
    (0..).zip(DIRECT).find_map(|(number, row)| {
        let opcode = match row.opcodes.first() {
            // For `g`, the opcode field has room to say that the address is in GDS.
            Some(_) if row.name == name && row.pattern.starts_with('g') => Opcode(whole.contains(".p2").into()),
            Some(&first) if row.name == name => first,
            None if name.starts_with(row.name) => opcode_spelled(&format!("v_{}", name.replace('.', "_")))?,
            _ => return None,
        };
        Some((row.op, opcode, number))
    })
}
