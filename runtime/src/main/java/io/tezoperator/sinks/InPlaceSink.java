package io.tezoperator.sinks;

import io.tezoperator.common.Refusal;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Names;
import io.tezoperator.storage.PathGuard;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;

/**
 * A sink whose folder stays: one that exists already, with its owner, ACL, quota and key, or one on an object store,
 * where no folder can be renamed in one step. Its files appear one by one, and the old ones go last. Meanwhile it has
 * no _SUCCESS, and no DAG reads it.
 */
final class InPlaceSink extends Sink {
  /** Null if tasks write into the work folder instead. */
  private final HeldUploads uploads;

  InPlaceSink(String field, Location location, String runKey, boolean replaces, HeldUploads uploads) {
    super(field, location, location.path(), new Path(location.path(), workName(location.path(), runKey)), replaces);
    this.uploads = uploads;
  }

  @Override
  void begin() throws IOException, Refusal {
    if (fs.exists(folder) && fs.getFileStatus(folder).isFile()) {
      if (!replaces) {
        throw PathGuard.outputExists(field, folder);
      }
      // Nothing can be written below a file.
      delete(folder);
    }
    try {
      lockAndRepair();
      noteContents();
    } finally {
      lock.release();
    }
  }

  @Override
  void claim() throws IOException, Refusal {
    lockAndRepair();
    // Some of the files may have been installed and deleted again, and the rest would not be all of the rows.
    if (isUnderWay(work) || fs.exists(new Path(work, OURS))) {
      throw new IOException("a master was lost while it published " + folder);
    }
    requireUnchanged(folder);
  }

  @Override
  void install() throws IOException {
    Contents written = Contents.of(fs, staged(work)).withoutMarker();
    Optional<Contents> ours = uploads == null ? Optional.of(written) : uploads.pending(this);
    if (ours.isPresent()) {
      (Stores.renamesFolders(fs) ? ours.get() : ours.get().withoutTimes()).write(fs, new Path(work, OURS));
    }
    fs.create(new Path(work, Names.PUBLISHING)).close();
    // A format that names its files itself may repeat an old name.
    List<String> clashes = new ArrayList<>(before(work).withoutMarker().files().keySet());
    clashes.retainAll(ours.orElse(written).files().keySet());
    moveAll(List.of(Contents.SUCCESS), folder, old(work));
    moveAll(clashes, folder, old(work));
    if (uploads != null) {
      uploads.commit(this);
    }
    for (String inner : Contents.foldersIn(fs, staged(work))) {
      createFolder(Names.child(folder, inner));
    }
    moveAll(written.files().keySet(), staged(work), folder);
  }

  /** Passes over _SUCCESS if there is none. */
  private void moveAll(Collection<String> files, Path from, Path to) throws IOException {
    Stores.forEach(fs, files, file -> {
      Path source = Names.child(from, file);
      Path target = Names.child(to, file);
      if (file.equals(Contents.SUCCESS) && !fs.exists(source)) {
        return;
      }
      createFolder(target.getParent());
      // A local rename would replace a file that is in the way.
      if (fs.exists(target) || !fs.rename(source, target)) {
        throw new IOException("could not rename " + source + " to " + target);
      }
    });
  }

  @Override
  boolean isUnderWay(Path workFolder) throws IOException {
    return fs.exists(new Path(workFolder, Names.PUBLISHING));
  }

  @Override
  Optional<String> takeBack(Path workFolder) throws IOException {
    Contents before = before(workFolder);
    Contents now = Contents.of(fs, folder);
    Contents aside = Contents.of(fs, old(workFolder));
    List<String> ours = installedBy(workFolder, now, before, aside);
    Stores.forEach(fs, ours, file -> delete(Names.child(folder, file)));
    for (String inner : Contents.foldersIn(fs, staged(workFolder))) {
      if (Names.entries(fs, Names.child(folder, inner)).isEmpty()) {
        fs.delete(Names.child(folder, inner), false);
      }
    }
    List<String> foreign = new ArrayList<>(now.newSince(before));
    foreign.removeAll(Set.copyOf(ours));
    putBack(workFolder, before, aside);
    if (!fs.exists(new Path(workFolder, OURS))) {
      // This shows a master that takes up the attempt that it cannot install again.
      new Contents(Map.of()).write(fs, new Path(workFolder, OURS));
    }
    delete(new Path(workFolder, Names.PUBLISHING));
    return foreign.stream().filter(file -> !before.files().containsKey(file)).findFirst()
        .map(file -> folder + " has its old rows, and also " + file + ", which this DAG has no record of");
  }

  /** The files in the sink that this attempt has put there, and that nobody has changed since. */
  private List<String> installedBy(Path workFolder, Contents now, Contents before, Contents aside) throws IOException {
    List<String> candidates = new ArrayList<>(now.withoutMarker().newSince(before));
    // Where a name repeats, the old file is in the sink unless it has been set aside.
    candidates.removeIf(file -> before.files().containsKey(file) && !aside.files().containsKey(file));
    Path record = new Path(workFolder, OURS);
    if (fs.exists(record)) {
      Contents recorded = Contents.read(fs, record);
      return candidates.stream().filter(file -> recorded.describes(file, now)).toList();
    }
    // The first format of work folders has no record, and neither has S3's staging committer. But the claim has shown
    // that nothing else wrote between these two times, and a name with the attempt's digest is its own.
    long began = fs.getFileStatus(new Path(workFolder, BEFORE)).getModificationTime();
    long claimed = fs.getFileStatus(new Path(workFolder, Names.PUBLISHING)).getModificationTime();
    String digest = workFolder.getName().substring(workFolder.getName().lastIndexOf('-'));
    return candidates.stream()
        .filter(file -> file.contains(digest) || (began <= now.timeOf(file) && now.timeOf(file) <= claimed)).toList();
  }

  /** _SUCCESS comes last, and only if all old files are there. */
  private void putBack(Path workFolder, Contents before, Contents aside) throws IOException {
    Set<String> present = Contents.of(fs, folder).files().keySet();
    List<String> absent = aside.withoutMarker().files().keySet().stream().filter(it -> !present.contains(it)).toList();
    moveAll(absent, old(workFolder), folder);
    Set<String> missing = new HashSet<>(before.files().keySet());
    missing.removeAll(present);
    missing.removeAll(Set.copyOf(absent));
    if (!missing.equals(Set.of(Contents.SUCCESS))) {
      return;
    }
    if (aside.files().containsKey(Contents.SUCCESS)) {
      moveAll(missing, old(workFolder), folder);
    } else {
      fs.create(new Path(folder, Contents.SUCCESS)).close();
    }
  }

  @Override
  void complete(Path workFolder) throws IOException {
    Contents before = before(workFolder);
    Contents now = Contents.of(fs, folder);
    Contents aside = Contents.of(fs, old(workFolder));
    List<String> replaced = before.withoutMarker().files().keySet().stream()
        .filter(file -> before.describes(file, now) && !aside.files().containsKey(file)).toList();
    Stores.forEach(fs, replaced, file -> delete(Names.child(folder, file)));
    Path marker = new Path(staged(workFolder), Contents.SUCCESS);
    if (fs.exists(marker)) {
      FileUtil.copy(fs, marker, fs, new Path(folder, Contents.SUCCESS), false, fs.getConf());
    }
    delete(new Path(workFolder, Names.PUBLISHING));
  }

  /** Another program's unfinished output goes only where `prepare` deletes the whole folder. */
  @Override
  void removeOtherWork() throws IOException {
    for (FileStatus entry : Names.entries(fs, folder)) {
      if (replaces && entry.isDirectory() && Names.isScratch(entry.getPath().getName())
          && !entry.getPath().equals(work)) {
        fs.delete(entry.getPath(), true);
      }
    }
    for (Path other : otherWork()) {
      fs.delete(other, true);
    }
  }

  @Override
  boolean keepsOldRows() throws IOException {
    return !Contents.of(fs, old(work)).withoutMarker().files().isEmpty();
  }

  @Override
  String whereOldRowsAre() {
    return "Its old files are there too, or in " + old(work) + ", and no DAG reads it";
  }
}
