package io.tezoperator.client;

import java.io.IOException;
import java.lang.reflect.Field;
import java.util.EnumSet;
import java.util.Set;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.client.DAGStatus;
import org.apache.tez.dag.api.client.MRDAGClient;
import org.apache.tez.dag.api.client.StatusGetOpts;
import org.apache.tez.dag.api.client.VertexStatus;
import org.apache.tez.mapreduce.client.DAGJobStatus;
import org.apache.tez.mapreduce.client.YARNRunner;
import org.apache.tez.mapreduce.hadoop.MultiStageMRConfigUtil;

/** Follows one job to its end, since the master takes its counters along and the program may ask much later. */
final class SubmittedJob extends Thread {
  private static final long POLL_MILLIS = 500;
  private static final Set<StatusGetOpts> WITH_COUNTERS = EnumSet.of(StatusGetOpts.GET_COUNTERS);

  private final MRDAGClient dag;
  private final String jobFile;
  private volatile JobStatus status;
  private volatile Counters finalCounters;
  private volatile Exception failure;

  SubmittedJob(YARNRunner runner, JobStatus first) throws IOException {
    super("TezOperatorJob");
    setDaemon(true);
    status = first;
    jobFile = first.getJobFile();
    try {
      Field client = YARNRunner.class.getDeclaredField("dagClient");
      client.setAccessible(true);
      dag = (MRDAGClient) client.get(runner);
    } catch (ReflectiveOperationException e) {
      throw new IOException("this version of Tez cannot run MapReduce jobs here", e);
    }
  }

  JobStatus status() throws IOException {
    if (failure != null) {
      throw new IOException("lost track of " + status.getJobID(), failure);
    }
    return status;
  }

  Counters counters() throws IOException {
    try {
      return status().isJobComplete() ? finalCounters : currentCounters();
    } catch (TezException e) {
      throw new IOException(e);
    }
  }

  /** Lets the job's committer clean up. Returns false if the job has yet to start. */
  boolean killInOrder() throws IOException, TezException {
    JobStatus.State state = status().getState();
    if (state == JobStatus.State.RUNNING) {
      dag.tryKillDAG();
    }
    return state != JobStatus.State.PREP;
  }

  @Override
  public void run() {
    try {
      while (true) {
        DAGStatus now = dag.getDAGStatus(null, POLL_MILLIS);
        if (now.isCompleted()) {
          finalCounters = currentCounters();
        }
        status = new DAGJobStatus(dag.getApplicationReport(), now, jobFile);
        if (now.isCompleted()) {
          dag.close();
          return;
        }
        // Only a master holds the call until something changes.
        Thread.sleep(POLL_MILLIS / 10);
      }
    } catch (IOException | TezException | InterruptedException | RuntimeException e) {
      failure = e;
    }
  }

  /** Null while there is no master. */
  private Counters currentCounters() throws IOException, TezException {
    DAGStatus whole = dag.getDAGStatus(WITH_COUNTERS);
    if (whole.getDAGCounters() == null || whole.getVertexProgress().isEmpty()) {
      return null;
    }
    Counters counters = JobCounters.common(whole.getDAGCounters());
    for (String name : whole.getVertexProgress().keySet()) {
      VertexStatus vertex = dag.getVertexStatus(name, WITH_COUNTERS);
      if (vertex == null) {
        return null;
      }
      JobCounters.addPhase(counters, name.equals(MultiStageMRConfigUtil.getInitialMapVertexName()), vertex);
    }
    return counters;
  }
}
