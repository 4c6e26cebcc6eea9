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
    return inPlace ? new InPlaceSink("sink", at, run, true, null) : new RenamedSink("sink", at, at.path(), run, true);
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
    sink.finish();
    sink.release();
  }

  private List<String> files() throws IOException {
    try (Stream<java.nio.file.Path> all = Files.walk(root)) {
      return all.filter(Files::isRegularFile).map(file -> root.relativize(file).toString())
          .filter(name -> !name.endsWith(".crc")).sorted().toList();
    }
  }

  /** Its lock, if it has one, has run out. */
  private void lose(Sink sink) throws IOException {
    java.nio.file.Path lock = java.nio.file.Path.of(sink.work.toUri().getPath(), "_lock");
    if (Files.exists(lock)) {
      Files.setLastModifiedTime(lock, FileTime.fromMillis(1000));
    }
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
  void aWriterThatPublishesBetweenAnothersClaimAndSwapStays() throws IOException, Refusal {
    Sink first = written(false, "a");
    Sink second = written(false, "b");
    second.claim();
    first.claim();
    first.install();
    assertEquals("SinkChanged", assertThrows(Refusal.class, second::install).reason());
    second.undo();
    first.finish();
    first.release();
    second.release();
    assertEquals(List.of("out/_SUCCESS", "out/part-a"), files());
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
  void aLaterMasterCompletesWhatALostOneHadInstalled(boolean inPlace) throws IOException, Refusal {
    Sink lost = written(inPlace, "a");
    lost.claim();
    lost.install();
    publish(sink(inPlace, "a"));
    assertEquals(List.of("out/_SUCCESS", "out/part-a"), files());
  }

  @Test
  void theNextWriterPutsBackWhatALostSwapHadMovedAway() throws IOException, Refusal {
    Sink lost = written(false, "a");
    Files.move(root.resolve("out"), java.nio.file.Path.of(lost.work.toUri().getPath(), "_old", "out"));
    Sink next = written(false, "b");
    assertEquals("old", Files.readString(root.resolve("out/part-old")));
    publish(next);
    assertEquals(List.of("out/_SUCCESS", "out/part-b"), files());
  }

  @Test
  void aFolderInMidPublicationIsNotReadAndTheNextWriterMakesItWhole() throws IOException, Refusal {
    Sink lost = written(true, "a");
    lost.claim();
    lost.install();
    lost.delete(new Path(lost.work, "_installed"));
    lose(lost);
    SourceFiles reader = new SourceFiles(conf, path -> true);
    reader.add(lost.folder);
    assertTrue(assertThrows(UnreadableSource.class, reader::requireReadable).getMessage().contains("being replaced"));

    written(true, "b").release();
    assertEquals(List.of("out/_SUCCESS", "out/part-old"), files());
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
