package io.tezoperator.task;

import io.tezoperator.storage.Names;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/** Hadoop's local file system, except that it forks no chmod, takes any name, and lets people edit its files. */
public class PosixLocalFileSystem extends LocalFileSystem {
  private static final int SET_ID_BITS = 06000;
  /** Hadoop closes a file just after the file of its checksums. */
  private static final long CLOSING_MILLIS = 50;

  public PosixLocalFileSystem() {
    this(new Raw());
  }

  protected PosixLocalFileSystem(Raw raw) {
    super(raw);
  }

  @Override
  public Path getChecksumFile(Path file) {
    return Names.child(file.getParent(), "." + file.getName() + ".crc");
  }

  /** Checksums say nothing about a file that another program has written since. */
  @Override
  public FSDataInputStream open(Path file, int bufferSize) throws IOException {
    long summed = pathToFile(getChecksumFile(file)).lastModified();
    boolean isEdited = summed > 0 && pathToFile(file).lastModified() > summed + CLOSING_MILLIS;
    return isEdited ? getRawFileSystem().open(file, bufferSize) : super.open(file, bufferSize);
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
