package io.tezoperator.master;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.files.FileStore;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.Outcome;
import io.tezoperator.proto.Pool;
import io.tezoperator.proto.PrepareStep;
import io.tezoperator.proto.Run;
import io.tezoperator.proto.SubmitRequest;
import io.tezoperator.proto.Welcome;
import io.tezoperator.seam.WorkerLosses;
import io.tezoperator.seam.WorkerPool;
import io.tezoperator.settings.Settings;
import io.tezoperator.submit.MasterClassPath;
import io.tezoperator.tokens.TokenLease;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.tez.dag.api.DAG;
import org.apache.tez.dag.api.ProcessorDescriptor;
import org.apache.tez.dag.api.Vertex;
import org.apache.tez.runtime.library.processor.SleepProcessor;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** The runner with a real Tez master in this JVM, whose tasks are threads. */
class DagRunnerTest {
  private final Ledger ledger = new Ledger(System::currentTimeMillis, () -> {});
  private Path home;
  private DagRunner runner;

  @BeforeEach
  void startTez() throws Exception {
    // Tez goes on writing there until the JVM ends, so the folder goes with the build.
    home = Files.createTempDirectory(Path.of("target").toAbsolutePath(), "master");
    MasterConfig config = MasterConfig.newBuilder().setLocal(true).setUser("tez").setAttempt(1)
        .setApplicationId("application_1_1").setPool(Pool.newBuilder().setMemoryMb(2048).setCores(1))
        .setProgressIntervalMillis(100)
        .putAllOwned(Map.of("tez.local.mode", "true", "tez.dag.recovery.enabled", "false",
            "tez.local.mode.without.network", "true", "tez.am.tez-ui.webservice.enable", "false",
            "tez.staging-dir", home.resolve("staging").toUri().toString())).build();
    Configuration conf = new Settings(config, null).configuration();
    Credentials tokens = Master.logIn(config, conf, null);
    Master.layOut(home);
    Master.addJobToken(config, conf, tokens);
    ApplicationAttemptId attempt = ApplicationAttemptId.newInstance(ApplicationId.newInstance(1, 1), 1);
    TezMaster tez = new TezMaster(attempt, "127.0.0.1", home, tokens, "tez", true, null);
    WorkerPool pool = new WorkerPool(config.getPool(), Welcome.getDefaultInstance(), new WorkerLosses(tez::taskIn),
        () -> {}, trouble -> {});
    FileStore store = new FileStore(home.resolve("files"));
    runner = new DagRunner(new DagRunner.Parts(config, conf, ledger, tez, pool, store,
        new MasterClassPath(store, home, false), new RecoveryLog(config, conf), new AtomicReference<>(""), null));
    tez.serveClientsAt(new ClientDagService(config, ledger, runner, attempt, new byte[32], false,
        new TokenLease(config.getKerberos(), UserGroupInformation.getLoginUser(), false, trouble -> {})));
    tez.launch(conf);
    ledger.ready();
  }

  private static SubmitRequest.Builder sleeps(String key, String processor, int millis) throws IOException {
    ProcessorDescriptor descriptor = ProcessorDescriptor.create(processor)
        .setUserPayload(new SleepProcessor.SleepProcessorConfig(millis).toUserPayload());
    DAG dag = DAG.create(key).addVertex(Vertex.create("V", descriptor, 1, Resource.newInstance(100, 1)));
    return SubmitRequest.newBuilder().setKey(key)
        .setSerialized(dag.createDag(new Configuration(), null, null, null, false).toByteString());
  }

  private Run resultOf(SubmitRequest.Builder request) throws Exception {
    CompletableFuture<Run> result = new CompletableFuture<>();
    assertEquals(Ledger.Admission.ACCEPTED, runner.submit(request.build(), new DagRunner.Listener() {
      @Override
      public void ended(Run run) {
        result.complete(run);
      }
    }));
    return result.get(2, TimeUnit.MINUTES);
  }

  @Test
  void aRefusedRunTouchesNothingAndTheNextOneRuns() throws Exception {
    Path old = Files.writeString(home.resolve("old"), "yesterday");
    PrepareStep delete = PrepareStep.newBuilder().setDelete("file://" + old).build();
    Run refused = resultOf(sleeps("a", "no.such.Processor", 0).addPrepare(delete));
    assertEquals(List.of(Outcome.OUTCOME_REFUSED, "ClassNotFound"), List.of(refused.getOutcome(), refused.getReason()));
    assertTrue(Files.exists(old));
    Run next = resultOf(sleeps("b", SleepProcessor.class.getName(), 0).addPrepare(delete));
    assertEquals(Outcome.OUTCOME_SUCCEEDED, next.getOutcome(), next.getDiagnostics());
    assertTrue(Files.notExists(old));
  }

  @Test
  void theMasterKeepsADeadlineWithoutTheOperator() throws Exception {
    Run run = resultOf(sleeps("a", SleepProcessor.class.getName(), 3_600_000).setDeadlineMillis(1_000));
    assertEquals(Outcome.OUTCOME_DEADLINE_EXCEEDED, run.getOutcome(), run.getDiagnostics());
  }
}
