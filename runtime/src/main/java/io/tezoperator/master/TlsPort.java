package io.tezoperator.master;

import io.grpc.netty.shaded.io.netty.bootstrap.Bootstrap;
import io.grpc.netty.shaded.io.netty.bootstrap.ServerBootstrap;
import io.grpc.netty.shaded.io.netty.buffer.Unpooled;
import io.grpc.netty.shaded.io.netty.channel.Channel;
import io.grpc.netty.shaded.io.netty.channel.ChannelFuture;
import io.grpc.netty.shaded.io.netty.channel.ChannelFutureListener;
import io.grpc.netty.shaded.io.netty.channel.ChannelHandlerContext;
import io.grpc.netty.shaded.io.netty.channel.ChannelInboundHandlerAdapter;
import io.grpc.netty.shaded.io.netty.channel.ChannelInitializer;
import io.grpc.netty.shaded.io.netty.channel.ChannelOption;
import io.grpc.netty.shaded.io.netty.channel.EventLoopGroup;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioServerSocketChannel;
import io.grpc.netty.shaded.io.netty.channel.socket.nio.NioSocketChannel;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslContext;
import io.tezoperator.seam.TokenOnly;

/**
 * One of Tez's ports as the network sees it. Hadoop's RPC server speaks no TLS, so it listens on loopback, and this
 * decrypts and passes on what comes to the same port of the pod's address. That server still asks for a token.
 */
final class TlsPort extends ChannelInitializer<Channel> {
  private final int port;
  private final SslContext tls;

  private TlsPort(int port, SslContext tls) {
    this.port = port;
    this.tls = tls;
  }

  static void open(EventLoopGroup threads, String address, int port, SslContext tls) {
    new ServerBootstrap().group(threads).channel(NioServerSocketChannel.class)
        .childOption(ChannelOption.AUTO_READ, false).childOption(ChannelOption.SO_KEEPALIVE, true)
        .childHandler(new TlsPort(port, tls)).bind(address, port).syncUninterruptibly();
  }

  @Override
  protected void initChannel(Channel caller) {
    ChannelFuture connected = new Bootstrap().group(caller.eventLoop()).channel(NioSocketChannel.class)
        .handler(new Forwarder(caller)).connect(TokenOnly.LOOPBACK, port);
    connected.addListener(done -> {
      if (done.isSuccess()) {
        caller.pipeline().addLast(tls.newHandler(caller.alloc()), new Forwarder(connected.channel()));
        caller.closeFuture().addListener(closed -> closeOnceSent(connected.channel()));
        connected.channel().closeFuture().addListener(closed -> closeOnceSent(caller));
        caller.config().setAutoRead(true);
      } else {
        caller.close();
      }
    });
  }

  private static void closeOnceSent(Channel channel) {
    channel.writeAndFlush(Unpooled.EMPTY_BUFFER).addListener(ChannelFutureListener.CLOSE);
  }

  /** Writes what it reads to the other end, and has that end read no faster than this one can write. */
  private static final class Forwarder extends ChannelInboundHandlerAdapter {
    private final Channel other;

    Forwarder(Channel other) {
      this.other = other;
    }

    @Override
    public void channelRead(ChannelHandlerContext context, Object bytes) {
      other.writeAndFlush(bytes);
    }

    @Override
    public void channelWritabilityChanged(ChannelHandlerContext context) {
      other.config().setAutoRead(context.channel().isWritable());
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
      context.close();
    }
  }
}
