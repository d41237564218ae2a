//! Which queries run, through the real daemon and store.

mod common;

use std::collections::BTreeMap;

use common::*;

const PER_FUNCTION: [&str; 8] = ["simplify", "legalize", "isel", "fold", "wqm", "regalloc", "emit", "verify"];

fn counts<'a>(entries: impl IntoIterator<Item = (&'a str, u64)>) -> BTreeMap<String, u64> {
    entries.into_iter().map(|(stage, count)| (stage.to_owned(), count)).collect()
}

fn ten_kernels(last_factor: u32) -> String {
    let factors = (1001..1010).chain([last_factor]).enumerate();
    factors.map(|(number, factor)| kernel(&format!("k{number}"), "", &format!("%y = mul i32 %x, {factor}"))).collect()
}

/// Builds `m.ll` through the daemon, checks it against an uncached build, and returns the stages that ran.
fn build(sandbox: &Sandbox, source: &str, targets: &str) -> BTreeMap<String, u64> {
    sandbox.write("m.ll", source);
    let report = sandbox.json(&format!("compile m.ll --target {targets} --out-dir cached"));
    sandbox.amdc(&format!("compile m.ll --target {targets} --out-dir uncached --no-cache"));
    assert!(sandbox.tree("cached") == sandbox.tree("uncached"), "cached output differs from uncached");
    computed(&report)
}

fn results(sandbox: &Sandbox, kernel: &str) -> Vec<u32> {
    sandbox.run_over_lanes("cached/gfx1030/m.hsaco", kernel)
}

#[test]
fn a_first_build_runs_everything_and_later_ones_nothing() {
    let sandbox = Sandbox::new();
    let everything =
        counts(PER_FUNCTION.map(|stage| (stage, 10)).into_iter().chain([("parse", 1), ("resolve", 1), ("link", 1)]));
    assert_eq!(build(&sandbox, &ten_kernels(77), "gfx1030"), everything);
    assert_eq!(build(&sandbox, &ten_kernels(77), "gfx1030"), counts([]));
    sandbox.amdc("daemon stop");
    assert_eq!(build(&sandbox, &ten_kernels(77), "gfx1030"), counts([]));
}

/// With the earlier results in memory, and again with them only in the store.
fn after_first_build(check: impl Fn(&Sandbox)) {
    for restart in [false, true] {
        let sandbox = Sandbox::new();
        build(&sandbox, &ten_kernels(77), "gfx1030");
        if restart {
            sandbox.amdc("daemon stop");
        }
        check(&sandbox);
    }
}

#[test]
fn a_comment_edit_runs_only_parse() {
    after_first_build(|sandbox| {
        let edited = format!("; a remark\n{}", ten_kernels(77).replace("%x", "%renamed"));
        assert_eq!(build(sandbox, &edited, "gfx1030"), counts([("parse", 1)]));
    });
}

#[test]
fn an_edit_to_one_function_of_ten_compiles_that_one() {
    after_first_build(|sandbox| {
        let expected = counts(PER_FUNCTION.into_iter().chain(["parse", "link"]).map(|stage| (stage, 1)));
        assert_eq!(build(sandbox, &ten_kernels(99), "gfx1030"), expected);
        assert_eq!(results(sandbox, "k9")[3], 297);
    });
}

#[test]
fn a_chip_with_equal_traits_runs_only_link() {
    after_first_build(|sandbox| assert_eq!(build(sandbox, &ten_kernels(77), "gfx1031"), counts([("link", 1)])));
}

#[test]
fn another_chip_runs_only_the_stages_from_its_first_different_trait_on() {
    // A generation with other arithmetic, one with the same, a smaller file of registers, and more instructions.
    let chips = [("gfx1200", "legalize"), ("gfx1100", "isel"), ("gfx1102", "regalloc"), ("gfx1150", "regalloc")];
    for restart in [false, true] {
        let sandbox = Sandbox::new();
        build(&sandbox, &ten_kernels(77), "gfx1030");
        for (target, first) in chips {
            if restart {
                sandbox.amdc("daemon stop");
            }
            let ran = build(&sandbox, &ten_kernels(77), target);
            let earlier = PER_FUNCTION.into_iter().take_while(|&stage| stage != first).chain(["parse", "resolve"]);
            assert!(ran[first] == 10 && earlier.into_iter().all(|stage| !ran.contains_key(stage)), "{target}: {ran:?}");
        }
    }
}

#[test]
fn rdna_1_and_2_share_legalize_unless_the_stack_is_misaligned() {
    for (align, legalizations) in [(4, None), (1, Some(&1))] {
        let body = format!(
            "%slot = alloca [2 x i32], addrspace(5)\nstore volatile i32 %x, ptr addrspace(5) %slot, align {align}
             fence syncscope(\"workgroup\") release\n%y = load volatile i32, ptr addrspace(5) %slot, align {align}"
        );
        let (sandbox, source) = (Sandbox::new(), kernel("k", "", &body));
        build(&sandbox, &source, "gfx1030");
        assert_eq!(build(&sandbox, &source, "gfx1010").get("legalize"), legalizations);
    }
}

#[test]
fn code_that_fails_verification_is_not_stored() {
    let sandbox = Sandbox::new();
    // An addition that reads two scalars, one more than the constant bus carries.
    let source = "define void @f() {\ncall void asm sideeffect \".long 0xd1010000, 0x401\", \"\"()\nret void\n}";
    sandbox.write("m.ll", source);
    for _ in 0..2 {
        let output = sandbox.attempt("compile m.ll --target gfx900 --json");
        assert!(text(&output.stdout).contains("fails verification"), "{}", text(&output.stdout));
        assert_eq!(computed(&serde_json::from_slice(&output.stdout).unwrap())["emit"], 1);
        sandbox.amdc("daemon stop");
    }
}

#[test]
fn an_edit_that_simplify_erases_stops_there() {
    let sandbox = Sandbox::new();
    build(&sandbox, &kernel("k", "", "%y = mul i32 %x, 6"), "gfx1030");
    let roundabout = kernel("k", "", "%six = add i32 2, 4\n%y = mul i32 %six, %x");
    assert_eq!(build(&sandbox, &roundabout, "gfx1030"), counts([("parse", 1), ("simplify", 1)]));
}

/// Builds two versions of a module whose kernel `k` is the same text in both, beside a kernel that depends on nothing.
fn rebuild(module: impl Fn(u32) -> String, before: u32, after: u32) -> (Sandbox, BTreeMap<String, u64>) {
    let sandbox = Sandbox::new();
    let bystander = kernel("bystander", "", "%y = xor i32 %x, 12345");
    build(&sandbox, &(module(before) + &bystander), "gfx1030");
    let ran = build(&sandbox, &(module(after) + &bystander), "gfx1030");
    (sandbox, ran)
}

#[test]
fn a_change_to_an_inlined_callee_reaches_its_caller() {
    let module = |term| {
        format!("define internal i32 @f(i32 %a) alwaysinline {{\n%b = add i32 %a, {term}\nret i32 %b\n}}\n")
            + &kernel("k", "", "%y = call i32 @f(i32 %x)")
    };
    let (sandbox, ran) = rebuild(module, 100, 200);
    assert_eq!((ran["simplify"], ran["emit"]), (2, 1));
    assert_eq!(results(&sandbox, "k")[5], 205);
}

#[test]
fn a_change_to_a_constant_table_reaches_the_function_that_reads_it() {
    let module = |entry| {
        let read =
            "%e = load i32, ptr addrspace(4) getelementptr (i32, ptr addrspace(4) @table, i64 1)\n%y = add i32 %x, %e";
        format!("@table = internal addrspace(4) constant [2 x i32] [i32 0, i32 {entry}]\n") + &kernel("k", "", read)
    };
    let (sandbox, ran) = rebuild(module, 100, 200);
    assert_eq!((ran["simplify"], ran["emit"]), (1, 1));
    assert_eq!(results(&sandbox, "k")[5], 205);
}

#[test]
fn a_change_to_the_lds_layout_reaches_the_function_that_uses_it() {
    let module = |length| {
        let variables = format!(
            "@first = addrspace(3) global [{length} x i32] poison, align 16\n@second = addrspace(3) global i32 poison\n"
        );
        variables
            + &kernel(
                "k",
                "",
                "store volatile i32 1, ptr addrspace(3) @first\n%y = ptrtoint ptr addrspace(3) @second to i32",
            )
    };
    let (sandbox, ran) = rebuild(module, 4, 25);
    assert_eq!((ran.get("simplify"), ran["legalize"], ran["emit"]), (None, 1, 1));
    assert_eq!(results(&sandbox, "k")[0], 100);
}

#[test]
fn a_change_to_a_work_group_bound_reaches_the_kernels_callee() {
    let module = |most| {
        "define internal i32 @f(i32 %a) noinline {\n%b = mul i32 %a, %a\nret i32 %b\n}\n".to_owned()
            + &kernel("k", &format!("\"amdgpu-flat-work-group-size\"=\"1,{most}\""), "%y = call i32 @f(i32 %x)")
    };
    let (sandbox, ran) = rebuild(module, 64, 1024);
    assert_eq!((ran["simplify"], ran["legalize"]), (1, 2));
    assert_eq!(results(&sandbox, "k")[9], 81);
}

#[test]
fn results_stay_right_when_memory_is_too_small_to_keep_any() {
    let sandbox = Sandbox::new();
    succeed(sandbox.command("daemon start").env("AMDC_MEMORY_SIZE", "1"));
    build(&sandbox, &ten_kernels(77), "gfx1030");
    assert_eq!(build(&sandbox, &ten_kernels(77), "gfx1031"), counts([("link", 1)]));
}

#[test]
fn lost_payloads_are_computed_again() {
    let sandbox = Sandbox::new();
    let source = std::fs::read_to_string(example("histogram.ll")).unwrap();
    build(&sandbox, &source, "gfx1030");
    sandbox.amdc("daemon stop");
    std::fs::write(sandbox.cache.join("store-v1/generation-1/pack"), b"").unwrap();
    build(&sandbox, &source, "gfx1030,gfx1031,gfx1100");
    assert!(sandbox.json("daemon status")["cache"]["faults"].as_u64().unwrap() > 0);
}

#[test]
fn random_edits_targets_and_options_always_give_the_uncached_bytes() {
    let rounds = std::env::var("AMDC_TEST_ROUNDS").map_or(40, |rounds| rounds.parse().unwrap());
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    // Each knob is something that a function's code depends on, from inside it or outside.
    let mut knobs = [0; 12];
    for round in 0..rounds {
        knobs[random.usize(..knobs.len())] = random.usize(..3);
        let [term, inlining, entry, lds, group, flags, denormals, factor, order, version, remark, alignment] = knobs;
        let globals = format!(
            "@table = internal addrspace(4) constant [2 x i32] [i32 1, i32 {entry}]
            @first = addrspace(3) global [{} x i32] poison, align 16\n@second = addrspace(3) global i32 poison
            !llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"amdhsa_code_object_version\", i32 {}00}}\n; {remark}\n",
            4 << lds,
            4 + version
        );
        let callee = format!(
            "define internal i32 @f(i32 %a) {} {{\n%b = mul i32 %a, 10{term}\nret i32 %b\n}}\n",
            ["", "noinline", "alwaysinline"][inlining]
        );
        let caller = "%e = load i32, ptr addrspace(4) getelementptr (i32, ptr addrspace(4) @table, i64 1)
            store volatile i32 %e, ptr addrspace(3) @first\nstore volatile i32 %x, ptr addrspace(3) @second
            %y = call i32 @f(i32 %x)";
        let divider = format!(
            "%f = load float, ptr addrspace(1) %buffer, align {}\n%g = uitofp i32 %x to float
            %q = fdiv {} float %g, %f\n%y = bitcast float %q to i32",
            1 << alignment,
            ["", "arcp", "fast"][flags]
        );
        let mode = ["ieee,ieee", "preserve-sign,preserve-sign", "preserve-sign,ieee"][denormals];
        let mut kernels = [
            kernel("k", &format!("\"amdgpu-flat-work-group-size\"=\"1,{}\"", 64 << (2 * group)), caller),
            kernel("d", &format!("\"denormal-fp-math-f32\"=\"{mode}\""), &divider),
            kernel("m", "", &format!("%y = udiv i32 %x, {}", 5 + factor)),
        ];
        kernels.rotate_left(order);
        sandbox.write("m.ll", globals + &callee + &kernels.concat());

        let all = [
            "gfx803",
            "gfx900",
            "gfx90a:xnack-",
            "gfx90a:xnack+",
            "gfx942",
            "gfx1010",
            "rdna2",
            "gfx1100",
            "gfx1151",
            "gfx1200",
            "gfx11-generic",
        ];
        let options =
            ["", "", "--wave 64", "--entry k", "--emit obj", "--emit asm", "--emit bundle", "--emit regalloc"];
        let (count, option) = (random.usize(1..4), random.choice(options).unwrap());
        build(
            &sandbox,
            &text(&sandbox.read("m.ll")),
            &format!("{} {option}", random.choose_multiple(all, count).join(",")),
        );
        if round % 16 == 15 {
            sandbox.amdc("daemon stop");
        }
    }
}

#[test]
fn check_cache_finds_a_forged_entry_and_keeps_the_input() {
    let sandbox = Sandbox::new();
    build(&sandbox, &kernel("k", "", "%y = xor i32 %x, 305419896"), "gfx1030 --check-cache");
    sandbox.amdc("cache export cache.bin");
    let (archive, mut start) = (&mut sandbox.read("cache.bin"), b"amdc cache 1\n".len());
    while start < archive.len() {
        let (head, rest) = archive[start..].split_at_mut(40);
        let (value, rest) = rest.split_at_mut(usize::from_le_bytes(head[32..].try_into().unwrap()));
        if let Some(constant) = value.windows(4).position(|four| four == 305_419_896u32.to_le_bytes()) {
            value[constant] ^= 1;
        }
        rest[..32].copy_from_slice(blake3::keyed_hash(head[..32].try_into().unwrap(), value).as_bytes());
        start += 40 + value.len() + 32;
    }
    sandbox.write("cache.bin", archive);
    sandbox.amdc("cache clear");
    sandbox.amdc("cache import cache.bin");

    let output = sandbox.attempt("compile m.ll --target gfx1030 --check-cache -o checked");
    assert!(
        output.status.code() == Some(3) && text(&output.stderr).contains("other bytes"),
        "{}",
        text(&output.stderr)
    );
    assert!(!sandbox.path("checked").exists());
    assert_eq!(sandbox.read("cache/daemon/crashes/0/source"), sandbox.read("m.ll"));
    assert!(text(&sandbox.read("cache/daemon/crashes/0/request.txt")).contains("targets gfx1030"));

    sandbox.amdc("daemon stop");
    sandbox.attempt("compile m.ll --target gfx1030 --check-cache -o checked");
    assert!(sandbox.path("cache/daemon/crashes/1/source").exists(), "the next daemon must keep the first one");
}

#[test]
fn an_edit_around_the_bodies_reaches_them_and_one_inside_keeps_the_others_symbols() {
    let source = |first_field: &str, table: &str| {
        let offset = "%end = getelementptr %pair, ptr null, i32 1\n%y = ptrtoint ptr %end to i32";
        let read = |name| format!("%y = load volatile i32, ptr addrspace(1) @{name}");
        let kernels = [kernel("size", "", offset), kernel("a", "", &read(table)), kernel("b", "", &read("six"))];
        let tables = "@five = addrspace(1) constant i32 5\n@six = addrspace(1) constant i32 6";
        format!("%pair = type {{ {first_field}, i32 }}\n{}{tables}", kernels.concat())
    };
    let sandbox = Sandbox::new();
    for (first_field, table, expected) in
        [("i32", "five", [8, 5, 6]), ("i64", "five", [16, 5, 6]), ("i64", "six", [16, 6, 6])]
    {
        build(&sandbox, &source(first_field, table), "gfx1030");
        assert_eq!(["size", "a", "b"].map(|kernel| results(&sandbox, kernel)[0]), expected);
    }
}
