//! IR as real front ends write it compiles, and runs right.

mod common;

use common::*;
use serde_json::{Value, json};

const TARGETS: [&str; 2] = ["gfx942", "gfx1100"];

fn caller(name: &str) -> String {
    format!("{}/tests/callers/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn buffer<const N: usize>(items: impl IntoIterator<Item = [u8; N]>) -> Value {
    json!({"buffer": hex::encode(items.into_iter().flatten().collect::<Vec<_>>())})
}

fn value(number: usize) -> Value {
    json!({"value": hex::encode((number as u32).to_le_bytes())})
}

#[test]
#[ignore = "needs clang-22"]
fn a_hip_kernel_optimized_or_not() {
    let sandbox = Sandbox::new();
    let arguments = [buffer((0..128u32).map(u32::to_le_bytes)), json!({"value": "ffff000003000000"})];
    let launch =
        json!({"kernel": "transpose", "global_size": [128, 1, 1], "local_size": [64, 1, 1], "args": arguments});
    sandbox.write("launch.json", launch.to_string());
    let expected: Vec<_> =
        (0..128u32).map(|at| (3 * (at / 64 * 64 + at % 8 * 8 + at / 8 % 8)).wrapping_sub(1)).collect();
    for (target, level) in TARGETS.into_iter().flat_map(|target| [(target, 0), (target, 2)]) {
        let flags = format!(
            "-x hip --cuda-device-only --offload-arch={target} -nogpulib -nogpuinc -O{level} -g -c -emit-llvm -o k.bc"
        );
        succeed(sandbox.tool("clang-22", &flags).arg(caller("transpose.hip")));
        sandbox.amdc(&format!("compile k.bc --target {target} --no-cache -o k.hsaco"));
        assert_eq!(words(&sandbox.run("k.hsaco", "launch.json")), expected, "{target} -O{level}");
    }
}

/// Runs `programs` programs of a Triton kernel on each target, and checks the floats of its first argument.
fn check_triton(name: &str, programs: u64, mut arguments: Vec<Value>, expected: &[f32], tolerance: f32) {
    // Triton adds two pointers to scratch memory of its own.
    arguments.extend([buffer([[0]]), buffer([[0]])]);
    let sandbox = Sandbox::new();

    for target in TARGETS {
        succeed(
            sandbox
                .tool(python(), "")
                .args([&caller("triton_kernels.py"), target])
                .env("TRITON_CACHE_DIR", sandbox.path("triton")),
        );
        sandbox.amdc(&format!("compile {name}.ll --target {target} --no-cache -o k.hsaco"));
        let needs: Value = serde_json::from_slice(&sandbox.read(&format!("{name}.json"))).unwrap();
        let size = needs["work_items"].as_u64().unwrap();
        let (global, local) = ([programs * size, 1, 1], [size, 1, 1]);
        let launch = json!({"kernel": name, "global_size": global, "local_size": local, "dynamic_lds": needs["lds_bytes"], "args": arguments});
        sandbox.write("launch.json", launch.to_string());
        let results: Vec<_> = words(&sandbox.run("k.hsaco", "launch.json")).into_iter().map(f32::from_bits).collect();
        assert_eq!(results.len(), expected.len());
        for (position, (found, wanted)) in results.iter().zip(expected).enumerate() {
            assert!(
                (found - wanted).abs() <= tolerance * wanted.abs(),
                "{target}: [{position}] is {found}, not {wanted}"
            );
        }
    }
}

#[test]
#[ignore = "needs Triton in $AMDC_TEST_PYTHON"]
fn tritons_matrix_multiply() {
    const HALVES: [(u16, f32); 5] = [(0xc000, -2.0), (0x3800, 0.5), (0x3c00, 1.0), (0x4200, 3.0), (0, 0.0)];
    let (rows, columns, depth) = (64, 32, 48);
    let (left, right) = (|at: usize| HALVES[at * at / 7 % 5], |at: usize| HALVES[at * 3 / 11 % 5]);
    let element =
        |at: usize| (0..depth).map(|k| left(at / columns * depth + k).1 * right(k * columns + at % columns).1).sum();
    let arguments = vec![
        buffer(vec![[0xff; 4]; rows * columns]),
        buffer((0..rows * depth).map(|at| left(at).0.to_le_bytes())),
        buffer((0..depth * columns).map(|at| right(at).0.to_le_bytes())),
        value(depth),
    ];
    check_triton("matmul", 2, arguments, &(0..rows * columns).map(element).collect::<Vec<f32>>(), 0.0);
}

#[test]
#[ignore = "needs Triton in $AMDC_TEST_PYTHON"]
fn tritons_softmax() {
    let (rows, width) = (3, 400);
    let source: Vec<f32> = (0..rows * width).map(|at| (at * at % 97) as f32 / 8.0 - 5.0).collect();
    let normalized = |row: &[f32]| {
        let total: f64 = row.iter().map(|&x| f64::from(x).exp()).sum();
        row.iter().map(|&x| (f64::from(x).exp() / total) as f32).collect::<Vec<_>>()
    };
    let arguments =
        vec![buffer(vec![[0xff; 4]; rows * width]), buffer(source.iter().map(|x| x.to_le_bytes())), value(width)];
    check_triton("softmax", 3, arguments, &source.chunks(width).flat_map(normalized).collect::<Vec<_>>(), 1e-5);
}
