package io.tezoperator.seam;

import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Function;
import org.apache.hadoop.yarn.api.records.ContainerId;

/**
 * Counts how often each task of the running DAG was on a worker that broke down. A lost worker costs its tasks no
 * attempt, so a task that brings down each of its workers would be repeated for ever. Only the operator can tell a
 * breakdown from a drain or a lost node, so a loss counts once it says so.
 */
public final class WorkerLosses {
  private static final int MOST_FAILURES = 4;

  private final Function<ContainerId, Optional<String>> taskIn;
  /** The tasks that were on each lost worker, by the name of its pod. */
  private final Map<String, List<String>> unexplained = new TreeMap<>();
  private final Map<String, Integer> failures = new HashMap<>();

  /** The function names the task that a container is running. */
  public WorkerLosses(Function<ContainerId, Optional<String>> taskIn) {
    this.taskIn = taskIn;
  }

  void lost(String pod, List<ContainerId> containers) {
    List<String> tasks = containers.stream().flatMap(container -> taskIn.apply(container).stream()).toList();
    synchronized (this) {
      if (!tasks.isEmpty()) {
        unexplained.put(pod, tasks);
      }
    }
  }

  /** Pods' names are used again. */
  synchronized void replaced(String pod) {
    unexplained.remove(pod);
  }

  synchronized void dagEnded() {
    unexplained.clear();
    failures.clear();
  }

  public synchronized List<String> unexplained() {
    return List.copyOf(unexplained.keySet());
  }

  /** Returns why the DAG must fail, if this was once too often for one of its tasks. It is safe to repeat. */
  public synchronized Optional<String> failed(String pod, String cause) {
    for (String task : Objects.requireNonNullElse(unexplained.remove(pod), List.<String>of())) {
      if (failures.merge(task, 1, Integer::sum) >= MOST_FAILURES) {
        return Optional.of(MOST_FAILURES + " workers broke down while they ran " + task + ". The last was " + pod + ": "
            + cause);
      }
    }
    return Optional.empty();
  }
}
