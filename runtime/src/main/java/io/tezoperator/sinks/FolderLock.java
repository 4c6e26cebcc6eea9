package io.tezoperator.sinks;

import io.tezoperator.storage.Names;
import java.io.IOException;
import java.util.Timer;
import java.util.TimerTask;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Lets one writer at a time publish a sink. Hadoop 3.4.1 cannot create an S3 object only if it is absent, but
 * S3 shows each write at once. So a writer leaves its own lock file and then looks for others: of two that come
 * together, at least one sees the other and steps back. Ages are measured by the store's clock alone.
 */
final class FolderLock {
  private static final Logger LOG = LoggerFactory.getLogger(FolderLock.class);
  private static final String NAME = "_lock";
  private static final long RENEW_MILLIS = 5_000;
  /** A lock that has not been renewed for this long is a lost master's. */
  private static final long EXPIRY_MILLIS = 60_000;

  private final Sink sink;
  private final Path file;
  private Timer renewals;

  FolderLock(Sink sink) {
    this.sink = sink;
    this.file = new Path(sink.work, NAME);
  }

  synchronized void acquire() throws IOException {
    if (renewals != null) {
      return;
    }
    try {
      awaitTurn();
    } catch (IOException e) {
      // A writer that has just published removes this work folder, which may be while the lock file is being made.
      pause();
      awaitTurn();
    }
    renewals = new Timer("FolderLock", true);
    renewals.schedule(new TimerTask() {
      @Override
      public void run() {
        renew();
      }
    }, RENEW_MILLIS, RENEW_MILLIS);
  }

  private void awaitTurn() throws IOException {
    while (!tryToAcquire()) {
      sink.delete(file);
      pause();
    }
  }

  private static void pause() {
    LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(ThreadLocalRandom.current().nextLong(100, 1000)));
  }

  private boolean tryToAcquire() throws IOException {
    sink.fs.create(file).close();
    long now = sink.fs.getFileStatus(file).getModificationTime();
    for (Path other : sink.otherWork()) {
      for (FileStatus lock : Names.entries(sink.fs, new Path(other, NAME))) {
        if (now - lock.getModificationTime() < EXPIRY_MILLIS) {
          return false;
        }
      }
    }
    return true;
  }

  private synchronized void renew() {
    try {
      if (renewals != null) {
        sink.fs.create(file).close();
      }
    } catch (IOException e) {
      LOG.warn("Could not renew {}", file, e);
    }
  }

  synchronized void release() throws IOException {
    if (renewals != null) {
      renewals.cancel();
      renewals = null;
      sink.delete(file);
    }
  }
}
