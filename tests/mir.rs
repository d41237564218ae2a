//! Generic MIR: it compiles to code that runs, before the legalizer and after, and LLVM reads what amdc prints.

mod common;

use common::*;

/// The body of a function of `$vgpr0`, and what it must give.
type Case = (&'static str, fn(u32) -> u32);

const CASES: [Case; 5] = [
    (
        "%c:_(s64) = G_CONSTANT i64 578437695752307201
         %v:_(<8 x s8>) = G_BITCAST %c
         %seven:_(s32) = G_CONSTANT i32 7
         %i:_(s32) = G_AND %x, %seven
         %wide:_(s64) = G_ZEXT %i(s32)
         %e:_(s8) = G_EXTRACT_VECTOR_ELT %v, %wide
         %y:_(s32) = G_ZEXT %e",
        |x| x % 8 + 1,
    ),
    (
        "%h:_(s16) = G_TRUNC %x
         %zero:_(s16) = G_CONSTANT i16 0
         %pair:_(<2 x s16>) = G_BUILD_VECTOR %zero, %zero
         %odd:_(s1) = G_TRUNC %x
         %v:_(<2 x s16>) = G_INSERT_VECTOR_ELT %pair, %h, %odd
         %y:_(s32) = G_BITCAST %v",
        |x| x << (16 * (x % 2)),
    ),
    (
        "%big:_(s128) = G_CONSTANT i128 -1
         %w:_(s128) = G_ZEXT %x
         %sum:_(s128), %carry:_(s1) = G_UADDO %big, %w
         %a:_(s32), %b:_(s32), %c:_(s32), %d:_(s32) = G_UNMERGE_VALUES %sum
         %y:_(s32) = G_SELECT %carry, %a, %d",
        |x| x.wrapping_sub(1),
    ),
    (
        "%f:_(s32) = G_UITOFP %x
         %half:_(s32) = G_FCONSTANT float 5.000000e-01
         %p:_(s32) = nnan G_FMUL %f, %half
         %n:_(s32) = G_FPTOSI %p
         %y:_(s32) = G_SEXT_INREG %n, 4",
        |x| ((x as i32 / 2) << 28 >> 28) as u32,
    ),
    (
        "%zero:_(s32) = G_CONSTANT i32 0
         %one:_(s32) = G_CONSTANT i32 1
       bb.1.loop:
         %i:_(s32) = G_PHI %zero, %bb.0, %next, %bb.1
         %y:_(s32) = G_PHI %zero, %bb.0, %sum, %bb.1
         %sum:_(s32) = G_ADD %y, %i
         %next:_(s32) = G_ADD %i, %one
         %more:_(s1) = G_ICMP intpred(ult), %i, %x
         G_BRCOND %more, %bb.1
       bb.2:",
        |x| (0..x).sum(),
    ),
];

const LEGALIZE: &str = "-mtriple=amdgcn-- -mcpu=gfx1030 -run-pass=legalizer";

fn file(body: &str) -> String {
    format!("---\nname: f\nbody: |\n  bb.0:\n    %x:_(s32) = COPY $vgpr0\n    {body}\n    $vgpr0 = COPY %y\n...\n")
}

/// Joins the function's assembly to that of a kernel that calls it.
fn run(sandbox: &Sandbox, name: &str) -> Vec<u32> {
    sandbox.write("k.ll", kernel("k", "", "%y = call i32 @f(i32 %x)") + "declare hidden i32 @f(i32)");
    let caller = sandbox.amdc("compile k.ll --target gfx1030 --emit asm -o -");
    let callee = sandbox.amdc(&format!("compile {name} --target gfx1030 --emit asm -o -")).replace(".L", ".Lcallee");
    let enough_registers = |line: &str| match line.split_once(".amdhsa_next_free_") {
        Some((_, rest)) => format!(".amdhsa_next_free_{} 64\n", &rest[..4]),
        None => format!("{line}\n"),
    };
    let callee = callee.split(".amdgpu_metadata").next().unwrap();
    sandbox.write("both.s", callee.to_owned() + &caller.lines().map(enough_registers).collect::<String>());
    sandbox.amdc("compile both.s --target gfx1030 -o both.hsaco");
    sandbox.run_over_lanes("both.hsaco", "k")
}

#[test]
fn functions_run_right_before_and_after_the_legalizer() {
    let sandbox = Sandbox::new();
    for (body, expected) in CASES {
        sandbox.write("before.mir", file(body).replace('\n', "\r\n"));
        sandbox.amdc(&format!("llc before.mir {LEGALIZE} -o after.mir"));
        let after = text(&sandbox.read("after.mir"));
        assert!(!after.contains("_VECTOR_ELT") && !after.contains("s128") && !after.contains("x s8>"), "{after}");
        for name in ["before.mir", "after.mir"] {
            assert_eq!(run(&sandbox, name), (0..64).map(expected).collect::<Vec<_>>(), "{name}: {after}");
        }
    }
}

#[test]
fn bad_instructions_are_refused_with_their_line() {
    let sandbox = Sandbox::new();
    let cases = [
        ("%y:_(s64) = G_ADD %x, %x", "do not suit"),
        ("%y:_(s32) = G_ADD %x, %z", "%z is not defined"),
        ("%y:_(s32) = G_VAARG %x", "G_VAARG is not supported"),
        ("%y:vgpr_32 = V_MOV_B32_e32 0, implicit $exec", "V_MOV_B32_e32 is not supported"),
        ("%y:_(s32) = G_PHI %x, %bb.7", "a block of this function"),
    ];
    for (body, message) in cases {
        sandbox.write("bad.mir", file(body));
        let output = sandbox.attempt("compile bad.mir --target gfx1030 --no-cache");
        let printed = text(&output.stderr);
        assert!(
            output.status.code() == Some(1) && printed.contains(message) && printed.contains("bad.mir:6:5"),
            "{printed}"
        );
    }
}

#[test]
#[ignore = "needs llvm-22"]
fn llc_reads_back_what_the_legalizer_prints() {
    let memory = "%p:_(p1) = COPY $sgpr0_sgpr1
    %q:_(p3) = COPY $vgpr1
    %v:_(<3 x s16>) = G_LOAD %p :: (volatile load (<3 x s16>), align 2, addrspace 1)
    G_STORE %v, %q :: (store (<3 x s16>), align 4, addrspace 3)
    %b:_(s32) = G_SEXTLOAD %q :: (load (s8), addrspace 3)
    %old:_(s32) = G_ATOMICRMW_UMAX %p, %b :: (load store syncscope(\"agent\") acq_rel (s32), addrspace 1)
    %d:_(s64) = G_SITOFP %old
    %r:_(s64) = G_FDIV %d, %d
    S_NOP 0, implicit %r
    %n:_(s32) = G_CTLZ %r
    %y:_(s32) = G_UDIV %x, %n";
    let sandbox = Sandbox::new();
    for body in CASES.map(|(body, _)| body).into_iter().chain([memory]) {
        sandbox.write("before.mir", file(body));
        sandbox.amdc(&format!("llc before.mir {LEGALIZE} -o after.mir"));
        succeed(&mut sandbox.tool("llc-22", &format!("after.mir {LEGALIZE} -verify-machineinstrs -o /dev/null")));
    }
}
