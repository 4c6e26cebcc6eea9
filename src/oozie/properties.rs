//! A job's properties. One that is made of others keeps them apart, so that `--param` on a part reaches the whole.

use std::collections::BTreeMap;

use super::xml::{self, Element, Fault};

/// Hadoop's own limit.
const DEEPEST: usize = 20;
const MOST_PIECES: usize = 1000;

pub struct Properties(BTreeMap<String, String>);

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
        Ok(Self(all))
    }

    /// `None` if there is no such property.
    pub fn pieces(&self, name: &str) -> Option<Result<Vec<Piece<'_>>, String>> {
        let (name, value) = self.0.get_key_value(name)?;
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
                .0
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
