//! Aligned columns.

use super::{Line, PLAIN};

const GAP: usize = 2;

/// The last column is not padded. Rows are clipped to `width`, if there is one.
pub fn align(rows: Vec<Vec<Line>>, width: Option<usize>) -> Vec<Line> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(Line::width).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns).map(widest).collect();
    let join = |row: Vec<Line>| {
        let (mut line, mut padding) = (Line::default(), 0);
        for (cell, column_width) in row.into_iter().zip(&widths) {
            let next_padding = column_width - cell.width() + GAP;
            line = line.and(PLAIN, " ".repeat(padding)).join(cell);
            padding = next_padding;
        }
        match width {
            Some(width) => line.clip(width),
            None => line,
        }
    };
    rows.into_iter().map(join).collect()
}
