//! Words and figures, for a person to read.

use console::Style;
use tez_api::Time;

/// For a terminal: each column is as wide as its longest text, below its name in capitals.
pub fn table(columns: &[impl AsRef<str>], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let head = Vec::from_iter(columns.iter().map(|name| name.as_ref().to_uppercase()));
    let rows = Vec::from_iter([head].into_iter().chain(rows));
    let width = |column: usize| rows.iter().filter_map(|row| Some(row.get(column)?.chars().count() + 3)).max();
    let widths = Vec::from_iter((0..columns.len()).map(|column| width(column).unwrap_or(0)));
    let line =
        |row: &Vec<String>| String::from_iter(row.iter().zip(&widths).map(|(text, width)| coloured(text, *width)));
    Vec::from_iter(rows.iter().map(|row| line(row).trim_end().to_owned())).join("\n")
}

/// A phase or a state gets its colour, on a terminal and unless NO_COLOR is set.
pub fn coloured(word: &str, width: usize) -> String {
    let padding = " ".repeat(width.saturating_sub(word.chars().count()));
    let style = match word.to_lowercase().as_str() {
        "succeeded" | "ready" => Style::new().green(),
        "running" => Style::new().cyan(),
        "failed" | "killed" | "error" | "missing" => Style::new().red(),
        _ => Style::new(),
    };
    format!("{}{padding}", style.apply_to(plain(word)))
}

/// Names and messages come from other people's programs, and must not steer this terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| (c.is_control() && c != '\n' && c != '\t') || matches!(c, '\u{fffe}' | '\u{ffff}'), " ")
}

/// The same on one line.
pub fn plain(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

/// The start of a text, on one line.
pub fn brief(text: &str, characters: usize) -> String {
    let line = Vec::from_iter(plain(text).split_whitespace().map(str::to_owned)).join(" ");
    match line.char_indices().nth(characters) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

/// Such as `850ms`, `4.2s` or `1h5m`.
pub fn duration(millis: i64) -> String {
    let seconds = millis / 1000;
    match millis {
        ..1000 => format!("{}ms", millis.max(0)),
        1000..60_000 => format!("{seconds}.{}s", millis % 1000 / 100),
        60_000..3_600_000 => format!("{}m{}s", seconds / 60, seconds % 60),
        _ => format!("{}h{}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// With a comma between thousands.
pub fn count(number: i64) -> String {
    let digits = number.unsigned_abs().to_string();
    let groups = Vec::from_iter(digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy));
    format!("{}{}", if number < 0 { "-" } else { "" }, groups.join(","))
}

pub fn moment(time: Time) -> String {
    time.0.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}
