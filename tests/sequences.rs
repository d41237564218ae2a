//! What the hardware and the calling conventions ask for, and the emulator cannot show: so these read the assembly.

mod common;

use common::*;

fn compile(system: &str, target: &str, source: &str) -> std::process::Output {
    let sandbox = Sandbox::new();
    sandbox.write("input.ll", format!("target triple = \"amdgcn-amd-{system}\"\n{source}"));
    sandbox.attempt(&format!("compile input.ll --no-cache --target {target} --emit asm -o -"))
}

#[track_caller]
fn assembly(system: &str, target: &str, source: &str) -> String {
    let output = compile(system, target, source);
    assert!(output.status.success(), "{}", text(&output.stderr));
    text(&output.stdout)
}

#[track_caller]
fn has_in_order(assembly: &str, pieces: &[&str]) {
    let mut rest = assembly;
    for piece in pieces {
        rest = rest.split_once(*piece).unwrap_or_else(|| panic!("no `{piece}` in its place in\n{assembly}")).1;
    }
}

#[test]
fn a_caller_saves_what_a_callee_of_the_other_convention_may_change() {
    for (own, other, registers) in [("", "amdgpu_gfx", [34, 39, 48, 55]), ("amdgpu_gfx", "", [6, 29, 72, 95])] {
        let source = format!("define {own} void @f(ptr inreg %g) {{\ncall {other} void %g()\nret void\n}}");
        let code = assembly("amdpal", "gfx1030", &source);
        for register in registers {
            has_in_order(
                &code,
                &[&format!(", s{register}, "), "s_swappc_b64", &format!("v_readlane_b32 s{register},")],
            );
        }
    }
}
