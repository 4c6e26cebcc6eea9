package io.tezoperator.seam;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.launch.JvmShape;
import io.tezoperator.launch.TaskLaunch;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.Container;
import org.junit.jupiter.api.Test;

class AllocatorTest {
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
    test.run(1024, new TaskLaunch("java -Dother", List.of(), null));
    assertEquals(List.of("a STOP", "a START", "a ASSIGN"), test.commands);
  }

  @Test
  void aStandbysJvmServesOnlyATaskOfItsShapeAndSize() throws InterruptedException {
    StandbyJvm running = new StandbyJvm(1024, new TaskLaunch("ahead", List.of(), JvmShape.of("-Xmx819m", Map.of())));
    TaskLaunch fitting = new TaskLaunch("java", List.of(), JvmShape.of("-Xmx819m -server", Map.of()));
    test.attach("a", running);
    test.run(1024, fitting);
    assertEquals(List.of("a ASSIGN"), test.commands);

    TaskLaunch other = new TaskLaunch("java", List.of(), JvmShape.of("-Xmx500m", Map.of()));
    for (Map.Entry<TaskLaunch, Integer> task : Map.of(other, 1024, TestPool.LAUNCH, 1024, fitting, 512).entrySet()) {
      TestPool pool = new TestPool();
      pool.attach("a", running);
      pool.run(task.getValue(), task.getKey());
      assertEquals(List.of("a STOP", "a START", "a ASSIGN"), pool.commands);
    }
  }

  @Test
  void aStandbysJvmKeepsNoWorkerFromRetiring() {
    StandbyJvm running = new StandbyJvm(1024, TestPool.LAUNCH);
    test.attach("a", running);
    test.attach("b");
    test.pool.workers.get(1).lastUsedMillis = Long.MAX_VALUE;
    synchronized (test.pool) {
      test.pool.retireIdle(System.currentTimeMillis() + 60_000);
    }
    assertEquals(List.of("a dismissed"), test.commands);
  }
}
