//! The constants and functions that every Oozie expression has.

use super::{
    el::El,
    processing_zone::ProcessingZone,
    scope::Scope,
    term::{Term, Type, choose, quote, sum},
};

pub const TASK_COUNTERS: &str = "org.apache.hadoop.mapred.Task$Counter";

pub fn constant(name: &str) -> Option<Term> {
    let whole = |number: i64| Term::of(Type::Whole, number.to_string());
    let text = |text: &str| Term::of(Type::Text, quote(text));
    Some(match name {
        "true" | "false" => Term::of(Type::Truth, name.to_owned()),
        "null" => Term::null(),
        "KB" => whole(1 << 10),
        "MB" => whole(1 << 20),
        "GB" => whole(1 << 30),
        "TB" => whole(1 << 40),
        "PB" => whole(1 << 50),
        "MINUTES" => whole(1),
        "HOURS" => whole(60),
        "DAYS" => whole(24 * 60),
        "RECORDS" => text(TASK_COUNTERS),
        "MAP_IN" => text("MAP_INPUT_RECORDS"),
        "MAP_OUT" => text("MAP_OUTPUT_RECORDS"),
        "REDUCE_IN" => text("REDUCE_INPUT_RECORDS"),
        "REDUCE_OUT" => text("REDUCE_OUTPUT_RECORDS"),
        "GROUPS" => text("REDUCE_INPUT_GROUPS"),
        _ => return None,
    })
}

pub fn call(scope: &mut Scope, function: &str, arguments: &[El]) -> Result<Term, String> {
    let terms = arguments.iter().map(|argument| scope.term(argument)).collect::<Result<Vec<_>, _>>()?;
    let texts = Vec::from_iter(terms.iter().map(Term::text));
    let cel = match (function, &texts[..]) {
        // A property of that name would have been found before.
        ("wf:conf" | "coord:conf" | "bundle:conf", [_]) => return Ok(Term::null()),
        ("concat", [_, _]) => sum(terms).text(),
        ("trim", [text]) => format!("{text}.trim()"),
        ("firstNotNull", [_, _]) => {
            let present = terms[0].present.as_deref().unwrap_or("true");
            return choose(present, Term { present: None, ..terms[0].clone() }, terms[1].clone());
        }
        ("timestamp", []) => ProcessingZone::of(scope.properties).write("now"),
        ("urlEncode", [text]) => format!("urlEncode({text})"),
        ("replaceAll", [text, pattern, replacement]) => {
            if let Ok(pattern) = scope.value(&arguments[1]) {
                regex_lite::Regex::new(&pattern).map_err(|error| format!("the pattern `{pattern}`: {error}"))?;
            }
            format!("replaceAll({text}, {pattern}, {replacement})")
        }
        // Java's split drops the empty parts at the end.
        ("appendAll", [text, ending, separator]) => format!(
            "(replaceAll(replaceAll({text}, '(' + {separator} + ')+$', ''), {separator}, \
             replaceAll({ending} + {separator}, '[$\\\\\\\\]', '\\\\\\\\$0')) + {ending})"
        ),
        _ => return Err(format!("{function}() cannot be carried over, or not with these arguments")),
    };
    Ok(Term::of(Type::Text, cel))
}
