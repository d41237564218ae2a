//! The examples compile, and give the values that the same computation gives here.

mod common;

use common::*;

fn check(name: &str, expected: impl Fn(&[Vec<u8>]) -> Vec<u32>) {
    let (sandbox, launch) = (Sandbox::new(), example(&format!("{name}.launch.json")));
    let arguments: serde_json::Value = serde_json::from_slice(&std::fs::read(&launch).unwrap()).unwrap();
    let bytes = |argument: &serde_json::Value| {
        hex::decode(argument.as_object().unwrap().values().next().unwrap().as_str().unwrap()).unwrap()
    };
    let expected = expected(&arguments["args"].as_array().unwrap().iter().map(bytes).collect::<Vec<_>>());
    for flags in ["gfx1030 --wave 32", "gfx1030 --wave 64", "gfx1100 --wave 32", "gfx1100 --wave 64"] {
        succeed(
            sandbox
                .command(&format!("compile --no-cache -o k.hsaco --target {flags}"))
                .arg(example(&format!("{name}.ll"))),
        );
        assert_eq!(words(&sandbox.run("k.hsaco", &launch)), expected, "{flags}");
    }
}

#[test]
fn saxpy() {
    check("saxpy", |_| [10.5f32, 21.0, 31.5, 42.0, 52.5, 63.0].map(f32::to_bits).into());
}

#[test]
fn histogram() {
    check("histogram", |arguments| {
        (0..16).map(|bin| arguments[1].iter().filter(|&byte| byte >> 4 == bin).count() as u32).collect()
    });
}

#[test]
fn collatz() {
    let next = |&n: &u64| (n > 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 });
    check("collatz", |_| (1..=64).map(|n| std::iter::successors(Some(n), next).count() as u32 - 1).collect());
}

#[test]
fn a_whole_wave_reduction_inside_a_divergent_branch() {
    let summed = |lanes: &[u32]| {
        let sum: u32 = lanes.iter().filter(|&value| value % 2 == 1).sum();
        lanes.iter().map(|&value| if value % 2 == 1 { sum } else { value }).collect::<Vec<_>>()
    };
    check("wave_sum", |arguments| words(&arguments[0]).chunks(32).flat_map(summed).collect());
}
