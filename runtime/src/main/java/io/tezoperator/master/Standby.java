package io.tezoperator.master;

import io.grpc.Server;
import io.grpc.Status;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.tezoperator.proto.Certificate;
import io.tezoperator.proto.ClaimRequest;
import io.tezoperator.proto.ClientConfig;
import io.tezoperator.proto.Demand;
import io.tezoperator.proto.Done;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.MasterGrpc;
import io.tezoperator.proto.MasterState;
import io.tezoperator.proto.Protocol;
import io.tezoperator.proto.Snapshot;
import io.tezoperator.proto.StopRequest;
import io.tezoperator.proto.WatchRequest;
import io.tezoperator.proto.WorkerCommand;
import io.tezoperator.proto.WorkerEvent;
import io.tezoperator.proto.WorkersGrpc;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.TimeUnit;

/**
 * Stands in for a master until an application claims it, and holds one worker meanwhile. No code and no file of any
 * application is in the pod before that, and the pod ends with the one that it gets.
 */
final class Standby extends MasterGrpc.MasterImplBase {
  private final long since = System.currentTimeMillis();
  private final Set<StreamObserver<Snapshot>> watchers = new HashSet<>();
  private final Map<StreamObserver<WorkerCommand>, String> workers = new HashMap<>();
  private ClaimRequest claim;
  private String stopReason;

  private Standby() {}

  /** Returns the config of the application's master, which it also leaves for that. Takes the arguments of Main. */
  static MasterConfig awaitClaim(MasterConfig config, String[] arguments) throws IOException, InterruptedException {
    Standby standby = new Standby();
    SecureServer secure = new SecureServer(config, Path.of(arguments[0]), arguments[2]);
    Server server = secure.start(config, standby, standby.new WaitingRoom());
    ClaimRequest claim = standby.await();
    server.shutdown().awaitTermination(1, TimeUnit.SECONDS);
    secure.stop();
    if (claim == null) {
      Main.exit(config, 0, "Stopped: " + standby.stopReason);
    }
    Path home = Files.createDirectories(Path.of(arguments[1]));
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

  /** Null if it is to stop. A worker that is turned away as ABORTED comes back for the master. */
  private synchronized ClaimRequest await() throws InterruptedException {
    while (claim == null && stopReason == null) {
      wait();
    }
    watchers.forEach(StreamObserver::onCompleted);
    watchers.clear();
    workers.keySet().forEach(this::sendAway);
    workers.clear();
    return claim;
  }

  private void sendAway(StreamObserver<WorkerCommand> worker) {
    if (claim == null) {
      worker.onCompleted();
    } else {
      worker.onError(Status.ABORTED.asException());
    }
  }

  @Override
  public synchronized void watch(WatchRequest request, StreamObserver<Snapshot> watcher) {
    if (claim != null || stopReason != null) {
      watcher.onCompleted();
      return;
    }
    ((ServerCallStreamObserver<Snapshot>) watcher).setOnCancelHandler(() -> change(() -> watchers.remove(watcher)));
    change(() -> watchers.add(watcher));
  }

  @Override
  public synchronized void claim(ClaimRequest request, StreamObserver<Done> reply) {
    if (stopReason != null) {
      reply.onError(Status.FAILED_PRECONDITION.withDescription("the standby is stopping").asException());
      return;
    }
    claim = claim == null ? request : claim;
    MasterService.done(reply);
    notifyAll();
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

  private synchronized void change(Runnable change) {
    change.run();
    Snapshot.Builder snapshot = Snapshot.newBuilder().setProtocol(Protocol.PROTOCOL_CURRENT_VALUE).setStandby(true)
        .setState(MasterState.MASTER_STATE_READY).setIdleSinceMillis(since).addAllWorkers(workers.values());
    if (workers.isEmpty()) {
      snapshot.addDemand(Demand.newBuilder().setMemoryMb(1).setCount(1));
    }
    watchers.forEach(watcher -> watcher.onNext(snapshot.build()));
  }

  private synchronized void hold(StreamObserver<WorkerCommand> worker, String pod) {
    if (claim == null && stopReason == null) {
      change(() -> workers.put(worker, pod));
    } else {
      sendAway(worker);
    }
  }

  private final class WaitingRoom extends WorkersGrpc.WorkersImplBase {
    @Override
    public StreamObserver<WorkerEvent> attach(StreamObserver<WorkerCommand> worker) {
      ((ServerCallStreamObserver<WorkerCommand>) worker).setOnCancelHandler(() -> {});
      return new StreamObserver<>() {
        @Override
        public void onNext(WorkerEvent event) {
          hold(worker, event.getHello().getPod());
        }

        @Override
        public void onError(Throwable cause) {
          onCompleted();
        }

        @Override
        public void onCompleted() {
          change(() -> workers.remove(worker));
        }
      };
    }
  }
}
