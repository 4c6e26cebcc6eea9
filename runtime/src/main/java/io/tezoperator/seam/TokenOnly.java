package io.tezoperator.seam;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.net.SocketFactory;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.retry.RetryPolicy;
import org.apache.hadoop.ipc.AlignmentContext;
import org.apache.hadoop.ipc.ProtocolProxy;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.SecretManager;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.tez.common.TezTaskUmbilicalProtocol;

/**
 * RPC engines whose servers refuse callers without a token, where Tez's own would take anyone's word. They listen on
 * loopback, behind the master's TLS.
 */
@SuppressWarnings("deprecation") // Tez's two protocols use these engines.
public final class TokenOnly {
  public static final String LOOPBACK = "127.0.0.1";
  private static final String PROTECTION = "hadoop.rpc.protection";
  private static final List<RPC.Server> SERVERS = new CopyOnWriteArrayList<>();

  private TokenOnly() {}

  public static void stopServers() {
    SERVERS.forEach(RPC.Server::stop);
    SERVERS.clear();
  }

  private static RPC.Server keep(RPC.Server server) {
    SERVERS.add(server);
    return server;
  }

  public static Configuration requireToken(Configuration conf) {
    Configuration copy = new Configuration(conf);
    copy.set("hadoop.security.authentication", "token");
    // The caller chooses, whatever the site's HDFS asks for.
    copy.set(PROTECTION, "authentication,integrity,privacy");
    return copy;
  }

  /** For the client port. */
  public static final class Protobuf extends org.apache.hadoop.ipc.ProtobufRpcEngine {
    @Override
    public RPC.Server getServer(Class<?> protocol, Object instance, String address, int port, int handlers,
        int readers, int queue, boolean verbose, Configuration conf, SecretManager<? extends TokenIdentifier> secrets,
        String portRange, AlignmentContext alignment) throws IOException {
      return keep(super.getServer(protocol, instance, LOOPBACK, port, handlers, readers, queue, verbose,
          requireToken(conf), secrets, portRange, alignment));
    }
  }

  /** For the tasks' port. */
  public static final class Writable extends org.apache.hadoop.ipc.WritableRpcEngine {
    @Override
    public RPC.Server getServer(Class<?> protocol, Object instance, String address, int port, int handlers,
        int readers, int queue, boolean verbose, Configuration conf, SecretManager<? extends TokenIdentifier> secrets,
        String portRange, AlignmentContext alignment) throws IOException {
      return keep(super.getServer(protocol, new TaskPort.InMaster((TezTaskUmbilicalProtocol) instance, handlers),
          LOOPBACK, port, handlers, readers, queue, verbose, requireToken(conf), secrets, portRange, alignment));
    }

    @Override
    public <T> ProtocolProxy<T> getProxy(Class<T> protocol, long version, InetSocketAddress address,
        UserGroupInformation user, Configuration conf, SocketFactory sockets, int timeout, RetryPolicy retries,
        AtomicBoolean fallback, AlignmentContext alignment) throws IOException {
      // The agent encrypts these calls, better and faster than Hadoop would.
      Configuration plain = new Configuration(conf);
      plain.set(PROTECTION, "authentication");
      Object tez =
          super.getProxy(protocol, version, address, user, plain, sockets, timeout, retries, fallback, alignment)
              .getProxy();
      return new ProtocolProxy<>(protocol, protocol.cast(new TaskPort.InTask((TezTaskUmbilicalProtocol) tez)), false);
    }
  }
}
