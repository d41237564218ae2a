//! Integer operations at widths below, at, between and above those of the registers.

use fastrand::Rng;

use crate::{Binary, check_binary};

const WIDTHS: [u32; 8] = [1, 8, 13, 32, 33, 64, 96, 128];

/// The result for operands of a width, or nothing where it is poison.
type Reference = fn(u128, u128, u32) -> Option<u128>;

fn mask(bits: u32) -> u128 {
    u128::MAX >> (128 - bits)
}

fn signed(value: u128, bits: u32) -> i128 {
    (value << (128 - bits)) as i128 >> (128 - bits)
}

fn clamp_signed(value: i128, bits: u32) -> u128 {
    let greatest = (mask(bits) >> 1) as i128;
    value.clamp(!greatest, greatest) as u128
}

fn divide_signed(a: u128, b: u128, bits: u32) -> Option<(i128, i128)> {
    let (x, y) = (signed(a, bits), signed(b, bits));
    (y != 0 && !(y == -1 && a == 1 << (bits - 1))).then(|| (x / y, x % y))
}

fn rotate_left(high: u128, low: u128, amount: u128, bits: u32) -> u128 {
    let amount = (amount % u128::from(bits)) as u32;
    if amount == 0 { high } else { high << amount | low >> (bits - amount) }
}

/// Small numbers, numbers near a power of two, and numbers of any size.
fn operand(rng: &mut Rng, bits: u32) -> u128 {
    let value = match rng.u8(..4) {
        0 => rng.u128(..u128::from(bits) + 2),
        1 => (1u128 << rng.u32(..bits)).wrapping_add_signed(rng.i128(-1..=1)),
        _ => rng.u128(..) >> rng.u32(128 - bits..128),
    };
    (if rng.bool() { value } else { value.wrapping_neg() }) & mask(bits)
}

/// In `code`, `T` stands for the type.
fn case(rng: &mut Rng, bits: u32, code: &str, constant: Option<u128>, reference: Reference) -> Binary {
    let row = |_| {
        let (a, b) = (operand(rng, bits), constant.unwrap_or_else(|| operand(rng, bits)));
        Some([a, b, reference(a, b, bits)? & mask(bits)])
    };
    let (rows, ty) = ((0..2000).filter_map(row).take(48).collect(), format!("i{bits}"));
    let code = code
        .replace('T', &ty)
        .replace("%b", &constant.map_or("%b".into(), |constant| signed(constant, bits).to_string()));
    Binary { operand: ty.clone(), result: ty, code, rows }
}

fn check(operations: &[(&str, Reference)], widths: &[u32]) {
    let mut rng = Rng::with_seed(1);
    let pairs = operations.iter().flat_map(|operation| widths.iter().map(move |&bits| (operation, bits)));
    let cases: Vec<_> = pairs.map(|(&(code, reference), bits)| case(&mut rng, bits, code, None, reference)).collect();
    check_binary(&cases, |_, got, wanted| got == wanted);
}

#[test]
fn sums_products_and_shifts() {
    let operations: [(&str, Reference); 8] = [
        ("%r = add T %a, %b", |a, b, _| Some(a.wrapping_add(b))),
        ("%r = sub T %a, %b", |a, b, _| Some(a.wrapping_sub(b))),
        ("%r = mul T %a, %b", |a, b, _| Some(a.wrapping_mul(b))),
        ("%r = shl T %a, %b", |a, b, bits| (b < bits.into()).then(|| a << b)),
        ("%r = lshr T %a, %b", |a, b, bits| (b < bits.into()).then(|| a >> b)),
        ("%r = ashr T %a, %b", |a, b, bits| (b < bits.into()).then(|| (signed(a, bits) >> b) as u128)),
        ("%r = call T @llvm.fshl.T(T %a, T %b, T %b)", |a, b, bits| Some(rotate_left(a, b, b, bits))),
        ("%r = call T @llvm.fshr.T(T %a, T %b, T %a)", |a, b, bits| {
            let amount = a % u128::from(bits);
            Some(if amount == 0 { b } else { rotate_left(a, b, u128::from(bits) - amount, bits) })
        }),
    ];
    check(&operations, &WIDTHS);
}

const DIVISIONS: [(&str, Reference); 4] = [
    ("%r = udiv T %a, %b", |a, b, _| a.checked_div(b)),
    ("%r = urem T %a, %b", |a, b, _| a.checked_rem(b)),
    ("%r = sdiv T %a, %b", |a, b, bits| Some(divide_signed(a, b, bits)?.0 as u128)),
    ("%r = srem T %a, %b", |a, b, bits| Some(divide_signed(a, b, bits)?.1 as u128)),
];

#[test]
fn division() {
    check(&DIVISIONS, &[8, 20, 32, 33, 64, 96]);
}

#[test]
fn division_and_shifts_by_constants() {
    let (mut rng, mut cases) = (Rng::with_seed(2), Vec::new());
    let shifts: [(&str, Reference); 3] = [
        ("%s = shl T %a, %b\n%r = ashr T %s, 3", |a, b, bits| Some((signed(a << b, bits) >> 3) as u128)),
        ("%s = lshr T %a, %b\n%r = and T %s, 63", |a, b, _| Some(a >> b & 63)),
        ("%r = call T @llvm.fshl.T(T %a, T %a, T %b)", |a, b, bits| Some(rotate_left(a, a, b, bits))),
    ];
    for bits in [16, 32, 64] {
        for divisor in [7, 14, 16, -8, -641, (mask(bits) >> 1) as i128] {
            let divisor = Some(divisor as u128 & mask(bits));
            cases.extend([0, 2].map(|index| case(&mut rng, bits, DIVISIONS[index].0, divisor, DIVISIONS[index].1)));
        }
        for amount in [1, bits / 2, bits - 3] {
            cases.extend(shifts.map(|(code, reference)| case(&mut rng, bits, code, Some(amount.into()), reference)));
        }
    }
    check_binary(&cases, |_, got, wanted| got == wanted);
}

#[test]
fn comparisons_and_saturation() {
    let operations: [(&str, Reference); 7] = [
        ("%r = call T @llvm.smin.T(T %a, T %b)", |a, b, bits| {
            Some(if signed(a, bits) < signed(b, bits) { a } else { b })
        }),
        ("%r = call T @llvm.umax.T(T %a, T %b)", |a, b, _| Some(a.max(b))),
        ("%r = call T @llvm.abs.T(T %a, i1 false)", |a, _, bits| Some(signed(a, bits).unsigned_abs())),
        ("%r = call T @llvm.uadd.sat.T(T %a, T %b)", |a, b, bits| Some(a.saturating_add(b).min(mask(bits)))),
        ("%r = call T @llvm.usub.sat.T(T %a, T %b)", |a, b, _| Some(a.saturating_sub(b))),
        ("%r = call T @llvm.sadd.sat.T(T %a, T %b)", |a, b, bits| {
            Some(clamp_signed(signed(a, bits).saturating_add(signed(b, bits)), bits))
        }),
        ("%r = call T @llvm.ssub.sat.T(T %a, T %b)", |a, b, bits| {
            Some(clamp_signed(signed(a, bits).saturating_sub(signed(b, bits)), bits))
        }),
    ];
    check(&operations, &[1, 13, 32, 64, 96]);
}

#[test]
fn bit_counts_and_overflow() {
    let operations: [(&str, Reference); 6] = [
        ("%r = call T @llvm.ctlz.T(T %a, i1 false)", |a, _, bits| Some((a.leading_zeros() - (128 - bits)).into())),
        ("%r = call T @llvm.cttz.T(T %a, i1 false)", |a, _, bits| Some(a.trailing_zeros().min(bits).into())),
        ("%r = call T @llvm.ctpop.T(T %a)", |a, _, _| Some(a.count_ones().into())),
        ("%r = call T @llvm.bitreverse.T(T %a)", |a, _, bits| Some(a.reverse_bits() >> (128 - bits))),
        (
            "%p = call {T, i1} @llvm.umul.with.overflow.T(T %a, T %b)\n%o = extractvalue {T, i1} %p, 1\n%r = zext i1 %o to T",
            |a, b, bits| Some(a.checked_mul(b).is_none_or(|product| product > mask(bits)).into()),
        ),
        (
            "%p = call {T, i1} @llvm.smul.with.overflow.T(T %a, T %b)\n%o = extractvalue {T, i1} %p, 1\n%r = zext i1 %o to T",
            |a, b, bits| {
                Some(
                    signed(a, bits)
                        .checked_mul(signed(b, bits))
                        .is_none_or(|product| signed(product as u128, bits) != product)
                        .into(),
                )
            },
        ),
    ];
    check(&operations, &[13, 32, 33, 64, 96]);
}

#[test]
fn vector_elements_at_variable_indices() {
    let mut rng = Rng::with_seed(3);
    let each = |element: u32| {
        let (lanes, vector) = (128 / element, format!("<{} x i{element}>", 128 / element));
        let code = format!(
            "%v = bitcast i128 %a to {vector}\n%i = trunc i128 %b to i32\n%from = urem i32 %i, {lanes}\n%high = lshr i32 %i, 8
             %to = urem i32 %high, {lanes}\n%e = extractelement {vector} %v, i32 %from
             %w = insertelement {vector} %v, i{element} %e, i32 %to\n%r = bitcast {vector} %w to i128"
        );
        let row = |_| {
            let (a, b) = (rng.u128(..), rng.u32(..));
            let (from, to) = (b % lanes * element, (b >> 8) % lanes * element);
            [a, b.into(), a & !(mask(element) << to) | (a >> from & mask(element)) << to]
        };
        Binary { operand: "i128".into(), result: "i128".into(), code, rows: (0..32).map(row).collect() }
    };
    check_binary(&[4, 8, 16, 32, 64].map(each), |_, got, wanted| got == wanted);
}

#[test]
fn lowest_bits_pack_into_a_number() {
    let case = |lanes: u32| {
        let packed = |a: u128| (0..lanes).map(|lane| (a >> (8 * lane) & 1) << lane).sum();
        let row = |seed: u128| seed.wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835);
        Binary {
            operand: format!("<{lanes} x i8>"),
            result: "i32".to_owned(),
            code: format!(
                "%bits = trunc <{lanes} x i8> %a to <{lanes} x i1>
  %number = bitcast <{lanes} x i1> %bits to i{lanes}
  %r = zext i{lanes} %number to i32"
            ),
            rows: (0..40).map(row).map(|a| [a, 0, packed(a)]).collect(),
        }
    };
    check_binary(&[2, 3, 8, 16].map(case), |_, got, wanted| got == wanted);
}
