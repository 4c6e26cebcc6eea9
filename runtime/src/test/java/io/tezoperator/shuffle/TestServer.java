package io.tezoperator.shuffle;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.tez.common.security.JobTokenSecretManager;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.events.DataMovementEvent;
import org.apache.tez.runtime.library.common.security.SecureShuffleUtils;
import org.apache.tez.runtime.library.common.shuffle.orderedgrouped.ShuffleHeader;
import org.apache.tez.runtime.library.common.sort.impl.IFile;
import org.apache.tez.runtime.library.shuffle.impl.ShuffleUserPayloads.DataMovementEventPayloadProto;

/** A shuffle server on loopback, whose answers a test can hold up or cut short. */
final class TestServer implements AutoCloseable {
  /** One source task's output, as Tez's own writer makes it. */
  record Segment(byte[] bytes, long rawLength) {
    static Segment of(List<Long> sortedKeys, String value) throws IOException {
      ByteArrayOutputStream bytes = new ByteArrayOutputStream();
      IFile.Writer writer = new IFile.Writer(new WritableSerialization(), new WritableSerialization(),
          new FSDataOutputStream(bytes, null), LongWritable.class, Text.class, null, null, null);
      for (long key : sortedKeys) {
        writer.append(new LongWritable(key), new Text(value));
      }
      writer.close();
      return new Segment(bytes.toByteArray(), writer.getRawLength());
    }
  }

  /** Runs when half of a segment has been sent. If it throws, the stream is cut there. */
  interface Halfway {
    void run() throws IOException, InterruptedException;
  }

  private record Offer(Segment segment, Halfway halfway) {}

  private final Map<String, Offer> offers = new ConcurrentHashMap<>();
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final JobTokenSecretManager secrets;
  private final HttpServer server;

  TestServer(TestEdge edge) throws IOException {
    secrets = new JobTokenSecretManager(JobTokenSecretManager.createSecretKey(edge.token.getPassword()), edge.conf);
    server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.setExecutor(threads);
    server.createContext("/", this::answer);
    server.start();
  }

  /** Returns the event that tells a reader of it. */
  Event offer(int source, int attempt, Segment segment, Halfway halfway) {
    String name = "attempt_" + source + "_" + attempt;
    offers.put(name, new Offer(segment, halfway));
    DataMovementEventPayloadProto place = DataMovementEventPayloadProto.newBuilder().setHost("127.0.0.1")
        .setPort(server.getAddress().getPort()).setPathComponent(name).build();
    return DataMovementEvent.create(0, source, attempt, place.toByteString().asReadOnlyByteBuffer());
  }

  private void answer(HttpExchange call) throws IOException {
    call.getResponseHeaders().add("name", "mapreduce");
    call.getResponseHeaders().add("version", "1.0.0");
    call.getResponseHeaders().add("ReplyHash",
        SecureShuffleUtils.hashFromString(call.getRequestHeaders().getFirst("UrlHash"), secrets));
    call.sendResponseHeaders(200, 0);
    try (DataOutputStream out = new DataOutputStream(call.getResponseBody())) {
      for (String name : call.getRequestURI().getQuery().replaceAll(".*map=([^&]*).*", "$1").split(",")) {
        Offer offer = offers.get(name);
        byte[] bytes = offer.segment().bytes();
        new ShuffleHeader(name, bytes.length, offer.segment().rawLength(), 0).write(out);
        out.write(bytes, 0, bytes.length / 2);
        out.flush();
        offer.halfway().run();
        out.write(bytes, bytes.length / 2, bytes.length - bytes.length / 2);
      }
    } catch (InterruptedException e) {
      throw new IOException(e);
    }
  }

  @Override
  public void close() {
    threads.shutdownNow();
    server.stop(0);
  }
}
