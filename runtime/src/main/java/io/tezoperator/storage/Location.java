package io.tezoperator.storage;

import io.tezoperator.tokens.FileSystems;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Objects;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * A path in the forms that let two spellings of one place compare equal.
 *
 * @param entry where the name itself is, with links above it followed
 * @param target where it leads, with every link followed
 */
public record Location(FileSystem fs, Path path, String store, java.nio.file.Path entry, java.nio.file.Path target) {
  public static Location of(Path path, Configuration conf) throws IOException {
    FileSystem fs = FileSystems.of(path, conf);
    Path qualified = fs.makeQualified(path);
    java.nio.file.Path plain = java.nio.file.Path.of("/", qualified.toUri().getPath()).normalize();
    if (!"file".equals(fs.getUri().getScheme())) {
      String store = Objects.requireNonNullElse(fs.getCanonicalServiceName(), fs.getUri().toString());
      return new Location(fs, qualified, store.toLowerCase(Locale.ROOT), plain, plain);
    }
    java.nio.file.Path entry = plain.getParent() == null ? plain : real(plain.getParent()).resolve(plain.getFileName());
    return new Location(fs, qualified, "file", entry, real(plain));
  }

  /** Follows links in as much of the path as exists. */
  static java.nio.file.Path real(java.nio.file.Path path) throws IOException {
    return Files.exists(path) ? path.toRealPath() : real(path.getParent()).resolve(path.getFileName());
  }

  /** Every link that is followed on the way to the target. Deleting any of them cuts that way. */
  List<java.nio.file.Path> links() throws IOException {
    List<java.nio.file.Path> links = new ArrayList<>();
    if (isLocal()) {
      collectLinks(java.nio.file.Path.of(path.toUri().getPath()), links);
    }
    return links;
  }

  private static void collectLinks(java.nio.file.Path path, List<java.nio.file.Path> links) throws IOException {
    for (java.nio.file.Path part = path; part.getParent() != null; part = part.getParent()) {
      if (Files.isSymbolicLink(part)) {
        java.nio.file.Path link = real(part.getParent()).resolve(part.getFileName());
        if (!links.contains(link)) {
          links.add(link);
          collectLinks(link.resolveSibling(Files.readSymbolicLink(link)), links);
        }
      }
    }
  }

  public boolean isLocal() {
    return store.equals("file");
  }

  boolean isRoot() {
    return target.getParent() == null;
  }

  /** Whether the other is this or lies below it, by any of its names. */
  boolean mayHold(Location other) {
    return store.equals(other.store) && (other.entry.startsWith(entry) || other.target.startsWith(target)
        || other.entry.startsWith(target));
  }

  /** Whether deleting this certainly removes the other. Deleting a link leaves what it leads to. */
  public boolean removes(Location other) {
    return store.equals(other.store) && other.entry.startsWith(entry);
  }
}
