import java.io.DataInputStream;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.URL;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapred.ShuffleHandler;
import org.apache.hadoop.mapreduce.security.SecureShuffleUtils;
import org.apache.hadoop.mapreduce.security.token.JobTokenIdentifier;
import org.apache.hadoop.mapreduce.security.token.JobTokenSecretManager;
import org.apache.hadoop.mapreduce.task.reduce.ShuffleHeader;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.server.api.ApplicationInitializationContext;
import org.apache.hadoop.yarn.server.api.AuxiliaryLocalPathHandler;

/**
 * Fetches the same outputs from Hadoop's ShuffleHandler and from a worker's server, compares every byte, and prints how
 * many each served for a second of its CPU. Arguments: a folder, and the program that serves ours.
 */
public final class Shuffle {
  private static final byte[] SECRET = {'s'};
  private static final int PORT = 13562;
  private static final int OUTPUTS = 16;
  private static final int PARTITIONS = 8;
  private static final int PARTITION_BYTES = 512 << 10;
  private static final int ROUNDS = 64;
  private static final byte[] DATA = new byte[PARTITIONS * PARTITION_BYTES];

  private Shuffle() {}

  public static void main(String[] arguments) throws Exception {
    Path folder = Path.of(arguments[0]);
    if (arguments[1].equals("hadoop")) {
      serve(folder);
      return;
    }
    write(folder);
    measure("hadoop", "java", "-cp", System.getProperty("java.class.path"), "Shuffle", arguments[0], "hadoop");
    measure("worker", arguments[1], "serve-shuffle", arguments[0], "" + PORT);
  }

  private static String attempt(int number) {
    return "attempt_1_0001_1_00_" + number + "_0_10002";
  }

  private static void write(Path folder) throws IOException {
    new Random(1).nextBytes(DATA);
    ByteBuffer index = ByteBuffer.allocate(PARTITIONS * 24 + 8);
    IntStream.range(0, PARTITIONS)
        .forEach(i -> index.putLong(i * PARTITION_BYTES).putLong(PARTITION_BYTES).putLong(PARTITION_BYTES));
    CRC32 sum = new CRC32();
    sum.update(index.array(), 0, PARTITIONS * 24);
    index.putLong(sum.getValue());
    for (int i = 0; i < OUTPUTS; i++) {
      Path output = Files.createDirectories(folder.resolve("output").resolve(attempt(i)));
      Files.write(output.resolve("file.out"), DATA);
      Files.write(output.resolve("file.out.index"), index.array());
    }
  }

  /** The first sample warms it up. */
  private static void measure(String name, String... command) throws Exception {
    Process server = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    try {
      server.inputReader().readLine();
      for (int sample = 0; sample <= 5; sample++) {
        long before = server.info().totalCpuDuration().orElseThrow().toMillis();
        for (int i = 0; i < ROUNDS * PARTITIONS; i++) {
          fetch(i % PARTITIONS);
        }
        double seconds = (server.info().totalCpuDuration().orElseThrow().toMillis() - before) / 1e3;
        double gibibytes = (double) ROUNDS * OUTPUTS * DATA.length / (1 << 30);
        System.out.println((sample == 0 ? "first-" : "") + name + "-gib-per-cpu-second " + gibibytes / seconds);
      }
    } finally {
      server.destroyForcibly().waitFor();
    }
  }

  private static void fetch(int partition) throws IOException {
    String attempts = IntStream.range(0, OUTPUTS).mapToObj(Shuffle::attempt).collect(Collectors.joining(","));
    URL url = new URL("http://127.0.0.1:" + PORT + "/mapOutput?job=job_1_0001&dag=1&reduce=" + partition
        + "&map=" + attempts);
    HttpURLConnection connection = (HttpURLConnection) url.openConnection();
    connection.setRequestProperty("UrlHash",
        SecureShuffleUtils.hashFromString(SecureShuffleUtils.buildMsgFrom(url),
            JobTokenSecretManager.createSecretKey(SECRET)));
    connection.setRequestProperty("name", "mapreduce");
    connection.setRequestProperty("version", "1.0.0");
    byte[] got = new byte[PARTITION_BYTES];
    try (DataInputStream reply = new DataInputStream(connection.getInputStream())) {
      for (int i = 0; i < OUTPUTS; i++) {
        new ShuffleHeader().readFields(reply);
        reply.readFully(got);
        if (!Arrays.equals(got, 0, got.length, DATA, partition * got.length, (partition + 1) * got.length)) {
          throw new IOException("wrong bytes");
        }
      }
    }
  }

  private static void serve(Path folder) throws Exception {
    ShuffleHandler handler = new ShuffleHandler();
    handler.setAuxiliaryLocalPathHandler((AuxiliaryLocalPathHandler) java.lang.reflect.Proxy.newProxyInstance(
        Shuffle.class.getClassLoader(), new Class<?>[] {AuxiliaryLocalPathHandler.class},
        (proxy, method, path) ->
            new org.apache.hadoop.fs.Path(folder + path[0].toString().replaceFirst(".*/output", "/output"))));
    handler.init(new Configuration());
    handler.start();
    Token<JobTokenIdentifier> token = new Token<>(new byte[] {1}, SECRET, new Text("job"), new Text("job"));
    handler.initializeApplication(
        new ApplicationInitializationContext("tez", ApplicationId.newInstance(1, 1),
            ShuffleHandler.serializeServiceData(token)));
    System.out.println("ready");
  }
}
