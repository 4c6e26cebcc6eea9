package io.tezoperator.master;

import com.google.protobuf.ByteString;
import io.grpc.Server;
import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.common.Secrets;
import io.tezoperator.files.FileStore;
import io.tezoperator.kerberos.CallersTicket;
import io.tezoperator.launch.TaskScripts;
import io.tezoperator.logs.LogArchive;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.SubmitRequest;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.proto.Welcome;
import io.tezoperator.seam.Allocator;
import io.tezoperator.seam.InProcessYarn;
import io.tezoperator.seam.Launcher;
import io.tezoperator.seam.TokenOnly;
import io.tezoperator.seam.WorkerLosses;
import io.tezoperator.seam.WorkerPool;
import io.tezoperator.seam.WorkerService;
import io.tezoperator.settings.Settings;
import io.tezoperator.shuffle.MemoryShares;
import io.tezoperator.storage.PathGuard;
import io.tezoperator.submit.MasterClassPath;
import io.tezoperator.submit.Submission;
import io.tezoperator.submit.TaskDefaults;
import io.tezoperator.task.SortBlocks;
import io.tezoperator.tokens.KerberosFailure;
import io.tezoperator.tokens.TokenLease;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.common.TezClassLoader;
import org.apache.tez.common.security.JobTokenIdentifier;
import org.apache.tez.common.security.JobTokenSecretManager;
import org.apache.tez.common.security.TokenCache;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezConstants;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.records.DAGProtos.PlanLocalResourcesProto;
import org.apache.tez.dag.api.records.DAGProtos.PlanTaskConfiguration;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Puts a master together and sees it to its end.
 * Arguments: the folder with master.pb and the certificates, a scratch folder, and the address to listen on.
 */
public final class Main {
  static final String CONFIG = "master.pb";
  private static final Logger LOG = LoggerFactory.getLogger(Main.class);
  /** On SIGTERM, how long a finished DAG's result may wait for the operator. */
  private static final long LAST_CALL_MILLIS = 5_000;

  private final MasterConfig config;
  private final Path credentials;
  private final Path home;
  private final String address;
  private final Semaphore changes = new Semaphore(0);
  private final Ledger ledger = new Ledger(System::currentTimeMillis, changes::release);
  private final ClientLaunch launch;
  private RecoveryLog recovery;
  private ClientDagService clientDags;
  private MasterService service;
  private Server server;
  private volatile DagRunner runner;

  private Main(MasterConfig config, String[] arguments) throws IOException {
    this.config = config;
    this.launch = ClientLaunch.of(config);
    this.credentials = Path.of(arguments[0]);
    this.home = Path.of(arguments[1]);
    this.address = arguments[2];
  }

  public static void main(String[] arguments) throws IOException {
    MasterConfig config = readConfig(arguments);
    try {
      exit(config, 0, "Stopped: " + new Main(CallersTicket.use(config, Path.of(arguments[1])), arguments).serve());
    } catch (Refusal | KerberosFailure e) {
      exit(config, 1, e.getMessage());
    } catch (Exception | Error e) {
      LOG.error("The master failed", e);
      exit(config, 1, e.toString());
    }
  }

  /** A standby that was claimed has left a config of its own. */
  static MasterConfig readConfig(String[] arguments) throws IOException {
    Path claimed = Path.of(arguments[1], CONFIG);
    return MasterConfig.parseFrom(Files.readAllBytes(Files.exists(claimed) ? claimed : Path.of(arguments[0], CONFIG)));
  }

  /** Returns the user's tokens. Hadoop's own login fails for a uid that has no passwd entry. */
  static Credentials logIn(MasterConfig config, Configuration conf, ClientLaunch launch) throws IOException {
    Credentials tokens = launch == null ? new Credentials() : launch.credentials();
    UserGroupInformation.setConfiguration(conf);
    UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser(config.getUser()));
    UserGroupInformation.getLoginUser().addCredentials(tokens);
    return tokens;
  }

  static boolean cancelsTokens(Configuration conf) {
    return conf.getBoolean(TezConfiguration.TEZ_CANCEL_DELEGATION_TOKENS_ON_COMPLETION, true);
  }

  /** Halts, since nothing here outlives the pod and users' shutdown hooks may never return. */
  static void exit(MasterConfig config, int code, String message) {
    LOG.info(message);
    try {
      Files.writeString(Path.of(config.getTerminationLog()), Secrets.redact(message));
    } catch (IOException e) {
      LOG.warn("Could not leave the reason for ending", e);
    }
    halt(code);
  }

  /** In a local run, no pod takes along the processes that tasks have started. */
  private static void halt(int code) {
    ProcessHandle.current().descendants().forEach(ProcessHandle::destroyForcibly);
    CallersTicket.stop();
    Runtime.getRuntime().halt(code);
  }

  /** Returns why the master stopped, once every result is acknowledged. */
  private String serve() throws IOException, InterruptedException, Refusal, TezException {
    TezClassLoader.setupTezClassLoader();
    if (config.getLocal()) {
      daemon("ParentWatch", this::endWithParent);
      SortBlocks.choose();
    }
    SecureServer secure = new SecureServer(config, credentials, address);
    MasterConfig withSortBlocks = config.toBuilder().putAllDefaults(SortBlocks.DEFAULTS).build();
    Settings settings = new Settings(withSortBlocks, launch);
    settings.adjust(MemoryShares::install);
    WorkerPool pool = start(settings, secure);
    Runtime.getRuntime().addShutdownHook(new Thread(() -> lastCall(pool, settings)));
    ledger.ready();
    clientDags.open(launch);
    String reason = ledger.awaitStop(config.hasIdleTimeoutMillis() ? config.getIdleTimeoutMillis() : null);
    pool.close();
    ledger.awaitAcknowledged(Long.MAX_VALUE);
    runner.cleanUp();
    recovery.delete();
    if (launch != null) {
      launch.deleteStaging(settings.configuration());
    }
    // A JVM takes 300 ms longer to halt while any thread waits on a socket.
    secure.stop();
    TokenOnly.stopServers();
    return reason;
  }

  private WorkerPool start(Settings settings, SecureServer secure) throws IOException, InterruptedException, Refusal {
    Configuration conf = settings.configuration();
    conf.set(TezConfiguration.TEZ_AM_STAGING_DIR, home.resolve("staging").toUri().toString());
    Credentials tokens = logIn(config, conf, launch);
    AtomicReference<String> trouble = new AtomicReference<>("");
    TokenLease lease =
        new TokenLease(config.getKerberos(), UserGroupInformation.getLoginUser(), cancelsTokens(conf), trouble::set);
    lease.check();
    lease.hold(tokens);
    layOut(home);
    recovery = new RecoveryLog(config, conf);
    LogArchive archive = null;
    if (!config.getLogFolder().isEmpty()) {
      new PathGuard(config).shared("logDirectory", new org.apache.hadoop.fs.Path(config.getLogFolder()), conf);
      archive = LogArchive.install(home.resolve("spool"));
    }

    ApplicationAttemptId attempt =
        ApplicationAttemptId.newInstance(ApplicationId.fromString(config.getApplicationId()), config.getAttempt());
    Token<JobTokenIdentifier> token = addJobToken(config, conf, tokens);
    String host = address.contains(":") ? "[" + address + "]" : address;
    TezMaster tez = new TezMaster(attempt, host, home, tokens, config.getUser(), config.getLocal(),
        launch != null && launch.settings().hasAmPluginDescriptor() ? launch.settings().getAmPluginDescriptor() : null);

    String shuffle = conf.get(TezConfiguration.TEZ_AM_SHUFFLE_AUXILIARY_SERVICE_ID);
    Welcome welcome = Welcome.newBuilder().setShuffleSecret(ByteString.copyFrom(token.getPassword()))
        .setShuffleService(shuffle).setShufflePort(TaskScripts.SHUFFLE_PORT)
        .setMemoryMb(config.getPool().getMemoryMb()).setKeepsLogs(archive != null)
        .setEncryptsShuffle(conf.getBoolean(TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_ENABLE_SSL, false)).build();
    WorkerLosses losses = new WorkerLosses(tez::taskIn);
    WorkerPool pool = new WorkerPool(config.getPool(), welcome, losses, changes::release, trouble::set);
    FileStore store = new FileStore(home.resolve("files"));
    TaskFile taskSettings =
        store.pin(store.add(TezConstants.TEZ_PB_BINARY_CONF_NAME, new ByteArrayInputStream(settings.forTasks())));
    TaskScripts scripts = new TaskScripts(store, taskSettings, config.getUser(), shuffle);
    Allocator allocator = new Allocator(pool, attempt, tez::isIdle);
    InProcessYarn.install(allocator, new Launcher(pool, scripts));

    MasterClassPath classPath = new MasterClassPath(store, Path.of("").toAbsolutePath(), launch != null);
    runner = new DagRunner(
        new DagRunner.Parts(config, conf, ledger, tez, pool, store, classPath, recovery, trouble, archive));
    clientDags = new ClientDagService(config, ledger, runner, attempt, allocator.clientKey(),
        launch != null && launch.isSingleDag(), lease);
    tez.tellUserTo(lease::share);
    tez.serveClientsAt(clientDags);
    service = new MasterService(ledger, runner, allocator, changes, secure, clientDags, losses);
    daemon("Publisher", service::publish);
    server = secure.start(config, service, new WorkerService(pool, store));
    if (!config.getLocal()) {
      secure.openTezPorts();
    }
    Files.move(Files.writeString(home.resolve("port.new"), "" + server.getPort()), home.resolve("port"));

    tez.broken.thenRun(() -> ledger.stop("TezError"));
    // Tez recovers a DAG as it starts, so a replacement must first be sent that DAG's files.
    if (config.getAttempt() == 1) {
      tez.launch(conf);
    }
    if (config.getPool().getPrewarm() > 0) {
      runner.first(() -> prewarm(conf, store, scripts, allocator));
    }
    return pool;
  }

  /** Tasks show this token to the master and to shuffle servers. */
  static Token<JobTokenIdentifier> addJobToken(MasterConfig config, Configuration conf, Credentials tokens) {
    JobTokenIdentifier job = new JobTokenIdentifier(new Text(config.getApplicationId()));
    Token<JobTokenIdentifier> token = new Token<>(job, new JobTokenSecretManager(conf));
    token.setService(job.getJobId());
    TokenCache.setSessionToken(token, tokens);
    return token;
  }

  /** Tez expects these in its working directory. */
  static void layOut(Path home) throws IOException {
    Files.createDirectories(home.resolve("local"));
    Files.createDirectories(home.resolve("logs"));
    try (OutputStream none = Files.newOutputStream(home.resolve(TezConstants.TEZ_AM_LOCAL_RESOURCES_PB_FILE_NAME))) {
      PlanLocalResourcesProto.getDefaultInstance().writeDelimitedTo(none);
    }
  }

  private void prewarm(Configuration conf, FileStore store, TaskScripts scripts, Allocator allocator) {
    try {
      PlanTaskConfiguration.Builder tasks =
          new Submission(SubmitRequest.getDefaultInstance(), config, conf, store).defaultTasks();
      allocator.prewarm(config.getPool().getPrewarm(), tasks.getMemoryMb(),
          scripts.launch(TaskDefaults.launchOptions(tasks, conf), TaskDefaults.environmentOf(tasks)));
    } catch (Refusal | IOException | TezException | RuntimeException e) {
      // The first DAG meets the same fault, and has a status to show it in.
      LOG.warn("Cannot prewarm: {}", e.getMessage());
    }
  }

  /** The parent holds our standard input open, so this also works when it is killed outright. */
  private void endWithParent() {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException e) {
      LOG.warn("Lost the parent", e);
    }
    if (runner != null) {
      runner.cleanUp();
    }
    halt(1);
  }

  /** On SIGTERM. A DAG that is committing gets a moment to end, and of any other the operator hears that it cannot. */
  private void lastCall(WorkerPool pool, Settings settings) {
    try {
      ledger.stop("Terminated");
      boolean abandoned = runner.abandon();
      if (!abandoned && ledger.awaitAcknowledged(LAST_CALL_MILLIS)) {
        recovery.delete();
      }
      service.signOff();
      pool.close();
      server.shutdown().awaitTermination(1, TimeUnit.SECONDS);
      // With recovery, the next master takes up the work folders.
      if (abandoned && config.getRecoveryFolder().isEmpty()) {
        runner.cleanUp();
      }
      if (launch != null) {
        launch.deleteStaging(settings.configuration());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private static void daemon(String name, Runnable job) {
    Thread thread = new Thread(job, name);
    thread.setDaemon(true);
    thread.start();
  }
}
