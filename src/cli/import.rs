//! `kubectl tez import oozie`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use tez_compile::oozie::{self, Fault};

use super::{files, say};

const FILE_LIMIT: u64 = 1 << 20;

#[derive(clap::Subcommand)]
pub enum Import {
    /// Print the manifests for an Oozie workflow
    Oozie {
        /// The workflow.xml. Its config-default.xml and job-xml files are read from beside it
        workflow: PathBuf,
        /// The job.properties
        #[arg(long, value_name = "FILE")]
        properties: Option<PathBuf>,
        /// Run the steps with this TezSession, instead of printing a new one
        #[arg(long, value_name = "NAME")]
        session: Option<String>,
    },
}

impl Import {
    pub fn print(self) -> Result<()> {
        let Self::Oozie { workflow, properties, session } = self;
        let read =
            |path: &Path| files::read(path, FILE_LIMIT).with_context(|| format!("cannot read {}", path.display()));
        let at = |file: &Path, fault: &Fault| format!("{}:{}: {}", file.display(), fault.line, fault.message);
        let of_file = |file: &PathBuf| oozie::read_properties(&read(file)?).map_err(|fault| anyhow!(at(file, &fault)));
        let mut properties = properties.as_ref().map(of_file).transpose()?.unwrap_or_default();
        // As Oozie's own command does.
        properties.entry("user.name".into()).or_insert(std::env::var("USER").unwrap_or("tez".into()));
        let folder = std::path::absolute(&workflow)?.parent().map(Path::to_owned).unwrap_or_default();
        let sibling = |name: &str| {
            // A workflow must not be able to copy just any file of this machine into its manifests.
            let is_inside = Path::new(name)
                .components()
                .all(|part| matches!(part, std::path::Component::Normal(_) | std::path::Component::CurDir));
            let path = Some(folder.join(name)).filter(|path| is_inside && path.exists());
            path.map(|path| read(&path)).transpose().map_err(|error| format!("{error:#}"))
        };
        let context =
            oozie::Context { properties, sibling: &sibling, folder: format!("file://{}", folder.display()), session };
        let import = oozie::import(&read(&workflow)?, &context)
            .map_err(|faults| anyhow!(Vec::from_iter(faults.iter().map(|fault| at(&workflow, fault))).join("\n")))?;
        for note in import.notes.iter() {
            say(format_args!("# {}", note.replace(|c: char| !c.is_ascii_graphic(), " ")));
        }
        for object in &import.objects {
            say(format_args!("---\n{}", serde_saphyr::to_string(object)?.strip_suffix('\n').unwrap_or_default()));
        }
        Ok(())
    }
}
