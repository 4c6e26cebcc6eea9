package io.tezoperator.submit;

import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileSet;
import io.tezoperator.files.FileStore;
import io.tezoperator.proto.TaskFile;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.zip.ZipEntry;
import java.util.zip.ZipException;
import java.util.zip.ZipFile;
import org.apache.hadoop.fs.FileUtil;
import org.apache.tez.common.TezClassLoader;

/** Gives the master a DAG's files. A JVM cannot unload a jar, so a DAG whose jars clash needs a new master. */
public final class MasterClassPath {
  private final FileStore store;
  private final Path folder;
  private final boolean addsUp;
  private final Map<String, Long> loadedEntries = new HashMap<>();
  private final Set<String> loadedJars = new HashSet<>();

  /**
   * The folder is the master's working directory, where code finds files by name as a task does. In a client's
   * session they add up there, as on YARN, and otherwise each DAG's replace the last one's.
   */
  public MasterClassPath(FileStore store, Path folder, boolean addsUp) throws IOException {
    this.addsUp = addsUp;
    this.store = store;
    this.folder = folder;
    TezClassLoader.getInstance().addURL(folder.toUri().toURL());
  }

  /** Returns false, having changed nothing, if an earlier DAG's jar would hide different content in these. */
  boolean add(Collection<FileSet> sets) throws IOException, Refusal {
    Map<String, Long> entries = new HashMap<>();
    for (TaskFile jar : sets.stream().flatMap(set -> set.jars().stream()).distinct().toList()) {
      try (ZipFile zip = new ZipFile(store.pathOf(jar).toFile())) {
        zip.stream().filter(MasterClassPath::matters).forEach(it -> entries.putIfAbsent(it.getName(), it.getCrc()));
      } catch (ZipException e) {
        throw new Refusal("FileNotReadable", "files: " + jar.getPath() + " is not a jar: " + e.getMessage());
      }
    }
    if (!addsUp && entries.entrySet().stream()
        .anyMatch(entry -> !entry.getValue().equals(loadedEntries.getOrDefault(entry.getKey(), entry.getValue())))) {
      return false;
    }
    loadedEntries.putAll(entries);
    if (!addsUp) {
      FileUtil.fullyDeleteContents(folder.toFile());
    }
    for (FileSet set : sets) {
      store.link(set.files(), folder);
      for (TaskFile jar : set.jars()) {
        if (loadedJars.add(jar.getDigest())) {
          TezClassLoader.getInstance().addURL(store.pathOf(store.pin(jar)).toUri().toURL());
        }
      }
    }
    return true;
  }

  /** Every jar has a manifest of its own, which no code loads by name. */
  private static boolean matters(ZipEntry entry) {
    String name = entry.getName();
    return !entry.isDirectory() && !name.endsWith("module-info.class")
        && (!name.startsWith("META-INF/") || name.endsWith(".class") || name.startsWith("META-INF/services/"));
  }
}
