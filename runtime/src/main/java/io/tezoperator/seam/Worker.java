package io.tezoperator.seam;

import io.grpc.stub.StreamObserver;
import io.tezoperator.proto.Hello;
import io.tezoperator.proto.Load;
import io.tezoperator.proto.WorkerCommand;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.function.Predicate;
import org.apache.hadoop.net.NetUtils;
import org.apache.hadoop.yarn.api.records.NodeId;

/** One attached worker pod: what YARN calls a node. Guarded by its pool's lock. */
final class Worker {
  final Hello hello;
  final NodeId node;
  final Map<Long, Jvm> jvms = new LinkedHashMap<>();
  /** Whether it may hold shuffle data of the running DAG. */
  boolean holdsData;
  /** Whether it is to leave once its tasks have ended. */
  boolean draining;
  /** Whether output of the last DAG may still be on its way. */
  boolean unflushed;
  /** How many JVMs it may have beyond those for its requested cores. */
  int extraJvms;
  /** The CPU time that further JVMs could have used, in the latest measurements without a break. */
  double unusedCoreMillis;
  /** Null while it is being measured. */
  Load load = Load.getDefaultInstance();
  long lastUsedMillis = System.currentTimeMillis();

  private final StreamObserver<WorkerCommand> commands;
  private final int memoryMb;

  /** The serial stands in for a port, so that a reused pod address is still a new node to Tez. */
  Worker(Hello hello, int serial, int memoryMb, StreamObserver<WorkerCommand> commands) {
    this.hello = hello;
    this.node = NodeId.newInstance(hello.getAddress(), 1 + serial % 65535);
    this.memoryMb = memoryMb;
    // Tez would ask DNS for the address's name as each task starts, on the thread that handles all of its events.
    NetUtils.addStaticResolution(hello.getAddress(), hello.getAddress());
    this.commands = commands;
  }

  int freeMb() {
    return memoryMb - heldMb(jvm -> true);
  }

  /** What is free once the JVMs that were told to stop have gone. */
  int soonFreeMb() {
    return memoryMb - heldMb(jvm -> !jvm.isStopping());
  }

  int heldMb(Predicate<Jvm> which) {
    return jvms.values().stream().filter(which).mapToInt(jvm -> jvm.memoryMb).sum();
  }

  void send(WorkerCommand.Builder command) {
    commands.onNext(command.build());
  }

  void dismiss() {
    commands.onCompleted();
  }
}
