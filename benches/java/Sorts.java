import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.compress.SnappyCodec;
import org.apache.hadoop.mapreduce.lib.input.KeyValueTextInputFormat;
import org.apache.hadoop.mapreduce.lib.output.TextOutputFormat;
import org.apache.tez.client.TezClient;
import org.apache.tez.dag.api.DAG;
import org.apache.tez.dag.api.Edge;
import org.apache.tez.dag.api.ProcessorDescriptor;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.Vertex;
import org.apache.tez.examples.OrderedWordCount;
import org.apache.tez.examples.SortMergeJoinExample;
import org.apache.tez.mapreduce.input.MRInput;
import org.apache.tez.mapreduce.output.MROutput;
import org.apache.tez.mapreduce.processor.SimpleMRProcessor;
import org.apache.tez.runtime.api.ProcessorContext;
import org.apache.tez.runtime.library.api.KeyValueReader;
import org.apache.tez.runtime.library.api.KeyValueWriter;
import org.apache.tez.runtime.library.api.KeyValuesReader;
import org.apache.tez.runtime.library.api.Partitioner;
import org.apache.tez.runtime.library.conf.OrderedPartitionedKVEdgeConfig;

/**
 * A stock client that times work which is mostly shuffle, and checks each result. Arguments: the folder of inputs,
 * one for outputs, and `odd` if it is to compare our sorter with Tez's own on unusual inputs as well.
 * With `encrypted`, it only sorts once.
 */
public final class Sorts {
  private static final int REDUCERS = 4;
  private static final int REPEATS = 3;

  private final TezConfiguration conf = new TezConfiguration();
  private final Path inputs;
  private final Path out;
  private final TezClient client;
  private int serial;

  private Sorts(Path inputs, Path out) throws Exception {
    this.inputs = inputs;
    this.out = out;
    conf.setLong(TezConfiguration.TEZ_DAG_STATUS_POLLINTERVAL_MS, 10);
    // Checking a result takes longer than YARN keeps an idle container by default.
    conf.setInt(TezConfiguration.TEZ_AM_SESSION_MIN_HELD_CONTAINERS, REDUCERS);
    conf.set(TezConfiguration.TEZ_AUX_URIS, "file://" + inputs.resolve("bench.jar"));
    client = TezClient.create("sorts", conf, true);
    client.start();
  }

  public static void main(String[] arguments) throws Exception {
    Sorts sorts = new Sorts(Path.of(arguments[0]), Path.of(arguments[1]));
    if (List.of(arguments).contains("encrypted")) {
      sorts.sort("first-sort", "sorted", Map.of(), true);
      sorts.sort("sort-2gb-encrypted", "unique", Map.of(), true);
      sorts.client.stop();
      System.exit(0);
    }
    for (int i = 0; i <= REPEATS; i++) {
      sorts.countWords(i == 0 ? "first-" : "", 100);
    }
    sorts.countWords("", 1000);
    sorts.sort("first-sort", "sorted", Map.of(), true);
    sorts.sort("sort-2gb", "unique", Map.of(), true);
    sorts.sort("sort-2gb-snappy", "unique",
        Map.of("tez.runtime.compress", "true", "tez.runtime.compress.codec", SnappyCodec.class.getName()), true);
    sorts.join();
    for (String input : List.of("shared-prefix", "sorted", "huge-values", "tiny")) {
      for (int i = 0; arguments.length > 2 && i < 2 * REPEATS; i++) {
        sorts.sort(input + (i % 2 == 0 ? "-tez" : "-native"), input, Map.of(), i % 2 == 1);
      }
    }
    sorts.client.stop();
    System.exit(0);
  }

  private void countWords(String prefix, int megabytes) throws Exception {
    run(prefix + "wordcount-" + megabytes + "mb", OrderedWordCount.createDAG(conf,
        "file://" + inputs.resolve(megabytes + ".txt"), "file://" + out, REDUCERS, false, false, "words-" + serial++));
    // Every word once, with its count, in the order of the counts.
    List<String> lines = output().toList();
    List<Long> counts = lines.stream().map(line -> Long.parseLong(line.split("\t")[1])).toList();
    Bench.require(counts.equals(counts.stream().sorted().toList()), "the counts are out of order");
    Bench.require(lines.stream().sorted().toList().equals(Files.readAllLines(inputs.resolve(megabytes + ".counts"))),
        "the counts are wrong");
  }

  private void sort(String measure, String input, Map<String, String> settings, boolean isNative) throws Exception {
    Vertex read = Vertex.create("Read", ProcessorDescriptor.create(Copy.class.getName())).addDataSource("In",
        MRInput.createConfigBuilder(new Configuration(conf), KeyValueTextInputFormat.class,
            "file://" + inputs.resolve(input)).build());
    Vertex write = Vertex.create("Write", ProcessorDescriptor.create(Copy.class.getName()), REDUCERS).addDataSink("Out",
        MROutput.createConfigBuilder(new Configuration(conf), TextOutputFormat.class, "file://" + out).build());
    OrderedPartitionedKVEdgeConfig edge = OrderedPartitionedKVEdgeConfig
        .newBuilder(Text.class.getName(), Text.class.getName(), ByFirstLetter.class.getName())
        .setFromConfiguration(conf).setAdditionalConfiguration(settings).build();
    run(measure, DAG.create("sort-" + serial++).addVertex(read).addVertex(write)
        .addEdge(Edge.create(read, write, edge.createDefaultEdgeProperty()))
        .setConf("tez.operator.shuffle.native", Boolean.toString(isNative)));
    String[] last = {""};
    long digest = output().mapToLong(line -> {
      Bench.require(last[0].compareTo(line) < 0, measure + " is out of order");
      last[0] = line;
      return Rows.digest(line);
    }).sum();
    Bench.require(Files.readString(inputs.resolve(input + "/_digest")).equals("" + digest), measure + " has lost rows");
  }

  private void join() throws Exception {
    FileUtil.fullyDelete(out.toFile());
    String[] paths = {"file://" + inputs + "/left", "file://" + inputs + "/right", "" + REDUCERS, "file://" + out};
    Meter.measure(System.out, "join-1gb", () -> new SortMergeJoinExample().run(conf, paths, client));
    Bench.require(output().count() == 2_500_000 / 4, "the join has the wrong number of rows");
  }

  private void run(String measure, DAG dag) throws Exception {
    FileUtil.fullyDelete(out.toFile());
    Meter.measure(System.out, measure, () -> Bench.run(client, dag));
  }

  private Stream<String> output() throws IOException {
    try (Stream<Path> files = Files.list(out)) {
      return files.filter(file -> file.getFileName().toString().startsWith("part-")).sorted().toList().stream()
          .flatMap(file -> {
            try {
              return Files.lines(file);
            } catch (IOException e) {
              throw new UncheckedIOException(e);
            }
          });
    }
  }

  /** Writes all that it reads. */
  public static final class Copy extends SimpleMRProcessor {
    public Copy(ProcessorContext context) {
      super(context);
    }

    @Override
    public void run() throws Exception {
      KeyValueWriter writer = (KeyValueWriter) getOutputs().values().iterator().next().getWriter();
      Object reader = getInputs().values().iterator().next().getReader();
      while (reader instanceof KeyValueReader pairs && pairs.next()) {
        writer.write(pairs.getCurrentKey(), pairs.getCurrentValue());
      }
      while (reader instanceof KeyValuesReader groups && groups.next()) {
        for (Object value : groups.getCurrentValues()) {
          writer.write(groups.getCurrentKey(), value);
        }
      }
    }
  }

  /** Gives each reducer a range of the letters a to p, so that their files together are in order. */
  public static final class ByFirstLetter implements Partitioner {
    @Override
    public int getPartition(Object key, Object value, int partitions) {
      return Math.max(0, ((Text) key).getBytes()[0] - 'a') * partitions / 16;
    }
  }
}
