package org.apache.tez.runtime.library.common.shuffle.orderedgrouped;

import io.tezoperator.shuffle.FetchedRuns;
import io.tezoperator.shuffle.Format;
import io.tezoperator.shuffle.MergedRecords;
import java.io.IOException;
import org.apache.commons.lang3.reflect.FieldUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.FileChunk;
import org.apache.tez.runtime.api.InputContext;
import org.apache.tez.runtime.library.common.InputAttemptIdentifier;
import org.apache.tez.runtime.library.common.sort.impl.TezRawKeyValueIterator;
import org.apache.tez.runtime.library.common.task.local.output.TezTaskOutputFiles;

/** Hands what Tez's fetchers bring to our merge. It is in Tez's package because their types are visible only there. */
public final class NativeMergeManager extends MergeManager {
  private final Configuration conf;
  private final FetchedRuns runs;
  private final TezTaskOutputFiles files;
  private volatile MergedRecords merged;

  private NativeMergeManager(Shuffle shuffle, Configuration conf, Format format, InputContext context, long budget)
      throws IOException {
    super(conf, FileSystem.getLocal(conf), null, context, null, null, null, null, shuffle, budget, null, false, 0);
    this.conf = conf;
    runs = new FetchedRuns(conf, format, context, budget);
    files = new TezTaskOutputFiles(conf, context.getUniqueIdentifier(), context.getDagIdentifier());
  }

  /** Tez has no setting for this, so the three fields that hold its own manager are replaced before anything runs. */
  public static void install(Shuffle shuffle, Configuration conf, Format format, InputContext context, long budget)
      throws IOException {
    MergeManager ours = new NativeMergeManager(shuffle, conf, format, context, budget);
    try {
      FieldUtils.writeField(shuffle, "merger", ours, true);
      FieldUtils.writeField(shuffle.scheduler, "mergeManager", ours, true);
      FieldUtils.writeField(shuffle.scheduler, "allocator", ours, true);
    } catch (IllegalAccessException e) {
      throw new IOException(e);
    }
  }

  /** Merges happen on the fetchers' threads, so Tez's own threads for them are never started or waited for. */
  @Override
  void configureAndStart() {}

  @Override
  public void waitForInMemoryMerge() {}

  /** What has no room on the heap goes to disk. No fetcher ever waits for room, so TEZ-4732's deadlock cannot arise. */
  @Override
  public MapOutput reserve(InputAttemptIdentifier source, long size, long storedSize, int fetcher) throws IOException {
    if (runs.reserve(size)) {
      return MapOutput.createMemoryMapOutput(source, this, (int) size, true);
    }
    return MapOutput.createDiskMapOutput(source, this, storedSize, conf, fetcher, true, files);
  }

  @Override
  public void unreserve(long size) {
    runs.unreserve(size);
  }

  @Override
  public void closeInMemoryFile(MapOutput segment) {
    runs.add(segment.getMemory());
  }

  @Override
  public void closeOnDiskFile(FileChunk segment) {
    runs.add(segment);
  }

  @Override
  public TezRawKeyValueIterator close(boolean merges) throws IOException {
    if (merges) {
      merged = runs.merge();
      // A task that was ended meanwhile will never close it.
      if (Thread.currentThread().isInterrupted()) {
        merged.close();
      }
      return merged;
    }
    runs.discard();
    if (merged != null) {
      merged.close();
    }
    return null;
  }
}
