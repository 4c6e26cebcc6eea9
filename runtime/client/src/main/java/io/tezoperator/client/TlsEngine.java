package io.tezoperator.client;

import io.tezoperator.trust.NamedServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.security.GeneralSecurityException;
import java.security.cert.X509Certificate;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.net.SocketFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManager;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.retry.RetryPolicy;
import org.apache.hadoop.ipc.AlignmentContext;
import org.apache.hadoop.ipc.ProtocolProxy;
import org.apache.hadoop.ipc.RPC;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.tez.dag.api.client.rpc.DAGClientAMProtocolBlockingPB;

/** Makes Tez's client call its master over TLS. Any other address, such as that of Tez's local mode, is left alone. */
@SuppressWarnings("deprecation") // Tez's client protocol uses this engine.
public final class TlsEngine extends org.apache.hadoop.ipc.ProtobufRpcEngine {
  /** Hadoop keeps its connections by socket factory, so each master has one of its own. */
  private static final Map<InetSocketAddress, Master> MASTERS = new ConcurrentHashMap<>();
  private static boolean isInstalled;

  private static final class Master {
    final String name;
    final SocketFactory sockets;

    Master(String name, X509Certificate authority) throws GeneralSecurityException {
      SSLContext tls = SSLContext.getInstance("TLS");
      tls.init(null, new TrustManager[] {new NamedServer(authority, "CN=" + name)}, null);
      this.name = name;
      this.sockets = tls.getSocketFactory();
    }
  }

  /** Hadoop keeps the first engine that it is given for a protocol, so no site file needs to name this one. */
  static synchronized void install() throws IOException {
    if (!isInstalled) {
      Configuration conf = new Configuration(false);
      RPC.setProtocolEngine(conf, DAGClientAMProtocolBlockingPB.class, TlsEngine.class);
      // A proxy connects only when it is called.
      Object proxy = RPC.getProxy(DAGClientAMProtocolBlockingPB.class, 0,
          new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), conf);
      RPC.stopProxy(proxy);
      isInstalled = true;
    }
  }

  /** The name is the one in that master's certificate. */
  static void expect(InetSocketAddress address, String name, X509Certificate authority) throws IOException {
    try {
      Master known = MASTERS.get(address);
      if (known == null || !known.name.equals(name)) {
        MASTERS.put(address, new Master(name, authority));
      }
    } catch (GeneralSecurityException e) {
      throw new IOException(e);
    }
  }

  @Override
  public <T> ProtocolProxy<T> getProxy(Class<T> protocol, long version, InetSocketAddress address,
      UserGroupInformation user, Configuration conf, SocketFactory sockets, int timeout, RetryPolicy retries,
      AtomicBoolean fallback, AlignmentContext alignment) throws IOException {
    Master master = MASTERS.get(address);
    if (master == null) {
      return super.getProxy(protocol, version, address, user, conf, sockets, timeout, retries, fallback, alignment);
    }
    // Hadoop's own encryption, which the site's HDFS may ask for, would only cost time within TLS.
    Configuration plain = new Configuration(conf);
    plain.set("hadoop.rpc.protection", "authentication");
    return super.getProxy(protocol, version, address, user, plain, master.sockets, timeout, retries, fallback,
        alignment);
  }
}
