package io.tezoperator.sinks;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.common.collect.Maps;
import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Prepare;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** One attempt with a sink of each kind, which goes wrong at each of its changes to a store in turn. */
class PublicationTest {
  private static final FaultyStore.Fault NO_FAULT = () -> { };
  /** A folder that is replaced, an empty one that stays, one that is absent, and one on an object store. */
  private static final List<String> SINKS = List.of("replaced", "kept", "absent", "objects");
  private static final Map<String, String> OLD = Map.of("replaced/old", "old", "replaced/_SUCCESS", "old",
      "objects/old-1", "old", "objects/old-2", "old", "objects/same-name", "old", "objects/_SUCCESS", "old");
  private static final List<String> NEW_FILES = List.of("_SUCCESS", "day=1/rows", "same-name");

  @TempDir
  Path folder;
  private Path root;

  private void layOut() throws IOException {
    root = Files.createTempDirectory(folder, "sinks");
    Files.createDirectories(root.resolve("kept/lost+found"));
    for (Map.Entry<String, String> file : OLD.entrySet()) {
      write(root.resolve(file.getKey()), file.getValue());
    }
  }

  private static void write(Path file, String content) throws IOException {
    Files.createDirectories(file.getParent());
    Files.writeString(file, content);
  }

  private Location locate(String sink, FaultyStore.Fault fault) throws IOException {
    FileSystem fs = new FaultyStore(sink.equals("objects") ? "gs" : "hdfs", fault);
    Path place = root.resolve(sink);
    return new Location(fs, fs.makeQualified(new org.apache.hadoop.fs.Path(place.toString())), "", place, place);
  }

  /** What a master makes of the attempt. The folders that its tasks write to are added to the list. */
  private Publication publication(String run, FaultyStore.Fault fault, List<Path> staged) throws IOException {
    Publication publication = new Publication(MasterConfig.getDefaultInstance(), run);
    for (String sink : SINKS) {
      Location at = locate(sink, fault);
      Configuration settings = new Configuration(false);
      publication.addWriter(sink, "vertex", sink);
      publication.stage(sink, at, OLD.containsKey(sink + "/_SUCCESS"), RootInputLeafOutputProto.newBuilder(), settings,
          settings);
      staged.add(Path.of(URI.create(settings.get(FileOutputFormat.OUTDIR)).getPath()));
    }
    return publication;
  }

  /** An attempt whose tasks have all written. The fault comes into force only then. */
  private Publication written(FaultyStore.Fault fault) throws IOException, Refusal {
    AtomicBoolean isArmed = new AtomicBoolean();
    List<Path> staged = new ArrayList<>();
    Publication publication = publication("run", () -> (isArmed.get() ? fault : NO_FAULT).strike(), staged);
    publication.begin(new Prepare(List.of(), null));
    for (Path sink : staged) {
      for (String file : NEW_FILES) {
        write(sink.resolve(file), "new");
      }
    }
    isArmed.set(true);
    return publication;
  }

  private static void publish(Publication publication) throws Refusal {
    publication.install((vertex, output) -> 1);
    publication.finish();
    publication.release();
  }

  /** The content of each file that a reader could see. */
  private Map<String, String> published() throws IOException {
    Map<String, String> files = new TreeMap<>();
    try (Stream<Path> all = Files.walk(root)) {
      for (Path file : all.filter(it -> Files.isRegularFile(it) && !it.toString().contains("/.tez-")).toList()) {
        files.put(root.relativize(file).toString(), Files.readString(file));
      }
    }
    return files;
  }

  private static Map<String, String> allNew() {
    Map<String, String> files = new TreeMap<>();
    SINKS.forEach(sink -> NEW_FILES.forEach(file -> files.put(sink + "/" + file, "new")));
    return files;
  }

  private static Map<String, String> within(String sink, Map<String, String> files) {
    return Maps.filterKeys(files, name -> name.startsWith(sink + "/"));
  }

  private int changes() throws IOException, Refusal {
    layOut();
    AtomicInteger count = new AtomicInteger();
    publish(written(count::incrementAndGet));
    assertEquals(allNew(), published());
    return count.get();
  }

  /** The master ends at this change, and its locks run out. */
  private void crashAt(int change) throws IOException, Refusal {
    layOut();
    AtomicInteger count = new AtomicInteger();
    AtomicBoolean isOver = new AtomicBoolean();
    Publication lost = written(() -> {
      if (isOver.get()) {
        throw new IOException("the master has gone");
      }
      if (count.getAndIncrement() >= change) {
        throw new FaultyStore.Crash();
      }
    });
    assertThrows(FaultyStore.Crash.class, () -> {
      publish(lost);
      throw new FaultyStore.Crash();
    });
    // This only stops its timers.
    isOver.set(true);
    lost.release();
    try (Stream<Path> all = Files.walk(root)) {
      for (Path lock : all.filter(it -> it.endsWith("_lock")).toList()) {
        Files.setLastModifiedTime(lock, FileTime.fromMillis(1000));
      }
    }
    for (String sink : SINKS) {
      Map<String, String> files = within(sink, published());
      boolean isWhole = files.equals(within(sink, OLD)) || files.equals(within(sink, allNew()));
      assertTrue(isWhole || !files.containsKey(sink + "/_SUCCESS"), change + ": " + files);
    }
  }

  @Test
  void anErrorLeavesAllSinksOldOrIsOvercome() throws Exception {
    Set<Boolean> outcomes = new HashSet<>();
    for (int change = changes() - 1; change >= 0; change--) {
      layOut();
      AtomicInteger left = new AtomicInteger(change);
      Publication publication = written(() -> {
        if (left.getAndDecrement() == 0) {
          throw new IOException("the store is busy");
        }
      });
      try {
        publish(publication);
        assertEquals(allNew(), published(), "" + change);
        outcomes.add(true);
      } catch (Refusal e) {
        publication.release();
        assertEquals(OLD, published(), change + ": " + e.getMessage());
        assertTrue(e.getMessage().endsWith("busy. Nothing was published, and every sink has its old rows."),
            change + ": " + e.getMessage());
        assertFalse(Files.exists(root.resolve("kept/day=1")));
        outcomes.add(false);
      }
    }
    assertEquals(Set.of(false, true), outcomes);
  }

  @Test
  void afterACrashTheNextMasterLeavesAllSinksOldOrAllNew() throws Exception {
    Set<Publication.Remains> seen = new HashSet<>();
    for (int change = changes(); change >= 0; change--) {
      crashAt(change);
      Publication next = publication("run", NO_FAULT, new ArrayList<>());
      Publication.Remains remains = next.remains();
      if (remains == Publication.Remains.COMMITTED) {
        next.finish();
      } else if (remains == Publication.Remains.UNCOMMITTED) {
        assertTrue(next.takeBack().startsWith("Nothing was published"));
      }
      next.release();
      assertEquals(remains == Publication.Remains.UNCOMMITTED ? OLD : allNew(), published(), "" + change);
      seen.add(remains);
    }
    assertEquals(Set.of(Publication.Remains.values()), seen);
  }

  @Test
  void aMasterThatRecoversTheDagPublishesAllSinksOrNone() throws Exception {
    for (int change = changes() - 1; change >= 0; change--) {
      crashAt(change);
      Publication next = publication("run", NO_FAULT, new ArrayList<>());
      if (next.remains() == Publication.Remains.NOTHING) {
        // The recovery log has noted that it was published.
        continue;
      }
      try {
        publish(next);
        assertEquals(allNew(), published(), "" + change);
      } catch (Refusal e) {
        next.release();
        assertEquals(OLD, published(), change + ": " + e.getMessage());
      }
    }
  }

  @Test
  void withNoMasterToSettleItTheNextWriterMakesEachSinkWholeAndSparesOthersFiles() throws Exception {
    for (int change = changes() - 1; change >= 0; change--) {
      crashAt(change);
      write(root.resolve("objects/theirs"), "theirs");
      for (String sink : SINKS) {
        Location at = locate(sink, NO_FAULT);
        Sink next = List.of("kept", "objects").contains(sink) ? new InPlaceSink(sink, at, "next", true, null)
            : new RenamedSink(sink, at, "next", true);
        next.begin();
        next.release();
      }
      Map<String, String> files = published();
      assertEquals("theirs", files.remove("objects/theirs"));
      for (String sink : SINKS) {
        assertTrue(List.of(within(sink, OLD), within(sink, allNew())).contains(within(sink, files)),
            change + ": " + files);
      }
    }
  }

  @Test
  void aStoreThatStaysDownIsNamedAndKeepsTheOldRows() throws Exception {
    layOut();
    Publication publication = written(() -> {
      if (Files.exists(root.resolve("replaced/same-name"))) {
        throw new IOException("the store is down");
      }
    });
    String message = assertThrows(Refusal.class, () -> publish(publication)).getMessage();
    publication.release();
    String place = message.replaceAll(".*replaced could not be taken back.*? are in hdfs://test(\\S+)\\. .*", "$1");
    assertEquals("old", Files.readString(Path.of(place, "old")), message);
  }

  @Test
  void oldFilesThatCannotBeRemovedAreNotCalledAFailureToPublish() throws Exception {
    layOut();
    AtomicBoolean isDown = new AtomicBoolean();
    Publication publication = written(() -> {
      if (isDown.get()) {
        throw new IOException("access denied");
      }
    });
    publication.install((vertex, output) -> 1);
    isDown.set(true);
    Refusal refusal = assertThrows(Refusal.class, publication::finish);
    publication.release();
    assertEquals("PublishIncomplete", refusal.reason());
    assertTrue(refusal.getMessage().contains("objects may still have old files"), refusal.getMessage());
  }
}
