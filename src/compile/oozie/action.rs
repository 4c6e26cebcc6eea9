//! A `java` or `pig` action as a driver.

use std::collections::BTreeSet;

use tez_api::{Driver, Prepare, Reference, Setting, Span, TezDagSpec, TezSessionSpec};

use super::{
    Context, label,
    launcher::{Draft, words},
    properties::Properties,
    scope::Scope,
    xml::{self, Element, Fault},
};
use crate::{paths::is_archive, pipeline::escaped};

const COMMON: [&str; 6] = ["job-tracker", "resource-manager", "name-node", "launcher", "job-xml", "configuration"];

pub struct Actions<'a> {
    context: &'a Context<'a>,
    global: Option<&'a Element>,
    defaults: Option<&'a Element>,
    /// `oozie.wf.application.path`.
    home: Option<String>,
    libraries: Vec<String>,
    user: Option<String>,
    queues: BTreeSet<Option<String>>,
    pub notes: BTreeSet<String>,
}

/// `at` is the element that asks for it, which any fault in it is reported at.
pub fn read_sibling(name: &str, at: &Element, context: &Context) -> Result<Option<Element>, Fault> {
    fn move_to(element: &mut Element, line: usize) {
        element.line = line;
        for child in element.children.iter_mut() {
            move_to(child, line);
        }
    }
    let bytes = (context.sibling)(name).map_err(|message| at.fault(format!("{name}: {message}")))?;
    let parsed = bytes.map(|bytes| xml::parse(&bytes)).transpose();
    let mut root = parsed.map_err(|fault| at.fault(format!("{name}:{}: {}", fault.line, fault.message)))?;
    if let Some(root) = &mut root {
        move_to(root, at.line);
    }
    Ok(root)
}

impl<'a> Actions<'a> {
    pub fn new(
        root: &'a Element,
        defaults: Option<&'a Element>,
        context: &'a Context,
        properties: &Properties,
    ) -> Result<Self, Fault> {
        let property = |name: &str| properties.value(name).map_err(|message| root.fault(message));
        let folder = |path: String| match path.rsplit_once('/') {
            Some((folder, name)) if name.ends_with(".xml") => folder.to_owned(),
            _ => path.clone(),
        };
        let libraries = property("oozie.libpath")?.unwrap_or_default();
        let mut notes = BTreeSet::new();
        if property("oozie.use.system.libpath")?.is_some_and(|value| value == "true") {
            notes.insert("There is no share library. Put the jars that the actions took from it into lib/.".to_owned());
        }
        Ok(Self {
            global: root.optional("global")?.map(|global| global.allow(&[], &COMMON)).transpose()?,
            home: property("oozie.wf.application.path")?.map(folder),
            libraries: libraries.split(',').map(str::trim).filter(|path| !path.is_empty()).map(escaped).collect(),
            user: property("user.name")?,
            queues: BTreeSet::new(),
            notes,
            defaults,
            context,
        })
    }

    /// One for each queue.
    pub fn sessions(&self, prefix: &str) -> Vec<(String, TezSessionSpec)> {
        let session = |queue: &Option<String>| TezSessionSpec {
            working_directory: Some(self.home.clone().unwrap_or(self.context.folder.clone())),
            hadoop_user: self.user.clone(),
            queue: queue.clone(),
            // Drivers need no master.
            idle_timeout: Span::try_from("1s".to_owned()).ok(),
            ..Default::default()
        };
        self.queues.iter().map(|queue| (session_name(prefix, queue.as_deref()), session(queue))).collect()
    }

    pub fn spec_of(&mut self, action: &Element, scope: &mut Scope) -> Result<TezDagSpec, Fault> {
        action.allow(&["name", "retry-max", "retry-interval", "retry-policy"], &["java", "pig", "ok", "error"])?;
        let (body, own): (_, &[&str]) = match (action.optional("java")?, action.optional("pig")?) {
            (Some(java), None) => (java, &["main-class", "java-opts", "java-opt", "arg", "capture-output"]),
            (None, Some(pig)) => (pig, &["script", "param", "argument"]),
            _ => return Err(action.fault("an action needs one <java> or <pig>")),
        };
        body.allow(&[], &[&COMMON[..], &["prepare", "file", "archive"], own].concat())?;
        let mut draft = Draft::default();
        for defaults in self.defaults.iter() {
            draft.configure(defaults, scope)?;
        }
        for part in self.global.into_iter().chain([body]) {
            self.settings(part, &mut draft, scope)?;
        }
        let Draft { mut driver, queue, java_opts } = draft;
        driver.java_opts = java_opts.into_values().flatten().collect();
        if body.name == "java" {
            java(body, &mut driver, scope)?
        } else {
            self.pig(body, &mut driver, scope)?
        }
        for element in body.all("file").chain(body.all("archive")) {
            self.files(element, &mut driver, scope)?;
        }
        driver.lib = [self.located("lib")].into_iter().chain(self.libraries.clone()).collect();
        let job = scope.job_id_parameter();
        let id = format!("{job}@{}", escaped(action.attribute("name")?));
        driver.config.extend([("oozie.action.id".into(), Setting(id)), ("oozie.job.id".into(), Setting(job))]);
        let session = match (&self.context.session, &queue) {
            (Some(name), Some(queue)) => {
                self.notes.insert(format!(
                    "The workflow names the queue {queue}. Set that as spec.queue of the session {name}."
                ));
                name.clone()
            }
            (Some(name), None) => name.clone(),
            (None, _) => session_name(&scope.flow.prefix, queue.as_deref()),
        };
        self.queues.extend(self.context.session.is_none().then_some(queue));
        let (retries, retry_interval) = retries(action, scope)?.unzip();
        Ok(TezDagSpec {
            session_ref: Some(Reference { name: session }),
            prepare: body.optional("prepare")?.map(|steps| prepare(steps, scope)).transpose()?.unwrap_or_default(),
            driver: Some(Box::new(driver)),
            // As in Oozie, only a kill node fails the workflow.
            allow_failure: Some(true),
            retries,
            retry_interval,
            ..Default::default()
        })
    }

    /// Of <global> or of an action. Later ones win.
    fn settings(&mut self, part: &Element, draft: &mut Draft, scope: &mut Scope) -> Result<(), Fault> {
        if part.optional("job-tracker")?.or(part.optional("resource-manager")?).is_some() {
            self.notes.insert("The operator takes the place of the job tracker or resource manager.".into());
        }
        for file in part.all("job-xml") {
            let name = scope.constant(file, &file.text)?;
            let name = self.home.as_ref().and_then(|home| name.strip_prefix(home)?.strip_prefix('/')).unwrap_or(&name);
            let settings = read_sibling(name, file, self.context)?;
            draft.configure(
                &settings
                    .ok_or_else(|| file.fault(format!("`{name}` must lie beside the workflow, to be read now")))?,
                scope,
            )?;
        }
        if let Some(settings) = part.optional("configuration")? {
            draft.configure(settings, scope)?;
        }
        for setting in part.optional("launcher")?.iter().flat_map(|launcher| &launcher.children) {
            draft.launcher(&setting.name, setting, scope)?;
        }
        if let Some(name_node) = part.optional("name-node")? {
            draft.driver.config.insert("fs.defaultFS".into(), Setting(scope.text(name_node)?));
        }
        Ok(())
    }

    fn pig(&mut self, body: &Element, driver: &mut Driver, scope: &mut Scope) -> Result<(), Fault> {
        self.notes.insert("Pig's own jars must be in lib/. Its scripts run on Tez.".into());
        let script = body.required("script")?;
        let script = scope.constant(script, &script.text)?;
        let name = script.rsplit(['/', '#']).next().unwrap_or_default();
        let mut args = vec!["-file".to_owned(), escaped(name)];
        for parameter in body.all("param") {
            args.extend(["-param".to_owned(), scope.argument(parameter)?]);
        }
        for argument in body.all("argument") {
            let text = scope.argument(argument)?;
            if args.last().is_some_and(|flag| flag == "-x" || flag == "-exectype")
                && !["tez", "local", "tez_local"].contains(&text.as_str())
            {
                return Err(argument.fault("Pig can run only on Tez here"));
            }
            args.push(text);
        }
        if !args.iter().any(|flag| flag == "-x" || flag == "-exectype") {
            args.splice(0..0, ["-x".to_owned(), "tez".to_owned()]);
        }
        driver.main_class = "org.apache.pig.Main".into();
        driver.args = args.into_iter().map(Setting).collect();
        driver.files.push(self.located(&escaped(&script)));
        Ok(())
    }

    fn files(&self, element: &Element, driver: &mut Driver, scope: &mut Scope) -> Result<(), Fault> {
        for entry in
            scope.fill(&element.text, true).map_err(|message| element.fault(message))?.split(',').map(str::trim)
        {
            if is_archive(entry.split('#').next().unwrap_or_default()) != (element.name == "archive") {
                return Err(element.fault(format!(
                    "`{entry}`: a file is unpacked if, and only if, it is a .zip, .tar, .tar.gz or .tgz"
                )));
            }
            let entry = self.located(entry);
            driver.files.extend((!driver.files.contains(&entry)).then_some(entry));
        }
        Ok(())
    }

    /// Somebody else's session has a working directory of its own.
    fn located(&self, path: &str) -> String {
        let is_relative = !path.starts_with(['/', '$']) && !path.contains(":/");
        let home = if is_relative && self.context.session.is_some() { self.home.as_ref() } else { None };
        home.map_or_else(|| path.to_owned(), |home| format!("{}/{path}", escaped(home)))
    }
}

fn java(body: &Element, driver: &mut Driver, scope: &mut Scope) -> Result<(), Fault> {
    driver.main_class = scope.text(body.required("main-class")?)?;
    for options in body.all("java-opts").chain(body.all("java-opt")) {
        driver.java_opts.extend(words(options, scope)?);
    }
    driver.args = body.all("arg").map(|argument| scope.argument(argument).map(Setting)).collect::<Result<_, _>>()?;
    driver.capture_output = body.optional("capture-output")?.map(|_| true);
    Ok(())
}

fn prepare(steps: &Element, scope: &mut Scope) -> Result<Vec<Prepare>, Fault> {
    let step = |step: &Element| {
        let path =
            scope.fill(step.allow(&["path"], &[])?.attribute("path")?, false).map_err(|message| step.fault(message))?;
        if step.name == "delete" && path.contains(['*', '?', '[', '{']) {
            return Err(step.fault("`delete` does not expand globs; name each path"));
        }
        Ok(if step.name == "delete" {
            Prepare { delete: Some(path), mkdir: None }
        } else {
            Prepare { delete: None, mkdir: Some(path) }
        })
    };
    steps.allow(&[], &["delete", "mkdir"])?.children.iter().map(step).collect()
}

fn retries(action: &Element, scope: &Scope) -> Result<Option<(u32, Span)>, Fault> {
    let attribute = |name: &str, default: &str| scope.constant(action, action.attribute(name).unwrap_or(default));
    let number = |name: &str, default: &str| {
        attribute(name, default)?
            .parse::<u16>()
            .ok()
            .filter(|it| *it <= 1000)
            .ok_or_else(|| action.fault(format!("`{name}` must be a number up to 1000")))
    };
    if !attribute("retry-policy", "periodic")?.eq_ignore_ascii_case("periodic") {
        return Err(action.fault("only the periodic retry policy can be carried over"));
    }
    let (count, minutes) = (number("retry-max", "0")?, number("retry-interval", "10")?);
    let interval = if minutes == 0 {
        Span::try_from("1s".to_owned()).map_err(|message| action.fault(message))?
    } else {
        Span::minutes(minutes)
    };
    Ok((count > 0).then_some((count.into(), interval)))
}

fn session_name(prefix: &str, queue: Option<&str>) -> String {
    let name = queue.map_or_else(|| prefix.to_owned(), |queue| format!("{prefix}-{}", label(queue)));
    name[..name.len().min(63)].trim_end_matches('-').to_owned()
}
