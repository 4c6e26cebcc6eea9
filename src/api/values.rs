//! Small value types that the resources share.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use jiff::SignedDuration;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

macro_rules! schema {
    ($name:ident, $schema:tt) => {
        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }
            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!($schema)
            }
            fn inline_schema() -> bool {
                true
            }
        }
    };
}

/// A positive duration such as `90s` or `1h30m`, or `never`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    text: String,
    length: Option<SignedDuration>,
}
schema!(Span, {"type": "string", "pattern": "^(never|([0-9]+h)?([0-9]+m)?([0-9]+s)?([0-9]+ms)?)$", "minLength": 2});

impl Span {
    pub fn never() -> Self {
        Self { text: "never".into(), length: None }
    }

    /// The shorter of the two.
    pub fn capped<'a>(&'a self, cap: Option<&'a Self>) -> &'a Self {
        cap.filter(|cap| cap.length.is_some_and(|most| self.length.is_none_or(|own| most < own))).unwrap_or(self)
    }

    pub fn minutes(minutes: u16) -> Self {
        Self { text: format!("{minutes}m"), length: Some(SignedDuration::from_mins(minutes.into())) }
    }

    pub fn seconds(seconds: u32) -> Self {
        Self { text: format!("{seconds}s"), length: Some(SignedDuration::from_secs(seconds.into())) }
    }

    /// `None` for `never`.
    pub fn length(&self) -> Option<SignedDuration> {
        self.length
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for Span {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        const LONGEST: SignedDuration = SignedDuration::from_hours(10 * 365 * 24);
        if text == "never" {
            return Ok(Self::never());
        }
        let units: Vec<&str> = text.split(|c: char| c.is_ascii_digit()).filter(|unit| !unit.is_empty()).collect();
        match text.parse::<SignedDuration>() {
            Ok(length) if units.iter().all(|unit| ["h", "m", "s", "ms"].contains(unit)) => {
                if length.is_positive() && length <= LONGEST {
                    Ok(Self { text, length: Some(length) })
                } else {
                    Err(format!("`{text}` must be more than zero and at most ten years; for no limit write `never`"))
                }
            }
            _ => Err(format!("`{text}` is not a duration such as 90s, 5m or 1h30m")),
        }
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.text
    }
}

/// A Kubernetes quantity such as `500m`, `2` or `1.5Gi`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct Quantity {
    written: Value,
    amount: f64,
}
schema!(Quantity, {"x-kubernetes-preserve-unknown-fields": true, "title": "quantity"});

impl Quantity {
    pub fn amount(&self) -> f64 {
        self.amount
    }

    /// Saturates, so that an absurd size is refused as too large rather than wrapped.
    pub fn mebibytes(&self) -> i32 {
        (self.amount / f64::from(1 << 20)) as i32
    }
}

impl TryFrom<Value> for Quantity {
    type Error = String;

    fn try_from(written: Value) -> Result<Self, String> {
        let text = written.as_str().map_or_else(|| written.to_string(), str::to_owned);
        let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len()));
        let power = |units: [&str; 6], base: f64| (1..).zip(units).find(|(_, u)| *u == unit).map(|(n, _)| base.powi(n));
        let scale = match unit {
            "" => Some(1.0),
            "m" => Some(0.001),
            _ => power(["k", "M", "G", "T", "P", "E"], 1000.0).or(power(["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"], 1024.0)),
        };
        match (number.parse::<f64>(), scale) {
            (Ok(number), Some(scale)) if number > 0.0 => Ok(Self { written, amount: number * scale }),
            _ => Err(format!("`{text}` is not a positive quantity such as 500m, 2 or 4Gi")),
        }
    }
}

impl From<Quantity> for Value {
    fn from(quantity: Quantity) -> Self {
        quantity.written
    }
}

impl fmt::Display for Quantity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.written {
            Value::String(text) => f.write_str(text),
            number => number.fmt(f),
        }
    }
}

/// A string, an integer or a boolean. A fraction must be quoted, since YAML reads `1.10` as `1.1`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Setting(pub String);
schema!(Setting, {"x-kubernetes-preserve-unknown-fields": true, "title": "setting"});

impl TryFrom<Value> for Setting {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(text) => Ok(Self(text)),
            Value::Bool(flag) => Ok(Self(flag.to_string())),
            Value::Number(number) if !number.is_f64() => Ok(Self(number.to_string())),
            Value::Number(_) => Err("put this number in quotes: YAML would read a bare 1.10 as 1.1".into()),
            _ => Err("must be a string, an integer or a boolean".into()),
        }
    }
}

impl From<Setting> for String {
    fn from(setting: Setting) -> Self {
        setting.0
    }
}

/// One word, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "must be a string or a list of strings")]
pub enum Words {
    One(String),
    Several(Vec<String>),
}
schema!(Words, {"x-kubernetes-preserve-unknown-fields": true, "title": "string or list"});

impl Words {
    pub fn as_slice(&self) -> &[String] {
        match self {
            Self::One(word) => std::slice::from_ref(word),
            Self::Several(words) => words,
        }
    }
}

pub type Settings = BTreeMap<String, Setting>;

pub fn plain(settings: &Settings) -> BTreeMap<String, String> {
    settings.iter().map(|(key, value)| (key.clone(), value.0.clone())).collect()
}

/// Part of a Kubernetes object, which the CRD does not spell out and `pods` decodes strictly.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fragment(pub Value);
schema!(Fragment, {"type": "object", "x-kubernetes-preserve-unknown-fields": true});

/// A point in time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(pub jiff::Timestamp);
schema!(Time, {"type": "string", "format": "date-time"});

impl Time {
    /// To the millisecond, as it is stored.
    pub fn now() -> Self {
        Self::from_millis(jiff::Timestamp::now().as_millisecond())
    }

    pub fn remaining(self) -> std::time::Duration {
        self.0.duration_since(Self::now().0).try_into().unwrap_or_default()
    }

    pub fn from_millis(millis: i64) -> Self {
        Self(jiff::Timestamp::from_millisecond(millis).unwrap_or_default())
    }

    pub fn plus(self, length: SignedDuration) -> Self {
        Self(self.0.checked_add(length).unwrap_or(jiff::Timestamp::MAX))
    }
}

/// Names another object in the same namespace.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// The object's name.
    pub name: String,
}

/// A value as JSON, without the nulls and empty lists that stand for unset fields.
pub fn compact(value: &impl Serialize) -> Value {
    pruned(value, &|value| value.is_null() || value.as_array().is_some_and(Vec::is_empty))
}

/// Stays the same when a later version adds fields that are unset.
pub fn fingerprint(value: &impl Serialize) -> String {
    let unset = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        other => other.is_null(),
    };
    let mut json = pruned(value, &unset);
    json.sort_all_objects();
    hex::encode(&Sha256::digest(json.to_string())[..8])
}

fn pruned(value: &impl Serialize, unset: &dyn Fn(&Value) -> bool) -> Value {
    fn prune(value: &mut Value, unset: &dyn Fn(&Value) -> bool) {
        match value {
            Value::Array(items) => {
                for item in items.iter_mut() {
                    prune(item, unset);
                }
            }
            Value::Object(fields) => fields.retain(|_, field| {
                prune(field, unset);
                !unset(field)
            }),
            _ => {}
        }
    }
    let mut json = serde_json::to_value(value).unwrap_or_default();
    prune(&mut json, unset);
    json
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn durations() {
        let seconds = |text: &str| Span::try_from(text.to_owned()).map(|span| span.length().map(|d| d.as_secs()));
        assert_eq!(seconds("1h30m"), Ok(Some(5400)));
        assert_eq!(seconds("90s"), Ok(Some(90)));
        assert_eq!(seconds("never"), Ok(None));
        for bad in ["", "5", "0s", "-5m", "1.5h", "5 m", "PT5M", "2d", "30m1h", "99999999999h"] {
            assert!(seconds(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn quantities() {
        let amount = |value| Quantity::try_from(value).map(|quantity| quantity.amount());
        assert_eq!(amount(json!("500m")), Ok(0.5));
        assert_eq!(amount(json!(0.5)), Ok(0.5));
        assert_eq!(amount(json!("1G")), Ok(1e9));
        assert_eq!(Quantity::try_from(json!("1.5Gi")).unwrap().mebibytes(), 1536);
        for bad in [json!("2GB"), json!(-1), json!(""), json!(true), json!("1.2.3"), json!(0)] {
            assert!(amount(bad.clone()).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_fingerprint_ignores_unset_fields_only() {
        let base = fingerprint(&json!({"a": 1}));
        assert_eq!(base, fingerprint(&json!({"a": 1, "b": null, "c": [], "d": {"e": {}}})));
        assert_ne!(base, fingerprint(&json!({"a": 1, "b": false})));
    }
}
