package io.tezoperator.seam;

import io.tezoperator.proto.Load;
import io.tezoperator.proto.WorkerCommand;
import java.util.List;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Holds further JVMs back while the cores could not feed them. Each JVM compiles the same code afresh, so one too many
 * slows all. A worker starts with a JVM for each core that it has requested, and gets more as measurements show that
 * they would help. Guarded by the pool's lock.
 */
final class Pacing {
  private static final Logger LOG = LoggerFactory.getLogger(Pacing.class);
  private static final int MEASURE_MILLIS = 300;
  /** A JVM that uses less of a core is taken to wait, for I/O or for another task. */
  private static final double WORKING_CORES = 0.25;
  private static final double SPARE_CORES = 0.75;
  /** A JVM costs about this much CPU to start, so one is added once as much has gone unused without a break. */
  private static final double START_CORE_MILLIS = 1_000;
  /** While some tasks work and others wait, the next task would most likely only wait for the same input. */
  private static final long MIXED_MILLIS = 3_000;
  /** Tasks may wait for each other in a busy loop, so no task is held back for longer unless another starts. */
  private static final long LONGEST_MILLIS = 30_000;

  private final int firstJvms;
  /** When tasks were first held back, or last seen to move on. It is 0 while none is held back. */
  private long heldSince;
  private boolean isMeasuring;

  Pacing(int requestedCores) {
    firstJvms = Math.max(1, requestedCores);
  }

  boolean allows(Worker worker) {
    return worker.jvms.values().stream().filter(jvm -> !jvm.isStopping()).count() < firstJvms + (long) worker.extraJvms;
  }

  /** Call this at each of the scheduler's heartbeats. `moved` says that the tasks which wait have changed. */
  void update(List<Worker> workers, boolean holdsBack, boolean moved, long now) {
    workers.stream().filter(worker -> worker.jvms.isEmpty()).forEach(worker -> worker.extraJvms = 0);
    if (!holdsBack) {
      heldSince = 0;
      // What is being measured now would include time in which the JVMs had nothing to do.
      isMeasuring = false;
      workers.forEach(worker -> worker.unusedCoreMillis = 0);
      return;
    }
    if (heldSince == 0 || moved) {
      heldSince = now;
    }
    if (now - heldSince >= LONGEST_MILLIS) {
      workers.forEach(worker -> worker.extraJvms = Integer.MAX_VALUE);
    }
    if (workers.stream().anyMatch(worker -> worker.load == null)) {
      return;
    }
    if (isMeasuring) {
      allowMore(workers, now);
    }
    isMeasuring = true;
    for (Worker worker : workers) {
      worker.load = null;
      worker.send(WorkerCommand.newBuilder().setMeasureMillis(MEASURE_MILLIS));
    }
  }

  private void allowMore(List<Worker> workers, long now) {
    List<Float> all = workers.stream().flatMap(worker -> worker.load.getJvmCoresList().stream()).toList();
    long working = all.stream().filter(cores -> cores >= WORKING_CORES).count();
    // JVMs that are still fetching their files have no process yet, and say nothing.
    boolean allWait = working == 0 && !all.isEmpty();
    for (Worker worker : workers) {
      Load load = worker.load;
      boolean couldFeedMore = load.getJvmCoresCount() > 0 && load.getSpareCores() >= SPARE_CORES
          && (working == all.size() || now - heldSince >= MIXED_MILLIS);
      if (allows(worker) || !(allWait || couldFeedMore)) {
        worker.unusedCoreMillis = 0;
        continue;
      }
      // Tasks that wait get their slots on a busy node too.
      worker.unusedCoreMillis += MEASURE_MILLIS * Math.max(load.getSpareCores(), allWait ? 2 : 0);
      if (worker.unusedCoreMillis >= START_CORE_MILLIS) {
        worker.extraJvms = allWait ? Integer.MAX_VALUE : worker.extraJvms + Math.round(load.getSpareCores());
        LOG.info("Worker {} may run more JVMs: {} cores are spare, and its JVMs use {}", worker.hello.getPod(),
            load.getSpareCores(), load.getJvmCoresList());
      }
    }
  }
}
