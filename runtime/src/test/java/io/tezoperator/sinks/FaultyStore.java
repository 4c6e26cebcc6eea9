package io.tezoperator.sinks;

import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.File;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FilterFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.util.Progressable;

/** A local folder that acts as HDFS or as an object store, and goes wrong at a chosen change. */
final class FaultyStore extends FilterFileSystem {
  /** Stands for the end of the master's process, so nothing catches it. */
  static final class Crash extends Error {
    private static final long serialVersionUID = 1L;
  }

  /** Hears of each change before it is made. */
  interface Fault {
    void strike() throws IOException;
  }

  private final URI uri;
  private final Fault fault;

  FaultyStore(String scheme, Fault fault) throws IOException {
    super(new RawLocalFileSystem() {
      @Override
      protected void checkPath(Path path) {}

      @Override
      public void setPermission(Path path, FsPermission permission) {}
    });
    this.uri = URI.create(scheme + "://test");
    this.fault = fault;
    initialize(URI.create("file:///"), new Configuration(false));
  }

  @Override
  public URI getUri() {
    return uri;
  }

  @Override
  public Path makeQualified(Path path) {
    return new Path(uri.getScheme(), uri.getAuthority(), path.toUri().getPath());
  }

  @Override
  public FileStatus getFileStatus(Path path) throws IOException {
    File file = local(path).toFile();
    if (!file.exists()) {
      throw new FileNotFoundException(path.toString());
    }
    return new FileStatus(file.length(), file.isDirectory(), 1, 1, file.lastModified(), makeQualified(path));
  }

  @Override
  public FileStatus[] listStatus(Path path) throws IOException {
    if (getFileStatus(path).isFile()) {
      return new FileStatus[] {getFileStatus(path)};
    }
    List<FileStatus> entries = new ArrayList<>();
    for (String name : local(path).toFile().list()) {
      entries.add(getFileStatus(new Path(path, name)));
    }
    return entries.toArray(FileStatus[]::new);
  }

  @Override
  public FSDataOutputStream create(Path path, FsPermission permission, boolean overwrites, int buffer, short copies,
      long block, Progressable progress) throws IOException {
    fault.strike();
    Files.createDirectories(local(path).getParent());
    return new FSDataOutputStream(Files.newOutputStream(local(path)), null);
  }

  @Override
  public boolean mkdirs(Path path) throws IOException {
    Files.createDirectories(local(path));
    return true;
  }

  @Override
  public boolean delete(Path path, boolean recursive) throws IOException {
    fault.strike();
    return super.delete(path, recursive);
  }

  /** An object store copies, which gives a file a new time. A rename may also be done and yet seem to have failed. */
  @Override
  public boolean rename(Path from, Path to) throws IOException {
    fault.strike();
    java.nio.file.Path target = Files.isDirectory(local(to)) ? local(to).resolve(from.getName()) : local(to);
    boolean isObjectStore = uri.getScheme().equals("gs");
    assertFalse(isObjectStore && Files.isDirectory(local(from)), "a folder was renamed on an object store");
    Files.move(local(from), target);
    if (isObjectStore) {
      Files.setLastModifiedTime(target, FileTime.fromMillis(target.toFile().lastModified() + 1000));
    }
    fault.strike();
    return true;
  }

  private static java.nio.file.Path local(Path path) {
    return java.nio.file.Path.of(path.toUri().getPath());
  }
}
