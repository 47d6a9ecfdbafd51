//! One line of styled text that is safe to print.

use anstyle::Style;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::PLAIN;

/// Controls, and the marks that reorder text so that it reads as something else.
fn is_unsafe(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// serde escapes only the controls that JSON forbids. The result is the same JSON.
pub fn escape_json(json: &str) -> String {
    let mut escaped = String::with_capacity(json.len());
    for character in json.chars() {
        match character != '\n' && is_unsafe(character) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => escaped.push(character),
        }
    }
    escaped
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line {
    spans: Vec<(Style, String)>,
}

impl Line {
    pub fn new(style: Style, text: impl AsRef<str>) -> Self {
        Self::default().and(style, text)
    }

    /// One for each line of `text`.
    pub fn all(style: Style, text: &str) -> Vec<Self> {
        text.lines().map(|line| Self::new(style, line)).collect()
    }

    pub fn labelled(style: Style, label: &str, text: &str) -> Vec<Self> {
        let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
        [Self::new(style, label).and(PLAIN, first)].into_iter().chain(Self::all(PLAIN, rest)).collect()
    }

    #[must_use]
    pub fn and(mut self, style: Style, text: impl AsRef<str>) -> Self {
        // Whole escape sequences go first, so that `[31m` is not left behind.
        let visible = anstream::adapter::strip_str(text.as_ref()).flat_map(str::chars);
        let safe = visible.filter_map(|next| match next {
            '\n' => Some(' '),
            '\t' => Some(next),
            _ => Some(next).filter(|&next| !is_unsafe(next)),
        });
        self.spans.push((style, safe.collect()));
        self
    }

    #[must_use]
    pub fn join(mut self, other: Self) -> Self {
        self.spans.extend(other.spans);
        self
    }

    pub fn width(&self) -> usize {
        self.spans.iter().map(|(_, text)| text.width()).sum()
    }

    pub fn render(&self, colour: bool) -> String {
        let span =
            |(style, text): &(Style, String)| if colour { format!("{style}{text}{style:#}") } else { text.clone() };
        self.spans.iter().map(span).collect()
    }

    /// Each character with its style and width. A tab is four spaces, so that widths are known.
    fn cells(&self) -> Vec<(Style, char, usize)> {
        let cells = self.spans.iter().flat_map(|(style, text)| text.chars().map(|character| (*style, character)));
        let expand = |(style, character): (Style, char)| match character {
            '\t' => std::iter::repeat_n((style, ' ', 1), 4),
            // It makes the symbol before it an emoji, two columns wide.
            '\u{fe0f}' => std::iter::repeat_n((style, character, 1), 1),
            _ => std::iter::repeat_n((style, character, character.width().unwrap_or(0)), 1),
        };
        cells.flat_map(expand).collect()
    }

    fn of_cells(indent: usize, cells: &[(Style, char, usize)]) -> Self {
        let runs = cells.chunk_by(|a, b| a.0 == b.0).map(|run| (run[0].0, run.iter().map(|cell| cell.1).collect()));
        Self { spans: [(PLAIN, " ".repeat(indent))].into_iter().chain(runs).collect() }
    }

    /// At most `width` columns, ending in `…` if anything was cut.
    #[must_use]
    pub fn clip(self, width: usize) -> Self {
        let cells = self.cells();
        match fitting(&cells, width) {
            all if all == cells.len() => Self::of_cells(0, &cells),
            _ => Self::of_cells(0, &cells[..fitting(&cells, width.saturating_sub(1))]).and(super::DIM, "…"),
        }
    }

    /// Breaks at spaces, and between wide characters. Later rows are indented by `hang`.
    pub fn wrap(&self, width: usize, hang: usize) -> Vec<Self> {
        let cells = self.cells();
        let (mut rows, mut rest, mut indent) = (Vec::new(), &cells[..], 0);
        loop {
            let fit = fitting(rest, width.saturating_sub(indent)).max(1);
            if fit >= rest.len() {
                rows.push(Self::of_cells(indent, rest));
                return rows;
            }
            let closes = |at: usize| "，。、；：！？）》」".contains(rest[at].1);
            let may_break_before =
                |&at: &usize| rest[at].1 == ' ' || ((rest[at].2 == 2 || rest[at - 1].2 == 2) && !closes(at));
            let end = (fit / 3 + 1..=fit).rev().find(may_break_before).unwrap_or(fit);
            rows.push(Self::of_cells(indent, &rest[..end]));
            rest = &rest[end + usize::from(rest[end].1 == ' ')..];
            indent = hang.min(width / 2);
        }
    }
}

fn fitting(cells: &[(Style, char, usize)], width: usize) -> usize {
    let mut used = 0;
    let fits = |cell: &&(Style, char, usize)| {
        used += cell.2;
        used <= width
    };
    cells.iter().take_while(fits).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_never_survive() {
        let line = Line::new(PLAIN, "a\x1b[31mb\x1b]0;title\x07c\r\u{9b}d\u{202e}e\x08");
        assert_eq!(line.render(false), "abcde");
    }

    #[test]
    fn wrapping_counts_wide_characters() {
        let rows = |text| Line::new(PLAIN, text).wrap(10, 2).iter().map(|row| row.render(false)).collect::<Vec<_>>();
        assert_eq!(rows("one two three four"), ["one two", "  three", "  four"]);
        assert_eq!(rows("今天天气好，出门吧"), ["今天天气", "  好，出门", "  吧"]);
    }
}
