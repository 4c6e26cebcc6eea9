package io.tezoperator.sources;

import io.tezoperator.storage.Names;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.GlobExpander;
import org.apache.hadoop.fs.GlobFilter;
import org.apache.hadoop.fs.Path;

/** Hadoop's glob syntax. Hadoop's own matcher fails on any name with a colon, such as `hour=10:00`. */
public final class Glob {
  private Glob() {}

  /** Everything that a path stands for, with the names that readers pass over. */
  public static List<FileStatus> all(FileSystem fs, Path pattern) throws IOException {
    try {
      return matches(fs, pattern, true);
    } catch (FileNotFoundException e) {
      return List.of();
    }
  }

  /**
   * What a source's path stands for. Text that matches nothing as a glob is taken as the name itself.
   *
   * @throws FileNotFoundException if it stands for nothing
   */
  static List<FileStatus> matches(FileSystem fs, Path pattern) throws IOException {
    return matches(fs, pattern, false);
  }

  private static List<FileStatus> matches(FileSystem fs, Path pattern, boolean withHidden) throws IOException {
    Path qualified = fs.makeQualified(pattern);
    String text = qualified.toUri().getPath();
    Path root = new Path(qualified, "/");
    if (text.chars().noneMatch(c -> "*?[]{}\\".indexOf(c) >= 0)) {
      return List.of(status(fs, qualified)
          .orElseThrow(() -> new FileNotFoundException(pattern + " does not exist")));
    }
    Optional<FileStatus> literal = status(fs, qualified);
    if (literal.isEmpty()) {
      literal = status(fs, Names.child(root, unescaped(text)));
    }
    List<FileStatus> matches = new ArrayList<>();
    try {
      for (String alternative : GlobExpander.expand(text)) {
        matches.addAll(expand(fs, root, alternative, withHidden));
      }
    } catch (IOException e) {
      if (literal.isEmpty()) {
        throw e;
      }
    }
    if (literal.isEmpty() && matches.isEmpty()) {
      throw new FileNotFoundException(pattern + " matches no file");
    }
    if (literal.isEmpty()) {
      return matches;
    }
    for (FileStatus match : matches) {
      if (!match.getPath().equals(literal.get().getPath())) {
        throw new UnreadableSource(pattern + " exists under that very name, and as a glob it matches " + match.getPath()
            + ". To name the first, put a backslash before each of * ? [ ] { }.");
      }
    }
    return List.of(literal.get());
  }

  private static List<FileStatus> expand(FileSystem fs, Path root, String pattern, boolean withHidden)
      throws IOException {
    List<String> parts = Stream.of(pattern.split("/")).filter(part -> !part.isEmpty()).toList();
    List<Path> folders = List.of(root);
    List<FileStatus> found = new ArrayList<>();
    for (int i = 0; i < parts.size(); i++) {
      boolean isLast = i == parts.size() - 1;
      String part = parts.get(i);
      GlobFilter filter = new GlobFilter(part);
      if (!filter.hasPattern() && !isLast) {
        folders = folders.stream().map(folder -> Names.child(folder, unescaped(part))).toList();
        continue;
      }
      found = new ArrayList<>();
      for (Path folder : folders) {
        if (!filter.hasPattern()) {
          status(fs, Names.child(folder, unescaped(part))).ifPresent(found::add);
          continue;
        }
        for (FileStatus entry : Names.entries(fs, folder)) {
          String name = entry.getPath().getName();
          boolean isHidden = isLast && !withHidden && Names.isHidden(name) && !Names.isHidden(part);
          boolean isPassedOver = Names.isScratch(name) || isHidden;
          // Listing a file gives that file itself.
          if (!isPassedOver && !entry.getPath().equals(folder) && filter.accept(entry.getPath())) {
            found.add(entry);
          }
        }
      }
      found.sort(null);
      folders = found.stream().filter(FileStatus::isDirectory).map(FileStatus::getPath).toList();
    }
    return found;
  }

  private static Optional<FileStatus> status(FileSystem fs, Path path) throws IOException {
    try {
      return Optional.of(fs.getFileStatus(path));
    } catch (FileNotFoundException e) {
      return Optional.empty();
    }
  }

  private static String unescaped(String pattern) {
    return pattern.replaceAll("(?s)\\\\(.)", "$1");
  }
}
