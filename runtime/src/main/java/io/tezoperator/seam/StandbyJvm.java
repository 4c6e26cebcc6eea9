package io.tezoperator.seam;

import io.tezoperator.launch.TaskLaunch;
import io.tezoperator.proto.StartJvm;
import io.tezoperator.proto.WorkerCommand;

/** The task JVM that a standby starts on each of its workers. */
public record StandbyJvm(int memoryMb, TaskLaunch launch) {
  /** A pool numbers its own JVMs from 1. */
  static final long NUMBER = 0;

  public WorkerCommand start() {
    return WorkerCommand.newBuilder()
        .setStart(StartJvm.newBuilder().setJvm(NUMBER).setScript(launch.script()).setMemoryMb(memoryMb)).build();
  }
}
