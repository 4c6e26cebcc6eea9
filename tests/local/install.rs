//! What a local run needs of the machine, and that it needs nothing of the checkout.

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use crate::{
    folder, local,
    support::{assert_has, attempt, counts_in, examples, names_in, project, run, seeded_text, write},
};

#[test]
fn a_missing_or_unusable_tool_is_named() {
    let (_temporary, at) = folder();
    let complaint = || {
        let mut command = local(&at.path);
        command
            .arg(examples::file("sleep"))
            .env_remove("JAVA_HOME")
            .env("PATH", at.join("bin"))
            .env("XDG_DATA_HOME", at.join("data"))
            .env("XDG_CACHE_HOME", at.join("cache"));
        attempt(&mut command).unwrap_err()
    };
    // A script that is still open for writing in a forked test thread could not be run, so a shell writes it.
    let java = |version: &str| {
        let script =
            format!("#!/bin/sh\necho '  java.home = {}\n  java.specification.version = {version}' >&2", at.inside);
        run(Command::new("sh").args(["-c", "mkdir -p bin; printf %s \"$0\" >bin/java", &script]).current_dir(&at.path));
        fs::set_permissions(at.join("bin/java"), fs::Permissions::from_mode(0o755)).unwrap();
    };
    assert_has(complaint(), &["no `java`", "JDK 17"]);
    for version in ["25", "1.8"] {
        java(version);
        assert_has(complaint(), &[&format!("is JDK {version}"), "Install JDK 17"]);
    }
    java("21");
    assert_has(complaint(), &["no `javac`"]);
    write(at.join("bin/javac"), "");
    assert_has(complaint(), &["Maven", "`mvn`"]);
}

/// Installs from a source that is then deleted, and counts words with an empty cache.
fn works_after_install(source: &Path, arguments: &[&str]) {
    let (_temporary, at) = folder();
    let mut install = Command::new("cargo");
    install.args(["install", "--debug", "--bin", "kubectl-tez", "--root"]).arg(&at.path).args(arguments);
    run(install.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("install")).current_dir(&at.path));
    fs::copy(source.join("examples/wordcount.yaml"), at.join("wordcount.yaml")).unwrap();
    fs::remove_dir_all(source).unwrap();
    let expected = seeded_text(&at.join("input"), 2);
    let mut count = Command::new(at.join("bin/kubectl-tez"));
    run(count
        .args(["run", "--local", "wordcount.yaml"])
        .current_dir(&at.path)
        .env("XDG_DATA_HOME", at.join("data"))
        .env("XDG_CACHE_HOME", at.join("cache")));
    assert_eq!(counts_in(&at.join("counts")), expected);
}

#[test]
#[ignore = "slow: builds the crate twice more"]
fn works_from_git_and_from_the_packaged_crate() {
    let temporary = tempfile::tempdir().unwrap();
    let clone = temporary.path().join("clone");
    run(Command::new("git").arg("clone").arg(project("")).arg(&clone));
    run(Command::new("cargo")
        .args(["package", "--workspace", "--no-verify", "--locked", "--target-dir", "../package"])
        .current_dir(&clone));
    works_after_install(&clone, &["--locked", "--git", &format!("file://{}", clone.display())]);

    // No registry has the packages, so each stands in for itself.
    let unpacked = temporary.path().join("unpacked");
    fs::create_dir(&unpacked).unwrap();
    let mut arguments = Vec::new();
    for file in names_in(temporary.path().join("package/package")) {
        let Some(folder) = file.strip_suffix(".crate") else { continue };
        run(Command::new("tar").args(["-xf", &format!("../package/package/{file}")]).current_dir(&unpacked));
        let name = folder.strip_suffix(concat!("-", env!("CARGO_PKG_VERSION"))).unwrap();
        if name != "tez-operator" {
            arguments.push(format!("--config=patch.crates-io.{name}.path={:?}", unpacked.join(folder)));
        }
    }
    let root = unpacked.join(concat!("tez-operator-", env!("CARGO_PKG_VERSION")));
    fs::rename(root.join("examples"), unpacked.join("examples")).unwrap();
    arguments.push(format!("--path={}", root.display()));
    works_after_install(&unpacked, &Vec::from_iter(arguments.iter().map(String::as_str)));
}
