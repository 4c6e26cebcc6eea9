package io.tezoperator.master;

import io.tezoperator.common.Diagnostics;
import io.tezoperator.common.Refusal;
import io.tezoperator.common.Secrets;
import io.tezoperator.files.FileStore;
import io.tezoperator.logs.LogArchive;
import io.tezoperator.proto.KerberosConfig;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.Outcome;
import io.tezoperator.proto.Run;
import io.tezoperator.proto.SubmitRequest;
import io.tezoperator.seam.WorkerPool;
import io.tezoperator.sinks.Publication;
import io.tezoperator.submit.MasterClassPath;
import io.tezoperator.submit.Submission;
import io.tezoperator.tokens.KerberosFailure;
import io.tezoperator.tokens.TokenLease;
import java.io.IOException;
import java.security.PrivilegedAction;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.StringUtils;
import org.apache.tez.common.TezClassLoader;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.api.records.DAGProtos.PlanEdgeSchedulingType;
import org.apache.tez.dag.app.dag.DAG;
import org.apache.tez.dag.app.dag.DAGState;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes one accepted run at a time from its checks to its result. */
final class DagRunner {
  private static final Logger LOG = LoggerFactory.getLogger(DagRunner.class);
  /** Longer than the operator's own grace period: this is for when the operator is away. */
  private static final long GRACE_SECONDS = 30;
  private static final String MASTER_LOST = "MasterLost";
  private static final long KILL_CHECK_MILLIS = 100;
  /** Reports take at most one part in this many of a core. */
  private static final long REPORTING_SHARE = 50;

  record Parts(MasterConfig config, Configuration conf, Ledger ledger, TezMaster tez,
      WorkerPool pool, FileStore store, MasterClassPath classPath, RecoveryLog recovery,
      AtomicReference<String> trouble, LogArchive archive) {}

  /** Follows one run, on the runner's thread. */
  interface Listener {
    default void started(DAG dag) {}

    /** Nothing of the DAG runs any more. Unless the cause is empty, it and the state replace what Tez says. */
    default void concluded(DAG dag, DAGState state, String cause) {}

    /** The ledger has the result, and takes the next run. */
    default void ended(Run run) {}
  }

  final KeptDetails details = new KeptDetails();
  private final Parts parts;
  private long startMillis;
  private Listener listener;
  private volatile Publication publication;
  private volatile String killCause = "";
  private final Ledger ledger;
  private final ExecutorService thread = Executors.newSingleThreadExecutor(task -> {
    Thread runner = new Thread(task, "DagRunner");
    runner.setContextClassLoader(TezClassLoader.getInstance());
    return runner;
  });
  private final ScheduledThreadPoolExecutor timers = new ScheduledThreadPoolExecutor(1);

  DagRunner(Parts parts) {
    this.parts = parts;
    this.ledger = parts.ledger();
    timers.setRemoveOnCancelPolicy(true);
  }

  /** Ends its threads. No DAG may be running. */
  void close() {
    thread.shutdown();
    timers.shutdownNow();
  }

  /** Runs before any DAG that is submitted later. */
  void first(Runnable job) {
    thread.execute(job);
  }

  Ledger.Admission submit(SubmitRequest request, Listener follower) {
    Run.Builder run = Run.newBuilder().setKey(request.getKey());
    if (request.hasClient()) {
      run.setClient(request.getClient());
    }
    Ledger.Admission admission = ledger.admit(run.build(), request.getResume());
    if (admission == Ledger.Admission.ACCEPTED) {
      Future<?> deadline = !request.hasDeadlineMillis() ? new CompletableFuture<>() : timers.schedule(
          () -> kill(request.getKey(), Outcome.OUTCOME_DEADLINE_EXCEEDED, "it did not end within its deadline"),
          request.getDeadlineMillis(), TimeUnit.MILLISECONDS);
      thread.execute(() -> {
        listener = follower;
        startMillis = System.currentTimeMillis();
        runAsNewUser(request, run);
        deadline.cancel(false);
      });
    }
    return admission;
  }

  synchronized void kill(String key, Outcome as, String cause) {
    if (ledger.isCurrent(key) && ledger.killedAs() == null) {
      killCause = as == Outcome.OUTCOME_FAILED ? cause : "the DAG was killed, since " + cause;
    }
    if (ledger.kill(key, as)) {
      timers.schedule(() -> {
        if (ledger.isCurrent(key)) {
          LOG.error("Run {} has not ended {} s after it was killed", key, GRACE_SECONDS);
          parts.pool().close();
          Main.exit(parts.config(), 1, "a killed DAG did not end in time");
        }
      }, GRACE_SECONDS, TimeUnit.SECONDS);
    }
  }

  /** Fails the current run, for a fault that Tez would go on repeating. */
  void failForWorkers(String cause) {
    ledger.currentKey().ifPresent(key -> kill(key, Outcome.OUTCOME_FAILED, cause));
  }

  /** For a master that has been told to end. Returns false if the current run is about to have a result. */
  boolean abandon() {
    if (ledger.currentKey().isEmpty() || !parts.tez().freezeBeforeCommit()) {
      return false;
    }
    ledger.ruleOutSuccess();
    return true;
  }

  /** Hadoop caches file systems by user, and an earlier DAG's would carry that DAG's settings. */
  private void runAsNewUser(SubmitRequest request, Run.Builder run) {
    UserGroupInformation user = UserGroupInformation.createRemoteUser(parts.config().getUser());
    user.addCredentials(parts.tez().credentials);
    parts.trouble().set("");
    // A client may bring the same tokens for its next DAG, so only those that the keeper has issued are cancelled.
    KerberosConfig kerberos = parts.config().getKerberos();
    boolean cancels = kerberos.getIssues() && Master.cancelsTokens(parts.conf());
    String thenStop;
    try (TokenLease lease = new TokenLease(kerberos, user, cancels, parts.trouble()::set)) {
      thenStop = user.doAs((PrivilegedAction<String>) () -> run(request, run, lease));
    }
    LOG.info("Run {} ended: {}", request.getKey(), run.getOutcome());
    if (!run.getLogFolder().isEmpty()) {
      parts.archive().close().ifPresent(shortfall -> {
        parts.trouble().set(shortfall.message());
        if (shortfall.isLost()) {
          run.clearLogFolder();
        }
      });
    }
    try {
      FileSystem.closeAllForUGI(user);
      parts.store().clear();
    } catch (IOException e) {
      LOG.warn("Could not clean up after run {}", request.getKey(), e);
    }
    run.setDiagnostics(Diagnostics.abridged(run.getDiagnostics()));
    ledger.finish(withTrouble(run), thenStop);
    listener.ended(run.build());
  }

  /** Fills in the result, and returns why this master must stop, or null. */
  private String run(SubmitRequest request, Run.Builder run, TokenLease lease) {
    if (!request.getResume() && !parts.tez().isLaunched()) {
      run.setOutcome(Outcome.OUTCOME_NEEDS_NEW_MASTER);
      return "NothingToRecover";
    }
    Submission submission = new Submission(request, parts.config(), parts.conf(), parts.store());
    DAGPlan plan;
    try {
      plan = submission.check(lease);
      if (!submission.load(parts.classPath())) {
        run.setOutcome(Outcome.OUTCOME_NEEDS_NEW_MASTER);
        // A client cannot follow its session to a new master.
        return request.hasClient() ? null : "ClassesChanged";
      }
    } catch (Refusal e) {
      run.setOutcome(Outcome.OUTCOME_REFUSED).setReason(e.reason()).setDiagnostics(e.getMessage());
      return null;
    } catch (KerberosFailure e) {
      run.setOutcome(Outcome.OUTCOME_FAILED).setReason("KerberosFailed").setDiagnostics(e.getMessage());
      return null;
    } catch (IOException | TezException | RuntimeException | Error e) {
      LOG.warn("Could not check run {}", request.getKey(), e);
      run.setOutcome(Outcome.OUTCOME_FAILED).setReason("CheckFailed").setDiagnostics(StringUtils.stringifyException(e));
      return null;
    }
    if (!ledger.begin()) {
      run.setOutcome(ledger.killedAs());
      return null;
    }
    publication = submission.publication();
    // Tez gives each DAG its master's tokens. In the plan, they would reach the recovery log.
    Credentials lent = request.hasClient() ? new Credentials() : lease.tokens();
    parts.tez().lend(lent);
    try {
      return prepareAndRun(request, submission, plan, run);
    } finally {
      parts.tez().lend(new Credentials());
      publication.release();
      // Only a local run's tasks, which are threads, can outlast their DAG.
      publication = parts.config().getLocal() ? publication : null;
    }
  }

  private String prepareAndRun(SubmitRequest request, Submission submission, DAGPlan plan, Run.Builder run) {
    try {
      if (!request.getResume()) {
        submission.prepare();
      }
    } catch (Refusal e) {
      run.setOutcome(Outcome.OUTCOME_FAILED).setReason(e.reason()).setDiagnostics(e.getMessage());
      return null;
    } catch (IOException | RuntimeException e) {
      run.setOutcome(Outcome.OUTCOME_FAILED).setReason("PrepareFailed").setDiagnostics(e.getMessage() + "");
      return null;
    }
    try {
      return request.getResume() ? resume(plan, run) : execute(plan, run);
    } catch (IOException | TezException | InterruptedException | ExecutionException | RuntimeException | Error e) {
      // A submit that throws half way leaves Tez "already running a DAG" for good.
      LOG.error("Tez could not run {}", request.getKey(), e);
      run.setOutcome(Outcome.OUTCOME_ERROR).setDiagnostics(StringUtils.stringifyException(e));
      return "TezError";
    }
  }

  private String execute(DAGPlan plan, Run.Builder run) throws TezException, InterruptedException, ExecutionException {
    TezMaster tez = parts.tez();
    CompletableFuture<DAGState> ending = tez.nextEnding();
    parts.pool().dagStarted();
    tez.submitDAGToAppMaster(plan, null);
    return conclude(tez.getContext().getCurrentDAG(), ending, run);
  }

  private String resume(DAGPlan plan, Run.Builder run)
      throws IOException, TezException, InterruptedException, ExecutionException {
    TezMaster tez = parts.tez();
    CompletableFuture<DAGState> ending = tez.nextEnding();
    String obstacle;
    if (parts.config().getRecoveryFolder().isEmpty()) {
      obstacle = "";
    } else if (plan.getEdgeList().stream()
        .anyMatch(edge -> edge.getSchedulingType() == PlanEdgeSchedulingType.CONCURRENT)) {
      obstacle = "Tez cannot recover a DAG with a concurrent edge. ";
    } else {
      parts.pool().dagStarted();
      tez.launch(parts.conf());
      DAG dag = tez.getContext().getCurrentDAG();
      if (dag != null && run.getKey().equals(dag.getConf().get(Submission.RUN_KEY))) {
        parts.trouble().set("the master was lost, and a new one took the DAG up from the recovery log");
        return conclude(dag, ending, run);
      }
      obstacle = "The recovery log does not hold this DAG. ";
    }
    settleSinks(obstacle, run);
    return "NothingToRecover";
  }

  /** For a lost master's DAG that cannot go on. What that master has left of its sinks decides how it has ended. */
  private void settleSinks(String obstacle, Run.Builder run) throws IOException {
    switch (publication.remains()) {
      case COMMITTED -> {
        try {
          publication.finish();
          parts.trouble().set("the master was lost as it published the sinks, and a new one completed that");
          run.setOutcome(Outcome.OUTCOME_SUCCEEDED);
        } catch (Refusal e) {
          run.setOutcome(Outcome.OUTCOME_FAILED).setReason(e.reason()).setDiagnostics(e.getMessage());
        }
      }
      case UNCOMMITTED -> run.setOutcome(Outcome.OUTCOME_FAILED).setReason(MASTER_LOST)
          .setDiagnostics(obstacle + publication.takeBack());
      default -> run.setOutcome(Outcome.OUTCOME_REFUSED).setReason(MASTER_LOST)
          .setDiagnostics(obstacle + "It has left no sink half published.");
    }
  }

  private String conclude(DAG dag, CompletableFuture<DAGState> ending, Run.Builder run)
      throws TezException, InterruptedException, ExecutionException {
    listener.started(dag);
    if (parts.archive() != null) {
      int master = parts.config().getAttempt();
      run.setLogFolder(parts.config().getLogFolder() + "/" + dag.getID() + (master > 1 ? "-master-" + master : ""));
      parts.archive().open(new Path(run.getLogFolder()), parts.conf());
    }
    DAGState state = follow(dag, ending, run);
    if (state == DAGState.FAILED) {
      run.setLogTail(Secrets.redact(parts.pool().lastLines(Reports.lastToFail(dag))));
    }
    if (state != DAGState.SUCCEEDED) {
      ledger.ruleOutSuccess();
      parts.pool().settle(state != DAGState.FAILED);
    }
    parts.pool().dagEnded(dag.getID().getId());
    parts.recovery().dropAllBut(dag.getID().toString());
    Reports.result(dag, run);
    String cause = state == DAGState.KILLED && ledger.killedAs() != null ? killCause : "";
    if (state == DAGState.KILLED && ledger.killedAs() == Outcome.OUTCOME_FAILED) {
      state = DAGState.FAILED;
      run.setReason("WorkerFailed");
    }
    Optional<Refusal> unpublished =
        state == DAGState.SUCCEEDED ? publish(dag, run.getKey()) : explainFailure(state);
    if (unpublished.isPresent()) {
      state = DAGState.FAILED;
      cause = unpublished.get().getMessage();
      run.setReason(unpublished.get().reason()).clearFailedVertex();
    }
    listener.concluded(dag, state, cause);
    run.setDiagnostics(cause.isEmpty() ? run.getDiagnostics() : cause);
    details.keep(dag, run.build(), startMillis);
    switch (state) {
      case SUCCEEDED -> run.setOutcome(Outcome.OUTCOME_SUCCEEDED);
      case FAILED -> run.setOutcome(Outcome.OUTCOME_FAILED);
      case KILLED -> run.setOutcome(ledger.killedAs() == null ? Outcome.OUTCOME_KILLED : ledger.killedAs());
      default -> {
        run.setOutcome(Outcome.OUTCOME_ERROR)
            .setDiagnostics(run.getDiagnostics() + "\n" + parts.tez().broken.getNow(""));
        return "TezError";
      }
    }
    // In local mode a task is a thread, which only the end of the JVM is sure to stop.
    return state == DAGState.KILLED && parts.config().getLocal() ? "TasksKilled" : null;
  }

  /** Returns what kept the DAG's output from its readers. */
  private Optional<Refusal> publish(DAG dag, String key) {
    try {
      if (!parts.recovery().wasPublished(key)) {
        publication.install((vertex, output) -> Reports.records(dag, vertex, output));
        parts.recovery().notePublished(key);
      }
      publication.finish();
      return Optional.empty();
    } catch (Refusal e) {
      return Optional.of(e);
    } catch (IOException e) {
      return Optional.of(new Refusal("PublishFailed", "the recovery log cannot be read: " + e));
    }
  }

  /** Returns the cause of a DAG's failure, if that is not the one that Tez gives. */
  private Optional<Refusal> explainFailure(DAGState state) {
    if (state != DAGState.FAILED) {
      return Optional.empty();
    }
    if (parts.tez().wasLostInCommit()) {
      return Optional.of(new Refusal(MASTER_LOST, "Tez was committing its outputs, which it cannot take up again. "
          + publication.takeBack()));
    }
    try {
      return publication.overtaken();
    } catch (IOException | RuntimeException e) {
      LOG.warn("Could not look at the sinks", e);
      return Optional.empty();
    }
  }

  /** Removes what the last run has not published. Its tasks may have written on after it ended, or was abandoned. */
  void cleanUp() {
    Optional.ofNullable(publication).ifPresent(Publication::release);
  }

  private DAGState follow(DAG dag, CompletableFuture<DAGState> ending, Run.Builder run)
      throws TezException, InterruptedException, ExecutionException {
    boolean killSent = false;
    long nextReport = System.currentTimeMillis() + parts.config().getProgressIntervalMillis();
    while (true) {
      try {
        return ending.get(KILL_CHECK_MILLIS, TimeUnit.MILLISECONDS);
      } catch (TimeoutException e) {
        if (!killSent && ledger.killedAs() != null) {
          killSent = true;
          parts.tez().tryKillDAG(dag, killCause);
        }
        if (killSent && dag.getState() == DAGState.TERMINATING) {
          ledger.ruleOutSuccess();
        }
        long now = System.currentTimeMillis();
        if (now >= nextReport) {
          Reports.progress(dag, run);
          ledger.progress(withTrouble(run));
          // A report walks every task, so a large DAG gets fewer of them.
          long cost = System.currentTimeMillis() - now;
          nextReport = now + Math.max(parts.config().getProgressIntervalMillis(), cost * REPORTING_SHARE);
        }
      }
    }
  }

  private Run withTrouble(Run.Builder run) {
    return run.setTrouble(Secrets.redact(parts.trouble().get())).build();
  }
}
