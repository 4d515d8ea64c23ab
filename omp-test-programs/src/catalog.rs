//! Reads the files in `catalog/`, whose entries are pieces of programs with parts to choose.
//!
//! | Line | Meaning |
//! |---|---|
//! | `## Title` | Starts an entry. |
//! | `choose NAME: a \| b` | One choice for the whole entry. `@`, its number type, is an integer unless it is chosen. |
//! | `vary NAME: a \| b` | A new choice at each mention. |
//! | `setup: code` | Goes before the region, and may hold regions of its own. |
//! | `clause: text` | Goes on the loop. |
//! | `use: code` | One of the ways for the loop's body to use the entry. |
//! | `show: expression` | A result to compare after the region. |
//! | `refused: words` | The entry may be refused, by a message with one of the words. |
//! | Any other | Items of the case's module. |
//!
//! A `use` that ends with `// or refused: words` is doubtful. So is leaving out a line of
//! `#[declare_target] // or refused: words`. A `use` can have the holes of `Writer::hole`, and the
//! variables of `OPERANDS`.

use fastrand::Rng;

use crate::pick;
use crate::types::Type;

const OR_REFUSED: &str = " // or refused: ";

/// Any two values, two under 8, one under 30,000 and a count under 5.
const OPERANDS: &[(&str, &str)] = &[
    ("a", "$T"),
    ("b", "$T"),
    ("p", "(($K ^ (seed >> 8) as usize) % 8) as @"),
    ("q", "((seed >> 11) % 8) as @"),
    ("r", "((seed >> 14) % 30_000) as @"),
    ("k", "(seed >> 29) as usize % 5"),
];

/// An entry with its choices made.
pub struct Piece {
    pub ty: Type,
    pub items: String,
    pub setup: String,
    pub clause: String,
    /// Templates of a block.
    pub uses: Vec<String>,
    pub shown: Vec<String>,
    pub causes: Vec<String>,
}

/// Pieces from different entries. Only the first can be doubtful, so that a refusal has one cause.
pub fn draw(random: &mut Rng, files: &[&str], count: usize, is_doubtful: bool) -> Vec<Piece> {
    let mut entries = Vec::from_iter(files.iter().flat_map(|file| file.split("\n## ").skip(1)));
    random.shuffle(&mut entries);
    let mut pieces = Vec::new();
    for entry in entries {
        if pieces.len() < count {
            pieces.extend(piece(random, entry, is_doubtful && pieces.is_empty()));
        }
    }
    pieces
}

fn values<'a>(entry: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    entry.lines().filter_map(move |line| line.strip_prefix(key))
}

fn choices(line: &str) -> (&str, Vec<&str>) {
    let (name, choices) = line.split_once(": ").expect("a choice has a name");
    (name, choices.split(" | ").collect())
}

/// `None` if the entry can't be doubtful, or can't be otherwise.
fn piece(random: &mut Rng, entry: &str, is_doubtful: bool) -> Option<Piece> {
    let mut entry = format!("// {entry}\nchoose @: i32 | u32 | i64 | u64 | usize | i16 | u16");
    let mut ty = None;
    for number in 0..values(&entry, "choose ").count() {
        let (name, choices) = choices(values(&entry, "choose ").nth(number)?);
        let choice = pick(random, &choices);
        if name == "@" {
            ty = ty.or_else(|| Some(Type::number(choice)));
        }
        // The heads of choices stay, so that each line keeps its name.
        let head = format!("choose {name}:");
        let parts = entry.split(&head).map(|part| part.replace(name, choice));
        entry = Vec::from_iter(parts).join(&head);
    }

    let mut doubts = Vec::from_iter(entry.lines().filter(|line| line.contains(OR_REFUSED)));
    let always = values(&entry, "refused: ").next();
    if always.is_some() {
        doubts.clear();
    }
    let doubt = random.choice(doubts).filter(|_| is_doubtful);
    let causes = always.or_else(|| Some(doubt?.split_once(OR_REFUSED)?.1));
    if causes.is_some() != is_doubtful {
        return None;
    }

    let mut uses = Vec::from_iter(values(&entry, "use: "));
    match doubt.and_then(|line| line.strip_prefix("use: ")) {
        Some(only) => uses = vec![only],
        None => uses.retain(|line| !line.contains(OR_REFUSED)),
    }
    let mut vary = |text: &str| {
        let mut text = text.split(OR_REFUSED).next().unwrap_or(text).to_owned();
        for (name, choices) in values(&entry, "vary ").map(choices) {
            while text.contains(name) {
                text = text.replacen(name, pick(random, &choices), 1);
            }
        }
        text
    };
    let keys = [
        "choose ",
        "vary ",
        "setup: ",
        "clause: ",
        "use: ",
        "show: ",
        "refused: ",
    ];
    let is_item =
        |line: &&str| Some(*line) != doubt && !keys.iter().any(|key| line.starts_with(key));
    Some(Piece {
        ty: ty?,
        items: String::from_iter(entry.lines().filter(is_item).map(|line| vary(line) + "\n")),
        setup: String::from_iter(values(&entry, "setup: ").map(|line| vary(line) + "\n")),
        clause: String::from_iter(values(&entry, "clause: ").map(|line| vary(line) + ", ")),
        uses: Vec::from_iter((uses.repeat(3).into_iter()).map(|line| with_operands(&vary(line)))),
        shown: Vec::from_iter(values(&entry, "show: ").map(str::to_owned)),
        causes: Vec::from_iter(
            causes
                .unwrap_or_default()
                .split_whitespace()
                .map(str::to_owned),
        ),
    })
}

fn with_operands(code: &str) -> String {
    let words = Vec::from_iter(code.split(|letter: char| !letter.is_alphanumeric()));
    let used = OPERANDS.iter().filter(|(name, _)| words.contains(name));
    let lets = String::from_iter(used.map(|(name, value)| format!("let {name} = {value}; ")));
    format!("{{ {lets}\n{code} }}")
}

/// Everything that the pieces add to a case.
pub struct Parts {
    pub items: String,
    pub setup: String,
    /// An array of strings.
    pub shown: String,
    pub causes: Vec<String>,
}

pub fn join(pieces: &[Piece]) -> Parts {
    let shown = pieces.iter().flat_map(|piece| &piece.shown);
    let shown = shown.map(|value| format!("format!(\"{{:?}}\", {value}), "));
    Parts {
        items: String::from_iter(pieces.iter().map(|piece| piece.items.as_str())),
        setup: String::from_iter(pieces.iter().map(|piece| piece.setup.as_str())),
        shown: format!("[{}]", String::from_iter(shown)),
        causes: Vec::from_iter(pieces.iter().flat_map(|piece| piece.causes.clone())),
    }
}
