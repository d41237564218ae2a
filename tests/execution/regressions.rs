//! Faults that random programs and the comparison with llc have found.

use amdc_emulator::Options;
use amdc_emulator::shader::{Memory, Shader, WaveInputs};

use crate::Compiled;
use crate::common::{Sandbox, kernel};

#[test]
fn a_scalar_pair_named_twice_takes_the_constant_bus_once() {
    let body = "%s = call i32 @llvm.amdgcn.readfirstlane.i32(i32 %x)
        %one = insertelement <2 x i32> poison, i32 %s, i32 0
        %both = insertelement <2 x i32> %one, i32 %s, i32 1
        %d = bitcast <2 x i32> %both to double
        %is_number = fcmp ord double %d, %d
        %y = select i1 %is_number, i32 %x, i32 99";
    Compiled::new(&kernel("k", "", body)).expect_lanes("k", |lane| lane);
}

#[test]
fn constant_expressions_take_and_replace_elements() {
    let pair = "<2 x i32> bitcast (i64 ptrtoint (ptr addrspace(1) @variable to i64) to <2 x i32>)";
    let changed = format!("<2 x i32> insertelement ({pair}, i32 7, i32 1)");
    let body = format!(
        "%address = ptrtoint ptr addrspace(1) @variable to i32
        %zero = sub i32 extractelement ({changed}, i32 0), %address
        %seven = add i32 extractelement ({changed}, i32 1), %zero
        %y = add i32 %x, %seven"
    );
    let source = kernel("k", "", &body) + "\n@variable = addrspace(1) global i32 0";
    Compiled::new(&source).expect_lanes("k", |lane| lane + 7);
}

/// Runs a pixel shader whose `%x` is the lane's number and whose `body` defines `%y`. Returns each target's exports.
fn shade(body: &str, exec: u64) -> Vec<[u32; 64]> {
    let source = format!(
        "target triple = \"amdgcn-amd-amdpal\"
        define amdgpu_ps void @main(<2 x i32> %ids) convergent {{
        entry:
          %x = extractelement <2 x i32> %ids, i32 0
          {body}
          %colour = bitcast i32 %y to float
          call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float %colour, float poison, float poison, float poison, i1 true, i1 true)
          ret void
        }}"
    );
    let sandbox = Sandbox::new();
    sandbox.write("test.ll", source);
    let each = |target| {
        sandbox.amdc(&format!("compile test.ll --no-cache --verify-each -o test.elf --target {target}"));
        let vgprs = vec![std::array::from_fn(|lane| lane as u32); 2];
        let inputs = WaveInputs { vgprs, exec, ..WaveInputs::default() };
        let shader = Shader::load(&sandbox.read("test.elf")).unwrap();
        let mut memory = Memory::default();
        memory.map(1 << 40, vec![0; 256], "a buffer".into(), true);
        let outputs = shader.run_wave(&mut memory, &inputs, Options::default()).unwrap();
        assert_eq!(outputs.exports.len(), 1, "{target}");
        outputs.exports[0].channels[0].unwrap_or([0; 64])
    };
    ["gfx900", "gfx1030", "gfx1150"].map(each).into()
}

#[test]
fn a_demote_keeps_the_helpers_of_a_lane_that_is_elsewhere() {
    let body = "%is_odd = trunc i32 %x to i1
        br i1 %is_odd, label %demote, label %join
      demote:
        call void @llvm.amdgcn.wqm.demote(i1 false)
        br label %join
      join:
        %tripled = mul i32 %x, 3
        %next = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %tripled, i32 85, i32 15, i32 15, i1 true)
        %y = call i32 @llvm.amdgcn.wqm.i32(i32 %next)";
    assert!(shade(body, 0xff).iter().all(|lanes| [lanes[0], lanes[4]] == [3, 15]));
}

#[test]
fn strict_quads_see_the_arguments_of_helper_lanes() {
    let body = "%next = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %x, i32 85, i32 15, i32 15, i1 true)
        %strict = call i32 @llvm.amdgcn.strict.wqm.i32(i32 %next)
        %sum = add i32 %strict, %x
        %y = call i32 @llvm.amdgcn.wqm.i32(i32 %sum)";
    assert!(shade(body, 0x11).iter().all(|lanes| [lanes[0], lanes[4]] == [1, 9]));
}

#[test]
fn lds_that_an_attribute_reserves_is_there_and_holds_no_variable() {
    let body = "%own = getelementptr i32, ptr addrspace(3) inttoptr (i32 4 to ptr addrspace(3)), i32 %x
        %slot = getelementptr i32, ptr addrspace(3) %own, i32 -1
        store volatile i32 %x, ptr addrspace(3) %slot
        store volatile i32 77, ptr addrspace(3) @shared
        %y = load volatile i32, ptr addrspace(3) %slot";
    let source = kernel("k", r#""amdgpu-lds-size"="256,512""#, body) + "@shared = addrspace(3) global i32 poison";
    Compiled::new(&source).expect_lanes("k", |lane| lane);
}

#[test]
fn gds_is_addressed_from_its_start() {
    let body = "%at = shl i32 %x, 2
        %slot = inttoptr i32 %at to ptr addrspace(2)
        store volatile i32 %x, ptr addrspace(2) %slot
        store volatile i32 7, ptr addrspace(3) @shared
        %y = atomicrmw add ptr addrspace(2) %slot, i32 1 monotonic";
    let source = format!("@shared = addrspace(3) global i32 poison\n{}", kernel("k", "", body));
    Compiled::for_targets(&source, &["gfx700", "gfx900"]).expect_lanes("k", |lane| lane);
}

#[test]
fn a_shift_by_the_last_register_is_moved_on_gfx90a() {
    let body = "%amount = call i32 asm \"v_and_b32 $0, 7, $1\", \"={v7},v\"(i32 %x)
        %wide = zext i32 %amount to i64
        %shifted = lshr i64 1095216660480, %wide
        %y = trunc i64 %shifted to i32";
    Compiled::for_targets(&kernel("k", "", body), &["gfx90a"])
        .expect_lanes("k", |lane| (0xff_u64 << 32 >> (lane & 7)) as u32);
}

#[test]
fn a_volatile_store_follows_other_accesses() {
    let body = "%slot = getelementptr i32, ptr addrspace(1) @words, i32 %x
        store i32 1, ptr addrspace(1) %slot
        %far = getelementptr i32, ptr addrspace(1) %slot, i32 64
        store volatile i32 %x, ptr addrspace(1) %far
        %y = load volatile i32, ptr addrspace(1) %far";
    let source =
        format!("@words = internal addrspace(1) global [128 x i32] zeroinitializer\n{}", kernel("k", "", body));
    Compiled::new(&source).expect_lanes("k", |lane| lane);
}

#[test]
fn half_of_a_lane_mask_is_rewritten() {
    let body = "%is_odd = trunc i32 %x to i1
        %mask = call i64 @llvm.amdgcn.ballot.i64(i1 %is_odd)
        %first = select i1 %is_odd, i32 %x, i32 0
        %wider = or i64 %mask, -4294967296
        %is_chosen = call i1 @llvm.amdgcn.inverse.ballot.i64(i64 %wider)
        %y = select i1 %is_chosen, i32 %first, i32 99";
    let expected = |lane| {
        if lane % 2 == 1 {
            lane
        } else if lane < 32 {
            99
        } else {
            0
        }
    };
    Compiled::for_targets(&kernel("k", "", body), &["gfx1100 --wave 64", "gfx1150 --wave 64"])
        .expect_lanes("k", expected);
}

#[test]
fn flat_pointers_reach_lds_and_the_stack_in_each_code_object_version() {
    let body = "%own = alloca i32, addrspace(5)
        %slot = getelementptr i32, ptr addrspace(3) @shared, i32 %x
        %in_lds = addrspacecast ptr addrspace(3) %slot to ptr
        %on_stack = addrspacecast ptr addrspace(5) %own to ptr
        store volatile i32 1, ptr addrspace(3) %slot
        store volatile i32 2, ptr addrspace(5) %own
        %is_odd = trunc i32 %x to i1
        %either = select i1 %is_odd, ptr %in_lds, ptr %on_stack
        %y = load volatile i32, ptr %either";
    for version in [400, 500] {
        let flags =
            format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {version}}}");
        let source = format!("@shared = addrspace(3) global [64 x i32] poison\n{}\n{flags}", kernel("k", "", body));
        Compiled::for_targets(&source, &["gfx700", "gfx803", "gfx900"]).expect_lanes("k", |lane| 2 - lane % 2);
    }
}

#[test]
fn private_memory_is_set_up_for_a_kernel_without_a_frame() {
    let body = "%is_never = icmp ugt i32 %x, 64
        br i1 %is_never, label %access, label %join
      access:
        %address = inttoptr i32 %x to ptr addrspace(5)
        store volatile i32 %x, ptr addrspace(5) %address
        br label %join
      join:
        %y = add i32 %x, 1";
    let compiled = Compiled::new(&kernel("k", "", body));
    compiled.expect_lanes("k", |lane| lane + 1);
    for (target, object) in &compiled.0 {
        let file = amdc_object::ElfFile::parse(object).unwrap();
        // ENABLE_PRIVATE_SEGMENT, the first bit of COMPUTE_PGM_RSRC2.
        assert_eq!(file.kernels().next().unwrap().descriptor[52] & 1, 1, "{target}");
    }
}

#[test]
fn a_helper_lane_leaves_a_loop_of_compare_and_swap() {
    let body = "%slot = getelementptr i32, ptr addrspace(1) inttoptr (i64 1099511627776 to ptr addrspace(1)), i32 %x
        %old = atomicrmw xor ptr addrspace(1) %slot, i32 5 monotonic
        %next = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %x, i32 85, i32 15, i32 15, i1 true)
        %y = call i32 @llvm.amdgcn.wqm.i32(i32 %next)";
    assert!(shade(body, 0x11).iter().all(|lanes| [lanes[0], lanes[4]] == [1, 5]));
}

#[test]
fn a_swap_of_halves_does_nothing_in_wave32() {
    let body = "%swapped = call i32 @llvm.amdgcn.permlane64.i32(i32 %x)
        %y = add i32 %swapped, %x";
    Compiled::for_targets(&kernel("k", "", body), &["gfx1100"]).expect_lanes("k", |lane| 2 * lane);
}

#[test]
fn the_first_true_element_is_found() {
    let body = "%nibble = trunc i32 %x to i4
        %bits = bitcast i4 %nibble to <4 x i1>
        %y = call i32 @llvm.experimental.cttz.elts.i32.v4i1(<4 x i1> %bits, i1 false)";
    Compiled::new(&kernel("k", "", body)).expect_lanes("k", |lane| (lane | 16).trailing_zeros());
}

#[test]
fn a_callee_that_moves_between_spaces_is_given_the_apertures() {
    let callee = "define internal void @move(ptr %to, i32 %x, i32 %bytes) noinline {
          %from = alloca i32, addrspace(5)
          store i32 %x, ptr addrspace(5) %from
          call void @llvm.memmove(ptr %to, ptr addrspace(5) %from, i32 %bytes, i1 false)
          ret void
        }";
    let body = "%to = addrspacecast ptr addrspace(1) %place to ptr
        %tripled = mul i32 %x, 3
        call void @move(ptr %to, i32 %tripled, i32 4)
        %y = load i32, ptr addrspace(1) %place";
    let source = format!("{callee}\n{}", kernel("k", "", body));
    Compiled::for_targets(&source, &["gfx700", "gfx802", "gfx900"]).expect_lanes("k", |lane| 3 * lane);
}

#[test]
fn a_wave_that_is_left_with_helpers_alone_exports_once() {
    let body = "%next = call i32 @llvm.amdgcn.mov.dpp.i32(i32 %x, i32 85, i32 15, i32 15, i1 true)
        %y = call i32 @llvm.amdgcn.wqm.i32(i32 %next)
        %survives = icmp ne i32 %x, 0
        call void @llvm.amdgcn.kill(i1 %survives)";
    assert!(shade(body, 1).iter().all(|lanes| *lanes == [0; 64]));
}

#[test]
fn what_leaves_an_inner_loop_may_still_change_in_the_outer() {
    let body = "br label %outer
      outer:
        %sum = phi i32 [0, %entry], [%y, %after]
        br label %inner
      inner:
        %turn = phi i32 [0, %outer], [%next, %inner]
        %tripled = mul i32 %sum, 3
        %next = add i32 %turn, 1
        %goes_on = icmp ult i32 %next, %x
        br i1 %goes_on, label %inner, label %after
      after:
        %y = add i32 %tripled, 1
        %is_small = icmp ult i32 %y, %x
        br i1 %is_small, label %outer, label %end
      end:";
    let expected = |lane| [1, 4, 13, 40, 121].into_iter().find(|&sum| sum >= lane).unwrap();
    Compiled::new(&kernel("k", "\"amdc-unoptimized\"", body)).expect_lanes("k", expected);
}

#[test]
fn inline_assembly_may_clobber_the_first_registers_that_calls_preserve() {
    let callees = "define internal i32 @double(i32 %x) noinline {
          %y = shl i32 %x, 1
          ret i32 %y
        }
        define internal i32 @outer(i32 %x) noinline {
          %doubled = call i32 @double(i32 %x)
          call void asm sideeffect \"v_mov_b32 v40, 0\\0As_mov_b32 s60, 0\", \"~{v40},~{s60}\"()
          %y = call i32 @double(i32 %doubled)
          ret i32 %y
        }";
    let source = format!("{callees}\n{}", kernel("k", "", "%y = call i32 @outer(i32 %x)"));
    Compiled::new(&source).expect_lanes("k", |lane| 4 * lane);
}
