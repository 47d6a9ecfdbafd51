//! A progress bar on stderr. Where that is no terminal, a download or an installation is announced, and long work gets a line now and then.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{ACCENT, DIM, Line, PLAIN, Stream, print_notice};
use crate::config::Environment;
use crate::protocol::text::size;
use crate::protocol::{OnProgress, Progress, Unit};

const BAR_CELLS: u64 = 20;
const FRAME: Duration = Duration::from_millis(100);
const LOG_INTERVAL: Duration = Duration::from_secs(10);

pub fn reporter() -> OnProgress {
    let live = Stream::Err.is_terminal() && !Environment::is_dumb_terminal();
    let last: Mutex<Option<(String, Instant)>> = Mutex::default();
    Arc::new(move |progress: Progress<'_>| {
        let Progress { task, done, total, unit } = progress;
        let mut last = last.lock();
        let since_drawn = last.as_ref().filter(|(drawn, _)| drawn == task).map(|(_, time)| time.elapsed());
        match unit {
            Unit::Bytes if since_drawn.is_none() => print_notice(format!("{task}, once: {}.", size(total))),
            Unit::Stages if done == 0 => print_notice(format!("{task}, once.")),
            _ => {}
        }
        if since_drawn.is_some_and(|since| since < if live { FRAME } else { LOG_INTERVAL }) && done < total {
            return;
        }
        *last = Some((task.to_owned(), Instant::now()));
        if live {
            let width = Stream::Err.size().map_or(usize::MAX, |(columns, _)| columns.saturating_sub(1));
            let bar =
                if done < total { bar(progress).clip(width).render(Stream::Err.has_colour()) } else { String::new() };
            // The cursor goes back to the start, so that whatever is printed next takes the bar's place.
            Stream::Err.write(&format!("\r\x1b[2K{bar}\r"));
        } else if since_drawn.is_some() && done < total {
            print_notice(format!("{task}: {}%", done * 100 / total));
        }
    })
}

fn bar(Progress { task, done, total, unit }: Progress<'_>) -> Line {
    let filled = (done * BAR_CELLS / total) as usize;
    let amount = if unit == Unit::Bytes {
        format!("{}/{} MB", done / 1_000_000, total / 1_000_000)
    } else {
        format!("{done}/{total}")
    };
    Line::new(ACCENT, "━".repeat(filled))
        .and(DIM, "─".repeat(BAR_CELLS as usize - filled))
        .and(PLAIN, format!(" {amount}  "))
        .and(DIM, task)
}
