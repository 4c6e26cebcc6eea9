package io.tezoperator.rehearsal;

import io.tezoperator.launch.RunningJvm;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.task.TaskMain;
import java.nio.file.Path;

/** A standby's task JVM. It rehearses, and then waits to become a JVM of the application that claims the standby. */
public final class SpareMain {
  private SpareMain() {}

  public static void main(String[] unused) throws Exception {
    Stage.perform(Path.of("tmp", "rehearsal"), TaskRehearsal::run);

    TaskAssignment assignment = TaskAssignment.parseFrom(System.in);
    RunningJvm.setVariables(assignment.getVariablesMap());
    System.setProperty("user.name", System.getenv("USER"));
    if (!assignment.getClassPath().isEmpty()) {
      RunningJvm.joinClassPath(assignment.getClassPath());
    }
    TaskMain.prepare();
    TaskMain.run(assignment);
  }
}
