package io.tezoperator.rehearsal;

import io.tezoperator.seam.TokenOnly;
import io.tezoperator.task.PosixLocalFileSystem;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.ipc.ProtocolSignature;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.tez.common.ContainerContext;
import org.apache.tez.common.ContainerTask;
import org.apache.tez.common.TezTaskUmbilicalProtocol;
import org.apache.tez.common.security.JobTokenIdentifier;
import org.apache.tez.common.security.JobTokenSecretManager;
import org.apache.tez.common.security.TokenCache;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.records.TezTaskAttemptID;
import org.apache.tez.runtime.api.impl.TaskSpec;
import org.apache.tez.runtime.api.impl.TezHeartbeatRequest;
import org.apache.tez.runtime.api.impl.TezHeartbeatResponse;
import org.apache.tez.runtime.task.TezChild.ContainerExecutionResult;

/** Plays the master for a task loop in the same JVM, over Hadoop's RPC on loopback. */
final class TaskRehearsal implements TezTaskUmbilicalProtocol {
  private static final int TASKS = 300;

  private int given;

  private TaskRehearsal() {}

  @SuppressWarnings("deprecation") // Tez's protocol for tasks uses this engine.
  static void run(Path folder) throws IOException, InterruptedException, TezException {
    Configuration conf = new Configuration();
    conf.setClass("fs.file.impl", PosixLocalFileSystem.class, FileSystem.class);
    // Hadoop keeps the first engine that it is given for a protocol, so this must be the one that tasks use.
    RPC.setProtocolEngine(conf, TezTaskUmbilicalProtocol.class, TokenOnly.Writable.class);
    UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser(Stage.USER));
    FileSystem.getLocal(conf);

    JobTokenSecretManager secrets = new JobTokenSecretManager(conf);
    Token<JobTokenIdentifier> token = new Token<>(new JobTokenIdentifier(new Text(Stage.APPLICATION)), secrets);
    secrets.addTokenForJob(Stage.APPLICATION, token);
    Credentials credentials = new Credentials();
    TokenCache.setSessionToken(token, credentials);

    RPC.Server server = new org.apache.hadoop.ipc.WritableRpcEngine().getServer(TezTaskUmbilicalProtocol.class,
        new TaskRehearsal(), TokenOnly.LOOPBACK, 0, 1, 1, -1, false, TokenOnly.requireToken(conf), secrets, null, null);
    server.start();
    List<String> arguments =
        List.of(TokenOnly.LOOPBACK, "" + server.getPort(), "container_1_0001_01_000002", Stage.APPLICATION);
    ContainerExecutionResult result = Stage.taskLoop(conf, arguments, credentials, folder).run();
    server.stop();
    if (result.getExitStatus() != ContainerExecutionResult.ExitStatus.SUCCESS) {
      throw new TezException(result.getErrorMessage(), result.getThrowable());
    }
  }

  @Override
  public synchronized ContainerTask getTask(ContainerContext jvm) {
    if (given == TASKS || SpareMain.hasInput()) {
      return new ContainerTask(null, true, null, null, false);
    }
    TezTaskAttemptID attempt = TezTaskAttemptID.fromString("attempt_1_0001_1_00_" + given++ + "_0");
    TaskSpec task = new TaskSpec(attempt, "Rehearsal", "Nothing", TASKS, Stage.doingNothing(), List.of(), List.of(),
        null, new Configuration(false));
    return new ContainerTask(task, false, null, new Credentials(), true);
  }

  @Override
  public TezHeartbeatResponse heartbeat(TezHeartbeatRequest request) {
    TezHeartbeatResponse response = new TezHeartbeatResponse(List.of());
    response.setLastRequestId(request.getRequestId());
    return response;
  }

  @Override
  public boolean canCommit(TezTaskAttemptID attempt) {
    return true;
  }

  @Override
  public long getProtocolVersion(String protocol, long version) {
    return versionID;
  }

  @Override
  public ProtocolSignature getProtocolSignature(String protocol, long version, int methods) throws IOException {
    return ProtocolSignature.getProtocolSignature(this, protocol, version, methods);
  }
}
