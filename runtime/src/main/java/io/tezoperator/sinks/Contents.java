package io.tezoperator.sinks;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.tezoperator.storage.Names;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** The files in a sink at one time, each by its path within the sink, with its size and time. */
record Contents(Map<String, String> files) {
  static final String SUCCESS = "_SUCCESS";
  private static final ObjectMapper JSON = new ObjectMapper();

  /** Unpublished output is left out. A sink that is a single file has the one path "". */
  static Contents of(FileSystem fs, Path sink) throws IOException {
    Contents contents = new Contents(new TreeMap<>());
    contents.add(fs, fs.makeQualified(sink), "");
    return contents;
  }

  private void add(FileSystem fs, Path folder, String prefix) throws IOException {
    for (FileStatus entry : Names.entries(fs, folder)) {
      String name = entry.getPath().equals(folder) ? "" : entry.getPath().getName();
      if (entry.isFile()) {
        files.put(prefix + name, entry.getLen() + "@" + entry.getModificationTime());
      } else if (!Names.isScratch(name) && !Names.belongsToStore(name)) {
        add(fs, entry.getPath(), prefix + name + "/");
      }
    }
  }

  /** The paths of the folders below this one, each after all that it holds. */
  static List<String> foldersIn(FileSystem fs, Path folder) throws IOException {
    List<String> folders = new ArrayList<>();
    for (FileStatus entry : Names.entries(fs, folder)) {
      String name = entry.getPath().getName();
      if (entry.isDirectory() && !Names.isScratch(name)) {
        foldersIn(fs, entry.getPath()).forEach(inner -> folders.add(name + "/" + inner));
        folders.add(name);
      }
    }
    return folders;
  }

  static Contents read(FileSystem fs, Path file) throws IOException {
    try (InputStream content = fs.open(file)) {
      return new Contents(JSON.readerForMapOf(String.class).readValue(content));
    }
  }

  void write(FileSystem fs, Path file) throws IOException {
    try (OutputStream content = fs.create(file)) {
      content.write(JSON.writeValueAsBytes(files));
    }
  }

  Contents withoutMarker() {
    Map<String, String> rest = new TreeMap<>(files);
    rest.remove(SUCCESS);
    return new Contents(rest);
  }

  /** For an object store, which gives a file a new time when it is renamed. */
  Contents withoutTimes() {
    Map<String, String> sizes = new TreeMap<>();
    files.forEach((path, facts) -> sizes.put(path, facts.split("@")[0]));
    return new Contents(sizes);
  }

  long timeOf(String path) {
    return Long.parseLong(files.get(path).split("@")[1]);
  }

  /** Whether the file is now as it is listed here, with a time or without. */
  boolean describes(String path, Contents now) {
    String listed = files.get(path);
    String found = now.files.get(path);
    return listed != null && found != null && (found.equals(listed) || found.startsWith(listed + "@"));
  }

  /** The files that were not there at the earlier time, or have been written since. */
  List<String> newSince(Contents earlier) {
    return files.keySet().stream().filter(path -> !files.get(path).equals(earlier.files.get(path))).toList();
  }
}
