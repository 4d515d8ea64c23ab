//! A bar for each row's ratio to its peer, with a tick at its goal.

use crate::record::Record;

const LABEL_WIDTH: f64 = 330.0;
/// The length of a bar whose ratio is 1.
const UNIT: f64 = 360.0;
const LONGEST: f64 = 1.2;
const PITCH: usize = 20;
const TOP: usize = 30;

pub fn draw(rows: &[&Record]) -> String {
    let (width, bottom) = (x(LONGEST) + 50.0, TOP + rows.len() * PITCH);
    let bars: Vec<_> = rows
        .iter()
        .enumerate()
        .map(|(at, row)| bar(at, row))
        .collect();
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="{LABEL_WIDTH}" y="18">Speed through CUDA, as a share of the peer's. A tick is the goal.</text>
<path d="M{peer} {TOP}V{bottom}" stroke="#999" stroke-dasharray="3"/>
{bars}</svg>
"##,
        height = bottom + 10,
        peer = x(1.0),
        bars = bars.concat(),
    )
}

fn x(ratio: f64) -> f64 {
    (LABEL_WIDTH + UNIT * ratio.min(LONGEST)).round()
}

fn bar(at: usize, row: &Record) -> String {
    let (y, baseline) = (TOP + at * PITCH, TOP + at * PITCH + 13);
    let label = format!("{}, {}", row.name, row.size);
    format!(
        r##"<text x="{label_end}" y="{baseline}" text-anchor="end">{label}</text>
<path d="M{LABEL_WIDTH} {middle}H{end}" stroke="{colour}" stroke-width="14"/>
<path d="M{goal} {y}v18" stroke="black" stroke-width="2"/>
<text x="{number}" y="{baseline}">{ratio:.2}</text>
"##,
        label = label.replace('&', "&amp;").replace('<', "&lt;"),
        label_end = LABEL_WIDTH - 8.0,
        middle = y + 9,
        end = x(row.ratio),
        colour = if row.ratio < row.least {
            "#e69f00"
        } else {
            "#56b4e9"
        },
        goal = x(row.least),
        number = x(LONGEST) + 8.0,
        ratio = row.ratio,
    )
}
