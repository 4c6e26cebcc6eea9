package io.tezoperator.files;

import io.tezoperator.proto.TaskFile;
import java.io.BufferedInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.GZIPInputStream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveInputStream;

/** Unpacks an archive straight into the store. A link becomes a second name for the files that it leads to. */
final class Archives {
  private static final int MOST_FILES = 100_000;

  private final FileStore store;
  private final Path root;
  private final TreeMap<String, TaskFile> files = new TreeMap<>();
  private final Map<Path, Path> links = new LinkedHashMap<>();

  private Archives(FileStore store, String name) {
    this.store = store;
    this.root = Path.of(name);
  }

  /** The format goes by the ending of the source's name, as on YARN. */
  static List<TaskFile> unpack(FileStore store, TaskFile archive, String sourceName) throws IOException {
    Archives unpacked = new Archives(store, archive.getPath());
    if (sourceName.endsWith(".zip") || sourceName.endsWith(".jar")) {
      unpacked.unzip(store.pathOf(archive));
    } else {
      try (InputStream stored = new BufferedInputStream(Files.newInputStream(store.pathOf(archive)))) {
        unpacked.untar(new TarArchiveInputStream(sourceName.endsWith("gz") ? new GZIPInputStream(stored) : stored));
      }
    }
    return List.copyOf(unpacked.files.values());
  }

  private void unzip(Path archive) throws IOException {
    try (ZipFile zip = new ZipFile(archive.toFile())) {
      for (ZipEntry entry : Collections.list(zip.entries())) {
        if (!entry.isDirectory()) {
          put(store.add(inside(root, entry.getName()).toString(), zip.getInputStream(entry)));
        }
      }
    }
  }

  private void untar(TarArchiveInputStream tar) throws IOException {
    for (TarArchiveEntry entry = tar.getNextEntry(); entry != null; entry = tar.getNextEntry()) {
      Path path = inside(root, entry.getName());
      if (entry.isLink() || entry.isSymbolicLink()) {
        links.put(path, inside(entry.isLink() ? root : path.getParent(), entry.getLinkName()));
      } else if (entry.isFile()) {
        put(store.add(path.toString(), tar));
      }
    }
    // A link can lead to another one, and each round follows one more.
    for (int known = -1; known != files.size();) {
      known = files.size();
      for (Map.Entry<Path, Path> link : links.entrySet()) {
        follow(link.getKey().toString(), link.getValue().toString());
      }
    }
  }

  private void follow(String link, String target) throws IOException {
    if (link.startsWith(target + "/")) {
      throw new IOException("the link " + link + " leads to a folder above itself");
    }
    for (TaskFile file : List.copyOf(files.subMap(target, target + "0").values())) {
      String rest = file.getPath().substring(target.length());
      if (rest.isEmpty() || rest.startsWith("/")) {
        put(file.toBuilder().setPath(link + rest).build());
      }
    }
  }

  private Path inside(Path folder, String name) throws IOException {
    Path path = folder.resolve(name).normalize();
    if (!path.startsWith(root)) {
      throw new IOException("its entry " + name + " leads out of the archive");
    }
    return path;
  }

  private void put(TaskFile file) throws IOException {
    files.put(file.getPath(), file);
    if (files.size() > MOST_FILES || file.getPath().length() > 4096) {
      throw new IOException("it holds more than " + MOST_FILES + " files, or links that lead in a circle");
    }
  }
}
