package io.tezoperator.storage;

import io.tezoperator.proto.PrepareStep;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** A DAG's `prepare` steps. The guard checks them before they run. */
public final class Prepare {
  /** One folder to create, or one file or folder to delete. */
  public record Step(String field, Location at, boolean deletes) {}

  private final List<Step> steps = new ArrayList<>();
  private final PathIndex<Step> deletes = new PathIndex<>();

  public Prepare(List<PrepareStep> given, Configuration conf) throws IOException {
    for (PrepareStep step : given) {
      String field = "prepare[" + steps.size() + "]." + (step.hasDelete() ? "delete" : "mkdir");
      Location at = Location.of(new Path(step.hasDelete() ? step.getDelete() : step.getMkdir()), conf);
      Step located = new Step(field, at, step.hasDelete());
      steps.add(located);
      if (located.deletes()) {
        deletes.put(at.store(), at.entry(), located);
      }
    }
  }

  List<Step> steps() {
    return steps;
  }

  /** Whether a step deletes this location or a folder above it. */
  public boolean deletes(Location at) {
    return deletes.above(at.store(), at.entry()) != null;
  }

  /**
   * Takes the steps, but leaves the given sinks as they are, since those are replaced only when they are published.
   * Returns the folders that are still to be created inside them.
   */
  public List<Location> run(List<Location> sinks) throws IOException {
    List<Location> postponed = new ArrayList<>();
    for (Step step : steps) {
      Location at = step.at();
      if (step.deletes()) {
        postponed.removeIf(at::removes);
        deleteAround(at, sinks.stream().filter(at::removes).toList());
      } else if (sinks.stream().anyMatch(sink -> sink.removes(at))) {
        postponed.add(at);
      } else if (!at.fs().mkdirs(at.path())) {
        throw new IOException("prepare: could not create " + at.path());
      }
    }
    return postponed;
  }

  private static void deleteAround(Location at, List<Location> kept) throws IOException {
    FileSystem fs = at.fs();
    if (kept.stream().anyMatch(sink -> sink.removes(at))) {
      return;
    }
    boolean isFolder = !kept.isEmpty() && fs.exists(at.path()) && fs.getFileStatus(at.path()).isDirectory();
    if (!isFolder) {
      if (!fs.delete(at.path(), true) && fs.exists(at.path())) {
        throw new IOException("prepare: could not delete " + at.path());
      }
      return;
    }
    for (FileStatus entry : fs.listStatus(at.path())) {
      String name = entry.getPath().getName();
      // A work folder may hold the only copy of a sink, which its next writer puts back.
      if (!name.startsWith(Names.WORK_PREFIX)) {
        java.nio.file.Path place = at.entry().resolve(name);
        Location child = new Location(fs, entry.getPath(), at.store(), place, place);
        deleteAround(child, kept.stream().filter(child::removes).toList());
      }
    }
  }
}
