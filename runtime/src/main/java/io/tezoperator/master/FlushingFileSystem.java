package io.tezoperator.master;

import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/** Local files for the recovery log. On `file:`, hflush writes nothing, and on NFS only a sync reaches other nodes. */
public final class FlushingFileSystem extends RawLocalFileSystem {
  static final String SCHEME = "flushing";

  @Override
  public URI getUri() {
    return URI.create(SCHEME + ":///");
  }

  /** The inherited status reads its permission lazily, and then only for the scheme "file". */
  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    FileStatus file = super.getFileStatus(path);
    FsPermission permission = new FsPermission((int) Files.getAttribute(pathToFile(path).toPath(), "unix:mode"));
    return new FileStatus(file.getLen(), file.isDirectory(), 1, file.getBlockSize(), file.getModificationTime(), 0,
        permission, null, null, file.getPath());
  }

  @Override
  public FSDataOutputStream create(Path path, boolean overwrite, int bufferSize, short replication, long blockSize,
      Progressable progress) throws IOException {
    return new FSDataOutputStream(super.create(path, overwrite, bufferSize, replication, blockSize, progress), null) {
      @Override
      public void hflush() throws IOException {
        hsync();
      }
    };
  }
}
