//! `script`, `sql`, `fs` and `notify`.

use tez_api::{Chgrp, Chmod, FileOperation, Move, Notify, Script, Sql, Webhook, plain};
use tez_proto::{
    DriverConfig, FileStep, FileSteps, NotifyStep, ScriptStep, SqlStep, SubmitRequest, driver_config::Step,
    file_step::Kind,
};

use super::Compiler;
use crate::{check, paths};

impl Compiler<'_> {
    pub(super) fn script(&mut self, script: &Script, run: &mut SubmitRequest) -> DriverConfig {
        let mut args = script.command.as_ref().map(|words| words.as_slice().to_vec()).unwrap_or_default();
        let source = script.source.clone().unwrap_or_default();
        if args.first().is_some_and(|program| !program.is_empty()) != source.is_empty() {
            self.faults.add("spec.script", "set exactly one of `source` and `command`");
        }
        args.extend(self.arguments(&script.args, "spec.script"));
        check::check_environment(&script.env, "spec.script.env", &mut self.faults);
        self.check_size(&script.resources, "spec.script");
        run.files.splice(0..0, paths::files(&script.files, self.base, "spec.script.files", &mut self.faults));
        DriverConfig {
            step: Some(Step::Script(ScriptStep { source, in_own_container: script.image.is_some() })),
            args,
            lib: self.resolve_all(&script.lib, "spec.script.lib"),
            env: plain(&script.env),
            credentials: script.credentials.clone(),
            capture_output: script.capture_output == Some(true),
            ..Default::default()
        }
    }

    pub(super) fn sql(&mut self, sql: &Sql) -> DriverConfig {
        if sql.source.is_some() == sql.file.is_some() {
            self.faults.add("spec.sql", "set exactly one of `source` and `file`");
        }
        let step = SqlStep {
            url: sql.url.clone(),
            source: sql.source.clone().unwrap_or_default(),
            file: sql.file.as_ref().map(|file| self.resolve(file, "spec.sql.file".into())).unwrap_or_default(),
            user: sql.user.clone().unwrap_or_default(),
            variables: plain(&sql.variables),
            settings: plain(&sql.settings),
        };
        DriverConfig {
            step: Some(Step::Sql(step)),
            lib: self.resolve_all(&sql.lib, "spec.sql.lib"),
            credentials: sql.credentials.clone(),
            capture_output: sql.capture_output == Some(true),
            ..Default::default()
        }
    }

    pub(super) fn notify(&mut self, notify: &Notify) -> DriverConfig {
        let mut step = NotifyStep { text: notify.text.clone(), ..Default::default() };
        match (&notify.webhook, &notify.email) {
            (Some(Webhook { url: Some(url), url_from: None }), None) => step.url.clone_from(url),
            (Some(Webhook { url: None, url_from: Some(_) }), None) => {}
            (Some(_), None) => self.faults.add("spec.notify.webhook", "set exactly one of `url` and `urlFrom`"),
            (None, Some(email)) if email.to.is_empty() => self.faults.add("spec.notify.email.to", "needs an address"),
            (None, Some(email)) => {
                step = NotifyStep {
                    to: email.to.clone(),
                    cc: email.cc.clone(),
                    bcc: email.bcc.clone(),
                    subject: email.subject.as_deref().or(notify.text.lines().next()).unwrap_or_default().to_owned(),
                    content_type: email.content_type.clone().unwrap_or("text/plain".into()),
                    attachments: self.resolve_all(&email.attachments, "spec.notify.email.attachments"),
                    ..step
                }
            }
            _ => self.faults.add("spec.notify", "set exactly one of `webhook` and `email`"),
        }
        DriverConfig { step: Some(Step::Notify(step)), ..Default::default() }
    }

    pub(super) fn file_operations(&mut self, operations: &[FileOperation]) -> DriverConfig {
        let mut steps = Vec::new();
        for (i, operation) in operations.iter().enumerate() {
            let field = format!("spec.fs[{i}]");
            let found = self.file_operation(operation, &field);
            if found.len() != 1 {
                self.faults.add(field, "set exactly one of `mkdir`, `touch`, `delete`, `move`, `chmod` and `chgrp`");
            }
            steps.extend(found);
        }
        DriverConfig { step: Some(Step::Files(FileSteps { steps })), ..Default::default() }
    }

    /// A step for each field that is set.
    fn file_operation(&mut self, operation: &FileOperation, field: &str) -> Vec<FileStep> {
        let step = |kind: Kind, path: String, argument: String, depth: i32| FileStep {
            kind: kind.into(),
            path,
            argument,
            depth,
        };
        let depth = |entries: &Option<bool>, recursive: &Option<bool>| {
            if *recursive == Some(true) { i32::MAX } else { i32::from(*entries == Some(true)) }
        };
        let mut steps = Vec::new();
        for (kind, name, path) in [(Kind::Mkdir, "mkdir", &operation.mkdir), (Kind::Touch, "touch", &operation.touch)] {
            if let Some(path) = path {
                steps.push(step(kind, self.resolve(path, format!("{field}.{name}")), String::new(), 0));
            }
        }
        if let Some(path) = &operation.delete {
            steps.push(step(Kind::Delete, self.doomed(path, format!("{field}.delete")), String::new(), 0));
        }
        if let Some(Move { from, to }) = &operation.rename {
            let from = self.doomed(from, format!("{field}.move.from"));
            let mut target = self.resolve(to, format!("{field}.move.to"));
            // That slash says that the target must be a folder.
            if to.ends_with('/') && !target.ends_with('/') {
                target.push('/');
            }
            steps.push(step(Kind::Move, from, target, 0));
        }
        if let Some(Chmod { path, mode, entries, recursive }) = &operation.chmod {
            let mode = self.faults.take(format!("{field}.chmod.mode"), octal(mode)).unwrap_or_default();
            steps.push(step(
                Kind::Chmod,
                self.glob(path, format!("{field}.chmod.path")),
                mode,
                depth(entries, recursive),
            ));
        }
        if let Some(Chgrp { path, group, entries, recursive }) = &operation.chgrp {
            steps.push(step(
                Kind::Chgrp,
                self.glob(path, format!("{field}.chgrp.path")),
                group.clone(),
                depth(entries, recursive),
            ));
        }
        steps
    }

    fn glob(&mut self, path: &str, field: String) -> String {
        self.faults.take(field, self.base.resolve(path)).unwrap_or_default().as_glob()
    }

    /// A glob whose matches will no longer be where they are.
    fn doomed(&mut self, path: &str, field: String) -> String {
        self.faults.take(field, self.base.resolve_glob_for_delete(path, &self.inputs)).unwrap_or_default().as_glob()
    }
}

/// Takes digits, or letters as `ls -l` shows them.
fn octal(mode: &str) -> Result<String, String> {
    if (3..=4).contains(&mode.len()) && u16::from_str_radix(mode, 8).is_ok_and(|bits| bits <= 0o1777) {
        return Ok(mode.to_owned());
    }
    let letters = if mode.len() == 10 { &mode.as_bytes()[1..] } else { mode.as_bytes() };
    if letters.len() != 9 || letters.iter().zip(b"rwxrwxrwx").any(|(given, letter)| given != letter && *given != b'-') {
        return Err(format!("`{mode}` is not a mode such as \"750\" or rwxr-x---"));
    }
    Ok(format!("{:03o}", letters.iter().fold(0, |bits, letter| bits * 2 + u16::from(*letter != b'-'))))
}
