package io.tezoperator.seam;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.tezoperator.proto.Load;
import java.util.List;
import org.junit.jupiter.api.Test;

class PacingTest {
  /** How many of eight small tasks get a JVM on a worker with two cores, once it has reported this load. */
  private static int granted(float spareCores, Float... jvmCores) throws InterruptedException {
    TestPool test = new TestPool();
    Worker worker = test.attach("a");
    int first = test.heartbeat(TestPool.ask(1, 256, 8)).getAllocatedContainers().size();
    test.pool.measured(worker, Load.newBuilder().setSpareCores(spareCores).addAllJvmCores(List.of(jvmCores)).build());
    test.heartbeat();
    return first + test.heartbeat().getAllocatedContainers().size();
  }

  @Test
  void aWorkerGetsAsManyJvmsAsItsCoresCanFeed() throws InterruptedException {
    assertEquals(2, granted(0.1f, 0.9f, 0.9f));
    assertEquals(5, granted(3.2f, 1.5f, 1.1f));
    assertEquals(2, granted(1f, 1f, 0f));
  }

  @Test
  void tasksThatWaitGetAllSlotsEvenOnABusyNode() throws InterruptedException {
    assertEquals(8, granted(0f, 0.02f, 0.1f));
  }

  @Test
  void tasksThatSpinUntilOthersRunAreNotHeldForEver() throws InterruptedException {
    TestPool test = new TestPool();
    Worker worker = test.attach("a");
    test.heartbeat(TestPool.ask(1, 256, 2));
    Pacing pacing = new Pacing(2);
    pacing.update(List.of(worker), true, false, 1);
    pacing.update(List.of(worker), true, false, 30_000);
    boolean before = pacing.allows(worker);
    pacing.update(List.of(worker), true, false, 30_001);
    assertEquals(List.of(false, true), List.of(before, pacing.allows(worker)));
  }
}
