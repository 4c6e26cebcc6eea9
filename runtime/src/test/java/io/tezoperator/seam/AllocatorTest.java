package io.tezoperator.seam;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.launch.JvmShape;
import io.tezoperator.launch.TaskInput;
import io.tezoperator.launch.TaskLaunch;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.proto.TaskFile;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.yarn.api.records.Container;
import org.junit.jupiter.api.Test;

class AllocatorTest {
  private static final List<TaskFile> FILES = List.of(TestPool.SETTINGS);
  private static final JvmShape SHAPE = JvmShape.of("-Xmx819m", Map.of());
  private static final SpareJvm AHEAD = new SpareJvm(1024, new TaskLaunch("ahead", List.of(), SHAPE, ""));

  private final TestPool test = new TestPool();

  @Test
  void unmetAsksBecomeDemandUpToWhatTheMissingWorkersCouldHold() throws InterruptedException {
    assertEquals(List.of(), test.heartbeat(TestPool.ask(1, 1024, 100)).getAllocatedContainers());
    assertEquals(6, test.snapshot().getDemand(0).getCount());
    assertTrue(test.snapshot().hasStarvedSinceMillis());
    test.attach("a");
    assertEquals(2, test.heartbeat().getAllocatedContainers().size());
    assertEquals(4, test.snapshot().getDemand(0).getCount());
    test.heartbeat(TestPool.ask(1, 1024, 0));
    assertEquals(List.of(), test.snapshot().getDemandList());
  }

  @Test
  void smallTasksDoNotPassALargeOneThatIsMoreUrgent() throws InterruptedException {
    test.attach("a");
    test.run(1024, TestPool.LAUNCH);
    assertEquals(List.of(), test.heartbeat(TestPool.ask(2, 2048, 1), TestPool.ask(3, 512, 1)).getAllocatedContainers());
    test.attach("b");
    List<Container> granted = test.heartbeat().getAllocatedContainers();
    assertEquals(List.of("127.0.0.2", "127.0.0.1"), granted.stream().map(it -> it.getNodeId().getHost()).toList());
  }

  @Test
  void aPrewarmedJvmServesOnlyATaskWithTheSameLaunch() throws InterruptedException {
    test.attach("a");
    test.allocator.prewarm(2, 1024, TestPool.LAUNCH);
    test.heartbeat();
    test.run(1024, TestPool.LAUNCH);
    assertEquals(List.of("a START", "a START", "a ASSIGN"), test.commands);
    test.commands.clear();
    test.run(1024, new TaskLaunch("java -Dother", FILES, null, ""));
    assertEquals(List.of("a STOP", "a START", "a ASSIGN"), test.commands);
  }

  @Test
  void aStandbysJvmServesOnlyATaskOfItsShapeAndSize() throws InterruptedException {
    TaskLaunch fitting = new TaskLaunch("java", FILES, JvmShape.of("-Xmx819m -server", Map.of()), "");
    test.attach("a", AHEAD);
    test.run(1024, fitting);
    assertEquals(List.of("a PREPARE", "a ASSIGN"), test.commands);

    TaskLaunch other = new TaskLaunch("java", FILES, JvmShape.of("-Xmx500m", Map.of()), "");
    for (Map.Entry<TaskLaunch, Integer> task : Map.of(other, 1024, TestPool.LAUNCH, 1024, fitting, 512).entrySet()) {
      TestPool pool = new TestPool();
      pool.attach("a", AHEAD);
      pool.run(task.getValue(), task.getKey());
      assertEquals(List.of("a PREPARE", "a STOP", "a START", "a ASSIGN"), pool.commands);
    }
  }

  @Test
  void aGuessAsksForNoWorkerAndStartsOnTheFirstThatComes() throws InterruptedException {
    test.pool.guess(AHEAD);
    test.heartbeat();
    assertEquals(List.of(), test.snapshot().getDemandList());
    test.attach("a");
    test.heartbeat();
    test.pool.guess(AHEAD);
    test.heartbeat();
    test.run(1024, new TaskLaunch("java", FILES, SHAPE, ""));
    assertEquals(List.of("a START", "a PREPARE", "a ASSIGN"), test.commands);
  }

  @Test
  void aJvmThatHasLoadedFromJarsServesOnlyTasksWithJustThose() throws InterruptedException {
    assertTrue(isKeptFor("$PWD/*", "hive.jar"));
    assertTrue(isKeptFor("$PWD/*", "hive.jar", "script.py"));
    assertFalse(isKeptFor("$PWD/*", "hive.jar", "udf.jar"));
    assertFalse(isKeptFor("$PWD/*", "script.py"));
    assertFalse(isKeptFor("$PWD/lib/*:$PWD/*", "hive.jar"));
  }

  private static boolean isKeptFor(String classPath, String... files) throws InterruptedException {
    TestPool test = new TestPool();
    test.pool.prepareWith(
        new TaskInput(TaskAssignment.newBuilder().setClassPath("$PWD/*").build(), List.of(TestPool.file("hive.jar"))));
    test.attach("a", AHEAD);
    test.run(1024, new TaskLaunch("java", Stream.of(files).map(TestPool::file).toList(), SHAPE, classPath));
    return !test.commands.contains("a STOP");
  }

  @Test
  void aStandbysJvmKeepsNoWorkerFromRetiring() {
    test.attach("a", AHEAD);
    test.attach("b");
    test.pool.workers.get(1).lastUsedMillis = Long.MAX_VALUE;
    synchronized (test.pool) {
      test.pool.retireIdle(System.currentTimeMillis() + 60_000);
    }
    assertEquals(List.of("a PREPARE", "a dismissed"), test.commands);
  }
}
