//! The numbers that a text mentions, in digits or in English or Chinese words.

use crate::router::words;

#[rustfmt::skip]
const NAMED: &[(&str, f64)] = &[
    ("zero", 0.), ("one", 1.), ("two", 2.), ("three", 3.), ("four", 4.), ("five", 5.), ("six", 6.), ("seven", 7.),
    ("eight", 8.), ("nine", 9.), ("ten", 10.), ("eleven", 11.), ("twelve", 12.), ("thirteen", 13.), ("fourteen", 14.),
    ("fifteen", 15.), ("sixteen", 16.), ("seventeen", 17.), ("eighteen", 18.), ("nineteen", 19.), ("twenty", 20.),
    ("thirty", 30.), ("forty", 40.), ("fifty", 50.), ("sixty", 60.), ("seventy", 70.), ("eighty", 80.), ("ninety", 90.),
    ("half", 0.5), ("quarter", 0.25), ("couple", 2.), ("twice", 2.), ("double", 2.), ("triple", 3.),
    ("first", 1.), ("second", 2.), ("third", 3.), ("fourth", 4.), ("fifth", 5.),
    ("零", 0.), ("一", 1.), ("二", 2.), ("两", 2.), ("三", 3.), ("四", 4.), ("五", 5.), ("六", 6.), ("七", 7.),
    ("八", 8.), ("九", 9.), ("半", 0.5),
];
#[rustfmt::skip]
const SCALES: &[(&str, f64)] = &[
    ("dozen", 12.), ("hundred", 1e2), ("thousand", 1e3), ("k", 1e3), ("million", 1e6), ("billion", 1e9),
    ("十", 10.), ("百", 1e2), ("千", 1e3), ("万", 1e4), ("亿", 1e8),
];

/// The runs of digits, each with its decimals.
pub fn figures(text: &str) -> impl Iterator<Item = f64> {
    text.split(|next: char| !next.is_ascii_digit() && next != '.')
        .filter_map(|run| run.trim_end_matches('.').parse().ok())
}

/// Every reading counts: "twenty five" gives 20, 5 and 25, and "1,200" gives 1, 200 and 1200.
pub fn in_text(text: &str) -> Vec<f64> {
    let mut numbers: Vec<f64> =
        ["", " ", "."].iter().flat_map(|comma| Vec::from_iter(figures(&text.replace(',', comma)))).collect();
    numbers.extend(
        text.split_whitespace()
            .filter_map(|word| word.trim_matches(|next: char| !next.is_ascii_digit()).parse::<f64>().ok()),
    );
    let decimals: Vec<f64> = numbers.iter().copied().filter(|number| number.fract() != 0.0).collect();

    let look_up =
        |table: &[(&str, f64)], word: &str| table.iter().find(|(name, _)| *name == word).map(|&(_, value)| value);
    // The parts of the number being read, largest first.
    let mut parts: Vec<f64> = Vec::new();
    for word in words::all(text) {
        if let Some(scale) = look_up(SCALES, &word) {
            let smaller: f64 = parts.split_off(parts.partition_point(|&part| part >= scale)).iter().sum();
            parts.push(if smaller > 0.0 { smaller * scale } else { scale });
            numbers.extend(decimals.iter().map(|decimal| decimal * scale));
        } else if let Some(value) = look_up(NAMED, &word).or_else(|| word.parse::<u64>().ok().map(|value| value as f64))
        {
            parts.push(value);
            numbers.push(value);
        } else if !matches!(&*word, "and" | "a") {
            parts.clear();
        }
        numbers.extend((!parts.is_empty()).then(|| parts.iter().sum::<f64>()));
    }
    numbers
}

/// Whether each figure of `text` is one of `given`, perhaps rounded. A small whole one may be a count or a date.
pub fn are_among(text: &str, given: &[f64]) -> bool {
    const SMALL: f64 = 31.0;
    let rounds_to = |number: f64, figure: f64| {
        (0..12).map(|places| 10_f64.powi(places)).any(|scale| (number * scale).round() / scale == figure)
    };
    let is_given = |figure: f64| {
        (figure.fract() == 0.0 && figure <= SMALL) || given.iter().any(|&number| rounds_to(number, figure))
    };
    // A comma may group thousands or part a list.
    ["", " "].iter().any(|comma| figures(&text.replace(',', comma)).all(is_given))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_however_they_are_written() {
        for (text, number) in [
            ("pay $1,200.50.", 1200.5),
            ("two hundred and twenty-five", 225.0),
            ("one and a half cups", 1.5),
            ("about 2.5 million", 2.5e6),
            ("40k", 4e4),
            ("一千二百三十五米", 1235.0),
            ("３个", 3.0),
        ] {
            assert!(in_text(text).contains(&number), "{text}: {:?}", in_text(text));
        }
        assert!(in_text("the infinite, e.g. NaN").is_empty());
    }
}
