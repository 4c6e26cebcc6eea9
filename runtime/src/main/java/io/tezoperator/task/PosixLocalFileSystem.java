package io.tezoperator.task;

import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/** Hadoop's local file system, except that it does not fork chmod for every new file. */
public class PosixLocalFileSystem extends LocalFileSystem {
  private static final int SET_ID_BITS = 06000;

  public PosixLocalFileSystem() {
    this(new Raw());
  }

  protected PosixLocalFileSystem(Raw raw) {
    super(raw);
  }

  /** The same without checksums. */
  public static class Raw extends RawLocalFileSystem {
    @Override
    public void setPermission(Path path, FsPermission permission) throws IOException {
      java.nio.file.Path file = pathToFile(path).toPath();
      // Like chmod, keep a folder's set-group-id bit, on which shared volumes rely.
      int kept = Files.isDirectory(file) ? (int) Files.getAttribute(file, "unix:mode") & SET_ID_BITS : 0;
      Files.setAttribute(file, "unix:mode", permission.toShort() | kept);
    }
  }
}
