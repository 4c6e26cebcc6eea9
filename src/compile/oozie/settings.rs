//! An action's settings, merged as Oozie merges them.

use std::{collections::BTreeMap, sync::LazyLock};

use super::{
    Importer,
    el::{self, El},
    properties::{Piece, Presence, Properties, is_empty},
    scope::Scope,
    workflow::Workflow,
    xml::{Element, Fault},
};

pub const LAUNCHER: &str = "oozie.launcher.";

pub struct Setting {
    pub value: Vec<Piece>,
    /// Where a fault in it is reported.
    pub fault: Fault,
}

/// The name that Hadoop now has for this setting.
pub fn current_name(name: &str) -> &str {
    static RENAMED: LazyLock<BTreeMap<&str, &str>> =
        LazyLock::new(|| include_str!("renamed.txt").lines().skip(1).filter_map(|it| it.split_once(' ')).collect());
    RENAMED.get(name).copied().unwrap_or(name)
}

/// Keeps one value for each setting, under whichever of Hadoop's names for it was written last.
struct ByName<T>(BTreeMap<String, (String, T)>);

impl<T> ByName<T> {
    fn new() -> Self {
        Self(BTreeMap::new())
    }

    fn extend(&mut self, settings: impl IntoIterator<Item = (String, T)>) {
        for (name, value) in settings {
            self.0.insert(current_name(&name).to_owned(), (name, value));
        }
    }

    fn entries(self) -> impl Iterator<Item = (String, T)> {
        self.0.into_values()
    }
}

/// Later ones win: each job-xml, config-default.xml, each <global>, and the action's own. An empty value is none.
pub fn merged(
    importer: &Importer,
    workflow: &Workflow,
    body: &Element,
    scope: &Scope,
) -> Result<BTreeMap<String, Setting>, Fault> {
    let parts = Vec::from_iter(workflow.globals.iter().copied().chain([body]));
    let (mut all, mut of_files) = (ByName::new(), ByName::new());
    for file in parts.iter().flat_map(|part| part.all("job-xml")) {
        let settings = importer.findings.take(of_job_xml(importer, workflow, file, scope)).into_iter().flatten();
        of_files.extend(settings.filter(|(_, setting)| !is_empty(&setting.value)));
    }
    // A default's variables are looked up among the defaults first, and only then in the job's properties.
    let defaults = Properties::new(workflow.defaults.clone(), importer.findings);
    for (name, text) in &workflow.defaults {
        let value = defaults.value(name).or_else(|| scope.properties.value(name)).unwrap_or(text.clone());
        all.extend([(name.clone(), Setting { value: leniently(&value, scope), fault: body.fault("") })]);
    }
    // Only the value that counts is evaluated, so one that is overridden may name what does not exist.
    let mut written = ByName::new();
    for part in parts {
        let of_launcher = part.optional("launcher")?.into_iter().flat_map(|launcher| &launcher.children);
        let of_launcher = Vec::from_iter(of_launcher.map(|it| (format!("{LAUNCHER}{}", it.name), it)));
        let mut own = Vec::new();
        for (name, value) in part.optional("configuration")?.map(Element::properties).transpose()?.into_iter().flatten()
        {
            own.extend(scope.constant(name, &name.text).zip(value.filter(|value| !value.text.is_empty())));
        }
        // In <global>, the launcher's own element comes last.
        written.extend(if part.name == "global" { [own, of_launcher] } else { [of_launcher, own] }.concat());
    }
    for (name, value) in written.entries() {
        let setting = Setting { value: scope.pieces(value, &value.text), fault: value.fault("") };
        if matches!(&setting.value[..], [Piece::Late(late)] if late.presence == Presence::Maybe) {
            importer
                .findings
                .differs(value, format!("If this has no value, {name} is empty, where Oozie leaves it unset."));
        }
        all.extend([(name, setting)]);
    }
    // Oozie has merged these by the time that one turns out to be empty, so only a job-xml's can take its place.
    of_files.extend(all.entries().filter(|(_, setting)| !is_empty(&setting.value)));
    Ok(of_files.entries().collect())
}

fn of_job_xml(
    importer: &Importer,
    workflow: &Workflow,
    at: &Element,
    scope: &Scope,
) -> Result<Vec<(String, Setting)>, Fault> {
    let Some(path) = scope.constant(at, &at.text) else { return Ok(Vec::new()) };
    // This file describes the cluster and not the application, so it is seldom kept with one.
    let is_hives_site = matches!(path.rsplit('/').next(), Some("hive-site.xml" | "hive-default.xml"));
    if is_hives_site && importer.find(at, &path, workflow.place, true)?.is_none() {
        importer.findings.warn(format!(
            "There is no copy of {path}, so its settings are left out. Put it below --root, unless HiveServer2 and the session's site files have them."
        ));
        return Ok(Vec::new());
    }
    let (_, file) = importer.require(at, &path, workflow.place)?;
    let mut settings = Vec::new();
    for (name, value) in file.properties()? {
        let lower = name.text.to_lowercase();
        if lower.ends_with("password") || lower.ends_with("secret.key") {
            importer.findings.note(format!(
                "{} of {} is left out. If a step needs it, put it into `secretConfig`.",
                name.text, file.file
            ));
        } else if let Some(value) = value {
            settings
                .push((name.text.clone(), Setting { value: leniently(&value.text, scope), fault: value.fault("") }));
        }
    }
    Ok(settings)
}

/// In a site file, what is no expression of Oozie's is a variable of Hadoop's or Hive's, and stays as it is.
fn leniently(text: &str, scope: &Scope) -> Vec<Piece> {
    _ = scope.findings.spend(text);
    let plain = |text| vec![(El::Text(String::from(text)), text)];
    let one_by_one = |_| text.split_inclusive('}').flat_map(|one| el::split(one).unwrap_or(plain(one))).collect();
    let parts = el::split(text).unwrap_or_else(one_by_one);
    parts
        .into_iter()
        .flat_map(|(part, source)| scope.pieces_of(&part).unwrap_or(vec![Piece::Text(source.to_owned())]))
        .collect()
}
