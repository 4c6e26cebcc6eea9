//! A job's properties. One that is made of others keeps them apart, so that `--param` on a part reaches the whole.

use std::{collections::BTreeMap, rc::Rc};

use super::{
    findings::Findings,
    xml::{self, Element, Fault},
};

/// Hadoop's own limit.
const DEEPEST: usize = 20;
const MOST_PIECES: usize = 1000;

pub type Table = BTreeMap<String, String>;

#[derive(Clone)]
pub enum Piece {
    Text(String),
    /// A property of the outermost job that names no other, with its value.
    Parameter(String, String),
    /// What is known only when a step runs.
    Late(Rc<Late>),
}

pub struct Late {
    pub cel: String,
    /// The parameters that it reads.
    pub literals: Table,
    pub tests_paths: bool,
    pub presence: Presence,
}

/// Whether an expression has a value, and is not null.
#[derive(PartialEq)]
pub enum Presence {
    Always,
    Maybe,
    Never,
}

/// Of two with one name, the one that is named first here counts. Oozie drops an empty one, so any other wins over it.
pub struct Properties<'a> {
    /// What a coordinator, a bundle or a parent workflow has set for this job.
    pub given: BTreeMap<String, Vec<Piece>>,
    /// That one's own properties.
    pub parent: Option<&'a Properties<'a>>,
    /// If not, only Oozie's own properties come from the parent.
    pub inherits_all: bool,
    /// From job.properties, config-default.xml and <parameters>.
    pub own: Table,
    /// Whether a variable that nothing defines stays as it is, for a later round of evaluation.
    pub is_lenient: bool,
    pub findings: &'a Findings,
}

/// Reads a file for `oozie job -config`, which is properties or Hadoop's XML.
pub fn read(file: &str, bytes: &[u8]) -> Result<Table, Fault> {
    let text = xml::decode(&file.into(), bytes)?;
    if text.trim_start().starts_with('<') {
        return table(&xml::parse(file, bytes)?);
    }
    let (mut lines, mut all) =
        (java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8), Table::new());
    let outcome = lines.read_into(|name, value| _ = all.insert(name, value));
    outcome.map(|()| all).map_err(|error| Fault {
        file: file.into(),
        line: error.line_number().unwrap_or(1),
        message: error.to_string(),
    })
}

pub fn table(configuration: &Element) -> Result<Table, Fault> {
    let pairs = configuration.properties()?.into_iter();
    Ok(pairs.filter_map(|(name, value)| Some((name.text.clone(), value?.text.clone()))).collect())
}

impl<'a> Properties<'a> {
    pub fn new(own: Table, findings: &'a Findings) -> Self {
        Self { given: BTreeMap::new(), parent: None, inherits_all: true, own, is_lenient: false, findings }
    }

    /// Those of a job that this one starts.
    pub fn child(&'a self, mut given: BTreeMap<String, Vec<Piece>>, inherits_all: bool) -> Self {
        let empty = given.extract_if(.., |_, value| is_empty(value)).map(|(name, _)| (name, String::new())).collect();
        Self { given, parent: Some(self), inherits_all, ..Self::new(empty, self.findings) }
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.set_pieces(name, vec![Piece::Text(value.to_owned())]);
    }

    pub fn set_pieces(&mut self, name: &str, value: Vec<Piece>) {
        self.given.insert(name.to_owned(), value);
    }

    /// Adds config-default.xml, and then the defaults of the application's <parameters>.
    pub fn add_defaults(&mut self, defaults: &Table, application: &Element) -> Result<(), Fault> {
        for (name, value) in defaults {
            self.add_default(name, value);
        }
        let Some(parameters) = application.optional("parameters")? else { return Ok(()) };
        let mut missing = Vec::new();
        for (name, value) in parameters.properties()? {
            match value {
                Some(value) => self.add_default(&name.text, &value.text),
                None if !self.has(&name.text) => missing.push(name.text.clone()),
                None => {}
            }
        }
        if !missing.is_empty() {
            self.findings.add(
                parameters.fault(format!("these parameters need a value in --properties: {}", missing.join(", "))),
            );
            // So that no use of one is a fault again.
            self.own.extend(missing.into_iter().map(|name| (name, "1".into())));
        }
        Ok(())
    }

    fn add_default(&mut self, name: &str, value: &str) {
        let own = self.own.entry(name.to_owned()).or_default();
        if own.is_empty() {
            *own = value.to_owned();
        }
    }

    fn heir_of(&self, name: &str) -> Option<&Self> {
        let is_passed_on = self.inherits_all || name.starts_with("oozie.") || name == "user.name";
        let is_overruled = |parent: &Self| {
            self.own.contains_key(name)
                && parent.own.get(name).is_some_and(String::is_empty)
                && !parent.given.contains_key(name)
                && parent.heir_of(name).is_none()
        };
        self.parent.filter(|parent| is_passed_on && parent.has(name) && !is_overruled(parent))
    }

    pub fn has(&self, name: &str) -> bool {
        self.given.contains_key(name) || self.own.contains_key(name) || self.heir_of(name).is_some()
    }

    /// `None` if there is no such property.
    pub fn pieces(&self, name: &str) -> Option<Result<Vec<Piece>, String>> {
        let mut pieces = Vec::new();
        self.has(name).then(|| self.add(name, 0, &mut pieces).map(|()| pieces))
    }

    /// `None` also if it is not known before the run.
    pub fn value(&self, name: &str) -> Option<String> {
        known(&self.pieces(name)?.ok()?)
    }

    fn add(&self, name: &str, depth: usize, pieces: &mut Vec<Piece>) -> Result<(), String> {
        if let Some(given) = self.given.get(name) {
            self.findings.spend(&known(given).unwrap_or_default())?;
            pieces.extend(given.iter().cloned());
            return Ok(());
        }
        if let Some(parent) = self.heir_of(name) {
            return parent.add(name, depth, pieces);
        }
        let value = self.own.get(name).map_or("", |value| if depth == 0 { xml::trimmed(value) } else { value });
        self.findings.spend(value)?;
        if depth > DEEPEST || pieces.len() > MOST_PIECES || value.len() > 64 << 10 {
            return Err(format!("the property `{name}` refers to itself, or is too long"));
        }
        if !value.contains("${") && self.parent.is_none_or(|parent| parent.is_lenient) && is_parameter(name) {
            pieces.push(Piece::Parameter(name.to_owned(), value.to_owned()));
            return Ok(());
        }
        let mut rest = value;
        while let Some((before, (inner, after))) =
            rest.split_once("${").and_then(|(before, it)| Some((before, it.split_once('}')?)))
        {
            pieces.push(Piece::Text(before.to_owned()));
            if self.has(inner) {
                self.add(inner, depth + 1, pieces)?;
            } else if self.is_lenient || !is_parameter(inner) {
                pieces.push(Piece::Text(format!("${{{inner}}}")));
            } else {
                return Err(format!("`{value}` needs the property `{inner}`; give it in --properties"));
            }
            rest = after;
        }
        pieces.push(Piece::Text(rest.to_owned()));
        Ok(())
    }
}

/// Their text, unless some of it is known only later.
pub fn known(pieces: &[Piece]) -> Option<String> {
    let texts = pieces.iter().map(|piece| match piece {
        Piece::Text(text) | Piece::Parameter(_, text) => Some(text.as_str()),
        Piece::Late(_) => None,
    });
    texts.collect()
}

pub fn is_empty(pieces: &[Piece]) -> bool {
    pieces.iter().all(|piece| match piece {
        Piece::Text(text) | Piece::Parameter(_, text) => text.trim().is_empty(),
        Piece::Late(late) => late.presence == Presence::Never,
    })
}

/// The import's own parameters begin with `wf-`.
fn is_parameter(name: &str) -> bool {
    !name.is_empty() && !name.starts_with("wf-") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
