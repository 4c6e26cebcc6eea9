//! A job's properties. One that is made of others keeps them apart, so that `--param` on a part reaches the whole.

use std::{cell::Cell, collections::BTreeMap};

use super::xml::{self, Element, Fault};

/// Hadoop's own limit.
const DEEPEST: usize = 20;
const MOST_PIECES: usize = 1000;

/// As much as a file of manifests may hold.
const MOST_BYTES: usize = 16 << 20;
/// A value takes at least this much room in a manifest, with its name.
const BYTES_PER_VALUE: usize = 32;

pub struct Properties {
    values: BTreeMap<String, String>,
    /// How much text the import has made. Each action repeats all global settings, and each property may be long.
    spent: Cell<usize>,
}

pub enum Piece<'a> {
    Text(&'a str),
    /// A property that names no other, with its value.
    Plain(&'a str, &'a str),
}

pub fn read(bytes: &[u8]) -> Result<BTreeMap<String, String>, Fault> {
    let (text, mut all) = (xml::decode(bytes)?, BTreeMap::new());
    let mut lines = java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
    let outcome = lines.read_into(|name, value| _ = all.insert(name, value));
    outcome.map(|()| all).map_err(|error| Fault { line: error.line_number().unwrap_or(1), message: error.to_string() })
}

impl Properties {
    pub fn new(given: &BTreeMap<String, String>, defaults: Option<&Element>, root: &Element) -> Result<Self, Fault> {
        let mut all = given.clone();
        for list in defaults.into_iter().chain(root.optional("parameters")?) {
            for (name, value) in list.properties()? {
                if !all.contains_key(&name.text) {
                    let value = value.ok_or_else(|| {
                        name.fault(format!("the parameter `{}` needs a value in --properties", name.text))
                    })?;
                    all.insert(name.text.clone(), value.text.clone());
                }
            }
        }
        Ok(Self { values: all, spent: Cell::new(0) })
    }

    /// Counts one piece of text against the workflow's limit.
    pub fn spend(&self, text: &str) -> Result<(), String> {
        self.spent.set(self.spent.get() + text.len() + BYTES_PER_VALUE);
        if self.is_spent() {
            let limit = MOST_BYTES >> 20;
            return Err(format!(
                "the workflow comes to more than {limit} MiB, with the global settings in each action"
            ));
        }
        Ok(())
    }

    pub fn is_spent(&self) -> bool {
        self.spent.get() > MOST_BYTES
    }

    /// `None` if there is no such property.
    pub fn pieces(&self, name: &str) -> Option<Result<Vec<Piece<'_>>, String>> {
        let (name, value) = self.values.get_key_value(name)?;
        let mut pieces = Vec::new();
        Some(self.add(name, xml::trimmed(value), 0, &mut pieces).map(|()| pieces))
    }

    pub fn value(&self, name: &str) -> Result<Option<String>, String> {
        Ok(self.pieces(name).transpose()?.map(|pieces| joined(&pieces)))
    }

    pub fn expand(&self, text: &str) -> Result<String, String> {
        let mut pieces = Vec::new();
        self.add("", text, 0, &mut pieces).map(|()| joined(&pieces))
    }

    fn add<'a>(
        &'a self,
        name: &'a str,
        value: &'a str,
        depth: usize,
        pieces: &mut Vec<Piece<'a>>,
    ) -> Result<(), String> {
        self.spend(value)?;
        if depth > DEEPEST || pieces.len() > MOST_PIECES || value.len() > 64 << 10 {
            return Err(format!("the property `{name}` refers to itself, or is too long"));
        }
        if !value.contains("${") {
            pieces.push(Piece::Plain(name, value));
            return Ok(());
        }
        let mut rest = value;
        while let Some((before, (inner, after))) =
            rest.split_once("${").and_then(|(before, it)| Some((before, it.split_once('}')?)))
        {
            let (inner, value) = self
                .values
                .get_key_value(inner)
                .ok_or(format!("`{value}` needs the property `{inner}`; give it in --properties"))?;
            pieces.push(Piece::Text(before));
            self.add(inner, value, depth + 1, pieces)?;
            rest = after;
        }
        pieces.push(Piece::Text(rest));
        Ok(())
    }
}

fn joined(pieces: &[Piece]) -> String {
    pieces.iter().map(|(Piece::Text(text) | Piece::Plain(_, text))| *text).collect()
}
