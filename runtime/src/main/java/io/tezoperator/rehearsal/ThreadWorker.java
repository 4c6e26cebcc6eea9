package io.tezoperator.rehearsal;

import io.grpc.stub.StreamObserver;
import io.tezoperator.proto.Exited;
import io.tezoperator.proto.Hello;
import io.tezoperator.proto.JvmInput;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.proto.WorkerCommand;
import io.tezoperator.proto.WorkerEvent;
import io.tezoperator.seam.TokenOnly;
import io.tezoperator.seam.WorkerService;
import io.tezoperator.tokens.Tokens;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.runtime.task.TezChild;

/** The worker of a master's rehearsal. Each of its JVMs is a thread, which the master may stop like any JVM. */
public final class ThreadWorker implements StreamObserver<WorkerCommand> {
  private static final long CLOSE_SECONDS = 5;

  private final Configuration conf;
  private final Path folder;
  private final StreamObserver<WorkerEvent> master;
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final Map<Long, CompletableFuture<TezChild>> loops = new ConcurrentHashMap<>();

  public ThreadWorker(WorkerService service, Configuration conf, Path folder) {
    this.conf = conf;
    this.folder = folder;
    master = service.adopt(Hello.newBuilder().setPod("worker").setAddress(TokenOnly.LOOPBACK).build(), this, null);
  }

  /** This is called under the master's lock, so all work goes to other threads. */
  @Override
  public void onNext(WorkerCommand command) {
    if (command.hasAssign()) {
      threads.execute(() -> run(command.getAssign()));
    } else if (command.hasStop()) {
      loopOf(command.getStop()).thenAcceptAsync(loop -> {
        loop.shutdown();
        reportEnd(command.getStop(), "stopped");
      }, threads);
    }
  }

  private CompletableFuture<TezChild> loopOf(long jvm) {
    return loops.computeIfAbsent(jvm, unused -> new CompletableFuture<>());
  }

  private void run(JvmInput assign) {
    try {
      TaskAssignment assignment = TaskAssignment.parseDelimitedFrom(assign.getBytes().newInput());
      TezChild loop = Stage.taskLoop(new Configuration(conf), assignment.getArgumentsList(),
          Tokens.decode(assignment.getCredentials()), folder);
      loopOf(assign.getJvm()).complete(loop);
      reportEnd(assign.getJvm(), String.valueOf(loop.run().getErrorMessage()));
    } catch (IOException | InterruptedException | TezException | RuntimeException e) {
      reportEnd(assign.getJvm(), e.toString());
    }
  }

  /** Only the first report of a JVM counts. */
  private void reportEnd(long jvm, String cause) {
    master.onNext(
        WorkerEvent.newBuilder().setExited(Exited.newBuilder().setJvm(jvm).setCode(1).setDiagnostics(cause)).build());
  }

  /** Call this once the master has stopped its JVMs. */
  public void close() throws InterruptedException {
    threads.shutdownNow();
    threads.awaitTermination(CLOSE_SECONDS, TimeUnit.SECONDS);
  }

  @Override
  public void onError(Throwable cause) {}

  @Override
  public void onCompleted() {}
}
