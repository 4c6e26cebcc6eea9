//! The functions that expressions have beside CEL's own. Times are text, and no result is longer than a parameter may be.

use std::collections::{BTreeMap, HashMap};

use cel::{Value, objects::Key};
use jiff::tz::TimeZone;
use tez_api::PathFacts;

use super::{Budget, time_list::TimeList};
use crate::times::{self, Periods};

const LONGEST_RESULT: usize = 64 << 10;

pub const NAMES: [&str; 9] = [
    "addTime",
    "formatTime",
    "periodNumber",
    "periods",
    "instances",
    "replaceAll",
    "urlEncode",
    "formatMap",
    "lastFailed",
];
pub const PATH_TESTS: [&str; 5] = ["pathExists", "isDir", "fileSize", "dirSize", "blockSize"];

pub fn call(name: &str, arguments: &[Value], budget: &Budget) -> Result<Value, String> {
    budget.spend(0)?;
    let text = |i: usize| match arguments.get(i) {
        Some(Value::String(text)) => Ok(text.as_str()),
        _ => Err(format!("argument {} must be a string", i + 1)),
    };
    let number = |i: usize| match arguments.get(i) {
        Some(Value::Int(number)) => Ok(*number),
        _ => Err(format!("argument {} must be a whole number", i + 1)),
    };
    let zone = || if arguments.len() > 2 { times::zone(text(2)?) } else { Ok(TimeZone::UTC) };
    let periods = || Periods::new(times::time(text(0)?, &zone()?)?, text(1)?);
    let result = match name {
        "addTime" => times::add(&times::time(text(0)?, &zone()?)?, text(1)?)?.timestamp().to_string(),
        "formatTime" => times::format(&times::time(text(0)?, &zone()?)?, text(1)?)?,
        "periodNumber" => return Ok(periods()?.number_at(times::time(text(3)?, &zone()?)?.timestamp()).into()),
        "periods" => {
            let mut list = TimeList::new(text(5)?, text(6)?, TimeZone::UTC, budget);
            list.add_periods(&periods()?, number(3)?, number(4)?)?;
            list.text
        }
        "instances" => {
            let mut list = TimeList::new(text(5)?, text(6)?, times::zone(text(7)?)?, budget);
            list.add_instances(&periods()?, &times::time(text(3)?, &zone()?)?, arguments.get(4))?;
            list.text
        }
        "replaceAll" => replace_all(text(0)?, text(1)?, text(2)?, budget)?,
        "urlEncode" => form_urlencoded::byte_serialize(text(0)?.as_bytes()).collect(),
        "formatMap" => format_map(&entries(arguments.first())?, text(1)?)?,
        _ => return last_failed(&entries(arguments.first())?),
    };
    budget.spend(result.len())?;
    within_limit(&result)?;
    Ok(result.into())
}

pub fn test_path(name: &str, facts: &PathFacts) -> Value {
    match name {
        "pathExists" => facts.exists.into(),
        "isDir" => facts.is_dir.into(),
        "fileSize" => facts.file_size.into(),
        "dirSize" => facts.dir_size.into(),
        _ => facts.block_size.into(),
    }
}

pub fn within_limit(text: &str) -> Result<(), String> {
    if text.len() > LONGEST_RESULT { Err(format!("its result is over {LONGEST_RESULT} bytes")) } else { Ok(()) }
}

/// As in Java, `$1` is a group and a backslash makes the next character plain.
fn replace_all(text: &str, pattern: &str, replacement: &str, budget: &Budget) -> Result<String, String> {
    let (regex, weight) = compile(pattern)?;
    // A pattern that repeats may read on to the end of the text before it settles for a short match, each time.
    let repeats = pattern.contains(['*', '+', '{']);
    budget.spend((text.len() + pattern.len()) * weight)?;
    let (mut result, mut end) = (String::new(), 0);
    for groups in regex.captures_iter(text) {
        let Some(whole) = groups.get(0) else { continue };
        let read_ahead = if repeats { text.len() - whole.end() } else { pattern.len() };
        budget.spend(read_ahead * weight + replacement.len())?;
        result.push_str(&text[end..whole.start()]);
        end = whole.end();
        let mut characters = replacement.chars();
        while let Some(c) = characters.next() {
            match c {
                '\\' => result.extend(characters.next()),
                '$' => {
                    let group = characters.next().and_then(|digit| digit.to_digit(10)).map(|digit| digit as usize);
                    let group = group.filter(|group| *group < groups.len()).ok_or("`$` is not followed by a group")?;
                    result.push_str(groups.get(group).map_or("", |found| found.as_str()));
                }
                c => result.push(c),
            }
            within_limit(&result)?;
        }
    }
    Ok(result + &text[end..])
}

/// Also returns the pattern's size in KiB, roughly, since a search takes time in proportion to that.
fn compile(pattern: &str) -> Result<(regex_lite::Regex, usize), String> {
    // The library would take these, and mean something else by them than Java does.
    if pattern.contains("\\<") || pattern.contains("\\>") || pattern.contains("[[:") {
        return Err(format!("the pattern `{pattern}` is not supported"));
    }
    let within = |kib: usize| regex_lite::RegexBuilder::new(pattern).size_limit(kib << 10).build().map(|it| (it, kib));
    let compiled = within(1).or_else(|_| within(4)).or_else(|_| within(16));
    compiled.map_err(|error| format!("the pattern `{pattern}` is not supported: {error}"))
}

fn entries(map: Option<&Value>) -> Result<BTreeMap<&str, &Value>, String> {
    let Some(Value::Map(map)) = map else { return Err("it needs a map".into()) };
    let named = map.map.iter().filter_map(|(key, value)| match key {
        Key::String(name) => Some((name.as_str(), value)),
        _ => None,
    });
    Ok(named.collect())
}

fn text_of(value: &Value) -> &str {
    if let Value::String(text) = value { text } else { "" }
}

fn format_map(map: &BTreeMap<&str, &Value>, format: &str) -> Result<String, String> {
    let pairs = BTreeMap::from_iter(map.iter().map(|(name, value)| (*name, text_of(value))));
    match format {
        "json" => Ok(serde_json::json!(pairs).to_string()),
        "properties" => {
            let mut bytes = Vec::new();
            let mut writer = java_properties::PropertiesWriter::new_with_encoding(&mut bytes, encoding_rs::UTF_8);
            for (name, value) in pairs {
                writer.write(name, value).map_err(|error| error.to_string())?;
            }
            writer.finish().map_err(|error| error.to_string())?;
            String::from_utf8(bytes).map_err(|error| error.to_string())
        }
        "xml" => {
            let property = |(name, value): (&str, &str)| {
                let [name, value] = [name, value].map(quick_xml::escape::escape);
                format!("<property><name>{name}</name><value>{value}</value></property>")
            };
            Ok(format!("<configuration>{}</configuration>", String::from_iter(pairs.into_iter().map(property))))
        }
        _ => Err("the format must be json, properties or xml".into()),
    }
}

/// Of these steps, the one that failed last, with its key as its `name`. If none has, all three fields are empty.
fn last_failed(steps: &BTreeMap<&str, &Value>) -> Result<Value, String> {
    let mut last = (String::new(), ["", "", ""]);
    for (name, step) in steps {
        let fields = entries(Some(step))?;
        let field = |name: &str| fields.get(name).map_or("", |value| text_of(value));
        if ["Failed", "Killed"].contains(&field("phase")) && field("finishTime") >= last.0.as_str() {
            last = (field("finishTime").to_owned(), [name, field("reason"), field("message")]);
        }
    }
    let fields = ["name", "reason", "message"].into_iter().zip(last.1);
    Ok(HashMap::<String, Value>::from_iter(fields.map(|(name, text)| (name.to_owned(), text.into()))).into())
}
