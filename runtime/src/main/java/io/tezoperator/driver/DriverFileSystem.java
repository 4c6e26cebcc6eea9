package io.tezoperator.driver;

import io.tezoperator.task.PosixLocalFileSystem;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;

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

      /** Tez wants its staging folder to belong to the Hadoop user, but a disk knows only this process's own. */
      @Override
      public FileStatus getFileStatus(Path path) throws IOException {
        FileStatus status = super.getFileStatus(path);
        java.nio.file.Path file = pathToFile(path).toPath();
        if (!status.isDirectory() || !uid(file).equals(uid(java.nio.file.Path.of(".")))) {
          return status;
        }
        String user = System.getProperty("user.name");
        FsPermission mode = new FsPermission((short) (int) Files.getAttribute(file, "unix:mode"));
        return new FileStatus(status.getLen(), true, 1, status.getBlockSize(), status.getModificationTime(),
            status.getAccessTime(), mode, user, user, status.getPath());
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

  private static Object uid(java.nio.file.Path file) throws IOException {
    return Files.getAttribute(file, "unix:uid");
  }

  /** A checksum file goes with the file that it is for. */
  private static Path own(Path path) {
    String first = path.toUri().getPath().split("/", 2)[0].replaceFirst("^\\.(.+)\\.crc$", "$1");
    boolean isOwn = !first.isEmpty() && !first.equals("..") && new File(first).exists();
    return isOwn ? new Path(new Path(System.getProperty("user.dir")), path) : path;
  }
}
