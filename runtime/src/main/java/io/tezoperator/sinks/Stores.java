package io.tezoperator.sinks;

import java.io.IOException;
import java.util.Collection;
import java.util.Set;
import java.util.concurrent.Executors;
import org.apache.hadoop.fs.CommonPathCapabilities;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.functional.CloseableTaskPoolSubmitter;
import org.apache.hadoop.util.functional.TaskPool;

/** How real file systems and object stores differ when a sink is published. */
final class Stores {
  private static final Set<String> FILE_SYSTEMS = Set.of("file", "hdfs", "webhdfs", "swebhdfs", "viewfs", "adl");
  /** A call to an object store takes tens of milliseconds, nearly all of it waiting. */
  private static final int CALLS_AT_ONCE = 16;

  private Stores() {}

  /** Whether a folder is renamed in one step. A store that we do not know is taken not to, which is always safe. */
  static boolean renamesFolders(FileSystem fs) throws IOException {
    String scheme = fs.getUri().getScheme();
    // Azure has ACLs exactly where an account has real folders.
    return FILE_SYSTEMS.contains(scheme)
        || (scheme.startsWith("abfs") && fs.hasPathCapability(new Path("/"), CommonPathCapabilities.FS_ACLS));
  }

  /** Stops at the first failure, and returns only once no call is under way. */
  static void forEach(FileSystem fs, Collection<String> files, TaskPool.Task<String, IOException> step)
      throws IOException {
    if (renamesFolders(fs) || files.size() < 2) {
      for (String file : files) {
        step.run(file);
      }
      return;
    }
    try (CloseableTaskPoolSubmitter threads =
        new CloseableTaskPoolSubmitter(Executors.newFixedThreadPool(CALLS_AT_ONCE))) {
      // The pool throws a step's exception, but not its Error.
      if (!TaskPool.foreach(files).executeWith(threads).stopOnFailure().run(step)) {
        throw new IOException("a call to " + fs.getUri() + " ended in an error");
      }
    }
  }
}
