package io.tezoperator.submit;

import io.tezoperator.launch.TaskScripts;
import io.tezoperator.proto.Pool;
import io.tezoperator.rehearsal.SpareMain;
import io.tezoperator.seam.SpareJvm;
import java.util.Optional;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.records.DAGProtos.PlanTaskConfiguration;
import org.slf4j.LoggerFactory;

/** Works out from a session's settings which JVM its client's first tasks will most likely need. */
public final class TaskGuess {
  private TaskGuess() {}

  /** Empty if no worker could run such tasks. The first DAG then meets the same fault, and has a client to tell. */
  public static Optional<SpareJvm> of(Configuration conf, Pool pool) {
    try {
      PlanTaskConfiguration.Builder tasks = PlanTaskConfiguration.newBuilder().setVirtualCores(-1)
          .setMemoryMb(conf.getInt("hive.tez.container.size", -1));
      // Hive reads its options only together with its size.
      if (tasks.getMemoryMb() > 0) {
        tasks.setJavaOpts(conf.get("hive.tez.java.opts", ""));
      }
      // A client does the first of these to its plan, and its master the second.
      TaskDefaults.apply(tasks, conf);
      TaskDefaults.applyYarns(tasks, conf);
      if (tasks.getMemoryMb() > pool.getMemoryMb()) {
        return Optional.empty();
      }
      return Optional.of(new SpareJvm(tasks.getMemoryMb(), TaskScripts.ahead(TaskDefaults.launchOptions(tasks, conf),
          TaskDefaults.environmentOf(tasks), SpareMain.class)));
    } catch (TezException | RuntimeException e) {
      LoggerFactory.getLogger(TaskGuess.class).warn("Cannot start a task JVM ahead: {}", e.getMessage());
      return Optional.empty();
    }
  }
}
