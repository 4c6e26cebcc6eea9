package io.tezoperator.master;

import io.tezoperator.common.Diagnostics;
import io.tezoperator.common.Secrets;
import io.tezoperator.proto.CounterValues;
import io.tezoperator.proto.Run;
import io.tezoperator.proto.RunDetails;
import io.tezoperator.proto.TaskAttemptDetails;
import io.tezoperator.proto.VertexDetails;
import io.tezoperator.proto.VertexProgress;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.commons.lang3.StringUtils;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.tez.common.counters.CounterGroup;
import org.apache.tez.common.counters.TezCounter;
import org.apache.tez.common.counters.TezCounters;
import org.apache.tez.dag.api.records.DAGProtos.DAGPlan;
import org.apache.tez.dag.app.dag.DAG;
import org.apache.tez.dag.app.dag.Task;
import org.apache.tez.dag.app.dag.TaskAttempt;
import org.apache.tez.dag.app.dag.Vertex;
import org.apache.tez.dag.app.dag.impl.TaskAttemptImpl;

/** Copies a finished DAG's vertices and task attempts, for history. */
final class Details {
  /** The operator takes messages of 16 MiB. */
  private static final int BYTES_FOR_ATTEMPTS = 12 << 20;
  private static final int LONGEST_SQL = 1 << 20;
  private static final int LONGEST_DIAGNOSTICS = 2000;

  private final RunDetails.Builder details;
  private final Map<String, Map<String, Integer>> counterPlaces = new HashMap<>();
  private final Map<NodeId, Integer> workerPlaces = new LinkedHashMap<>();
  private long attemptBytes;

  private Details(long startMillis) {
    details = RunDetails.newBuilder().setStartMillis(startMillis);
  }

  /** The run has its result. */
  static RunDetails of(DAG dag, Run run, long startMillis) {
    Details copy = new Details(startMillis);
    for (VertexProgress progress : run.getVerticesList()) {
      copy.add(dag.getVertex(progress.getName()), progress);
    }
    // A worker's log in the logDirectory has this name too.
    copy.workerPlaces.keySet().forEach(node -> copy.details.addWorkers("worker-" + node.getPort()));
    return copy.details.setCounters(copy.counters(dag.getAllCounters())).setSql(sql(dag.getJobPlan(), LONGEST_SQL))
        .setDiagnostics(Diagnostics.abridged(run.getDiagnostics())).setLogTail(run.getLogTail()).build();
  }

  /** Hive puts a query's text here. */
  static String sql(DAGPlan plan, int longest) {
    return StringUtils.left(Secrets.redact(plan.getCallerContext().getBlob()), longest);
  }

  private void add(Vertex vertex, VertexProgress progress) {
    VertexDetails.Builder copy = VertexDetails.newBuilder().setName(vertex.getName()).setState(progress.getState())
        .addAllInputs(progress.getInputsList()).setTasks(progress.getTotal()).setSucceeded(progress.getSucceeded())
        .setMemoryMb((int) vertex.getTaskResource().getMemorySize())
        .setCores(vertex.getTaskResource().getVirtualCores()).setCounters(counters(vertex.getAllCounters()));
    for (Task task : vertex.getTasks().values()) {
      for (TaskAttempt attempt : task.getAttempts().values()) {
        TaskAttemptDetails one = attempt((TaskAttemptImpl) attempt);
        copy.setTaskMillis(copy.getTaskMillis() + one.getFinish() - one.getStart());
        attemptBytes += one.getSerializedSize();
        if (attemptBytes <= BYTES_FOR_ATTEMPTS) {
          copy.addAttempts(one);
        } else {
          details.setOmittedAttempts(details.getOmittedAttempts() + 1);
        }
      }
    }
    details.addVertices(copy);
  }

  private TaskAttemptDetails attempt(TaskAttemptImpl attempt) {
    long finish = sinceStart(attempt.getFinishTime(), System.currentTimeMillis() - details.getStartMillis());
    long start = sinceStart(attempt.getLaunchTime(), finish);
    TaskAttemptDetails.Builder copy = TaskAttemptDetails.newBuilder().setTask(attempt.getTaskID().getId())
        .setNumber(attempt.getTaskAttemptID().getId()).setReady(sinceStart(attempt.getCreationTime(), finish))
        .setPlaced(sinceStart(attempt.getAllocationTime(), start)).setStart(start).setFinish(finish)
        .setCounters(counters(attempt.getCounters())).setState(switch (attempt.getState()) {
          case SUCCEEDED -> TaskAttemptDetails.State.SUCCEEDED;
          case FAILED -> TaskAttemptDetails.State.FAILED;
          default -> TaskAttemptDetails.State.KILLED;
        });
    if (attempt.getNodeId() != null && attempt.getAssignedContainerID() != null) {
      copy.setWorker(workerPlaces.computeIfAbsent(attempt.getNodeId(), node -> workerPlaces.size()))
          .setJvm((int) attempt.getAssignedContainerID().getContainerId());
    }
    if (copy.getState() != TaskAttemptDetails.State.SUCCEEDED) {
      String diagnostics = Secrets.redact(String.join("\n", attempt.getDiagnostics()));
      // One frame of each exception leaves room for the causes, which come last.
      diagnostics = diagnostics.replaceAll("(\\n\\tat .*+)(?:\\n\\tat .*+)++", "$1");
      copy.setCause(String.valueOf(attempt.getTerminationCause()))
          .setDiagnostics(StringUtils.left(diagnostics, LONGEST_DIAGNOSTICS));
    }
    return copy.build();
  }

  /** Tez has 0 for a time that never came. */
  private long sinceStart(long time, long otherwise) {
    return time <= 0 ? otherwise : time - details.getStartMillis();
  }

  private CounterValues counters(TezCounters all) {
    CounterValues.Builder copy = CounterValues.newBuilder();
    for (CounterGroup group : all) {
      Map<String, Integer> places = counterPlaces.computeIfAbsent(group.getName(), name -> new HashMap<>());
      for (TezCounter counter : group) {
        if (counter.getValue() != 0) {
          copy.addValues(counter.getValue()).addNames(places.computeIfAbsent(counter.getName(),
              name -> details.addCounterNames(Secrets.redact(group.getName() + "::" + name))
                  .getCounterNamesCount() - 1));
        }
      }
    }
    return copy.build();
  }
}
