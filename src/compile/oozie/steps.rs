//! The actions `shell`, `ssh`, `email` and `fs`.

use tez_api::{Chgrp, Chmod, Email, FileOperation, Move, Notify, Script, Setting, TezDagSpec, Words};

use super::{
    action::Action,
    locate::split_store,
    workflow::pass,
    xml::{Element, Fault},
};

const OPERATIONS: [&str; 7] = ["delete", "mkdir", "move", "chmod", "touchz", "chgrp", "setrep"];

impl Action<'_, '_> {
    pub fn shell(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&["exec", "argument", "env-var", "capture-output"]);
        let program = self.body.required("exec")?;
        let program = self.scope.constant(program, &program.text).unwrap_or("true".into());
        let mut env = self.launcher.env.clone();
        for variable in self.body.all("env-var") {
            env.extend([self.assignment(variable, "")?]);
        }
        self.importer
            .findings
            .note("A shell action has the programs of the session's image, with `hadoop fs` and `hdfs dfs`.");
        let script = Script {
            // Oozie drops the program's folder, and looks for it among the action's files and then on the PATH.
            command: Some(Words::One(program.rsplit(['/', '#']).next().unwrap_or_default().to_owned())),
            args: self.arguments("argument").into_iter().map(Setting).collect(),
            files: self.files()?,
            lib: self.libraries(None),
            credentials: self.credentials()?,
            capture_output: self.body.optional("capture-output")?.map(|_| true),
            resources: self.launcher.resources().map_err(|message| self.body.fault(message))?,
            env,
            ..Default::default()
        };
        Ok(TezDagSpec { script: Some(Box::new(script)), config: self.jobs_on_the_cluster(), ..Default::default() })
    }

    /// The other machine's shell reads the whole command, so all of it must be known now.
    pub fn ssh(&mut self) -> Result<TezDagSpec, Fault> {
        self.importer.findings.allow(self.body, &[], &["host", "command", "args", "arg", "capture-output"]);
        let text = |element: &Element| self.scope.constant(element, &element.text).unwrap_or_default();
        let mut words = ["ssh", "-o", "BatchMode=yes", "--"].map(str::to_owned).to_vec();
        words.extend(
            [self.body.required("host")?, self.body.required("command")?]
                .into_iter()
                .chain(self.body.all("args"))
                .map(text),
        );
        words.extend(self.body.all("arg").map(|argument| format!("'{}'", text(argument).replace('\'', "'\\''"))));
        self.importer
            .findings
            .note("An ssh action needs ssh in the session's image, and its key and known hosts in a volume.");
        let capture_output = self.body.optional("capture-output")?.map(|_| true);
        let script = Script { command: Some(Words::Several(words)), capture_output, ..Default::default() };
        Ok(TezDagSpec { script: Some(Box::new(script)), ..Default::default() })
    }

    pub fn email(&mut self) -> Result<TezDagSpec, Fault> {
        self.importer.findings.allow(
            self.body,
            &[],
            &["to", "cc", "bcc", "subject", "body", "content_type", "attachment"],
        );
        self.importer.findings.note("For mail, copy oozie.email.* from oozie-site.xml into the session's `config`.");
        let mut given = |name: &str| {
            Vec::from_iter(self.body.all(name).filter(|it| !it.text.is_empty()).map(|it| self.scope.text(it)))
        };
        let mut email = Email {
            to: given("to"),
            cc: given("cc"),
            bcc: given("bcc"),
            content_type: given("content_type").pop(),
            ..Default::default()
        };
        email.subject = Some(self.scope.text(self.body.required("subject")?));
        if let Some(list) = self.body.optional("attachment")? {
            email.attachments = self.scope.inline(list).split(',').map(|path| path.trim().to_owned()).collect();
        }
        let notify = Notify { text: self.scope.text(self.body.required("body")?), email: Some(email), webhook: None };
        Ok(TezDagSpec { notify: Some(Box::new(notify)), ..Default::default() })
    }

    pub fn file_operations(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&OPERATIONS);
        let mut fs = Vec::new();
        for element in self.body.children.iter().filter(|child| OPERATIONS.contains(&child.name.as_str())) {
            let operation = self.file_operation(element);
            fs.extend(self.importer.findings.take(operation).flatten());
        }
        Ok(if fs.is_empty() { pass() } else { TezDagSpec { fs, ..Default::default() } })
    }

    fn file_operation(&mut self, element: &Element) -> Result<Option<FileOperation>, Fault> {
        let attributes =
            ["path", "source", "target", "permissions", "group", "dir-files", "skip-trash", "replication-factor"];
        self.importer.findings.allow(element, &attributes, &["recursive"]);
        let flag = |name: &str| element.attribute(name).ok().and_then(|text| self.scope.constant(element, text));
        let constant = |name: &str| Ok(self.scope.constant(element, element.attribute(name)?).unwrap_or("700".into()));
        let entries = Some(true).filter(|_| flag("dir-files").is_none_or(|flag| flag.eq_ignore_ascii_case("true")));
        let recursive = entries.and(element.optional("recursive")?.map(|_| true));
        let mut operation = FileOperation::default();
        match element.name.as_str() {
            "delete" if flag("skip-trash").as_deref() == Some("false") => {
                return Err(element.fault("nothing is moved to the trash here; remove `skip-trash`, or use <move>"));
            }
            "delete" => operation.delete = Some(self.data_path(element, "path")?),
            "mkdir" => operation.mkdir = Some(self.data_path(element, "path")?),
            "touchz" => operation.touch = Some(self.data_path(element, "path")?),
            "move" => operation.rename = Some(self.rename(element)?),
            "chmod" => {
                operation.chmod = Some(Chmod {
                    mode: constant("permissions")?,
                    path: self.data_path(element, "path")?,
                    entries,
                    recursive,
                })
            }
            "chgrp" => {
                operation.chgrp = Some(Chgrp {
                    group: constant("group")?,
                    path: self.data_path(element, "path")?,
                    entries,
                    recursive,
                })
            }
            _ => {
                self.importer.findings.note(format!(
                    "{}:{}: <setrep> is left out. A script can run `hadoop fs -setrep`.",
                    element.file, element.line
                ));
                return Ok(None);
            }
        }
        Ok(Some(operation))
    }

    /// A target with no file system of its own is on the source's.
    fn rename(&mut self, element: &Element) -> Result<Move, Fault> {
        let [source, target] = [element.attribute("source")?, element.attribute("target")?]
            .map(|text| self.scope.fill(element, text, &|_| true));
        let (store, from) = (split_store(&source).0, self.data_path(element, "source")?);
        let to = if target.starts_with('/') && !store.is_empty() {
            format!("{store}{}", self.scope.fill(element, element.attribute("target")?, &|_| false))
        } else {
            self.data_path(element, "target")?
        };
        // To Oozie, a slash at the end does not ask for a folder.
        let to = to
            .strip_suffix('/')
            .filter(|rest| !rest.is_empty() && !rest.ends_with('/'))
            .map_or(to.clone(), str::to_owned);
        Ok(Move { from, to })
    }
}
