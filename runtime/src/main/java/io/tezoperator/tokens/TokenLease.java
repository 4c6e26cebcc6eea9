package io.tezoperator.tokens;

import io.tezoperator.proto.KerberosConfig;
import io.tezoperator.proto.TokenReply;
import io.tezoperator.proto.TokenRequest;
import java.io.EOFException;
import java.io.IOException;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Consumer;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The tokens of one session, DAG or driver. The keeper renews them until this is closed or the process dies, and then
 * cancels them if it was asked to. Without Kerberos, a lease does nothing.
 */
public final class TokenLease implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(TokenLease.class);
  private static final Map<UserGroupInformation, TokenLease> BY_USER = new ConcurrentHashMap<>();
  private static final long POLL_SECONDS = 2;
  /** The keeper's JVM starts at the same time as this one. */
  private static final long CONNECT_MILLIS = 60_000;
  private static final double AGE_TO_REPLACE = 0.5;
  private static final double AGE_TO_GIVE_UP = 0.9;

  private final KerberosConfig config;
  private final boolean cancels;
  private final Consumer<String> trouble;
  private final List<UserGroupInformation> users = new ArrayList<>();
  private final Credentials held = new Credentials();
  /** When to get new tokens, by the URI of their file system. */
  private final Map<String, Long> replacements = new HashMap<>();
  private final ScheduledExecutorService timer = Executors.newSingleThreadScheduledExecutor();
  private volatile long nearMaxAgeMillis = Long.MAX_VALUE;
  private SocketChannel keeper;

  /** The tokens go to this user. A renewal that fails is told to `trouble`. */
  public TokenLease(KerberosConfig config, UserGroupInformation user, boolean cancels, Consumer<String> trouble) {
    this.config = config;
    this.cancels = cancels;
    this.trouble = trouble;
    users.add(user);
    if (isOn()) {
      BY_USER.put(user, this);
      timer.scheduleWithFixedDelay(this::poll, POLL_SECONDS, POLL_SECONDS, TimeUnit.SECONDS);
    }
  }

  static TokenLease ofCurrentUser() throws IOException {
    return BY_USER.isEmpty() ? null : BY_USER.get(UserGroupInformation.getCurrentUser());
  }

  public boolean isOn() {
    return !config.getSocket().isEmpty();
  }

  /** Fails with the cause if the keeper cannot log in. */
  public synchronized void check() throws IOException {
    if (isOn()) {
      call(TokenRequest.newBuilder().setCheck(true));
    }
  }

  /** Gives the user tokens that a stock client has brought, and has them renewed. */
  public synchronized void hold(Credentials brought) throws IOException {
    keep(brought);
    if (isOn()) {
      call(TokenRequest.newBuilder().setHeld(Tokens.encode(brought)));
      nearMaxAgeMillis = earliest(brought, AGE_TO_GIVE_UP);
    }
  }

  /** Whether tokens that only their client could replace will soon be of no use. */
  public boolean isNearMaxAge() {
    return System.currentTimeMillis() > nearMaxAgeMillis;
  }

  synchronized void cover(String fileSystem) throws IOException {
    if (config.getIssues() && System.currentTimeMillis() >= replacements.getOrDefault(fileSystem, 0L)) {
      Credentials issued = call(TokenRequest.newBuilder().addFileSystems(fileSystem));
      keep(issued);
      replacements.put(fileSystem, earliest(issued, AGE_TO_REPLACE));
    }
  }

  public synchronized void coverServices() throws IOException {
    if (config.getServicesCount() > 0) {
      keep(call(TokenRequest.newBuilder().setServices(true)));
    }
  }

  /** From now on, that user gets these tokens too. */
  public synchronized void share(UserGroupInformation user) {
    users.add(user);
    user.addCredentials(held);
  }

  public synchronized Credentials tokens() {
    return new Credentials(held);
  }

  private void keep(Credentials tokens) {
    held.addAll(tokens);
    users.forEach(user -> user.addCredentials(tokens));
  }

  private static long earliest(Credentials tokens, double age) {
    return tokens.getAllTokens().stream().mapToLong(token -> Tokens.timeAtAge(token, age)).min().orElse(Long.MAX_VALUE);
  }

  /** Asking also finds a keeper that has been restarted, and gives that the tokens again. */
  private synchronized void poll() {
    if (timer.isShutdown()) {
      return;
    }
    try {
      call(TokenRequest.newBuilder());
      for (String fileSystem : List.copyOf(replacements.keySet())) {
        cover(fileSystem);
      }
    } catch (IOException e) {
      LOG.warn(e.getMessage());
      trouble.accept(e.getMessage());
    }
  }

  private Credentials call(TokenRequest.Builder request) throws IOException {
    TokenReply reply = exchange(request.setCancel(cancels));
    if (!reply.getTrouble().isEmpty()) {
      trouble.accept(reply.getTrouble());
    }
    if (!reply.getError().isEmpty()) {
      throw new KerberosFailure(reply.getError());
    }
    return Tokens.decode(reply.getIssued());
  }

  private TokenReply exchange(TokenRequest.Builder request) throws IOException {
    long giveUp = System.currentTimeMillis() + CONNECT_MILLIS;
    while (true) {
      try {
        if (keeper == null) {
          keeper = SocketChannel.open(UnixDomainSocketAddress.of(config.getSocket()));
          request.setHeld(Tokens.encode(held));
        }
        request.build().writeDelimitedTo(Channels.newOutputStream(keeper));
        TokenReply reply = TokenReply.parseDelimitedFrom(Channels.newInputStream(keeper));
        if (reply == null) {
          throw new EOFException();
        }
        return reply;
      } catch (IOException e) {
        disconnect();
        if (System.currentTimeMillis() > giveUp || Thread.currentThread().isInterrupted()) {
          throw new KerberosFailure("the container tez-kerberos does not answer: " + e);
        }
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(50));
      }
    }
  }

  private void disconnect() {
    IOUtils.cleanupWithLogger(LOG, keeper);
    keeper = null;
  }

  @Override
  public synchronized void close() {
    BY_USER.remove(users.get(0));
    timer.shutdown();
    disconnect();
  }
}
