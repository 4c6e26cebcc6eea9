package io.tezoperator.steps;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.FileStep;
import io.tezoperator.proto.FileStep.Kind;
import io.tezoperator.sources.Glob;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Names;
import io.tezoperator.storage.PathGuard;
import java.io.IOException;
import java.util.List;
import java.util.Locale;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

/** An `fs` step. */
public final class FileOperations {
  private final List<FileStep> steps;
  private final PathGuard guard;
  private final Configuration conf;

  public FileOperations(List<FileStep> steps, PathGuard guard, Configuration conf) {
    this.steps = steps;
    this.guard = guard;
    this.conf = conf;
  }

  /** Touches nothing. What a glob matches is checked again in its turn, since earlier operations may change that. */
  public void check() throws Refusal, IOException {
    for (int i = 0; i < steps.size(); i++) {
      FileStep step = steps.get(i);
      Location at = Location.of(new Path(step.getPath()), conf);
      guard.checkChange(field(i), at, false, conf);
      matches(i, at);
      if (step.getKind() == Kind.MOVE) {
        Location target = Location.of(new Path(step.getArgument()), conf);
        guard.checkChange(field(i), target, false, conf);
        if (!target.store().equals(at.store())) {
          throw new Refusal("UnsafePrepare", field(i) + ": " + target.path() + " is on another file system");
        }
      }
    }
  }

  public void run() throws IOException {
    for (int i = 0; i < steps.size(); i++) {
      try {
        run(i, steps.get(i), Location.of(new Path(steps.get(i).getPath()), conf));
      } catch (Refusal e) {
        throw new IOException(e.getMessage(), e);
      } catch (IOException e) {
        throw new IOException(field(i) + ": " + e.getMessage(), e);
      }
    }
  }

  private void run(int number, FileStep step, Location at) throws IOException, Refusal {
    FileSystem fs = at.fs();
    if (step.getKind() == Kind.MKDIR) {
      require(fs.mkdirs(at.path()), "could not create " + at.path());
      return;
    }
    if (step.getKind() == Kind.TOUCH) {
      FileStatus old = fs.exists(at.path()) ? fs.getFileStatus(at.path()) : null;
      require(old == null || (old.isFile() && old.getLen() == 0), at.path() + " is a folder, or holds data");
      fs.create(at.path()).close();
      return;
    }
    List<FileStatus> matches = matches(number, at);
    require(step.getKind() == Kind.DELETE || !matches.isEmpty(), at.path() + " does not exist");
    for (FileStatus match : matches) {
      switch (step.getKind()) {
        case DELETE -> require(fs.delete(match.getPath(), true) || !fs.exists(match.getPath()),
            "could not delete " + match.getPath());
        case MOVE -> move(fs, match.getPath(), step.getArgument(), matches.size() > 1);
        default -> change(fs, match, step, step.getDepth());
      }
    }
  }

  private List<FileStatus> matches(int number, Location at) throws IOException, Refusal {
    Kind kind = steps.get(number).getKind();
    if (kind == Kind.MKDIR || kind == Kind.TOUCH) {
      return List.of();
    }
    List<FileStatus> matches = Glob.all(at.fs(), at.path());
    for (FileStatus match : matches) {
      guard.checkChange(field(number), Location.of(match.getPath(), conf), kind == Kind.DELETE || kind == Kind.MOVE,
          conf);
    }
    return matches;
  }

  /** File systems differ in what a rename replaces or creates, so this decides both, as HDFS would. */
  private static void move(FileSystem fs, Path from, String written, boolean isOneOfMany) throws IOException {
    Path to = new Path(written);
    boolean isFolder = fs.exists(to) && fs.getFileStatus(to).isDirectory();
    require(isFolder || !isOneOfMany, "several paths match, and " + to + " is no folder");
    require(isFolder || !written.endsWith("/"), "the folder " + to + " does not exist");
    Path target = isFolder ? Names.child(to, from.getName()) : to;
    require(!fs.exists(target), target + " exists");
    require(fs.exists(target.getParent()), "the folder " + target.getParent() + " does not exist");
    require(!(fs.makeQualified(target) + "/").startsWith(from + "/"), target + " is inside " + from);
    require(fs.rename(from, target), "could not move " + from + " to " + target);
  }

  /** A folder comes after what is in it, since its new mode may shut us out. Links are not followed. */
  private void change(FileSystem fs, FileStatus entry, FileStep step, int depth) throws IOException {
    if (depth > 0 && entry.isDirectory()) {
      for (FileStatus inner : Names.entries(fs, entry.getPath())) {
        Location at = Location.of(inner.getPath(), conf);
        if (at.entry().equals(at.target())) {
          change(fs, inner, step, depth - 1);
        }
      }
    }
    if (step.getKind() == Kind.CHMOD) {
      fs.setPermission(entry.getPath(), new FsPermission(Short.parseShort(step.getArgument(), 8)));
    } else {
      fs.setOwner(entry.getPath(), null, step.getArgument());
    }
  }

  private String field(int number) {
    return "fs[" + number + "]." + steps.get(number).getKind().name().toLowerCase(Locale.ROOT);
  }

  private static void require(boolean holds, String otherwise) throws IOException {
    if (!holds) {
      throw new IOException(otherwise);
    }
  }
}
