//! Users' paths as absolute Hadoop paths. As in Hadoop, a path is literal text: nothing in it is percent-decoded.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use tez_api::Faults;
use tez_proto::FileRef;

const GLOB_CHARACTERS: [char; 7] = ['*', '?', '[', ']', '{', '}', '\\'];
const ARCHIVE_ENDINGS: [&str; 4] = [".zip", ".tar", ".tar.gz", ".tgz"];

/// As on Linux.
const LONGEST_PATH: usize = 4096;

/// An absolute path with no `.` or `..` in it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// Such as `s3a://bucket` or `file://`. Empty for the session's default file system.
    store: String,
    /// Each segment with a slash before it, so the root is empty.
    path: String,
    /// How many bytes of the path come from the working directory, and so are never a glob.
    inherited: usize,
}

impl Location {
    pub fn holds(&self, other: &Self) -> bool {
        other.as_prefix().starts_with(&self.as_prefix())
    }

    /// Text with which that of every location inside it begins, and of no other.
    fn as_prefix(&self) -> String {
        format!("{} {}/", self.store, self.path)
    }

    /// As one entry of `mapreduce.input.fileinputformat.inputdir`: a glob, in a list with commas.
    pub fn as_input(&self) -> String {
        escape(&self.as_glob(), &['\\', ','])
    }

    /// Only the part that the user wrote here is a glob, and not the working directory.
    pub fn as_glob(&self) -> String {
        let (literal, glob) = self.path.split_at(self.inherited);
        Self { path: escape(literal, &GLOB_CHARACTERS) + glob, ..self.clone() }.to_string()
    }

    /// The path on this machine, if it is one.
    pub fn local(&self) -> Option<String> {
        self.to_string().strip_prefix("file://").map(str::to_owned)
    }

    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

fn escape(text: &str, special: &[char]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if special.contains(&c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.store, if self.path.is_empty() { "/" } else { &self.path })
    }
}

/// The paths that a DAG reads, each with its field. Only the outermost are kept, so that a look-up is one search.
#[derive(Default)]
pub struct Inputs(BTreeMap<String, String>);

impl Inputs {
    pub fn add(&mut self, field: String, location: &Location) {
        let prefix = location.as_prefix();
        if self.holding(&prefix).is_some() {
            return;
        }
        while let Some(inner) = self.inside(&prefix).map(|(inner, _)| inner.clone()) {
            self.0.remove(&inner);
        }
        self.0.insert(prefix, field);
    }

    /// The field of an input that holds this location or lies in it.
    fn overlapping(&self, location: &Location) -> Option<&String> {
        let prefix = location.as_prefix();
        self.holding(&prefix).or_else(|| self.inside(&prefix)).map(|(_, field)| field)
    }

    fn holding(&self, prefix: &String) -> Option<(&String, &String)> {
        self.0.range::<String, _>(..=prefix).next_back().filter(|(outer, _)| prefix.starts_with(*outer))
    }

    fn inside(&self, prefix: &String) -> Option<(&String, &String)> {
        self.0.range::<String, _>(prefix..).next().filter(|(inner, _)| inner.starts_with(prefix))
    }
}

/// Where relative paths start.
#[derive(Clone, Debug, Default)]
pub struct Base(Option<Location>);

impl Base {
    pub fn new(working_directory: Option<&str>) -> Result<Self, String> {
        let Some(directory) = working_directory else { return Ok(Self(None)) };
        if split_store(directory)?.is_none() && !directory.starts_with('/') {
            return Err(format!("`{directory}` must be absolute, such as file:///data"));
        }
        let mut location = Self(None).resolve(directory)?;
        location.inherited = location.path.len();
        Ok(Self(Some(location)))
    }

    /// For checking a DAG whose session is not at hand. It is deep enough for any sensible `..`.
    pub fn unknown() -> Self {
        let path = "/<dir>".repeat(16);
        Self(Some(Location { store: String::new(), inherited: path.len(), path }))
    }

    pub fn directory(&self) -> Option<&Location> {
        self.0.as_ref()
    }

    pub fn resolve(&self, path: &str) -> Result<Location, String> {
        if path.trim().is_empty() {
            return Err("the path is empty".into());
        }
        if path.contains("${") || path.contains(char::is_control) {
            return Err(format!("{path:?} holds `${{` or a control character, which Hadoop would not take as written"));
        }
        let (mut location, rest) = match (split_store(path)?, &self.0) {
            (Some((store, rest)), _) => (Location { store, ..Default::default() }, rest),
            (None, base) if path.starts_with('/') => (
                Location { store: base.as_ref().map(|b| b.store.clone()).unwrap_or_default(), ..Default::default() },
                path,
            ),
            (None, Some(base)) => (base.clone(), path),
            (None, None) => return Err(format!("`{path}` is relative, but the session has no workingDirectory")),
        };
        for segment in rest.split('/') {
            match segment {
                "" | "." => {}
                ".." => {
                    let parent = location.path.rfind('/').ok_or_else(|| format!("`{path}` leads above the root"))?;
                    location.path.truncate(parent);
                    location.inherited = location.inherited.min(parent);
                }
                name => location.path.extend(["/", name]),
            }
        }
        let length = location.store.len() + location.path.len();
        if length > LONGEST_PATH {
            return Err(format!("the path has {length} bytes; the limit is {LONGEST_PATH}"));
        }
        Ok(location)
    }

    /// Refuses what the text alone shows to be unsafe. The master checks again, with links and globs resolved.
    pub fn resolve_for_delete(&self, path: &str, inputs: &Inputs) -> Result<Location, String> {
        if path.contains(['*', '?']) {
            return Err(format!("will not delete `{path}`: globs are not expanded; name each path"));
        }
        self.resolve_glob_for_delete(path, inputs)
    }

    pub fn resolve_glob_for_delete(&self, path: &str, inputs: &Inputs) -> Result<Location, String> {
        let location = self.resolve(path)?;
        let why = if location.path.is_empty() {
            "it is the root of a file system".to_owned()
        } else if self.0.as_ref().is_some_and(|base| location.holds(base)) {
            "it is or holds the working directory".to_owned()
        } else if let Some(field) = inputs.overlapping(&location) {
            format!("{field} reads from there")
        } else {
            return Ok(location);
        };
        Err(format!("will not delete `{path}`: {why}"))
    }
}

/// Splits `scheme://authority/rest` or `scheme:/rest`.
fn split_store(path: &str) -> Result<Option<(String, &str)>, String> {
    let is_scheme = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let Some((scheme, rest)) = path.split_once(':').filter(|(scheme, rest)| is_scheme(scheme) && rest.starts_with('/'))
    else {
        return Ok(None);
    };
    let scheme = scheme.to_lowercase();
    let (authority, rest) =
        rest.strip_prefix("//").map_or(("", rest), |rest| rest.split_once('/').unwrap_or((rest, "")));
    if scheme == "file" && !authority.is_empty() {
        return Err(format!("`{path}` names a host; a local path has three slashes, as in file:///data"));
    }
    Ok(Some((format!("{scheme}://{authority}"), rest)))
}

pub fn is_archive(name: &str) -> bool {
    ARCHIVE_ENDINGS.iter().any(|ending| name.to_lowercase().ends_with(ending))
}

/// Entries of a `files` list: `path` or `path#name`.
pub fn files(entries: &[String], base: &Base, field: &str, faults: &mut Faults) -> Vec<FileRef> {
    let mut names = BTreeSet::new();
    let mut file = |entry: &str| -> Result<FileRef, String> {
        let (path, link) = entry.rsplit_once('#').map_or((entry, None), |(path, link)| (path, Some(link)));
        let location = base.resolve(path)?;
        let own_name = location.name().to_owned();
        let name = link.unwrap_or(&own_name).to_owned();
        if ["", ".", "..", "tmp", "tez-conf.pb"].contains(&name.as_str())
            || name.contains(['/', ':'])
            || name.contains(char::is_control)
        {
            return Err(format!("{name:?} cannot be a file's name in a task's folder; choose another with `#name`"));
        }
        if !names.insert(name.clone()) {
            return Err(format!("two files are named `{name}`; rename one with `#name`"));
        }
        Ok(FileRef { name, path: location.to_string(), archive: is_archive(&own_name), version: String::new() })
    };
    entries.iter().enumerate().filter_map(|(i, entry)| faults.take(format!("{field}[{i}]"), file(entry))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn base(directory: &str) -> Base {
        Base::new(Some(directory)).unwrap()
    }

    #[test]
    fn paths_become_absolute() {
        let resolve = |path| base("hdfs://nn:8020/etl/").resolve(path).map(|location| location.to_string());
        assert_eq!(resolve("a/./b/../c d").unwrap(), "hdfs://nn:8020/etl/a/c d");
        assert_eq!(resolve("/top").unwrap(), "hdfs://nn:8020/top");
        assert_eq!(resolve("FILE:/data//x").unwrap(), "file:///data/x");
        assert_eq!(resolve("s3a://bucket").unwrap(), "s3a://bucket/");
        assert_eq!(resolve("t=10:30/100%").unwrap(), "hdfs://nn:8020/etl/t=10:30/100%");
        for bad in ["", " ", "../../x", "${user.name}/x", "a\nb", "file://data/x"] {
            assert!(resolve(bad).is_err(), "{bad}");
        }
        assert!(Base::default().resolve("x").unwrap_err().contains("workingDirectory"));
    }

    #[test]
    fn only_the_users_part_of_an_input_is_a_glob() {
        let input = base("file:///my [1], ok").resolve("day=*/{a,b}").unwrap().as_input();
        assert_eq!(input, r"file:///my \\[1\\]\, ok/day=*/{a\,b}");
    }

    #[test]
    fn delete_refuses_what_must_stay_however_spelt() {
        let base = base("file:///data/etl");
        let mut inputs = Inputs::default();
        for path in ["in/2024/a", "in/2024", "in/2024/b", "in-b", "z"] {
            inputs.add("the source".into(), &base.resolve(path).unwrap());
        }
        let refused = [
            "",
            " ",
            "/",
            "file:///",
            "s3a://bucket",
            ".",
            "./",
            "x/..",
            "..",
            "../etl",
            "/data",
            "file:/data//etl/.",
            "in",
            "in/2024/",
            "in/2024/part-0",
            "out/../in",
            "*",
            "out/part-?",
        ];
        for path in refused {
            assert!(base.resolve_for_delete(path, &inputs).is_err(), "{path:?}");
        }
        for path in ["out", "in/2023", "../etl2", "input", "s3a://bucket/data"] {
            assert!(base.resolve_for_delete(path, &inputs).is_ok(), "{path:?}");
        }
    }
}
