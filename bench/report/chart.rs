//! Panels of horizontal bars, as SVG.

use super::number;

const LABEL_WIDTH: usize = 150;
const PANEL_WIDTH: usize = 250;
const LONGEST_BAR: f64 = 170.0;
const TOP: usize = 56;
const ROW: usize = 30;

pub struct Panel {
    pub title: String,
    pub unit: &'static str,
    /// One for each label.
    pub values: Vec<f64>,
}

/// The first label's bars stand out.
pub fn draw(labels: &[&str], panels: &[Panel]) -> String {
    let (width, height) = (LABEL_WIDTH + PANEL_WIDTH * panels.len(), TOP + ROW * labels.len() + 8);
    let text = |x: f64, y: usize, style: &str, words: &str| {
        format!(r#"<text x="{x:.0}" y="{y}"{style}>{words}</text>"#)
    };
    let mut lines = vec![
        format!(
            r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}" font-family="sans-serif" font-size="13" fill="#1f2328">"##
        ),
        r##"<rect width="100%" height="100%" rx="6" fill="#fff"/>"##.to_owned(),
    ];
    for (row, label) in labels.iter().enumerate() {
        lines.push(text(LABEL_WIDTH as f64 - 10.0, TOP + row * ROW + 15, r#" text-anchor="end""#, label));
    }
    for (column, panel) in panels.iter().enumerate() {
        let left = (LABEL_WIDTH + column * PANEL_WIDTH) as f64;
        lines.push(text(left, 24, r#" font-weight="bold""#, &panel.title));
        lines.push(text(left, 42, r##" fill="#59636e""##, panel.unit));
        let largest = panel.values.iter().copied().fold(0.0, f64::max);
        for (row, &value) in panel.values.iter().enumerate() {
            let (top, length) = (TOP + row * ROW, LONGEST_BAR * value / largest);
            let colour = if row == 0 { "#0b6bcb" } else { "#a7b0ba" };
            lines.push(format!(
                r#"<rect x="{left}" y="{top}" width="{length:.1}" height="21" fill="{colour}"/>"#
            ));
            lines.push(text(left + length + 6.0, top + 15, "", &number(value)));
        }
    }
    lines.join("\n") + "\n</svg>\n"
}
