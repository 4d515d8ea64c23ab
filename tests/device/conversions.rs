//! `try_from`, `try_into`, the panics of a `Result`, and bytes as text.

use std::panic::catch_unwind;

use omp_offload::prelude::*;

type Converted = (
    Option<u8>,
    i16,
    bool,
    u64,
    i128,
    Result<usize, std::num::TryFromIntError>,
);

#[declare_target]
fn convert(x: i64) -> Converted {
    let unsigned = match x.try_into() {
        Ok(fits) => u64::count_ones(fits).into(),
        Err(_) => 7,
    };
    (
        u8::try_from(x).ok(),
        x.try_into().unwrap_or(-1),
        i64::try_from(x as u64).is_ok(),
        unsigned,
        #[allow(clippy::unnecessary_fallible_conversions)]
        i128::try_from(x).unwrap(),
        usize::try_from(x),
    )
}

#[test]
#[offload]
fn integers_convert_only_if_they_fit() {
    let inputs = [i64::MIN, -32769, -32768, -1, 0, 255, 256, 32768, i64::MAX];
    let mut results = [convert(1); 9];
    #[target(teams, distribute, parallel_for)]
    for (result, x) in results.iter_mut().zip(inputs) {
        *result = convert(x);
    }
    assert_eq!(results, inputs.map(convert));
}

#[test]
#[offload]
fn a_slice_converts_to_an_array_of_its_length() {
    let bytes = [1, 2, 3, 4, 5];
    let mut words = [None; 5];
    #[target(teams, distribute, parallel_for)]
    for (start, word) in words.iter_mut().enumerate() {
        *word = bytes[start..].try_into().ok().map(u32::from_be_bytes);
    }
    assert_eq!(words, [None, Some(0x0203_0405), None, None, None]);
}

#[target(teams, distribute, parallel_for)]
fn narrow(wide: &[i32], narrow: &mut [u8]) {
    for (narrow, &wide) in narrow.iter_mut().zip(wide) {
        *narrow = match wide {
            0.. => wide.try_into().expect("a {byte}"),
            _ => u8::try_from(wide).unwrap(),
        };
    }
}

#[test]
fn a_failed_conversion_panics_as_rust_does() {
    for (wide, text) in [
        (256, "a {byte}"),
        (-1, "called `Result::unwrap()` on an `Err` value"),
    ] {
        let panic = catch_unwind(|| narrow(&[1, wide], &mut [0; 2])).unwrap_err();
        let message = panic.downcast_ref::<String>().unwrap();
        let wanted = format!("{text}: {:?}", u8::try_from(wide).unwrap_err());
        assert!(message.contains(&wanted), "{message}");
    }
}

#[declare_target]
fn classify(byte: u8) -> ([bool; 8], [Option<u32>; 2]) {
    let classes = [
        byte.is_ascii(),
        byte.is_ascii_uppercase(),
        byte.is_ascii_lowercase(),
        byte.is_ascii_digit(),
        byte.is_ascii_whitespace(),
        byte.is_ascii_alphabetic(),
        byte.is_ascii_alphanumeric(),
        byte.eq_ignore_ascii_case(&b'q'),
    ];
    let cases = [byte.to_ascii_uppercase(), byte.to_ascii_lowercase()];
    (classes, cases.map(u32::from).map(Some))
}

#[test]
#[offload]
fn every_byte_has_its_ascii_class_and_cases() {
    let mut results = vec![classify(0); 256];
    #[target(teams, distribute, parallel_for)]
    for (result, byte) in results.iter_mut().zip(0..=255) {
        *result = classify(byte);
    }
    assert_eq!(results, Vec::from_iter((0..=255).map(classify)));
}
