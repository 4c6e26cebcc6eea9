//! The manual's manifests are valid, and its links lead somewhere.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

fn pages() -> Vec<(PathBuf, String)> {
    let files = [".", "docs"].into_iter().flat_map(|folder| fs::read_dir(folder).unwrap());
    let paths = files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("md".as_ref()));
    paths.map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

#[test]
fn every_manifest_is_valid() {
    let mut count = 0;
    for (path, page) in pages() {
        for block in page.split("```yaml\n").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            // A file of another tool begins with its name.
            if block.starts_with("# ") {
                continue;
            }
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, block).unwrap();
            let output = Command::new(env!("CARGO_BIN_EXE_kubectl-tez")).arg("validate").arg(file.path()).output();
            let output = output.unwrap();
            assert!(output.status.success(), "{path:?}: {}\n{block}", String::from_utf8_lossy(&output.stderr));
            count += 1;
        }
    }
    assert!(count > 10);
}

fn has_heading(page: &Path, anchor: &str) -> bool {
    let anchor_of = |title: &str| {
        title
            .trim()
            .to_lowercase()
            .replace(|c: char| !c.is_alphanumeric() && c != ' ' && c != '-', "")
            .replace(' ', "-")
    };
    let page = fs::read_to_string(page).unwrap();
    page.lines().any(|line| line.starts_with('#') && anchor_of(line.trim_start_matches('#')) == anchor)
}

#[test]
fn every_link_leads_somewhere() {
    for (path, page) in pages() {
        let links = page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            assert!(target.exists() && (anchor.is_empty() || has_heading(&target, anchor)), "{path:?}: {link}");
        }
    }
}
