package io.tezoperator.tokens;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** The way to a file system for every path that a session, a DAG or a driver names. */
public final class FileSystems {
  private FileSystems() {}

  /** With Kerberos, this first gets the current user a token for it. */
  public static FileSystem of(Path path, Configuration conf) throws IOException {
    FileSystem fs = path.getFileSystem(conf);
    TokenLease lease = TokenLease.ofCurrentUser();
    // A file system that takes no tokens has no name for them, and viewfs stands for others that may.
    if (lease != null && (fs.getCanonicalServiceName() != null || "viewfs".equals(fs.getUri().getScheme()))) {
      lease.cover(fs.getUri().toString());
    }
    return fs;
  }

  /** Gets tokens for those that users' code may reach by no path of a manifest's. */
  public static void coverDefaults(String workingDirectory, Configuration conf) throws IOException {
    if (TokenLease.ofCurrentUser() == null) {
      return;
    }
    of(new Path("/"), conf);
    if (!workingDirectory.isEmpty()) {
      of(new Path(workingDirectory), conf);
    }
    for (String key : List.of("tez.job.fs-servers", "mapreduce.job.hdfs-servers")) {
      for (String uri : conf.getTrimmedStrings(key)) {
        of(new Path(uri), conf);
      }
    }
  }
}
