package io.tezoperator.master;

import java.io.IOException;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.app.AppContext;
import org.apache.tez.dag.app.dag.VertexState;
import org.apache.tez.dag.history.DAGHistoryEvent;
import org.apache.tez.dag.history.events.VertexFinishedEvent;
import org.apache.tez.dag.history.recovery.RecoveryService;

/**
 * Tez gives a vertex that it recovers as finished no committers, and the DAG then succeeds without its output.
 * So the log does not say that a vertex succeeded, and Tez works it out again from the tasks.
 */
@SuppressWarnings("try") // Inherited: Hadoop's services are AutoCloseable.
public final class RecoveryFilter extends RecoveryService {
  public RecoveryFilter(AppContext context) {
    super(context);
  }

  @Override
  public void handle(DAGHistoryEvent event) throws IOException {
    boolean awaitsCommit = event.getHistoryEvent() instanceof VertexFinishedEvent vertex
        && vertex.getState() == VertexState.SUCCEEDED
        && appContext.getCurrentDAG().getConf().getBoolean(TezConfiguration.TEZ_AM_COMMIT_ALL_OUTPUTS_ON_DAG_SUCCESS,
            TezConfiguration.TEZ_AM_COMMIT_ALL_OUTPUTS_ON_DAG_SUCCESS_DEFAULT);
    if (!awaitsCommit) {
      super.handle(event);
    }
  }
}
