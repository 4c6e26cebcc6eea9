package io.tezoperator.rehearsal;

import io.tezoperator.launch.RunningJvm;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.task.TaskMain;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Path;

/**
 * A task JVM that starts ahead of its client's tasks. It is told up to three things in turn: to rehearse, if it is a
 * standby's, then who its client is, and last its assignment.
 */
public final class SpareMain {
  private SpareMain() {}

  public static void main(String[] unused) throws Exception {
    TaskAssignment client = TaskMain.nextInput();
    if (client.getVariablesCount() == 0) {
      String hive = client.getClassPath();
      Stage.perform(Path.of("tmp", "rehearsal"), folder -> rehearse(folder, hive));
      client = TaskMain.nextInput();
    }
    RunningJvm.setVariables(client.getVariablesMap());
    System.setProperty("user.name", System.getenv("USER"));
    if (!client.getClassPath().isEmpty()) {
      RunningJvm.joinClassPath(client.getClassPath());
    }
    TaskMain.prepare();
    HiveWarmup.initializeIfPresent();

    TaskAssignment assignment = TaskMain.nextInput();
    RunningJvm.setVariables(assignment.getVariablesMap());
    if (!assignment.getClassPath().equals(client.getClassPath())) {
      RunningJvm.joinClassPath(assignment.getClassPath());
    }
    TaskMain.run(assignment);
  }

  /** The class path is empty unless the template names Hive's jar. */
  private static void rehearse(Path folder, String hive) throws Exception {
    TaskRehearsal.run(folder);
    if (!hive.isEmpty() && !hasInput()) {
      RunningJvm.joinClassPath(hive);
      HiveWarmup.initialize();
      HiveWarmup.loadPackages(SpareMain::hasInput);
    }
  }

  /** A rehearsal ends early once a client has come. */
  static boolean hasInput() {
    try {
      return System.in.available() > 0;
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
