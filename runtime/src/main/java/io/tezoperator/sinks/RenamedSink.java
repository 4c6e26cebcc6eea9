package io.tezoperator.sinks;

import io.tezoperator.common.Refusal;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Names;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.List;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * A sink that is written beside its place and published by a rename, which only one of two writers can win. A master
 * that is lost between the two renames of a swap leaves the old rows in its work folder, and the next writer puts
 * them back.
 */
final class RenamedSink extends Sink {
  private static final Logger LOG = LoggerFactory.getLogger(RenamedSink.class);
  private List<Path> losers = List.of();

  RenamedSink(String field, Location location, Path folder, String runKey, boolean replaces) {
    super(field, location, folder, new Path(folder.getParent(), workName(folder, runKey)), replaces);
  }

  private Path old(Path workFolder) {
    return Names.child(new Path(workFolder, "_old"), folder.getName());
  }

  @Override
  void begin() throws IOException, Refusal {
    for (Path other : otherWork()) {
      restore(other);
    }
    super.begin();
    createFolder(old(work).getParent());
  }

  @Override
  void claim() throws IOException, Refusal {
    losers = otherWork();
    if (!isInstalled()) {
      requireUnchanged(folder);
    }
  }

  private boolean isInstalled() throws IOException {
    return !fs.exists(staged(work)) && !wasOvertaken();
  }

  @Override
  void install() throws IOException, Refusal {
    if (isInstalled()) {
      return;
    }
    try {
      if (exists(folder)) {
        setOldRowsAside();
      }
      move(staged(work), folder);
    } catch (IOException e) {
      // A rename also fails if another writer has been quicker, and then that is the cause to name.
      requireUnchanged(folder);
      throw e;
    }
  }

  private void setOldRowsAside() throws IOException, Refusal {
    try {
      move(folder, old(work));
    } catch (IOException e) {
      if (!exists(folder)) {
        throw changed("another DAG has replaced it");
      }
      throw e;
    }
    // Another writer may have published since the claim.
    requireUnchanged(old(work));
  }

  @Override
  void undo() throws IOException {
    if (isInstalled() && exists(folder)) {
      move(folder, staged(work));
    }
    restore(work);
  }

  private void restore(Path workFolder) throws IOException {
    if (!exists(folder) && exists(old(workFolder))) {
      move(old(workFolder), folder);
    }
  }

  /** Each folder is first moved away in one step, so that its writer cannot publish what is half deleted. */
  @Override
  void finish() {
    for (Path loser : losers) {
      try {
        Path taken = new Path(work, loser.getName());
        move(loser, taken);
        restore(taken);
      } catch (IOException e) {
        LOG.info("Left the work folder {}: {}", loser, e.toString());
      }
    }
  }

  @Override
  void release() throws IOException {
    restore(work);
    delete(work);
  }

  /** A link counts, even where it leads to nothing. */
  private boolean exists(Path path) throws IOException {
    return fs.exists(path) || (location.isLocal() && Files.isSymbolicLink(local(path)));
  }

  /** Both paths end in the same name. It fails if the second is taken. */
  private void move(Path from, Path to) throws IOException {
    if (fs instanceof LocalFileSystem || fs instanceof RawLocalFileSystem) {
      // Hadoop would copy where it cannot rename, and would merge into a folder that is in the way.
      Files.move(local(from), local(to), StandardCopyOption.ATOMIC_MOVE);
    } else if (!fs.exists(to.getParent()) || !fs.rename(from, to.getParent())) {
      // Given the full new name, Hadoop would move into a folder of that name instead of failing.
      throw new IOException("could not rename " + from + " to " + to);
    }
  }

  private java.nio.file.Path local(Path path) {
    return (fs instanceof LocalFileSystem summed ? summed.pathToFile(path) : ((RawLocalFileSystem) fs).pathToFile(path))
        .toPath();
  }
}
