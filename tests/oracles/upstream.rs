//! Runs the programs of tests/java/oracles.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Once,
};

use serde_json::Value;

fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn run(command: &mut Command) {
    let output = command.output().unwrap();
    let printed = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).concat();
    assert!(output.status.success(), "{command:?} failed:\n{printed}");
}

/// Compiles these classes against an upstream project's jars, and runs the first in `folder`. Returns its answers.
fn ask(jars: &str, classes: &[&str], folder: &Path, arguments: &[String]) -> Vec<Value> {
    static FETCH: Once = Once::new();
    FETCH.call_once(|| {
        run(Command::new("mvn").args(["--batch-mode", "--quiet", "package", "-f"]).arg(project("tests/oracles")))
    });
    assert!(project("runtime/target/lib").exists(), "run `make build` first");
    let [theirs, ours] = [&format!("tests/oracles/target/{jars}/*"), "runtime/target/lib/*"].map(project);
    let class_path = format!("{}:{}:{}", folder.display(), theirs.display(), ours.display());
    let sources = classes.iter().map(|class| project(&format!("tests/java/oracles/{class}.java")));
    run(Command::new("javac").args(["-proc:none", "-cp", &class_path, "-d"]).arg(folder).args(sources));
    for name in ["conf/hadoop-conf", "conf/action-conf"] {
        fs::create_dir_all(folder.join(name)).unwrap();
    }
    let mut java = Command::new("java");
    java.args(["user.home", "oozie.home.dir", "java.io.tmpdir"].map(|name| format!("-D{name}={}", folder.display())));
    java.args(["-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8", "-XX:TieredStopAtLevel=1"]);
    java.args(["-cp", &class_path, &format!("oracles.{}", classes[0]), "answers.json"]);
    run(java.args(arguments).current_dir(folder));
    serde_json::from_slice(&fs::read(folder.join("answers.json")).unwrap()).unwrap()
}

pub fn beeline(folder: &Path, scripts: &[String]) -> Vec<Value> {
    ask("beeline", &["Scripts", "RecordingDriver"], folder, scripts)
}

/// Each job is its properties. An answer is a text if Oozie has refused the job.
pub fn oozie(folder: &Path, jobs: &[Value]) -> Vec<Value> {
    fs::write(folder.join("jobs.json"), serde_json::to_vec(jobs).unwrap()).unwrap();
    ask("oozie", &["Applications"], folder, &["jobs.json".into()])
}
