package io.tezoperator.master;

import io.tezoperator.proto.MasterConfig;
import io.tezoperator.rehearsal.Stage;
import io.tezoperator.settings.Settings;
import io.tezoperator.submit.TaskGuess;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Rehearses in the image's build, so that its class archive has what masters and tasks use only on a cluster.
 * Arguments: a master's config, and a scratch folder.
 */
public final class ArchiveTraining {
  private ArchiveTraining() {}

  public static void main(String[] arguments) {
    try {
      MasterConfig config = MasterConfig.parseFrom(Files.readAllBytes(Path.of(arguments[0])));
      TaskGuess.of(new Settings(config, null).configuration(), config.getPool());
      Stage.perform(Path.of(arguments[1]), folder -> MasterRehearsal.run(config, folder));
    } catch (Exception e) {
      e.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
    // Tez leaves threads behind.
    Runtime.getRuntime().halt(0);
  }
}
