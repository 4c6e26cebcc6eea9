//! The spec of any step that runs in a driver's pod, as what its launcher starts from.

use tez_api::{Driver, Faults, Resources, Setting, TezDagSpec, plain};
use tez_proto::{DriverConfig, SubmitRequest};

use super::Compiler;
use crate::{
    check,
    paths::{self, Base},
    settings::SECRET_FILE,
};

/// Linux takes no longer argument.
const LONGEST_ARGUMENT: usize = 128 << 10;

/// The session's part is left to the caller. The revision makes each run's `oozie.job.id` its own.
pub fn driver(name: &str, revision: i64, spec: &TezDagSpec, base: &Base) -> Result<DriverConfig, Faults> {
    let mut compiler = Compiler::new(spec, base)?;
    let mut run = compiler.common(spec);
    let config = if let Some(driver) = &spec.driver {
        compiler.program(driver, &mut run)
    } else if let Some(script) = &spec.script {
        compiler.script(script, &mut run)
    } else if let Some(sql) = &spec.sql {
        compiler.sql(sql)
    } else if let Some(notify) = &spec.notify {
        compiler.notify(notify)
    } else {
        compiler.file_operations(&spec.fs)
    };
    let job = spec.run.as_ref().map_or(name, |run| &run.id);
    let job = run.config.entry("oozie.job.id".into()).or_insert(format!("{job}-{revision}")).clone();
    run.config.entry("oozie.action.id".into()).or_insert(format!("{job}@{name}"));
    let has_secret = spec.pod_needs().is_some_and(|needs| needs.secret.is_some());
    let secret_file = if has_secret { SECRET_FILE.to_owned() } else { String::new() };
    compiler.faults.or(DriverConfig { run: Some(run), secret_file, ..config })
}

impl Compiler<'_> {
    fn program(&mut self, driver: &Driver, run: &mut SubmitRequest) -> DriverConfig {
        let faults = &mut self.faults;
        if driver.main_class.is_empty() || driver.main_class.contains(|c: char| c.is_whitespace() || "/\0".contains(c))
        {
            faults.add("spec.driver.mainClass", "must be the name of a class, such as com.example.Main");
        }
        check::check_java_opts(&driver.java_opts, "spec.driver.javaOpts", faults);
        check::check_environment(&driver.env, "spec.driver.env", faults);
        check::check_not_owned(driver.config.keys(), "spec.driver.config", faults);
        run.files.splice(0..0, paths::files(&driver.files, self.base, "spec.driver.files", faults));
        run.config.extend(plain(&driver.config));
        self.check_size(&driver.resources, "spec.driver");
        DriverConfig {
            lib: self.resolve_all(&driver.lib, "spec.driver.lib"),
            main_class: driver.main_class.clone(),
            args: self.arguments(&driver.args, "spec.driver"),
            java_opts: driver.java_opts.clone(),
            credentials: driver.credentials.clone(),
            env: plain(&driver.env),
            capture_output: driver.capture_output == Some(true),
            ..Default::default()
        }
    }

    pub(super) fn arguments(&mut self, arguments: &[Setting], field: &str) -> Vec<String> {
        for (i, Setting(text)) in arguments.iter().enumerate() {
            if text.contains('\0') || text.len() >= LONGEST_ARGUMENT {
                self.faults
                    .add(format!("{field}.args[{i}]"), "an argument holds no NUL character, and less than 128 KiB");
            }
        }
        arguments.iter().cloned().map(String::from).collect()
    }

    pub(super) fn check_size(&mut self, resources: &Option<Resources>, field: &str) {
        if let Some(resources) = resources {
            check::check_memory(&resources.memory, 64, &format!("{field}.resources.memory"), &mut self.faults);
        }
    }

    pub(super) fn resolve_all(&mut self, paths: &[String], field: &str) -> Vec<String> {
        paths.iter().enumerate().map(|(i, path)| self.resolve(path, format!("{field}[{i}]"))).collect()
    }

    pub(super) fn resolve(&mut self, path: &str, field: String) -> String {
        self.faults.take(field, self.base.resolve(path)).unwrap_or_default().to_string()
    }
}
