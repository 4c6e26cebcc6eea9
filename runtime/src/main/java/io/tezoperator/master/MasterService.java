package io.tezoperator.master;

import io.grpc.Status;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.tezoperator.proto.AdmitRequest;
import io.tezoperator.proto.Certificate;
import io.tezoperator.proto.ClaimRequest;
import io.tezoperator.proto.ClientToken;
import io.tezoperator.proto.Done;
import io.tezoperator.proto.MasterGrpc;
import io.tezoperator.proto.Outcome;
import io.tezoperator.proto.Protocol;
import io.tezoperator.proto.RunDetails;
import io.tezoperator.proto.RunKey;
import io.tezoperator.proto.Snapshot;
import io.tezoperator.proto.StopRequest;
import io.tezoperator.proto.SubmitRequest;
import io.tezoperator.proto.WatchRequest;
import io.tezoperator.proto.WorkerFailure;
import io.tezoperator.proto.WorkerLimit;
import io.tezoperator.seam.Allocator;
import io.tezoperator.seam.WorkerLosses;
import io.tezoperator.settings.LeftOut;
import java.io.IOException;
import java.security.GeneralSecurityException;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Semaphore;

/** The gRPC service for the operator. No call waits for Tez. */
final class MasterService extends MasterGrpc.MasterImplBase {
  /** Completes once Tez listens for clients. */
  final CompletableFuture<Void> started = new CompletableFuture<>();
  private final Ledger ledger;
  private final DagRunner runner;
  private final Allocator allocator;
  private final Semaphore changes;
  private final SecureServer server;
  private final ClientDagService clientDags;
  private final WorkerLosses losses;
  /** Each watcher, with the last snapshot that it was sent. That holds the version of the protocol that it gets. */
  private final Map<ServerCallStreamObserver<Snapshot>, Snapshot> watchers = new ConcurrentHashMap<>();

  MasterService(Master master, SecureServer server) {
    this.losses = master.losses;
    this.clientDags = master.clientDags;
    this.server = server;
    this.ledger = master.ledger;
    this.runner = master.runner;
    this.allocator = master.allocator;
    this.changes = master.changes;
  }

  /** Never returns. A slow watcher skips snapshots, which loses nothing, since each holds the whole state. */
  void publish() {
    while (true) {
      changes.acquireUninterruptibly();
      changes.drainPermits();
      send();
    }
  }

  private synchronized void send() {
    Snapshot.Builder builder = Snapshot.newBuilder().addAllLostWorkers(losses.unexplained())
        .addAllLeftOut(LeftOut.notes());
    ledger.describe(builder);
    allocator.describe(builder);
    watchers.forEach((watcher, last) -> {
      Snapshot snapshot = builder.setProtocol(last.getProtocol()).build();
      if (watcher.isReady() && !snapshot.equals(last)) {
        watcher.onNext(snapshot);
        watchers.replace(watcher, snapshot);
      }
    });
  }

  /** Sends every watcher the state as it now is, and ends its stream. */
  synchronized void signOff() {
    send();
    watchers.keySet().forEach(StreamObserver::onCompleted);
    watchers.clear();
  }

  @Override
  public void watch(WatchRequest request, StreamObserver<Snapshot> observer) {
    int version = Math.min(Math.max(request.getOldest(), request.getNewest()), Protocol.PROTOCOL_CURRENT_VALUE);
    if (version < Math.max(request.getOldest(), Protocol.PROTOCOL_OLDEST_VALUE)) {
      observer.onError(Status.UNIMPLEMENTED.withDescription("this master speaks only the protocols "
          + Protocol.PROTOCOL_OLDEST_VALUE + " to " + Protocol.PROTOCOL_CURRENT_VALUE).asException());
      return;
    }
    ServerCallStreamObserver<Snapshot> watcher = (ServerCallStreamObserver<Snapshot>) observer;
    watcher.setOnCancelHandler(() -> watchers.remove(watcher));
    watcher.setOnReadyHandler(changes::release);
    // No real snapshot has this state, so the first one is always sent.
    watchers.put(watcher, Snapshot.newBuilder().setProtocol(version).setStateValue(-1).build());
    changes.release();
  }

  @Override
  public void submit(SubmitRequest request, StreamObserver<Done> reply) {
    if (runner.submit(request, new DagRunner.Listener() {}) == Ledger.Admission.BUSY) {
      reply.onError(Status.FAILED_PRECONDITION.withDescription("the master is not READY").asException());
    } else {
      done(reply);
    }
  }

  @Override
  public void kill(RunKey request, StreamObserver<Done> reply) {
    runner.kill(request.getKey(), Outcome.OUTCOME_KILLED, request.getCause());
    done(reply);
  }

  @Override
  public void withdraw(RunKey request, StreamObserver<Done> reply) {
    ledger.forestall(request.getKey(), Outcome.OUTCOME_WITHDRAWN);
    done(reply);
  }

  @Override
  public void renew(Certificate request, StreamObserver<Done> reply) {
    try {
      server.show(request);
      done(reply);
    } catch (IOException | GeneralSecurityException e) {
      reply.onError(Status.INVALID_ARGUMENT.withDescription("not a certificate with its key").asException());
    }
  }

  @Override
  public void admit(AdmitRequest request, StreamObserver<ClientToken> reply) {
    // A standby that is claimed counts as ready throughout, so the gateway may ask before Tez listens.
    started.thenRun(() -> {
      reply.onNext(clientDags.admit(request));
      reply.onCompleted();
    });
  }

  @Override
  public void limitWorkers(WorkerLimit request, StreamObserver<Done> reply) {
    allocator.limitWorkers(request.hasMost() ? request.getMost() : null);
    done(reply);
  }

  @Override
  public void reportFailure(WorkerFailure request, StreamObserver<Done> reply) {
    losses.failed(request.getPod(), request.getCause()).ifPresent(runner::failForWorkers);
    changes.release();
    done(reply);
  }

  @Override
  public void acknowledge(RunKey request, StreamObserver<Done> reply) {
    runner.details.forget(request.getKey());
    ledger.acknowledge(request.getKey());
    done(reply);
  }

  @Override
  public void recall(RunKey request, StreamObserver<RunDetails> reply) {
    try {
      RunDetails details = runner.details.recall(request.getKey());
      if (details == null) {
        reply.onError(Status.NOT_FOUND.asException());
        return;
      }
      reply.onNext(details);
      reply.onCompleted();
    } catch (IOException e) {
      reply.onError(e);
    }
  }

  @Override
  public void stopIfIdle(StopRequest request, StreamObserver<Done> reply) {
    ledger.stopIfIdle(request.getReason());
    done(reply);
  }

  /** The gateway repeats a claim of which it has not heard the answer. */
  @Override
  public void claim(ClaimRequest request, StreamObserver<Done> reply) {
    done(reply);
  }

  static void done(StreamObserver<Done> reply) {
    reply.onNext(Done.getDefaultInstance());
    reply.onCompleted();
  }
}
