//! Tasks' files, fetched from the master once by digest and linked into each JVM's folder.

use std::{
    fs::{self, Permissions},
    io::Write,
    os::unix::fs::{MetadataExt, PermissionsExt},
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};
use tez_proto::{FetchRequest, TaskFile, workers_client::WorkersClient};
use tokio::sync::Mutex;
use tonic::transport::Channel;

pub struct Cache {
    /// Its lock also keeps a file from being pruned between its download and its link.
    master: Mutex<WorkersClient<Channel>>,
    folder: PathBuf,
}

impl Cache {
    pub fn new(master: WorkersClient<Channel>, folder: PathBuf) -> Self {
        Self { master: Mutex::new(master), folder }
    }

    pub async fn link(&self, file: &TaskFile, into: &Path) -> Result<()> {
        let stays_inside = Path::new(&file.path).components().all(|part| matches!(part, Component::Normal(_)));
        ensure!(stays_inside, "`{}` cannot be a task's file", file.path);
        let mut master = self.master.lock().await;
        let (cached, link) = (self.provide(&mut master, file).await?, into.join(&file.path));
        link.parent().map(fs::create_dir_all).transpose()?;
        Ok(fs::hard_link(cached, link)?)
    }

    /// A JVM that needs one of them meets any fault again, and reports it.
    pub async fn fetch_ahead(&self, files: Vec<TaskFile>) {
        for file in files {
            _ = self.provide(&mut *self.master.lock().await, &file).await;
        }
    }

    async fn provide(&self, master: &mut WorkersClient<Channel>, file: &TaskFile) -> Result<PathBuf> {
        ensure!(hex::decode(&file.digest).is_ok(), "`{}` cannot be a task's file", file.path);
        let cached = self.folder.join(&file.digest);
        if !cached.exists() {
            self.download(master, &file.digest).await.with_context(|| format!("cannot fetch {}", file.path))?;
        }
        Ok(cached)
    }

    async fn download(&self, master: &mut WorkersClient<Channel>, digest: &str) -> Result<()> {
        let mut chunks = master.fetch(FetchRequest { digest: digest.to_owned() }).await?.into_inner();
        let (mut partial, mut hash) = (tempfile::NamedTempFile::new_in(&self.folder)?, Sha256::new());
        while let Some(chunk) = chunks.message().await? {
            hash.update(&chunk.data);
            partial.write_all(&chunk.data)?;
        }
        ensure!(hex::encode(hash.finalize()) == digest, "its content does not match its digest");
        // Every JVM sees the same file, so none may change it.
        partial.as_file().set_permissions(Permissions::from_mode(0o555))?;
        Ok(partial.into_temp_path().persist(self.folder.join(digest))?)
    }

    /// Drops the files that no JVM has. Blocks.
    pub fn prune(&self) {
        let _lock = self.master.blocking_lock();
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        for file in files.filter(|file| file.metadata().is_ok_and(|file| file.nlink() == 1)) {
            _ = fs::remove_file(file.path());
        }
    }
}
