package io.tezoperator.shuffle;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import io.tezoperator.shuffle.TestServer.Halfway;
import io.tezoperator.shuffle.TestServer.Segment;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.tez.common.counters.TaskCounter;
import org.apache.tez.runtime.api.events.InputFailedEvent;
import org.apache.tez.runtime.library.input.OrderedGroupedKVInput;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Our input and Tez's behind Tez's real fetchers, with faults. Either the rows are all there, or the task fails. */
@Timeout(120)
class FetchFaultsTest {
  private static final long BUDGET = 2 << 20;
  private static final Path FULL = Path.of("/dev/full");
  private static final Halfway AT_ONCE = () -> { };
  /** How many more files Java can write before the disk is full. */
  private static final AtomicInteger FILES_LEFT = new AtomicInteger();

  enum Fault { NONE, DUPLICATES, CUT_STREAMS, INTERRUPTS, FULL_DISK }

  @TempDir
  Path folder;

  /** The local disk, which fills up. */
  public static final class FillingDisk extends LocalFileSystem {
    public FillingDisk() {
      super(new RawLocalFileSystem() {
        @Override
        protected OutputStream createOutputStreamWithMode(org.apache.hadoop.fs.Path file, boolean append,
            FsPermission permission) throws IOException {
          return Files.newOutputStream(FILES_LEFT.getAndDecrement() > 0 ? pathToFile(file).toPath() : FULL);
        }

        @Override
        public void setPermission(org.apache.hadoop.fs.Path file, FsPermission permission) {}
      });
    }
  }

  private TestEdge edge() throws IOException {
    TestEdge edge = new TestEdge(Files.createTempDirectory(folder, "edge"), 1, BUDGET);
    edge.conf.set("tez.runtime.key.class", LongWritable.class.getName());
    edge.conf.set("tez.runtime.value.class", Text.class.getName());
    edge.conf.setInt("tez.runtime.shuffle.host.penalty.time.limit", 10);
    edge.conf.setInt("tez.runtime.io.sort.factor", 4);
    edge.conf.set("fs.file.impl", FillingDisk.class.getName());
    edge.conf.setBoolean("fs.file.impl.disable.cache", true);
    FILES_LEFT.set(Integer.MAX_VALUE);
    return edge;
  }

  /** The library writes past Hadoop's file system, so its file is made to lead to a full device. */
  private static void failNativeSpill(TestEdge edge, int number) throws IOException {
    Files.createSymbolicLink(edge.folder.resolve("attempt_reader_src_-1_spill_" + number + ".out"), FULL);
  }

  @ParameterizedTest
  @EnumSource(Fault.class)
  void theRowsAreTezsOrTheTaskFails(Fault fault) throws Exception {
    assumeTrue(fault != Fault.FULL_DISK || Files.exists(FULL));
    int seeds = Integer.getInteger("seeds", 8);
    int failures = 0;
    for (int seed = 0; seed < seeds; seed++) {
      List<String> expected = read(false, Fault.NONE, seed).orElseThrow();
      assertTrue(read(false, fault, seed).map(expected::equals).orElse(true), "Tez, seed " + seed);
      Optional<List<String>> ours = read(true, fault, seed);
      assertTrue(ours.map(expected::equals).orElse(true), "ours, seed " + seed);
      failures += ours.isEmpty() ? 1 : 0;
    }
    // Only a full disk is a reason to fail, and it must have been met.
    assertEquals(fault == Fault.FULL_DISK, failures > 0, failures + " of " + seeds + " failed");
  }

  /** Empty if the task fails. The rows depend on the seed alone. */
  private Optional<List<String>> read(boolean isNative, Fault fault, int seed) throws Exception {
    Random rows = new Random(seed);
    Random faults = new Random(~seed);
    TestEdge edge = edge();
    if (fault == Fault.FULL_DISK) {
      FILES_LEFT.set(faults.nextInt(12));
      failNativeSpill(edge, faults.nextInt(3));
    }
    if (fault == Fault.INTERRUPTS) {
      edge.onProgress = () -> {
        if (Thread.currentThread().getName().startsWith("Fetcher") && faults.nextInt(3) == 0) {
          Thread.currentThread().interrupt();
        }
      };
    }
    int sources = 30 + rows.nextInt(50);
    try (TestServer first = new TestServer(edge); TestServer second = new TestServer(edge)) {
      OrderedGroupedKVInput input = edge.startInput(isNative, "reader", sources);
      for (int source = 0; source < sources; source++) {
        int count = rows.nextInt(12) == 0 ? 6_000 : rows.nextInt(600);
        Segment segment = Segment.of(rows.longs(count, 0, 5_000).sorted().boxed().toList(), "v".repeat(90) + source);
        boolean isHit = faults.nextInt(6) == 0;
        Halfway halfway = isHit && fault == Fault.CUT_STREAMS ? cutOnce() : AT_ONCE;
        input.handleEvents(List.of((source % 2 == 0 ? first : second).offer(source, 0, segment, halfway)));
        if (fault == Fault.DUPLICATES && (isHit || source >= sources - 3)) {
          input.handleEvents(List.of((source % 2 == 0 ? second : first).offer(source, 1, segment, AT_ONCE)));
        }
      }
      return Optional.of(edge.readAll(input));
    } catch (IOException e) {
      return Optional.empty();
    }
  }

  private static Halfway cutOnce() {
    AtomicBoolean wasCut = new AtomicBoolean();
    return () -> {
      if (!wasCut.getAndSet(true)) {
        throw new IOException("cut");
      }
    };
  }

  @Test
  void aSpillOutlastsTheInterruptThatEndsItsFetcher() throws Exception {
    TestEdge edge = edge();
    spillAsTheLastInputArrives(edge);
    assertEquals(220 * edge.read.findCounter(TaskCounter.NUM_SHUFFLED_INPUTS).getValue(),
        edge.read.findCounter(TaskCounter.REDUCE_INPUT_RECORDS).getValue());
  }

  @Test
  void aFailedSpillFailsTheTaskThoughItsFetcherSaysNothing() throws Exception {
    assumeTrue(Files.exists(FULL));
    TestEdge edge = edge();
    failNativeSpill(edge, 0);
    Throwable failure = assertThrows(IOException.class, () -> spillAsTheLastInputArrives(edge));
    assertTrue(failure.getCause().getMessage().contains("No space left"), failure.getCause().getMessage());
  }

  /**
   * The last source is fetched twice. Its second copy finds the heap full and spills. Just then the first copy arrives,
   * so Tez stops and interrupts all fetchers.
   */
  private static void spillAsTheLastInputArrives(TestEdge edge) throws Exception {
    Segment segment = Segment.of(LongStream.range(0, 220).boxed().toList(), "v".repeat(99));
    int last = (int) (BUDGET / (2 * segment.rawLength())) - 1;
    CountDownLatch firstBegun = new CountDownLatch(1);
    CountDownLatch spillBegun = new CountDownLatch(1);
    edge.onProgress = () -> {
      boolean isSpilling = Stream.of(Thread.currentThread().getStackTrace()).anyMatch(it -> it.isNativeMethod()
          && it.getClassName().equals(Native.class.getName()));
      if (isSpilling && spillBegun.getCount() > 0) {
        spillBegun.countDown();
        while (!Thread.currentThread().isInterrupted()) {
          LockSupport.park();
        }
      }
    };
    try (TestServer first = new TestServer(edge); TestServer second = new TestServer(edge)) {
      OrderedGroupedKVInput input = edge.startInput(true, "reader", last + 1);
      for (int source = 0; source < last; source++) {
        input.handleEvents(List.of(first.offer(source, 0, segment, AT_ONCE)));
      }
      await(() -> edge.read.findCounter(TaskCounter.NUM_SHUFFLED_INPUTS).getValue() == last);
      input.handleEvents(List.of(first.offer(last, 0, segment, () -> {
        firstBegun.countDown();
        spillBegun.await();
      })));
      firstBegun.await();
      await(FetchFaultsTest::isReadingASegment);
      input.handleEvents(List.of(InputFailedEvent.create(last, 0), second.offer(last, 1, segment, AT_ONCE)));
      edge.readAll(input);
    }
  }

  private static boolean isReadingASegment() {
    return Thread.getAllStackTraces().values().stream().flatMap(Stream::of)
        .anyMatch(frame -> frame.getMethodName().equals("shuffleToMemory"));
  }

  private static void await(BooleanSupplier condition) throws InterruptedException {
    while (!condition.getAsBoolean()) {
      TimeUnit.MILLISECONDS.sleep(5);
    }
  }
}
