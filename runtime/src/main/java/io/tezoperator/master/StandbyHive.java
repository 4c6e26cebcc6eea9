package io.tezoperator.master;

import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileStore;
import io.tezoperator.launch.ClientFiles;
import io.tezoperator.launch.Need;
import io.tezoperator.launch.RunningJvm;
import io.tezoperator.proto.FileRef;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.rehearsal.HiveWarmup;
import io.tezoperator.rehearsal.Stage;
import io.tezoperator.settings.Settings;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.hadoop.conf.Configuration;

/** Loads the jar that a template names as `standbyHiveJar` into a standby's master. */
final class StandbyHive {
  /** No file of a client's can have the name `tmp`. */
  private static final String PATH = "tmp/standby/hive-exec.jar";
  static final String CLASS_PATH = "$PWD/" + PATH;

  private StandbyHive() {}

  /** Returns the files that a task JVM needs in order to do the same. */
  static List<TaskFile> load(MasterConfig config, FileStore store, Path home)
      throws IOException, InterruptedException, ReflectiveOperationException, Refusal {
    List<TaskFile> files = new ArrayList<>();
    try {
      Stage.perform(home.resolve("rehearsal"), unused -> {
        files.add(download(config, store));
        join(files, store);
        HiveWarmup.initialize();
        HiveWarmup.loadPackages(() -> false);
      });
    } catch (ExecutionException e) {
      Throwable cause = e.getCause();
      String why = cause instanceof Refusal ? cause.getMessage().replaceFirst("^files: ", "") : cause.toString();
      throw new Refusal("FileNotReadable", "standbyHiveJar: " + why);
    }
    return files;
  }

  private static TaskFile download(MasterConfig config, FileStore store) throws IOException, Refusal {
    Configuration conf = new Settings(config, null).configuration();
    Master.logIn(config.toBuilder().setUser(Stage.USER).build(), conf, null);
    FileRef ref = FileRef.newBuilder().setName("hive-exec.jar").setPath(config.getClient().getHiveJar()).build();
    return store.download(ref, conf).get(0).toBuilder().setPath(PATH).build();
  }

  private static void join(List<TaskFile> files, FileStore store)
      throws IOException, ReflectiveOperationException, Refusal {
    if (ClientFiles.need(Map.of(), files, store) != Need.NOTHING || ClientFiles.comeTooLate(files, store)) {
      throw new Refusal("FileNotReadable", "it replaces classes of the image, so its clients need JVMs of their own");
    }
    store.link(files, Path.of(""));
    RunningJvm.joinClassPath(CLASS_PATH);
    if (!HiveWarmup.isHivePresent()) {
      throw new Refusal("FileNotReadable", "it is not Hive's hive-exec jar");
    }
  }
}
