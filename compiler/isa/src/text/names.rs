//! The symbolic names of special registers, messages, formats and controls.

use crate::InstructionSet::{self, *};
use crate::{Flags, Generation, Isa, OpInfo, Operand};

/// A number, its name, and the first and last instruction sets that have it.
type Named = (u16, &'static str, InstructionSet, InstructionSet);

pub(super) fn name_of(table: &[Named], isa: Isa, number: u16) -> Option<&'static str> {
    table.iter().find(|named| named.0 == number && is_on(named, isa)).map(|named| named.1)
}

pub(super) fn number_of(table: &[Named], isa: Isa, name: &str) -> Option<u16> {
    table.iter().find(|named| named.1 == name && is_on(named, isa)).map(|named| named.0)
}

fn is_on(named: &Named, isa: Isa) -> bool {
    (named.2 as u8..=named.3 as u8).contains(&(isa.set as u8))
}

/// Register pairs, whose halves end in `_lo` and `_hi`.
pub(super) const PAIRS: [(Operand, &str); 6] = [
    (Operand::VCC, "vcc"),
    (Operand::EXEC, "exec"),
    (Operand::FLAT_SCRATCH, "flat_scratch"),
    (Operand::XNACK_MASK, "xnack_mask"),
    (Operand::TBA, "tba"),
    (Operand::TMA, "tma"),
];

/// Operands with one name at any width. The prefix `src_` is optional in input.
pub(super) const SINGLES: [(Operand, &str); 11] = [
    (Operand::M0, "m0"),
    (Operand::NULL, "null"),
    (Operand::SHARED_BASE, "src_shared_base"),
    (Operand::SHARED_LIMIT, "src_shared_limit"),
    (Operand::PRIVATE_BASE, "src_private_base"),
    (Operand::PRIVATE_LIMIT, "src_private_limit"),
    (Operand::POPS_EXITING_WAVE_ID, "src_pops_exiting_wave_id"),
    (Operand::VCCZ, "src_vccz"),
    (Operand::EXECZ, "src_execz"),
    (Operand::SCC, "src_scc"),
    (Operand::LDS_DIRECT, "src_lds_direct"),
];

pub(super) const FLOATS: [&str; 9] = ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];

/// Without the prefix `HW_REG_`. Where two names share a number, the first is printed.
#[rustfmt::skip]
pub(super) const HARDWARE_REGISTERS: &[Named] = &[
    (1, "WAVE_MODE", Gfx1200, Gfx1200), (1, "MODE", Gfx600, Gfx1200),
    (2, "WAVE_STATUS", Gfx1200, Gfx1200), (2, "STATUS", Gfx600, Gfx1200),
    (3, "TRAPSTS", Gfx600, Gfx1150),
    (4, "HW_ID", Gfx600, Gfx950), (4, "WAVE_STATE_PRIV", Gfx1200, Gfx1200), (4, "STATE_PRIV", Gfx1200, Gfx1200),
    (5, "WAVE_GPR_ALLOC", Gfx1200, Gfx1200), (5, "GPR_ALLOC", Gfx600, Gfx1200),
    (6, "WAVE_LDS_ALLOC", Gfx1200, Gfx1200), (6, "LDS_ALLOC", Gfx600, Gfx1200),
    (7, "IB_STS", Gfx600, Gfx1200),
    (10, "PERF_SNAPSHOT_DATA", Gfx1200, Gfx1200),
    (11, "PERF_SNAPSHOT_PC_LO", Gfx1200, Gfx1200),
    (12, "PERF_SNAPSHOT_PC_HI", Gfx1200, Gfx1200),
    (15, "SH_MEM_BASES", Gfx9Generic, Gfx1150), (15, "PERF_SNAPSHOT_DATA1", Gfx1200, Gfx1200),
    (16, "TBA_LO", Gfx9Generic, Gfx1030), (16, "PERF_SNAPSHOT_DATA2", Gfx1200, Gfx1200),
    (17, "TBA_HI", Gfx9Generic, Gfx1030),
    (17, "WAVE_EXCP_FLAG_PRIV", Gfx1200, Gfx1200), (17, "EXCP_FLAG_PRIV", Gfx1200, Gfx1200),
    (18, "TMA_LO", Gfx9Generic, Gfx1030), (18, "PERF_SNAPSHOT_PC_LO", Gfx1100, Gfx1150),
    (18, "WAVE_EXCP_FLAG_USER", Gfx1200, Gfx1200), (18, "EXCP_FLAG_USER", Gfx1200, Gfx1200),
    (19, "TMA_HI", Gfx9Generic, Gfx1030), (19, "PERF_SNAPSHOT_PC_HI", Gfx1100, Gfx1150),
    (19, "WAVE_TRAP_CTRL", Gfx1200, Gfx1200), (19, "TRAP_CTRL", Gfx1200, Gfx1200),
    (20, "XCC_ID", Gfx94Generic, Gfx950), (20, "FLAT_SCR_LO", Gfx1010, Gfx1150),
    (20, "WAVE_SCRATCH_BASE_LO", Gfx1200, Gfx1200), (20, "SCRATCH_BASE_LO", Gfx1200, Gfx1200),
    (21, "SQ_PERF_SNAPSHOT_DATA", Gfx94Generic, Gfx950), (21, "FLAT_SCR_HI", Gfx1010, Gfx1150),
    (21, "WAVE_SCRATCH_BASE_HI", Gfx1200, Gfx1200), (21, "SCRATCH_BASE_HI", Gfx1200, Gfx1200),
    (22, "SQ_PERF_SNAPSHOT_DATA1", Gfx94Generic, Gfx950), (22, "XNACK_MASK", Gfx1010, Gfx1013),
    (23, "SQ_PERF_SNAPSHOT_PC_LO", Gfx94Generic, Gfx950),
    (23, "WAVE_HW_ID1", Gfx1200, Gfx1200), (23, "HW_ID1", Gfx1010, Gfx1200), (23, "HW_ID", Gfx1010, Gfx1030),
    (24, "SQ_PERF_SNAPSHOT_PC_HI", Gfx94Generic, Gfx950),
    (24, "WAVE_HW_ID2", Gfx1200, Gfx1200), (24, "HW_ID2", Gfx1010, Gfx1200),
    (25, "POPS_PACKER", Gfx1010, Gfx1030),
    (26, "WAVE_SCHED_MODE", Gfx1200, Gfx1200),
    (27, "PERF_SNAPSHOT_DATA", Gfx1100, Gfx1150),
    (29, "SHADER_CYCLES", Gfx1030, Gfx1150), (29, "SHADER_CYCLES_LO", Gfx1200, Gfx1200),
    (30, "SHADER_CYCLES_HI", Gfx1200, Gfx1200),
    (31, "WAVE_DVGPR_ALLOC_LO", Gfx1200, Gfx1200), (31, "DVGPR_ALLOC_LO", Gfx1200, Gfx1200),
    (32, "WAVE_DVGPR_ALLOC_HI", Gfx1200, Gfx1200), (32, "DVGPR_ALLOC_HI", Gfx1200, Gfx1200),
];

#[rustfmt::skip]
pub(super) const MESSAGES: &[Named] = &[
    (1, "MSG_INTERRUPT", Gfx600, Gfx1200),
    (2, "MSG_GS", Gfx600, Gfx1030), (2, "MSG_HS_TESSFACTOR", Gfx1100, Gfx1200),
    (3, "MSG_GS_DONE", Gfx600, Gfx1030), (3, "MSG_DEALLOC_VGPRS", Gfx1100, Gfx1200),
    (4, "MSG_SAVEWAVE", Gfx801, Gfx1030),
    (5, "MSG_STALL_WAVE_GEN", Gfx9Generic, Gfx1150),
    (6, "MSG_HALT_WAVES", Gfx9Generic, Gfx1150),
    (7, "MSG_ORDERED_PS_DONE", Gfx9Generic, Gfx1030),
    (8, "MSG_EARLY_PRIM_DEALLOC", Gfx9Generic, Gfx1030),
    (9, "MSG_GS_ALLOC_REQ", Gfx9Generic, Gfx1200),
    (10, "MSG_GET_DOORBELL", Gfx9Generic, Gfx1030),
    (11, "MSG_GET_DDID", Gfx1010, Gfx1030),
    (15, "MSG_SYSMSG", Gfx600, Gfx1030),
    (128, "MSG_RTN_GET_DOORBELL", Gfx1100, Gfx1200),
    (129, "MSG_RTN_GET_DDID", Gfx1100, Gfx1200),
    (130, "MSG_RTN_GET_TMA", Gfx1100, Gfx1200),
    (131, "MSG_RTN_GET_REALTIME", Gfx1100, Gfx1200),
    (132, "MSG_RTN_SAVE_WAVE", Gfx1100, Gfx1200),
    (133, "MSG_RTN_GET_TBA", Gfx1100, Gfx1200),
    (134, "MSG_RTN_GET_TBA_TO_PC", Gfx1100, Gfx1200),
    (135, "MSG_RTN_GET_SE_AID_ID", Gfx1200, Gfx1200),
];

#[rustfmt::skip]
const GS_OPERATIONS: &[Named] = &[
    (0, "GS_OP_NOP", Gfx600, Gfx1030), (1, "GS_OP_CUT", Gfx600, Gfx1030), (2, "GS_OP_EMIT", Gfx600, Gfx1030),
    (3, "GS_OP_EMIT_CUT", Gfx600, Gfx1030),
];

#[rustfmt::skip]
const SYSTEM_OPERATIONS: &[Named] = &[
    (1, "SYSMSG_OP_ECC_ERR_INTERRUPT", Gfx600, Gfx1030), (2, "SYSMSG_OP_REG_RD", Gfx600, Gfx1030),
    (3, "SYSMSG_OP_HOST_TRAP_ACK", Gfx600, Gfx810), (4, "SYSMSG_OP_TTRACE_PC", Gfx600, Gfx1030),
];

/// The operations of a message; none if it takes no operation.
pub(super) fn message_operations(isa: Isa, message: u16) -> &'static [Named] {
    match message {
        _ if isa.generation() >= Generation::Gfx11 => &[],
        2 => &GS_OPERATIONS[1..],
        3 => GS_OPERATIONS,
        15 => SYSTEM_OPERATIONS,
        _ => &[],
    }
}

#[rustfmt::skip]
pub(super) const VERSIONS: [(u16, &str); 7] = [
    (0, "UC_VERSION_GFX7"), (4, "UC_VERSION_GFX10"), (6, "UC_VERSION_GFX11"), (9, "UC_VERSION_GFX12"),
    (0x2000, "UC_VERSION_W64_BIT"), (0x4000, "UC_VERSION_W32_BIT"), (0x8000, "UC_VERSION_MDP_BIT"),
];

/// In the order of `Depctr::ALL`, without the prefix `depctr_`.
pub(super) const DEPCTRS: [&str; 7] = ["hold_cnt", "sa_sdst", "va_vdst", "va_sdst", "va_ssrc", "va_vcc", "vm_vsrc"];

#[rustfmt::skip]
pub(super) const DELAYS: [&str; 12] = [
    "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
];
pub(super) const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];
/// The fields of `s_delay_alu`: name, position, mask and values.
pub(super) const DELAY_FIELDS: [(&str, u16, u16, &[&str]); 3] =
    [("instid0", 0, 15, &DELAYS), ("instskip", 4, 7, &SKIPS), ("instid1", 7, 15, &DELAYS)];

pub(super) const INDEX_MODES: [&str; 4] = ["SRC0", "SRC1", "SRC2", "DST"];
pub(super) const PARAMETERS: [&str; 3] = ["p10", "p20", "p0"];
pub(super) const SELECTIONS: [&str; 7] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
pub(super) const UNUSED: [&str; 3] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE"];
pub(super) const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];
/// Without the prefix `SQ_RSRC_IMG_`.
pub(super) const DIMENSIONS: [&str; 8] = ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY", "2D_MSAA", "2D_MSAA_ARRAY"];

/// The prefix and the names of an instruction's temporal hints; empty where a value has none.
pub(super) fn temporal_hints(info: &OpInfo, scope: u8) -> (&'static str, [&'static str; 8]) {
    let third = |name| if scope == 3 { "BYPASS" } else { name };
    if info.is(Flags::ATOMIC) {
        let [rt, nt] = if scope >= 2 { ["CASCADE_RT", "CASCADE_NT"] } else { ["", ""] };
        ("TH_ATOMIC_", ["RT", "RETURN", "NT", "NT_RETURN", rt, "", nt, ""])
    } else if info.is(Flags::STORE) {
        ("TH_STORE_", ["RT", "NT", "HT", third("WB"), "NT_RT", "RT_NT", "NT_HT", "NT_WB"])
    } else {
        ("TH_LOAD_", ["RT", "NT", "HT", third("LU"), "NT_RT", "RT_NT", "NT_HT", ""])
    }
}

/// Export targets: the name, the first number, how many are numbered after the name (0 for none), and the sets.
pub(super) fn export_targets(isa: Isa) -> impl Iterator<Item = (&'static str, u8, u8)> {
    let (is_gfx10, is_gfx11) = (isa.generation() >= Generation::Gfx10, isa.generation() >= Generation::Gfx11);
    let targets = [
        (("mrtz", 8, 0), true),
        (("mrt", 0, 8), true),
        (("null", 9, 0), !is_gfx11),
        (("pos", 12, 4 + u8::from(is_gfx10)), true),
        (("prim", 20, 0), is_gfx10),
        (("dual_src_blend", 21, 2), is_gfx11),
        (("param", 32, 32), !is_gfx11),
    ];
    targets.into_iter().filter_map(|(target, exists)| exists.then_some(target))
}

#[rustfmt::skip]
pub(super) const DATA_FORMATS: [&str; 16] = [
    "INVALID", "8", "16", "8_8", "32", "16_16", "10_11_11", "11_11_10", "10_10_10_2", "2_10_10_10", "8_8_8_8", "32_32",
    "16_16_16_16", "32_32_32", "32_32_32_32", "RESERVED_15",
];

pub(super) fn number_formats(isa: Isa) -> [&'static str; 8] {
    let sixth = if isa.generation() <= Generation::Gfx7 { "SNORM_OGL" } else { "RESERVED_6" };
    ["UNORM", "SNORM", "USCALED", "SSCALED", "UINT", "SINT", sixth, "FLOAT"]
}

/// From GFX10 a buffer format is an index, from 1, into the pairs of data and number formats that exist.
pub fn unified_formats(isa: Isa) -> impl Iterator<Item = (u8, u8)> {
    // For each data format, a mask of its number formats.
    let masks: [u8; 15] = match isa.generation() {
        Generation::Gfx10 => [0, 0x3f, 0xbf, 0x3f, 0xb0, 0xbf, 0xbf, 0xbf, 0x3f, 0x3f, 0x3f, 0xb0, 0xbf, 0xb0, 0xb0],
        _ => [0, 0x3f, 0xbf, 0x3f, 0xb0, 0xbf, 0x80, 0x80, 0x33, 0x3f, 0x3f, 0xb0, 0xbf, 0xb0, 0xb0],
    };
    (0..)
        .zip(masks)
        .flat_map(|(data, mask)| (0..8).filter(move |bit| mask >> bit & 1 != 0).map(move |number| (data, number)))
}

/// DPP16 controls but `quad_perm`: the name, the first code, and the range of its argument if it has one.
pub(super) fn dpp_controls(isa: Isa) -> impl Iterator<Item = (&'static str, u32, Option<(u32, u32)>)> {
    let is_old = isa.generation() <= Generation::Gfx9;
    let controls = [
        (("row_shl", 0x101, Some((1, 15))), true),
        (("row_shr", 0x111, Some((1, 15))), true),
        (("row_ror", 0x121, Some((1, 15))), true),
        (("wave_shl", 0x130, Some((1, 1))), is_old),
        (("wave_rol", 0x134, Some((1, 1))), is_old),
        (("wave_shr", 0x138, Some((1, 1))), is_old),
        (("wave_ror", 0x13c, Some((1, 1))), is_old),
        (("row_mirror", 0x140, None), true),
        (("row_half_mirror", 0x141, None), true),
        (("row_bcast", 0x142, Some((15, 15))), is_old),
        (("row_bcast", 0x143, Some((31, 31))), is_old),
        (("row_newbcast", 0x150, Some((0, 15))), isa.is_cdna2_or_later()),
        (("row_share", 0x150, Some((0, 15))), !is_old),
        (("row_xmask", 0x160, Some((0, 15))), !is_old),
    ];
    controls.into_iter().filter_map(|(control, exists)| exists.then_some(control))
}

/// The name and argument of a DPP16 control, if this instruction set has it.
pub(crate) fn dpp_control(isa: Isa, code: u32) -> Option<(&'static str, Option<u32>)> {
    if code < 0x100 {
        return Some(("quad_perm", Some(code)));
    }
    dpp_controls(isa).find_map(|(name, first, range)| {
        let (least, most) = range.unwrap_or((0, 0));
        let argument = least + code.checked_sub(first)?;
        (argument <= most).then_some((name, range.map(|_| argument)))
    })
}
