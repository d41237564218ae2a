//! The floating-point operations that are expanded, against the host's IEEE arithmetic.

use fastrand::Rng;

use crate::{Binary, check_binary};

/// Special values, neighbours of halves and whole numbers, and any bits at all.
fn double(rng: &mut Rng) -> f64 {
    let size = match rng.u8(..6) {
        0 => *rng.choice(&[0.0, 1.0, f64::INFINITY, f64::NAN, f64::MIN_POSITIVE, 5e-324, 1e-40, 1e-45, 3e38]).unwrap(),
        1 => f64::from(rng.u16(..)) / 2.0,
        2 => f64::from_bits(rng.u64(..)),
        3 => f32::from_bits(rng.u32(..)).into(),
        _ => rng.f64() * 2f64.powi(rng.i32(-20..100)),
    };
    if rng.bool() { size } else { -size }
}

fn bits64(value: f64) -> u128 {
    value.to_bits().into()
}

fn bits32(value: f32) -> u128 {
    value.to_bits().into()
}

fn case(
    rng: &mut Rng,
    [operand, result]: [&str; 2],
    code: &str,
    row: impl Fn(&mut Rng) -> Option<[u128; 3]>,
) -> Binary {
    let rows = (0..2000).filter_map(|_| row(rng)).take(128).collect();
    Binary { operand: operand.into(), result: result.into(), code: code.into(), rows }
}

fn on_singles(rng: &mut Rng, code: &str, reference: fn(f32, f32) -> f32) -> Binary {
    case(rng, ["float"; 2], &code.replace('T', "float").replace('S', "f32"), |rng| {
        let (a, b) = (double(rng) as f32, double(rng) as f32);
        Some([a, b, reference(a, b)].map(bits32))
    })
}

fn on_doubles(rng: &mut Rng, code: &str, reference: fn(f64, f64) -> f64) -> Binary {
    case(rng, ["double"; 2], &code.replace('T', "double").replace('S', "f64"), |rng| {
        let (a, b) = (double(rng), double(rng));
        Some([a, b, reference(a, b)].map(bits64))
    })
}

/// Any NaN stands for any other.
fn is_within(ulp: u128) -> impl Fn(&Binary, u128, u128) -> bool {
    move |case, got, wanted| {
        let is_nan = |bits: u128| match &case.result[..] {
            "float" => f32::from_bits(bits as u32).is_nan(),
            "double" => f64::from_bits(bits as u64).is_nan(),
            _ => false,
        };
        if is_nan(wanted) { is_nan(got) } else { got.abs_diff(wanted) <= ulp }
    }
}

#[test]
fn exact_operations() {
    let rng = &mut Rng::with_seed(4);
    macro_rules! both {
        ($($code:literal => $reference:expr,)*) => {
            [$(on_singles(rng, $code, $reference), on_doubles(rng, $code, $reference),)*]
        };
    }
    let cases = both! {
        "%r = fdiv T %a, %b" => |a, b| a / b,
        "%r = fdiv T %a, 0.25" => |a, _| a / 0.25,
        "%r = frem T %a, %b" => |a, b| a % b,
        "%r = call T @llvm.sqrt.S(T %a)" => |a, _| a.sqrt(),
        "%r = call T @llvm.round.S(T %a)" => |a, _| a.round(),
        "%r = call T @llvm.copysign.S(T %a, T %b)" => |a, b| a.copysign(b),
        "%n = fneg T %a\n%m = call T @llvm.fabs.S(T %n)\n%r = fsub T %n, %m" => |a, _| -a - a.abs(),
    };
    check_binary(&cases, is_within(0));
}

#[test]
fn approximations() {
    let rng = &mut Rng::with_seed(5);
    let cases = [
        on_singles(rng, "%r = call T @llvm.exp.S(T %a)", |a, _| f64::from(a).exp() as f32),
        on_singles(rng, "%r = call T @llvm.exp2.S(T %a)", |a, _| f64::from(a).exp2() as f32),
        on_singles(rng, "%r = call T @llvm.log.S(T %a)", |a, _| f64::from(a).ln() as f32),
        on_singles(rng, "%r = call T @llvm.log10.S(T %a)", |a, _| f64::from(a).log10() as f32),
        on_singles(rng, "%r = fdiv T %a, %b, !fpmath !{float 2.5}", |a, b| a / b),
        on_singles(rng, "%r = call T @llvm.sqrt.S(T %a), !fpmath !{float 3.0}", |a, _| a.sqrt()),
    ];
    check_binary(&cases, is_within(2));
}

#[test]
fn conversions() {
    let rng = &mut Rng::with_seed(6);
    let integer = |rng: &mut Rng| (rng.i128(..) >> rng.u32(..128)) as u128;
    let mut from_integer = |types: [&str; 2], op: &str, reference: fn(u128) -> u128| {
        let code = format!("%r = {op} {} %a to {}", types[0], types[1]);
        case(rng, types, &code, |rng| Some(integer(rng)).map(|a| [a, 0, reference(a)]))
    };
    let mut cases = vec![
        from_integer(["i8", "float"], "uitofp", |a| bits32((a as u8).into())),
        from_integer(["i64", "float"], "sitofp", |a| bits32(a as i64 as f32)),
        from_integer(["i64", "float"], "uitofp", |a| bits32(a as u64 as f32)),
        from_integer(["i64", "double"], "sitofp", |a| bits64(a as i64 as f64)),
        from_integer(["i128", "float"], "uitofp", |a| bits32(a as f32)),
        from_integer(["i128", "double"], "sitofp", |a| bits64(a as i128 as f64)),
    ];
    let mut saturated = |result: &str, op: &str, reference: fn(f64) -> u128| {
        let code = format!("%r = call {result} @llvm.{op}.sat.{result}.f64(double %a)");
        case(rng, ["double", result], &code, |rng| Some(double(rng)).map(|a| [bits64(a), 0, reference(a)]))
    };
    cases.extend([
        saturated("i16", "fptosi", |a| (a as i16 as u16).into()),
        saturated("i64", "fptosi", |a| (a as i64 as u64).into()),
        saturated("i64", "fptoui", |a| (a as u64).into()),
        saturated("i128", "fptosi", |a| a as i128 as u128),
    ]);
    cases.push(case(rng, ["float", "i64"], "%r = fptosi float %a to i64", |rng| {
        Some(double(rng) as f32).filter(|a| a.abs() < 9e18).map(|a| [bits32(a), 0, (a as i64 as u64).into()])
    }));
    check_binary(&cases, is_within(0));
}

/// The finite halves that are not negative, in order.
fn half_value(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10), f64::from(bits & 0x3ff));
    if exponent == 0 { fraction * 2f64.powi(-24) } else { (1024.0 + fraction) * 2f64.powi(exponent - 25) }
}

fn nearest_half(value: f64) -> u128 {
    let above = (0..0x7c00).collect::<Vec<u16>>().partition_point(|&bits| half_value(bits) < value) as u16;
    let distance = |bits: u16| ((half_value(bits) - value).abs(), bits & 1);
    (if above > 0 && distance(above - 1) < distance(above) { above - 1 } else { above }).into()
}

#[test]
fn halves_are_rounded_once() {
    let rng = &mut Rng::with_seed(7);
    let cases = [
        // Just past the middle between two halves, where rounding to single first would lose the difference.
        case(rng, ["double", "half"], "%r = fptrunc double %a to half", |rng| {
            let low = rng.u16(..0x7bff);
            let middle = (half_value(low) + half_value(low + 1)) / 2.0;
            let value = f64::from_bits(middle.to_bits().wrapping_add_signed(rng.i64(-1..=1)));
            Some([bits64(value), 0, nearest_half(value)])
        }),
        case(rng, ["half"; 2], "%r = fdiv half %a, %b", |rng| {
            let (a, b) = (rng.u16(..0x7c00), rng.u16(1..0x7c00));
            Some([a.into(), b.into(), nearest_half(half_value(a) / half_value(b))])
        }),
        case(
            rng,
            ["<2 x half>"; 2],
            "%s = shufflevector <2 x half> %b, <2 x half> poison, <2 x i32> <i32 1, i32 1>\n%r = fmul <2 x half> %a, %s",
            |rng| {
                let [a, b, c, d] = [(); 4].map(|()| rng.u16(..0x5800));
                let pair = |low: u128, high: u128| low | high << 16;
                let product = |factor| nearest_half(half_value(factor) * half_value(d));
                Some([pair(a.into(), b.into()), pair(c.into(), d.into()), pair(product(a), product(b))])
            },
        ),
    ];
    check_binary(&cases, is_within(0));
}
