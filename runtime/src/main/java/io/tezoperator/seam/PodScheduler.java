package io.tezoperator.seam;

import java.util.List;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.tez.dag.app.rm.DagAwareYarnTaskScheduler;
import org.apache.tez.serviceplugins.api.TaskSchedulerContext;

/**
 * Tez's own scheduler, with location hints turned into workers' addresses. A hint that no worker meets, such as the
 * "localhost" of every file: split, is dropped: Tez would pass over warm JVMs while it waited for that host.
 */
public final class PodScheduler extends DagAwareYarnTaskScheduler {
  public PodScheduler(TaskSchedulerContext context) {
    super(context);
  }

  @Override
  public void allocateTask(Object task, Resource capability, String[] hosts, String[] racks, Priority priority,
      Object signature, Object cookie) {
    List<String> workers = hosts == null ? List.of() : InProcessYarn.pool().addressesAt(List.of(hosts));
    super.allocateTask(task, capability, workers.isEmpty() ? null : workers.toArray(new String[0]), null, priority,
        signature, cookie);
  }

  /** Tez would put the task into that very JVM, whatever its size and files. The same worker is near enough. */
  @Override
  public void allocateTask(Object task, Resource capability, ContainerId near, Priority priority, Object signature,
      Object cookie) {
    allocateTask(task, capability, InProcessYarn.pool().addressOf(near), null, priority, signature, cookie);
  }
}
