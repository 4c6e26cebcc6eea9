package io.tezoperator.shuffle;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.FileChunk;
import org.apache.tez.common.counters.TaskCounter;
import org.apache.tez.runtime.api.InputContext;
import org.apache.tez.runtime.library.api.IOInterruptedException;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.common.task.local.output.TezTaskOutputFiles;

/** What one input has fetched. Small segments stay on the heap until they fill its budget, and then go to one file. */
public final class FetchedRuns {
  private final Configuration conf;
  private final InputContext context;
  private final Format format;
  private final FirstFailure failure = new FirstFailure();
  private final long budget;
  private final List<byte[][]> inMemory = new ArrayList<>();
  private final List<FileRun> onDisk = new ArrayList<>();
  /** Fetchers add runs while they hold their scheduler's lock, so adding must not wait for a merge. */
  private final Object merging = new Object();
  private long heldBytes;
  private long reservedBytes;
  private int files;
  private int skipped;
  private boolean isMerged;
  private volatile boolean isDiscarded;

  public FetchedRuns(Configuration conf, Format format, InputContext context, long budget) {
    this.conf = conf;
    this.context = context;
    this.format = format;
    this.budget = budget;
  }

  /** Makes room on the heap for a segment. Returns false if it must go to disk instead. */
  public boolean reserve(long size) throws IOException {
    float share = conf.getFloat(TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_MEMORY_LIMIT_PERCENT,
        TezRuntimeConfiguration.TEZ_RUNTIME_SHUFFLE_MEMORY_LIMIT_PERCENT_DEFAULT);
    if (size >= Math.min(budget * share, Integer.MAX_VALUE) || skipsTheHeap(size)) {
      return false;
    }
    synchronized (merging) {
      if (tryReserve(size)) {
        return true;
      }
      // The fetcher of a second copy of some source may come after the last input is in.
      if (!isMerged) {
        spillDownTo(budget / 2);
      }
      return tryReserve(size);
    }
  }

  /**
   * A segment that is too large to stay would only be unpacked, merged and packed again on its way to disk. But with
   * many of them, that merge saves one of files.
   */
  private synchronized boolean skipsTheHeap(long size) {
    boolean skips = size > mayStayBytes() && skipped < Merge.mostFiles(conf) / 2;
    skipped += skips ? 1 : 0;
    return skips;
  }

  /** Tez frees the heap for the processor, which may need it, unless a setting says how much may stay. */
  private long mayStayBytes() {
    float kept = conf.getFloat(TezRuntimeConfiguration.TEZ_RUNTIME_INPUT_POST_MERGE_BUFFER_PERCENT, 0);
    return Math.max(budget / 32, (long) (kept * context.getTotalMemoryAvailableToTask()));
  }

  private synchronized boolean tryReserve(long size) {
    boolean fits = heldBytes + reservedBytes + cost(size) <= budget;
    reservedBytes += fits ? cost(size) : 0;
    return fits;
  }

  public synchronized void unreserve(long size) {
    reservedBytes -= cost(size);
  }

  private static long cost(long size) {
    return size + Math.min(size, Merge.BUFFER_BYTES);
  }

  public synchronized void add(byte[] segment) {
    unreserve(segment.length);
    heldBytes += cost(segment.length);
    inMemory.add(new byte[][] {segment});
    count(TaskCounter.MERGED_MAP_OUTPUTS, 1);
  }

  public synchronized void add(FileChunk chunk) {
    long[] index = {chunk.getOffset(), 0, chunk.getLength()};
    onDisk.add(new FileRun(chunk.getPath(), index, 0, !chunk.isLocalFile()));
    count(TaskCounter.MERGED_MAP_OUTPUTS, 1);
  }

  /** Call this once all is fetched. */
  public MergedRecords merge() throws IOException {
    synchronized (merging) {
      isMerged = true;
      spillDownTo(mayStayBytes());
      for (List<FileRun> some = Merge.surplus(onDisk, conf); !some.isEmpty(); some = Merge.surplus(onDisk, conf)) {
        count(TaskCounter.NUM_DISK_TO_DISK_MERGES, 1);
        onDisk.add(write(nextFile(), some, new ArrayList<>()));
      }
      onDisk.forEach(run -> count(TaskCounter.ADDITIONAL_SPILLS_BYTES_READ, run.isOurs() ? run.storedBytes() : 0));
      return new MergedRecords(new Merge(format, onDisk, inMemory), Native.progressOf(context));
    }
  }

  /** Lets go of all that no merge has taken over. */
  public synchronized void discard() throws IOException {
    isDiscarded = true;
    inMemory.clear();
    for (FileRun run : onDisk) {
      run.discard();
    }
  }

  private void spillDownTo(long mostBytes) throws IOException {
    failure.guard(() -> {
      if (holdsMoreThan(mostBytes)) {
        spill();
      }
    });
  }

  private synchronized boolean holdsMoreThan(long bytes) {
    return heldBytes > bytes;
  }

  private void spill() throws IOException {
    Path file = nextFile();
    List<byte[][]> runs;
    long bytes;
    synchronized (this) {
      runs = new ArrayList<>(inMemory);
      bytes = heldBytes;
      inMemory.clear();
    }
    count(TaskCounter.NUM_MEM_TO_DISK_MERGES, 1);
    FileRun run = write(file, new ArrayList<>(), runs);
    synchronized (this) {
      heldBytes -= bytes;
      onDisk.add(run);
    }
  }

  /** Tez names a fetched file by its input and spill, and no input has a negative number. */
  private Path nextFile() throws IOException {
    return new TezTaskOutputFiles(conf, context.getUniqueIdentifier(), context.getDagIdentifier())
        .getInputFileForWrite(-1, files++, 0);
  }

  /**
   * Only the end of the task stops a spill. An interrupt must not: Tez interrupts all fetchers once the last input is
   * in, and one of them may be in the middle of a spill that holds the rows of other sources.
   */
  private void reportProgress() throws IOException {
    context.notifyProgress();
    if (isDiscarded) {
      throw new IOInterruptedException("the task has ended");
    }
  }

  private FileRun write(Path file, List<FileRun> fromDisk, List<byte[][]> fromMemory) throws IOException {
    try (Merge merge = new Merge(format, fromDisk, fromMemory)) {
      FileRun run = merge.write(file, 1, true, true, this::reportProgress);
      count(TaskCounter.SPILLED_RECORDS, run.records());
      count(TaskCounter.ADDITIONAL_SPILLS_BYTES_WRITTEN, run.storedBytes());
      return run;
    } catch (IOException e) {
      new FileRun(file, new long[0], 0, true).discard();
      throw e;
    }
  }

  private void count(TaskCounter counter, long amount) {
    context.getCounters().findCounter(counter).increment(amount);
  }
}
