package io.tezoperator.shuffle;

import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;

/** Has each full block sorted, on a spare core if there is one, and keeps the runs until they are spilled. */
final class Blocks {
  private static final ExecutorService SPARE_CORES =
      Executors.newCachedThreadPool(new ThreadFactoryBuilder().setDaemon(true).setNameFormat("Sorter").build());
  private static final long SMALLEST = 64 << 10;
  private static final long IN_CACHE = 1 << 20;
  /** With more runs than this, the merge would cost more than larger blocks do. */
  private static final int RUNS = 128;
  /** One block is being filled and one sorted, for which the library needs up to five times its size. */
  private static final int WORKING_BLOCKS = 8;

  final Block current = new Block();
  private final List<byte[][]> runs = new ArrayList<>();
  private final Format format;
  private final long blockBytes;
  private final long mostRunBytes;
  private long runBytes;
  private Future<byte[][]> sorting;
  private byte[] beingSorted;

  Blocks(Format format, long budget) {
    this.format = format;
    blockBytes = Math.max(SMALLEST, Math.min(budget / WORKING_BLOCKS / 2, Math.max(IN_CACHE, budget / RUNS)));
    mostRunBytes = budget - WORKING_BLOCKS * blockBytes;
  }

  boolean isBlockFull() {
    return current.size >= blockBytes;
  }

  /** Starts to sort the current block. Returns whether the budget is used up. */
  boolean nextBlock() throws IOException {
    byte[] spare = awaitSort();
    byte[] full = current.bytes;
    int size = current.size;
    beingSorted = full;
    sorting = SPARE_CORES.submit(() -> Native.sort(format.order().ordinal(), full, size));
    current.restart(spare);
    return runBytes + size >= mostRunBytes;
  }

  /** Returns all records so far as runs, in a list that the caller must empty. */
  List<byte[][]> take() throws IOException {
    awaitSort();
    if (current.size > 0) {
      runs.add(Native.sort(format.order().ordinal(), current.bytes, current.size));
      current.restart(null);
    }
    runBytes = 0;
    return runs;
  }

  /** Returns the array that has become free, unless a large record has blown it up. */
  private byte[] awaitSort() throws IOException {
    if (sorting == null) {
      return null;
    }
    byte[][] run = Futures.getChecked(sorting, IOException.class);
    runs.add(run);
    runBytes += Merge.BUFFER_BYTES + Stream.of(run).mapToLong(chunk -> chunk.length).sum();
    byte[] free = beingSorted.length <= 2 * blockBytes ? beingSorted : null;
    sorting = null;
    beingSorted = null;
    return free;
  }
}
