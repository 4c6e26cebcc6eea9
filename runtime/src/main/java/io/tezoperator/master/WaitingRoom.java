package io.tezoperator.master;

import io.grpc.stub.ServerCallStreamObserver;
import io.grpc.stub.StreamObserver;
import io.tezoperator.files.FileSender;
import io.tezoperator.files.FileStore;
import io.tezoperator.launch.TaskInput;
import io.tezoperator.proto.Chunk;
import io.tezoperator.proto.FetchRequest;
import io.tezoperator.proto.Hello;
import io.tezoperator.proto.WorkerCommand;
import io.tezoperator.proto.WorkerEvent;
import io.tezoperator.proto.WorkersGrpc;
import io.tezoperator.seam.SpareJvm;
import io.tezoperator.seam.WorkerService;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;

/** Holds a standby's workers, and starts a JVM on each. */
final class WaitingRoom extends WorkersGrpc.WorkersImplBase {
  private final SpareJvm jvm;
  private final TaskInput rehearsal;
  private final FileStore store;
  private final Runnable onChange;
  private final List<Guest> guests = new ArrayList<>();
  /** What becomes of each worker, those that come later too. Null while they wait. */
  private Consumer<Guest> exit;

  /** The JVM is null if there is to be none. */
  WaitingRoom(SpareJvm jvm, TaskInput rehearsal, FileStore store, Runnable onChange) {
    this.jvm = jvm;
    this.rehearsal = rehearsal;
    this.store = store;
    this.onChange = onChange;
  }

  synchronized List<String> pods() {
    return guests.stream().map(guest -> guest.hello.getPod()).toList();
  }

  void handTo(WorkerService master) {
    close(guest -> guest.master = master.adopt(guest.hello, guest.commands, guest.hasJvm ? jvm : null));
  }

  /** Takes what ends each worker's stream. */
  void sendAway(Consumer<StreamObserver<WorkerCommand>> end) {
    close(guest -> end.accept(guest.commands));
  }

  private synchronized void close(Consumer<Guest> way) {
    exit = way;
    guests.forEach(exit);
    guests.clear();
  }

  @Override
  public StreamObserver<WorkerEvent> attach(StreamObserver<WorkerCommand> commands) {
    // With a handler, writing to a worker that has just gone does not throw.
    ((ServerCallStreamObserver<WorkerCommand>) commands).setOnCancelHandler(() -> {});
    return new Guest(commands);
  }

  @Override
  public void fetch(FetchRequest request, StreamObserver<Chunk> chunks) {
    FileSender.send(store, request, chunks);
  }

  private synchronized void hear(Guest guest, WorkerEvent event) {
    if (guest.master != null) {
      guest.master.onNext(event);
    } else if (!event.hasHello()) {
      // Before its welcome, a worker has nothing else to tell than that its JVM has ended.
      guest.hasJvm = false;
    } else {
      guest.hello = event.getHello();
      if (exit != null) {
        exit.accept(guest);
        return;
      }
      guests.add(guest);
      guest.hasJvm = jvm != null;
      if (guest.hasJvm) {
        jvm.start(rehearsal).forEach(guest.commands::onNext);
      }
    }
  }

  private synchronized void lose(Guest guest) {
    guests.remove(guest);
    if (guest.master != null) {
      guest.master.onCompleted();
    }
  }

  /** Guarded by the room's lock. */
  private final class Guest implements StreamObserver<WorkerEvent> {
    private final StreamObserver<WorkerCommand> commands;
    private Hello hello;
    private boolean hasJvm;
    /** Where its events go once a master has it. */
    private StreamObserver<WorkerEvent> master;

    Guest(StreamObserver<WorkerCommand> commands) {
      this.commands = commands;
    }

    @Override
    public void onNext(WorkerEvent event) {
      hear(this, event);
      if (event.hasHello()) {
        onChange.run();
      }
    }

    @Override
    public void onError(Throwable cause) {
      onCompleted();
    }

    @Override
    public void onCompleted() {
      lose(this);
      onChange.run();
    }
  }
}
