package io.tezoperator.sources;

import io.tezoperator.storage.Names;
import io.tezoperator.tokens.FileSystems;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.PathFilter;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.util.functional.RemoteIterators;

/**
 * The files below a source's paths, at any depth. The master's check and our input formats both list them here, so
 * what was checked is what is read. Hadoop's own listing passes over a file that it cannot look at, without a word.
 */
public final class SourceFiles {
  private final Configuration conf;
  private final PathFilter filter;
  private final List<FileStatus> files = new ArrayList<>();
  private final List<Path> roots = new ArrayList<>();
  private final List<String> faults = new ArrayList<>();
  private boolean hasSubfolders;

  public SourceFiles(Configuration conf, PathFilter filter) {
    this.conf = conf;
    this.filter = filter;
  }

  /** For an input format. */
  static List<FileStatus> of(JobContext job) throws IOException {
    PathFilter filter = Objects.requireNonNullElse(FileInputFormat.getInputPathFilter(job), path -> true);
    SourceFiles source = new SourceFiles(job.getConfiguration(), filter);
    for (Path pattern : FileInputFormat.getInputPaths(job)) {
      source.add(pattern);
    }
    source.requireReadable();
    return source.files;
  }

  /** Subfolders are read unless a setting says that they are not. */
  public static boolean readsSubfolders(Configuration conf) {
    boolean ignored = conf.getBoolean(FileInputFormat.INPUT_DIR_NONRECURSIVE_IGNORE_SUBDIRS, false);
    return conf.getBoolean(FileInputFormat.INPUT_DIR_RECURSIVE, !ignored);
  }

  /** Adds all that one path or glob stands for. */
  public void add(Path pattern) throws IOException {
    FileSystem fs = FileSystems.of(pattern, conf);
    for (FileStatus match : Glob.matches(fs, pattern)) {
      roots.add(match.getPath());
      visit(fs, match, new ArrayList<>());
    }
  }

  public List<FileStatus> files() {
    return files;
  }

  /** The matches and every link below them. All that is read lies in one of these. */
  public List<Path> roots() {
    return roots;
  }

  public boolean hasSubfolders() {
    return hasSubfolders;
  }

  public void requireReadable() throws UnreadableSource {
    if (!faults.isEmpty()) {
      throw new UnreadableSource(faults.get(0) + (faults.size() > 1 ? " (and " + (faults.size() - 1) + " more)" : ""));
    }
  }

  /** `above` holds the real paths of the local folders that are being visited. */
  private void visit(FileSystem fs, FileStatus entry, List<java.nio.file.Path> above) throws IOException {
    Path path = entry.getPath();
    if (!filter.accept(path)) {
      return;
    }
    java.nio.file.Path local =
        "file".equals(path.toUri().getScheme()) ? java.nio.file.Path.of(path.toUri().getPath()).toRealPath() : null;
    if (local != null && !Files.isReadable(local)) {
      faults.add(path + " may not be read");
    } else if (local != null && entry.isFile() && !Files.isRegularFile(local)) {
      faults.add(path + " is a pipe, a socket or a device");
    } else if (entry.isFile()) {
      files.add(entry);
    } else if (local != null && above.contains(local)) {
      faults.add(path + " is a link to a folder above itself");
    } else {
      above.add(local);
      for (FileStatus child : local == null ? listRemote(fs, path) : listLocal(fs, path, local)) {
        visitChild(fs, child, above);
      }
      above.remove(above.size() - 1);
    }
  }

  private void visitChild(FileSystem fs, FileStatus child, List<java.nio.file.Path> above) throws IOException {
    Path path = child.getPath();
    if (Names.isPublishing(fs, child)) {
      faults.add(path.getParent() + " is being replaced, or its writer was lost while it did so. It is whole again "
          + "once a DAG that writes it has run.");
    }
    if (Names.isHidden(path.getName()) || (child.isDirectory() && Names.belongsToStore(path.getName()))) {
      return;
    }
    hasSubfolders |= child.isDirectory();
    if (child.isFile() || readsSubfolders(conf)) {
      visit(fs, child, above);
    } else if (!conf.getBoolean(FileInputFormat.INPUT_DIR_NONRECURSIVE_IGNORE_SUBDIRS, false)) {
      faults.add(path + " is a folder, and " + FileInputFormat.INPUT_DIR_RECURSIVE + " is false");
    }
  }

  /** These entries bring their blocks' locations along, which saves a call for each file. */
  private static List<? extends FileStatus> listRemote(FileSystem fs, Path folder) throws IOException {
    return RemoteIterators.toList(fs.listLocatedStatus(folder));
  }

  private List<FileStatus> listLocal(FileSystem fs, Path folder, java.nio.file.Path local) throws IOException {
    List<FileStatus> entries = new ArrayList<>();
    try (Stream<java.nio.file.Path> listing = Files.list(local)) {
      for (java.nio.file.Path file : listing.sorted().toList()) {
        String name = file.getFileName().toString();
        Path path = Names.child(folder, name);
        if (Files.isSymbolicLink(file) && !Names.isHidden(name)) {
          roots.add(path);
        }
        try {
          entries.add(fs.getFileStatus(path));
        } catch (FileNotFoundException e) {
          if (!Names.isHidden(name) && filter.accept(path)) {
            faults.add(path + (Files.exists(file) ? " has a name that is not UTF-8" : " is a link to nothing"));
          }
        }
      }
    }
    return entries;
  }
}
