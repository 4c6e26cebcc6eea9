package com.example;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.IntStream;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.EdgeProperty;
import org.apache.tez.dag.api.InputDescriptor;
import org.apache.tez.dag.api.TaskLocationHint;
import org.apache.tez.dag.api.VertexLocationHint;
import org.apache.tez.dag.api.VertexManagerPlugin;
import org.apache.tez.dag.api.VertexManagerPluginContext;
import org.apache.tez.dag.api.VertexManagerPluginContext.ScheduleTaskRequest;
import org.apache.tez.dag.api.event.VertexState;
import org.apache.tez.dag.api.event.VertexStateUpdate;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.InputSpecUpdate;
import org.apache.tez.runtime.api.TaskAttemptIdentifier;
import org.apache.tez.runtime.api.events.CustomProcessorEvent;
import org.apache.tez.runtime.api.events.InputConfigureVertexTasksEvent;
import org.apache.tez.runtime.api.events.InputDataInformationEvent;
import org.apache.tez.runtime.api.events.VertexManagerEvent;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Starts a vertex once all before it have succeeded. A vertex with a source gets a task for each split. Any other
 * must have only broadcast edges, and gets as many tasks as its input is worth and the session can run at once.
 */
public final class BalancingManager extends VertexManagerPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(BalancingManager.class);

  private final VertexManagerPluginContext context;
  private final Set<String> unfinished = new HashSet<>();
  private long recordsPerTask;
  private boolean started;
  private List<TaskLocationHint> hints = List.of();
  /** A task that has written input for this vertex. */
  private TaskLocationHint lastWriter;

  public BalancingManager(VertexManagerPluginContext context) {
    super(context);
    this.context = context;
  }

  @Override
  public void initialize() throws Exception {
    recordsPerTask = TezUtils.createConfFromUserPayload(context.getUserPayload()).getLong("records-per-task", 100_000);
    if (!hasSource()) {
      context.vertexReconfigurationPlanned();
    }
    unfinished.addAll(context.getInputVertexEdgeProperties().keySet());
    List.copyOf(unfinished)
        .forEach(name -> context.registerForVertexStateUpdates(name, EnumSet.of(VertexState.SUCCEEDED)));
  }

  @Override
  public void onRootVertexInitialized(String input, InputDescriptor descriptor, List<Event> events) {
    List<InputDataInformationEvent> splits = new ArrayList<>();
    for (Event event : events) {
      if (event instanceof InputDataInformationEvent split) {
        split.setTargetIndex(split.getSourceIndex());
        splits.add(split);
      } else if (event instanceof InputConfigureVertexTasksEvent tasks) {
        hints = tasks.getLocationHint().getTaskLocationHints();
      }
    }
    Map<String, InputSpecUpdate> oneSplitEach =
        Map.of(input, InputSpecUpdate.getDefaultSinglePhysicalInputSpecUpdate());
    Map<String, EdgeProperty> edges = context.getInputVertexEdgeProperties();
    if (edges.isEmpty()) {
      context.reconfigureVertex(oneSplitEach, VertexLocationHint.create(hints), splits.size());
    } else {
      context.reconfigureVertex(splits.size(), VertexLocationHint.create(hints), edges, oneSplitEach);
    }
    context.addRootInputEvents(input, splits);
  }

  @Override
  public void onVertexStarted(List<TaskAttemptIdentifier> completions) {
    completions.forEach(this::onSourceTaskCompleted);
    started = true;
    scheduleIfReady();
  }

  @Override
  public void onVertexStateUpdated(VertexStateUpdate update) {
    if (unfinished.remove(update.getVertexName())) {
      scheduleIfReady();
    }
  }

  @Override
  public void onSourceTaskCompleted(TaskAttemptIdentifier attempt) {
    lastWriter = TaskLocationHint.createTaskLocationHint(
        attempt.getTaskIdentifier().getVertexIdentifier().getName(), attempt.getTaskIdentifier().getIdentifier());
  }

  @Override
  public void onVertexManagerEventReceived(VertexManagerEvent event) {}

  private void scheduleIfReady() {
    if (!started || !unfinished.isEmpty()) {
      return;
    }
    if (!hasSource()) {
      resize();
    }
    int tasks = context.getVertexNumTasks(context.getVertexName());
    LOG.info("{}: tasks={} in={} out={} groups={} sessionMb={} taskMb={} workers={} attempt={}",
        context.getVertexName(),
        tasks, movements(context.getInputVertexEdgeProperties()), movements(context.getOutputVertexEdgeProperties()),
        context.getInputVertexGroups(), context.getTotalAvailableResource().getMemorySize(),
        context.getVertexTaskResource().getMemorySize(), context.getNumClusterNodes(), context.getDAGAttemptNumber());
    context.scheduleTasks(IntStream.range(0, tasks)
        .mapToObj(task -> ScheduleTaskRequest.create(task, task < hints.size() ? hints.get(task) : null)).toList());
  }

  private void resize() {
    long records = context.getInputVertexEdgeProperties().keySet().stream().mapToLong(writer ->
        context.getVertexStatistics(writer).getOutputStatistics(context.getVertexName()).getItemsProcessed()).sum();
    long slots = context.getTotalAvailableResource().getMemorySize() / context.getVertexTaskResource().getMemorySize();
    int tasks = (int) Math.max(1, Math.min(records / recordsPerTask, slots));
    context.reconfigureVertex(tasks, null, null);
    // One task goes where some of the input already is.
    hints = new ArrayList<>(Collections.nCopies(tasks, (TaskLocationHint) null));
    hints.set(0, lastWriter);
    context.setVertexLocationHint(VertexLocationHint.create(hints));
    context.doneReconfiguringVertex();
    for (int task = 0; task < tasks; task++) {
      ByteBuffer share = ByteBuffer.allocate(2 * Integer.BYTES).putInt(task).putInt(tasks).flip();
      context.sendEventToProcessor(List.of(CustomProcessorEvent.create(share)), task);
    }
  }

  private boolean hasSource() {
    return context.getVertexInputNames() != null && !context.getVertexInputNames().isEmpty();
  }

  private static Map<String, EdgeProperty.DataMovementType> movements(Map<String, EdgeProperty> edges) {
    Map<String, EdgeProperty.DataMovementType> movements = new TreeMap<>();
    edges.forEach((vertex, edge) -> movements.put(vertex, edge.getDataMovementType()));
    return movements;
  }
}
