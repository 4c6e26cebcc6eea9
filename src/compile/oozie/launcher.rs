//! An action's settings, of which those for Oozie's launcher become fields of the driver.

use std::collections::BTreeMap;

use tez_api::{Driver, Quantity, Setting};

use super::{
    scope::Scope,
    xml::{Element, Fault},
};

const QUEUES: [&str; 3] = ["mapred.job.queue.name", "mapreduce.job.queuename", "tez.queue.name"];

/// One action, as far as it has been read.
#[derive(Default)]
pub struct Draft {
    pub driver: Driver,
    pub queue: Option<String>,
    /// By the setting that they came from, so that an action's replace the global ones.
    pub java_opts: BTreeMap<String, Vec<String>>,
}

impl Draft {
    pub fn configure(&mut self, settings: &Element, scope: &mut Scope) -> Result<(), Fault> {
        for (name, value) in settings.properties()? {
            let (value, key) =
                (value.ok_or_else(|| name.fault("<property> needs a <value>"))?, scope.constant(name, &name.text)?);
            match key.strip_prefix("oozie.launcher.") {
                Some(setting) => self.launcher(setting, value, scope)?,
                None if key.starts_with("oozie.action.sharelib.") => {
                    return Err(name.fault("there is no share library; put its jars into lib/"));
                }
                None => {
                    if QUEUES.contains(&key.as_str()) {
                        self.launcher("queue", value, scope)?;
                    }
                    self.driver.config.insert(key, Setting(scope.text(value)?));
                }
            }
        }
        Ok(())
    }

    /// By its name in <launcher>, or by what follows `oozie.launcher.`.
    pub fn launcher(&mut self, setting: &str, value: &Element, scope: &mut Scope) -> Result<(), Fault> {
        let quantity = |unit: &str| {
            let text = scope.constant(value, &value.text)? + unit;
            Quantity::try_from(serde_json::Value::from(text)).map(Some).map_err(|message| value.fault(message))
        };
        match setting {
            "java-opts"
            | "javaopts"
            | "mapred.child.java.opts"
            | "mapreduce.map.java.opts"
            | "yarn.app.mapreduce.am.command-opts" => {
                self.java_opts.insert(setting.to_owned(), words(value, scope)?);
            }
            "env" | "mapred.child.env" | "mapreduce.map.env" | "yarn.app.mapreduce.am.env" => {
                self.environment(value, setting == "env", scope)?
            }
            "memory.mb"
            | "mapred.job.map.memory.mb"
            | "mapreduce.map.memory.mb"
            | "yarn.app.mapreduce.am.resource.mb" => {
                self.driver.resources.get_or_insert_default().memory = quantity("Mi")?;
            }
            "vcores" | "mapreduce.map.cpu.vcores" => self.driver.resources.get_or_insert_default().cpu = quantity("")?,
            _ if setting == "queue" || QUEUES.contains(&setting) => {
                let queue = scope.constant(value, &value.text)?.trim_start_matches("root.").to_owned();
                self.queue = Some(queue).filter(|queue| queue != "default");
            }
            // A driver's own jars come first in any case.
            _ if setting.ends_with("user.classpath.first") && value.text == "true" => {}
            _ => return Err(value.fault(format!("the launcher's setting `{setting}` cannot be carried over"))),
        }
        Ok(())
    }

    /// MapReduce puts commas between variables, and Oozie's own launcher colons.
    fn environment(&mut self, list: &Element, has_colons: bool, scope: &mut Scope) -> Result<(), Fault> {
        let text = scope.fill(&list.text, true).map_err(|message| list.fault(message))?;
        for entry in text.split(if has_colons { ':' } else { ',' }).map(str::trim).filter(|entry| !entry.is_empty()) {
            let (name, value) =
                entry.split_once('=').ok_or_else(|| list.fault(format!("`{entry}` is not NAME=VALUE")))?;
            self.driver.env.insert(name.to_owned(), Setting(without_variables(value, list)?.to_owned()));
        }
        Ok(())
    }
}

/// On YARN a shell takes JVM options apart.
pub fn words(options: &Element, scope: &mut Scope) -> Result<Vec<String>, Fault> {
    let text = scope.fill(&options.text, true).map_err(|message| options.fault(message))?;
    shlex::split(without_variables(&text, options)?).ok_or_else(|| options.fault("a quote is not closed"))
}

fn without_variables<'a>(text: &'a str, at: &Element) -> Result<&'a str, Fault> {
    let is_plain = !text.replace("$(wf-", "").contains(['$', '`']);
    is_plain
        .then_some(text)
        .ok_or_else(|| at.fault(format!("`{text}` would be expanded by YARN's shell, and here is not")))
}
