package io.tezoperator.master;

import com.google.protobuf.ServiceException;
import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.proto.AdmitRequest;
import io.tezoperator.proto.ClientConfig;
import io.tezoperator.proto.ClientToken;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.Pool;
import io.tezoperator.rehearsal.Stage;
import io.tezoperator.rehearsal.ThreadWorker;
import io.tezoperator.seam.TokenOnly;
import io.tezoperator.settings.Settings;
import io.tezoperator.tokens.Tokens;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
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

/** Runs a whole master on loopback, and plays its client. */
final class MasterRehearsal {
  private static final int DAGS = 30;
  private static final int TASKS = 10;
  private static final int TASK_MB = 100;
  private static final long LEASE_MILLIS = 600_000;
  /** On a busy node, a standby that is ready serves better than one that is warmer. */
  private static final long LONGEST_MILLIS = 10_000;

  private final Master master;

  private MasterRehearsal(Master master) {
    this.master = master;
  }

  /** Of the session it takes only the operator's own settings, so it touches no storage and needs no credential. */
  static void run(MasterConfig session, Path folder)
      throws IOException, InterruptedException, Refusal, ServiceException, TezException {
    MasterConfig config = MasterConfig.newBuilder().setApplicationId(Stage.APPLICATION).setAttempt(1)
        .setUser(Stage.USER).setClient(ClientConfig.newBuilder().setTimeoutMillis(LEASE_MILLIS))
        .setPool(Pool.newBuilder().setMemoryMb(TASK_MB).setCores(1).setMin(1).setMax(1))
        .setProgressIntervalMillis(session.getProgressIntervalMillis())
        .putAllDefaults(session.getDefaultsMap()).putAllOwned(session.getOwnedMap())
        .putAllOwned(Map.of(Settings.AUTHENTICATION, "simple", TezConfiguration.DAG_RECOVERY_ENABLED, "false",
            TezConfiguration.TEZ_AM_CONTAINER_IDLE_RELEASE_TIMEOUT_MIN_MILLIS, "-1"))
        .removeOwned(TezConfiguration.TEZ_AM_CLIENT_AM_PORT_RANGE)
        .removeOwned(TezConfiguration.TEZ_AM_TASK_AM_PORT_RANGE).build();
    new MasterRehearsal(new Master(config, plainLaunch(), folder, TokenOnly.LOOPBACK)).play(folder);
  }

  private static ClientLaunch plainLaunch() throws IOException {
    ConfigurationProto.Builder settings = ConfigurationProto.newBuilder();
    Configuration defaults = new Configuration(false);
    defaults.addResource("core-default.xml");
    TezUtils.populateConfProtoFromEntries(defaults, settings);
    return new ClientLaunch(ContainerLaunchContext.newInstance(Map.of(), Map.of(), List.of(), Map.of(),
        Tokens.encode(new Credentials()).asReadOnlyByteBuffer(), Map.of()), settings.build());
  }

  private void play(Path folder) throws IOException, InterruptedException, ServiceException, TezException {
    ThreadWorker worker = new ThreadWorker(master.workers, master.conf, folder);
    master.launchTez();
    master.takeDags();
    DAGClientAMProtocolBlockingPB client = connect();
    long end = System.currentTimeMillis() + LONGEST_MILLIS;
    for (int i = 0; i < DAGS && System.currentTimeMillis() < end; i++) {
      runDag(client);
    }
    RPC.stopProxy(client);
    master.pool.settle(true);
    worker.close();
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
    } while (!new DAGStatus(status, null).isCompleted());
    if (status.getState() != DAGStatusStateProto.DAG_SUCCEEDED) {
      throw new TezException("the rehearsal's DAG failed: " + status.getDiagnosticsList());
    }
  }
}
