//! Classes and the bytes that they are given.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use prost::Message;
use tez_api::{Entity, Payload, plain};
use tez_proto::tez;

use super::Compiler;

pub type Config = BTreeMap<String, String>;

pub fn configuration(settings: Config) -> tez::Configuration {
    tez::Configuration { pairs: settings.into_iter().map(|(key, value)| tez::Pair { key, value }).collect() }
}

/// Tez reads these with snappy-java, which takes a raw block but not Snappy's frame format.
pub fn config_bytes(settings: Config) -> Vec<u8> {
    /// snappy-java's own stream header, which alone is an empty stream. It takes no raw block that is empty.
    const EMPTY_STREAM: &[u8] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
    if settings.is_empty() {
        return EMPTY_STREAM.to_vec();
    }
    // Compression fails only past 4 GiB.
    snap::raw::Encoder::new().compress_vec(&configuration(settings).encode_to_vec()).unwrap_or_default()
}

/// Line breaks are allowed, as `base64` writes them.
pub fn base64(text: &str) -> Result<Vec<u8>, String> {
    BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).map_err(|error| format!("not base64: {error}"))
}

pub fn entity(class: &str, data: Option<Vec<u8>>) -> tez::Entity {
    let payload = data.map(|data| tez::Payload { data: Some(data), version: Some(0) });
    tez::Entity { class: Some(class.to_owned()), payload }
}

impl Compiler<'_> {
    pub(super) fn entity(&mut self, field: &str, given: &Entity) -> tez::Entity {
        tez::Entity {
            class: Some(self.class(&format!("{field}.class"), &given.class)),
            payload: given.payload.as_ref().and_then(|payload| self.payload(&format!("{field}.payload"), payload)),
        }
    }

    pub(super) fn optional_entity(&mut self, field: &str, name: &str, given: &Option<Entity>) -> Option<tez::Entity> {
        given.as_ref().map(|given| self.entity(&format!("{field}.{name}"), given))
    }

    pub(super) fn class(&mut self, field: &str, name: &str) -> String {
        let is_word = |word: &str| {
            word.starts_with(|c: char| !c.is_numeric())
                && word.chars().all(|c| c.is_alphanumeric() || c == '_' || c == '$')
        };
        if !name.split('.').all(is_word) {
            self.faults.add(field, format!("`{name}` is not the name of a Java class"));
        }
        name.to_owned()
    }

    /// A short name from the table, or a class with its package.
    pub(super) fn named_class(&mut self, field: &str, name: &str, table: &[(&str, &str)]) -> String {
        if let Some((_, class)) = table.iter().find(|(short, _)| *short == name) {
            return (*class).to_owned();
        }
        if !name.contains('.') {
            let known: Vec<&str> = table.iter().map(|(short, _)| *short).collect();
            let hint = tez_api::nearest(name, known.iter().copied());
            self.faults.add(field, format!("`{name}` is not {} or a class with its package{hint}", known.join(", ")));
            return name.to_owned();
        }
        self.class(field, name)
    }

    fn payload(&mut self, field: &str, payload: &Payload) -> Option<tez::Payload> {
        let data = match (&payload.text, &payload.base64, &payload.config) {
            (Some(text), None, None) => text.clone().into_bytes(),
            (None, Some(text), None) => self.faults.take(format!("{field}.base64"), base64(text))?,
            (None, None, Some(config)) => config_bytes(plain(config)),
            _ => return self.faults.take(field, Err("set exactly one of `text`, `base64` and `config`".into())),
        };
        Some(tez::Payload { data: Some(data), version: Some(payload.version.unwrap_or(0)) })
    }
}
