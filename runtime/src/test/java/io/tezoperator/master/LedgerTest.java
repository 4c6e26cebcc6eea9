package io.tezoperator.master;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.master.Ledger.Admission;
import io.tezoperator.proto.ClientDag;
import io.tezoperator.proto.MasterState;
import io.tezoperator.proto.Outcome;
import io.tezoperator.proto.Run;
import io.tezoperator.proto.Snapshot;
import java.util.List;
import java.util.concurrent.CyclicBarrier;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

class LedgerTest {
  private final AtomicLong clock = new AtomicLong();
  private final Ledger ledger = new Ledger(clock::get, () -> {});

  @BeforeEach
  void start() {
    ledger.ready();
  }

  private static Run run(String key, Outcome outcome) {
    return Run.newBuilder().setKey(key).setOutcome(outcome).build();
  }

  private Snapshot snapshot() {
    Snapshot.Builder snapshot = Snapshot.newBuilder();
    ledger.describe(snapshot);
    return snapshot.build();
  }

  @Test
  void aKeyRunsOnceEvenAfterItsResultIsAcknowledged() {
    assertEquals(Admission.ACCEPTED, ledger.admit(run("a", Outcome.OUTCOME_NONE), false));
    assertEquals(Admission.SEEN, ledger.admit(run("a", Outcome.OUTCOME_NONE), false));
    assertEquals(Admission.BUSY, ledger.admit(run("b", Outcome.OUTCOME_NONE), false));
    ledger.finish(run("a", Outcome.OUTCOME_SUCCEEDED), null);
    assertEquals(List.of(run("a", Outcome.OUTCOME_SUCCEEDED)), snapshot().getRunsList());
    ledger.acknowledge("a");
    assertEquals(Admission.SEEN, ledger.admit(run("a", Outcome.OUTCOME_NONE), false));
    assertEquals(Admission.ACCEPTED, ledger.admit(run("b", Outcome.OUTCOME_NONE), false));
  }

  @Test
  void aKillThatOvertakesItsSubmitStillHolds() {
    assertFalse(ledger.kill("a", Outcome.OUTCOME_KILLED));
    assertEquals(Admission.SEEN, ledger.admit(run("a", Outcome.OUTCOME_NONE), false));
    assertEquals(List.of(run("a", Outcome.OUTCOME_KILLED)), snapshot().getRunsList());
  }

  @Test
  void aWithdrawalLeavesARunThatHasBegun() {
    ledger.admit(run("a", Outcome.OUTCOME_NONE), false);
    ledger.forestall("a", Outcome.OUTCOME_WITHDRAWN);
    assertEquals(List.of(run("a", Outcome.OUTCOME_NONE)), snapshot().getRunsList());
  }

  @Test
  void aWaitingClientGetsItsTurnButCannotKeepIt() {
    Run ofClient = run("client", Outcome.OUTCOME_NONE).toBuilder().setClient(ClientDag.getDefaultInstance()).build();
    ledger.stateForClient();
    assertEquals(Admission.BUSY, ledger.admit(run("a", Outcome.OUTCOME_NONE), false));
    assertEquals(Admission.ACCEPTED, ledger.admit(ofClient, false));
    ledger.finish(ofClient, null);
    assertEquals(Admission.ACCEPTED, ledger.admit(run("a", Outcome.OUTCOME_NONE), false));
    ledger.finish(run("a", Outcome.OUTCOME_SUCCEEDED), null);

    assertEquals(Admission.BUSY, ledger.admit(run("b", Outcome.OUTCOME_NONE), false));
    clock.set(3_000);
    ledger.stateForClient();
    assertEquals(Admission.ACCEPTED, ledger.admit(run("b", Outcome.OUTCOME_NONE), false));
  }

  @Test
  void aStoppedMasterTakesNoRunAndWaitsForItsLastResultToBeAcknowledged() throws InterruptedException {
    ledger.admit(run("a", Outcome.OUTCOME_NONE), false);
    ledger.stopIfIdle("Suspended");
    ledger.finish(run("a", Outcome.OUTCOME_FAILED), null);
    assertEquals(MasterState.MASTER_STATE_READY, snapshot().getState());
    clock.set(5_000);
    assertEquals("IdleTimeout", ledger.awaitStop(5_000L));
    assertEquals(Admission.BUSY, ledger.admit(run("b", Outcome.OUTCOME_NONE), false));
    assertFalse(ledger.awaitAcknowledged(0));
    ledger.acknowledge("a");
    assertTrue(ledger.awaitAcknowledged(0));
  }

  @Test
  void aSubmitAndAStopNeverBothWin() throws Exception {
    ExecutorService threads = Executors.newFixedThreadPool(2);
    for (int round = 0; round < 2000; round++) {
      Ledger raced = new Ledger(clock::get, () -> {});
      raced.ready();
      CyclicBarrier start = new CyclicBarrier(2);
      Future<?> stop = threads.submit(() -> {
        start.await();
        raced.stopIfIdle("Suspended");
        return null;
      });
      Future<Admission> submit = threads.submit(() -> {
        start.await();
        return raced.admit(run("a", Outcome.OUTCOME_NONE), false);
      });
      stop.get();
      boolean accepted = submit.get() == Admission.ACCEPTED;
      if (accepted) {
        raced.finish(run("a", Outcome.OUTCOME_SUCCEEDED), null);
      }
      Snapshot.Builder after = Snapshot.newBuilder();
      raced.describe(after);
      assertEquals(accepted ? MasterState.MASTER_STATE_READY : MasterState.MASTER_STATE_SHUTDOWN, after.getState());
    }
    threads.shutdown();
  }
}
