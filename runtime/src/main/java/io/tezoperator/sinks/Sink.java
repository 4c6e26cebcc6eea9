package io.tezoperator.sinks;

import io.tezoperator.common.Refusal;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Names;
import io.tezoperator.storage.PathGuard;
import java.io.IOException;
import java.util.List;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * One sink of one attempt. The attempt has a hidden work folder of its own, in which it notes what the sink held at
 * the start. It replaces only that: if another writer has published meanwhile, this one loses and says so.
 */
abstract class Sink {
  final String field;
  final Location location;
  final FileSystem fs;
  /** Where readers look. */
  final Path folder;
  final Path work;
  private final boolean replaces;

  Sink(String field, Location location, Path folder, Path work, boolean replaces) {
    this.field = field;
    this.location = location;
    this.fs = location.fs();
    this.folder = folder;
    this.work = work;
    this.replaces = replaces;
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

  /** Notes what the sink holds, once it is whole again after any writer that was lost in mid-publication. */
  void begin() throws IOException, Refusal {
    Contents before = Contents.of(fs, folder);
    if (!replaces && !before.files().isEmpty()) {
      throw PathGuard.outputExists(field, folder);
    }
    createFolder(staged(work));
    before.write(fs, new Path(work, "_before"));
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
    return !fs.exists(new Path(work, "_before"));
  }

  final Contents before(Path workFolder) throws IOException {
    return Contents.read(fs, new Path(workFolder, "_before"));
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

  /** Makes sure that this attempt may publish. It changes nothing that a reader sees. */
  abstract void claim() throws IOException, Refusal;

  /** Puts the new rows in place, in a way that `undo` can take back. Does nothing if a lost master has done it. */
  abstract void install() throws IOException, Refusal;

  /** Takes back as much of `install` as has happened. */
  abstract void undo() throws IOException;

  /** Gives up the old rows, and what other attempts have left. */
  abstract void finish() throws IOException;

  /** Removes the work folder, unless that is needed to make the sink whole. */
  abstract void release() throws IOException;
}
