//! What all kinds of action have: settings, files, libraries, credentials, `prepare` and retries.

use std::collections::BTreeMap;

use tez_api::{Faults, Prepare, Setting, Settings, Span, TezDagSpec};

use super::{
    Importer,
    launcher::{Launcher, QUEUES},
    locate::split_store,
    properties::known,
    scope::Scope,
    settings::{self, LAUNCHER},
    workflow::Workflow,
    xml::{Element, Fault},
};
use crate::{check, paths::is_archive, pipeline::escaped};

const COMMON: [&str; 9] = [
    "job-tracker",
    "resource-manager",
    "name-node",
    "launcher",
    "job-xml",
    "configuration",
    "prepare",
    "file",
    "archive",
];

pub struct Action<'a, 's> {
    pub importer: &'a Importer<'a>,
    pub workflow: &'a Workflow<'a>,
    pub node: &'a Element,
    pub body: &'a Element,
    pub scope: &'a mut Scope<'s>,
    pub launcher: Launcher,
    /// Those that are not the launcher's.
    pub settings: BTreeMap<String, settings::Setting>,
    name_node: Option<&'a Element>,
}

impl<'a, 's> Action<'a, 's> {
    pub fn new(
        importer: &'a Importer,
        workflow: &'a Workflow,
        node: &'a Element,
        body: &'a Element,
        scope: &'a mut Scope<'s>,
    ) -> Result<Self, Fault> {
        let findings = importer.findings;
        findings.allow(
            node,
            &["name", "cred", "retry-max", "retry-interval", "retry-policy"],
            &[&body.name, "ok", "error", "info"],
        );
        importer.leave_out_sla(node);
        let (mut launcher, mut name_node, mut settings) = (Launcher::default(), None, BTreeMap::new());
        if !["email", "ssh"].contains(&body.name.as_str()) {
            for part in workflow.globals.iter().copied().chain([body]) {
                name_node = part.optional("name-node")?.or(name_node);
            }
            settings = settings::merged(importer, workflow, body, scope)?;
        }
        for (name, setting) in settings.extract_if(.., |name, _| name.starts_with(LAUNCHER)) {
            let value = scope.written(&setting.value, &|_| true);
            findings.take(
                launcher
                    .set(&name[LAUNCHER.len()..], &value, findings)
                    .map_err(|message| Fault { message, ..setting.fault }),
            );
        }
        if let Some(queue) = QUEUES.iter().find_map(|name| known(&settings.get(*name)?.value)) {
            launcher.set_queue(&queue, findings);
        }
        Ok(Self { importer, workflow, node, body, scope, launcher, settings, name_node })
    }

    /// `job` stands for the id of the workflow's run.
    pub fn spec(mut self, job: &str) -> Result<TezDagSpec, Fault> {
        let mut spec = match self.body.name.as_str() {
            "java" => self.java()?,
            "pig" => self.pig()?,
            "map-reduce" => self.map_reduce()?,
            "distcp" => self.distcp()?,
            "spark" => self.spark()?,
            "sqoop" => self.sqoop()?,
            "shell" => self.shell()?,
            "ssh" => self.ssh()?,
            "email" => self.email()?,
            "fs" => self.file_operations()?,
            "hive" | "hive2" => self.hive()?,
            other => return Err(self.body.fault(format!("the action <{other}> cannot be carried over"))),
        };
        let mut config = self.config();
        let id = format!("{job}@{}", escaped(self.node.attribute("name")?));
        config.extend([("oozie.action.id".into(), Setting(id)), ("oozie.job.id".into(), Setting(job.to_owned()))]);
        let own = spec.driver.as_mut().map_or(&mut spec.config, |driver| &mut driver.config);
        config.append(own);
        *own = config;
        for step in self.body.optional("prepare")?.iter().flat_map(|steps| &steps.children) {
            spec.prepare.push(self.prepare(step)?);
        }
        self.add_retries(&mut spec)?;
        Ok(TezDagSpec {
            session_ref: self.importer.session(self.workflow.session(self.launcher.queue.as_deref())),
            // As in Oozie, only a kill node fails the workflow.
            allow_failure: Some(true),
            ..spec
        })
    }

    /// Records a fault for each element of the action that is neither common nor one of these.
    pub fn allow(&self, own: &[&str]) {
        self.importer.findings.allow(self.body, &[], &[&COMMON[..], own].concat());
    }

    fn config(&mut self) -> Settings {
        let mut config = std::mem::take(&mut self.launcher.config);
        config.extend(self.name_node.map(|name_node| ("fs.defaultFS".into(), Setting(self.scope.text(name_node)))));
        for (name, setting) in &self.settings {
            config.insert(name.clone(), Setting(self.scope.written(&setting.value, &|_| false)));
        }
        config.retain(|name, _| {
            let mut faults = Faults::default();
            check::check_not_owned([name].into_iter(), "", &mut faults);
            for fault in &faults.0 {
                self.importer.findings.note(format!("{name} is left out: {}.", fault.message));
            }
            faults.0.is_empty()
        });
        config
    }

    /// The text of each element of this name, as one argument.
    pub fn arguments(&mut self, name: &str) -> Vec<String> {
        self.body.all(name).map(|argument| self.scope.argument(argument)).collect()
    }

    /// Reads `NAME=VALUE`, whose value goes into this field.
    pub fn assignment(&mut self, element: &Element, field: &str) -> Result<(String, Setting), Fault> {
        let has_plain_name = element.text.split_once('=').is_some_and(|(name, _)| !name.contains("${"));
        let text = if has_plain_name {
            self.scope.text_for(field, element, &element.text)
        } else {
            self.scope.inline(element)
        };
        let (name, value) = text.split_once('=').ok_or_else(|| element.fault(format!("`{text}` is not NAME=VALUE")))?;
        Ok((name.to_owned(), Setting(value.to_owned())))
    }

    pub fn files(&mut self) -> Result<Vec<String>, Fault> {
        let mut files = Vec::new();
        for element in self.body.all("file").chain(self.body.all("archive")) {
            for entry in self.scope.inline(element).split(',').map(str::trim).filter(|entry| !entry.is_empty()) {
                if is_archive(entry.split('#').next().unwrap_or_default()) != (element.name == "archive") {
                    let rule = "a file is unpacked if, and only if, it is a .zip, .tar, .tar.gz or .tgz";
                    self.importer.findings.add(element.fault(format!("`{entry}`: {rule}")));
                }
                let entry = self.located(entry);
                files.extend((!files.contains(&entry)).then_some(entry));
            }
        }
        Ok(files)
    }

    /// The workflow's own libraries, and the share libraries that it asks for. `default` is the one of its kind of action.
    pub fn libraries(&mut self, default: Option<&str>) -> Vec<String> {
        let (properties, findings) = (self.scope.properties, self.importer.findings);
        let list = |text: Option<String>| {
            Vec::from_iter(text.unwrap_or_default().split(',').map(|it| escaped(it.trim())).filter(|it| !it.is_empty()))
        };
        let mut folders = vec!["lib".to_owned()];
        folders.extend(list(properties.value("oozie.libpath")));
        if properties.value("oozie.wf.subworkflow.classpath.inheritance").as_deref() == Some("true") {
            folders.extend(
                self.workflow
                    .ancestry()
                    .skip(1)
                    .map(|it| format!("{}/lib", escaped(it.place.home.as_ref().unwrap_or(&it.directory)))),
            );
        }
        let key = format!("oozie.action.sharelib.for.{}", self.body.name);
        let named = self.settings.remove(&key).and_then(|setting| known(&setting.value));
        let choices = [
            std::mem::take(&mut self.launcher.share_libs),
            list(named),
            list(properties.value(&key)),
            list(default.map(str::to_owned)),
        ];
        for name in choices.into_iter().find(|names| !names.is_empty()).unwrap_or_default() {
            match &self.importer.context.options.share_lib {
                Some(folder) => folders.push(escaped(&format!("{}/{name}", folder.trim_end_matches('/')))),
                None => findings.note(format!(
                    "The jars of the share library `{name}` must be in lib/, unless you give --share-lib."
                )),
            }
        }
        folders.iter().map(|folder| self.located(folder)).collect()
    }

    /// A file of the application. Oozie looks for it on the application's own file system.
    pub fn located(&mut self, path: &str) -> String {
        let Workflow { place, directory, .. } = self.workflow;
        if path.starts_with('/') {
            let store = place.home.as_ref().map_or("", |home| split_store(home).0);
            return if store.is_empty() { self.on_name_node(path) } else { format!("{}{path}", escaped(store)) };
        }
        let Some(home) = place.home.as_ref().filter(|_| !path.starts_with('$') && !path.contains(":/")) else {
            return path.to_owned();
        };
        // Somebody else's session has a working directory of its own.
        match format!("{home}/")
            .strip_prefix(&format!("{directory}/"))
            .filter(|_| self.importer.context.options.session.is_none())
        {
            Some(inner) => format!("{}{path}", escaped(inner)),
            None => format!("{}/{path}", escaped(home)),
        }
    }

    fn on_name_node(&mut self, path: &str) -> String {
        let name_node =
            self.name_node.and_then(|it| self.scope.constant(it, &it.text)).filter(|uri| uri.contains("://"));
        format!("{}{path}", escaped(name_node.as_deref().map_or("", |uri| split_store(uri).0)))
    }

    /// The path in this attribute, on the name node unless it says otherwise. A relative one is in the user's home.
    pub fn data_path(&mut self, element: &Element, attribute: &str) -> Result<String, Fault> {
        let pieces = self.scope.pieces(element, element.attribute(attribute)?);
        let path = self.scope.written(&pieces, &|value| value.contains(['*', '?', '[', '{']));
        let start = String::from_iter(pieces.iter().map_while(|piece| known(std::slice::from_ref(piece))));
        if start.starts_with("hcat:") {
            return Err(element.fault("a table's partition cannot be a path here; drop it with an `sql` step"));
        }
        Ok(match start.chars().next() {
            Some('/') => self.on_name_node(&path),
            Some(_) if !start.contains(":/") => {
                self.on_name_node(&format!("/user/{}/{path}", self.workflow.user.as_deref().unwrap_or_default()))
            }
            _ => path,
        })
    }

    fn prepare(&mut self, step: &Element) -> Result<Prepare, Fault> {
        self.importer.findings.allow(step, &["path"], &[]);
        let path = self.data_path(step, "path")?;
        match step.name.as_str() {
            "delete" if path.contains(['*', '?', '[', '{']) => {
                Err(step.fault("`delete` does not expand globs here; use an <fs> action"))
            }
            "delete" => Ok(Prepare { delete: Some(path), mkdir: None }),
            "mkdir" => Ok(Prepare { delete: None, mkdir: Some(path) }),
            other => Err(step.fault(format!("<{other}> in <prepare> cannot be carried over"))),
        }
    }

    fn add_retries(&self, spec: &mut TezDagSpec) -> Result<(), Fault> {
        const OOZIES_MOST: u16 = 3;
        let attribute = |name: &str, default: &str| {
            self.scope
                .constant(self.node, self.node.attribute(name).unwrap_or_default())
                .filter(|it| !it.is_empty())
                .unwrap_or(default.into())
        };
        let number = |name: &str, default: &str| {
            let parsed = attribute(name, default).parse::<u16>().ok().filter(|it| *it <= 1000);
            parsed.ok_or_else(|| self.node.fault(format!("`{name}` must be a number up to 1000")))
        };
        let (count, minutes) = (number("retry-max", "0")?, number("retry-interval", "10")?);
        if count > OOZIES_MOST {
            self.importer
                .findings
                .note("Retries are as the workflow says. Oozie makes three at most, unless its site allows more.");
        }
        if count > 0 {
            spec.retries = Some(count.into());
            spec.retry_interval =
                if minutes == 0 { Span::try_from("1s".to_owned()).ok() } else { Some(Span::minutes(minutes)) };
            spec.retry_doubles = attribute("retry-policy", "").eq_ignore_ascii_case("exponential").then_some(true);
        }
        Ok(())
    }
}
