//! What a page or a command shows, as blocks. Pure.
//!
//! The template escapes every text of a block. Only a `Picture` holds markup, and those who draw one escape their own.

mod charts;
pub mod grid;
pub mod live;
pub mod run;
pub mod runs;

use askama::Template;

use crate::{
    explain::Finding,
    text::{self, plain, printable},
};

#[derive(Template)]
#[template(path = "block.html")]
pub enum Block {
    Tiles(Vec<(&'static str, String)>),
    Facts(Vec<(&'static str, Cell)>),
    Table(Table),
    Picture {
        title: String,
        svg: String,
    },
    Code {
        title: &'static str,
        text: String,
    },
    Findings {
        summary: Vec<String>,
        findings: Vec<Finding>,
    },
    /// Stands in for a part that cannot be shown.
    Trouble(String),
    /// Links, of which the ones marked are the current.
    Tabs(Vec<(Cell, bool)>),
    Filters(Vec<Field>),
    /// Each with the path that it posts to.
    Buttons(Vec<(&'static str, String)>),
    Columns(Vec<Vec<Block>>),
}

pub struct Table {
    pub title: String,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// What is said if there are no rows.
    pub empty: &'static str,
}

#[derive(Clone, Default)]
pub struct Cell {
    pub text: String,
    /// A path on this site, or nothing.
    pub link: String,
    /// A CSS class.
    pub style: &'static str,
    /// From 0 to 1.
    pub bar: Option<f64>,
}

pub struct Field {
    pub name: &'static str,
    pub label: &'static str,
    pub value: String,
    /// Each value with its label. With none, the field takes any text.
    pub choices: Vec<(String, String)>,
}

impl Cell {
    pub fn of(text: impl ToString) -> Self {
        Self { text: text.to_string(), ..Default::default() }
    }

    pub fn figure(text: impl ToString) -> Self {
        Self { style: "figure", ..Self::of(text) }
    }

    pub fn prose(text: impl ToString) -> Self {
        Self { style: "prose", ..Self::of(text) }
    }

    pub fn phase(text: impl ToString) -> Self {
        let cell = Self::of(text);
        let style = match cell.text.to_lowercase().as_str() {
            "" => "",
            "succeeded" | "ready" => "badge good",
            "running" => "badge busy",
            "failed" | "killed" | "error" | "lastrunfailed" | "late" | "invalidspec" => "badge bad",
            _ => "badge quiet",
        };
        Self { style, ..cell }
    }

    pub fn to(self, link: String) -> Self {
        Self { link, ..self }
    }

    pub fn with_bar(self, part: f64, whole: f64) -> Self {
        Self { bar: (whole > 0.0).then(|| (part / whole).clamp(0.0, 1.0)), ..self }
    }
}

impl Block {
    pub fn table(
        title: impl ToString,
        columns: &[&str],
        rows: impl IntoIterator<Item = Vec<Cell>>,
        empty: &'static str,
    ) -> Self {
        let columns = columns.iter().map(|name| (*name).to_owned()).collect();
        Self::Table(Table { title: title.to_string(), columns, rows: rows.into_iter().collect(), empty })
    }

    /// Leaves out those that are empty.
    pub fn facts(facts: impl IntoIterator<Item = (&'static str, Cell)>) -> Self {
        Self::Facts(facts.into_iter().filter(|(_, cell)| !cell.text.is_empty()).collect())
    }

    /// For a terminal. What only a page can show gives nothing.
    pub fn as_text(&self) -> String {
        let lines = match self {
            Self::Facts(facts) => {
                facts.iter().map(|(name, cell)| format!("{:14}{}", format!("{name}:"), plain(&cell.text))).collect()
            }
            Self::Table(table) => vec![table.as_text()],
            Self::Code { title, text } => vec![format!("{title}\n{}", printable(text.trim_end()))],
            Self::Findings { summary, findings } => {
                let each =
                    findings.iter().map(|it| format!("\n{}: {}\n  {}", it.kind, plain(&it.text), plain(&it.advice)));
                let all_is_well = findings.is_empty().then(|| "Nothing stands out.".to_owned());
                summary.iter().map(|sentence| plain(sentence)).chain(each).chain(all_is_well).collect()
            }
            _ => Vec::new(),
        };
        lines.join("\n")
    }
}

impl Table {
    fn as_text(&self) -> String {
        if self.rows.is_empty() {
            return self.empty.to_owned();
        }
        text::table(&self.columns, self.rows.iter().map(|row| row.iter().map(|cell| cell.text.clone()).collect()))
    }
}

/// A path with a query, without the values that are empty.
pub fn link(path: &str, query: &[(&str, &str)]) -> String {
    let given = Vec::from_iter(query.iter().filter(|(_, value)| !value.is_empty()));
    format!("{path}?{}", serde_urlencoded::to_string(given).unwrap_or_default()).trim_end_matches('?').to_owned()
}
