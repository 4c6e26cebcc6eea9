package io.tezoperator.volumes;

import java.io.IOException;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.security.UserGroupInformation;

/** Hadoop's local file system, for volumes that refuse chmod, as SMB does, or give every file one owner, as EFS can. */
public class VolumeFileSystem extends LocalFileSystem {
  private static final int SET_ID_BITS = 06000;

  public VolumeFileSystem() {
    this(new Raw());
  }

  protected VolumeFileSystem(Raw raw) {
    super(raw);
  }

  /** The same without checksums. */
  public static class Raw extends RawLocalFileSystem {
    /** A refusal is passed over only where the volume refuses it for a new file too, and so has no modes to keep. */
    @Override
    public void setPermission(Path path, FsPermission permission) throws IOException {
      java.nio.file.Path file = pathToFile(path).toPath();
      // Like chmod, keep a folder's set-group-id bit, on which shared volumes rely.
      int kept = Files.isDirectory(file) ? (int) Files.getAttribute(file, "unix:mode") & SET_ID_BITS : 0;
      try {
        Files.setAttribute(file, "unix:mode", permission.toShort() | kept);
      } catch (NoSuchFileException e) {
        throw e;
      } catch (FileSystemException e) {
        if (!refusesEveryChmod(Files.isDirectory(file) ? file : file.getParent())) {
          throw e;
        }
      }
    }

    /** Tez wants its staging folder to belong to the Hadoop user, but a volume knows only uids, and may choose them. */
    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
      FileStatus status = super.getFileStatus(path);
      return status.isDirectory() ? new Folder(status, pathToFile(path).toPath()) : status;
    }
  }

  /** Works out its owner only when it is asked, since that may write a file. */
  @SuppressWarnings("serial")
  private static final class Folder extends FileStatus {
    private final transient FileStatus plain;
    private final transient java.nio.file.Path folder;

    Folder(FileStatus plain, java.nio.file.Path folder) {
      super(plain.getLen(), true, 1, plain.getBlockSize(), plain.getModificationTime(), plain.getAccessTime(), null,
          null, null, plain.getPath());
      this.plain = plain;
      this.folder = folder;
    }

    @Override
    public FsPermission getPermission() {
      try {
        return new FsPermission((short) (int) Files.getAttribute(folder, "unix:mode"));
      } catch (IOException e) {
        return plain.getPermission();
      }
    }

    @Override
    public String getGroup() {
      return plain.getGroup();
    }

    @Override
    public String getOwner() {
      try {
        return isOurs(folder) ? UserGroupInformation.getLoginUser().getShortUserName() : plain.getOwner();
      } catch (IOException e) {
        return plain.getOwner();
      }
    }
  }

  /** Whether the folder has the owner that this process's new files get. */
  private static boolean isOurs(java.nio.file.Path folder) throws IOException {
    java.nio.file.Path probe = Files.createTempFile(folder, ".tez-probe", "");
    try {
      return Files.getAttribute(probe, "unix:uid").equals(Files.getAttribute(folder, "unix:uid"));
    } finally {
      Files.delete(probe);
    }
  }

  private static boolean refusesEveryChmod(java.nio.file.Path folder) throws IOException {
    java.nio.file.Path probe = Files.createTempFile(folder, ".tez-probe", "");
    try {
      Files.setAttribute(probe, "unix:mode", 0600);
      return false;
    } catch (FileSystemException e) {
      return true;
    } finally {
      Files.delete(probe);
    }
  }
}
