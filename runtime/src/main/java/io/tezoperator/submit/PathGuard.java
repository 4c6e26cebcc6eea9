package io.tezoperator.submit;

import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.PrepareStep;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;

/** Collects the paths that a DAG reads, writes and deletes, and refuses it if data could be lost. */
public final class PathGuard {
  private record Use(String field, Location at) {}

  private final MasterConfig config;
  private final List<Use> inputs = new ArrayList<>();
  private final Map<String, Use> sinks = new LinkedHashMap<>();

  public PathGuard(MasterConfig config) {
    this.config = config;
  }

  /** Qualifies a path that must outlive this pod. */
  public Path shared(String field, Path path, Configuration conf) throws Refusal, IOException {
    Location at = Location.of(path, conf);
    requireShared("InvalidSetting", field, at);
    return at.path();
  }

  void source(String field, Path pattern, Configuration conf, boolean mustExist) throws Refusal, IOException {
    FileStatus[] matches = pattern.getFileSystem(conf).globStatus(pattern);
    if (matches == null || matches.length == 0) {
      if (mustExist) {
        throw new Refusal("InputNotFound", field + ": " + pattern + (matches == null ? " does not exist"
            : " matches no file"));
      }
      return;
    }
    for (FileStatus match : matches) {
      Location at = input(field, match.getPath(), conf);
      if (at.isLocal() && match.isDirectory()) {
        // A folder of links reads data that lies elsewhere.
        try (Stream<java.nio.file.Path> children = Files.list(at.target())) {
          for (java.nio.file.Path link : children.filter(Files::isSymbolicLink).toList()) {
            input(field, new Path(link.toUri()), conf);
          }
        }
      }
    }
  }

  /** Anything that the DAG reads, which `prepare` must therefore leave. */
  Location input(String field, Path path, Configuration conf) throws IOException {
    Location at = Location.of(path, conf);
    inputs.add(new Use(field, at));
    return at;
  }

  /** The members of a group share one sink, which has the same field in each. */
  Path sink(String field, Path path, Configuration conf) throws Refusal, IOException {
    if (!path.isAbsolute()) {
      throw new Refusal("UnsafeSink", field + ": " + path + " must be absolute");
    }
    Location at = Location.of(path, conf);
    requireShared("UnsafeSink", field, at);
    for (Use other : sinks.values()) {
      if (!other.field().equals(field) && (at.mayHold(other.at()) || other.at().mayHold(at))) {
        throw new Refusal("UnsafeSink", field + ": " + path + " overlaps " + other.field()
            + ", and one commit would destroy the other");
      }
    }
    sinks.put(field, new Use(field, at));
    return at.path();
  }

  /** Checks everything, and touches nothing. */
  void check(List<PrepareStep> steps, Configuration conf) throws Refusal, IOException {
    List<Location> deleted = new ArrayList<>();
    for (int i = 0; i < steps.size(); i++) {
      PrepareStep step = steps.get(i);
      String field = "prepare[" + i + "]." + (step.hasDelete() ? "delete" : "mkdir");
      Location at = Location.of(pathOf(step), conf);
      if (step.hasDelete()) {
        checkDelete(field, at, conf);
        deleted.add(at);
      }
      requireShared("UnsafePrepare", field, at);
    }
    for (Use sink : sinks.values()) {
      if (deleted.stream().noneMatch(at -> at.removes(sink.at())) && holdsData(sink.at())) {
        throw new Refusal("OutputExists", sink.field() + ": " + sink.at().path()
            + " already exists. Choose another path, or delete it with `prepare`.");
      }
    }
  }

  static void prepare(List<PrepareStep> steps, Configuration conf) throws IOException {
    for (PrepareStep step : steps) {
      Path path = pathOf(step);
      org.apache.hadoop.fs.FileSystem fs = path.getFileSystem(conf);
      if (step.hasDelete() ? !fs.delete(path, true) && fs.exists(path) : !fs.mkdirs(path)) {
        throw new IOException("prepare: could not " + (step.hasDelete() ? "delete " : "create ") + path);
      }
    }
  }

  private static Path pathOf(PrepareStep step) {
    return new Path(step.hasDelete() ? step.getDelete() : step.getMkdir());
  }

  private void checkDelete(String field, Location at, Configuration conf) throws Refusal, IOException {
    String refusal = field + ": will not delete " + at.path() + ", because ";
    if (at.isRoot()) {
      throw new Refusal("UnsafePrepare", refusal + "it is the root of a file system");
    }
    if (!config.getWorkingDirectory().isEmpty()
        && at.mayHold(Location.of(new Path(config.getWorkingDirectory()), conf))) {
      throw new Refusal("UnsafePrepare", refusal + "it is or holds the working directory");
    }
    for (String mount : config.getMountsMap().keySet()) {
      if (at.mayHold(Location.of(new Path("file", null, mount), conf))) {
        throw new Refusal("UnsafePrepare", refusal + "it is or holds the root of the volume at " + mount);
      }
    }
    for (Use input : inputs) {
      if (at.mayHold(input.at()) || input.at().mayHold(at)) {
        throw new Refusal("UnsafePrepare", refusal + input.field() + " reads " + input.at().path());
      }
    }
  }

  private void requireShared(String reason, String field, Location at) throws Refusal {
    boolean shared = config.getMountsMap().entrySet().stream()
        .filter(mount -> at.target().startsWith(mount.getKey()))
        .max(Comparator.comparing(mount -> mount.getKey().length())).map(Map.Entry::getValue).orElse(false);
    if (at.isLocal() && !config.getLocal() && !shared) {
      throw new Refusal(reason, field + ": " + at.path() + " is not on a writable volume that all of the session's "
          + "pods share, so what is written there would vanish with the pod. Add one to the session's `volumes`.");
    }
  }

  /** An empty folder, which a failed attempt leaves, has nothing to lose. */
  private static boolean holdsData(Location at) throws IOException {
    try {
      return at.fs().getFileStatus(at.path()).isFile() || at.fs().listStatusIterator(at.path()).hasNext();
    } catch (FileNotFoundException e) {
      return false;
    }
  }
}
