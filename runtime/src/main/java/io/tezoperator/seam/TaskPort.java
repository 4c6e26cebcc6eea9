package io.tezoperator.seam;

import io.tezoperator.common.Diagnostics;
import java.io.Closeable;
import java.io.IOException;
import java.io.InterruptedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Semaphore;
import org.apache.hadoop.ipc.ProtocolSignature;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.tez.common.ContainerContext;
import org.apache.tez.common.ContainerTask;
import org.apache.tez.common.TezTaskUmbilicalProtocol;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.records.TezTaskAttemptID;
import org.apache.tez.runtime.api.events.TaskAttemptFailedEvent;
import org.apache.tez.runtime.api.impl.TezEvent;
import org.apache.tez.runtime.api.impl.TezHeartbeatRequest;
import org.apache.tez.runtime.api.impl.TezHeartbeatResponse;
import org.slf4j.LoggerFactory;

/** Tez's protocol between a task JVM and its master. Each end passes every call on, and adds to `getTask`. */
public abstract class TaskPort implements TezTaskUmbilicalProtocol {
  private static final Object NEWS = new Object();
  private static long newsCount;

  final TezTaskUmbilicalProtocol tez;

  TaskPort(TezTaskUmbilicalProtocol tez) {
    this.tez = tez;
  }

  /** Wakes the JVMs that wait, since one of them may have been given a task. */
  public static void announce() {
    synchronized (NEWS) {
      newsCount++;
      NEWS.notifyAll();
    }
  }

  /** Answers the moment that there is a task, where Tez would have each JVM ask again and again. */
  static final class InMaster extends TaskPort {
    private static final long HOLD_MILLIS = 5_000;

    /** The other handlers stay free for heartbeats. */
    private final Semaphore holders;

    InMaster(TezTaskUmbilicalProtocol tez, int handlers) {
      super(tez);
      holders = new Semaphore(handlers / 2);
    }

    @Override
    public ContainerTask getTask(ContainerContext jvm) throws IOException {
      boolean holds = holders.tryAcquire();
      long end = System.currentTimeMillis() + (holds ? HOLD_MILLIS : 0);
      try {
        // A JVM that asks has no task, so this is when one on a draining worker can go.
        ContainerId container = ContainerId.fromString(jvm.getContainerIdentifier());
        long seen = awaitNews(-1, 0);
        while (!InProcessYarn.pool().drains(container)) {
          ContainerTask task = tez.getTask(jvm);
          if (task != null || System.currentTimeMillis() >= end) {
            return task;
          }
          seen = awaitNews(seen, end);
        }
        return null;
      } finally {
        if (holds) {
          holders.release();
        }
      }
    }

    private static long awaitNews(long seen, long end) throws InterruptedIOException {
      synchronized (NEWS) {
        try {
          if (newsCount == seen) {
            NEWS.wait(Math.max(1, end - System.currentTimeMillis()));
          }
        } catch (InterruptedException e) {
          Thread.currentThread().interrupt();
          throw new InterruptedIOException();
        }
        return newsCount;
      }
    }
  }

  /** Tells the worker's agent whose output follows. */
  static final class InTask extends TaskPort implements Closeable {
    private final Heartbeats heartbeats = new Heartbeats();

    InTask(TezTaskUmbilicalProtocol tez) {
      super(tez);
    }

    @Override
    public ContainerTask getTask(ContainerContext jvm) throws IOException {
      ContainerTask task = tez.getTask(jvm);
      if (task != null && task.getTaskSpec() != null) {
        System.err.println("tez-operator: a task of vertex " + task.getTaskSpec().getVertexName());
      }
      return task;
    }

    /** Tez tells only the master why a task has failed, and leaves that out of the task's own log. */
    @Override
    public TezHeartbeatResponse heartbeat(TezHeartbeatRequest request) throws IOException, TezException {
      List<TezEvent> events = new ArrayList<>(request.getEvents());
      for (int i = 0; i < events.size(); i++) {
        if (events.get(i).getEvent() instanceof TaskAttemptFailedEvent failed) {
          String diagnostics = Diagnostics.abridged(failed.getDiagnostics());
          LoggerFactory.getLogger(TaskPort.class).error(diagnostics);
          events.set(i, new TezEvent(new TaskAttemptFailedEvent(diagnostics, failed.getTaskFailureType()),
              events.get(i).getSourceInfo()));
        }
      }
      return heartbeats.send(request, events, tez);
    }

    @Override
    public void close() {
      RPC.stopProxy(tez);
    }
  }

  @Override
  public boolean canCommit(TezTaskAttemptID attempt) throws IOException {
    return tez.canCommit(attempt);
  }

  @Override
  public TezHeartbeatResponse heartbeat(TezHeartbeatRequest request) throws IOException, TezException {
    return tez.heartbeat(request);
  }

  @Override
  public long getProtocolVersion(String protocol, long version) throws IOException {
    return tez.getProtocolVersion(protocol, version);
  }

  @Override
  public ProtocolSignature getProtocolSignature(String protocol, long version, int methods) throws IOException {
    return tez.getProtocolSignature(protocol, version, methods);
  }
}
