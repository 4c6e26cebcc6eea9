//! XML as a tree with lines. A document type declaration is refused, so there are no entities to expand.

use std::rc::Rc;

use quick_xml::events::Event;

const DEEPEST: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub file: Rc<str>,
    pub line: usize,
    pub message: String,
}

#[derive(Debug)]
pub struct Element {
    pub name: String,
    pub namespace: String,
    pub file: Rc<str>,
    pub line: usize,
    pub attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// Without its padding, as Oozie reads it.
    pub text: String,
}

pub fn decode(file: &Rc<str>, bytes: &[u8]) -> Result<String, Fault> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let line = || 1 + text.chars().take_while(|c| *c != char::REPLACEMENT_CHARACTER).filter(|c| *c == '\n').count();
    if is_malformed {
        Err(Fault { file: file.clone(), line: line(), message: "this is not UTF-8; save the file as that".into() })
    } else {
        Ok(text.into())
    }
}

pub fn parse(file: &str, bytes: &[u8]) -> Result<Element, Fault> {
    let file = Rc::from(file);
    let text = decode(&file, bytes)?;
    let starts = Vec::from_iter(text.match_indices('\n').map(|(i, _)| i));
    let line_at = |position: usize| 1 + starts.partition_point(|start| *start < position);
    // The tree's parser calls itself for each level.
    let (mut reader, mut depth) = (quick_xml::Reader::from_str(&text), 0_usize);
    loop {
        let message = match reader.read_event() {
            Ok(Event::Start(_)) if depth == DEEPEST => format!("elements are nested more than {DEEPEST} deep"),
            Ok(Event::DocType(_)) => "a DOCTYPE is not allowed, since its entities could read files".into(),
            Err(error) => error.to_string(),
            Ok(Event::Eof) => break,
            Ok(event) => {
                depth = (depth + usize::from(matches!(event, Event::Start(_))))
                    .saturating_sub(usize::from(matches!(event, Event::End(_))));
                continue;
            }
        };
        return Err(Fault { file: file.clone(), line: line_at(reader.buffer_position() as usize), message });
    }
    let document = roxmltree::Document::parse(&text).map_err(|error| Fault {
        file: file.clone(),
        line: error.pos().row as usize,
        message: error.to_string(),
    })?;
    Ok(element(document.root_element(), &file, &line_at))
}

fn element(node: roxmltree::Node, file: &Rc<str>, line_at: &dyn Fn(usize) -> usize) -> Element {
    let own = node.attributes().filter(|it| it.namespace().is_none());
    Element {
        name: node.tag_name().name().to_owned(),
        namespace: node.tag_name().namespace().unwrap_or_default().to_owned(),
        file: file.clone(),
        line: line_at(node.range().start),
        attributes: own.map(|it| (it.name().to_owned(), it.value().to_owned())).collect(),
        children: node
            .children()
            .filter(roxmltree::Node::is_element)
            .map(|child| element(child, file, line_at))
            .collect(),
        text: trimmed(&String::from_iter(node.children().filter(roxmltree::Node::is_text).filter_map(|it| it.text())))
            .to_owned(),
    }
}

/// As Java trims.
pub fn trimmed(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

impl Element {
    pub fn fault(&self, message: impl Into<String>) -> Fault {
        Fault { file: self.file.clone(), line: self.line, message: message.into() }
    }

    /// A fault for each thing in it beside these, which would otherwise be dropped silently.
    pub fn surprises(&self, attributes: &[&str], children: &[&str]) -> Vec<Fault> {
        let mut faults = Vec::new();
        for (name, _) in self.attributes.iter().filter(|(name, _)| !attributes.contains(&name.as_str())) {
            faults.push(self.fault(format!("the attribute `{name}` of <{}> cannot be carried over", self.name)));
        }
        for child in self.children.iter().filter(|child| !children.contains(&child.name.as_str())) {
            faults.push(child.fault(format!("<{}> in <{}> cannot be carried over", child.name, self.name)));
        }
        if !children.is_empty() && !self.text.is_empty() {
            faults.push(self.fault(format!("<{}> cannot hold text", self.name)));
        }
        faults
    }

    pub fn allow(&self, attributes: &[&str], children: &[&str]) -> Result<&Self, Fault> {
        self.surprises(attributes, children).into_iter().next().map_or(Ok(self), Err)
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Self> {
        self.children.iter().filter(move |child| child.name == name)
    }

    pub fn optional(&self, name: &str) -> Result<Option<&Self>, Fault> {
        let mut found = self.children.iter().filter(|child| child.name == name);
        let first = found.next();
        found
            .next()
            .map_or(Ok(first), |second| Err(second.fault(format!("<{}> can have only one <{name}>", self.name))))
    }

    pub fn required(&self, name: &str) -> Result<&Self, Fault> {
        self.optional(name)?.ok_or_else(|| self.fault(format!("<{}> needs a <{name}>", self.name)))
    }

    pub fn attribute(&self, name: &str) -> Result<&str, Fault> {
        let found = self.attributes.iter().find(|(own, _)| own == name);
        found
            .map(|(_, value)| trimmed(value))
            .ok_or_else(|| self.fault(format!("<{}> needs the attribute `{name}`", self.name)))
    }

    /// The name and the value of each <property> in it. Oozie passes over `final`.
    pub fn properties(&self) -> Result<Vec<(&Self, Option<&Self>)>, Fault> {
        if let Some(other) = self.children.iter().find(|child| child.name != "property") {
            return Err(other.fault(format!("<{}> in <{}> cannot be carried over", other.name, self.name)));
        }
        let all = self.children.iter();
        all.map(|it| {
            Ok((
                it.allow(&[], &["name", "value", "description", "final", "source", "tag"])?.required("name")?,
                it.optional("value")?,
            ))
        })
        .collect()
    }
}
