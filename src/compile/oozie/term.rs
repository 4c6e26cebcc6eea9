//! CEL that behaves as JSP's expressions do, with their null and their conversions.

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Type {
    Text,
    Truth,
    Whole,
    Real,
}

/// CEL that can stand as an operand.
#[derive(Clone)]
pub struct Term {
    /// For null, the empty text or zero.
    pub cel: String,
    pub kind: Type,
    /// Set if it may be null.
    pub present: Option<String>,
}

impl Term {
    pub fn of(kind: Type, cel: String) -> Self {
        Self { cel, kind, present: None }
    }

    pub fn null() -> Self {
        Self { cel: "''".into(), kind: Type::Text, present: Some("false".into()) }
    }

    pub fn text(&self) -> String {
        let cel = &self.cel;
        let text = match self.kind {
            Type::Text => return cel.clone(),
            // Java writes a fraction even where there is none.
            Type::Real => format!("replaceAll(string({cel}), '^-?[0-9]+$', '$0.0')"),
            _ => format!("string({cel})"),
        };
        self.present.as_ref().map_or(text.clone(), |present| format!("({present} ? {text} : '')"))
    }

    /// By JSP's rules, for which the empty text is zero and false.
    pub fn to(&self, kind: Type) -> Result<String, String> {
        let cel = &self.cel;
        Ok(match (self.kind, kind) {
            _ if self.kind == kind => cel.clone(),
            (Type::Text, Type::Truth) => format!("({cel}.lowerAscii() == 'true')"),
            (Type::Text, Type::Whole) => format!("({cel} == '' ? 0 : int({cel}))"),
            (Type::Text, Type::Real) => format!("({cel} == '' ? 0.0 : double({cel}))"),
            (Type::Whole, Type::Real) => format!("double({cel})"),
            _ => return Err("a number cannot be mixed with true or false".into()),
        })
    }
}

pub fn sum(mut terms: Vec<Term>) -> Term {
    match terms.len() {
        0 => Term::of(Type::Text, "''".into()),
        1 => terms.remove(0),
        _ => Term::of(Type::Text, format!("({})", Vec::from_iter(terms.iter().map(Term::text)).join(" + "))),
    }
}

pub fn binary(sign: &str, left: &Term, right: &Term) -> Result<Term, String> {
    if sign == "&&" || sign == "||" {
        return Ok(Term::of(Type::Truth, format!("({} {sign} {})", left.to(Type::Truth)?, right.to(Type::Truth)?)));
    }
    let kind = if left.kind > right.kind { left.kind } else { right.kind };
    if ["+", "-", "*", "/", "%"].contains(&sign) {
        let kind = if sign == "/" || kind == Type::Real { Type::Real } else { Type::Whole };
        return Ok(Term::of(kind, format!("({} {sign} {})", left.to(kind)?, right.to(kind)?)));
    }
    let compared = format!("{} {} {}", left.to(kind)?, if sign == "!=" { "==" } else { sign }, right.to(kind)?);
    // Null equals only null, and is neither more nor less than anything.
    let is_word = |term: &Term| term.cel.starts_with('\'') && term.cel.ends_with('\'') && term.cel.len() > 2;
    let compares_to_word = matches!(sign, "==" | "!=") && kind == Type::Text && (is_word(left) || is_word(right));
    let mut guards = Vec::new();
    if !compares_to_word {
        guards.extend([left, right].into_iter().filter_map(|term| term.present.as_deref()));
    }
    let both_null = match guards[..] {
        [left, right] if sign.ends_with('=') => format!(" || !{left} && !{right}"),
        _ => String::new(),
    };
    let cel =
        format!("({}{compared}{both_null})", String::from_iter(guards.iter().map(|guard| format!("{guard} && "))));
    Ok(Term::of(Type::Truth, if sign == "!=" { format!("(!{cel})") } else { cel }))
}

pub fn choose(test: &str, yes: Term, no: Term) -> Result<Term, String> {
    if yes.kind != no.kind {
        let as_text = |term: Term| Term { cel: term.text(), kind: Type::Text, ..term };
        return choose(test, as_text(yes), as_text(no));
    }
    let [first, second] = [&yes, &no].map(|term| term.present.as_deref().unwrap_or("true"));
    let present = yes.present.as_ref().or(no.present.as_ref()).map(|_| format!("({test} ? {first} : {second})"));
    Ok(Term { cel: format!("({test} ? {} : {})", yes.cel, no.cel), kind: yes.kind, present })
}

pub fn quote(text: &str) -> String {
    let escape = |c: char| match c {
        '\'' | '\\' => format!("\\{c}"),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.to_string(),
    };
    format!("'{}'", String::from_iter(text.chars().map(escape)))
}
