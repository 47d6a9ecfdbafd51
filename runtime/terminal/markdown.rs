//! Markdown as it streams. Each finished line is rendered once and for good; the unfinished line, and
//! a table that may still grow, are rendered again on each piece.

use anstyle::Style;
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::{ACCENT, BOLD, DIM, Line, PLAIN, table};
use crate::protocol::text::is_table_rule;

pub struct Markdown {
    width: usize,
    partial: String,
    /// The fence that opened the code block that the text is in.
    fence: Option<String>,
    table: Vec<String>,
}

impl Markdown {
    pub fn new(width: usize) -> Self {
        Self { width, partial: String::new(), fence: None, table: Vec::new() }
    }

    /// Returns the rows that will not change again.
    pub fn push(&mut self, piece: &str) -> Vec<Line> {
        let mut rows = Vec::new();
        for part in piece.split_inclusive('\n') {
            self.partial.push_str(part);
            if part.ends_with('\n') {
                let line = std::mem::take(&mut self.partial);
                rows.extend(self.finish_line(line.trim_end()));
            }
        }
        rows
    }

    /// The rows that may still change.
    pub fn pending(&self) -> Vec<Line> {
        let mut rows = self.table_rows();
        if !self.partial.trim().is_empty() {
            // Only the end of a very long line can be on the screen.
            let start = self.partial.floor_char_boundary(self.partial.len().saturating_sub(16 << 10));
            rows.extend(self.rows_of(&self.partial[start..]));
        }
        rows
    }

    pub fn finish(mut self) -> Vec<Line> {
        let mut rows = if self.partial.trim().is_empty() { Vec::new() } else { self.push("\n") };
        rows.extend(self.table_rows());
        rows
    }

    fn finish_line(&mut self, line: &str) -> Vec<Line> {
        let content = line.trim_start();
        if self.fence.is_none() && content.starts_with('|') {
            self.table.push(content.to_owned());
            return Vec::new();
        }
        let mut rows = self.table_rows();
        self.table.clear();
        let fence: String = content.chars().take_while(|&next| next == '`').collect();
        match &self.fence {
            Some(open) if fence == content && fence.len() >= open.len() => self.fence = None,
            None if fence.len() >= 3 && !content[fence.len()..].contains('`') => self.fence = Some(fence),
            _ => rows.extend(self.rows_of(line)),
        }
        rows
    }

    fn rows_of(&self, line: &str) -> Vec<Line> {
        if self.fence.is_some() {
            return Line::new(PLAIN, "  ").and(ACCENT, line).wrap(self.width, 2);
        }
        let content = line.trim_start();
        if content.len() >= 3 && content.chars().all(|next| next == '-') {
            return vec![Line::new(DIM, "─".repeat(self.width.min(40)))];
        }
        let (marker, text) = content.split_once(' ').unwrap_or(("", content));
        let is_number = marker.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok());
        let (lead, text, style) = match marker {
            "#" | "##" | "###" | "####" | "#####" | "######" => (String::new(), text, BOLD),
            "-" | "*" | "+" => ("• ".to_owned(), text, PLAIN),
            ">" => ("│ ".to_owned(), text, PLAIN.italic()),
            _ if is_number => (format!("{marker} "), text, PLAIN),
            _ => (String::new(), content, PLAIN),
        };
        let lead = Line::new(PLAIN, &line[..line.len() - content.len()]).and(DIM, lead);
        let hang = lead.width();
        lead.join(inline(text, style)).wrap(self.width, hang)
    }

    fn table_rows(&self) -> Vec<Line> {
        let cells = |(at, row): (usize, &String)| {
            let style = if at == 0 { BOLD } else { PLAIN };
            let row = row.replace("\\|", "&#124;");
            row.trim_matches('|').split('|').map(|cell| inline(cell.trim(), style)).collect()
        };
        let rows = self.table.iter().filter(|row| !is_table_rule(row)).enumerate().map(cells).collect();
        table::align(rows, None).iter().flat_map(|row| row.wrap(self.width, 2)).collect()
    }
}

fn inline(text: &str, base: Style) -> Line {
    // `2*3*4`, `__init__.py` and `C:\Users\_x` are meant as written. The first character keeps block syntax out.
    let mut source = String::from("\u{a0}");
    let characters: Vec<char> = Line::new(PLAIN, text).render(false).chars().collect();
    let mut in_code = false;
    for (at, &next) in characters.iter().enumerate() {
        in_code ^= next == '`';
        let is_operand = |at: Option<usize>| {
            at.and_then(|at| characters.get(at))
                .is_some_and(|side| side.is_ascii_alphanumeric() || "()".contains(*side))
        };
        let multiplies = next == '*' && is_operand(at.checked_sub(1)) && is_operand(Some(at + 1));
        if !in_code && (multiplies || next == '_' || next == '\\') {
            source.push('\\');
        }
        source.push(next);
    }

    let (mut line, mut styles, mut links) = (Line::default(), vec![base], Vec::new());
    for (event, span) in Parser::new_ext(&source, Options::ENABLE_STRIKETHROUGH).into_offset_iter() {
        let style = styles.last().copied().unwrap_or(base);
        match event {
            Event::Text(text) | Event::InlineHtml(text) | Event::Html(text) => {
                line = line.and(style, if span.start == 0 { text.trim_start_matches('\u{a0}') } else { &text });
            }
            Event::Code(code) => line = line.and(ACCENT, code),
            Event::Start(Tag::Strong) => styles.push(style.bold()),
            Event::Start(Tag::Emphasis) => styles.push(style.italic()),
            Event::Start(Tag::Strikethrough) => styles.push(style.strikethrough()),
            Event::End(TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough) => drop(styles.pop()),
            // Where a link leads is shown, since its text may say otherwise.
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                links.push((!source[span].starts_with('<')).then_some(dest_url))
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                line = links.pop().flatten().into_iter().fold(line, |line, url| line.and(DIM, format!(" ({url})")));
            }
            _ => {}
        }
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_chunking_renders_the_same() {
        let text = "# Plan\n- **2*3*4** is `24`&#27;[2J\n\n| 城市 | n |\n|--|--|\n| Oslo, NO | 1 |\n```py\n# not a title\n```\n[x](http://y) __a__.py C:\\_b";
        for size in [1, 3, 1000] {
            let mut markdown = Markdown::new(40);
            let pieces: Vec<String> = text.chars().collect::<Vec<_>>().chunks(size).map(String::from_iter).collect();
            let mut rows: Vec<Line> = pieces.iter().flat_map(|piece| markdown.push(piece)).collect();
            rows.extend(markdown.finish());
            let rows: Vec<String> = rows.iter().map(|row| row.render(false)).collect();
            assert_eq!(
                rows,
                [
                    "Plan",
                    "• 2*3*4 is 24[2J",
                    "",
                    "城市      n",
                    "Oslo, NO  1",
                    "  # not a title",
                    "x (http://y) __a__.py C:\\_b"
                ]
            );
        }
    }
}
