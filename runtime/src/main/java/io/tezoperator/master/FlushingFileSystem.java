package io.tezoperator.master;

import java.io.IOException;
import java.net.URI;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.util.Progressable;

/** Local files for the recovery log. On `file:`, hflush writes nothing, and on NFS only a sync reaches other nodes. */
public final class FlushingFileSystem extends RawLocalFileSystem {
  static final String SCHEME = "flushing";

  @Override
  public URI getUri() {
    return URI.create(SCHEME + ":///");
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
