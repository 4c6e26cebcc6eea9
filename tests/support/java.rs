//! The classes in tests/java, compiled once for each test binary.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use super::{names_in, project, run, write};

static CLASSES: LazyLock<PathBuf> = LazyLock::new(|| {
    let classes = Path::new(env!("CARGO_TARGET_TMPDIR")).join(concat!("classes-", env!("CARGO_CRATE_NAME")));
    _ = fs::remove_dir_all(&classes);
    let folders = ["tests/java/fixtures", "examples/java/src/main/java/com/example"].map(project);
    let sources = folders.iter().flat_map(|folder| names_in(folder).into_iter().map(|name| folder.join(name)));
    let lint = ["-proc:none", "-Xlint:all,-path,-classfile", "-Werror"];
    run(Command::new("javac").args(lint).arg("-cp").arg(runtime_jars()).arg("-d").arg(&classes).args(sources));
    classes
});

pub fn runtime_jars() -> PathBuf {
    assert!(project("runtime/target/lib").exists(), "run `make build` first");
    project("runtime/target/lib/*")
}

/// The fixtures, with a version that they report.
pub fn jar(version: &str) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path().join("version.txt"), version);
    let mut jar = Command::new("jar");
    jar.current_dir(&folder).args([
        "-J-XX:TieredStopAtLevel=1",
        "--create",
        "--file",
        "out.jar",
        "--date=2026-01-01T00:00:00Z",
    ]);
    run(jar.args(["version.txt", "-C"]).arg(&*CLASSES).arg("fixtures"));
    fs::read(folder.path().join("out.jar")).unwrap()
}

/// The fixtures, Tez and Hadoop.
pub fn class_path() -> String {
    format!("{}:{}", CLASSES.display(), runtime_jars().display())
}

/// Runs a fixture's main method.
pub fn main(class: &str, arguments: &[&Path]) -> String {
    run(command(class).args(arguments))
}

pub fn command(class: &str) -> Command {
    let mut java = Command::new("java");
    java.args(["-Dlog4j.configuration=tez-operator-log4j.properties", "-XX:TieredStopAtLevel=1", "-cp"]);
    java.arg(class_path()).arg(format!("fixtures.{class}"));
    java
}

/// Writes the plan that Tez's own API serializes for this manifest.
pub fn serialize(manifest: &serde_json::Value, plan: &Path) {
    let json = tempfile::NamedTempFile::new().unwrap();
    write(json.path(), manifest.to_string());
    main("JavaPlan", &[json.path(), plan]);
}
