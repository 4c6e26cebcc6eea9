package io.tezoperator.driver;

import io.tezoperator.task.PosixLocalFileSystem;
import java.io.File;
import org.apache.hadoop.fs.Path;

/**
 * Under Oozie, a relative path is either one of the action's own files or on HDFS. With a shared volume in place of
 * HDFS, one file system must serve both, or what a program writes would vanish with its pod.
 */
public final class DriverFileSystem extends PosixLocalFileSystem {
  /** The system property with the session's working directory. */
  static final String WORKING_DIRECTORY = "tez-operator.working-directory";

  public DriverFileSystem() {
    super(new Raw() {
      @Override
      public File pathToFile(Path path) {
        return super.pathToFile(own(path));
      }

      @Override
      public Path makeQualified(Path path) {
        return super.makeQualified(own(path));
      }
    });
    String shared = System.getProperty(WORKING_DIRECTORY, "");
    if (shared.startsWith("file:")) {
      setWorkingDirectory(new Path(shared));
    }
  }

  /** A checksum file goes with the file that it is for. */
  private static Path own(Path path) {
    String first = path.toUri().getPath().split("/", 2)[0].replaceFirst("^\\.(.+)\\.crc$", "$1");
    boolean isOwn = !first.isEmpty() && !first.equals("..") && new File(first).exists();
    return isOwn ? new Path(new Path(System.getProperty("user.dir")), path) : path;
  }
}
