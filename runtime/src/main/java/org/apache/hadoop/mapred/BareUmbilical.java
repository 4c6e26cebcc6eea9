package org.apache.hadoop.mapred;

import java.io.IOException;
import org.apache.hadoop.ipc.ProtocolSignature;
import org.apache.hadoop.mapreduce.checkpoint.TaskCheckpointID;

/**
 * The calls of a task to its master that serve only YARN's own launcher, shuffle, skipping and preemption, none of
 * which runs here. It is in Hadoop's package because some of their types are visible only there.
 */
public abstract class BareUmbilical implements TaskUmbilicalProtocol {
  /** Lets the committer discard what a failed attempt has written. */
  public final void cleanUpAfter(Task task) throws IOException {
    if (task.committer != null) {
      task.taskCleanup(this);
    }
  }

  @Override
  public final void reportNextRecordRange(TaskAttemptID attempt, SortedRanges.Range range) {}

  @Override
  public final JvmTask getTask(JvmContext jvm) {
    throw new UnsupportedOperationException();
  }

  @Override
  public final MapTaskCompletionEventsUpdate getMapCompletionEvents(JobID job, int from, int most, TaskAttemptID id) {
    throw new UnsupportedOperationException();
  }

  @Override
  public final void preempted(TaskAttemptID attempt, TaskStatus status) {
    throw new UnsupportedOperationException();
  }

  @Override
  public final TaskCheckpointID getCheckpointID(TaskID task) {
    return null;
  }

  @Override
  public final void setCheckpointID(TaskID task, TaskCheckpointID checkpoint) {}

  @Override
  public final long getProtocolVersion(String protocol, long version) {
    return versionID;
  }

  @Override
  public final ProtocolSignature getProtocolSignature(String protocol, long version, int methods) {
    return new ProtocolSignature(versionID, null);
  }
}
