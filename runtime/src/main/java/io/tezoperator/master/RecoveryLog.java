package io.tezoperator.master;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.storage.PathGuard;
import io.tezoperator.tokens.FileSystems;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.CommonPathCapabilities;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.StreamCapabilities;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezConstants;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The folder in which Tez keeps what a later master needs to continue a DAG. Does nothing without `recovery`. */
final class RecoveryLog {
  private static final Logger LOG = LoggerFactory.getLogger(RecoveryLog.class);

  private static final String PUBLISHED = "published";
  private FileSystem fs;
  private Path folder;

  /** Points Tez's staging folder at it. A first master clears what earlier ones of its session left. */
  RecoveryLog(MasterConfig config, Configuration conf) throws IOException, Refusal {
    if (config.getRecoveryFolder().isEmpty()) {
      return;
    }
    folder = new PathGuard(config).shared("recovery.directory", new Path(config.getRecoveryFolder()), conf);
    if (folder.toUri().getScheme().equals("file")) {
      conf.set("fs." + FlushingFileSystem.SCHEME + ".impl", FlushingFileSystem.class.getName());
      folder = new Path(FlushingFileSystem.SCHEME, null, folder.toUri().getPath());
    }
    fs = FileSystems.of(folder, conf);
    if (config.getAttempt() == 1) {
      fs.delete(folder, true);
      requireFlushing(config);
    }
    conf.set(TezConfiguration.TEZ_AM_STAGING_DIR, folder.toString());
    conf.set(TezConfiguration.TEZ_AM_RECOVERY_SERVICE_CLASS, RecoveryFilter.class.getName());
  }

  private void requireFlushing(MasterConfig config) throws IOException, Refusal {
    boolean flushes = !fs.hasPathCapability(folder, CommonPathCapabilities.ABORTABLE_STREAM);
    if (flushes) {
      try (FSDataOutputStream probe = fs.create(new Path(folder, "probe"))) {
        flushes = probe.hasCapability(StreamCapabilities.HSYNC);
      }
      fs.delete(folder, true);
    }
    if (!flushes) {
      throw new Refusal("InvalidSetting", "recovery.directory: " + config.getRecoveryFolder() + " is on a file system "
          + "that keeps nothing of an open file, so a crash would lose the log. Use HDFS or a shared volume.");
    }
  }

  /** Only the latest DAG is ever recovered, and its log must stay until its result is acknowledged. */
  void dropAllBut(String dagId) {
    quietly(() -> {
      String suffix = TezConstants.DAG_RECOVERY_RECOVER_FILE_SUFFIX;
      for (FileStatus log : fs.globStatus(new Path(folder, ".tez/*/recovery/*/*" + suffix))) {
        if (!log.getPath().getName().equals(dagId + suffix)) {
          fs.delete(log.getPath(), false);
        }
      }
    });
  }

  /** Records that this run's sinks are all in place, which a later master could not tell from the sinks. */
  void notePublished(String key) {
    quietly(() -> {
      try (FSDataOutputStream note = fs.create(new Path(folder, PUBLISHED))) {
        note.write(key.getBytes(StandardCharsets.UTF_8));
      }
    });
  }

  boolean wasPublished(String key) throws IOException {
    if (fs == null || !fs.exists(new Path(folder, PUBLISHED))) {
      return false;
    }
    try (InputStream note = fs.open(new Path(folder, PUBLISHED))) {
      return key.equals(new String(note.readAllBytes(), StandardCharsets.UTF_8));
    }
  }

  void delete() {
    quietly(() -> fs.delete(folder, true));
  }

  private interface Cleanup {
    void run() throws IOException;
  }

  private void quietly(Cleanup cleanup) {
    try {
      if (fs != null) {
        cleanup.run();
      }
    } catch (IOException e) {
      LOG.warn("Could not clean up {}", folder, e);
    }
  }
}
