package io.tezoperator.kerberos;

import com.google.common.util.concurrent.Uninterruptibles;
import io.tezoperator.proto.HiveService;
import io.tezoperator.proto.KerberosConfig;
import io.tezoperator.proto.TokenReply;
import io.tezoperator.proto.TokenRequest;
import io.tezoperator.tokens.KerberosFailure;
import io.tezoperator.tokens.Tokens;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.StandardProtocolFamily;
import java.net.URI;
import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.ServerSocketChannel;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.security.PrivilegedExceptionAction;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.token.Token;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Serves proto/tokens.proto. Each connection is one lease. */
final class Keeper {
  private static final Logger LOG = LoggerFactory.getLogger(Keeper.class);

  private final KerberosConfig config;
  private final Configuration conf;
  private final Login login;
  private final Renewals renewals;
  private final Map<SocketChannel, Thread> leases = new ConcurrentHashMap<>();

  Keeper(KerberosConfig config, Configuration conf, Login login) {
    this.config = config;
    this.conf = new Configuration(conf);
    this.login = login;
    this.renewals = new Renewals(login);
    // Hadoop would try an absent name node for a quarter of an hour, and its caller would show no cause meanwhile.
    this.conf.setInt("ipc.client.connect.max.retries.on.timeouts", 1);
    this.conf.setInt("dfs.client.failover.max.attempts", 5);
  }

  /** Returns once it listens. */
  void start() throws IOException {
    UnixDomainSocketAddress address = UnixDomainSocketAddress.of(config.getSocket());
    Files.deleteIfExists(address.getPath());
    ServerSocketChannel server = ServerSocketChannel.open(StandardProtocolFamily.UNIX).bind(address);
    new Thread(() -> accept(server), "Keeper").start();
  }

  /** Ends every lease, and returns once their tokens are cancelled. */
  void stop() {
    leases.forEach((caller, thread) -> {
      IOUtils.cleanupWithLogger(LOG, caller);
      Uninterruptibles.joinUninterruptibly(thread);
    });
  }

  private void accept(ServerSocketChannel server) {
    try {
      while (true) {
        SocketChannel caller = server.accept();
        leases.put(caller, new Thread(() -> serve(caller), "Lease"));
        leases.get(caller).start();
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private void serve(SocketChannel caller) {
    try (caller) {
      InputStream requests = Channels.newInputStream(caller);
      TokenRequest request = TokenRequest.parseDelimitedFrom(requests);
      while (request != null) {
        TokenReply.Builder reply = TokenReply.newBuilder();
        try {
          reply.setIssued(Tokens.encode(answer(caller, request)));
        } catch (IOException e) {
          LOG.warn("A request has failed", e);
          reply.setError(String.valueOf(e.getMessage()));
        }
        reply.setTrouble(renewals.troubleOf(caller)).build().writeDelimitedTo(Channels.newOutputStream(caller));
        request = TokenRequest.parseDelimitedFrom(requests);
      }
    } catch (IOException e) {
      LOG.debug("A lease has broken off", e);
    } finally {
      renewals.release(caller);
      leases.remove(caller);
    }
  }

  private Credentials answer(SocketChannel caller, TokenRequest request) throws IOException {
    hold(caller, Tokens.decode(request.getHeld()), request.getCancel());
    if (request.getCheck()) {
      login.user();
    }
    Credentials issued = new Credentials();
    if (!config.getIssues() && (request.getFileSystemsCount() > 0 || request.getServices())) {
      throw new KerberosFailure("kerberos: a stock client has only the tokens that it brings");
    }
    try {
      for (String uri : request.getFileSystemsList()) {
        issue(uri, () -> FileSystem.get(URI.create(uri), conf).addDelegationTokens(config.getPrincipal(), issued));
      }
      for (HiveService service : request.getServices() ? config.getServicesList() : List.<HiveService>of()) {
        issue(service.getHost() + ":" + service.getPort(), () -> new HiveIssuer(service).addToken(issued));
      }
    } finally {
      hold(caller, issued, request.getCancel());
    }
    return issued;
  }

  private void issue(String service, PrivilegedExceptionAction<?> action) throws KerberosFailure {
    try {
      login.run(action);
    } catch (KerberosFailure e) {
      throw e;
    } catch (IOException e) {
      throw new KerberosFailure("kerberos: " + service + " gives no token: " + e.getMessage());
    }
  }

  private void hold(SocketChannel caller, Credentials tokens, boolean cancels) throws IOException {
    for (Token<?> token : tokens.getAllTokens()) {
      if (token.isManaged()) {
        renewals.hold(caller, token, new Issuer.OfHadoop(conf), cancels);
      }
    }
    for (HiveService service : config.getServicesList()) {
      HiveIssuer issuer = new HiveIssuer(service);
      if (tokens.getToken(issuer.alias()) != null) {
        renewals.hold(caller, tokens.getToken(issuer.alias()), issuer, cancels);
      }
    }
  }
}
