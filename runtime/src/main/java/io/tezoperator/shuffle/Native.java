package io.tezoperator.shuffle;

import java.io.IOException;
import org.apache.tez.runtime.api.TaskContext;
import org.apache.tez.runtime.library.api.IOInterruptedException;

/** The library's functions, which src/shuffle/java.rs describes. */
public final class Native {
  /** Why the library cannot be used, or null. */
  public static final String FAILURE = load();

  /** Called now and then during long work, which ends if it throws. */
  interface Progress {
    void report() throws IOException;
  }

  private Native() {}

  private static String load() {
    try {
      System.load(System.getProperty("tez-operator.shuffle-library", "/opt/tez-operator/native/libtez_shuffle.so"));
      return null;
    } catch (UnsatisfiedLinkError e) {
      return e.getMessage();
    }
  }

  static Progress progressOf(TaskContext context) {
    return () -> {
      context.notifyProgress();
      if (Thread.currentThread().isInterrupted()) {
        throw new IOInterruptedException("the task was interrupted");
      }
    };
  }

  /** Sorts the first `length` bytes of a Block by a Format.KeyOrder's ordinal, and returns one run in chunks. */
  static native byte[][] sort(int order, byte[] block, int length) throws IOException;

  /** Begins a merge, given the ordinals of a Format.KeyOrder and a Format.Codec. Returns its number for the rest. */
  static native long open(int order, int codec) throws IOException;

  /** Adds one run that is on the heap: what `sort` has returned, or the records of a fetched segment. */
  static native void addMemory(long merge, byte[][] chunks) throws IOException;

  /** Adds one run that is in a file. The index is that of a FileRun. */
  static native void addFile(long merge, String file, long[] index) throws IOException;

  /** Returns the size of the next batch of records, or 0 at the end. A batch that does not fit `into` is kept. */
  static native int next(long merge, byte[] into) throws IOException;

  /** Returns the share of the merge's bytes that `next` has given, from 0 to 1. A closed merge gives 0. */
  static native float progress(long merge);

  /**
   * Writes all of the merge to a file. `keepsEmpty` gives a partition with no records a segment too, and `packs` uses
   * the codec. Returns the index of a FileRun, followed by the number of records.
   */
  static native long[] write(long merge, String file, int partitions, boolean keepsEmpty, boolean packs,
      Progress progress) throws IOException;

  /** Frees the merge. Closing it twice does no harm. */
  static native void close(long merge);

  public static native byte[] sha256(String file) throws IOException;

  /** For the tests, which check that none is left. */
  static native int openMerges();
}
