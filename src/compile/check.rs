//! What is wrong with a session's spec, and with the kinds of field that DAGs have too.

use tez_api::{Faults, Quantity, Settings, TezSessionSpec};

use crate::{
    paths::{self, Base},
    pods,
    settings::{AUTHENTICATION, OWNED, SHUFFLE_TLS},
};

const LARGEST_MEMORY_MB: i32 = 1 << 20;

/// For a `TezSession` of its own.
pub fn checked(spec: &TezSessionSpec) -> Result<(), Faults> {
    let mut faults = Faults::default();
    check_session(spec, "spec", &mut faults);
    faults.or(())
}

pub fn check_session(spec: &TezSessionSpec, field: &str, faults: &mut Faults) {
    let base = faults.take(format!("{field}.workingDirectory"), Base::new(spec.working_directory.as_deref()));
    let base = base.unwrap_or_else(Base::unknown);
    paths::files(&spec.files, &base, &format!("{field}.files"), faults);
    if let Some(recovery) = &spec.recovery {
        faults.take(format!("{field}.recovery.directory"), base.resolve(&recovery.directory));
    }
    if let Some(directory) = &spec.log_directory {
        faults.take(format!("{field}.logDirectory"), base.resolve(directory));
    }
    if let Some(jar) = &spec.standby_hive_jar {
        faults.take(format!("{field}.standbyHiveJar"), base.resolve(jar));
    }
    check_not_owned(spec.config.keys(), &format!("{field}.config"), faults);
    check_not_owned(spec.secret_config.keys(), &format!("{field}.secretConfig"), faults);
    check_environment(&spec.env, &format!("{field}.env"), faults);
    check_java_opts(&spec.master.java_opts, &format!("{field}.master.javaOpts"), faults);
    check_memory(&spec.master.resources.memory, 256, &format!("{field}.master.resources.memory"), faults);
    check_memory(&spec.workers.resources.memory, 64, &format!("{field}.workers.resources.memory"), faults);
    if spec.workers.min() > spec.workers.max() {
        faults.add(format!("{field}.workers.min"), format!("is above workers.max ({})", spec.workers.max()));
    }
    if spec.workers.scratch.storage_class_name.is_some() && spec.workers.scratch.size.is_none() {
        faults.add(format!("{field}.workers.scratch.size"), "is required with storageClassName");
    }
    if spec
        .hadoop_user
        .as_ref()
        .is_some_and(|user| user.is_empty() || user.contains(|c: char| c.is_whitespace() || "/@".contains(c)))
    {
        faults.add(format!("{field}.hadoopUser"), "must be a short user name; a principal goes in `kerberos`");
    }
    pods::check(spec, field, faults);
    pods::check_kerberos(spec, field, faults);
}

pub fn check_not_owned<'a>(keys: impl Iterator<Item = &'a String>, field: &str, faults: &mut Faults) {
    for key in keys.filter(|key| OWNED.iter().any(|(owned, _)| *owned == key.trim())) {
        let remedy = match key.trim() {
            AUTHENTICATION => "; use the session's `kerberos`",
            SHUFFLE_TLS => "; use the session's `workers.encryptShuffle`",
            _ => "",
        };
        faults.add(format!("{field}.{key}"), format!("the operator owns this setting{remedy}"));
    }
}

pub fn check_memory(memory: &Option<Quantity>, least_mb: i32, field: &str, faults: &mut Faults) {
    if let Some(memory) = memory.as_ref().filter(|memory| !(least_mb..=LARGEST_MEMORY_MB).contains(&memory.mebibytes()))
    {
        faults.add(field, format!("`{memory}` is not between {least_mb}Mi and 1Ti; mind the unit, as in 512Mi or 2Gi"));
    }
}

pub fn check_environment(environment: &Settings, field: &str, faults: &mut Faults) {
    const OURS: [&str; 5] = ["CLASSPATH", "LOCAL_DIRS", "NM_HOST", "PWD", "USER"];
    for (name, value) in environment {
        let field = format!("{field}.{name}");
        if !name.starts_with(|c: char| !c.is_ascii_digit())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            faults.add(field, "a variable's name is letters, digits and underscores");
        } else if OURS.contains(&name.as_str()) || name.starts_with("TEZ_OPERATOR_") {
            faults.add(field, "the operator owns this variable");
        } else if value.0.contains('\0') {
            faults.add(field, "a variable cannot hold a NUL character");
        }
    }
}

pub fn check_java_opts(options: &[String], field: &str, faults: &mut Faults) {
    for (i, option) in options.iter().enumerate() {
        let joined = option.starts_with("-X") && option.contains(" -");
        if !option.starts_with('-') || option.contains('\0') || joined {
            faults.add(format!("{field}[{i}]"), "must be one JVM option, such as -Xss2m; give each its own entry");
        }
    }
}
