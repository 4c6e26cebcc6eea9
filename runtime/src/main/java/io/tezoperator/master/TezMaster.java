package io.tezoperator.master;

import io.tezoperator.seam.TaskPort;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.util.SystemClock;
import org.apache.tez.common.AsyncDispatcher;
import org.apache.tez.dag.api.client.DAGClientServer;
import org.apache.tez.dag.api.records.DAGProtos.AMPluginDescriptorProto;
import org.apache.tez.dag.app.ClientPort;
import org.apache.tez.dag.app.DAGAppMaster;
import org.apache.tez.dag.app.TezDagVersionInfo;
import org.apache.tez.dag.app.dag.DAG;
import org.apache.tez.dag.app.dag.DAGState;
import org.apache.tez.dag.app.dag.event.DAGAppMasterEvent;
import org.apache.tez.dag.app.dag.event.DAGAppMasterEventDAGFinished;
import org.apache.tez.dag.app.rm.container.AMContainer;
import org.apache.tez.dag.app.rm.container.AMContainerEvent;
import org.apache.tez.dag.app.rm.container.AMContainerState;
import org.apache.tez.dag.records.TezTaskAttemptID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Tez's own master. It tells us when a DAG ends, and leaves exiting to us so that no result is lost. */
@SuppressWarnings("try") // Inherited: Hadoop's services are AutoCloseable.
final class TezMaster extends DAGAppMaster {
  private static final Logger LOG = LoggerFactory.getLogger(TezMaster.class);

  /** Completes, with the cause, once Tez can run no further DAG. */
  final CompletableFuture<String> broken = new CompletableFuture<>();
  final Credentials credentials;
  private final boolean local;
  private final Object dispatching = new Object();
  private boolean frozen;
  private ClientDagService clientDags;
  private Credentials lent = new Credentials();
  private Consumer<UserGroupInformation> onUser = user -> {};
  private volatile CompletableFuture<DAGState> ending = new CompletableFuture<>();

  TezMaster(ApplicationAttemptId attempt, String address, Path home, Credentials credentials, String user,
      boolean local, AMPluginDescriptorProto plugins) {
    super(attempt, ContainerId.newContainerId(attempt, 1), address, 0, 0, SystemClock.getInstance(),
        System.currentTimeMillis(), true, home.toString(), new String[] {home.resolve("local").toString()},
        new String[] {home.resolve("logs").toString()}, new TezDagVersionInfo().getVersion(), credentials, user,
        plugins);
    this.credentials = credentials;
    this.local = local;
  }

  /** Before it is launched. */
  void serveClientsAt(ClientDagService clients) {
    clientDags = clients;
  }

  /** Before it is launched. Tez keeps its recovery log as a user of its own, who needs the session's tokens. */
  void tellUserTo(Consumer<UserGroupInformation> listener) {
    onUser = listener;
  }

  /** Replaces the tokens that were lent before. Call this only between DAGs. */
  void lend(Credentials tokens) {
    credentials.getAllTokens().removeAll(lent.getAllTokens());
    credentials.addAll(tokens);
    lent = tokens;
  }

  @Override
  protected synchronized void serviceInit(Configuration conf) throws Exception {
    onUser.accept(UserGroupInformation.getCurrentUser());
    super.serviceInit(conf);
  }

  /** With an attempt above 1, this also continues the DAG in the recovery log. */
  void launch(Configuration conf) throws IOException, InterruptedException {
    initAndStartAppMaster(this, conf);
  }

  boolean isLaunched() {
    return !isInState(STATE.NOTINITED);
  }

  /** The end of the DAG that is submitted next. */
  CompletableFuture<DAGState> nextEnding() {
    CompletableFuture<DAGState> next = new CompletableFuture<>();
    ending = next;
    if (broken.isDone()) {
      next.complete(DAGState.ERROR);
    }
    return next;
  }

  boolean isIdle(ContainerId id) {
    AMContainer container = getContext().getAllContainers().get(id);
    return container != null && container.getState() == AMContainerState.IDLE;
  }

  /** The task that a container is running, in words. */
  Optional<String> taskIn(ContainerId id) {
    AMContainer container = getContext().getAllContainers().get(id);
    TezTaskAttemptID attempt = container == null ? null : container.getCurrentTaskAttempt();
    DAG dag = getContext().getCurrentDAG();
    if (attempt == null || !attempt.getDAGID().equals(dag.getID())) {
      return Optional.empty();
    }
    // The plan is read without any of Tez's locks, and a vertex's id is its place there.
    String vertex = dag.getJobPlan().getVertex(attempt.getVertexID().getId()).getName();
    return Optional.of("task " + attempt.getTaskID().getId() + " of vertex " + vertex);
  }

  /** Whether Tez has failed the DAG that it recovered, since the last master was lost in the middle of a commit. */
  boolean wasLostInCommit() {
    return getDiagnostics().stream().anyMatch(line -> line.contains("can not be recovered due to")
        && line.contains(getContext().getCurrentDAGID() + " "));
  }

  /** Stops Tez for good, unless its DAG has begun to commit. Returns whether it did. */
  boolean freezeBeforeCommit() {
    synchronized (dispatching) {
      DAG dag = isLaunched() ? getContext().getCurrentDAG() : null;
      frozen = dag != null && dag.getState() == DAGState.RUNNING;
      return frozen;
    }
  }

  /** Tez would walk every task for this at each heartbeat of its scheduler, and only YARN's pages would show it. */
  @Override
  public float getProgress() {
    return 0;
  }

  @Override
  protected synchronized void handle(DAGAppMasterEvent event) {
    super.handle(event);
    if (event instanceof DAGAppMasterEventDAGFinished finished) {
      ending.complete(finished.getDAGState());
    }
  }

  @Override
  protected void initClientRpcServer() {
    if (local) {
      return;
    }
    try {
      DAGClientServer server =
          new DAGClientServer(new ClientHandler(this, clientDags), getAttemptID(), FileSystem.getLocal(getConfig()));
      ClientPort.install(this, server);
      addIfService(server, true);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  protected void sysexit() {
    breakDown(String.join("\n", getDiagnostics()));
  }

  private void breakDown(String cause) {
    broken.complete(cause);
    ending.complete(DAGState.ERROR);
  }

  /** When a handler throws, Tez's own dispatcher exits the JVM or, in local mode, leaves the DAG hanging. */
  @Override
  @SuppressWarnings({"rawtypes", "unchecked"}) // AsyncDispatcher declares them so.
  protected AsyncDispatcher createDispatcher() {
    return new AsyncDispatcher("Central") {
      @Override
      public void register(Class<? extends Enum> type, EventHandler handler) {
        super.register(type, (EventHandler<Event>) event -> {
          try {
            synchronized (dispatching) {
              if (!frozen) {
                handler.handle(event);
              }
            }
            if (event instanceof AMContainerEvent) {
              TaskPort.announce();
            }
          } catch (RuntimeException | Error e) {
            LOG.error("Tez could not handle {}", event, e);
            breakDown(org.apache.hadoop.util.StringUtils.stringifyException(e));
          }
        });
      }
    };
  }
}
