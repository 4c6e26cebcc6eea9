package io.tezoperator.task;

import io.tezoperator.storage.Names;
import io.tezoperator.volumes.VolumeFileSystem;
import java.io.IOException;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;

/** Hadoop's local file system, except that it forks no chmod, takes any name, and lets people edit its files. */
public class PosixLocalFileSystem extends VolumeFileSystem {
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
}
