package io.tezoperator.seam;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.proto.Exited;
import java.util.List;
import org.apache.hadoop.yarn.api.protocolrecords.AllocateResponse;
import org.apache.hadoop.yarn.api.records.Container;
import org.apache.hadoop.yarn.api.records.ContainerExitStatus;
import org.junit.jupiter.api.Test;

class WorkerPoolTest {
  private final TestPool test = new TestPool();

  @Test
  void aLostWorkerCostsItsTasksNoAttemptAndTakesItsShuffleDataAlong() throws InterruptedException {
    Worker worker = test.attach("a");
    test.pool.dagStarted();
    test.run(1024, TestPool.LAUNCH);
    test.pool.detach(worker);
    AllocateResponse response = test.heartbeat();
    assertEquals(ContainerExitStatus.PREEMPTED, response.getCompletedContainersStatuses().get(0).getExitStatus());
    assertEquals(worker.node, response.getUpdatedNodes().get(0).getNodeId());
    assertEquals(List.of("worker a was lost"), test.troubles);
  }

  @Test
  void onlyTheFourthBreakdownUnderOneTaskFailsTheDag() throws InterruptedException {
    for (int loss = 1; loss <= 4; loss++) {
      Worker worker = test.attach("a");
      test.run(1024, TestPool.LAUNCH);
      test.pool.detach(worker);
      assertEquals(loss == 4, test.losses.failed("a", "evicted").isPresent());
      assertTrue(test.losses.failed("a", "said again").isEmpty());
    }
  }

  @Test
  void aWorkerRetiresOnlyAboveTheMinimumAndWithoutShuffleData() throws InterruptedException {
    test.attach("a").holdsData = true;
    test.attach("b");
    test.attach("c");
    test.pool.retireIdle(System.currentTimeMillis());
    assertEquals(List.of(), test.commands);
    test.pool.retireIdle(Long.MAX_VALUE);
    test.pool.dagEnded(1);
    test.pool.retireIdle(Long.MAX_VALUE);
    assertEquals(List.of("b dismissed", "c dismissed", "a DAG_ENDED"), test.commands);
  }

  @Test
  void aWorkerThatIsGivenBackGoesOnlyOnceItsTaskHasEnded() throws InterruptedException {
    Worker busy = test.attach("a");
    Container container = test.run(1024, TestPool.LAUNCH);
    test.attach("b");
    test.commands.clear();
    test.allocator.limitWorkers(0);
    assertEquals(List.of("b dismissed"), test.commands);
    assertTrue(test.pool.drains(container.getId()));
    test.pool.exited(busy, Exited.newBuilder().setJvm(1).build());
    test.heartbeat();
    assertEquals(List.of("b dismissed", "a STOP", "a dismissed"), test.commands);
  }
}
