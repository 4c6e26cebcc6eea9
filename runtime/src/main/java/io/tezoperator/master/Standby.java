package io.tezoperator.master;

import io.grpc.Status;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileStore;
import io.tezoperator.launch.Image;
import io.tezoperator.launch.TaskInput;
import io.tezoperator.proto.AdmitRequest;
import io.tezoperator.proto.Certificate;
import io.tezoperator.proto.ClaimRequest;
import io.tezoperator.proto.ClientConfig;
import io.tezoperator.proto.ClientToken;
import io.tezoperator.proto.Demand;
import io.tezoperator.proto.Done;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.MasterGrpc;
import io.tezoperator.proto.MasterState;
import io.tezoperator.proto.Protocol;
import io.tezoperator.proto.Snapshot;
import io.tezoperator.proto.StopRequest;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.proto.WatchRequest;
import io.tezoperator.rehearsal.Stage;
import io.tezoperator.seam.SpareJvm;
import io.tezoperator.seam.WorkerService;
import io.tezoperator.settings.Settings;
import io.tezoperator.submit.TaskGuess;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import org.slf4j.LoggerFactory;

/**
 * Stands in for a master until an application claims it, and holds one worker meanwhile. No code and no file of any
 * application is in the pod before that, and the pod ends with the one that it gets.
 */
final class Standby extends MasterGrpc.MasterImplBase {
  final SecureServer server;
  private final MasterConfig config;
  private final Path home;
  private final Set<StreamObserver<Snapshot>> watchers = new HashSet<>();
  /** The master that follows within this JVM, or null if none does. */
  private final CompletableFuture<MasterService> successor = new CompletableFuture<>();
  private WaitingRoom room;
  /** Hive's jar, if the template names one. */
  private List<TaskFile> loaded = List.of();
  private long idleSince = System.currentTimeMillis();
  private ClaimRequest claim;
  private String stopReason;

  /** Takes the arguments of Main. */
  Standby(MasterConfig config, String[] arguments) {
    this.config = config;
    this.home = Path.of(arguments[1]);
    this.server = new SecureServer(config, arguments);
  }

  /** Rehearses, and waits for an application. Returns the config of its master, which it also leaves for that. */
  MasterConfig awaitClaim()
      throws IOException, InterruptedException, ExecutionException, ReflectiveOperationException, Refusal {
    Stage.perform(home.resolve("rehearsal"), folder -> MasterRehearsal.run(config, folder));
    FileStore store = new FileStore(home.resolve("files"));
    TaskAssignment.Builder rehearsal = TaskAssignment.newBuilder();
    if (!config.getClient().getHiveJar().isEmpty()) {
      loaded = StandbyHive.load(config, store, home);
      rehearsal.setClassPath(StandbyHive.CLASS_PATH);
    }
    room = new WaitingRoom(taskJvm(), new TaskInput(rehearsal.build(), loaded), store, this::publish);
    Image.checksums();
    server.serve(this, room);
    if (!isClaimed()) {
      room.sendAway(StreamObserver::onCompleted);
      close();
      Main.exit(config, 0, "Stopped: " + stopReason);
    }
    Files.write(home.resolve("launch"), claim.getLaunch().toByteArray());
    Files.write(home.resolve("settings"), claim.getSettings().toByteArray());
    MasterConfig.Builder claimed = config.toBuilder().setApplicationId(claim.getApplicationId())
        .setUser(claim.getUser()).setClient(ClientConfig.newBuilder().setFolder(home.toString())
            .setTimeoutMillis(claim.getClientTimeoutMillis()));
    // A standby has an idle timeout only if its queue caps that.
    if (claim.hasIdleTimeoutMillis()
        && (!config.hasIdleTimeoutMillis() || claim.getIdleTimeoutMillis() < config.getIdleTimeoutMillis())) {
      claimed.setIdleTimeoutMillis(claim.getIdleTimeoutMillis());
    }
    Files.write(home.resolve(Main.CONFIG), claimed.build().toByteArray());
    return claimed.build();
  }

  /** Null if the template's settings are at fault, which the application will meet too. */
  private SpareJvm taskJvm() {
    try {
      return TaskGuess.of(new Settings(config, null).configuration(), config.getPool()).orElse(null);
    } catch (Refusal | IOException | RuntimeException e) {
      LoggerFactory.getLogger(Standby.class).warn("Cannot start a task JVM ahead: {}", e.getMessage());
      return null;
    }
  }

  List<TaskFile> loaded() {
    return loaded;
  }

  /** False if it is to stop. */
  private synchronized boolean isClaimed() throws InterruptedException {
    while (claim == null && stopReason == null) {
      wait();
    }
    return claim != null;
  }

  void handWorkersTo(WorkerService master) {
    room.handTo(master);
  }

  /** The operator watches again, and so reaches the master. */
  synchronized void handCallersTo(MasterService master) {
    successor.complete(master);
    watchers.forEach(StreamObserver::onCompleted);
    watchers.clear();
  }

  /** For a master in another JVM. A worker that is turned away as ABORTED comes back for it. */
  void makeWay() throws InterruptedException {
    room.sendAway(worker -> worker.onError(Status.ABORTED.asException()));
    close();
  }

  private void close() throws InterruptedException {
    handCallersTo(null);
    server.finishCalls();
    server.stop();
  }

  @Override
  public synchronized void watch(WatchRequest request, StreamObserver<Snapshot> watcher) {
    if (successor.isDone()) {
      watcher.onCompleted();
      return;
    }
    ((ServerCallStreamObserver<Snapshot>) watcher).setOnCancelHandler(() -> forget(watcher));
    watchers.add(watcher);
    publish();
  }

  private synchronized void forget(StreamObserver<Snapshot> watcher) {
    watchers.remove(watcher);
  }

  @Override
  public synchronized void claim(ClaimRequest request, StreamObserver<Done> reply) {
    if (claim == null && stopReason != null) {
      reply.onError(Status.FAILED_PRECONDITION.withDescription("the standby is stopping").asException());
      return;
    }
    claim = claim == null ? request : claim;
    idleSince = System.currentTimeMillis();
    // Fetching the client's files may take longer than the operator waits for a claim to arrive.
    publish();
    MasterService.done(reply);
    notifyAll();
  }

  @Override
  public void admit(AdmitRequest request, StreamObserver<ClientToken> reply) {
    successor.thenAccept(master -> {
      if (master == null) {
        reply.onError(Status.UNAVAILABLE.withDescription("it is starting").asException());
      } else {
        master.admit(request, reply);
      }
    });
  }

  @Override
  public synchronized void stopIfIdle(StopRequest request, StreamObserver<Done> reply) {
    stopReason = request.getReason();
    MasterService.done(reply);
    notifyAll();
  }

  /** The master that follows has the pod's own certificate, which outlasts any standby. */
  @Override
  public void renew(Certificate request, StreamObserver<Done> reply) {
    MasterService.done(reply);
  }

  private synchronized void publish() {
    List<String> workers = room.pods();
    Snapshot.Builder snapshot = Snapshot.newBuilder().setProtocol(Protocol.PROTOCOL_CURRENT_VALUE)
        .setStandby(claim == null).setState(MasterState.MASTER_STATE_READY).setIdleSinceMillis(idleSince)
        .addAllWorkers(workers);
    if (workers.isEmpty()) {
      snapshot.addDemand(Demand.newBuilder().setMemoryMb(1).setCount(1));
    }
    watchers.forEach(watcher -> watcher.onNext(snapshot.build()));
  }
}
