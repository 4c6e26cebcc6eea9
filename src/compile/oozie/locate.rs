//! Finds the local copies of the files that an application names by their places on HDFS.

use super::{
    Importer,
    xml::{self, Element, Fault},
};

/// Where an application's main file is.
#[derive(Clone)]
pub struct Place {
    /// Below the root of the local copies.
    pub file: String,
    /// Its folder on the cluster, if that is known.
    pub home: Option<String>,
}

/// The folder of an application, whose path may also be that of its main file.
pub fn folder_of(path: &str) -> String {
    let folder = if path.ends_with(".xml") { path.rsplit_once('/').map_or("", |(folder, _)| folder) } else { path };
    folder.trim_end_matches('/').to_owned()
}

/// A URI's scheme and authority, which may be empty, and its path.
pub fn split_store(uri: &str) -> (&str, &str) {
    let start = uri.find("://").map_or(0, |at| at + 3 + uri[at + 3..].find('/').unwrap_or(uri.len() - at - 3));
    uri.split_at(start)
}

/// `None` if it leads above the root.
fn segments(path: &str) -> Option<Vec<&str>> {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = segments.pop()?,
            name => segments.push(name),
        }
    }
    Some(segments)
}

impl Place {
    pub fn beside(&self, name: &str) -> String {
        self.file.rsplit_once('/').map_or(name.to_owned(), |(folder, _)| format!("{folder}/{name}"))
    }

    /// The local files that may be the one at this path, the likeliest first. Only the first is more than a guess.
    fn candidates(&self, path: &str, may_be_beside: bool) -> Vec<String> {
        let (_, path) = split_store(path);
        let below_home = self.home.as_ref().and_then(|home| path.strip_prefix(split_store(home).1)?.strip_prefix('/'));
        let exact = if path.starts_with('/') { below_home } else { Some(path) }.map(|rest| self.beside(rest));
        let mut found = vec![exact.and_then(|path| Some(segments(&path)?.join("/"))).unwrap_or_default()];
        let (own, wanted) = (segments(&self.file).unwrap_or_default(), segments(path).unwrap_or_default());
        // A file's name alone says too little, since every application has a workflow.xml.
        for start in 0..wanted.len().saturating_sub(1) {
            found.extend((0..own.len()).rev().map(|depth| [&own[..depth], &wanted[start..]].concat().join("/")));
        }
        found.extend(wanted.last().filter(|_| may_be_beside).map(|name| self.beside(name)));
        found
    }
}

impl Importer<'_> {
    /// Reads the file that `at` names. `None` if there is no copy of it.
    pub fn find(
        &self,
        at: &Element,
        path: &str,
        from: &Place,
        may_be_beside: bool,
    ) -> Result<Option<(String, Element)>, Fault> {
        const MOST_GUESSES: usize = 400;
        for (number, file) in from.candidates(path, may_be_beside).into_iter().take(MOST_GUESSES).enumerate() {
            if !file.is_empty()
                && (number == 0 || file != from.file)
                && let Some(root) = self.read(at, &file)?
            {
                if number > 0 {
                    self.findings.note(format!("{} was read for {path}.", root.file));
                }
                return Ok(Some((file, root)));
            }
        }
        Ok(None)
    }

    /// The same for a file without which nothing can be said.
    pub fn require(&self, at: &Element, path: &str, from: &Place) -> Result<(String, Element), Fault> {
        let missing = || at.fault(format!("there is no copy of `{path}`; put it beside this file, or below --root"));
        self.find(at, path, from, true)?.ok_or_else(missing)
    }

    pub fn read(&self, at: &Element, file: &str) -> Result<Option<Element>, Fault> {
        let shown = format!("{}{file}", self.context.root);
        let bytes = (self.context.read)(file).map_err(|message| at.fault(format!("{shown}: {message}")))?;
        bytes
            .map(|bytes| {
                self.findings.spend(&String::from_utf8_lossy(&bytes)).map_err(|message| at.fault(message))?;
                xml::parse(&shown, &bytes)
            })
            .transpose()
    }
}
