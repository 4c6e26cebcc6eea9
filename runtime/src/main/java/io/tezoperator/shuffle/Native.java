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

  static native byte[][] sort(int order, byte[] block, int length) throws IOException;

  static native long open(int order, int codec) throws IOException;

  static native void addMemory(long merge, byte[][] chunks) throws IOException;

  static native void addFile(long merge, String file, long[] index) throws IOException;

  static native int next(long merge, byte[] into) throws IOException;

  static native long[] write(long merge, String file, int partitions, boolean keepsEmpty, boolean packs,
      Progress progress) throws IOException;

  static native void close(long merge);

  public static native byte[] sha256(String file) throws IOException;

  /** For the tests, which check that none is left. */
  static native int openMerges();
}
