package io.tezoperator.sinks;

import io.tezoperator.common.Refusal;
import io.tezoperator.storage.Location;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** A sink that is written beside its place and published by a rename. Its folder is absent, or is to be replaced. */
final class RenamedSink extends Sink {
  private static final Logger LOG = LoggerFactory.getLogger(RenamedSink.class);
  private List<Path> losers = List.of();

  RenamedSink(String field, Location location, String runKey, boolean replaces) {
    super(field, location, location.path(), workFolder(location.path(), runKey), replaces);
  }

  static Path workFolder(Path folder, String runKey) {
    return new Path(folder.getParent(), workName(folder, runKey));
  }

  @Override
  void begin() throws IOException, Refusal {
    for (Path other : otherWork()) {
      if (isUnderWay(other)) {
        lockAndRepair();
        lock.release();
      } else if (fs.exists(staged(other)) && !isCommitted(other)) {
        // In the first format of work folders, only this shows a master that was lost between its two renames.
        restore(other);
      }
    }
    noteContents();
    createFolder(old(work).getParent());
  }

  @Override
  void claim() throws IOException, Refusal {
    lockAndRepair();
    losers = otherWork();
    if (!isInPlace(work) || wasOvertaken()) {
      requireUnchanged(folder);
    }
  }

  private boolean isInPlace(Path workFolder) throws IOException {
    return !fs.exists(staged(workFolder)) && exists(folder);
  }

  @Override
  void install() throws IOException, Refusal {
    // A lost master has done it.
    if (isInPlace(work)) {
      return;
    }
    if (!replaces && exists(folder)) {
      throw changed("something else has created it");
    }
    Contents.of(fs, staged(work)).write(fs, new Path(work, OURS));
    try {
      if (exists(folder)) {
        setOldRowsAside();
      }
      move(staged(work), folder);
    } catch (IOException e) {
      // A rename also fails if another writer has been quicker, and then that is the cause to name.
      if (!isInPlace(work)) {
        requireUnchanged(folder);
      }
      throw e;
    }
  }

  private void setOldRowsAside() throws IOException, Refusal {
    try {
      move(folder, old(work));
    } catch (IOException e) {
      if (!exists(folder) && !exists(old(work))) {
        throw changed("something else has removed it");
      }
      throw e;
    }
    // Another program may have written since the claim.
    requireUnchanged(old(work));
  }

  @Override
  boolean isUnderWay(Path workFolder) throws IOException {
    return fs.exists(new Path(workFolder, OURS));
  }

  @Override
  Optional<String> takeBack(Path workFolder) throws IOException {
    Path record = new Path(workFolder, OURS);
    Optional<String> note = Optional.empty();
    if (isInPlace(workFolder)) {
      List<String> foreign = Contents.of(fs, folder).newSince(Contents.read(fs, record));
      if (foreign.isEmpty()) {
        move(folder, staged(workFolder));
      } else {
        note = Optional.of(folder + " keeps its new rows, since something else has written " + foreign.get(0)
            + " there");
      }
    }
    restore(workFolder);
    if (exists(old(workFolder))) {
      note = Optional.of(note.orElse(folder + " has been written by something else") + ". Its old rows are in "
          + old(workFolder));
    }
    delete(record);
    return note;
  }

  private void restore(Path workFolder) throws IOException {
    if (!exists(folder) && exists(old(workFolder))) {
      move(old(workFolder), folder);
    }
  }

  @Override
  void complete(Path workFolder) throws IOException {
    delete(new Path(workFolder, OURS));
  }

  /** Each folder is first moved away in one step, so that its writer cannot publish what is half deleted. */
  @Override
  void removeOtherWork() {
    for (Path loser : losers) {
      try {
        move(loser, new Path(work, loser.getName()));
      } catch (IOException e) {
        LOG.info("Left the work folder {}: {}", loser, e.toString());
      }
    }
  }

  @Override
  boolean keepsOldRows() throws IOException {
    return exists(old(work));
  }

  @Override
  String whereOldRowsAre() {
    return "Its old rows, if they are not there, are in " + old(work);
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
