//! Finds a JDK that Hadoop can use.

use std::{env, ops::RangeInclusive, path::PathBuf};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

/// From 23 on, `Subject.getSubject` throws, and Hadoop 3.4.1 calls it to find the current user.
const USABLE: RangeInclusive<u32> = 17..=22;

/// The home of the JDK that `JAVA_HOME` names, or else of the one on the path.
pub async fn home() -> Result<PathBuf> {
    let advice = format!("Install JDK {} (up to {} works) and point JAVA_HOME at it.", USABLE.start(), USABLE.end());
    let java = match env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
        Some(home) => PathBuf::from(home).join("bin/java"),
        None => which::which("java")
            .ok()
            .with_context(|| format!("a local run needs a JDK, and there is no `java` on the path. {advice}"))?,
    };
    let output = Command::new(&java).args(["-XshowSettings:properties", "-version"]).kill_on_drop(true).output().await;
    let output = output
        .ok()
        .with_context(|| format!("a local run needs a JDK, and {} cannot be run. {advice}", java.display()))?;
    let report = String::from_utf8_lossy(&output.stderr);
    let property = |name: &str| report.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(" = "));
    let (version, home) = property("java.specification.version")
        .zip(property("java.home").map(PathBuf::from))
        .with_context(|| format!("{} does not work: {} {advice}", java.display(), report.trim()))?;
    let is_usable = version.parse().is_ok_and(|version: u32| USABLE.contains(&version));
    ensure!(is_usable, "{} is JDK {version}, on which Hadoop and Tez cannot run here. {advice}", home.display());
    Ok(home)
}
