package io.tezoperator.seam;

import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.tez.dag.app.dag.DAG;
import org.apache.tez.dag.app.dag.DAGScheduler;
import org.apache.tez.dag.app.dag.Vertex;
import org.apache.tez.dag.app.dag.event.DAGEventSchedulerUpdate;
import org.apache.tez.dag.app.dag.event.TaskAttemptEventSchedule;

/**
 * Lets a vertex's tasks ask for JVMs only once all tasks of its sources have. They would otherwise sit in the warm JVMs
 * and wait, while new ones are started for their input. Tez's DAGSchedulerNaturalOrderControlled does the same, but
 * has no limit of time, and a source's manager may wait for anything.
 */
public final class UpstreamFirst extends DAGScheduler {
  private static final long LONGEST_SECONDS = 30;

  private final DAG dag;
  private final EventHandler<Event<?>> dispatcher;
  private final Map<Vertex, Gate> gates = new HashMap<>();

  public UpstreamFirst(DAG dag, EventHandler<Event<?>> dispatcher) {
    this.dag = dag;
    this.dispatcher = dispatcher;
  }

  /** Tez ignores the event of an attempt that was killed while it was held. */
  @Override
  public void scheduleTaskEx(DAGEventSchedulerUpdate event) {
    Vertex vertex = dag.getVertex(event.getVertexID());
    gates.computeIfAbsent(vertex, unused -> new Gate()).offer(new TaskAttemptEventSchedule(event.getTaskAttemptID(),
        getPriorityLowLimit(dag, vertex), getPriorityHighLimit(dag, vertex)));
    openFrom(vertex);
  }

  @Override
  public void taskCompletedEx(DAGEventSchedulerUpdate event) {}

  private void openFrom(Vertex vertex) {
    Gate gate = gates.get(vertex);
    if (vertex.getInputVertices().keySet().stream().allMatch(this::hasAskedForAll)) {
      gate.opened.complete(null);
    }
    if (hasAskedForAll(vertex)) {
      for (Vertex reader : vertex.getOutputVertices().keySet()) {
        if (gates.containsKey(reader) && !gates.get(reader).opened.isDone()) {
          openFrom(reader);
        }
      }
    }
  }

  /** A vertex has -1 tasks until its number is decided. */
  private boolean hasAskedForAll(Vertex vertex) {
    int tasks = vertex.getTotalTasks();
    return tasks == 0 || tasks > 0 && gates.containsKey(vertex) && gates.get(vertex).passedTasks() >= tasks;
  }

  /** It may be opened by a timer's thread, which must take none of Tez's locks. */
  private final class Gate {
    final CompletableFuture<Void> opened = new CompletableFuture<>();
    private final List<TaskAttemptEventSchedule> held = new ArrayList<>();
    private final BitSet passed = new BitSet();

    Gate() {
      opened.completeOnTimeout(null, LONGEST_SECONDS, TimeUnit.SECONDS).thenRun(this::pass);
    }

    synchronized void offer(TaskAttemptEventSchedule event) {
      held.add(event);
      if (opened.isDone()) {
        pass();
      }
    }

    synchronized int passedTasks() {
      return passed.cardinality();
    }

    private synchronized void pass() {
      for (TaskAttemptEventSchedule event : held) {
        passed.set(event.getTaskID().getId());
        dispatcher.handle(event);
      }
      held.clear();
    }
  }
}
