package io.tezoperator.master;

import io.tezoperator.proto.MasterState;
import io.tezoperator.proto.Outcome;
import io.tezoperator.proto.Run;
import io.tezoperator.proto.Snapshot;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.LongSupplier;

/**
 * Which runs this master has accepted and how they ended. One lock decides between a submit and a stop, and a key
 * is accepted at most once. A master that ends in order has had every result acknowledged, which tells the operator
 * that a run it has no result for never began.
 */
final class Ledger {
  enum Admission { ACCEPTED, SEEN, BUSY }

  /** Only a call that was delayed past its own acknowledgement needs these, so a bounded number is enough. */
  private static final int REMEMBERED_KEYS = 10_000;

  /** A client polls every half second, and then needs a moment to submit. */
  private static final long CLIENTS_TURN_MILLIS = 3_000;

  /** However short the idle timeout, the DAG that woke this master must get in. */
  private static final long FIRST_CHANCE_MILLIS = 10_000;

  private final LongSupplier clock;
  private final Runnable onChange;
  private final Map<String, Run> results = new LinkedHashMap<>();
  private final Set<String> seen = new LinkedHashSet<>();
  private boolean started;
  private Run current;
  private Outcome killedAs;
  private boolean mayHaveRun;
  private boolean cannotSucceed;
  private String stopReason;
  private long idleSince;
  private boolean clientIsNext = true;
  private Long clientAskedAt;
  private Long deferredSince;

  Ledger(LongSupplier clock, Runnable onChange) {
    this.clock = clock;
    this.onChange = onChange;
  }

  synchronized void ready() {
    started = true;
    idleSince = clock.getAsLong();
    changed();
  }

  /** A run that `resumes` has been with an earlier master. */
  synchronized Admission admit(Run run, boolean resumes) {
    if (seen.contains(run.getKey())) {
      return Admission.SEEN;
    }
    if (state() != MasterState.MASTER_STATE_READY || (!run.hasClient() && isClientsTurn())) {
      return Admission.BUSY;
    }
    remember(run.getKey());
    current = run;
    clientIsNext = !run.hasClient();
    deferredSince = null;
    killedAs = null;
    mayHaveRun = resumes;
    cannotSucceed = false;
    changed();
    return Admission.ACCEPTED;
  }

  /** A client that asks is taken to be waiting for its turn. */
  synchronized MasterState stateForClient() {
    clientAskedAt = clock.getAsLong();
    return state();
  }

  /** A client can only poll, and would never get in between two of the operator's DAGs. */
  private boolean isClientsTurn() {
    long now = clock.getAsLong();
    if (!clientIsNext || clientAskedAt == null || now - clientAskedAt > CLIENTS_TURN_MILLIS) {
      return false;
    }
    deferredSince = deferredSince == null ? now : deferredSince;
    return now - deferredSince < CLIENTS_TURN_MILLIS;
  }

  /** Gives a key that was never submitted its result, so that it can never start. */
  synchronized void forestall(String key, Outcome as) {
    if (!seen.contains(key)) {
      remember(key);
      results.put(key, Run.newBuilder().setKey(key).setOutcome(as).build());
      changed();
    }
  }

  /** Returns whether this call is the one that ends the current run. */
  synchronized boolean kill(String key, Outcome as) {
    forestall(key, as);
    if (!isCurrent(key) || killedAs != null) {
      return false;
    }
    killedAs = as;
    if (!mayHaveRun) {
      ruleOutSuccess();
    }
    return true;
  }

  /** Returns whether the current run may go to Tez, which it may not if it was killed before anything of it ran. */
  synchronized boolean begin() {
    mayHaveRun |= killedAs == null;
    return mayHaveRun;
  }

  /** Tells the operator that it may write the run as killed even if it never hears from this master again. */
  synchronized void ruleOutSuccess() {
    if (!cannotSucceed) {
      cannotSucceed = true;
      changed();
    }
  }

  synchronized Optional<String> currentKey() {
    return Optional.ofNullable(current).map(Run::getKey);
  }

  /** Null unless the current run was told to end. */
  synchronized Outcome killedAs() {
    return killedAs;
  }

  synchronized boolean isCurrent(String key) {
    return current != null && current.getKey().equals(key);
  }

  synchronized void progress(Run run) {
    if (isCurrent(run.getKey()) && !run.equals(current)) {
      current = run;
      changed();
    }
  }

  /** With a reason, the master stops in the same step, so that no DAG gets in between. */
  synchronized void finish(Run result, String thenStop) {
    if (isCurrent(result.getKey())) {
      results.put(result.getKey(), result);
      current = null;
      idleSince = clock.getAsLong();
      stopReason = stopReason == null ? thenStop : stopReason;
      changed();
    }
  }

  synchronized void acknowledge(String key) {
    if (results.remove(key) != null) {
      changed();
    }
  }

  /** Takes no further DAG. One under way is still seen to its end. */
  synchronized void stop(String reason) {
    if (stopReason == null) {
      stopReason = reason;
      changed();
    }
  }

  synchronized void stopIfIdle(String reason) {
    if (current == null) {
      stop(reason);
    }
  }

  /** Waits until the master is to stop, for whatever reason, and no run is under way. */
  synchronized String awaitStop(Long idleTimeoutMillis) throws InterruptedException {
    while (stopReason == null || current != null) {
      if (idleTimeoutMillis == null || current != null) {
        wait();
        continue;
      }
      long limit = seen.isEmpty() ? Math.max(idleTimeoutMillis, FIRST_CHANCE_MILLIS) : idleTimeoutMillis;
      long left = idleSince + limit - clock.getAsLong();
      if (left > 0) {
        wait(left);
      } else {
        stop("IdleTimeout");
      }
    }
    return stopReason;
  }

  /** Returns whether no run is left, neither ended nor under way. */
  synchronized boolean awaitAcknowledged(long timeoutMillis) throws InterruptedException {
    long start = clock.getAsLong();
    while ((!results.isEmpty() || current != null) && clock.getAsLong() - start < timeoutMillis) {
      wait(Math.max(1, timeoutMillis - (clock.getAsLong() - start)));
    }
    return results.isEmpty() && current == null;
  }

  synchronized void describe(Snapshot.Builder snapshot) {
    snapshot.setState(state()).addAllRuns(results.values());
    if (current != null) {
      snapshot.addRuns(current.toBuilder().setCannotSucceed(cannotSucceed));
    } else if (started) {
      snapshot.setIdleSinceMillis(idleSince);
    }
  }

  private MasterState state() {
    if (current != null) {
      return MasterState.MASTER_STATE_RUNNING;
    }
    if (stopReason != null) {
      return MasterState.MASTER_STATE_SHUTDOWN;
    }
    return started ? MasterState.MASTER_STATE_READY : MasterState.MASTER_STATE_INITIALIZING;
  }

  private void remember(String key) {
    seen.add(key);
    if (seen.size() > REMEMBERED_KEYS) {
      seen.remove(seen.iterator().next());
    }
  }

  private void changed() {
    onChange.run();
    notifyAll();
  }
}
