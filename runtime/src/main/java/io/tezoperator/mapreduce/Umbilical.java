package io.tezoperator.mapreduce;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CancellationException;
import org.apache.hadoop.mapred.AMFeedback;
import org.apache.hadoop.mapred.BareUmbilical;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.TaskAttemptID;
import org.apache.hadoop.mapred.TaskStatus;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.tez.common.counters.TezCounters;
import org.apache.tez.runtime.api.ProcessorContext;
import org.apache.tez.runtime.api.TaskFailureType;

/**
 * What Hadoop's task takes for its application master. It passes progress, counters and the question of who may commit
 * on to Tez. It throws no IOException, since the task would end its JVM after a few.
 */
final class Umbilical extends BareUmbilical {
  private static final long COMMIT_POLL_MILLIS = 20;
  /** Tez's names for the counters that only the task knows. Tez counts the shuffle and the file systems itself. */
  private static final Map<TaskCounter, String> TEZ_NAMES = Map.of(
      TaskCounter.MAP_INPUT_RECORDS, "INPUT_RECORDS_PROCESSED",
      TaskCounter.MAP_OUTPUT_RECORDS, "OUTPUT_RECORDS",
      TaskCounter.COMBINE_INPUT_RECORDS, "COMBINE_INPUT_RECORDS",
      TaskCounter.COMBINE_OUTPUT_RECORDS, "COMBINE_OUTPUT_RECORDS",
      TaskCounter.REDUCE_INPUT_GROUPS, "REDUCE_INPUT_GROUPS",
      TaskCounter.REDUCE_INPUT_RECORDS, "REDUCE_INPUT_RECORDS",
      TaskCounter.REDUCE_OUTPUT_RECORDS, "OUTPUT_RECORDS");
  private static final Set<String> OWN_GROUPS = Set.of(TaskCounter.class.getName(), FileSystemCounter.class.getName());

  private final ProcessorContext context;
  private final boolean writesToEdge;
  private Counters counters = new Counters();

  Umbilical(ProcessorContext context, boolean writesToEdge) {
    this.context = context;
    this.writesToEdge = writesToEdge;
  }

  /** With no status, the task only asks whether it is still wanted, and has made no progress. */
  @Override
  public synchronized AMFeedback statusUpdate(TaskAttemptID attempt, TaskStatus status) {
    if (status != null) {
      context.setProgress(status.getProgress());
      context.notifyProgress();
      counters = status.getCounters();
      copyCounters();
    }
    AMFeedback feedback = new AMFeedback();
    feedback.setTaskFound(true);
    return feedback;
  }

  synchronized void copyCounters() {
    TezCounters ofTez = context.getCounters();
    TEZ_NAMES.forEach((name, tezName) -> {
      long value = counters.getCounter(name);
      if (value > 0 && !(writesToEdge && name == TaskCounter.MAP_OUTPUT_RECORDS)) {
        ofTez.findCounter(org.apache.tez.common.counters.TaskCounter.valueOf(tezName)).setValue(value);
      }
    });
    for (Counters.Group group : counters) {
      if (!OWN_GROUPS.contains(group.getName())) {
        group.forEach(counter -> ofTez.findCounter(group.getName(), counter.getName()).setValue(counter.getValue()));
      }
    }
  }

  /** The task would wait a whole second before it asks again. */
  @Override
  public boolean canCommit(TaskAttemptID attempt) {
    try {
      while (!context.canCommit()) {
        Thread.sleep(COMMIT_POLL_MILLIS);
      }
      return true;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new CancellationException("the attempt was killed while it waited to commit");
    }
  }

  @Override
  public void fatalError(TaskAttemptID attempt, String message, boolean failsTheJob) {
    context.reportFailure(failsTheJob ? TaskFailureType.FATAL : TaskFailureType.NON_FATAL, null, message);
  }

  @Override
  public void fsError(TaskAttemptID attempt, String message) {
    fatalError(attempt, message, false);
  }

  @Override
  public void shuffleError(TaskAttemptID attempt, String message) {
    fatalError(attempt, message, false);
  }

  // Tez learns of these from the processor's own end or exception.

  @Override
  public void commitPending(TaskAttemptID attempt, TaskStatus status) {}

  @Override
  public void done(TaskAttemptID attempt) {}

  @Override
  public void reportDiagnosticInfo(TaskAttemptID attempt, String trace) {}
}
