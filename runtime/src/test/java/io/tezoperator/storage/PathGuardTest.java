package io.tezoperator.storage;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.PrepareStep;
import io.tezoperator.sources.SourceFiles;
import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class PathGuardTest {
  private final Configuration conf = new Configuration();
  private java.nio.file.Path root;
  private PathGuard guard;

  @BeforeEach
  void layOut(@TempDir java.nio.file.Path folder) throws IOException, Refusal {
    root = folder.toRealPath();
    for (String file : List.of("data/etl/in/day=1/a", "data/etl/out/old", "data/etl/o[u]t/x", "data/raw/b", "pod/c")) {
      Files.createDirectories(root.resolve(file).getParent());
      Files.writeString(root.resolve(file), "x");
    }
    Files.createSymbolicLink(root.resolve("data/etl/in/day=1/b"), root.resolve("data/raw/b"));
    Files.createDirectories(root.resolve("data/hop"));
    Files.createSymbolicLink(root.resolve("data/hop/on"), root.resolve("data/raw"));
    Files.createSymbolicLink(root.resolve("data/etl/in/day=1/c"), root.resolve("data/hop/on/b"));
    Files.createSymbolicLink(root.resolve("data/etl/up"), root.resolve("data"));
    Files.createSymbolicLink(root.resolve("data/etl/to-pod"), root.resolve("pod"));
    Files.createSymbolicLink(root.resolve("data/etl/to-out"), root.resolve("data/etl/out"));
    guard = new PathGuard(MasterConfig.newBuilder().setWorkingDirectory("file://" + root + "/data/etl")
        .putMounts(root + "/data", true).putMounts(root + "/data/etl/read-only", false).build());
    SourceFiles source = new SourceFiles(conf, path -> true);
    source.add(at("in"));
    for (Path read : source.roots()) {
      guard.input("source", read, conf);
    }
  }

  private Path at(String path) {
    return new Path("file://" + root + "/data/etl/" + path);
  }

  private Prepare deletes(String... paths) throws IOException {
    return new Prepare(
        Stream.of(paths).map(path -> PrepareStep.newBuilder().setDelete(at(path).toString()).build()).toList(), conf);
  }

  @Test
  void deleteRefusesWhatMustStayByAnyOfItsNames() {
    for (String path : List.of("up/etl", "up/etl/in", "in/day=1", "in/day=1/a", "../raw", "../hop", "..", "to-pod/c")) {
      assertEquals("UnsafePrepare", assertThrows(Refusal.class, () -> guard.check(deletes(path), conf), path).reason());
    }
  }

  @Test
  void deleteAgreesWithTheCheckThatNeedsNoFileSystem() throws IOException, Refusal {
    PathGuard plain =
        new PathGuard(MasterConfig.newBuilder().setLocal(true).setWorkingDirectory("file:///data/etl").build());
    plain.input("source", new Path("file:///data/etl/in/day=1"), conf);
    for (String line : Files.readAllLines(java.nio.file.Path.of("../tests/contracts/deletes.txt"))) {
      if (line.startsWith("#")) {
        continue;
      }
      Path path = new Path("file:///data/etl/", line.split(" ")[1]);
      Prepare prepare = new Prepare(List.of(PrepareStep.newBuilder().setDelete(path.toString()).build()), conf);
      if (line.startsWith("refused")) {
        assertThrows(Refusal.class, () -> plain.check(prepare, conf), line);
      } else {
        plain.check(prepare, conf);
      }
    }
  }

  @Test
  void deleteTakesANameLiterallyAndFollowsNoLink() throws IOException, Refusal {
    guard.check(deletes("o[u]t", "to-out"), conf);
    deletes("o[u]t", "to-out").run(List.of());
    assertTrue(Files.exists(root.resolve("data/etl/out/old")));
    assertTrue(Files.notExists(root.resolve("data/etl/o[u]t")));
  }

  @Test
  void aSinkMustBeSharedAndNotOverlapAnother() throws IOException, Refusal {
    guard.sink("first", at("new"), conf);
    for (String path : List.of("to-pod/x", "read-only/x", "../../pod/x", "new/inner", "up/etl/new")) {
      assertEquals("UnsafeSink", assertThrows(Refusal.class, () -> guard.sink("second", at(path), conf), path)
          .reason());
    }
  }

  @Test
  void anExistingOutputNeedsADeleteThatReallyRemovesIt() throws IOException, Refusal {
    guard.sink("sink", at("out"), conf);
    assertEquals("OutputExists", assertThrows(Refusal.class, () -> guard.check(deletes("to-out"), conf)).reason());
    guard.check(deletes("up/etl/out"), conf);
  }
}
