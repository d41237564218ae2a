//! Small kernels in assembly, with values worked out from the instructions' definitions.

use amdc_emulator::{Argument, Error, Launch, Options, Trace, run};

/// `body` finds each lane's number in v0, and leaves its result in v1. Statements are separated by ` / `.
fn object(target: &str, body: &str, denormals: u8) -> Vec<u8> {
    let accumulators = if target == "gfx942" { ".amdhsa_accum_offset 24" } else { "" };
    let text = format!(
        ".globl k\n.type k,@function\n.p2align 8\nk:\ns_load_dwordx2 s[0:1], s[0:1], 0\ns_waitcnt 0\n{}\n\
         v_lshlrev_b32 v0, 2, v0\nglobal_store_dword v0, v1, s[0:1]\ns_endpgm\n.rodata\n.p2align 6\n\
         .amdhsa_kernel k\n.amdhsa_next_free_vgpr 24\n.amdhsa_next_free_sgpr 8\n.amdhsa_user_sgpr_kernarg_segment_ptr 1\n\
         .amdhsa_group_segment_fixed_size 256\n.amdhsa_float_denorm_mode_32 {denormals}\n{accumulators}\n.end_amdhsa_kernel\n\
         .amdgpu_metadata\namdhsa.kernels: [{{.name: k, .symbol: k.kd, .kernarg_segment_size: 8, .max_flat_workgroup_size: 64,\n  \
         .args: [{{.offset: 0, .size: 8, .value_kind: global_buffer}}]}}]\n.end_amdgpu_metadata",
        body.replace(" / ", "\n")
    );
    amdc_asm::assemble_file(text.as_bytes(), target.parse().unwrap(), None).unwrap().to_code_object().unwrap()
}

fn launch() -> Launch {
    Launch {
        dynamic_lds: 0,
        kernel: "k".into(),
        global_size: [64, 1, 1],
        local_size: [64, 1, 1],
        args: vec![Argument::Buffer(vec![0; 256])],
    }
}

fn results(object: &[u8]) -> Result<Vec<u32>, Error> {
    let outcome = run(object, &launch(), Options { step_limit: 1000, ..Options::default() })?;
    Ok(outcome.buffers[&0].as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)).collect())
}

#[track_caller]
fn gives(target: &str, body: &str, expected: impl Fn(u32) -> u32) {
    assert_eq!(results(&object(target, body, 3)), Ok((0..64).map(expected).collect()));
}

#[track_caller]
fn faults(body: &str, cause: &str) {
    let error = results(&object("gfx1030", body, 3)).unwrap_err().to_string();
    assert!(error.contains(cause) && error.contains("at k+0x"), "{error}");
}

#[test]
fn modifiers_select_and_saturate() {
    gives("gfx900", "v_mov_b32 v1, -1 / v_add_u32_sdwa v1, v0, v1 dst_sel:BYTE_1 src1_sel:BYTE_3", |lane| {
        0xffff_00ff | ((lane + 255) & 255) << 8
    });
    gives("gfx1030", "v_sub_nc_u32 v1, 5, v0 clamp", |lane| 5u32.saturating_sub(lane));
    gives("gfx1030", "v_lshl_or_b32 v1, v0, 16, 3 / v_pk_mul_lo_u16 v1, v1, v1 op_sel:[1,0] op_sel_hi:[1,1]", |lane| {
        (lane * lane) << 16 | (3 * lane)
    });
    gives("gfx1100", "v_mov_b32 v1, v0 / v_add_f16 v1.h, -1.0, 4.0", |lane| 0x4200_0000 | lane);
}

#[test]
fn lanes_exchange_values() {
    gives("gfx900", "v_mov_b32 v1, 7 / v_mov_b32 v1, v0 row_shr:2 row_mask:0x7", |lane| {
        if lane % 16 < 2 || lane >= 48 { 7 } else { lane - 2 }
    });
    gives("gfx1030", "v_permlanex16_b32 v1, v0, 0, 0", |lane| lane & !15 ^ 16);
    gives("gfx1030", "ds_swizzle_b32 v1, v0 offset:swizzle(SWAP,4) / s_waitcnt 0", |lane| lane ^ 4);
    gives("gfx1100", "v_mov_b32 v1, 9 / v_mov_b32 v2, v0 / v_dual_mov_b32 v2, v1 :: v_dual_mov_b32 v1, v2", |lane| {
        lane
    });
}

#[test]
fn a_barrier_orders_waves() {
    let body = "v_lshlrev_b32 v2, 2, v0 / ds_write_b32 v2, v0 / s_waitcnt 0 / s_barrier / v_xor_b32 v2, 128, v2 / ds_read_b32 v1, v2 / s_waitcnt 0";
    gives("gfx1030", body, |lane| lane ^ 32);
}

#[test]
fn the_mode_decides_denormals() {
    let doubled = |denormals| results(&object("gfx1030", "v_add_f32 v1, v0, v0", denormals)).unwrap()[5];
    assert_eq!([doubled(0), doubled(3)], [0, 10]);
}

#[test]
fn matrices_multiply() {
    // A's row i is all i and B is all ones, so D's row i is 4i. A lane's second register has row 4 * (lane / 16) + 1.
    let body = "v_and_b32 v2, 15, v0 / v_cvt_f32_u32 v2, v2 / v_mov_b32 v3, 1.0 / v_mfma_f32_16x16x4_f32 v[4:7], v2, v3, 0 / v_cvt_u32_f32 v1, v5";
    gives("gfx942", body, |lane| 4 * (4 * (lane / 16) + 1));
}

#[test]
fn faults_name_their_cause() {
    faults("ds_read_b32 v1, v0 / v_mov_b32 v1, v1", "v1 is read before its load was waited for with lgkmcnt");
    faults("v_mov_b32 v24, 0", "v24 is beyond the 24 that the kernel declares");
    faults("v_add_nc_u32 v0, 1, v0", "lane 31: an access of 4 bytes at offset 256 is outside argument 0");
    faults("ds_write_b32 v0, v0 offset:255", "outside the 256 bytes of LDS");
    faults("1: s_branch 1b", "has not ended after 1000 instructions");
    faults("ds_gws_sema_v gds", "does not model");
}

#[test]
fn a_launch_must_fit_its_kernel() {
    let error = |launch| run(&object("gfx1030", "", 3), &launch, Options::default()).unwrap_err().to_string();
    assert_eq!(error(Launch { kernel: "other".into(), ..launch() }), "the object has no kernel `other`; it has: k");
    assert_eq!(error(Launch { args: vec![], ..launch() }), "the kernel takes 1 arguments, but the launch gives 0");
    assert_eq!(
        error(Launch { local_size: [65, 1, 1], ..launch() }),
        "a work-group of 65 is over the kernel's limit of 64"
    );
}

#[test]
fn a_trace_shows_one_waves_results() {
    let mut lines = Vec::new();
    let trace = Some(Trace { wave: 1, receiver: &mut |line| lines.push(line.to_owned()) });
    let outcome =
        run(&object("gfx1030", "v_lshrrev_b32 v1, 4, v0", 3), &launch(), Options { trace, ..Options::default() })
            .unwrap();
    assert_eq!((outcome.instructions, lines.len()), (12, 6));
    assert!(lines[2].ends_with("v1=[2*16 3*16]"), "{}", lines[2]);
}
