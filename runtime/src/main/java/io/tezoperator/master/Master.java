package io.tezoperator.master;

import com.google.protobuf.ByteString;
import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileStore;
import io.tezoperator.launch.ClassOrder;
import io.tezoperator.launch.ClientFiles;
import io.tezoperator.launch.Need;
import io.tezoperator.launch.TaskScripts;
import io.tezoperator.logs.LogArchive;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.SubmitRequest;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.proto.Welcome;
import io.tezoperator.rehearsal.HiveWarmup;
import io.tezoperator.seam.Allocator;
import io.tezoperator.seam.InProcessYarn;
import io.tezoperator.seam.Launcher;
import io.tezoperator.seam.WorkerLosses;
import io.tezoperator.seam.WorkerPool;
import io.tezoperator.seam.WorkerService;
import io.tezoperator.settings.Settings;
import io.tezoperator.shuffle.MemoryShares;
import io.tezoperator.storage.PathGuard;
import io.tezoperator.submit.MasterClassPath;
import io.tezoperator.submit.Submission;
import io.tezoperator.submit.TaskDefaults;
import io.tezoperator.submit.TaskGuess;
import io.tezoperator.task.SortBlocks;
import io.tezoperator.tokens.TokenLease;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.common.security.JobTokenIdentifier;
import org.apache.tez.common.security.JobTokenSecretManager;
import org.apache.tez.common.security.TokenCache;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezConstants;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.records.DAGProtos.PlanLocalResourcesProto;
import org.apache.tez.dag.api.records.DAGProtos.PlanTaskConfiguration;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.slf4j.LoggerFactory;

/** A master's parts, put together. It has no port on the pod's address, which is for its owner to open. */
final class Master {
  final Semaphore changes = new Semaphore(0);
  final Ledger ledger = new Ledger(System::currentTimeMillis, changes::release);
  final Settings settings;
  final Configuration conf;
  final RecoveryLog recovery;
  final TezMaster tez;
  final WorkerLosses losses;
  final WorkerPool pool;
  final Allocator allocator;
  final DagRunner runner;
  final ClientDagService clientDags;
  final WorkerService workers;
  private final MasterConfig config;
  private final ClientLaunch launch;
  private final FileStore store;
  private final TaskScripts scripts;

  /** The launch is null unless the session is a client's. */
  Master(MasterConfig config, ClientLaunch launch, Path home, String address) throws IOException, Refusal {
    this.config = config;
    this.launch = launch;
    settings = new Settings(config.toBuilder().putAllDefaults(SortBlocks.DEFAULTS).build(), launch);
    settings.adjust(MemoryShares::install);
    conf = settings.configuration();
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
    tez = new TezMaster(attempt, host, home, tokens, config.getUser(), config.getLocal(),
        launch != null && launch.settings().hasAmPluginDescriptor() ? launch.settings().getAmPluginDescriptor() : null);

    store = new FileStore(home.resolve("files"));
    String shuffle = conf.get(TezConfiguration.TEZ_AM_SHUFFLE_AUXILIARY_SERVICE_ID);
    Welcome welcome = Welcome.newBuilder().setShuffleSecret(ByteString.copyFrom(token.getPassword()))
        .setShuffleService(shuffle).setShufflePort(TaskScripts.SHUFFLE_PORT).addAllLikelyFiles(store.keptBefore())
        .setMemoryMb(config.getPool().getMemoryMb()).setKeepsLogs(archive != null)
        .setEncryptsShuffle(conf.getBoolean(TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_ENABLE_SSL, false)).build();
    losses = new WorkerLosses(tez::taskIn);
    pool = new WorkerPool(config.getPool(), welcome, losses, changes::release, trouble::set);
    workers = new WorkerService(pool, store);
    TaskFile taskSettings =
        store.pin(store.add(TezConstants.TEZ_PB_BINARY_CONF_NAME, new ByteArrayInputStream(settings.forTasks())));
    scripts = new TaskScripts(store, taskSettings, config.getUser(), shuffle);
    if (launch != null) {
      pool.prepareWith(scripts.preparation(launch.context().getEnvironment(), filesToLoadAhead()));
    }
    allocator = new Allocator(pool, attempt, tez::isIdle);
    InProcessYarn.install(allocator, new Launcher(pool, scripts));

    MasterClassPath classPath = new MasterClassPath(store, Path.of("").toAbsolutePath(), launch != null);
    runner = new DagRunner(
        new DagRunner.Parts(config, conf, ledger, tez, pool, store, classPath, recovery, trouble, archive));
    clientDags = new ClientDagService(config, ledger, runner, attempt, allocator.clientKey(),
        launch != null && launch.isSingleDag(), lease);
    tez.tellUserTo(lease::share);
    tez.serveClientsAt(clientDags);
  }

  void launchTez() throws IOException, InterruptedException {
    if (launch != null) {
      guessTasks();
    }
    tez.broken.thenRun(() -> ledger.stop("TezError"));
    // Tez recovers a DAG as it starts, so a replacement must first be sent that DAG's files.
    if (config.getAttempt() == 1) {
      tez.launch(conf);
    }
    if (config.getPool().getPrewarm() > 0) {
      runner.first(this::prewarm);
    }
    // A client takes a while to submit its first DAG.
    if (launch != null) {
      runner.first(HiveWarmup::initializeIfPresent);
    }
  }

  void takeDags() throws IOException, TezException {
    ledger.ready();
    clientDags.open(launch);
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

  /** Hive gives its tasks the files of its master. Of other clients, that is not known. */
  private List<TaskFile> filesToLoadAhead() {
    return HiveWarmup.isHivePresent() ? store.keptBefore() : List.of();
  }

  private void guessTasks() throws IOException {
    if (ClassOrder.of(conf) == ClassOrder.CLIENT
        && ClientFiles.need(launch.context().getEnvironment(), store.keptBefore(), store) == Need.NOTHING) {
      TaskGuess.of(conf, config.getPool()).filter(jvm -> jvm.launch().shape().isPlain()).ifPresent(pool::guess);
    }
  }

  private void prewarm() {
    try {
      PlanTaskConfiguration.Builder tasks =
          new Submission(SubmitRequest.getDefaultInstance(), config, conf, store).defaultTasks();
      allocator.prewarm(config.getPool().getPrewarm(), tasks.getMemoryMb(),
          scripts.launch(TaskDefaults.launchOptions(tasks, conf), TaskDefaults.environmentOf(tasks)));
    } catch (Refusal | IOException | TezException | RuntimeException e) {
      // The first DAG meets the same fault, and has a status to show it in.
      LoggerFactory.getLogger(Master.class).warn("Cannot prewarm: {}", e.getMessage());
    }
  }
}
