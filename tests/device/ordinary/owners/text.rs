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
