package io.tezoperator.logs;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;

/** Text that waits on this pod's disk to be archived. What does not fit its limit is dropped and counted. */
final class Spool {
  /** The text of each log since the batch before, as files. */
  record Batch(Map<String, Path> parts, long bytes, long dropped) {}

  private final Path folder;
  private final long limit;
  private final Map<String, OutputStream> streams = new HashMap<>();
  private Map<String, Path> parts = new HashMap<>();
  private long untaken;
  private long held;
  private long dropped;

  Spool(Path folder, long limit) {
    this.folder = folder;
    this.limit = limit;
  }

  synchronized void append(String name, byte[] text) {
    if (held + text.length > limit) {
      dropped += text.length;
      return;
    }
    try {
      if (!streams.containsKey(name)) {
        Path file = Files.createTempFile(folder, "", "");
        streams.put(name, new BufferedOutputStream(Files.newOutputStream(file)));
        parts.put(name, file);
      }
      streams.get(name).write(text);
      held += text.length;
      untaken += text.length;
    } catch (IOException e) {
      dropped += text.length;
    }
  }

  /** The batch takes up room until it is discarded. */
  synchronized Batch take() {
    for (OutputStream stream : streams.values()) {
      try {
        stream.close();
      } catch (IOException e) {
        dropped++;
      }
    }
    Batch batch = new Batch(parts, untaken, dropped);
    streams.clear();
    parts = new HashMap<>();
    untaken = 0;
    dropped = 0;
    return batch;
  }

  synchronized void discard(Batch batch) {
    batch.parts().values().forEach(file -> file.toFile().delete());
    held -= batch.bytes();
  }
}
