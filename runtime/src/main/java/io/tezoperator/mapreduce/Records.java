package io.tezoperator.mapreduce;

import java.io.IOException;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.util.Progress;
import org.apache.tez.runtime.library.common.sort.impl.TezRawKeyValueIterator;

/** Tez's sorted records, under Hadoop's name for the same interface. */
record Records(TezRawKeyValueIterator records) implements RawKeyValueIterator {
  @Override
  public boolean next() throws IOException {
    return records.next();
  }

  @Override
  public DataInputBuffer getKey() throws IOException {
    return records.getKey();
  }

  @Override
  public DataInputBuffer getValue() throws IOException {
    return records.getValue();
  }

  @Override
  public Progress getProgress() {
    return records.getProgress();
  }

  /** Whoever has made them closes them. */
  @Override
  public void close() {}
}
