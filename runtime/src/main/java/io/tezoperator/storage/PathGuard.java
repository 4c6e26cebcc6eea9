package io.tezoperator.storage;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import java.io.IOException;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;

/** Collects the paths that a DAG reads, writes and deletes, and refuses it if data could be lost. */
public final class PathGuard {
  private record Use(String field, Location at) {}

  private final MasterConfig config;
  private final PathIndex<Use> inputs = new PathIndex<>();
  private final PathIndex<Use> sinkPaths = new PathIndex<>();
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

  /** Anything that the DAG reads, which `prepare` must therefore leave. */
  public void input(String field, Path path, Configuration conf) throws IOException {
    Use use = new Use(field, Location.of(path, conf));
    index(inputs, use);
    for (java.nio.file.Path link : use.at().links()) {
      inputs.put(use.at().store(), link, use);
    }
  }

  /** The members of a group share one sink, which has the same field in each. */
  public Location sink(String field, Path path, Configuration conf) throws Refusal, IOException {
    if (!path.isAbsolute()) {
      throw new Refusal("UnsafeSink", field + ": " + path + " must be absolute");
    }
    Use use = new Use(field, Location.of(path, conf));
    requireShared("UnsafeSink", field, use.at());
    Use other = sinkPaths.overlapping(use.at());
    if (other != null && !other.field().equals(field)) {
      throw new Refusal("UnsafeSink", field + ": " + path + " overlaps " + other.field()
          + ", and one commit would destroy the other");
    }
    index(sinkPaths, use);
    sinks.put(field, use);
    return use.at();
  }

  private static void index(PathIndex<Use> index, Use use) {
    index.put(use.at().store(), use.at().entry(), use);
    index.put(use.at().store(), use.at().target(), use);
  }

  /** Checks everything, and touches nothing. */
  public void check(Prepare prepare, Configuration conf) throws Refusal, IOException {
    for (Prepare.Step step : prepare.steps()) {
      checkChange(step.field(), step.at(), step.deletes(), conf);
    }
    for (Use sink : sinks.values()) {
      if (!prepare.deletes(sink.at()) && holdsData(sink.at())) {
        throw outputExists(sink.field(), sink.at().path());
      }
    }
  }

  /** For a change to a file system, after which what is at this place may be gone from it. */
  public void checkChange(String field, Location at, boolean removes, Configuration conf) throws Refusal, IOException {
    if (removes) {
      checkDelete(field, at, conf);
    }
    requireShared("UnsafePrepare", field, at);
  }

  public static Refusal outputExists(String field, Path sink) {
    return new Refusal("OutputExists",
        field + ": " + sink + " already exists. Choose another path, or delete it with `prepare`.");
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
    Use input = inputs.overlapping(at);
    if (input != null) {
      throw new Refusal("UnsafePrepare", refusal + input.field() + " reads " + input.at().path());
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

  /**
   * What a failed attempt has left does not count. A publication that broke off is undone before the next begins, and
   * the sink is checked again then.
   */
  private static boolean holdsData(Location at) throws IOException {
    boolean holdsData = false;
    for (FileStatus entry : Names.entries(at.fs(), at.path())) {
      if (Names.isPublishing(at.fs(), entry)) {
        return false;
      }
      String name = entry.getPath().getName();
      holdsData |= entry.isFile() || !(Names.isScratch(name) || Names.belongsToStore(name));
    }
    return holdsData;
  }
}
