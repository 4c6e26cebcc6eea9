package io.tezoperator.master;

import com.google.protobuf.ByteString;
import com.google.protobuf.ServiceException;
import io.grpc.stub.StreamObserver;
import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.proto.AdmitRequest;
import io.tezoperator.proto.ClientConfig;
import io.tezoperator.proto.ClientToken;
import io.tezoperator.proto.Hello;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.Pool;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.proto.WorkerCommand;
import io.tezoperator.rehearsal.Stage;
import io.tezoperator.seam.TokenOnly;
import io.tezoperator.settings.Settings;
import io.tezoperator.task.TaskMain;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.DataOutputBuffer;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.Token;
import org.apache.hadoop.yarn.security.client.ClientToAMTokenIdentifier;
import org.apache.tez.client.TezClientUtils;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.DAG;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.Vertex;
import org.apache.tez.dag.api.client.DAGStatus;
import org.apache.tez.dag.api.client.rpc.DAGClientAMProtocolBlockingPB;
import org.apache.tez.dag.api.client.rpc.DAGClientAMProtocolRPC.GetAMStatusRequestProto;
import org.apache.tez.dag.api.client.rpc.DAGClientAMProtocolRPC.GetDAGStatusRequestProto;
import org.apache.tez.dag.api.client.rpc.DAGClientAMProtocolRPC.SubmitDAGRequestProto;
import org.apache.tez.dag.api.records.DAGProtos.ConfigurationProto;
import org.apache.tez.dag.api.records.DAGProtos.DAGStatusProto;
import org.apache.tez.dag.api.records.DAGProtos.DAGStatusStateProto;
import org.apache.tez.dag.api.records.DAGProtos.StatusGetOptsProto;
import org.apache.tez.runtime.task.TezChild;

/** Runs a whole master on loopback, and plays both its client and its worker, whose JVM is a thread. */
final class MasterRehearsal implements StreamObserver<WorkerCommand> {
  private static final int DAGS = 30;
  private static final int TASKS = 10;
  private static final int TASK_MB = 100;
  private static final long PATIENCE_MILLIS = 600_000;

  private final Master master;
  private final Path folder;
  private final ExecutorService jvm = Executors.newSingleThreadExecutor();
  private final CompletableFuture<TezChild> taskLoop = new CompletableFuture<>();

  private MasterRehearsal(Master master, Path folder) {
    this.master = master;
    this.folder = folder;
  }

  /** Of the session it takes only the operator's own settings, so it touches no storage and needs no credential. */
  static void run(MasterConfig session, Path folder)
      throws IOException, InterruptedException, Refusal, ServiceException, TezException {
    MasterConfig config = MasterConfig.newBuilder().setApplicationId(Stage.APPLICATION).setAttempt(1)
        .setUser(Stage.USER).setClient(ClientConfig.newBuilder().setTimeoutMillis(PATIENCE_MILLIS))
        .setPool(Pool.newBuilder().setMemoryMb(TASK_MB).setCores(1).setMin(1).setMax(1))
        .setProgressIntervalMillis(session.getProgressIntervalMillis())
        .putAllDefaults(session.getDefaultsMap()).putAllOwned(session.getOwnedMap())
        .putAllOwned(Map.of(Settings.AUTHENTICATION, "simple", TezConfiguration.DAG_RECOVERY_ENABLED, "false",
            TezConfiguration.TEZ_AM_CONTAINER_IDLE_RELEASE_TIMEOUT_MIN_MILLIS, "-1"))
        .removeOwned(TezConfiguration.TEZ_AM_CLIENT_AM_PORT_RANGE)
        .removeOwned(TezConfiguration.TEZ_AM_TASK_AM_PORT_RANGE).build();
    new MasterRehearsal(new Master(config, plainLaunch(), folder, TokenOnly.LOOPBACK), folder).play();
  }

  private static ClientLaunch plainLaunch() throws IOException {
    DataOutputBuffer tokens = new DataOutputBuffer();
    new Credentials().writeTokenStorageToStream(tokens);
    ConfigurationProto.Builder settings = ConfigurationProto.newBuilder();
    Configuration defaults = new Configuration(false);
    defaults.addResource("core-default.xml");
    TezUtils.populateConfProtoFromEntries(defaults, settings);
    return new ClientLaunch(ContainerLaunchContext.newInstance(Map.of(), Map.of(), List.of(), Map.of(),
        ByteBuffer.wrap(tokens.getData(), 0, tokens.getLength()), Map.of()), settings.build());
  }

  private void play() throws IOException, InterruptedException, ServiceException, TezException {
    master.workers.adopt(Hello.newBuilder().setPod("worker").setAddress(TokenOnly.LOOPBACK).build(), this, null);
    master.launchTez();
    master.takeDags();
    DAGClientAMProtocolBlockingPB client = connect();
    for (int i = 0; i < DAGS; i++) {
      runDag(client);
    }
    RPC.stopProxy(client);
    taskLoop.join().shutdown();
    jvm.shutdownNow();
    jvm.awaitTermination(PATIENCE_MILLIS, TimeUnit.MILLISECONDS);
    master.tez.stop();
    TokenOnly.stopServers();
    master.runner.close();
    master.clientDags.close();
  }

  private DAGClientAMProtocolBlockingPB connect() throws IOException {
    ClientToken admitted = master.clientDags.admit(AdmitRequest.newBuilder().setClient(Stage.USER).build());
    Token token = Token.newInstance(admitted.getIdentifier().toByteArray(),
        ClientToAMTokenIdentifier.KIND_NAME.toString(), admitted.getPassword().toByteArray(), "");
    return TezClientUtils.getAMProxy(master.conf, TokenOnly.LOOPBACK, master.tez.getRpcPort(), token,
        UserGroupInformation.createRemoteUser(Stage.USER));
  }

  private void runDag(DAGClientAMProtocolBlockingPB client) throws ServiceException, TezException {
    client.getAMStatus(null, GetAMStatusRequestProto.getDefaultInstance());
    DAG dag = DAG.create("Rehearsal")
        .addVertex(Vertex.create("Nothing", Stage.doingNothing(), TASKS, Resource.newInstance(TASK_MB, 1)));
    String id = client.submitDAG(null, SubmitDAGRequestProto.newBuilder()
        .setDAGPlan(dag.createDag(master.conf, new Credentials(), null, null, false)).build()).getDagId();
    DAGStatusProto status;
    do {
      status = client.getDAGStatus(null, GetDAGStatusRequestProto.newBuilder().setDagId(id).setTimeout(1000)
          .addStatusOptions(StatusGetOptsProto.GET_COUNTERS).build()).getDagStatus();
    } while (!taskLoop.isCompletedExceptionally() && !new DAGStatus(status, null).isCompleted());
    if (status.getState() != DAGStatusStateProto.DAG_SUCCEEDED) {
      throw new TezException("the rehearsal's DAG failed: " + status.getDiagnosticsList(),
          taskLoop.handle((loop, cause) -> cause).getNow(null));
    }
  }

  @Override
  public void onNext(WorkerCommand command) {
    if (command.hasAssign()) {
      jvm.execute(() -> runTasks(command.getAssign().getInput()));
    }
  }

  private void runTasks(ByteString input) {
    try {
      TaskAssignment assignment = TaskAssignment.parseFrom(input);
      taskLoop.complete(Stage.taskLoop(new Configuration(master.conf), assignment.getArgumentsList(),
          TaskMain.credentialsOf(assignment), folder));
      taskLoop.join().run();
    } catch (IOException | InterruptedException | TezException | RuntimeException e) {
      taskLoop.obtrudeException(e);
    }
  }

  @Override
  public void onError(Throwable cause) {}

  @Override
  public void onCompleted() {}
}
