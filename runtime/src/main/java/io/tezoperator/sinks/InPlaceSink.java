package io.tezoperator.sinks;

import io.tezoperator.common.Refusal;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Names;
import java.io.IOException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;

/**
 * A sink whose folder cannot be renamed: on S3, or at the root of a volume. Its files appear one by one, under a lock
 * and under new names, and the old ones go last. Meanwhile it has no _SUCCESS, and no DAG reads it. The work folder
 * records how far that has come, so that the next writer can complete or undo it.
 */
final class InPlaceSink extends Sink {
  /** Completes a sink's pending uploads. */
  interface Uploads {
    void commit(InPlaceSink sink) throws IOException;
  }

  private static final String INSTALLED = "_installed";
  /** Null if tasks write into the work folder instead. */
  private final Uploads uploads;
  private final FolderLock lock;

  InPlaceSink(String field, Location location, String runKey, boolean replaces, Uploads uploads) {
    super(field, location, location.path(), new Path(location.path(), workName(location.path(), runKey)), replaces);
    this.uploads = uploads;
    this.lock = new FolderLock(this);
  }

  @Override
  void begin() throws IOException, Refusal {
    if (fs.exists(folder) && fs.getFileStatus(folder).isFile()) {
      // The guard has seen to it that `prepare` deletes this file, and nothing can be written below one.
      delete(folder);
    }
    try {
      lockAndRepair();
      super.begin();
    } finally {
      lock.release();
    }
  }

  private void lockAndRepair() throws IOException {
    lock.acquire();
    for (Path other : otherWork()) {
      if (fs.exists(new Path(other, Names.PUBLISHING))) {
        if (fs.exists(new Path(other, INSTALLED))) {
          complete(other);
        } else {
          takeBack(other);
        }
        delete(other);
      }
    }
  }

  @Override
  void claim() throws IOException, Refusal {
    lockAndRepair();
    if (fs.exists(new Path(work, INSTALLED))) {
      return;
    }
    if (fs.exists(new Path(work, Names.PUBLISHING))) {
      throw new IOException("a master was lost while it published " + folder);
    }
    requireUnchanged(folder);
  }

  @Override
  void install() throws IOException {
    if (fs.exists(new Path(work, INSTALLED))) {
      return;
    }
    fs.create(new Path(work, Names.PUBLISHING)).close();
    delete(new Path(folder, Contents.SUCCESS));
    if (uploads != null) {
      uploads.commit(this);
    }
    moveIn(staged(work), folder);
    fs.create(new Path(work, INSTALLED)).close();
  }

  private void moveIn(Path from, Path to) throws IOException {
    for (FileStatus entry : Names.entries(fs, from)) {
      Path target = Names.child(to, entry.getPath().getName());
      if (entry.isDirectory()) {
        createFolder(target);
        moveIn(entry.getPath(), target);
      } else if (!target.equals(new Path(folder, Contents.SUCCESS)) && !fs.rename(entry.getPath(), target)) {
        throw new IOException("could not rename " + entry.getPath() + " to " + target);
      }
    }
  }

  @Override
  void undo() throws IOException {
    if (fs.exists(new Path(work, Names.PUBLISHING))) {
      takeBack(work);
    }
  }

  private void takeBack(Path workFolder) throws IOException {
    delete(new Path(workFolder, INSTALLED));
    Contents before = before(workFolder);
    for (String file : Contents.of(fs, folder).newSince(before)) {
      delete(Names.child(folder, file));
    }
    // A format that chooses its files' names itself may have overwritten old ones, which are then not whole.
    Set<String> missing = new HashSet<>(before.files().keySet());
    missing.removeAll(Contents.of(fs, folder).files().keySet());
    if (missing.equals(Set.of(Contents.SUCCESS))) {
      fs.create(new Path(folder, Contents.SUCCESS)).close();
    }
    delete(new Path(workFolder, Names.PUBLISHING));
  }

  @Override
  void finish() throws IOException {
    if (!fs.exists(new Path(work, Names.PUBLISHING))) {
      return;
    }
    lock.acquire();
    complete(work);
    for (FileStatus entry : Names.entries(fs, folder)) {
      if (entry.isDirectory() && Names.isScratch(entry.getPath().getName()) && !entry.getPath().equals(work)) {
        fs.delete(entry.getPath(), true);
      }
    }
  }

  private void complete(Path workFolder) throws IOException {
    Contents now = Contents.of(fs, folder);
    for (Map.Entry<String, String> old : before(workFolder).files().entrySet()) {
      if (old.getValue().equals(now.files().get(old.getKey()))) {
        delete(Names.child(folder, old.getKey()));
      }
    }
    Path marker = new Path(staged(workFolder), Contents.SUCCESS);
    if (fs.exists(marker)) {
      FileUtil.copy(fs, marker, fs, new Path(folder, Contents.SUCCESS), false, fs.getConf());
    }
    delete(new Path(workFolder, Names.PUBLISHING));
  }

  @Override
  void release() throws IOException {
    lock.release();
    if (!fs.exists(new Path(work, Names.PUBLISHING))) {
      delete(work);
    }
  }
}
