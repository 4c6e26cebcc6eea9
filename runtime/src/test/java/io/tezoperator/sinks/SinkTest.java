package io.tezoperator.sinks;

import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.common.Refusal;
import io.tezoperator.sources.SourceFiles;
import io.tezoperator.sources.UnreadableSource;
import io.tezoperator.storage.Location;
import io.tezoperator.task.PosixLocalFileSystem;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Two writers and lost masters, step by step, for both ways to publish. */
class SinkTest {
  private final Configuration conf = new Configuration();
  private java.nio.file.Path root;

  @BeforeEach
  void layOut(@TempDir java.nio.file.Path folder) throws IOException {
    root = folder.toRealPath();
    conf.set("fs.file.impl", PosixLocalFileSystem.class.getName());
    Files.writeString(Files.createDirectory(root.resolve("out")).resolve("part-old"), "old");
    Files.writeString(root.resolve("out/_SUCCESS"), "");
  }

  private Sink sink(boolean inPlace, String run) throws IOException {
    Location at = Location.of(new Path("file", null, root + "/out"), conf);
    return inPlace ? new InPlaceSink("sink", at, run, true, null) : new RenamedSink("sink", at, run, true);
  }

  /** An attempt whose tasks have all written. */
  private Sink written(boolean inPlace, String run) throws IOException, Refusal {
    Sink sink = sink(inPlace, run);
    sink.begin();
    for (String name : List.of("part-" + run, "_SUCCESS")) {
      sink.fs.create(new Path(sink.staged(sink.work), name)).close();
    }
    return sink;
  }

  private static void publish(Sink sink) throws IOException, Refusal {
    sink.claim();
    sink.install();
    sink.commit();
    sink.finish();
    sink.release();
  }

  private List<String> files() throws IOException {
    try (Stream<java.nio.file.Path> all = Files.walk(root)) {
      return all.filter(Files::isRegularFile).map(file -> root.relativize(file).toString())
          .filter(name -> !name.endsWith(".crc")).sorted().toList();
    }
  }

  /** As if its lock had run out. */
  private static void lose(Sink sink) throws IOException {
    sink.lock.release();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theSecondOfTwoWritersLosesAndSaysSo(boolean inPlace) throws IOException, Refusal {
    Sink first = written(inPlace, "a");
    Sink second = written(inPlace, "b");
    publish(first);
    assertEquals("SinkChanged", assertThrows(Refusal.class, second::claim).reason());
    second.undo();
    second.release();
    assertEquals(List.of("out/_SUCCESS", "out/part-a"), files());
  }

  /** Lets another writer take a step just after a lock file has been made. */
  static final class Interleaving extends RawLocalFileSystem {
    private Callable<?> step;

    @Override
    public FileStatus getFileStatus(Path path) throws IOException {
      if (step != null && path.getName().equals("_lock") && pathToFile(path).exists()) {
        Callable<?> once = step;
        step = null;
        assertDoesNotThrow(once::call);
      }
      return super.getFileStatus(path);
    }
  }

  @Test
  void aWriterThatIsOvertakenAsItTakesTheLockSaysSoToo() throws IOException, Refusal {
    conf.set("fs.file.impl", Interleaving.class.getName());
    conf.setBoolean("fs.file.impl.disable.cache", true);
    Sink first = written(true, "a");
    Sink second = written(true, "b");
    first.claim();
    first.install();
    first.commit();
    ((Interleaving) second.fs).step = () -> {
      first.finish();
      first.release();
      return null;
    };
    assertEquals("SinkChanged", assertThrows(Refusal.class, second::claim).reason());
    second.release();
    assertEquals(List.of("out/_SUCCESS", "out/part-a"), files());
  }

  @Test
  void aFileThatIsWrittenBetweenTheClaimAndTheSwapStays() throws IOException, Refusal {
    Sink sink = written(false, "a");
    sink.claim();
    Files.writeString(root.resolve("out/theirs"), "");
    assertEquals("SinkChanged", assertThrows(Refusal.class, sink::install).reason());
    sink.undo();
    sink.release();
    assertEquals(List.of("out/_SUCCESS", "out/part-old", "out/theirs"), files());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void anInstalledSinkCanBeTakenBack(boolean inPlace) throws IOException, Refusal {
    Sink sink = written(inPlace, "a");
    sink.claim();
    sink.install();
    sink.undo();
    sink.release();
    assertEquals(List.of("out/_SUCCESS", "out/part-old"), files());
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRepairDeletesNothingThatAnotherProgramHasWritten(boolean inPlace) throws IOException, Refusal {
    Sink lost = written(inPlace, "a");
    lost.claim();
    lost.install();
    lose(lost);
    Files.writeString(Files.createDirectory(root.resolve("out/other")).resolve("ledger.db"), "theirs");
    written(inPlace, "b").release();
    assertEquals(inPlace ? List.of("out/_SUCCESS", "out/other/ledger.db", "out/part-old")
        : List.of("out/_SUCCESS", "out/other/ledger.db", "out/part-a"), published());
    assertTrue(files().stream().anyMatch(name -> name.endsWith("/part-old")));
  }

  @Test
  void aFileOfOursThatSomebodyHasWrittenAnewIsTheirs() throws IOException, Refusal {
    Sink sink = written(true, "a");
    sink.claim();
    sink.install();
    Files.writeString(root.resolve("out/part-a"), "mended");
    assertTrue(sink.undo().orElseThrow().contains("part-a"));
    sink.release();
    assertEquals("mended", Files.readString(root.resolve("out/part-a")));
  }

  @Test
  void aFolderInMidPublicationIsNotRead() throws IOException, Refusal {
    Sink sink = written(true, "a");
    sink.claim();
    sink.install();
    SourceFiles reader = new SourceFiles(conf, path -> true);
    reader.add(sink.folder);
    assertTrue(assertThrows(UnreadableSource.class, reader::requireReadable).getMessage().contains("being replaced"));
    sink.release();
  }

  @Test
  void aSwapThatBrokeOffInTheFirstFormatIsPutBack() throws IOException, Refusal {
    Sink lost = written(false, "a");
    Files.move(root.resolve("out"), java.nio.file.Path.of(lost.old(lost.work).toUri().getPath()));
    Sink next = written(false, "b");
    assertEquals("old", Files.readString(root.resolve("out/part-old")));
    publish(next);
    assertEquals(List.of("out/_SUCCESS", "out/part-b"), files());
  }

  /** That format has no `_ours`, and deletes _SUCCESS where the present one sets it aside. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aPublicationInPlaceInTheFirstFormatIsUndoneOrCompleted(boolean wasInstalled) throws IOException, Refusal {
    Sink lost = written(true, "a");
    java.nio.file.Path work = java.nio.file.Path.of(lost.work.toUri().getPath());
    FileTime claimed = Files.getLastModifiedTime(Files.createFile(work.resolve("_publishing")));
    Files.delete(root.resolve("out/_SUCCESS"));
    Files.move(work.resolve("_new/out/part-a"), root.resolve("out/part-a"));
    if (wasInstalled) {
      Files.createFile(work.resolve("_installed"));
    }
    Files.setLastModifiedTime(Files.createFile(root.resolve("out/theirs")),
        FileTime.fromMillis(claimed.toMillis() + 2000));
    written(true, "b").release();
    assertEquals(List.of("out/_SUCCESS", wasInstalled ? "out/part-a" : "out/part-old", "out/theirs"), published());
  }

  private List<String> published() throws IOException {
    return files().stream().filter(name -> !name.contains(".tez-")).toList();
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void ofManyWritersAtOnceExactlyOneIsInTheSink(boolean inPlace) throws Exception {
    List<Callable<String>> writers = new ArrayList<>();
    for (String run : List.of("a", "b", "c", "d")) {
      Sink sink = written(inPlace, run);
      writers.add(() -> {
        try {
          sink.claim();
          sink.install();
          sink.commit();
          sink.finish();
          return "out/part-" + run;
        } catch (IOException | Refusal e) {
          sink.undo();
          return null;
        } finally {
          sink.release();
        }
      });
    }
    ExecutorService threads = Executors.newCachedThreadPool();
    List<String> expected = new ArrayList<>(List.of("out/_SUCCESS"));
    for (Future<String> outcome : threads.invokeAll(writers)) {
      Optional.ofNullable(outcome.get()).ifPresent(expected::add);
    }
    threads.shutdown();
    assertEquals(2, expected.size());
    assertEquals(expected, files());
  }
}
