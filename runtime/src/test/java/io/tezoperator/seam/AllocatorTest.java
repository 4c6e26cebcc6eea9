package io.tezoperator.seam;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.launch.TaskLaunch;
import java.util.List;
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
    test.run(1024, new TaskLaunch("java -Dother", List.of()));
    assertEquals(List.of("a STOP", "a START", "a ASSIGN"), test.commands);
  }
}
