package io.tezoperator.sinks;

import io.tezoperator.common.Refusal;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Names;
import io.tezoperator.storage.PathGuard;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * One sink of one attempt. The attempt has a hidden work folder of its own, in which it notes what the sink held at
 * the start. It replaces only that: if another writer has published meanwhile, this one loses and says so.
 */
abstract class Sink {
  static final String BEFORE = "_before";
  static final String OURS = "_ours";
  static final String INSTALLED = "_installed";

  final String field;
  final Location location;
  final FileSystem fs;
  /** Where readers look. */
  final Path folder;
  final Path work;
  final boolean replaces;
  final FolderLock lock;

  Sink(String field, Location location, Path folder, Path work, boolean replaces) {
    this.field = field;
    this.location = location;
    this.fs = location.fs();
    this.folder = folder;
    this.work = work;
    this.replaces = replaces;
    this.lock = new FolderLock(this);
  }

  /** The name of an attempt's work folder. All attempts on one sink share its first part. */
  static String workName(Path folder, String runKey) {
    return Names.WORK_PREFIX + digest(folder.getName()) + "-" + digest(runKey);
  }

  static String digest(String text) {
    return DigestUtils.sha256Hex(text).substring(0, 12);
  }

  /** Where the new rows are gathered. */
  final Path staged(Path workFolder) {
    return Names.child(new Path(workFolder, "_new"), folder.getName());
  }

  /** Where old rows wait until the new ones are certain to stay. */
  final Path old(Path workFolder) {
    return Names.child(new Path(workFolder, "_old"), folder.getName());
  }

  /** Whoever has the lock knows that a publication which is under way has lost its master. */
  final void lockAndRepair() throws IOException {
    lock.acquire();
    for (Path other : otherWork()) {
      if (isUnderWay(other) && isCommitted(other)) {
        complete(other);
      } else if (isUnderWay(other)) {
        takeBack(other);
      }
    }
  }

  /** Notes what the sink holds, and makes the folder for the new rows. */
  final void noteContents() throws IOException, Refusal {
    Contents before = Contents.of(fs, folder);
    if (!replaces && !before.files().isEmpty()) {
      throw PathGuard.outputExists(field, folder);
    }
    createFolder(staged(work));
    before.write(fs, new Path(work, BEFORE));
  }

  /** Throws if the sink, which is at this path for now, has a file that it did not have at the start. */
  final void requireUnchanged(Path now) throws IOException, Refusal {
    if (wasOvertaken()) {
      throw changed("another DAG has published it");
    }
    for (String file : Contents.of(fs, now).newSince(before(work))) {
      // A desktop leaves such files in any folder that somebody looks at.
      if (!replaces || !file.startsWith(".")) {
        throw changed("something else has written " + (file.isEmpty() ? "it" : file + " there"));
      }
    }
  }

  /** A writer that has published removes the work folders of all that began before. */
  final boolean wasOvertaken() throws IOException {
    return !fs.exists(new Path(work, BEFORE));
  }

  final Contents before(Path workFolder) throws IOException {
    return Contents.read(fs, new Path(workFolder, BEFORE));
  }

  final Refusal changed(String how) {
    return new Refusal("SinkChanged", field + ": nothing was published to " + folder + ", since " + how
        + " while this DAG ran");
  }

  /** The work folders of other attempts on this sink. */
  final List<Path> otherWork() throws IOException {
    String prefix = work.getName().substring(0, work.getName().lastIndexOf('-') + 1);
    return Names.entries(fs, work.getParent()).stream().map(FileStatus::getPath)
        .filter(path -> path.getName().startsWith(prefix) && !path.getName().equals(work.getName())).toList();
  }

  final void createFolder(Path path) throws IOException {
    if (!fs.mkdirs(path)) {
      throw new IOException("could not create " + path);
    }
  }

  final void delete(Path path) throws IOException {
    if (!fs.delete(path, true) && fs.exists(path)) {
      throw new IOException("could not delete " + path);
    }
  }

  /** Records that all of the attempt's sinks are installed. */
  final void commit() throws IOException {
    fs.create(new Path(work, INSTALLED)).close();
  }

  final boolean isCommitted(Path workFolder) throws IOException {
    return fs.exists(new Path(workFolder, INSTALLED));
  }

  /** Takes back as much of `install` as has happened. Returns what a user must know if the sink is not as it was. */
  final Optional<String> undo() throws IOException {
    if (!isUnderWay(work)) {
      return Optional.empty();
    }
    lock.acquire();
    delete(new Path(work, INSTALLED));
    // The next writer may have repaired it while this one waited for the lock.
    return isUnderWay(work) ? takeBack(work) : Optional.empty();
  }

  /** Gives up the old rows, and what other attempts have left. */
  final void finish() throws IOException {
    if (isUnderWay(work)) {
      lock.acquire();
      complete(work);
      removeOtherWork();
    }
  }

  /** Removes the work folder, unless the sink cannot be made whole without it. */
  final void release() throws IOException {
    lock.release();
    if (!isUnderWay(work) && (isCommitted(work) || !keepsOldRows())) {
      // This goes first, so that a folder which is half removed is not taken for an attempt that has yet to publish.
      delete(new Path(work, BEFORE));
      delete(work);
    }
  }

  /** Repairs what a lost writer has left, and then notes what the sink holds. */
  abstract void begin() throws IOException, Refusal;

  /** Takes the lock, and makes sure that this attempt may publish. It changes nothing that a reader sees. */
  abstract void claim() throws IOException, Refusal;

  /** Puts the new rows in place, in a way that `undo` can take back. */
  abstract void install() throws IOException, Refusal;

  /** Whether the attempt with this work folder has begun to install, and has been neither completed nor taken back. */
  abstract boolean isUnderWay(Path workFolder) throws IOException;

  /** Removes what that attempt has recorded as its own, and puts the old rows back. The result is that of `undo`. */
  abstract Optional<String> takeBack(Path workFolder) throws IOException;

  /** Ends the publication of an attempt that is committed. */
  abstract void complete(Path workFolder) throws IOException;

  abstract void removeOtherWork() throws IOException;

  /** Whether this attempt's work folder holds old rows. */
  abstract boolean keepsOldRows() throws IOException;

  /** Tells a user where to find the old rows of a sink that is under way. */
  abstract String whereOldRowsAre();
}
