//! Draws the speed-ups as bars on a logarithmic scale.

use std::fmt::Write;

use super::rows::times;

const LEFT: f64 = 330.0;
const DECADE: f64 = 100.0;
const ROW: usize = 24;

pub struct Bar {
    pub label: String,
    pub ratio: f64,
    pub aim: f64,
}

fn position(ratio: f64) -> f64 {
    LEFT + DECADE * (ratio.max(0.1) / 0.1).log10()
}

pub fn draw(bars: &[Bar]) -> Result<String, std::fmt::Error> {
    let bottom = 40 + ROW * bars.len();
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{}" font-family="sans-serif" font-size="13">"#,
        bottom + 30
    );
    writeln!(
        svg,
        "\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>"
    )?;
    writeln!(
        svg,
        r#"<text x="10" y="22" font-weight="bold">Times faster than the fastest peer; the black mark is the aim</text>"#
    )?;
    for ratio in [1.0, 10.0, 100.0, 1000.0] {
        let x = position(ratio);
        writeln!(
            svg,
            r##"<path d="M{x:.0} 34V{bottom}" stroke="#ccc"/><text x="{x:.0}" y="{}" text-anchor="middle">{ratio}×</text>"##,
            bottom + 16
        )?;
    }
    for (row, Bar { label, ratio, aim }) in bars.iter().enumerate() {
        let (y, end, colour) = (
            40 + ROW * row,
            position(*ratio),
            if ratio >= aim { "#4c9be8" } else { "#e8964c" },
        );
        writeln!(
            svg,
            r#"<text x="{}" y="{}" text-anchor="end">{label}</text>"#,
            LEFT - 8.0,
            y + 13
        )?;
        writeln!(
            svg,
            r#"<rect x="{LEFT}" y="{y}" width="{:.0}" height="17" fill="{colour}"/>"#,
            end - LEFT
        )?;
        writeln!(
            svg,
            r#"<path d="M{:.0} {y}v17" stroke="black" stroke-width="2"/>"#,
            position(*aim)
        )?;
        writeln!(
            svg,
            r#"<text x="{:.0}" y="{}">{}</text>"#,
            end.max(position(*aim)) + 6.0,
            y + 13,
            times(*ratio)
        )?;
    }
    Ok(svg + "</svg>\n")
}
