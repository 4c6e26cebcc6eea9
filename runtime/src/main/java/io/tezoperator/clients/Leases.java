package io.tezoperator.clients;

import java.util.HashMap;
import java.util.Map;
import java.util.function.LongSupplier;

/** Which clients are alive. Only one that started the session or attached to it counts, not whoever asks about it. */
public final class Leases {
  private record Lease(long timeoutMillis, long renewed) {}

  private final LongSupplier clock;
  private final Map<String, Lease> leases = new HashMap<>();

  public Leases(LongSupplier clock) {
    this.clock = clock;
  }

  /** With a timeout of 0 the client is never taken for dead. */
  public synchronized void grant(String client, long timeoutMillis) {
    leases.put(client, new Lease(timeoutMillis, clock.getAsLong()));
  }

  public synchronized void renew(String client) {
    leases.computeIfPresent(client, (unused, lease) -> new Lease(lease.timeoutMillis(), clock.getAsLong()));
  }

  public synchronized boolean isAlive(String client) {
    expire();
    return leases.containsKey(client);
  }

  public synchronized boolean isAnyAlive() {
    expire();
    return !leases.isEmpty();
  }

  private void expire() {
    long now = clock.getAsLong();
    leases.values().removeIf(lease -> lease.timeoutMillis() > 0 && now - lease.renewed() > lease.timeoutMillis());
  }
}
