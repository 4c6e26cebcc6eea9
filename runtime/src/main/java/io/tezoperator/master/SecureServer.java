package io.tezoperator.master;

import io.grpc.BindableService;
import io.grpc.Grpc;
import io.grpc.Metadata;
import io.grpc.Server;
import io.grpc.ServerCall;
import io.grpc.ServerCallHandler;
import io.grpc.ServerInterceptor;
import io.grpc.ServerInterceptors;
import io.grpc.Status;
import io.grpc.TlsServerCredentials;
import io.grpc.netty.shaded.io.grpc.netty.NettyServerBuilder;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.nio.NioEventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioServerSocketChannel;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslContext;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslContextBuilder;
import io.grpc.util.AdvancedTlsX509KeyManager;
import io.grpc.util.CertificateUtils;
import io.grpc.util.MutableHandlerRegistry;
import io.tezoperator.proto.Certificate;
import io.tezoperator.proto.MasterConfig;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import javax.net.ssl.SSLPeerUnverifiedException;

/**
 * The master's ports. One authority signs every session's certificates, so each gRPC service also checks its caller's
 * name.
 */
final class SecureServer {
  private static final int MESSAGE_LIMIT = 64 << 20;
  private static final int THREADS = 4;
  private static final int CLIENT_PORT = 7071;
  private static final int TASK_PORT = 7072;
  private static final long PING_SECONDS = 10;
  private static final long PING_TIMEOUT_SECONDS = 30;

  private final AdvancedTlsX509KeyManager identity = new AdvancedTlsX509KeyManager();

  private final CompletableFuture<NettyServerBuilder> builder;
  private final String address;
  private final File authority;
  private final MasterConfig config;
  private final MutableHandlerRegistry services = new MutableHandlerRegistry();
  private EventLoopGroup threads;
  private Server server;

  /** Loading TLS takes as long as loading Hadoop, so it begins on a thread of its own. Takes Main's arguments. */
  SecureServer(MasterConfig config, String[] arguments) {
    this.config = config;
    this.address = arguments[2];
    Path credentials = Path.of(arguments[0]);
    authority = credentials.resolve("ca.crt").toFile();
    builder = CompletableFuture.supplyAsync(() -> {
      try {
        show(Certificate.newBuilder().setCertificate(Files.readString(credentials.resolve("master.crt")))
            .setKey(Files.readString(credentials.resolve("master.key"))).build());
        return NettyServerBuilder.forAddress(new InetSocketAddress(address, config.getPort()),
            TlsServerCredentials.newBuilder()
                .keyManager(identity)
                .trustManager(authority)
                .clientAuth(TlsServerCredentials.ClientAuth.REQUIRE).build());
      } catch (IOException | GeneralSecurityException e) {
        throw new CompletionException(e);
      }
    });
  }

  /** Connections that are open stay as they are. */
  void show(Certificate own) throws IOException, GeneralSecurityException {
    identity.updateIdentityCredentials(CertificateUtils.getX509Certificates(own.getCertificateBytes().newInput()),
        CertificateUtils.getPrivateKey(own.getKeyBytes().newInput()));
  }

  /** New calls go to these services from now on. Returns the port. */
  int serve(BindableService forOperator, BindableService forWorkers) throws IOException {
    services.addService(ServerInterceptors.intercept(forOperator, only(config.getOperatorName())));
    services.addService(ServerInterceptors.intercept(forWorkers, only(config.getWorkerName())));
    if (server == null) {
      server = listen();
    }
    return server.getPort();
  }

  private Server listen() throws IOException {
    threads = new NioEventLoopGroup(THREADS);
    return builder.join()
        .channelType(NioServerSocketChannel.class).bossEventLoopGroup(threads).workerEventLoopGroup(threads)
        .fallbackHandlerRegistry(services)
        .maxInboundMessageSize(MESSAGE_LIMIT)
        .keepAliveTime(PING_SECONDS, TimeUnit.SECONDS)
        .keepAliveTimeout(PING_TIMEOUT_SECONDS, TimeUnit.SECONDS)
        .permitKeepAliveTime(1, TimeUnit.SECONDS)
        .permitKeepAliveWithoutCalls(true)
        .build().start();
  }

  /** Call this after `serve`. */
  void openTezPorts() throws IOException {
    // These ports ask for no certificate, but with no authority named, Java would parse all of the public ones.
    SslContext tls = SslContextBuilder.forServer(identity).trustManager(authority).build();
    TlsPort.open(threads, address, TASK_PORT, tls);
    TlsPort.open(threads, address, CLIENT_PORT, tls);
  }

  /** Takes no new calls, and gives the last answers a moment to leave. */
  void finishCalls() throws InterruptedException {
    server.shutdown().awaitTermination(1, TimeUnit.SECONDS);
  }

  void stop() {
    threads.shutdownGracefully(0, 0, TimeUnit.SECONDS);
  }

  private static ServerInterceptor only(String name) {
    return new ServerInterceptor() {
      @Override
      public <Q, R> ServerCall.Listener<Q> interceptCall(ServerCall<Q, R> call, Metadata headers,
          ServerCallHandler<Q, R> next) {
        if (callerOf(call).equals("CN=" + name)) {
          return next.startCall(call, headers);
        }
        call.close(Status.PERMISSION_DENIED.withDescription("not this caller's service"), new Metadata());
        return new ServerCall.Listener<>() {};
      }
    };
  }

  private static String callerOf(ServerCall<?, ?> call) {
    try {
      return call.getAttributes().get(Grpc.TRANSPORT_ATTR_SSL_SESSION).getPeerPrincipal().getName();
    } catch (SSLPeerUnverifiedException e) {
      return "";
    }
  }
}
