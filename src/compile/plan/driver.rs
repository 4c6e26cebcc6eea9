//! A driver's spec as what its launcher starts from.

use tez_api::{Faults, TezDagSpec, plain};
use tez_proto::DriverConfig;

use super::Compiler;
use crate::{
    check,
    paths::{self, Base},
};

/// Linux takes no longer argument.
const LONGEST_ARGUMENT: usize = 128 << 10;

/// The session's part is left to the caller. The revision makes each run's `oozie.job.id` its own.
pub fn driver(name: &str, revision: i64, spec: &TezDagSpec, base: &Base) -> Result<DriverConfig, Faults> {
    let mut compiler = Compiler::new(spec, base)?;
    let (driver, mut run) = (spec.driver.clone().unwrap_or_default(), compiler.common(spec));
    let faults = &mut compiler.faults;
    if driver.main_class.is_empty() || driver.main_class.contains(|c: char| c.is_whitespace() || "/\0".contains(c)) {
        faults.add("spec.driver.mainClass", "must be the name of a class, such as com.example.Main");
    }
    for (i, _) in driver.args.iter().enumerate().filter(|(_, it)| it.0.contains('\0') || it.0.len() >= LONGEST_ARGUMENT)
    {
        faults.add(format!("spec.driver.args[{i}]"), "an argument holds no NUL character, and less than 128 KiB");
    }
    check::check_java_opts(&driver.java_opts, "spec.driver.javaOpts", faults);
    check::check_environment(&driver.env, "spec.driver.env", faults);
    check::check_not_owned(driver.config.keys(), "spec.driver.config", faults);
    if let Some(resources) = &driver.resources {
        check::check_memory(&resources.memory, 64, "spec.driver.resources.memory", faults);
    }
    run.files.splice(0..0, paths::files(&driver.files, base, "spec.driver.files", faults));
    run.config.extend(plain(&driver.config));
    let job = spec.run.as_ref().map_or(name, |run| &run.id);
    let job = run.config.entry("oozie.job.id".into()).or_insert(format!("{job}-{revision}")).clone();
    run.config.entry("oozie.action.id".into()).or_insert(format!("{job}@{name}"));
    let lib = driver
        .lib
        .iter()
        .enumerate()
        .filter_map(|(i, path)| faults.take(format!("spec.driver.lib[{i}]"), base.resolve(path)));
    let config = DriverConfig {
        lib: lib.map(|folder| folder.to_string()).collect(),
        run: Some(run),
        main_class: driver.main_class,
        args: driver.args.into_iter().map(String::from).collect(),
        java_opts: driver.java_opts,
        credentials: driver.credentials,
        env: plain(&driver.env),
        capture_output: driver.capture_output == Some(true),
        ..Default::default()
    };
    compiler.faults.or(config)
}
