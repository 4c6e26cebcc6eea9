//! The layout of a worker's disk.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

#[derive(Clone)]
pub struct Scratch(PathBuf);

impl Scratch {
    pub fn create(root: &Path) -> io::Result<Self> {
        let scratch = Self(root.to_owned());
        for item in [scratch.local(), scratch.files()].iter() {
            fs::create_dir_all(item)?;
        }
        Ok(scratch)
    }

    /// Shared by all JVMs, which read each other's output from here without a fetch.
    pub fn local(&self) -> PathBuf {
        self.0.join("local")
    }

    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    pub fn jvm(&self, number: u64) -> PathBuf {
        self.0.join(format!("jvms/{number}"))
    }

    pub fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.0)
    }

    pub fn used_bytes(&self) -> u64 {
        size_of(&self.0)
    }

    /// Earlier DAGs too, since a task that was being killed may have written after its DAG's end.
    pub fn drop_dag(&self, number: u32) {
        self.remove(&|name| dag_of(name).is_some_and(|dag| dag <= number));
    }

    /// Everything that the task attempt which wrote this file has left.
    pub fn drop_attempt(&self, file: &Path) {
        let attempts = file.iter().filter_map(|name| name.to_str()).filter(|name| name.starts_with("attempt_"));
        for attempt in attempts {
            let prefix: String = attempt.split_inclusive('_').take(7).collect();
            self.remove(&|name| name.starts_with(&prefix));
        }
        _ = fs::remove_file(file);
    }

    /// Tez keeps an attempt's files in `[dag_N/][output/]attempt_*`.
    fn remove(&self, unwanted: &dyn Fn(&str) -> bool) {
        let mut folders = vec![self.local()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                if unwanted(&name) {
                    _ = fs::remove_dir_all(entry.path()).or_else(|_| fs::remove_file(entry.path()));
                } else if name == "output" || name.starts_with("dag_") {
                    folders.push(entry.path());
                }
            }
        }
    }
}

/// From `dag_N` or `attempt_TIME_APPLICATION_N_...`.
fn dag_of(name: &str) -> Option<u32> {
    name.strip_prefix("dag_").or_else(|| name.strip_prefix("attempt_")?.split('_').nth(2))?.parse().ok()
}

/// A file with several names is shared out among them.
pub fn size_of(path: &Path) -> u64 {
    match fs::symlink_metadata(path) {
        Ok(folder) if folder.is_dir() => {
            fs::read_dir(path).into_iter().flatten().flatten().map(|entry| size_of(&entry.path())).sum()
        }
        Ok(file) => file.blocks() * 512 / file.nlink().max(1),
        Err(_) => 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dag_or_an_attempt_goes_and_the_others_stay() {
        let root = tempfile::tempdir().unwrap();
        let scratch = Scratch::create(root.path()).unwrap();
        let files = [
            "dag_2/output/attempt_9_7_2_00_000000_0_10002/file.out",
            "output/attempt_9_7_2_00_000001_0_10002/file.out",
            "attempt_9_7_2_01_000000_0_10001_src_0_spill_-1.out",
            "dag_20/output/attempt_9_7_20_00_000000_1_10002_0/file.out",
            "dag_20/output/attempt_9_7_20_00_000000_1_10002_1/file.out",
            "dag_20/output/attempt_9_7_20_00_000000_10_10002/file.out",
        ]
        .map(|file| scratch.local().join(file));
        for file in &files {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "x").unwrap();
        }
        scratch.drop_dag(2);
        assert_eq!(files.each_ref().map(|file| file.exists()), [false, false, false, true, true, true]);
        scratch.drop_attempt(&files[4]);
        assert_eq!(files.each_ref().map(|file| file.exists()), [false, false, false, false, false, true]);
    }
}
