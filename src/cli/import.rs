//! `kubectl tez import oozie`.

use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, anyhow};
use tez_api::Time;
use tez_compile::oozie::{self, Fault, Options};

use super::{describe::plain, files, say};

const FILE_LIMIT: u64 = 1 << 20;
const OUTSIDE: &str = "(its folder)";

#[derive(clap::Subcommand)]
pub enum Import {
    /// Print the manifests for an Oozie workflow, coordinator or bundle
    Oozie(Oozie),
}

#[derive(clap::Args)]
pub struct Oozie {
    /// The workflow.xml, coordinator.xml or bundle.xml
    file: PathBuf,
    /// The job.properties, or the same as XML
    #[arg(long, value_name = "FILE")]
    properties: Option<PathBuf>,
    /// The local copy of the applications' folder on HDFS, for the files that FILE names [default: the folder of FILE]
    #[arg(long, value_name = "DIR")]
    root: Option<PathBuf>,
    /// Begin the objects' names with this [default: the application's name]
    #[arg(long)]
    name: Option<String>,
    /// Run the steps with this TezSession, instead of printing a new one
    #[arg(long, value_name = "NAME")]
    session: Option<String>,
    /// The HiveServer2 on which `hive` actions run
    #[arg(long, value_name = "URL")]
    hive_url: Option<String>,
    /// The master that takes the place of Spark's `yarn` [default: local[*]]
    #[arg(long, value_name = "URL")]
    spark_master: Option<String>,
    /// The folder that has a folder of jars for each share library, as the steps reach it
    #[arg(long, value_name = "URI")]
    share_lib: Option<String>,
}

impl Import {
    pub fn print(self) -> Result<()> {
        let Self::Oozie(Oozie { file, properties, root, name, session, hive_url, spark_master, share_lib }) = self;
        let read =
            |path: &Path| files::read(path, FILE_LIMIT).with_context(|| format!("cannot read {}", path.display()));
        let at = |fault: &Fault| {
            let outside = file.with_file_name(fault.file.trim_start_matches(OUTSIDE).trim_start_matches('/'));
            let name = if fault.file.starts_with(OUTSIDE) { outside.to_string_lossy() } else { (&*fault.file).into() };
            format!("{name}:{}: {}", fault.line, plain(&fault.message))
        };
        let of_file = |file: &PathBuf| {
            oozie::read_properties(&file.to_string_lossy(), &read(file)?).map_err(|fault| anyhow!(at(&fault)))
        };
        let mut properties = properties.as_ref().map(of_file).transpose()?.unwrap_or_default();
        // As Oozie's own command does.
        properties.entry("user.name".into()).or_insert(std::env::var("USER").unwrap_or("tez".into()));

        let bytes = read(&file)?;
        let folder = absolute(&file)?.parent().context("that is no file")?.canonicalize()?;
        let own_name = file.file_name().unwrap_or_default().to_string_lossy();
        let root_folder =
            root.as_ref().map_or(Ok(folder.clone()), |root| root.canonicalize()).context("cannot read --root")?;
        // The library names files below the root. A file outside it stands in a folder of the root that is not there.
        let inside = folder
            .strip_prefix(&root_folder)
            .map_or(OUTSIDE.to_owned(), |inside| inside.to_string_lossy().replace('\\', "/"));
        let reader = |name: &str| {
            let path = name.strip_prefix(&format!("{OUTSIDE}/")).map_or(root_folder.join(name), |own| folder.join(own));
            // A workflow must not be able to copy just any file of this machine into its manifests.
            let is_inside =
                |path: &PathBuf| path.is_file() && (path.starts_with(&root_folder) || path.starts_with(&folder));
            path.canonicalize()
                .ok()
                .filter(is_inside)
                .map(|path| read(&path))
                .transpose()
                .map_err(|error| format!("{error:#}"))
        };
        let shown_root =
            root.as_deref().or(file.parent()).filter(|root| !root.as_os_str().is_empty() && inside != OUTSIDE);
        let context = oozie::Context {
            properties,
            read: &reader,
            root: shown_root.map(|root| format!("{}/", root.display())).unwrap_or_default(),
            file: format!("{inside}/{own_name}").trim_start_matches('/').to_owned(),
            folder: format!("file://{}", folder.display()),
            options: Options { name, session, hive_url, spark_master, share_lib },
            now: Time::now(),
        };
        let import = oozie::import(&bytes, &context)
            .map_err(|faults| anyhow!(Vec::from_iter(faults.iter().map(at)).join("\n")))?;
        for warning in &import.warnings {
            eprintln!("warning: {}", plain(warning));
        }
        for note in import.warnings.iter().chain(&import.notes) {
            say(format_args!("# {}", note.replace(|c: char| !c.is_ascii_graphic(), " ")));
        }
        for object in &import.objects {
            say(format_args!("---\n{}", serde_saphyr::to_string(object)?.strip_suffix('\n').unwrap_or_default()));
        }
        Ok(())
    }
}
