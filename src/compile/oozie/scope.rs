//! What expressions mean for one step. Properties become its parameters, and all else becomes CEL.

use std::{collections::BTreeMap, rc::Rc};

use tez_api::{Parameter, Setting};

use super::{
    el::{self, El},
    findings::Findings,
    functions,
    properties::{Late, Piece, Presence, Properties, known},
    term::{Term, Type, binary, choose, quote, sum},
    xml::{Element, trimmed},
};
use crate::pipeline::{self, escaped};

/// Some rules copy an operand, which nesting would multiply.
const LONGEST: usize = 32 << 10;
/// A step may have 100 parameters. Past this many, properties are filled in at once.
const MOST_LITERALS: usize = 70;

/// The functions that only a workflow or only a coordinator has.
pub trait Functions {
    /// `None` if this is not one of them.
    fn term(&self, scope: &mut Scope, el: &El) -> Option<Result<Term, String>>;
}

pub struct Scope<'a> {
    pub properties: &'a Properties<'a>,
    pub findings: &'a Findings,
    pub functions: &'a dyn Functions,
    pub parameters: BTreeMap<String, Parameter>,
    pub tests_paths: bool,
    /// Whether the text decides which way the workflow goes.
    pub is_condition: bool,
    /// Whether properties are filled in at once, and so do not become parameters.
    pub inlines: bool,
}

impl<'a> Scope<'a> {
    pub fn new(properties: &'a Properties<'a>, functions: &'a dyn Functions) -> Self {
        let (findings, parameters) = (properties.findings, BTreeMap::new());
        Self { properties, findings, functions, parameters, tests_paths: false, is_condition: false, inlines: false }
    }

    /// With `$(name)` for what is known only later. After a fault, which is recorded, it gives a stand-in.
    pub fn text(&mut self, element: &Element) -> String {
        self.findings.allow(element, &[], &[]);
        self.fill(element, &element.text, &|_| false)
    }

    /// The same with the properties' values in it, for text that must be taken apart now.
    pub fn inline(&mut self, element: &Element) -> String {
        self.fill(element, &element.text, &|_| true)
    }

    /// For a field that would refuse some values as parameters, which are the author's own text all the same.
    pub fn text_for(&mut self, field: &str, element: &Element, text: &str) -> String {
        self.fill(element, text, &|value| pipeline::danger(field, value).is_some())
    }

    /// Oozie trims an argument again once it has its values.
    pub fn argument(&mut self, element: &Element) -> String {
        self.findings.allow(element, &[], &[]);
        let pieces = self.pieces(element, &element.text);
        if [pieces.first(), pieces.last()].iter().any(|piece| matches!(piece, Some(Piece::Late(_)))) {
            let whole = self.joined(&pieces).text();
            return self.computed(format!("{whole}.trim()"));
        }
        trimmed(&self.written(&pieces, &|value| value != trimmed(value))).to_owned()
    }

    /// A property is filled in if `inlines` says so of its value.
    pub fn fill(&mut self, element: &Element, text: &str, inlines: &dyn Fn(&str) -> bool) -> String {
        let pieces = self.pieces(element, text);
        self.written(&pieces, inlines)
    }

    /// For what no parameter can reach. `None` after a fault.
    pub fn constant(&self, element: &Element, text: &str) -> Option<String> {
        let parts = self.findings.take(el::parse(text).map_err(|message| element.fault(message)))?;
        let values = Vec::from_iter(
            parts.iter().map(|part| self.findings.take(self.value(part).map_err(|message| element.fault(message)))),
        );
        values.into_iter().collect()
    }

    pub fn value(&self, el: &El) -> Result<String, String> {
        let late = || "this must be known before the run, so only properties can be used here".to_owned();
        if let Some(pieces) = self.of_property(el) {
            return known(&pieces?).ok_or_else(late);
        }
        let mut scope = Scope { inlines: true, ..Scope::new(self.properties, self.functions) };
        pipeline::constant(&scope.term(el)?.text()).ok_or_else(late)
    }

    pub fn pieces(&self, element: &Element, text: &str) -> Vec<Piece> {
        let parts = self.findings.spend(text).and_then(|()| el::parse(text));
        let all = parts
            .map_or_else(|message| vec![Err(message)], |parts| parts.iter().map(|part| self.pieces_of(part)).collect());
        let stand_in = || vec![Piece::Text("1".into())];
        all.into_iter()
            .flat_map(|pieces| {
                self.findings.take(pieces.map_err(|message| element.fault(message))).unwrap_or_else(stand_in)
            })
            .collect()
    }

    pub fn pieces_of(&self, part: &El) -> Result<Vec<Piece>, String> {
        if let Some(pieces) = self.of_property(part) {
            return pieces;
        }
        let mut own = Scope { inlines: self.inlines, ..Scope::new(self.properties, self.functions) };
        let term = own.term(part)?;
        let presence = match term.present.as_deref() {
            None => Presence::Always,
            Some("false") => Presence::Never,
            Some(_) => Presence::Maybe,
        };
        let cel = term.text();
        self.findings.spend(&cel)?;
        let literals = own.parameters.into_iter().filter_map(|(name, it)| Some((name, it.value?.0))).collect();
        Ok(vec![Piece::Late(Rc::new(Late { cel, literals, tests_paths: own.tests_paths, presence }))])
    }

    pub fn written(&mut self, pieces: &[Piece], inlines: &dyn Fn(&str) -> bool) -> String {
        let (mut filled, mut plain) = (String::new(), String::new());
        for piece in pieces {
            let reference = match piece {
                // A dollar before `$(` would make that plain text.
                Piece::Parameter(name, value)
                    if !inlines(value) && !plain.ends_with('$') && self.add_literal(name, value) =>
                {
                    format!("$({name})")
                }
                Piece::Text(text) | Piece::Parameter(_, text) => {
                    plain += text;
                    continue;
                }
                Piece::Late(_) => {
                    let before = plain.ends_with('$').then(|| Piece::Text(std::mem::take(&mut plain)));
                    let cel = self.joined(&Vec::from_iter(before.into_iter().chain([piece.clone()]))).cel;
                    self.computed(cel)
                }
            };
            filled += &(escaped(&std::mem::take(&mut plain)) + &reference);
        }
        filled + &escaped(&plain)
    }

    /// A case of a decision holds if its text comes to exactly `true`.
    pub fn test(&mut self, case: &Element) -> String {
        if case.text.contains("wf:errorMessage") {
            self.findings
                .differs(case, "wf:errorMessage() has other words here than Oozie's. Check what this case looks for.");
        }
        self.is_condition = true;
        let terms = el::parse(&case.text).and_then(|parts| parts.iter().map(|part| self.term(part)).collect());
        self.is_condition = false;
        match self.findings.take(terms.map(sum).map_err(|message| case.fault(message))) {
            Some(Term { cel, kind: Type::Truth, .. }) => cel,
            Some(term) => format!("({}.trim() == 'true')", term.text()),
            None => "true".into(),
        }
    }

    /// `None` for what is neither plain text nor a property.
    fn of_property(&self, part: &El) -> Option<Result<Vec<Piece>, String>> {
        let needed = |name: &str| {
            self.properties
                .pieces(name)
                .unwrap_or_else(|| Err(format!("there is no property `{name}`; give it in --properties")))
        };
        Some(match part {
            El::Text(text) => Ok(vec![Piece::Text(text.clone())]),
            El::Name(name) if self.properties.has(name) || functions::constant(name).is_none() => needed(name),
            El::Index(..) => {
                let name = part.dotted_name().filter(|name| self.properties.has(name))?;
                self.findings
                    .note("A name with dots, such as ${a.b}, is read as a property. Oozie needs wf:conf('a.b').");
                needed(&name)
            }
            El::Call(function, arguments) => match (function.as_str(), &arguments[..]) {
                ("wf:conf" | "coord:conf" | "bundle:conf", [name]) => match self.value(name) {
                    Ok(name) => self.properties.pieces(&name)?,
                    Err(message) => Err(message),
                },
                ("wf:user" | "coord:user", []) => needed("user.name"),
                ("wf:appPath", []) => needed("oozie.wf.application.path"),
                ("wf:name" | "coord:name", []) => needed(function),
                _ => return None,
            },
            _ => return None,
        })
    }

    pub fn term(&mut self, el: &El) -> Result<Term, String> {
        if let Some(pieces) = self.of_property(el) {
            return Ok(self.joined(&pieces?));
        }
        let functions = self.functions;
        let term = match el {
            _ if let Some(term) = functions.term(self, el) => term?,
            El::Number(number) => Term::of(if number.contains('.') { Type::Real } else { Type::Whole }, number.clone()),
            El::Name(name) | El::Text(name) => functions::constant(name).unwrap_or(Term::null()),
            El::Not(inner) => Term::of(Type::Truth, format!("(!{})", self.term(inner)?.to(Type::Truth)?)),
            El::Empty(inner) => Term::of(Type::Truth, format!("({} == '')", self.term(inner)?.text())),
            El::Binary(sign, left, right) => binary(sign, &self.operand(sign, left)?, &self.operand(sign, right)?)?,
            El::Choice(parts) => {
                choose(&self.term(&parts[0])?.to(Type::Truth)?, self.term(&parts[1])?, self.term(&parts[2])?)?
            }
            El::Call(function, arguments) => functions::call(self, function, arguments)?,
            El::Index(..) => {
                return Err(match el.dotted_name() {
                    Some(name) => format!("there is no property `{name}`; give it in --properties"),
                    None => "only wf:actionData and hadoop:counters have keys".into(),
                });
            }
        };
        let length = term.cel.len() + term.present.as_ref().map_or(0, String::len);
        if length > LONGEST { Err("the expression is too long".into()) } else { Ok(term) }
    }

    /// In arithmetic, a text with a point is a fraction.
    fn operand(&mut self, sign: &str, el: &El) -> Result<Term, String> {
        let term = self.term(el)?;
        let has_point =
            self.of_property(el).and_then(|pieces| known(&pieces.ok()?)).is_some_and(|text| text.contains('.'));
        if has_point && ["+", "-", "*", "%"].contains(&sign) {
            Ok(Term::of(Type::Real, term.to(Type::Real)?))
        } else {
            Ok(term)
        }
    }

    fn joined(&mut self, pieces: &[Piece]) -> Term {
        let mut terms = Vec::new();
        for piece in pieces {
            let cel = match piece {
                Piece::Parameter(name, value) if self.add_literal(name, value) => {
                    format!("parameters[{}]", quote(name))
                }
                Piece::Text(text) | Piece::Parameter(_, text) if text.is_empty() => continue,
                Piece::Text(text) | Piece::Parameter(_, text) => quote(text),
                Piece::Late(late) => {
                    self.parameters.extend(late.literals.iter().map(|(name, value)| (name.clone(), literal(value))));
                    self.tests_paths |= late.tests_paths;
                    late.cel.clone()
                }
            };
            terms.push(Term::of(Type::Text, cel));
        }
        sum(terms)
    }

    /// Returns whether the step has that parameter now.
    fn add_literal(&mut self, name: &str, value: &str) -> bool {
        if !self.inlines && self.parameters.len() < MOST_LITERALS {
            self.parameters.entry(name.to_owned()).or_insert(literal(value));
        }
        self.parameters.get(name) == Some(&literal(value))
    }

    /// Makes a parameter of this CEL, and returns the text that stands for it.
    pub fn computed(&mut self, cel: String) -> String {
        let known =
            self.parameters.iter().find(|(_, it)| it.expression.as_ref() == Some(&cel)).map(|(name, _)| name.clone());
        let count = self.parameters.values().filter(|it| it.expression.is_some()).count();
        let name = known.unwrap_or(format!("wf-value-{}", count + 1));
        self.parameters.insert(name.clone(), Parameter { expression: Some(cel), ..Default::default() });
        format!("$({name})")
    }
}

fn literal(value: &str) -> Parameter {
    Parameter { value: Some(Setting(value.to_owned())), ..Default::default() }
}
