package io.tezoperator.master;

import com.google.protobuf.ByteString;
import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.clients.KeptResult;
import io.tezoperator.clients.Leases;
import io.tezoperator.common.Secrets;
import io.tezoperator.proto.AdmitRequest;
import io.tezoperator.proto.ClientDag;
import io.tezoperator.proto.ClientToken;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.Outcome;
import io.tezoperator.proto.Run;
import io.tezoperator.proto.SubmitRequest;
import io.tezoperator.tokens.TokenLease;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.security.client.ClientToAMTokenIdentifier;
import org.apache.hadoop.yarn.security.client.ClientToAMTokenSecretManager;
import org.apache.tez.client.TezAppMasterStatus;
import org.apache.tez.dag.api.SessionNotRunning;
import org.apache.tez.dag.api.TezConstants;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.app.dag.DAG;
import org.apache.tez.dag.app.dag.DAGState;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Takes stock clients' DAGs through the same ledger and runner as the operator's, and ends those of dead clients. */
final class ClientDagService {
  private static final Logger LOG = LoggerFactory.getLogger(ClientDagService.class);
  /** Older DAGs keep their outcome, but lose counters and vertices. */
  private static final int FULL_RESULTS = 100;
  /** As on YARN, time for the client of a single DAG to ask how it ended. */
  private static final long LINGER_SECONDS = 5;
  /** Every snapshot repeats this much of a query. */
  private static final int SHORT_SQL = 2000;

  final Leases leases = new Leases(System::currentTimeMillis);
  private final MasterConfig config;
  private final Ledger ledger;
  private final DagRunner runner;
  private final ApplicationAttemptId attempt;
  private final ClientToAMTokenSecretManager secrets;
  private final Map<String, Job> jobs = new ConcurrentHashMap<>();
  private final Queue<Job> recent = new ArrayDeque<>();
  private final AtomicLong serial = new AtomicLong();
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private volatile Job latest;
  private final boolean singleDag;
  private final TokenLease tokens;

  /** One client's DAG. */
  final class Job implements DagRunner.Listener {
    final CompletableFuture<String> dagId = new CompletableFuture<>();
    final CompletableFuture<Void> ended = new CompletableFuture<>();
    volatile KeptResult result;
    private final String key;
    private final String client;

    Job(String key, String client) {
      this.key = key;
      this.client = client;
    }

    @Override
    public void started(DAG dag) {
      LOG.info("A client's DAG has the id {}", dag.getID());
      jobs.put(dag.getID().toString(), this);
      dagId.complete(dag.getID().toString());
    }

    @Override
    public void concluded(DAG dag, DAGState state, String cause) {
      result = KeptResult.of(dag, state, cause);
      recent.add(this);
      if (recent.size() > FULL_RESULTS) {
        Job oldest = recent.remove();
        oldest.result = oldest.result.outcomeOnly();
      }
    }

    @Override
    public void ended(Run run) {
      String cause = run.getOutcome() == Outcome.OUTCOME_NEEDS_NEW_MASTER
          ? "this DAG's jars hold other versions of classes that the master has loaded" : run.getDiagnostics();
      dagId.completeExceptionally(new TezException("the DAG did not start (" + run.getOutcome() + "): " + cause));
      ended.complete(null);
    }

    void kill(String why) {
      runner.kill(key, Outcome.OUTCOME_KILLED, why);
    }
  }

  ClientDagService(MasterConfig config, Ledger ledger, DagRunner runner, ApplicationAttemptId attempt, byte[] key,
      boolean singleDag, TokenLease tokens) {
    this.tokens = tokens;
    this.singleDag = singleDag;
    this.config = config;
    this.ledger = ledger;
    this.runner = runner;
    this.attempt = attempt;
    this.secrets = new ClientToAMTokenSecretManager(attempt, key);
  }

  /** Once the master is ready. The launch is null unless the session is a client's. */
  void open(ClientLaunch launch) throws IOException, TezException {
    if (launch != null) {
      // It stands for the session's client until that has found the master.
      leases.grant("", config.getClient().getTimeoutMillis());
    }
    timer.scheduleWithFixedDelay(this::endWorkOfTheDead, 1, 1, TimeUnit.SECONDS);
    if (tokens.isOn()) {
      timer.scheduleWithFixedDelay(this::endBeforeTokensDo, 1, 1, TimeUnit.SECONDS);
    }
    if (singleDag) {
      DAGPlan plan = DAGPlan.parseFrom(Files.readAllBytes(Path.of(TezConstants.TEZ_PB_PLAN_BINARY_NAME)));
      begin("", plan, Map.of()).ended
          .thenRun(() -> timer.schedule(() -> ledger.stop("Finished"), LINGER_SECONDS, TimeUnit.SECONDS));
    }
  }

  void close() {
    timer.shutdownNow();
  }

  /** The operator's gateway has checked this client's rights. */
  ClientToken admit(AdmitRequest request) {
    if (request.hasTimeoutMillis()) {
      leases.grant(request.getClient(), request.getTimeoutMillis());
    }
    ClientToAMTokenIdentifier identifier = new ClientToAMTokenIdentifier(attempt, request.getClient());
    return ClientToken.newBuilder().setIdentifier(ByteString.copyFrom(identifier.getBytes()))
        .setPassword(ByteString.copyFrom(secrets.createPassword(identifier))).build();
  }

  TezAppMasterStatus status() {
    TezAppMasterStatus status = switch (ledger.stateForClient()) {
      case MASTER_STATE_READY -> TezAppMasterStatus.READY;
      case MASTER_STATE_RUNNING -> TezAppMasterStatus.RUNNING;
      case MASTER_STATE_SHUTDOWN -> TezAppMasterStatus.SHUTDOWN;
      default -> TezAppMasterStatus.INITIALIZING;
    };
    // The client of a single DAG would wait for ever on READY, and asks for DAG number 1 once it sees RUNNING.
    if (singleDag && status != TezAppMasterStatus.SHUTDOWN) {
      return jobs.isEmpty() ? TezAppMasterStatus.INITIALIZING : TezAppMasterStatus.RUNNING;
    }
    return status;
  }

  /** Returns the DAG's id once Tez has it. */
  String submit(String client, DAGPlan plan, Map<String, LocalResource> masterFiles) throws TezException {
    try {
      return begin(client, plan, masterFiles == null ? Map.of() : masterFiles).dagId.join();
    } catch (CompletionException e) {
      throw (TezException) e.getCause();
    } catch (IOException e) {
      throw new TezException(e);
    }
  }

  private synchronized Job begin(String client, DAGPlan plan, Map<String, LocalResource> masterFiles)
      throws IOException, TezException {
    long number = serial.incrementAndGet();
    SubmitRequest.Builder request = SubmitRequest.newBuilder().setKey("client-" + number)
        .setSerialized(plan.toByteString()).addAllMasterFiles(ClientLaunch.refsOf(masterFiles))
        .setClient(ClientDag.newBuilder().setNumber(number).setName(Secrets.redact(plan.getName()))
            .setQuery(plan.getCallerContext().getCallerId()).setSql(Details.sql(plan, SHORT_SQL))
            .setSubmittedMillis(System.currentTimeMillis()));
    if (config.hasDagDeadlineMillis()) {
      request.setDeadlineMillis(config.getDagDeadlineMillis());
    }
    // `kubectl tez logs` finds a DAG's lines by this one and the one with its id.
    LOG.info("A client submits a DAG for the query {}", request.getClient().getQuery().replaceAll("\\s", " "));
    Job job = new Job(request.getKey(), client);
    if (runner.submit(request.build(), job) != Ledger.Admission.ACCEPTED) {
      throw status() == TezAppMasterStatus.SHUTDOWN
          ? new SessionNotRunning("AM unable to accept new DAG submissions. In the process of shutting down")
          : new TezException("App master already running a DAG");
    }
    latest = job;
    return job;
  }

  /** Null for a DAG that no client submitted. */
  Job job(String dagId) {
    return jobs.get(dagId);
  }

  /** On a session made from a manifest, a client ends only its own DAG. */
  void stop(String client) {
    end(latest != null && latest.client.equals(client), "Finished", "its client stopped the session");
  }

  /** A TezClient sends its session's first tokens with every DAG. Hive opens a new session when it finds none. */
  private void endBeforeTokensDo() {
    if (tokens.isNearMaxAge()) {
      ledger.stopIfIdle("TokensExpired");
    }
  }

  private void endWorkOfTheDead() {
    if (config.hasClient() ? !leases.isAnyAlive() : latest != null && !leases.isAlive(latest.client)) {
      end(true, "ClientLost", "its client has stopped answering");
    }
  }

  private synchronized void end(boolean ownsLatest, String reason, String why) {
    if (config.hasClient()) {
      ledger.stop(reason);
    }
    if (latest != null && (ownsLatest || config.hasClient())) {
      latest.kill(why);
    }
  }
}
