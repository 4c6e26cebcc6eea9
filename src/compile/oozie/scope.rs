//! What expressions mean for one step. Properties become its parameters, and all else becomes CEL.

use std::collections::BTreeMap;

use tez_api::{Parameter, Setting};

use super::{
    el::{self, El},
    flow::{Choice, Flow, Step},
    properties::{Piece, Properties},
    term::{Term, Type, binary, choose, quote, sum},
    xml::{Element, Fault, trimmed},
};
use crate::pipeline::escaped;

/// Some rules copy an operand, which nesting would multiply.
const LONGEST: usize = 16 << 10;

pub struct Scope<'a> {
    properties: &'a Properties,
    pub flow: &'a Flow<'a>,
    step: &'a Step<'a>,
    workflow: &'a str,
    pub parameters: BTreeMap<String, Parameter>,
}

impl<'a> Scope<'a> {
    pub fn new(properties: &'a Properties, flow: &'a Flow<'a>, step: &'a Step<'a>, workflow: &'a str) -> Self {
        Self { properties, flow, step, workflow, parameters: BTreeMap::new() }
    }

    /// With `$(name)` for what is known only later.
    pub fn text(&mut self, element: &Element) -> Result<String, Fault> {
        self.fill(&element.allow(&[], &[])?.text, false).map_err(|message| element.fault(message))
    }

    /// Oozie trims an argument again once it has its values.
    pub fn argument(&mut self, element: &Element) -> Result<String, Fault> {
        let parts = el::parse(&element.allow(&[], &[])?.text).map_err(|message| element.fault(message))?;
        let is_late = |part: Option<&El>| part.is_some_and(|part| self.pieces(part).is_none());
        if !is_late(parts.first()) && !is_late(parts.last()) {
            return self.text(element).map(|text| trimmed(&text).to_owned());
        }
        let whole = self.joined(&parts).map_err(|message| element.fault(message))?;
        Ok(self.computed(format!("{}.trim()", whole.text())))
    }

    /// With the properties' values in it, for text that must be taken apart now.
    pub fn fill(&mut self, text: &str, inline: bool) -> Result<String, String> {
        self.properties.spend(text)?;
        let (mut filled, mut plain) = (String::new(), String::new());
        for part in el::parse(text)? {
            let pieces = self.pieces(&part).transpose()?;
            for piece in pieces.iter().flatten() {
                match piece {
                    Piece::Plain(name, value) if !inline && is_parameter(name) && !plain.ends_with('$') => {
                        filled += &format!("{}$({})", escaped(&std::mem::take(&mut plain)), self.literal(name, value));
                    }
                    Piece::Text(text) | Piece::Plain(_, text) => plain += text,
                }
            }
            if pieces.is_none() {
                let mut cel = self.term(&part)?.text();
                if plain.ends_with('$') {
                    cel = format!("{} + {cel}", quote(&std::mem::take(&mut plain)));
                }
                filled += &(escaped(&std::mem::take(&mut plain)) + &self.computed(cel));
            }
        }
        Ok(filled + &escaped(&plain))
    }

    /// For what no parameter can reach.
    pub fn constant(&self, element: &Element, text: &str) -> Result<String, Fault> {
        self.properties.spend(text).map_err(|message| element.fault(message))?;
        let of = |part: &El| -> Result<String, String> {
            let pieces = self.pieces(part).ok_or("only properties can be used here")??;
            Ok(pieces.iter().map(|(Piece::Text(text) | Piece::Plain(_, text))| *text).collect())
        };
        el::parse(text).and_then(|parts| parts.iter().map(of).collect()).map_err(|message| element.fault(message))
    }

    /// That each of these decisions takes one of the chosen cases.
    pub fn condition(&mut self, choices: &[Choice]) -> Result<Option<String>, Fault> {
        let mut all = Vec::new();
        for choice in choices {
            let (mut earlier, mut ways) = (Vec::new(), Vec::new());
            for (i, case) in choice.cases.iter().enumerate().take(choice.chosen.iter().max().map_or(0, |last| last + 1))
            {
                let test = (case.name == "case")
                    .then(|| self.test(&case.text))
                    .transpose()
                    .map_err(|message| case.fault(message))?;
                if choice.chosen.contains(&i) {
                    ways.push(Vec::from_iter(earlier.iter().chain(&test).cloned()).join(" && "));
                }
                earlier.extend(test.map(|test| format!("!{test}")));
            }
            all.push(if ways.len() == 1 { ways.concat() } else { format!("({})", ways.join(" || ")) });
        }
        Ok(Some(all.join(" && ")).filter(|all| !all.is_empty()))
    }

    /// A case holds if its text comes to exactly `true`.
    fn test(&mut self, text: &str) -> Result<String, String> {
        let term = self.joined(&el::parse(text)?)?;
        Ok(if term.kind == Type::Truth { term.cel } else { format!("({}.trim() == 'true')", term.text()) })
    }

    /// `None` for what is known only when the step runs.
    fn pieces<'b>(&self, part: &'b El) -> Option<Result<Vec<Piece<'b>>, String>>
    where
        'a: 'b,
    {
        let property = |name: &str| self.properties.pieces(name);
        let needed = |name: &str| {
            property(name).unwrap_or_else(|| Err(format!("there is no property `{name}`; give it in --properties")))
        };
        Some(match part {
            El::Text(text) => Ok(vec![Piece::Text(text)]),
            El::Name(name) if !["true", "false", "null"].contains(&name.as_str()) => needed(name),
            El::Call(function, arguments) => match (function.as_str(), &arguments[..]) {
                ("wf:conf", [El::Text(name)]) => property(name)?,
                ("wf:user", []) => needed("user.name"),
                ("wf:appPath", []) => needed("oozie.wf.application.path"),
                ("wf:name", []) => Ok(vec![Piece::Text(self.workflow)]),
                _ => return None,
            },
            _ => return None,
        })
    }

    fn joined(&mut self, parts: &[El]) -> Result<Term, String> {
        Ok(sum(parts.iter().map(|part| self.term(part)).collect::<Result<_, _>>()?))
    }

    fn term(&mut self, el: &El) -> Result<Term, String> {
        if let Some(pieces) = self.pieces(el).transpose()? {
            let terms = pieces.into_iter().filter_map(|piece| match piece {
                Piece::Plain(name, value) if is_parameter(name) => {
                    Some(format!("parameters[{}]", quote(self.literal(name, value))))
                }
                Piece::Text(text) | Piece::Plain(_, text) => (!text.is_empty()).then(|| quote(text)),
            });
            return Ok(sum(terms.map(|cel| Term::of(Type::Text, cel)).collect()));
        }
        let term = match el {
            El::Number(number) => Term::of(if number.contains('.') { Type::Real } else { Type::Whole }, number.clone()),
            El::Name(name) if name == "null" => Term::null(),
            El::Name(name) | El::Text(name) => Term::of(Type::Truth, name.clone()),
            El::Not(inner) => Term::of(Type::Truth, format!("(!{})", self.term(inner)?.to(Type::Truth)?)),
            El::Empty(inner) => Term::of(Type::Truth, format!("({} == '')", self.term(inner)?.text())),
            El::Binary(sign, left, right) => binary(sign, &self.term(left)?, &self.term(right)?)?,
            El::Choice(parts) => {
                choose(&self.term(&parts[0])?.to(Type::Truth)?, self.term(&parts[1])?, self.term(&parts[2])?)?
            }
            El::Call(function, arguments) => self.call(function, arguments)?,
            El::Index(map, key) => {
                let action = match &**map {
                    El::Call(function, of)
                        if let ("wf:actionData", [El::Text(action)]) = (function.as_str(), &of[..]) =>
                    {
                        action
                    }
                    _ => {
                        return Err(
                            "only wf:actionData('name') has keys; a property with a dot is wf:conf('a.b')".into()
                        );
                    }
                };
                let (outputs, key) = (format!("{}.outputs", self.dag(action)?), self.term(key)?.text());
                Term {
                    cel: format!("{outputs}[?{key}].orValue('')"),
                    kind: Type::Text,
                    present: Some(format!("({key} in {outputs})")),
                }
            }
        };
        let length = term.cel.len() + term.present.as_ref().map_or(0, String::len);
        if length > LONGEST { Err("the expression is too long".into()) } else { Ok(term) }
    }

    fn call(&mut self, function: &str, arguments: &[El]) -> Result<Term, String> {
        let is_last_error = |el: &El| matches!(el, El::Call(function, _) if function == "wf:lastErrorNode");
        let candidates = self.flow.may_have_failed(self.step);
        Ok(match (function, arguments) {
            ("wf:conf", [El::Text(_)]) => Term::null(),
            ("wf:id", []) => Term::of(Type::Text, self.job_id()),
            ("wf:lastErrorNode", []) => self.of_failure(&candidates, |action, _| quote(action))?,
            ("wf:errorMessage", [of]) if is_last_error(of) => {
                self.of_failure(&candidates, |_, dag| format!("{dag}.message"))?
            }
            ("wf:errorMessage", [El::Text(action)]) => self.of_failure(&[action], |_, dag| format!("{dag}.message"))?,
            ("concat", [_, _]) => self.joined(arguments)?,
            ("trim", [text]) => Term::of(Type::Text, format!("{}.trim()", self.term(text)?.text())),
            ("firstNotNull", [first, second]) => {
                let first = self.term(first)?;
                choose(
                    first.present.as_deref().unwrap_or("true"),
                    Term { present: None, ..first.clone() },
                    self.term(second)?,
                )?
            }
            _ => return Err(format!("{function}() cannot be carried over, or not with these arguments")),
        })
    }

    /// Something about the first of these actions that has failed.
    fn of_failure(&self, actions: &[&str], value: impl Fn(&str, &str) -> String) -> Result<Term, String> {
        let (mut cel, mut tests) = (String::new(), Vec::new());
        for action in actions {
            let (dag, test) =
                self.dag(action).map(|dag| (dag.clone(), format!("{dag}.phase in ['Failed', 'Killed']")))?;
            cel += &format!("{test} ? {} : ", value(action, &dag));
            tests.push(test);
        }
        tests.extend(actions.is_empty().then(|| "false".to_owned()));
        Ok(Term { cel: format!("({cel}'')"), kind: Type::Text, present: Some(format!("({})", tests.join(" || "))) })
    }

    fn dag(&self, action: &str) -> Result<String, String> {
        Ok(format!(
            "dags[{}]",
            quote(self.flow.step_of(action).ok_or(format!("there is no action `{action}` that can run"))?)
        ))
    }

    /// The same in every step of one run.
    fn job_id(&self) -> String {
        format!("({} + (runId == '' ? '' : runId + '-') + string(revision))", quote(&format!("{}-", self.flow.prefix)))
    }

    pub fn job_id_parameter(&mut self) -> String {
        self.computed(self.job_id())
    }

    fn literal<'b>(&mut self, name: &'b str, value: &str) -> &'b str {
        self.parameters
            .insert(name.to_owned(), Parameter { value: Some(Setting(value.to_owned())), ..Default::default() });
        name
    }

    fn computed(&mut self, cel: String) -> String {
        let known =
            self.parameters.iter().find(|(_, it)| it.expression.as_ref() == Some(&cel)).map(|(name, _)| name.clone());
        let count = self.parameters.values().filter(|it| it.expression.is_some()).count();
        let name =
            known.unwrap_or(if cel == self.job_id() { "wf-id".into() } else { format!("wf-value-{}", count + 1) });
        self.parameters.insert(name.clone(), Parameter { expression: Some(cel), ..Default::default() });
        format!("$({name})")
    }
}

fn is_parameter(name: &str) -> bool {
    !name.is_empty() && !name.starts_with("wf-") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
