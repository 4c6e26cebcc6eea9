package io.tezoperator.seam;

import io.grpc.stub.StreamObserver;
import io.tezoperator.launch.TaskInput;
import io.tezoperator.launch.TaskLaunch;
import io.tezoperator.proto.Hello;
import io.tezoperator.proto.Pool;
import io.tezoperator.proto.Snapshot;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.proto.Welcome;
import io.tezoperator.proto.WorkerCommand;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateRequest;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.api.records.ResourceRequest;

/** A pool of up to three workers of 2 GiB, with Tez's scheduler and the workers played by the test. */
final class TestPool {
  static final TaskFile SETTINGS = file("tez-conf.pb");
  static final TaskLaunch LAUNCH = new TaskLaunch("java", List.of(SETTINGS), null, "");

  final List<String> troubles = new ArrayList<>();
  /** What workers were told, such as "a START". */
  final List<String> commands = new ArrayList<>();
  final WorkerLosses losses = new WorkerLosses(container -> Optional.of("task 0"));
  final WorkerPool pool = new WorkerPool(
      Pool.newBuilder().setMemoryMb(2048).setCores(2).setMin(1).setMax(3).setIdleTimeoutMillis(60_000).build(),
      Welcome.getDefaultInstance(), losses, () -> {}, troubles::add);
  final Allocator allocator =
      new Allocator(pool, ApplicationAttemptId.newInstance(ApplicationId.newInstance(1, 1), 1), container -> false);

  TestPool() {
    pool.prepareWith(new TaskInput(TaskAssignment.getDefaultInstance(), List.of(SETTINGS)));
  }

  static TaskFile file(String path) {
    return TaskFile.newBuilder().setPath(path).build();
  }

  Worker attach(String pod) {
    return attach(pod, null);
  }

  Worker attach(String pod, SpareJvm running) {
    return pool.attach(hello(pod), commandsTo(pod), running);
  }

  private static Hello hello(String pod) {
    return Hello.newBuilder().setPod(pod).setAddress("127.0.0." + (pod.charAt(0) - 'a' + 1)).build();
  }

  private StreamObserver<WorkerCommand> commandsTo(String pod) {
    return new StreamObserver<>() {
      @Override
      public void onNext(WorkerCommand command) {
        if (!command.hasWelcome() && !command.hasMeasureMillis()) {
          commands.add(pod + " " + command.getCommandCase());
        }
      }

      @Override
      public void onError(Throwable error) {
        throw new AssertionError(error);
      }

      @Override
      public void onCompleted() {
        commands.add(pod + " dismissed");
      }
    };
  }

  static ResourceRequest ask(int priority, int memoryMb, int count) {
    return ResourceRequest.newInstance(Priority.newInstance(priority), ResourceRequest.ANY,
        Resource.newInstance(memoryMb, 1), count);
  }

  AllocateResponse heartbeat(ResourceRequest... asks) throws InterruptedException {
    return allocator.allocate(AllocateRequest.newInstance(0, 0, List.of(asks), List.of(), null));
  }

  /** Asks for one container, and launches it. */
  Container run(int memoryMb, TaskLaunch launch) throws InterruptedException {
    Container container = heartbeat(ask(1, memoryMb, 1)).getAllocatedContainers().get(0);
    pool.launch(container.getId(), launch, TaskAssignment.getDefaultInstance());
    return container;
  }

  Snapshot snapshot() {
    Snapshot.Builder snapshot = Snapshot.newBuilder();
    allocator.describe(snapshot);
    return snapshot.build();
  }
}
