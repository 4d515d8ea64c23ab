//! The values at which arithmetic goes wrong.

use omp_compiler::ir::{Constant, Scalar};

/// Every pair of edges comes first, and scrambled numbers fill the rest.
pub const CASES: u32 = 1536;

fn integer_edges(scalar: Scalar) -> Vec<Constant> {
    let (min, max) = (Constant::min(scalar).bits(), Constant::max(scalar).bits());
    let (width, half) = (u128::from(scalar.bits()), 1 << (scalar.bits() / 2));
    // These round wrongly if they go through a wider float, or lose their last bit.
    let ties = [
        1 << 24,
        1 << 53,
        (1 << 60) + (1 << 36),
        (1 << 100) + (1 << 76),
        (1 << 120) + (1 << 67),
    ];
    [
        0,
        1,
        2,
        3,
        7,
        !0,
        !1,
        !6,
        min,
        min + 1,
        max,
        max - 1,
        max / 2,
        max / 2 + 1,
    ]
    .into_iter()
    .chain([
        width - 1,
        width / 2,
        width / 2 + 1,
        half - 1,
        half,
        half + 1,
        !half,
    ])
    .chain(ties.into_iter().flat_map(|tie| [tie, tie + 1]))
    .map(|bits| Constant::from_bits(scalar, bits))
    .collect()
}

fn float_edges(scalar: Scalar) -> Vec<Constant> {
    let power = |exponent| 2f64.powi(exponent);
    let infinity = Constant::from_float(scalar, f64::INFINITY).bits();
    let least_normal = 1 << infinity.trailing_zeros();
    let by_bits = [1, least_normal - 1, least_normal, infinity - 1];
    let signed = [
        0.0,
        1.0,
        2.5,
        128.0,
        power(31),
        power(63),
        power(127),
        f64::INFINITY,
    ];
    let others = [
        f64::NAN,
        0.5 - power(-25),
        -0.5,
        1.5,
        0.1,
        255.9,
        -32768.9,
        power(32),
        power(64),
        1e30,
    ];
    // Ties and limits of `f16` and `bf16`.
    let halves = [
        65519.0,
        65520.0,
        1.0 + power(-11),
        1.0 + 3.0 * power(-8),
        power(-25),
        3.0 * power(-25),
    ];
    (signed
        .into_iter()
        .flat_map(|x| [x, -x])
        .chain(others)
        .chain(halves))
    .map(|x| Constant::from_float(scalar, x))
    .chain(by_bits.map(|bits| Constant::from_bits(scalar, bits)))
    .collect()
}

pub fn edges(scalar: Scalar) -> Vec<Constant> {
    if scalar.is_float() {
        float_edges(scalar)
    } else {
        integer_edges(scalar)
    }
}

/// A number of any size that depends only on `seed`.
fn scrambled(scalar: Scalar, seed: usize) -> Constant {
    let mix =
        |bits: u128| (bits ^ bits >> 61).wrapping_mul(0x2360_ED05_1FC6_5DA4_4385_DF64_9FCC_F645);
    let bits = mix(mix(seed as u128 + 1));
    if scalar.is_float() {
        let exponent = [(bits >> 70) % 8, (bits >> 70) % 150][seed / 3 % 2] as i32;
        Constant::from_float(scalar, bits as i64 as f64 * 2f64.powi(exponent - 66))
    } else {
        let bits = Constant::from_bits(scalar, bits).bits();
        Constant::from_bits(
            scalar,
            bits >> (seed / 3 % 2 * seed % scalar.bits() as usize),
        )
    }
}

/// The values of the first, second or third operand in each case.
pub fn cases(scalar: Scalar, operand: usize) -> Vec<Constant> {
    let edges = edges(scalar);
    let count = edges.len();
    let case = |case: usize| match [case % count, case / count, (case + case / count) % count] {
        picks if case < count * count => edges[picks[operand]],
        _ => scrambled(scalar, 3 * case + operand),
    };
    (0..CASES as usize).map(case).collect()
}
