package io.tezoperator.storage;

import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** The names of files: which ones readers pass over, and how to use one that Hadoop would take for a URI. */
public final class Names {
  /** Begins the name of each folder in which an attempt prepares a sink. */
  public static final String WORK_PREFIX = ".tez-";
  /** A work folder holds this file while the sink around it is neither wholly old nor wholly new. */
  public static final String PUBLISHING = "_publishing";

  private Names() {}

  /** Hadoop's own constructor would take the part of a name before a colon for a scheme. */
  public static Path child(Path folder, String name) {
    return new Path(folder, new Path(null, null, name));
  }

  /** By Hadoop's convention, a file with such a name holds no rows. */
  public static boolean isHidden(String name) {
    return name.startsWith(".") || name.startsWith("_");
  }

  /** Whether a folder of this name holds output that is not yet published, ours or a Hadoop committer's. */
  public static boolean isScratch(String name) {
    return name.startsWith(WORK_PREFIX) || name.equals("_temporary") || name.startsWith("__magic");
  }

  /** Whether a folder of this name is one that a new volume or encryption zone comes with. */
  public static boolean belongsToStore(String name) {
    return name.equals("lost+found") || name.equals(".Trash") || name.equals(".snapshot");
  }

  /** A folder that does not exist has no entries. */
  public static List<FileStatus> entries(FileSystem fs, Path folder) throws IOException {
    try {
      return List.of(fs.listStatus(folder));
    } catch (FileNotFoundException e) {
      return List.of();
    }
  }

  /** Whether this entry of a folder shows that a publication into that folder has begun and not ended. */
  public static boolean isPublishing(FileSystem fs, FileStatus entry) throws IOException {
    return entry.isDirectory() && entry.getPath().getName().startsWith(WORK_PREFIX)
        && fs.exists(new Path(entry.getPath(), PUBLISHING));
  }
}
