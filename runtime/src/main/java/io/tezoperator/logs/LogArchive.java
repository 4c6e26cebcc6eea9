package io.tezoperator.logs;

import io.tezoperator.common.Secrets;
import io.tezoperator.tokens.FileSystems;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.ChecksumFileSystem;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/**
 * Copies each run's logs to a Hadoop file system while it runs. Text goes to a bounded spool on this pod's disk, and
 * only the archive's own thread touches the file system. So one that is slow or hangs holds up nothing for long, and
 * one that logs as it writes cannot wait for itself.
 */
public final class LogArchive {
  /** Why a run's logs are not all in their folder, and whether the folder is of no use at all. */
  public record Shortfall(String message, boolean isLost) {}

  private static final long COPY_SECONDS = 5;
  private static final long CLOSE_MILLIS = 5_000;
  private static final long SPOOL_BYTES = 256L << 20;
  private static volatile LogArchive installed;

  private final Spool spool;
  private final long closeMillis;
  private final ScheduledExecutorService thread = Executors.newSingleThreadScheduledExecutor(job -> {
    Thread copier = new Thread(job, "LogArchive");
    copier.setDaemon(true);
    return copier;
  });
  /** Null between runs. */
  private Upload upload;
  private Future<?> lastClose = CompletableFuture.completedFuture(null);

  LogArchive(Spool spool, long closeMillis) {
    this.spool = spool;
    this.closeMillis = closeMillis;
    thread.scheduleWithFixedDelay(this::copy, COPY_SECONDS, COPY_SECONDS, TimeUnit.SECONDS);
  }

  /** From now on, `append` keeps what it is given. */
  public static LogArchive install(java.nio.file.Path folder) throws IOException {
    installed = new LogArchive(new Spool(Files.createDirectories(folder), SPOOL_BYTES), CLOSE_MILLIS);
    return installed;
  }

  public static void append(String name, String text) {
    if (installed != null) {
      installed.spool.append(name, Secrets.redact(text).getBytes(StandardCharsets.UTF_8));
    }
  }

  /** What was appended since the last run goes there too. */
  public synchronized void open(Path folder, Configuration conf) {
    upload = new Upload(folder, conf);
  }

  private void copy() {
    Upload current;
    Spool.Batch batch;
    synchronized (this) {
      if (upload == null) {
        return;
      }
      current = upload;
      batch = spool.take();
    }
    current.send(batch);
  }

  /** Waits a moment for the rest to be copied, and leaves that to go on if it takes longer. */
  public Optional<Shortfall> close() {
    Upload closed;
    boolean isBehind = !lastClose.isDone();
    synchronized (this) {
      closed = upload;
      upload = null;
      Spool.Batch rest = spool.take();
      lastClose = thread.submit(() -> closed.finish(rest));
    }
    try {
      lastClose.get(isBehind ? 0 : closeMillis, TimeUnit.MILLISECONDS);
      return closed.shortfall();
    } catch (TimeoutException | InterruptedException | ExecutionException e) {
      return Optional.of(new Shortfall("its logs have not all reached " + closed.folder + ", which is slow", false));
    }
  }

  /** One run's files in the archive. Only the archive's thread changes it. */
  private final class Upload {
    private final Path folder;
    private final Configuration conf;
    private final Map<String, FSDataOutputStream> files = new HashMap<>();
    private Exception failure;
    private long dropped;

    Upload(Path folder, Configuration conf) {
      this.folder = folder;
      this.conf = conf;
    }

    /** After a failure the rest is dropped, since no file can be continued with a gap in it. */
    void send(Spool.Batch batch) {
      dropped += batch.dropped();
      try {
        for (Map.Entry<String, java.nio.file.Path> part : batch.parts().entrySet()) {
          if (failure == null) {
            send(part.getKey(), part.getValue());
          }
        }
      } catch (IOException | RuntimeException e) {
        failure = e;
      } finally {
        spool.discard(batch);
      }
    }

    private void send(String name, java.nio.file.Path text) throws IOException {
      if (!files.containsKey(name)) {
        FileSystem fs = FileSystems.of(folder, conf);
        // A file with checksums cannot be read until it is closed.
        fs = fs instanceof ChecksumFileSystem checked ? checked.getRawFileSystem() : fs;
        files.put(name, fs.create(new Path(folder, name)));
      }
      FSDataOutputStream file = files.get(name);
      Files.copy(text, file);
      file.flush();
      if (file.hasCapability("hflush")) {
        file.hflush();
      }
    }

    void finish(Spool.Batch rest) {
      send(rest);
      for (FSDataOutputStream file : files.values()) {
        try {
          file.close();
        } catch (IOException | RuntimeException e) {
          failure = failure == null ? e : failure;
        }
      }
    }

    Optional<Shortfall> shortfall() {
      if (failure != null) {
        return Optional.of(new Shortfall("its logs could not be kept in " + folder + ": " + failure, true));
      }
      if (dropped > 0) {
        String message = dropped + " bytes of its logs were dropped, since " + folder + " did not keep up";
        return Optional.of(new Shortfall(message, false));
      }
      return Optional.empty();
    }
  }
}
