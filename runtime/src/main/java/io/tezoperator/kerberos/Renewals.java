package io.tezoperator.kerberos;

import io.tezoperator.tokens.KerberosFailure;
import io.tezoperator.tokens.Tokens;
import java.io.IOException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.security.token.SecretManager.InvalidToken;
import org.apache.hadoop.security.token.Token;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Renews each token at half of its remaining time, for as long as anyone holds it. */
final class Renewals {
  private static final Logger LOG = LoggerFactory.getLogger(Renewals.class);
  private static final long SHORTEST_PAUSE_MILLIS = 1_000;
  private static final long LONGEST_RETRY_MILLIS = 30_000;
  /** A service that hangs holds up one of these. */
  private static final int THREADS = 4;

  private final Login login;
  private final ScheduledThreadPoolExecutor timers = new ScheduledThreadPoolExecutor(THREADS);
  private final Map<Token<?>, Renewal> renewals = new HashMap<>();

  private static final class Renewal {
    final Token<?> token;
    final Issuer issuer;
    final Set<Object> holders = new HashSet<>();
    boolean cancels;
    Future<?> next;
    volatile long expiryMillis;
    volatile String trouble = "";

    Renewal(Token<?> token, Issuer issuer) {
      this.token = token;
      this.issuer = issuer;
    }
  }

  Renewals(Login login) {
    this.login = login;
    timers.setRemoveOnCancelPolicy(true);
  }

  synchronized void hold(Object holder, Token<?> token, Issuer issuer, boolean cancels) {
    Renewal renewal = renewals.computeIfAbsent(token, key -> new Renewal(token, issuer));
    renewal.holders.add(holder);
    renewal.cancels |= cancels;
    if (renewal.next == null) {
      // Only a renewal tells when a token expires.
      schedule(renewal, 0);
    }
  }

  synchronized String troubleOf(Object holder) {
    return renewals.values().stream().filter(renewal -> renewal.holders.contains(holder))
        .map(renewal -> renewal.trouble).filter(trouble -> !trouble.isEmpty()).findFirst().orElse("");
  }

  /** Returns once the tokens that nobody else holds are cancelled. */
  void release(Object holder) {
    for (Renewal renewal : leftBy(holder)) {
      try {
        if (renewal.cancels) {
          login.run(() -> {
            renewal.issuer.cancel(renewal.token);
            return null;
          });
          LOG.info("Cancelled {}", nameOf(renewal.token));
        }
      } catch (IOException e) {
        LOG.warn("Could not cancel {}: {}", nameOf(renewal.token), e.getMessage());
      }
    }
  }

  private synchronized List<Renewal> leftBy(Object holder) {
    renewals.values().forEach(renewal -> renewal.holders.remove(holder));
    List<Renewal> left = renewals.values().stream().filter(renewal -> renewal.holders.isEmpty()).toList();
    for (Renewal renewal : left) {
      renewal.next.cancel(false);
      renewals.remove(renewal.token);
    }
    return left;
  }

  private void renew(Renewal renewal) {
    long maxAgeMillis = Tokens.timeAtAge(renewal.token, 1);
    try {
      renewal.expiryMillis = login.run(() -> renewal.issuer.renew(renewal.token));
      renewal.trouble = "";
      if (renewal.expiryMillis < maxAgeMillis) {
        schedule(renewal, (renewal.expiryMillis - System.currentTimeMillis()) / 2);
      }
    } catch (IOException e) {
      renewal.trouble = e instanceof KerberosFailure ? e.getMessage()
          : "kerberos: cannot renew " + nameOf(renewal.token) + ": " + e.getMessage();
      LOG.warn(renewal.trouble);
      boolean isRefused = e instanceof InvalidToken || e instanceof AccessControlException;
      if (!isRefused && System.currentTimeMillis() < maxAgeMillis) {
        schedule(renewal, Math.min(LONGEST_RETRY_MILLIS, (renewal.expiryMillis - System.currentTimeMillis()) / 4));
      }
    }
  }

  private synchronized void schedule(Renewal renewal, long pauseMillis) {
    if (!renewal.holders.isEmpty()) {
      long millis = renewal.next == null ? 0 : Math.max(SHORTEST_PAUSE_MILLIS, pauseMillis);
      renewal.next = timers.schedule(() -> renew(renewal), millis, TimeUnit.MILLISECONDS);
    }
  }

  private static String nameOf(Token<?> token) {
    return "the " + token.getKind() + " for " + token.getService();
  }
}
