//! The action `spark`.

use regex_lite::Regex;
use tez_api::TezDagSpec;

use super::{
    action::Action,
    launcher::{megabytes, words},
    programs::step,
    xml::Fault,
};
use crate::paths::is_archive;

impl Action<'_, '_> {
    pub fn spark(&mut self) -> Result<TezDagSpec, Fault> {
        self.allow(&["master", "mode", "name", "class", "jar", "spark-opts", "arg"]);
        let mut master = self.scope.inline(self.body.required("master")?);
        let mut mode = self.body.optional("mode")?.map(|mode| self.scope.inline(mode));
        if master.starts_with("yarn") {
            mode = mode.or(master.strip_prefix("yarn-").map(str::to_owned));
            master = self.importer.context.options.spark_master.clone().unwrap_or_else(|| {
                self.importer
                    .findings
                    .warn("Spark runs within its driver's pod, as local[*]. --spark-master names another master.");
                "local[*]".into()
            });
        }
        let mode = mode.filter(|_| !master.starts_with("local"));
        let mut args =
            vec!["--master".to_owned(), master, "--name".into(), self.scope.text(self.body.required("name")?)];
        args.extend(mode.into_iter().flat_map(|mode| ["--deploy-mode".into(), mode]));
        args.extend(
            self.body.optional("class")?.into_iter().flat_map(|class| ["--class".into(), self.scope.text(class)]),
        );
        args.extend(
            self.body
                .optional("spark-opts")?
                .into_iter()
                .flat_map(|options| spark_options(&self.scope.inline(options))),
        );
        // Spark's own launcher would apply these to the driver's JVM, which by now is running.
        for (option, value) in args.iter().zip(args.iter().skip(1)) {
            let setting =
                |flag: &str, name: &str| if option == flag { Some(value.as_str()) } else { value.strip_prefix(name) };
            self.launcher.java_opts.extend(
                setting("--driver-memory", "spark.driver.memory=")
                    .and_then(megabytes)
                    .map(|size| format!("-Xmx{size}m")),
            );
            if let Some(options) = setting("--driver-java-options", "spark.driver.extraJavaOptions=") {
                self.launcher.java_opts.extend(
                    words(options)
                        .map_err(|message| self.body.fault(message))?
                        .into_iter()
                        .filter(|it| it.starts_with('-')),
                );
            }
        }
        let shipped = self.shipped_files(&args);
        let jar = self.scope.inline(self.body.required("jar")?);
        let name = jar.rsplit('/').next().unwrap_or_default().to_owned();
        // A bare name is that of a file in lib/, or of a <file>.
        let is_fetched = jar != name && !jar.starts_with("local:") && !jar.contains(',');
        args.push(if is_fetched { name.clone() } else { jar.clone() });
        args.extend(self.arguments("arg"));
        let mut driver = self.driver("org.apache.spark.deploy.SparkSubmit", args, Some("spark"))?;
        if is_fetched && driver.files.iter().all(|file| file.rsplit(['/', '#']).next() != Some(&name)) {
            driver.files.push(self.located(&jar));
        }
        for file in shipped {
            let name = |file: &str| file.rsplit(['/', '#']).next().map(str::to_owned);
            if driver.files.iter().all(|other| name(other) != name(&file)) {
                driver.files.push(file);
            }
        }
        Ok(step(driver))
    }

    /// What YARN would put into the folder of Spark's driver, where programs open it by its bare name.
    fn shipped_files(&self, args: &[String]) -> Vec<String> {
        let mut files = Vec::new();
        for (option, value) in args.iter().zip(args.iter().skip(1)) {
            let (name, list) = if option == "--conf" {
                value.split_once('=').unwrap_or_default()
            } else {
                (option.as_str(), value.as_str())
            };
            let is_unpacked = match name {
                "--files" | "spark.files" | "spark.yarn.dist.files" => false,
                "--archives" | "spark.archives" | "spark.yarn.dist.archives" => true,
                _ => continue,
            };
            // A relative name is that of a file which the action has already.
            let is_elsewhere =
                |entry: &&str| entry.starts_with('/') || (entry.contains(":/") && !entry.starts_with("local:"));
            for entry in list.split(',').map(str::trim).filter(is_elsewhere) {
                if is_archive(entry.split('#').next().unwrap_or_default()) != is_unpacked {
                    self.importer
                        .findings
                        .differs(self.body, format!("{entry} is not in the driver's folder. Use SparkFiles.get()."));
                } else if entry.starts_with('/') {
                    files.push(format!("file://{entry}"));
                } else {
                    files.push(entry.to_owned());
                }
            }
        }
        files
    }
}

/// As Oozie splits them: all between two options is one value, which loses its quotes if it has just one pair.
fn spark_options(text: &str) -> Vec<String> {
    let (Ok(option), Ok(quoted)) =
        (Regex::new("--[a-zA-Z0-9.]+[-a-zA-Z0-9.]*=?"), Regex::new(r#"^([a-zA-Z0-9.]+=)?"[^"]+"$"#))
    else {
        return Vec::new();
    };
    let mut words = Vec::new();
    let mut options = option.find_iter(text);
    for value in option.split(text).map(str::trim) {
        words.extend(
            (!value.is_empty()).then(|| if quoted.is_match(value) { value.replace('"', "") } else { value.to_owned() }),
        );
        words.extend(options.next().map(|option| option.as_str().trim_end_matches('=').to_owned()));
    }
    words
}
