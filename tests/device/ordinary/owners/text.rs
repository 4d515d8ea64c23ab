//! Strings, as their bytes.

use omp_offload::prelude::*;

use crate::data_support::assert_refused;

#[declare_target]
fn facts(word: &str, other: &String) -> (usize, usize, u32, bool, bool, u8) {
    let letters = word.chars().map(|letter| letter as u32).sum();
    let same = word
        .bytes()
        .zip(other.as_bytes())
        .filter(|(a, b)| a == *b)
        .count();
    let last = word
        .char_indices()
        .last()
        .map_or(0, |(at, _)| word[at..].len() as u8);
    (
        word.len(),
        same,
        letters,
        word == "zürich",
        word < other.as_str(),
        last,
    )
}

#[test]
#[offload]
fn strings_are_read_as_bytes_or_as_characters() {
    let words = ["", "zürich", "zebra", "水と火", "a🦀"]
        .map(String::from)
        .to_vec();
    let (other, mut out) = ("zebu".to_owned(), vec![None; 5]);
    #[target(teams, distribute, parallel_for)]
    for (slot, word) in out.iter_mut().zip(&words) {
        *slot = Some(facts(word, &other));
    }
    assert_eq!(
        out,
        Vec::from_iter(words.iter().map(|word| Some(facts(word, &other))))
    );
}

#[test]
#[offload]
fn a_cut_inside_a_character_panics() {
    let (text, mut out) = ("aéb", [0; 4]);
    assert_refused(&["byte index 2 is not a char boundary"], || {
        #[target(teams, distribute, parallel_for)]
        for at in 0..4 {
            out[at] = text[..at].len();
        }
    });
}

const TEXTS: [&str; 14] = [
    "",
    ",",
    "aab,é,,ba水",
    "aaa",
    " \u{a0}x\u{3000}y\t\u{b}z \u{2028}",
    "\x0c one\r\ntwo\n\nthree\r",
    "\r\n",
    "ÉaB",
    "127",
    "-128",
    "+256",
    "-129x",
    "-",
    "-0",
];

/// Depends on every byte, and on where the pieces end.
#[declare_target]
fn digest<'a>(pieces: impl Iterator<Item = &'a str>) -> u32 {
    let mix = |all: u32, byte: u8| all.wrapping_mul(31).wrapping_add(u32::from(byte));
    pieces.fold(1, |all, piece| piece.bytes().fold(mix(all, 255), mix))
}

#[declare_target]
fn print(text: &str) -> u32 {
    digest([text].into_iter())
}

/// Each function gives on a device what it gives on the host, for each two texts.
macro_rules! as_std {
    ($(fn $name:ident($text:ident, $other:ident) $body:block)*) => {$(
        #[test]
        #[offload]
        fn $name() {
            let pairs = Vec::from_iter(TEXTS.iter().flat_map(|text| ["", "a", "aa", ",", "水", "ÉAb"].map(|other| (*text, other))));
            let got = pairs.iter().map(#[target(teams, distribute, parallel_for)] |&($text, $other)| $body);
            for (got, &($text, $other)) in got.collect::<Vec<_>>().iter().zip(&pairs) {
                assert_eq!(*got, $body, "{:?} {:?}", $text, $other);
            }
        }
    )*};
}

as_std! {
    fn a_string_is_found_in_another(text, other) {
        (
            [text.starts_with(other), text.ends_with(other), text.contains(other), text.contains("ab")],
            [text.eq_ignore_ascii_case(other), text.is_ascii()],
            [text.find(other), text.rfind(other)],
            [text.strip_prefix(other).map(print), text.strip_suffix(other).map(print)],
            text.split_once(other).map(|(early, late)| (print(early), print(late))),
            text.rsplit_once(other).map(|(early, late)| (print(early), print(late))),
            [print(text.trim_start_matches(other)), print(text.trim_end_matches(other))],
            digest(text.split(other)),
        )
    }

    fn characters_and_tests_are_patterns(text, other) {
        let letter = other.chars().next().unwrap_or('é');
        let mut fields = text.split(',');
        (
            [text.starts_with(letter), text.ends_with(letter), text.contains([letter, 'z'])],
            [text.find(|own: char| own > letter), text.rfind(letter), text.find(char::is_whitespace)],
            [print(text.trim_matches(letter)), digest(text.split(letter))],
            [fields.next().map(print), fields.nth(1).map(print)],
        )
    }

    fn spaces_are_those_of_unicode(text, _other) {
        [
            print(text.trim()),
            print(text.trim_start()),
            print(text.trim_end()),
            print(text.trim_ascii()),
            print(text.trim_ascii_start()),
            print(text.trim_ascii_end()),
            digest(text.split_whitespace()),
            digest(text.split_ascii_whitespace()),
            digest(text.lines()),
        ]
    }
}

#[test]
#[offload]
fn every_space_is_known() {
    let letters = Vec::from_iter('\0'..'\u{3100}');
    let spaces = letters.iter().copied().filter(
        #[target(teams, distribute, parallel_for)]
        |own| own.is_whitespace(),
    );
    assert_eq!(
        Vec::from_iter(spaces),
        Vec::from_iter((char::MIN..=char::MAX).filter(|own| own.is_whitespace()))
    );
}

#[test]
#[offload]
fn integers_are_parsed_with_the_errors_of_std() {
    let mut out = vec![(Ok(0), Ok(0), Ok(0)); TEXTS.len()];
    #[target(teams, distribute, parallel_for)]
    for (slot, text) in out.iter_mut().zip(TEXTS) {
        *slot = (text.parse::<i8>(), text.parse::<u8>(), text.parse::<i64>());
    }
    assert_eq!(
        out,
        TEXTS.map(|text| (text.parse(), text.parse(), text.parse()))
    );
    assert_refused(&["ParseIntError { kind: PosOverflow }"], || {
        #[target(teams, distribute, parallel_for)]
        for i in 0..1 {
            out[i].0 = Ok("300".parse().unwrap());
        }
    });
}

#[test]
#[offload]
fn an_empty_literal_keeps_its_length_beside_another() {
    let mut out = [[9; 3]; 2];
    #[target(teams, distribute, parallel_for)]
    for i in 0..2 {
        let early = if i == 0 { "" } else { "ab" };
        let late = if i == 0 { "ab" } else { "" };
        let both = if i == 0 { "" } else { concat!() };
        out[i] = [early.len(), late.len(), both.len()];
    }
    assert_eq!(out, [[0, 2, 0], [2, 0, 0]]);
}
