package io.tezoperator.seam;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.tezoperator.proto.Load;
import java.util.List;
import org.junit.jupiter.api.Test;

class PacingTest {
  private static final Load BUSY = load(0.1f, 0.9f, 0.9f);

  private static Load load(float spareCores, Float... jvmCores) {
    return Load.newBuilder().setSpareCores(spareCores).addAllJvmCores(List.of(jvmCores)).build();
  }

  /** How many of eight small tasks get a JVM on a worker with two cores, once it has reported these loads in turn. */
  private static int granted(Load... loads) throws InterruptedException {
    TestPool test = new TestPool();
    Worker worker = test.attach("a");
    int granted = test.heartbeat(TestPool.ask(1, 256, 8)).getAllocatedContainers().size();
    for (Load load : loads) {
      test.pool.measured(worker, load);
      granted += test.heartbeat().getAllocatedContainers().size();
    }
    return granted + test.heartbeat().getAllocatedContainers().size();
  }

  @Test
  void aWorkerGetsAsManyJvmsAsItsCoresCanFeed() throws InterruptedException {
    Load oneSpare = load(1f, 0.5f, 0.5f);
    Load mixed = load(1f, 1f, 0f);
    assertEquals(2, granted(BUSY, BUSY, BUSY, BUSY));
    assertEquals(6, granted(load(4.2f, 1.5f, 1.1f)));
    assertEquals(3, granted(oneSpare, oneSpare, oneSpare, oneSpare));
    assertEquals(2, granted(mixed, mixed, mixed, mixed));
  }

  @Test
  void aShortStallAddsNoJvm() throws InterruptedException {
    Load slowed = load(1f, 0.5f, 0.5f);
    assertEquals(2, granted(slowed, slowed, BUSY, slowed, slowed, BUSY, load(2f, 0f, 0f)));
  }

  @Test
  void tasksThatWaitGetAllSlotsEvenOnABusyNode() throws InterruptedException {
    Load waiting = load(0f, 0.02f, 0.1f);
    assertEquals(8, granted(waiting, waiting));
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
