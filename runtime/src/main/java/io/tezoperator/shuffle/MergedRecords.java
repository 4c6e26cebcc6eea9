package io.tezoperator.shuffle;

import java.io.IOException;
import java.util.Arrays;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.util.Progress;
import org.apache.tez.runtime.library.common.sort.impl.TezRawKeyValueIterator;

/** The records of a merge, one partition at a time. They come in the batches of src/shuffle/batch.rs. */
public final class MergedRecords implements TezRawKeyValueIterator {
  private static final int SAME_KEY = -1;
  private static final int PARTITION = -2;

  private final Merge merge;
  private final Native.Progress reporter;
  private final Progress progress = new Progress();
  private final FirstFailure failure = new FirstFailure();
  private final Slice key = new Slice();
  private final Slice value = new Slice();
  private byte[] batch = new byte[4 << 10];
  private int position;
  private int size;
  private byte[] keyBytes = batch;
  private int keyStart;
  private int keyLength;
  private byte[] valueBytes = batch;
  private int valueStart;
  private int valueLength;
  private boolean isSameKey;
  private volatile boolean hasMovedOn;

  MergedRecords(Merge merge, Native.Progress reporter) {
    this.merge = merge;
    this.reporter = reporter;
  }

  /** Moves on to the next partition that has records, and returns it, or -1. */
  int nextPartition() throws IOException {
    while (next()) {
      // A combiner need not read all that it is given.
      isSameKey = false;
    }
    if (position == size) {
      return -1;
    }
    position += 8;
    return (int) Block.INTEGER.get(batch, position - 4);
  }

  /** Whether the next record is another value of the current key. */
  boolean repeatsKey() throws IOException {
    return (position < size || refill()) && (int) Block.INTEGER.get(batch, position) == SAME_KEY;
  }

  @Override
  public boolean hasNext() throws IOException {
    return (position < size || refill()) && (int) Block.INTEGER.get(batch, position) != PARTITION;
  }

  @Override
  public boolean next() throws IOException {
    if (!hasNext()) {
      return false;
    }
    int first = (int) Block.INTEGER.get(batch, position);
    valueLength = (int) Block.INTEGER.get(batch, position + 4);
    position += 8;
    isSameKey = first == SAME_KEY;
    if (!isSameKey) {
      keyBytes = batch;
      keyStart = position;
      keyLength = first;
      position += first;
    }
    valueBytes = batch;
    valueStart = position;
    position += valueLength;
    return true;
  }

  private boolean refill() throws IOException {
    reporter.report();
    // The current record must outlast its batch.
    if (keyBytes == batch) {
      keyBytes = Arrays.copyOfRange(batch, keyStart, keyStart + keyLength);
      keyStart = 0;
    }
    if (valueBytes == batch) {
      valueBytes = Arrays.copyOfRange(batch, valueStart, valueStart + valueLength);
      valueStart = 0;
    }
    position = 0;
    size = 0;
    failure.guard(this::readBatch);
    if (size == 0) {
      progress.set(1);
    }
    return size > 0;
  }

  private void readBatch() throws IOException {
    int needed = merge.next(batch);
    while (needed > batch.length) {
      batch = new byte[needed + (needed >> 4)];
      needed = merge.next(batch);
    }
    size = needed;
    hasMovedOn = true;
  }

  @Override
  public DataInputBuffer getKey() {
    key.reset(keyBytes, keyStart, keyLength);
    return key;
  }

  @Override
  public DataInputBuffer getValue() {
    value.reset(valueBytes, valueStart, valueLength);
    return value;
  }

  @Override
  public boolean isSameKey() {
    return isSameKey;
  }

  /** Speculation estimates a task's remaining time from this, so it follows the bytes, as Tez's own does. */
  @Override
  public Progress getProgress() {
    // A MapReduce task asks after every record.
    if (hasMovedOn) {
      hasMovedOn = false;
      progress.set(Math.max(progress.get(), merge.progress()));
    }
    return progress;
  }

  @Override
  public void close() throws IOException {
    merge.close();
  }
}
