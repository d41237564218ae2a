//! GLSL and HLSL in a manifest, through the user's own front end.

mod common;

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use common::*;
use serde_json::Value;

fn uber() -> Sandbox {
    let sandbox = Sandbox::new();
    succeed(sandbox.tool("cp", "--recursive").args([&example("uber"), "my game é"]));
    let _ = std::fs::remove_dir_all(sandbox.path("my game é/out"));
    sandbox
}

fn build(sandbox: &Sandbox) -> Value {
    serde_json::from_slice(&sandbox.command("build --json").arg("my game é/amdc.toml").output().unwrap().stdout)
        .unwrap()
}

fn edit(sandbox: &Sandbox, name: &str, from: &str, to: &str) {
    let name = format!("my game é/{name}");
    let before = text(&sandbox.read(&name));
    assert!(before.contains(from));
    sandbox.write(&name, before.replace(from, to));
}

#[test]
#[ignore = "needs glslangValidator"]
fn the_front_end_runs_only_for_what_changed() {
    let sandbox = uber();
    let runs = || build(&sandbox)["front_end"]["ran"].as_u64().unwrap();
    let first = build(&sandbox);
    assert_eq!((&first["ok"], &first["front_end"]["ran"]), (&true.into(), &27.into()), "{first}");
    // Without lights, four permutations are one, with the alpha test and without it.
    assert_eq!(first["equal_after_simplify"], 6);
    assert!(
        sandbox.path("my game é/out/gfx1100/surface.frag.ALPHA_TEST=1.LIGHTS=4.NORMAL_MAP=0.SPECULAR=1.elf").exists()
    );
    assert_eq!(runs(), 0);

    edit(&sandbox, "include/lighting.glsl", "32.0", "16.0");
    assert_eq!(runs(), 24);
    edit(&sandbox, "amdc.toml", "GROUP_SIZE = 64", "GROUP_SIZE = 32");
    assert_eq!(runs(), 1);
    edit(&sandbox, "surface.vert", "void main", "// A remark.\nvoid main");
    let remarked = build(&sandbox);
    assert_eq!((&remarked["front_end"]["ran"], computed(&remarked)), (&2.into(), [].into()));
    // A file beside the source hides the one in the include directory.
    sandbox.write("my game é/lighting.glsl", "broken");
    let failed = build(&sandbox);
    let file = &failed["files"][2];
    assert!(file["diagnostics"][0]["message"].as_str().unwrap().contains("glslangValidator failed"), "{file}");
    assert_eq!(
        (&failed["files"][0]["ok"], &file["permutation"]),
        (&true.into(), &"ALPHA_TEST=0.LIGHTS=0.NORMAL_MAP=0.SPECULAR=0".into())
    );
}

#[test]
#[ignore = "needs glslangValidator"]
fn watching_follows_an_include_even_if_it_is_broken_from_the_start() {
    let sandbox = Sandbox::new();
    sandbox.write("a.comp", "#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"a b.h\"\n");
    let body = |value: u32| format!("layout(binding = 0) buffer B {{ uint x; }};\nvoid main() {{ x = {value}; }}\n");
    sandbox.write("a b.h", "broken;\n");
    sandbox.write("amdc.toml", "[[group]]\nsources = ['a.comp']\ntargets = ['gfx1030']");
    let mut watcher = sandbox.command("build --watch").stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(watcher.stderr.take().unwrap()).lines();
    let mut rounds = lines.filter(|line| line.as_ref().unwrap().starts_with("watching"));
    rounds.next();
    let [before, after] = [1, 22].map(|value| {
        sandbox.write("new.h", body(value));
        std::fs::rename(sandbox.path("new.h"), sandbox.path("a b.h")).unwrap();
        rounds.next();
        sandbox.tree("out/gfx1030")
    });
    watcher.kill().and_then(|()| watcher.wait()).unwrap();
    assert!(before.len() == 1 && after != before);
}

/// The stand-in for dxc checks only what it is asked, and how often.
#[test]
fn dxc_gets_its_own_flags_and_runs_again_when_it_changes() {
    let sandbox = Sandbox::new();
    let install = |version: &str| {
        let script = format!(
            "#!/bin/sh\n# {version}\necho \"$*\" >>calls\ncase \"$*\" in\n*-M*) echo 'a: sky.hlsl';;\n*-Fo*) shift $(($# - 2)); : >\"$1\";;\nesac\n"
        );
        sandbox.write("script", script);
        succeed(&mut sandbox.tool("install", "script dxc"));
    };
    sandbox.write("sky.hlsl", "");
    let group = "[[group]]\nsources = ['sky.hlsl']\ntargets = ['gfx1030']\nentries = ['Shade']\nfront-end = './dxc'\ndefines = { FOG = true }\n";
    sandbox.write("amdc.toml", group);
    assert!(text(&sandbox.attempt("build").stderr).contains("set `stage`"));
    sandbox.write("amdc.toml", format!("{group}stage = 'fragment'"));
    assert!(text(&sandbox.attempt("build").stderr).contains("`./dxc`: it was not found"));
    let compiles = || {
        sandbox.attempt("build --no-cache");
        text(&sandbox.read("calls"))
            .matches("-spirv -E Shade -T ps_6_2 -fspv-target-env=vulkan1.2 -DFOG=1 -Fo ")
            .count()
    };
    install("1");
    assert_eq!((compiles(), compiles()), (1, 1));
    install("1.1");
    assert_eq!(compiles(), 2);
}

#[test]
#[ignore = "needs glslangValidator"]
fn pipeline_state_reaches_the_code_from_a_manifest_or_a_file_and_reflection_comes_back() {
    let sandbox = Sandbox::new();
    let shader = "layout(set = 1, binding = 2) uniform Tint { vec4 tint; };\nlayout(location = 0) out vec4 colour;";
    sandbox.write("a.frag", format!("#version 450\n{shader}\nvoid main() {{ colour = tint; }}"));
    succeed(&mut sandbox.tool("glslangValidator", "-V --target-env vulkan1.2 a.frag -o a.spv"));
    let state = "color-formats = ['R8G8B8A8_UNORM']\nbindings = [{ set = 1, binding = 2, offset = 16 }]\n";
    sandbox.write(
        "amdc.toml",
        format!("[[group]]\nsources = ['a.frag']\ntargets = ['gfx1030']\n[group.pipeline]\n{state}"),
    );
    sandbox.write("state.toml", state);
    sandbox.write(
        "state.json",
        r#"{"color_formats": ["r8g8b8a8_unorm"], "bindings": [{"set": 1, "binding": 2, "offset": 16}]}"#,
    );
    let offset = |line: &str| sandbox.json(line)["files"][0]["reflection"]["bindings"][0]["offset"].as_u64().unwrap();
    assert_eq!([offset("build"), offset("build"), offset("compile a.spv --target gfx1030 -o plain")], [16, 16, 128]);
    for file in ["state.toml", "state.json"] {
        assert_eq!(offset(&format!("compile a.spv --target gfx1030 -o stated --pipeline {file}")), 16);
        assert!(
            sandbox.read("stated") == sandbox.read("out/gfx1030/a.frag.elf")
                && sandbox.read("stated") != sandbox.read("plain")
        );
    }
    sandbox.write("state.toml", "samples = 3");
    assert!(text(&sandbox.attempt("compile a.spv --target gfx1030 --pipeline state.toml").stderr).contains("not 3"));
}

#[test]
#[ignore = "needs glslangValidator"]
fn a_triple_makes_a_compute_shader_a_kernel_that_runs() {
    let sandbox = Sandbox::new();
    let main = "[numthreads(64, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { words[id.x] *= FACTOR; }";
    sandbox.write("k.comp.hlsl", format!("RWStructuredBuffer<uint> words;\n{main}\n"));
    let group =
        "sources = ['*.hlsl']\ntargets = ['gfx1030']\ntriple = 'amdgcn-amd-amdhsa'\ndefines = { FACTOR = [3, 5] }";
    sandbox.write("amdc.toml", format!("[[group]]\n{group}"));
    sandbox.amdc("build");
    let third = |factor: u32| sandbox.run_over_lanes(&format!("out/gfx1030/k.comp.FACTOR={factor}.hsaco"), "main")[2];
    assert_eq!([third(3), third(5)], [6, 10]);
}

#[test]
fn an_include_that_is_edited_during_a_build_and_then_restored_leaves_no_stale_permutation() {
    let sandbox = Sandbox::new();
    // Asked to, it edits the header once, as a user might while the first permutation is being translated.
    let script = "#!/bin/sh\ncase \"$*\" in\n*-M*) echo 'a: sky.frag.hlsl header';;\n*-Fo*) shift $(($# - 2))\n\
        if [ -e edit ]; then sleep 0.1; rm edit; echo new >header; fi\ncp header \"$1\";;\nesac\n";
    sandbox.write("script", script);
    succeed(&mut sandbox.tool("install", "script dxc"));
    let group = "sources = ['*.hlsl']\ntargets = ['gfx1030']\nfront-end = './dxc'\ndefines = { FOG = [0, 1] }";
    sandbox.write("amdc.toml", format!("[[group]]\n{group}"));
    let translations = |source: &str| {
        sandbox.write("sky.frag.hlsl", source);
        sandbox.write("header", "old\n");
        sandbox.attempt("build --no-cache --jobs 1");
        let kept = sandbox.tree("out/.spirv").into_iter();
        let made = kept.filter(|(path, _)| path.extension().is_some_and(|extension| extension == "spv"));
        made.map(|(_, bytes)| text(&bytes)).collect::<Vec<_>>()
    };
    assert_eq!(translations("first"), ["old\n"; 2]);
    sandbox.write("edit", "");
    assert_eq!(translations("second"), ["new\n"; 2]);
    assert_eq!(translations("second"), ["old\n"; 2]);
}
