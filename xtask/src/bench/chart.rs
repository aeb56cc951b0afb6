//! Draws the speed-ups as bars on a logarithmic scale.

use std::fmt::{self, Write};

use super::rows::times;

const TITLE: &str = "Times faster than the fastest peer; the black mark is the aim";
const FONT: &str = r#"font-family="sans-serif" font-size="13""#;
const REACHED: &str = "#4c9be8";
const MISSED: &str = "#e8964c";

/// The ratio at which the bars start.
const LOWEST_RATIO: f64 = 0.1;

// These lengths are in pixels.
const LEFT: f64 = 330.0;
const DECADE: f64 = 100.0;
const TOP: usize = 40;
const ROW: usize = 24;

/// The result of one case.
pub struct Bar {
    /// The case's label.
    pub label: String,
    /// How many times faster than the best peer fatbundle was.
    pub ratio: f64,
    /// The ratio that it should reach.
    pub aim: f64,
}

/// Returns the chart of the `bars` as SVG.
pub fn draw(bars: &[Bar]) -> Result<String, fmt::Error> {
    let bottom = TOP + ROW * bars.len();
    let height = bottom + 30;

    let mut svg = String::new();
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="800" height="{height}" {FONT}>"#
    )?;
    writeln!(svg, r#"<rect width="100%" height="100%" fill="white"/>"#)?;
    writeln!(
        svg,
        r#"<text x="10" y="22" font-weight="bold">{TITLE}</text>"#
    )?;
    for ratio in [1.0, 10.0, 100.0, 1000.0] {
        draw_grid_line(&mut svg, ratio, bottom)?;
    }
    for (row, bar) in bars.iter().enumerate() {
        draw_bar(&mut svg, bar, TOP + ROW * row)?;
    }
    writeln!(svg, "</svg>")?;
    Ok(svg)
}

fn draw_grid_line(svg: &mut String, ratio: f64, bottom: usize) -> fmt::Result {
    let x = position(ratio);
    let y = bottom + 16;
    write!(svg, r##"<path d="M{x:.0} 34V{bottom}" stroke="#ccc"/>"##)?;
    writeln!(
        svg,
        r#"<text x="{x:.0}" y="{y}" text-anchor="middle">{ratio}×</text>"#
    )
}

fn draw_bar(svg: &mut String, bar: &Bar, y: usize) -> fmt::Result {
    let end = position(bar.ratio);
    let aim = position(bar.aim);
    let baseline = y + 13;

    let label = &bar.label;
    let x = LEFT - 8.0;
    writeln!(
        svg,
        r#"<text x="{x}" y="{baseline}" text-anchor="end">{label}</text>"#
    )?;

    let width = end - LEFT;
    let colour = if bar.ratio >= bar.aim {
        REACHED
    } else {
        MISSED
    };
    writeln!(
        svg,
        r#"<rect x="{LEFT}" y="{y}" width="{width:.0}" height="17" fill="{colour}"/>"#
    )?;
    writeln!(
        svg,
        r#"<path d="M{aim:.0} {y}v17" stroke="black" stroke-width="2"/>"#
    )?;

    let figure = times(bar.ratio);
    let x = end.max(aim) + 6.0;
    writeln!(svg, r#"<text x="{x:.0}" y="{baseline}">{figure}</text>"#)
}

fn position(ratio: f64) -> f64 {
    LEFT + DECADE * (ratio.max(LOWEST_RATIO) / LOWEST_RATIO).log10()
}
