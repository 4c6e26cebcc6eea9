package io.tezoperator.logs;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.time.Duration;
import java.util.concurrent.Semaphore;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class LogArchiveTest {
  private static final Semaphore STORE = new Semaphore(0);

  /** Creates a file only when the test lets it. */
  public static final class Hanging extends RawLocalFileSystem {
    @Override
    public FSDataOutputStream create(Path path) throws IOException {
      STORE.acquireUninterruptibly();
      return super.create(path);
    }
  }

  private static byte[] bytes(String text) {
    return text.getBytes(StandardCharsets.UTF_8);
  }

  @Test
  void aHungStoreHoldsUpNoResultAndFillsNoDisk(@TempDir java.nio.file.Path root) throws Exception {
    Configuration conf = new Configuration();
    conf.set("fs.file.impl", Hanging.class.getName());
    conf.setBoolean("fs.file.impl.disable.cache", true);
    java.nio.file.Path folder = Files.createDirectory(root.resolve("spool"));
    Spool spool = new Spool(folder, 100);
    LogArchive archive = new LogArchive(spool, 10);
    for (int run = 0; run < 50; run++) {
      archive.open(new Path(root.resolve("run-" + run).toUri()), conf);
      spool.append("master.log", bytes("ten bytes\n"));
      assertFalse(archive.close().orElseThrow().isLost());
    }
    assertEquals(10, folder.toFile().list().length);

    STORE.release(100);
    assertTimeoutPreemptively(Duration.ofMinutes(1), () -> {
      while (folder.toFile().list().length > 0) {
        Thread.yield();
      }
    });
    assertEquals("ten bytes\n", Files.readString(root.resolve("run-9/master.log")));
  }

  @Test
  void aFailingStoreAndAFullSpoolAreReported(@TempDir java.nio.file.Path root) throws IOException {
    Spool spool = new Spool(root, 10);
    LogArchive archive = new LogArchive(spool, 60_000);
    archive.open(new Path("nowhere://store/logs"), new Configuration());
    spool.append("master.log", bytes("ten bytes\n"));
    assertTrue(archive.close().orElseThrow().isLost());

    archive.open(new Path(root.resolve("logs").toUri()), new Configuration());
    spool.append("master.log", bytes("ten bytes\n"));
    spool.append("master.log", bytes("more\n"));
    assertTrue(archive.close().orElseThrow().message().startsWith("5 bytes of its logs were dropped"));
    assertEquals("ten bytes\n", Files.readString(root.resolve("logs/master.log")));
  }
}
