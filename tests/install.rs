//! What a new user meets first: the manual, completions, slips of the hand, and the release archive.

mod common;

use std::process::Stdio;

use common::*;

#[test]
fn completions_and_the_man_page_know_each_commands_flags() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish"] {
        assert!(sandbox.amdc(&format!("completions {shell}")).contains("remote-read-only"), "{shell}");
    }
    let page = sandbox.amdc("man");
    assert!(
        page.contains(".SH \"amdc daemon run\"") && page.contains(r"\-\-baseline") && !page.contains("daemon work")
    );
}

#[test]
fn a_misspelt_word_gets_a_suggestion() {
    let sandbox = Sandbox::new();
    for (line, suggestion) in
        [("compile k.ll --targt gfx1030", "'--target'"), ("llc -mcup=gfx1030", "mean -mcpu?"), ("biuld", "'build'")]
    {
        let output = sandbox.attempt(line);
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains(suggestion),
            "{}",
            text(&output.stderr)
        );
    }
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let sandbox = Sandbox::new();
    sandbox.write("k.ll", kernel("k", "", "%y = add i32 %x, 1"));
    sandbox.write("amdc.toml", "[[group]]\nsources = ['k.ll']\ntargets = ['gfx1030']");
    let lines = [
        "build",
        "build --json",
        "explain k.ll -t gfx1030",
        "llc k.ll -o -",
        "daemon status",
        "cache check",
        "targets",
        "man",
    ];
    for line in lines.into_iter().chain(["report out", "disasm out/gfx1030/k.hsaco", "verify out/gfx1030/k.hsaco"]) {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        assert_eq!(sandbox.command(line).stdout(closed()).stderr(closed()).status().unwrap().code(), Some(0), "{line}");
    }
}

/// In a root that holds nothing but the archive's content and one source.
#[test]
#[ignore = "needs bubblewrap, and the archives of packaging/release in $AMDC_TEST_ARCHIVE and $AMDC_TEST_CLIENT_ARCHIVE"]
fn the_archives_work_with_nothing_else_installed() {
    let sandbox = Sandbox::new();
    for (directory, variable) in [("whole", "AMDC_TEST_ARCHIVE"), ("client", "AMDC_TEST_CLIENT_ARCHIVE")] {
        sandbox.write(&format!("root/{directory}/k.ll"), std::fs::read(example("saxpy.ll")).unwrap());
        let unpack = format!("--extract --strip-components=1 --directory root/{directory} --file");
        succeed(sandbox.tool("tar", &unpack).arg(std::env::var(variable).unwrap()));
    }
    let inside = |line: &str| {
        sandbox.tool(
            "bwrap",
            &format!("--bind root / --proc /proc --dev /dev --chdir / --setenv AMDC_CACHE_DIR /cache {line}"),
        )
    };
    assert!(
        succeed(&mut inside("whole/bin/amdc compile whole/k.ll -t gfx1030 -o whole.hsaco --json"))
            .contains("\"warnings\": []")
    );
    let alone = inside("client/bin/amdc compile client/k.ll -t gfx1100 -o client.hsaco").output().unwrap();
    let served = inside(
        "--setenv AMDC_SERVER unix:/cache/daemon/socket client/bin/amdc compile client/k.ll -t gfx1100 -o client.hsaco",
    )
    .output();
    succeed(&mut inside("whole/bin/amdc daemon stop"));
    assert!(text(&alone.stderr).contains("the client alone") && served.unwrap().status.success());
    for object in ["root/whole.hsaco", "root/client.hsaco"] {
        assert_eq!(words(&sandbox.run(object, &example("saxpy.launch.json")))[0], 10.5f32.to_bits());
    }
    assert!(sandbox.path("root/whole/share/man/man1/amdc.1").exists());
    for (archive, has_glslang) in [("whole", true), ("client", false)] {
        let licences = text(&sandbox.read(&format!("root/{archive}/share/doc/amdc/THIRD-PARTY-LICENSES")));
        assert!(licences.contains("Microsoft Corporation, Daan Leijen"), "{archive} lacks mimalloc's notice");
        assert_eq!(licences.contains("The Khronos Group Inc."), has_glslang, "{archive}");
    }
}
