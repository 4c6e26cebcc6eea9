package io.tezoperator.seam;

import io.tezoperator.launch.TaskInput;
import io.tezoperator.launch.TaskLaunch;
import org.apache.hadoop.yarn.api.records.ContainerId;

/** Memory held on a worker for one task JVM, started or not. Guarded by its pool's lock. */
final class Jvm {
  final long number;
  final Worker worker;
  int memoryMb;
  /** Null for a spare, which was started ahead and which Tez does not know yet. */
  ContainerId container;
  /** Null until it is started. */
  TaskLaunch launch;
  /** Null unless it was started ahead of its client's tasks. */
  TaskInput preparation;
  /** What Tez will be told once it has gone; null unless it was told to stop. */
  Integer stopStatus;
  /** Since when it has been idle while an ask went unmet, or 0. */
  long inTheWaySince;

  Jvm(long number, Worker worker, int memoryMb) {
    this.number = number;
    this.worker = worker;
    this.memoryMb = memoryMb;
  }

  boolean isStopping() {
    return stopStatus != null;
  }

  /** Call this once it has been started. */
  boolean fits(TaskLaunch wanted) {
    if (preparation == null) {
      return launch.equals(wanted);
    }
    return launch.shape().equals(wanted.shape()) && preparation.suits(wanted);
  }

  boolean isSpare() {
    return container == null && !isStopping();
  }

  /** Nobody has asked for such a JVM, so it keeps no worker from retiring. */
  boolean isUnusedGuess() {
    return isSpare() && preparation != null;
  }
}
