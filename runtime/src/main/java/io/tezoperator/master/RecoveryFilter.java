package io.tezoperator.master;

import java.io.IOException;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.oldrecords.TaskAttemptState;
import org.apache.tez.dag.api.oldrecords.TaskState;
import org.apache.tez.dag.app.AppContext;
import org.apache.tez.dag.app.dag.VertexState;
import org.apache.tez.dag.history.DAGHistoryEvent;
import org.apache.tez.dag.history.HistoryEvent;
import org.apache.tez.dag.history.events.TaskAttemptFinishedEvent;
import org.apache.tez.dag.history.events.TaskFinishedEvent;
import org.apache.tez.dag.history.events.VertexFinishedEvent;
import org.apache.tez.dag.history.recovery.RecoveryService;
import org.apache.tez.dag.records.TezVertexID;

/** Keeps those successes out of Tez's recovery log that a later master could not build on. */
@SuppressWarnings("try") // Inherited: Hadoop's services are AutoCloseable.
public final class RecoveryFilter extends RecoveryService {
  public RecoveryFilter(AppContext context) {
    super(context);
  }

  @Override
  public void handle(DAGHistoryEvent event) throws IOException {
    if (!awaitsCommit(event.getHistoryEvent()) && !leftShuffleData(event.getHistoryEvent())) {
      super.handle(event);
    }
  }

  /**
   * Tez gives a vertex that it recovers as finished no committers, and the DAG then succeeds without its output.
   * Without the event, Tez works the vertex's success out again from its tasks.
   */
  private boolean awaitsCommit(HistoryEvent event) {
    return event instanceof VertexFinishedEvent vertex && vertex.getState() == VertexState.SUCCEEDED
        && appContext.getCurrentDAG().getConf().getBoolean(TezConfiguration.TEZ_AM_COMMIT_ALL_OUTPUTS_ON_DAG_SUCCESS,
            TezConfiguration.TEZ_AM_COMMIT_ALL_OUTPUTS_ON_DAG_SUCCESS_DEFAULT);
  }

  /**
   * Shuffle data goes with the lost master's workers. Tez would send readers to those workers, and then crash on their
   * complaints, since a recovered attempt has no node to blame. Without the events, it runs the tasks again at once.
   */
  private boolean leftShuffleData(HistoryEvent event) {
    if (event instanceof TaskAttemptFinishedEvent attempt) {
      return attempt.getState() == TaskAttemptState.SUCCEEDED && feedsAnEdge(attempt.getVertexID());
    }
    return event instanceof TaskFinishedEvent task && task.getState() == TaskState.SUCCEEDED
        && feedsAnEdge(task.getVertexID());
  }

  private boolean feedsAnEdge(TezVertexID vertex) {
    return appContext.getCurrentDAG().getVertex(vertex).getOutputVerticesCount() > 0;
  }
}
