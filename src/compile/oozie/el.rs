//! The syntax of Oozie's expression language, which is that of JSP 2.0.

const DEEPEST: usize = 24;
const MOST_TOKENS: usize = 400;
/// From the loosest to the tightest, each with its spellings.
const LEVELS: [&[(&str, &str)]; 6] = [
    &[("||", "or")],
    &[("&&", "and")],
    &[("==", "eq"), ("!=", "ne")],
    &[("<=", "le"), (">=", "ge"), ("<", "lt"), (">", "gt")],
    &[("+", "+"), ("-", "-")],
    &[("*", "*"), ("/", "div"), ("%", "mod")],
];

#[derive(Clone, Debug, PartialEq)]
pub enum El {
    Text(String),
    Number(String),
    /// A property, or `true`, `false` or `null`.
    Name(String),
    Call(String, Vec<El>),
    Index(Box<El>, Box<El>),
    Not(Box<El>),
    Empty(Box<El>),
    Binary(&'static str, Box<El>, Box<El>),
    Choice(Box<[El; 3]>),
}

impl El {
    /// The name, if this is no more than one with dots in it.
    pub fn dotted_name(&self) -> Option<String> {
        match self {
            Self::Name(name) => Some(name.clone()),
            Self::Index(start, key) if let Self::Text(key) = &**key => Some(format!("{}.{key}", start.dotted_name()?)),
            _ => None,
        }
    }
}

/// Its plain text and its `${...}`, in order.
pub fn parse(text: &str) -> Result<Vec<El>, String> {
    Ok(split(text)?.into_iter().map(|(part, _)| part).collect())
}

/// The same, each with the text that it was read from.
pub fn split(text: &str) -> Result<Vec<(El, &str)>, String> {
    let (mut parts, mut rest) = (Vec::new(), text);
    while let Some(start) = rest.find("${") {
        parts.extend((start > 0).then(|| (El::Text(rest[..start].to_owned()), &rest[..start])));
        let mut parser = Parser { rest: &rest[start + 2..], tokens: 0 };
        let part = parser.choice(0)?;
        parser.expect("}")?;
        parts.push((part, &rest[start..rest.len() - parser.rest.len()]));
        rest = parser.rest;
    }
    parts.extend((!rest.is_empty()).then(|| (El::Text(rest.to_owned()), rest)));
    Ok(parts)
}

struct Parser<'a> {
    rest: &'a str,
    tokens: usize,
}

impl<'a> Parser<'a> {
    fn choice(&mut self, depth: usize) -> Result<El, String> {
        let test = self.binary(0, depth)?;
        if !self.eat("?") {
            return Ok(test);
        }
        let yes = self.choice(depth + 1)?;
        self.expect(":")?;
        Ok(El::Choice(Box::new([test, yes, self.choice(depth + 1)?])))
    }

    fn binary(&mut self, level: usize, depth: usize) -> Result<El, String> {
        let Some(operators) = LEVELS.get(level) else { return self.unary(depth) };
        let mut left = self.binary(level + 1, depth)?;
        while let Some((sign, _)) = operators.iter().find(|(sign, word)| self.eat(sign) || self.eat(word)) {
            left = El::Binary(sign, Box::new(left), Box::new(self.binary(level + 1, depth)?));
        }
        Ok(left)
    }

    fn unary(&mut self, depth: usize) -> Result<El, String> {
        if depth > DEEPEST || self.tokens > MOST_TOKENS {
            return Err(format!("an expression can be nested {DEEPEST} deep and have {MOST_TOKENS} parts"));
        }
        if self.eat("!") || self.eat("not") {
            return Ok(El::Not(Box::new(self.unary(depth + 1)?)));
        }
        if self.eat("-") {
            return Ok(El::Binary("-", Box::new(El::Number("0".into())), Box::new(self.unary(depth + 1)?)));
        }
        if self.eat("empty") {
            return Ok(El::Empty(Box::new(self.unary(depth + 1)?)));
        }
        let mut value = self.primary(depth + 1)?;
        while self.tokens <= MOST_TOKENS {
            let key = if self.eat("[") {
                self.choice(depth + 1).and_then(|key| self.expect("]").map(|()| key))?
            } else if self.eat(".") {
                El::Text(self.word().to_owned())
            } else {
                break;
            };
            value = El::Index(Box::new(value), Box::new(key));
        }
        Ok(value)
    }

    fn primary(&mut self, depth: usize) -> Result<El, String> {
        if self.eat("(") {
            return self.choice(depth).and_then(|inner| self.expect(")").map(|()| inner));
        }
        if let Some(quote) = ["'", "\""].into_iter().find(|quote| self.eat(quote)) {
            return self.quoted(quote);
        }
        self.tokens += 1;
        if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            let end = self.rest[1..].find(|c: char| !c.is_ascii_digit() && c != '.').map_or(self.rest.len(), |i| i + 1);
            let (number, rest) = self.rest.split_at(end);
            self.rest = rest;
            return Ok(El::Number(number.to_owned()));
        }
        let mut name = self.word().to_owned();
        let is_prefix = self
            .rest
            .strip_prefix(':')
            .is_some_and(|rest| rest.trim_start_matches(is_letter).trim_start().starts_with('('));
        if is_prefix && self.eat(":") {
            name = format!("{name}:{}", self.word());
        }
        if name.is_empty() {
            return Err(self.surprise("a value"));
        }
        if !self.eat("(") {
            return Ok(El::Name(name));
        }
        let mut arguments = Vec::new();
        while !self.eat(")") {
            arguments.first().map(|_| self.expect(",")).transpose()?;
            arguments.push(self.choice(depth)?);
        }
        Ok(El::Call(name, arguments))
    }

    fn quoted(&mut self, quote: &str) -> Result<El, String> {
        let (mut text, mut characters) = (String::new(), self.rest.chars());
        loop {
            match characters.next().ok_or("a quote in an expression is not closed")? {
                '\\' => text.extend(characters.next()),
                c if quote.starts_with(c) => break,
                c => text.push(c),
            }
        }
        self.rest = characters.as_str();
        Ok(El::Text(text))
    }

    fn word(&mut self) -> &'a str {
        let (word, rest) = self.rest.split_at(self.rest.find(|c| !is_letter(c)).unwrap_or(self.rest.len()));
        self.rest = rest;
        word
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        let rest =
            self.rest.strip_prefix(token).filter(|rest| !(token.ends_with(is_letter) && rest.starts_with(is_letter)));
        self.tokens += usize::from(rest.is_some());
        self.rest = rest.unwrap_or(self.rest);
        rest.is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.eat(token) { Ok(()) } else { Err(self.surprise(&format!("`{token}`"))) }
    }

    fn surprise(&self, wanted: &str) -> String {
        let found: String = self.rest.chars().take(20).collect();
        format!("expected {wanted} in an expression, but found `{found}`")
    }
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}
