package io.tezoperator.logs;

import io.tezoperator.common.Secrets;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumFileSystem;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Copies one run's logs to a Hadoop file system while it runs. Text goes to this pod's disk first, so a slow file
 * system holds up nothing, and one that logs as it writes cannot wait for itself.
 */
public final class LogArchive {
  private static final long COPY_SECONDS = 5;
  private static volatile LogArchive installed;

  private final java.nio.file.Path spool;
  private final Object copying = new Object();
  private Map<String, Part> parts = new HashMap<>();
  private FileSystem fs;
  private Path folder;
  private volatile Exception failure;

  private final class Part {
    final String name;
    final java.nio.file.Path file = Files.createTempFile(spool, "", "");
    final OutputStream in = new BufferedOutputStream(Files.newOutputStream(file));
    final InputStream unsent = Files.newInputStream(file);
    FSDataOutputStream out;

    Part(String name) throws IOException {
      this.name = name;
    }

    void copy() throws IOException {
      in.flush();
      out = out == null ? fs.create(new Path(folder, name)) : out;
      unsent.transferTo(out);
      out.flush();
      if (out.hasCapability("hflush")) {
        out.hflush();
      }
    }

    void finish() throws IOException {
      try (in; unsent) {
        copy();
        out.close();
      } finally {
        Files.delete(file);
      }
    }
  }

  private LogArchive(java.nio.file.Path spool) {
    this.spool = spool;
  }

  /** From now on, `append` keeps what it is given. */
  public static LogArchive install(java.nio.file.Path spool) throws IOException {
    LogArchive archive = new LogArchive(Files.createDirectories(spool));
    Executors.newSingleThreadScheduledExecutor()
        .scheduleWithFixedDelay(archive::copy, COPY_SECONDS, COPY_SECONDS, TimeUnit.SECONDS);
    installed = archive;
    return archive;
  }

  public static void append(String name, String text) {
    if (installed != null) {
      installed.keep(name, Secrets.redact(text).getBytes(StandardCharsets.UTF_8));
    }
  }

  /** What was appended since the last run goes there too. */
  public void open(Path target, Configuration conf) {
    synchronized (copying) {
      folder = target;
      try {
        fs = target.getFileSystem(conf);
        // A file with checksums cannot be read until it is closed.
        fs = fs instanceof ChecksumFileSystem checked ? checked.getRawFileSystem() : fs;
      } catch (IOException | RuntimeException e) {
        failure = e;
      }
    }
  }

  /** Returns what went wrong, or null. */
  public String close() {
    synchronized (copying) {
      Map<String, Part> closed;
      synchronized (this) {
        closed = parts;
        parts = new HashMap<>();
      }
      closed.values().forEach(part -> attempt(part, true));
      String trouble = failure == null ? null : "its logs could not be kept in " + folder + ": " + failure;
      fs = null;
      failure = null;
      return trouble;
    }
  }

  private synchronized void keep(String name, byte[] text) {
    try {
      if (!parts.containsKey(name)) {
        parts.put(name, new Part(name));
      }
      parts.get(name).in.write(text);
    } catch (IOException e) {
      failure = e;
    }
  }

  private void copy() {
    synchronized (copying) {
      List<Part> open;
      synchronized (this) {
        open = fs == null ? List.of() : List.copyOf(parts.values());
      }
      open.forEach(part -> attempt(part, false));
    }
  }

  private void attempt(Part part, boolean last) {
    try {
      if (last) {
        part.finish();
      } else {
        part.copy();
      }
    } catch (IOException | RuntimeException e) {
      failure = failure == null ? e : failure;
    }
  }
}
