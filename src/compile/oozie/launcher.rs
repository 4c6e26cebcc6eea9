//! The settings for Oozie's launcher and for queues, which become fields of a step.

use tez_api::{Quantity, Resources, Setting, Settings};

use super::{findings::Findings, names::label};

pub const QUEUES: [&str; 3] = ["mapred.job.queue.name", "mapreduce.job.queuename", "tez.queue.name"];
/// Options with which no Java after 8 starts, or which it ignores.
const OLD_OPTIONS: [&str; 7] =
    ["PermSize=", "ConcMarkSweep", "CMS", "ParNewGC", "PrintGCDateStamps", "PrintGCTimeStamps", "GCLogFile"];

#[derive(Default)]
pub struct Launcher {
    pub java_opts: Vec<String>,
    pub env: Settings,
    pub memory_mb: Option<u64>,
    cores: Option<String>,
    pub queue: Option<String>,
    pub share_libs: Vec<String>,
    /// Those of its settings that concern file systems.
    pub config: Settings,
}

impl Launcher {
    /// By its name in <launcher>, or by what follows `oozie.launcher.`. The value has its properties filled in.
    pub fn set(&mut self, setting: &str, value: &str, findings: &Findings) -> Result<(), String> {
        match setting {
            "java-opts"
            | "javaopts"
            | "mapred.child.java.opts"
            | "mapreduce.map.java.opts"
            | "yarn.app.mapreduce.am.command-opts" => {
                self.java_opts.extend(words(value)?);
            }
            "env" | "mapred.child.env" | "mapreduce.map.env" | "yarn.app.mapreduce.am.env" => {
                self.add_variables(value, setting == "env")?
            }
            "memory.mb"
            | "mapred.job.map.memory.mb"
            | "mapreduce.map.memory.mb"
            | "yarn.app.mapreduce.am.resource.mb" => {
                self.memory_mb = self
                    .memory_mb
                    .max(Some(value.parse().map_err(|_| format!("`{value}` is not a number of megabytes"))?));
            }
            "vcores" | "mapreduce.map.cpu.vcores" => self.cores = Some(value.to_owned()),
            _ if setting == "queue" || QUEUES.contains(&setting) => self.set_queue(value, findings),
            "sharelib" => self.share_libs = value.split(',').map(|name| name.trim().to_owned()).collect(),
            "action.main.class" => return Err("a launcher's own main class needs Oozie itself".into()),
            _ if ["fs.", "dfs.", "hadoop.", "mapreduce.job.hdfs-servers"]
                .iter()
                .any(|start| setting.starts_with(start)) =>
            {
                self.config.insert(setting.to_owned(), Setting(value.to_owned()));
            }
            _ => findings
                .note(format!("The launcher's setting {setting} is left out, since a pod takes the launcher's place.")),
        }
        Ok(())
    }

    pub fn set_queue(&mut self, written: &str, findings: &Findings) {
        let name = written.trim_start_matches("root.");
        self.queue = (!["default", ""].contains(&name)).then(|| label(name));
        if let Some(queue) = self.queue.as_ref().filter(|queue| *queue != name) {
            findings.note(format!("The queue {written} is the TezQueue {queue}."));
        }
    }

    /// MapReduce puts commas between variables, and Oozie's own launcher colons.
    fn add_variables(&mut self, list: &str, has_colons: bool) -> Result<(), String> {
        for entry in list.split(if has_colons { ':' } else { ',' }).map(str::trim).filter(|entry| !entry.is_empty()) {
            let (name, value) = entry.split_once('=').ok_or_else(|| format!("`{entry}` is not NAME=VALUE"))?;
            self.env.insert(name.to_owned(), Setting(without_variables(value)?.to_owned()));
        }
        Ok(())
    }

    pub fn drop_old_options(&mut self, findings: &Findings) {
        self.java_opts.retain(|option| {
            let is_old = option.starts_with("-XX:") && OLD_OPTIONS.iter().any(|old| option.contains(old));
            if is_old {
                findings.note(format!("The JVM option {option} is left out, since Java no longer has it."));
            }
            !is_old
        });
    }

    /// A quarter of a driver's memory is for what is not heap.
    pub fn resources(&self) -> Result<Option<Resources>, String> {
        const DEFAULT_MB: u64 = 1024;
        let heap_mb = self.java_opts.iter().rev().find_map(|option| megabytes(option.strip_prefix("-Xmx")?));
        let needed = heap_mb
            .map(|heap| heap.saturating_add(heap / 3))
            .filter(|needed| *needed > self.memory_mb.unwrap_or(DEFAULT_MB));
        let quantity = |text: String| Quantity::try_from(serde_json::Value::from(text));
        // YARN rounds a smaller request up to this.
        let memory = needed.or(self.memory_mb).map(|memory| memory.max(DEFAULT_MB));
        let memory = memory.map(|memory| quantity(format!("{memory}Mi"))).transpose()?;
        let resources = Resources { memory, cpu: self.cores.clone().map(quantity).transpose()? };
        Ok(Some(resources).filter(|resources| *resources != Resources::default()))
    }
}

/// A size as the JVM takes it, such as `512m`.
pub fn megabytes(size: &str) -> Option<u64> {
    let (number, unit) = size.split_at(size.find(|c: char| !c.is_ascii_digit()).unwrap_or(size.len()));
    let power = ["", "k", "m", "g", "t"].iter().position(|known| unit.eq_ignore_ascii_case(known))?;
    Some(number.parse::<u64>().ok()?.checked_mul(1 << (10 * power))? >> 20)
}

/// On YARN a shell takes JVM options apart.
pub fn words(options: &str) -> Result<Vec<String>, String> {
    shlex::split(without_variables(options)?).ok_or("a quote is not closed".into())
}

fn without_variables(text: &str) -> Result<&str, String> {
    let is_plain = !text.replace("$(wf-", "").contains(['$', '`']);
    is_plain.then_some(text).ok_or_else(|| format!("`{text}` would be expanded by YARN's shell, and here is not"))
}
