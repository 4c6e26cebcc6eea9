package io.tezoperator.task;

import io.tezoperator.common.Secrets;
import io.tezoperator.proto.TaskAssignment;
import java.io.DataInputStream;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.tez.common.TezUtilsInternal;
import org.apache.tez.dag.api.records.DAGProtos.PlanKeyValuePair;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.task.TezChild;

/** Starts Tez's own task loop once the master assigns this JVM, which may be long after it started. */
public final class TaskMain {
  private TaskMain() {}

  public static void main(String[] unused) throws Exception {
    // Hadoop's own login fails for a uid that has no passwd entry.
    UserGroupInformation user = UserGroupInformation.createRemoteUser(System.getenv("USER"));
    UserGroupInformation.setLoginUser(user);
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

    TaskAssignment assignment = TaskAssignment.parseFrom(System.in);
    Credentials credentials = new Credentials();
    credentials.readTokenStorageStream(new DataInputStream(assignment.getCredentials().newInput()));
    user.addCredentials(credentials);
    TezChild.main(assignment.getArgumentsList().toArray(new String[0]));
    // A thread that a processor left behind must not keep the memory.
    System.exit(0);
  }
}
