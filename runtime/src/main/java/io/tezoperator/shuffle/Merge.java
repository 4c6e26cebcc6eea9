package io.tezoperator.shuffle;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;

/** One merge in the library. It takes its runs over, and closing it removes those that were files of ours. */
final class Merge implements AutoCloseable {
  /** What the library needs for each run beside the run itself. */
  static final int BUFFER_BYTES = 32 << 10;

  private final long number;
  private final List<FileRun> files;

  /** Empties both lists. Equal keys come in the order of the files and then of the runs in memory. */
  Merge(Format format, List<FileRun> onDisk, List<byte[][]> inMemory) throws IOException {
    number = Native.open(format.order().ordinal(), format.codec().ordinal());
    files = List.copyOf(onDisk);
    try {
      for (FileRun file : files) {
        Native.addFile(number, file.path().toUri().getPath(), file.index());
      }
      for (byte[][] run : inMemory) {
        Native.addMemory(number, run);
      }
    } catch (IOException | RuntimeException | Error e) {
      Native.close(number);
      throw e;
    }
    onDisk.clear();
    inMemory.clear();
  }

  /** Unless it `packs`, it writes without the edge's codec. */
  FileRun write(Path file, int partitions, boolean keepsEmpty, boolean packs, Native.Progress progress)
      throws IOException {
    long[] result = Native.write(number, file.toUri().getPath(), partitions, keepsEmpty, packs, progress);
    return new FileRun(file, Arrays.copyOf(result, 3 * partitions), result[3 * partitions], true);
  }

  int next(byte[] into) throws IOException {
    return Native.next(number, into);
  }

  float progress() {
    return Native.progress(number);
  }

  @Override
  public void close() throws IOException {
    Native.close(number);
    for (FileRun file : files) {
      file.discard();
    }
  }

  static int mostFiles(Configuration conf) {
    return Math.max(2, conf.getInt(TezRuntimeConfiguration.TEZ_RUNTIME_IO_SORT_FACTOR,
        TezRuntimeConfiguration.TEZ_RUNTIME_IO_SORT_FACTOR_DEFAULT));
  }

  /** Takes the smallest files out of the list, as many as must become one for the rest to be merged at once. */
  static List<FileRun> surplus(List<FileRun> files, Configuration conf) {
    int most = mostFiles(conf);
    if (files.size() <= most) {
      return List.of();
    }
    files.sort(Comparator.comparingLong(FileRun::storedBytes));
    List<FileRun> smallest = files.subList(0, Math.min(most, files.size() - most + 1));
    List<FileRun> taken = new ArrayList<>(smallest);
    smallest.clear();
    return taken;
  }
}
