package io.tezoperator.master;

import io.tezoperator.proto.Counter;
import io.tezoperator.proto.Run;
import io.tezoperator.proto.VertexProgress;
import java.util.Comparator;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.tez.common.counters.CounterGroup;
import org.apache.tez.common.counters.LimitExceededException;
import org.apache.tez.common.counters.TezCounter;
import org.apache.tez.dag.api.client.Progress;
import org.apache.tez.dag.api.oldrecords.TaskAttemptState;
import org.apache.tez.dag.api.oldrecords.TaskState;
import org.apache.tez.dag.api.records.DAGProtos.EdgePlan;
import org.apache.tez.dag.app.dag.DAG;
import org.apache.tez.dag.app.dag.TaskAttempt;
import org.apache.tez.dag.app.dag.Vertex;
import org.apache.tez.dag.app.dag.VertexState;
import org.apache.tez.dag.app.dag.VertexTerminationCause;

/** Copies what Tez knows of a DAG into a run's report. */
final class Reports {
  private Reports() {}

  static void progress(DAG dag, Run.Builder run) {
    run.setDagId(dag.getID().toString()).clearVertices();
    dag.getVertices().values().stream().sorted(Comparator.comparing(it -> it.getVertexId().getId())).forEach(vertex -> {
      Progress tasks = vertex.getVertexProgress();
      run.addVertices(VertexProgress.newBuilder().setName(vertex.getName()).setState(vertex.getState().name())
          .setTotal(tasks.getTotalTaskCount()).setSucceeded(tasks.getSucceededTaskCount())
          .setRunning(tasks.getRunningTaskCount()).setFailed(tasks.getFailedTaskCount()));
    });
    // From the plan, since Tez links no vertices in a DAG that it refuses. A vertex's id is its place.
    for (EdgePlan edge : dag.getJobPlan().getEdgeList()) {
      Vertex from = dag.getVertex(edge.getInputVertexName());
      Vertex to = dag.getVertex(edge.getOutputVertexName());
      if (from != null && to != null) {
        run.getVerticesBuilder(to.getVertexId().getId()).addInputs(from.getVertexId().getId());
      }
    }
  }

  /** The container of the last attempt of a task that has failed, or null. */
  static ContainerId lastToFail(DAG dag) {
    return dag.getVertices().values().stream().flatMap(vertex -> vertex.getTasks().values().stream())
        .filter(task -> task.getState() == TaskState.FAILED).flatMap(task -> task.getAttempts().values().stream())
        .filter(attempt -> attempt.getState() == TaskAttemptState.FAILED && attempt.getAssignedContainerID() != null)
        .max(Comparator.comparing(TaskAttempt::getFinishTime)).map(TaskAttempt::getAssignedContainerID).orElse(null);
  }

  /** How many records a vertex has written to one of its outputs. A recovered vertex may no longer know. */
  static long records(DAG dag, String vertex, String output) {
    try {
      return dag.getVertex(vertex).getStatistics().getOutputStatistics(output).getItemsProcessed();
    } catch (RuntimeException e) {
      return 0;
    }
  }

  static void result(DAG dag, Run.Builder run) {
    progress(dag, run);
    run.setDiagnostics(String.join("\n", dag.getDiagnostics()));
    dag.getVertices().values().stream()
        .filter(vertex -> vertex.getState() == VertexState.FAILED || vertex.getState() == VertexState.ERROR)
        .min(Comparator.comparing(
            (Vertex vertex) -> vertex.getTerminationCause() == VertexTerminationCause.OTHER_VERTEX_FAILURE))
        .ifPresent(vertex -> run.setFailedVertex(vertex.getName()));
    try {
      for (CounterGroup group : dag.getAllCounters()) {
        for (TezCounter counter : group) {
          run.addCounters(Counter.newBuilder().setGroup(group.getName()).setName(counter.getName())
              .setValue(counter.getValue()));
        }
      }
    } catch (LimitExceededException e) {
      // Tez has failed the DAG for this, and its diagnostics say so.
      run.clearCounters();
    }
  }
}
