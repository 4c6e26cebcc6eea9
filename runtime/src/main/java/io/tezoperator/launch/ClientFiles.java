package io.tezoperator.launch;

import io.tezoperator.files.FileStore;
import io.tezoperator.proto.TaskFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;

/** Reads a client's files to find what they need of a JVM. */
public final class ClientFiles {
  /** By digest, since every DAG of a session brings the same jars. */
  private static final Map<String, Jar> KNOWN = new ConcurrentHashMap<>();

  /** `comesTooLate` says that this JVM had loaded one of its classes from another jar when it was read. */
  private record Jar(Need need, boolean comesTooLate) {}

  private ClientFiles() {}

  public static Need need(Map<String, String> environment, List<TaskFile> files, FileStore store) throws IOException {
    Need need = Need.ofClassPath(classPath(environment), System.getenv("HADOOP_CONF_DIR") != null);
    for (TaskFile file : files) {
      if (need == Need.FIRST_PLACE) {
        break;
      }
      need = need.and(isJar(file) ? jar(file, store).need() : Need.ofFile(file.getPath(), Image.checksums()));
    }
    return need;
  }

  /** A file system may have loaded the image's version of a library while it fetched the client's. */
  public static boolean comeTooLate(List<TaskFile> files, FileStore store) throws IOException {
    for (TaskFile file : files) {
      if (isJar(file) && jar(file, store).comesTooLate()) {
        return true;
      }
    }
    return false;
  }

  /** As shell text. */
  public static String classPath(Map<String, String> environment) {
    return TaskScripts.expandYarn(environment.getOrDefault("CLASSPATH", ""));
  }

  /** Any zip file can be named on a class path. */
  static boolean isJar(TaskFile file) {
    return file.getPath().matches("(?is).*\\.(jar|zip)");
  }

  private static Jar jar(TaskFile file, FileStore store) throws IOException {
    if (!KNOWN.containsKey(file.getDigest())) {
      KNOWN.put(file.getDigest(), read(store.pathOf(file)));
    }
    return KNOWN.get(file.getDigest());
  }

  private static Jar read(Path file) throws IOException {
    Map<String, Long> entries = new HashMap<>();
    try (ZipFile zip = new ZipFile(file.toFile())) {
      zip.stream().forEach(entry -> entries.put(entry.getName(), entry.getCrc()));
    } catch (ZipException e) {
      // A JVM passes over such a file too.
      return new Jar(Need.NOTHING, false);
    }
    Map<String, Long> archived = Image.checksums();
    return new Jar(Need.ofJar(entries, archived),
        RunningJvm.hasLoadedAny(entries.keySet().stream().filter(name -> !archived.containsKey(name))));
  }
}
