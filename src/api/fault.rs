//! What is wrong with a spec, and where.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Such as `spec.graph.edges[0].to`.
    pub field: String,
    pub message: String,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.field.is_empty() { f.write_str(&self.message) } else { write!(f, "{}: {}", self.field, self.message) }
    }
}

/// Collects faults, so that a user sees them all at once.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Faults(pub Vec<Fault>);

impl Faults {
    /// A message may quote a long value, and a spec may have the same fault thousands of times.
    pub fn add(&mut self, field: impl Into<String>, message: impl Into<String>) {
        const LONGEST: usize = 2000;
        let cut = |text: String| {
            if text.len() > LONGEST { format!("{} [...]", &text[..text.floor_char_boundary(LONGEST)]) } else { text }
        };
        self.0.push(Fault { field: cut(field.into()), message: cut(message.into()) });
    }

    /// Notes the error, if there is one.
    pub fn take<T>(&mut self, field: impl Into<String>, result: Result<T, String>) -> Option<T> {
        result.map_err(|message| self.add(field, message)).ok()
    }

    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl fmt::Display for Faults {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Fault::to_string).collect::<Vec<_>>().join("; "))
    }
}

/// A hint to append to a message if one of the known names is close to the given one, else nothing.
pub fn nearest<'a>(given: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const LONGEST_TYPO: usize = 64;
    const MOST_CANDIDATES: usize = 200;
    if given.len() > LONGEST_TYPO {
        return String::new();
    }
    let lower = given.to_lowercase();
    known
        .into_iter()
        .filter(|name| name.len() <= LONGEST_TYPO)
        .take(MOST_CANDIDATES)
        .map(|name| (strsim::osa_distance(&lower, &name.to_lowercase()), name))
        .filter(|(distance, name)| *distance <= name.len().div_ceil(3))
        .min()
        .map(|(_, name)| format!("; did you mean `{name}`?"))
        .unwrap_or_default()
}
