//! The Java runtime. The binary carries its sources, and Maven builds them into the user's cache on first use.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use sha2::{Digest, Sha256};
use tokio::process::Command;

static JAVA: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded/main");
static PROTO: Dir = include_dir!("$CARGO_MANIFEST_DIR/embedded/proto");
const POM: &[u8] = include_bytes!("../embedded/pom.xml");

pub struct Runtime {
    pub java: PathBuf,
    pub jars: PathBuf,
}

impl Runtime {
    /// Our own jar must come before Hadoop's, and Java expands a wildcard in no fixed order.
    pub fn class_path(&self) -> [PathBuf; 2] {
        [self.jars.join("0-tez-operator-runtime.jar"), self.jars.join("*")]
    }

    /// Calls `on_build` if it has to build.
    pub async fn find(on_build: impl FnOnce()) -> Result<Self> {
        let java_home = super::java::home().await?;
        // The image has them built.
        if let Some(jars) = std::env::var_os("TEZ_OPERATOR_RUNTIME") {
            return Ok(Self { java: java_home.join("bin/java"), jars: jars.into() });
        }
        let mut sources = vec![(PathBuf::from("runtime/pom.xml"), POM)];
        gather(&JAVA, Path::new("runtime/src/main"), &mut sources);
        gather(&PROTO, Path::new("proto"), &mut sources);
        let digest = sources.iter().fold(Sha256::new(), |hash, (_, content)| hash.chain_update(content)).finalize();
        let cache = dirs::cache_dir().context("there is no cache folder; set HOME")?.join("tez-operator");
        let jars = cache.join(format!("runtime-{}", hex::encode(&digest[..8])));
        if !jars.exists() {
            ensure!(
                java_home
                    .join("bin")
                    .read_dir()?
                    .flatten()
                    .any(|tool| tool.path().file_stem() == Some("javac".as_ref())),
                "{} has no `javac`. Install a full JDK, not only a JRE.",
                java_home.display()
            );
            let maven = which::which("mvn")
                .ok()
                .context("the first local run needs Maven, and there is no `mvn` on the path")?;
            fs::create_dir_all(&cache).with_context(|| format!("cannot create {}", cache.display()))?;
            on_build();
            let lock = File::create(cache.join("lock"))?;
            let _held = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await??;
            if !jars.exists() {
                let project = tempfile::tempdir_in(&cache)?;
                build(&maven, &java_home, &sources, project.path()).await?;
                fs::rename(project.path().join("runtime/target/lib"), &jars)?;
            }
        }
        Ok(Self { java: java_home.join("bin/java"), jars })
    }
}

fn gather(folder: &Dir<'static>, place: &Path, sources: &mut Vec<(PathBuf, &'static [u8])>) {
    sources.extend(folder.files().map(|file| (place.join(file.path()), file.contents())));
    for inner in folder.dirs() {
        gather(inner, place, sources);
    }
}

async fn build(maven: &Path, java_home: &Path, sources: &[(PathBuf, &[u8])], project: &Path) -> Result<()> {
    for (path, content) in sources {
        let path = project.join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, content)?;
    }
    let mut command = Command::new(maven);
    command.args(["--batch-mode", "--quiet", "-Dstyle.color=never", "-Dmaven.test.skip", "package"]);
    let output = command
        .current_dir(project.join("runtime"))
        .env("JAVA_HOME", java_home)
        .stdin(Stdio::null())
        .kill_on_drop(true)
        .output()
        .await?;
    let report = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    ensure!(output.status.success(), "Maven could not build the runtime:\n{}", report.trim());
    Ok(())
}
