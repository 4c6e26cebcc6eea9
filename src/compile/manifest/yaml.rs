//! YAML or JSON to JSON values, with the line of every field.

use std::{collections::BTreeMap, fmt};

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

/// The line of each field of one object, by path.
#[derive(Clone, Debug, Default)]
pub struct Lines(BTreeMap<String, u64>);

impl Lines {
    /// For a field that is missing, the line of the nearest one above it.
    pub fn of(&self, field: &str) -> u64 {
        let mut path = field;
        loop {
            match self.0.get(path) {
                Some(line) => return *line,
                None if path.is_empty() => return 1,
                None => path = &path[..path.rfind(['.', '[']).unwrap_or(0)],
            }
        }
    }
}

pub fn child(path: &str, name: &str) -> String {
    if path.is_empty() { name.to_owned() } else { format!("{path}.{name}") }
}

/// What is left of a file's limits. The parser's own are for one document, and an alias costs as much as a copy.
struct Budget {
    objects: usize,
    values: usize,
    /// Of all strings, and of the path of each value.
    bytes: usize,
}

/// Our own fields have short paths, and a long key must not be copied for every field below it.
const LONGEST_PATH: usize = 512;
const MOST_OBJECTS: usize = 20_000;
const MOST_VALUES: usize = 1_000_000;
const MOST_BYTES: usize = 128 << 20;

fn spend(left: &mut usize, amount: usize, line: u64, limit: impl FnOnce() -> String) -> Result<(), (u64, String)> {
    *left = left.checked_sub(amount).ok_or_else(|| (line, format!("the file has more than {}", limit())))?;
    Ok(())
}

/// The objects in a file, with empty documents dropped and each `List` opened. An error comes with its line.
pub fn documents(bytes: &[u8]) -> Result<Vec<(Value, Lines)>, (u64, String)> {
    let (mut objects, mut lines_before) = (Vec::new(), 0);
    let mut budget = Budget { objects: MOST_OBJECTS, values: MOST_VALUES, bytes: MOST_BYTES };
    for piece in json_values(bytes).unwrap_or(vec![bytes]) {
        for (value, mut lines) in
            yaml_documents(piece, &mut budget).map_err(|(line, text)| (line + lines_before, text))?
        {
            for line in lines.0.values_mut() {
                *line += lines_before;
            }
            objects.push((value, lines));
        }
        lines_before += piece.iter().filter(|byte| **byte == b'\n').count() as u64;
    }
    Ok(objects)
}

/// JSON values one after another, as `jq` writes them. Together they are not YAML, but kubectl takes them.
fn json_values(bytes: &[u8]) -> Option<Vec<&[u8]>> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter::<BTreeMap<String, IgnoredAny>>();
    let (mut pieces, mut start) = (Vec::new(), 0);
    // One more than the limit is enough to have the file refused.
    while pieces.len() <= MOST_OBJECTS && values.next().transpose().ok()?.is_some() {
        pieces.push(&bytes[start..values.byte_offset()]);
        start = values.byte_offset();
    }
    Some(pieces)
}

fn yaml_documents(bytes: &[u8], budget: &mut Budget) -> Result<Vec<(Value, Lines)>, (u64, String)> {
    // kubectl reads YAML 1.1, where 0755 is octal.
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_documents: 20_000, max_nodes: 1_000_000, max_events: 4_000_000, enforce_alias_anchor_ratio: false },
    };
    let mut reader = bytes;
    let mut objects = Vec::new();
    for document in serde_saphyr::read_with_options::<_, Spanned<Node>>(&mut reader, options) {
        let document = document.map_err(|error| (error.location().map_or(1, |at| at.line()), error.to_string()))?;
        document.value.charge(0, document.referenced.line(), budget)?;
        let (line, known) = (document.referenced.line(), objects.len());
        flatten(document, &mut objects);
        spend(&mut budget.objects, (objects.len() - known).max(1), line, || format!("{MOST_OBJECTS} objects"))?;
    }
    Ok(objects)
}

fn flatten(document: Spanned<Node>, objects: &mut Vec<(Value, Lines)>) {
    let is_list = |(key, node): &(Spanned<String>, Spanned<Node>)| {
        key.value == "kind" && matches!(&node.value, Node::Scalar(Value::String(kind)) if kind.ends_with("List"))
    };
    match document.value {
        Node::Scalar(Value::Null) => {}
        Node::Map(fields) if fields.iter().any(is_list) => {
            for (key, node) in fields {
                if let ("items", Node::List(items)) = (key.value.as_str(), node.value) {
                    for item in items {
                        flatten(item, objects);
                    }
                }
            }
        }
        node => {
            let mut lines = Lines::default();
            let value = node.into_json(String::new(), document.referenced.line(), &mut lines);
            objects.push((value, lines));
        }
    }
}

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(Spanned<String>, Spanned<Node>)>),
}

impl Node {
    fn charge(&self, path_length: usize, line: u64, budget: &mut Budget) -> Result<(), (u64, String)> {
        let text = if let Self::Scalar(Value::String(text)) = self { text.len() } else { 0 };
        spend(&mut budget.values, 1, line, || format!("{MOST_VALUES} values, with its aliases filled in"))?;
        let too_long = || format!("{} MiB of text, with its aliases filled in", MOST_BYTES >> 20);
        spend(&mut budget.bytes, text + path_length.min(LONGEST_PATH), line, too_long)?;
        match self {
            Self::Scalar(_) => Ok(()),
            Self::List(items) => items.iter().try_for_each(|item| item.value.charge(path_length + 8, line, budget)),
            Self::Map(fields) => fields.iter().try_for_each(|(key, node)| {
                spend(&mut budget.bytes, key.value.len(), line, too_long)?;
                node.value.charge(path_length + 1 + key.value.len(), line, budget)
            }),
        }
    }

    /// Like the API server, takes a field whose value is null as not there.
    fn into_json(self, path: String, line: u64, lines: &mut Lines) -> Value {
        let path = if path.len() > LONGEST_PATH { "...".to_owned() } else { path };
        let value = match self {
            Self::Scalar(value) => value,
            Self::List(items) => (0..)
                .zip(items)
                .map(|(i, item)| item.value.into_json(format!("{path}[{i}]"), item.referenced.line(), lines))
                .collect(),
            Self::Map(fields) => fields
                .into_iter()
                .map(|(key, node)| {
                    let value = node.value.into_json(child(&path, &key.value), key.referenced.line(), lines);
                    (key.value, value)
                })
                .filter(|(_, value)| !value.is_null())
                .collect::<Map<_, _>>()
                .into(),
        };
        lines.0.insert(path, line);
        value
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($method:ident: $kind:ty),*) => {
        $(fn $method<E>(self, value: $kind) -> Result<Node, E> {
            Ok(Node::Scalar(value.into()))
        })*
    };
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a YAML value")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str);

    /// kubectl sends 2.0 as 2.
    fn visit_f64<E>(self, value: f64) -> Result<Node, E> {
        let whole = value.fract() == 0.0 && value.abs() < 1e15;
        Ok(Node::Scalar(if whole { (value as i64).into() } else { value.into() }))
    }

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| fields.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
