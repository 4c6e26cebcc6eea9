//! A master or a driver's launcher as a child process. It ends by itself when its standard input closes, however its parent dies.

use std::{
    env, fs,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path,
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use prost::Message;
use tempfile::TempDir;
use tez_api::{
    TezSessionSpec,
    names::{Application, LOOKOUT_CLASS},
};
use tez_compile::settings;
use tez_k8s::master::Connection;
use tez_proto::{DriverConfig, MasterConfig, RunDetails, identity::Authority};
use tez_rules::{Call, Exit, Link};
use tokio::process::{Child, ChildStdin, Command};

use super::Options;

pub const ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const SHUFFLE_LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/shuffle-library"));
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

pub struct JavaProcess {
    pub application: Application,
    uid: String,
    authority: Arc<Authority>,
    child: Child,
    /// The id of its process group, until that has been killed.
    #[cfg_attr(not(unix), expect(dead_code))]
    group: Option<u32>,
    /// Kept apart, since waiting for the child would close it.
    lifeline: Option<ChildStdin>,
    connection: Option<Connection>,
    folder: TempDir,
}

impl JavaProcess {
    /// A master that `continues` a lost one's application has its id, and the next number.
    pub fn start_master(
        options: &Options,
        spec: &TezSessionSpec,
        uid: &str,
        continues: Option<(String, i32)>,
    ) -> Result<Self> {
        let (folder, authority) = (folder()?, authority()?);
        let (id, attempt) = continues.unwrap_or_else(|| (application().id, 1));
        let application = Application { id, ..application() };
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let mut config = MasterConfig { attempt, ..settings::for_local(spec, &application, threads) };
        place(&mut config, options, &folder);
        for (name, content) in authority.master_files(&application, &config)? {
            fs::write(folder.path().join(name), content)?;
        }
        let mut command = java(options, settings::master_jvm_options().into_iter().chain(debugger(options)), &folder)?;
        let library = folder.path().join(format!("libtez_shuffle{}", env::consts::DLL_SUFFIX));
        fs::write(&library, SHUFFLE_LIBRARY)?;
        command.arg(format!("-Dtez-operator.shuffle-library={}", library.display()));
        command.arg(settings::MASTER_CLASS).arg(folder.path()).arg(folder.path().join("home")).arg(ADDRESS.to_string());
        command.env("USER", &config.user);
        match &options.log {
            Some(log) => command.stdout(log.try_clone()?),
            None => command.stdout(std::io::stderr()),
        };
        Self::spawn(command, application, uid, authority, folder)
    }

    /// What the program prints goes to the terminal, and its log where a master's does.
    pub fn start_driver(
        options: &Options,
        spec: &TezSessionSpec,
        config: DriverConfig,
        secret: Option<&Vec<u8>>,
    ) -> Result<Self> {
        let (folder, application) = (folder()?, application());
        let mut config = settings::for_driver(config, spec, &application, None);
        place(config.session.get_or_insert_default(), options, &folder);
        config.termination_log_bytes = 1 << 20;
        if config.step.is_none() && config.main_class != LOOKOUT_CLASS {
            config.java_opts.extend(debugger(options));
        }
        if let Some(secret) = secret {
            config.secret_file = folder.path().join("secret").to_string_lossy().into();
            fs::write(&config.secret_file, secret)?;
        }
        fs::write(folder.path().join("driver.pb"), config.encode_to_vec())?;
        let mut command = java(options, settings::launcher_jvm_options(), &folder)?;
        command.arg(settings::DRIVER_CLASS).arg(folder.path()).arg(folder.path());
        Self::spawn(command, application, "", authority()?, folder)
    }

    fn spawn(
        mut command: Command,
        application: Application,
        uid: &str,
        authority: Authority,
        folder: TempDir,
    ) -> Result<Self> {
        let mut child = command.spawn().context("cannot start Java")?;
        let (lifeline, authority) = (child.stdin.take(), Arc::new(authority));
        let (uid, group) = (uid.to_owned(), child.id());
        Ok(Self { application, uid, authority, child, group, lifeline, connection: None, folder })
    }

    pub fn link(&mut self) -> Option<Link> {
        if self.connection.is_none() {
            let port = fs::read_to_string(self.folder.path().join("home/port")).ok()?.parse().ok()?;
            self.connection = Some(Connection::open(
                &self.uid,
                SocketAddr::new(ADDRESS, port),
                self.application.clone(),
                self.authority.clone(),
            ));
        }
        self.connection.as_mut().map(Connection::link)
    }

    /// This is set once it has ended.
    pub fn exit(&mut self) -> Option<Exit> {
        let code = self.child.try_wait().ok()??.code().unwrap_or(137);
        // As in a pod, nothing that it has started in the background outlives it.
        self.kill();
        let unexplained = if code == 3 { "Java ran out of memory" } else { "" };
        Some(Exit::of(code, &fs::read_to_string(self.folder.path().join("ending")).unwrap_or(unexplained.into())))
    }

    /// Returns when `link` or `exit` may have something new.
    pub async fn changed(&mut self) {
        let link_changed = async {
            match &mut self.connection {
                Some(connection) => connection.changed().await,
                None => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        };
        tokio::select! {
            () = link_changed => {}
            _ = self.child.wait() => {}
        }
    }

    pub async fn call(&self, call: Call) -> Result<()> {
        self.connection.as_ref().context("the master has not started")?.call(call).await
    }

    pub async fn recall(&self, key: &str) -> Option<RunDetails> {
        self.connection.as_ref()?.recall(key).await
    }

    /// With whatever its tasks have started.
    pub fn kill(&mut self) {
        #[cfg(unix)]
        if let Some(id) = self.group.take() {
            _ = nix::sys::signal::killpg(
                nix::unistd::Pid::from_raw(id.cast_signed()),
                nix::sys::signal::Signal::SIGKILL,
            );
        }
        _ = self.child.start_kill();
    }

    pub async fn end(mut self) -> Option<Exit> {
        self.lifeline.take();
        if self.connection.is_none() || tokio::time::timeout(TIME_TO_EXIT, self.child.wait()).await.is_err() {
            self.kill();
            _ = self.child.wait().await;
        }
        self.exit()
    }
}

fn folder() -> Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("tez-").tempdir()?;
    for name in ["work", "tmp"].iter() {
        fs::create_dir(folder.path().join(name))?;
    }
    Ok(folder)
}

fn application() -> Application {
    Application { namespace: "local".into(), session: "local".into(), id: Application::new_id() }
}

fn authority() -> Result<Authority> {
    Ok(Authority::load(Authority::generate()?, Duration::from_hours(24 * 365))?)
}

fn place(config: &mut MasterConfig, options: &Options, folder: &TempDir) {
    config.termination_log = folder.path().join("ending").to_string_lossy().into();
    config.site_folder = options.site_folder.as_ref().map(|folder| folder.to_string_lossy().into()).unwrap_or_default();
}

/// For a JVM that is about to start.
fn debugger(options: &Options) -> Option<String> {
    let port = options.debug_port?;
    eprintln!("Waiting for a debugger on {ADDRESS}:{port}");
    Some(format!("-agentlib:jdwp=transport=dt_socket,server=y,suspend=y,address={ADDRESS}:{port}"))
}

/// Its main class and arguments are still to be added.
fn java(options: &Options, jvm_options: impl IntoIterator<Item = String>, folder: &TempDir) -> Result<Command> {
    let mut command = Command::new(&options.runtime.java);
    command.args(jvm_options).arg(format!("-Djava.io.tmpdir={}", folder.path().join("tmp").display()));
    // MIT's tools read this variable, and Java does not.
    command.args(env::var("KRB5_CONFIG").map(|file| format!("-Djava.security.krb5.conf={file}")));
    let more = env::var_os("HADOOP_CLASSPATH").filter(|entries| !entries.is_empty());
    let more = more.iter().flat_map(env::split_paths).filter_map(|entry| path::absolute(entry).ok());
    command.arg("-cp").arg(env::join_paths(
        options.runtime.class_path().into_iter().chain(more).chain([options.runtime.jars.join("keeper/*")]),
    )?);
    // Java takes the encoding of file names from the locale.
    command.current_dir(folder.path().join("work")).env("LC_ALL", "C.UTF-8").stdin(Stdio::piped()).kill_on_drop(true);
    if let Some(log) = &options.log {
        command.stderr(log.try_clone()?);
    }
    // Ctrl-C must reach only us, so that the DAG is cancelled and its half-written output removed.
    #[cfg(unix)]
    command.process_group(0);
    Ok(command)
}
