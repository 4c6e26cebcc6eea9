package io.tezoperator.task;

import io.tezoperator.common.Secrets;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.tokens.Tokens;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.util.Objects;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.tez.common.TezUtilsInternal;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.records.DAGProtos.PlanKeyValuePair;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.task.TezChild;

/** Starts Tez's own task loop once the master assigns this JVM, which may be long after it started. */
public final class TaskMain {
  private TaskMain() {}

  public static void main(String[] unused) throws Exception {
    prepare();
    run(nextInput());
  }

  public static TaskAssignment nextInput() throws IOException {
    return Objects.requireNonNull(TaskAssignment.parseDelimitedFrom(System.in), "the worker's agent has gone");
  }

  /** Needs the task's variables and files. */
  public static void prepare() throws IOException, ClassNotFoundException, GeneralSecurityException {
    // Hadoop's own login fails for a uid that has no passwd entry.
    UserGroupInformation.setLoginUser(UserGroupInformation.createRemoteUser(System.getenv("USER")));
    for (PlanKeyValuePair setting : TezUtilsInternal.readUserSpecifiedTezConfiguration(".").getConfKeyValuesList()) {
      if (setting.getKey().startsWith(Secrets.PREFIX)) {
        Secrets.hide(setting.getValue());
      }
      if (setting.getKey().equals(TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_ENABLE_SSL)
          && Boolean.parseBoolean(setting.getValue())) {
        ShuffleTrust.install();
      }
    }
    SortBlocks.choose();
    Class.forName(TezChild.class.getName());
  }

  public static void run(TaskAssignment assignment) throws IOException, InterruptedException, TezException {
    UserGroupInformation.getLoginUser().addCredentials(Tokens.decode(assignment.getCredentials()));
    TezChild.main(assignment.getArgumentsList().toArray(new String[0]));
    // A thread that a processor left behind must not keep the memory.
    System.exit(0);
  }
}
