package io.tezoperator.shuffle;

import java.io.IOException;
import java.nio.file.Files;
import java.util.stream.IntStream;
import org.apache.hadoop.fs.Path;
import org.apache.tez.runtime.library.common.sort.impl.TezIndexRecord;
import org.apache.tez.runtime.library.common.sort.impl.TezSpillRecord;

/** A run in a file. For each partition, the index has its offset, its size when unpacked and its size as stored. */
record FileRun(Path path, long[] index, long records, boolean isOurs) {
  long unpackedBytes(int partition) {
    return index[3 * partition + 1];
  }

  long storedBytes() {
    return IntStream.range(0, index.length / 3).mapToLong(partition -> index[3 * partition + 2]).sum();
  }

  TezSpillRecord tezIndex() {
    TezSpillRecord all = new TezSpillRecord(index.length / 3);
    for (int i = 0; i < index.length; i += 3) {
      all.putIndex(new TezIndexRecord(index[i], index[i + 1], index[i + 2]), i / 3);
    }
    return all;
  }

  /** Another task's output stays. */
  void discard() throws IOException {
    if (isOurs) {
      Files.deleteIfExists(java.nio.file.Path.of(path.toUri().getPath()));
    }
  }
}
