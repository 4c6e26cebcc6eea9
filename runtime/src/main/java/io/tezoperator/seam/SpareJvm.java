package io.tezoperator.seam;

import io.tezoperator.launch.TaskInput;
import io.tezoperator.launch.TaskLaunch;
import io.tezoperator.proto.StartJvm;
import io.tezoperator.proto.WorkerCommand;
import java.util.List;

/** A task JVM that is started ahead of a client's tasks, on a guess at what these will be. */
public record SpareJvm(int memoryMb, TaskLaunch launch) {
  /** Of a standby's. A pool numbers its own JVMs from 1. */
  static final long NUMBER = 0;

  /** What a standby tells each of its workers. */
  public List<WorkerCommand> start(TaskInput rehearsal) {
    StartJvm.Builder start = StartJvm.newBuilder().setJvm(NUMBER).setScript(launch.script()).setMemoryMb(memoryMb);
    return List.of(WorkerCommand.newBuilder().setStart(start).build(),
        WorkerCommand.newBuilder().setPrepare(rehearsal.toJvm(NUMBER)).build());
  }
}
