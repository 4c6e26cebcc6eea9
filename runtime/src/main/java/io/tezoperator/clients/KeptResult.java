package io.tezoperator.clients;

import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.tez.common.counters.LimitExceededException;
import org.apache.tez.dag.api.client.DAGStatus;
import org.apache.tez.dag.api.client.DAGStatusBuilder;
import org.apache.tez.dag.api.client.StatusGetOpts;
import org.apache.tez.dag.api.client.VertexStatus;
import org.apache.tez.dag.app.dag.DAG;
import org.apache.tez.dag.app.dag.DAGState;

/** How a DAG ended. Tez forgets that as soon as the next one starts, and its client then guesses. */
public record KeptResult(DAGStatus dag, Map<String, VertexStatus> vertices) {
  /** A cause replaces the diagnostics. */
  public static KeptResult of(DAG dag, DAGState state, String cause) {
    try {
      return of(dag, state, cause, EnumSet.of(StatusGetOpts.GET_COUNTERS));
    } catch (LimitExceededException e) {
      return of(dag, state, cause, EnumSet.noneOf(StatusGetOpts.class));
    }
  }

  private static KeptResult of(DAG dag, DAGState state, String cause, Set<StatusGetOpts> options) {
    DAGStatusBuilder status = dag.getDAGStatus(options);
    status.setState(state);
    if (!cause.isEmpty()) {
      status.setDiagnostics(List.of(cause));
    }
    Map<String, VertexStatus> vertices = new HashMap<>();
    dag.getVertices().values().forEach(vertex -> vertices.put(vertex.getName(), vertex.getVertexStatus(options)));
    return new KeptResult(status, vertices);
  }

  /** Small enough to keep for every DAG that a master ever runs. */
  public KeptResult outcomeOnly() {
    DAGStatusBuilder status = new DAGStatusBuilder();
    status.setState(DAGState.valueOf(dag.getState().name()));
    return new KeptResult(status, Map.of());
  }
}
