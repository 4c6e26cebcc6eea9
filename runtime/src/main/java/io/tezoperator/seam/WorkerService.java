package io.tezoperator.seam;

import io.grpc.Status;
import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.tezoperator.files.FileSender;
import io.tezoperator.files.FileStore;
import io.tezoperator.logs.LogArchive;
import io.tezoperator.proto.Chunk;
import io.tezoperator.proto.FetchRequest;
import io.tezoperator.proto.Hello;
import io.tezoperator.proto.Protocol;
import io.tezoperator.proto.WorkerCommand;
import io.tezoperator.proto.WorkerEvent;
import io.tezoperator.proto.WorkersGrpc;

/** The gRPC service for this master's workers. */
public final class WorkerService extends WorkersGrpc.WorkersImplBase {
  private final WorkerPool pool;
  private final FileStore store;

  public WorkerService(WorkerPool pool, FileStore store) {
    this.pool = pool;
    this.store = store;
  }

  @Override
  public StreamObserver<WorkerEvent> attach(StreamObserver<WorkerCommand> commands) {
    // With a handler, writing to a worker that has just gone does not throw.
    ((ServerCallStreamObserver<WorkerCommand>) commands).setOnCancelHandler(() -> {});
    return new Events(commands, null);
  }

  /** Takes over a worker that has said its hello elsewhere. The JVM is null unless one runs there. */
  public StreamObserver<WorkerEvent> adopt(Hello hello, StreamObserver<WorkerCommand> commands, SpareJvm running) {
    return new Events(commands, pool.attach(hello, commands, running));
  }

  private final class Events implements StreamObserver<WorkerEvent> {
    private final StreamObserver<WorkerCommand> commands;
    /** Null until its hello. */
    private Worker worker;

    Events(StreamObserver<WorkerCommand> commands, Worker worker) {
      this.commands = commands;
      this.worker = worker;
    }

    @Override
    public void onNext(WorkerEvent event) {
      if (worker != null) {
        switch (event.getEventCase()) {
          case OUTPUT -> LogArchive.append("worker-" + worker.node.getPort() + ".log", event.getOutput());
          case FLUSHED -> pool.flushed(worker);
          case LOAD -> pool.measured(worker, event.getLoad());
          default -> pool.exited(worker, event.getExited());
        }
      } else if (event.getHello().getProtocol() >= Protocol.PROTOCOL_OLDEST_VALUE) {
        worker = pool.attach(event.getHello(), commands, null);
      } else {
        commands.onError(Status.UNIMPLEMENTED.withDescription("the worker's image differs from the master's")
            .asException());
      }
    }

    @Override
    public void onError(Throwable cause) {
      pool.detach(worker);
    }

    @Override
    public void onCompleted() {
      pool.detach(worker);
    }
  }

  @Override
  public void fetch(FetchRequest request, StreamObserver<Chunk> chunks) {
    FileSender.send(store, request, chunks);
  }
}
