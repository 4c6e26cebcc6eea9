package io.tezoperator.shuffle;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.ByteWritable;
import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.DoubleWritable;
import org.apache.hadoop.io.FloatWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.ShortWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.VIntWritable;
import org.apache.hadoop.io.VLongWritable;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.io.compress.GzipCodec;
import org.apache.hadoop.io.serializer.WritableSerialization;
import org.apache.tez.common.counters.GenericCounter;
import org.apache.tez.common.counters.TaskCounter;
import org.apache.tez.runtime.api.TaskContext;
import org.apache.tez.runtime.library.api.KeyValuesWriter;
import org.apache.tez.runtime.library.common.ValuesIterator;
import org.apache.tez.runtime.library.common.combine.Combiner;
import org.apache.tez.runtime.library.common.comparator.TezBytesComparator;
import org.apache.tez.runtime.library.common.serializer.TezBytesWritableSerialization;
import org.apache.tez.runtime.library.common.sort.impl.IFile;
import org.apache.tez.runtime.library.common.sort.impl.TezRawKeyValueIterator;
import org.apache.tez.runtime.library.output.OrderedPartitionedKVOutput;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Our output and input against Tez's own, with seeded records. */
@Timeout(300)
class ShuffleTest {
  private static final long MEGABYTE = 1 << 20;
  private static final double[] ODD_NUMBERS = {0.0, -0.0, Double.NaN, Double.NEGATIVE_INFINITY, Double.MIN_VALUE};
  private static final List<Function<Random, Writable>> KEYS = List.of(
      random -> new Text(bytes(random, "aé\0")),
      random -> new BytesWritable(bytes(random, "\0\u007fé")),
      random -> new BytesWritable(bytes(random, "\0\u007fé")),
      random -> new ByteWritable((byte) number(random)),
      random -> new ShortWritable((short) number(random)),
      random -> new IntWritable((int) number(random)),
      random -> new LongWritable(number(random)),
      random -> new VIntWritable((int) number(random)),
      random -> new VLongWritable(number(random)),
      random -> new FloatWritable((float) fraction(random)),
      random -> new DoubleWritable(fraction(random)));
  private static final List<String> CODECS = List.of("", "Snappy", "Lz4", "ZStandard", "Default");

  @TempDir
  Path folder;

  /** Adds up each key's values. */
  public static final class Sum implements Combiner {
    public Sum(TaskContext context) {}

    @Override
    public void combine(TezRawKeyValueIterator records, IFile.Writer writer) throws IOException {
      ValuesIterator<Text, LongWritable> groups = new ValuesIterator<>(records, Sum.order(), Text.class,
          LongWritable.class, new Configuration(), null, new GenericCounter());
      while (groups.moveToNext()) {
        long sum = 0;
        for (LongWritable value : groups.getValues()) {
          sum += value.get();
        }
        writer.append(groups.getKey(), new LongWritable(sum));
      }
    }

    @SuppressWarnings("unchecked") // Hadoop declares its comparators with no type.
    private static RawComparator<Text> order() {
      return new Text.Comparator();
    }
  }

  private static byte[] bytes(Random random, String letters) {
    StringBuilder text = new StringBuilder("x".repeat(List.of(0, 0, 6, 7, 13, 150).get(random.nextInt(6))));
    random.ints(random.nextInt(6), 0, letters.length()).forEach(place -> text.append(letters.charAt(place)));
    return text.toString().getBytes(StandardCharsets.UTF_8);
  }

  private static long number(Random random) {
    return random.nextLong() >> random.nextInt(64);
  }

  private static double fraction(Random random) {
    return random.nextInt(9) == 0 ? ODD_NUMBERS[random.nextInt(ODD_NUMBERS.length)] : number(random) / 8.0;
  }

  private static List<Map.Entry<Writable, Writable>> records(int count, Supplier<Writable> key,
      Supplier<Writable> value) {
    return Stream.generate(() -> Map.entry(key.get(), value.get())).limit(count).toList();
  }

  private TestEdge edge(int partitions, long budget, Class<?> key, Class<?> value) throws IOException {
    TestEdge edge = new TestEdge(Files.createTempDirectory(folder, "edge"), partitions, budget);
    edge.conf.set("tez.runtime.key.class", key.getName());
    edge.conf.set("tez.runtime.value.class", value.getName());
    return edge;
  }

  @AfterEach
  void noMergeIsLeftOpen() {
    assertEquals(0, Native.openMerges());
  }

  /** Eleven kinds of key and five codecs meet in every way within 55 seeds. -Dseeds=N runs more. */
  @Test
  void eitherEndReadsWhatEitherWritesAndCountsAlike() throws Exception {
    for (int seed = 0; seed < Integer.getInteger("seeds", 55); seed++) {
      Random random = new Random(seed);
      Function<Random, Writable> key = KEYS.get(seed % KEYS.size());
      int partitions = 1 + random.nextInt(3);
      int mode = random.nextInt(8);
      // Where events do not tell of empty partitions, Tez's local fetch of one never ends.
      IntStream sizes = mode == 2 ? IntStream.of(30_000) : IntStream.of(0, random.nextInt(50), random.nextInt(40_000));
      List<List<Map.Entry<Writable, Writable>>> tasks = sizes
          .mapToObj(count -> records(count, () -> key.apply(random), () -> new Text("v".repeat(random.nextInt(200)))))
          .toList();
      List<Object> results = new ArrayList<>();
      for (boolean writesNatively : List.of(false, true)) {
        TestEdge edge = edge(partitions, 2 * MEGABYTE, key.apply(random).getClass(), Text.class);
        configure(edge.conf, seed, mode);
        for (List<Map.Entry<Writable, Writable>> task : tasks) {
          edge.write(writesNatively, task);
        }
        for (boolean readsNatively : List.of(false, true)) {
          List<Object> result = new ArrayList<>();
          for (int partition = 0; partition < partitions; partition++) {
            result.add(edge.read(readsNatively, partition));
          }
          for (TaskCounter name : List.of(TaskCounter.OUTPUT_RECORDS, TaskCounter.OUTPUT_BYTES,
              TaskCounter.REDUCE_INPUT_GROUPS, TaskCounter.REDUCE_INPUT_RECORDS)) {
            result.add(edge.written.findCounter(name).getValue() + edge.read.findCounter(name).getValue());
            edge.read.findCounter(name).setValue(0);
          }
          results.add(result);
        }
      }
      assertEquals(List.of(true, true, true, true), results.stream().map(results.get(0)::equals).toList(), "" + seed);
    }
  }

  private static void configure(Configuration conf, int seed, int mode) {
    String codec = CODECS.get(seed % CODECS.size());
    conf.setBoolean("tez.runtime.compress", !codec.isEmpty());
    conf.set("tez.runtime.compress.codec", "org.apache.hadoop.io.compress." + codec + "Codec");
    conf.setBoolean("tez.runtime.pipelined-shuffle.enabled", mode == 0);
    conf.setBoolean("tez.runtime.enable.final-merge.in.output", mode != 1);
    conf.setBoolean("tez.runtime.empty.partitions.info-via-events.enabled", mode != 2);
    conf.setInt("tez.runtime.io.sort.factor", mode < 4 ? 2 : 100);
    if (seed % KEYS.size() == 2) {
      // This is how Hive has its keys.
      conf.set("tez.runtime.key.comparator.class", TezBytesComparator.class.getName());
      conf.setStrings("io.serializations", TezBytesWritableSerialization.class.getName(),
          WritableSerialization.class.getName());
    }
  }

  @Test
  void aCombinerSeesEveryRecordOnce() throws Exception {
    for (int count : List.of(10, 100_000, 400_000)) {
      Random random = new Random(count);
      TestEdge edge = edge(2, MEGABYTE, Text.class, LongWritable.class);
      edge.conf.set("tez.runtime.combiner.class", Sum.class.getName());
      edge.write(true, records(count, () -> new Text("k" + random.nextInt(50)), () -> new LongWritable(1)));
      List<String> groups = new ArrayList<>(edge.read(true, 0));
      groups.addAll(edge.read(true, 1));
      assertEquals(count, groups.stream().flatMap(group -> Stream.of(group.split("[\\[\\]]")[1].split(", ")))
          .mapToLong(Long::parseLong).sum());
      assertTrue(edge.read.findCounter(TaskCounter.REDUCE_INPUT_RECORDS).getValue() <= 100);
    }
  }

  @Test
  void oneKeyALargeRecordAndManyPartitions() throws Exception {
    TestEdge edge = edge(100_000, MEGABYTE, IntWritable.class, Text.class);
    String large = "v".repeat(5 << 20);
    List<Map.Entry<Writable, Writable>> all =
        new ArrayList<>(records(100_000, () -> new IntWritable(7), () -> new Text("v".repeat(100))));
    all.add(50_000, Map.entry(new IntWritable(99_999), new Text(large)));
    IntStream.range(8, 99_999).forEach(key -> all.add(Map.entry(new IntWritable(key), new Text())));
    edge.write(true, all);
    assertTrue(edge.written.findCounter(TaskCounter.ADDITIONAL_SPILL_COUNT).getValue() >= 10);
    assertEquals(1, edge.read(true, 7).size());
    assertEquals(100_000, edge.read.findCounter(TaskCounter.REDUCE_INPUT_RECORDS).getValue());
    assertTrue(List.of("99999=[" + large + "]").equals(edge.read(true, 99_999)));
    assertEquals(List.of(List.of(), List.of("500=[]")), List.of(edge.read(true, 0), edge.read(false, 500)));
    assertEquals(List.of("file.out", "file.out.index"), files().stream().map(it -> "" + it.getFileName()).toList());
  }

  private List<Path> files() throws IOException {
    try (Stream<Path> all = Files.walk(folder)) {
      return all.filter(Files::isRegularFile).sorted().toList();
    }
  }

  @Test
  void damageAndAnInterruptAreNamed() throws Exception {
    Random random = new Random(1);
    TestEdge edge = edge(1, MEGABYTE, LongWritable.class, Text.class);
    List<Map.Entry<Writable, Writable>> all = records(99_999, () -> new LongWritable(random.nextLong()), Text::new);
    edge.write(true, all);
    byte[] whole = Files.readAllBytes(files().get(0));
    whole[whole.length - 9] ^= 1;
    for (byte[] damaged : List.of(whole, Arrays.copyOf(whole, whole.length / 2))) {
      Files.write(files().get(0), damaged);
      String message = assertThrows(Exception.class, () -> edge.read(true, 0)).getMessage();
      assertTrue(message.contains("file.out: the data is damaged or cut short"), message);
    }
    Thread.currentThread().interrupt();
    assertThrows(IOException.class, () -> edge.write(true, all));
    assertTrue(Thread.interrupted());
  }

  @Test
  void aSpillThatFailsFailsTheTaskEvenIfItsMapperGoesOn() throws Exception {
    OrderedPartitionedKVOutput output = edge(1, MEGABYTE, LongWritable.class, Text.class).startOutput(true);
    KeyValuesWriter writer = output.getWriter();
    Thread.currentThread().interrupt();
    assertThrows(IOException.class, () -> {
      for (long key = 0; key < 99_999; key++) {
        writer.write(new LongWritable(key), new Text());
      }
    });
    assertTrue(Thread.interrupted());
    assertTrue(assertThrows(IOException.class, output::close).getMessage().contains("earlier failure"));
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void progressFollowsTheRowsAsTezsDoes(boolean compresses) throws Exception {
    Random random = new Random(1);
    TestEdge edge = edge(1, 4 * MEGABYTE, LongWritable.class, Text.class);
    edge.conf.setBoolean("tez.runtime.compress", compresses);
    for (int task = 0; task < 3; task++) {
      edge.write(true,
          records(90_000, () -> new LongWritable(random.nextLong()), () -> new Text("" + random.nextLong())));
    }
    for (boolean isNative : List.of(false, true)) {
      edge.read.findCounter(TaskCounter.NUM_SHUFFLED_INPUTS).setValue(0);
      int rows = edge.read(isNative, 0).size();
      for (double share : List.of(0.2, 0.5, 0.85)) {
        assertEquals(0.5 + share / 2, edge.progress.get((int) (rows * share)), 0.04, "native: " + isNative);
      }
    }
  }

  /** A user's own order for one of Hadoop's keys. */
  public static final class Descending extends IntWritable.Comparator {
    @Override
    public int compare(byte[] one, int start, int length, byte[] other, int otherStart, int otherLength) {
      return super.compare(other, otherStart, otherLength, one, start, length);
    }
  }

  @Test
  void aTaskTakesTezsSorterForARegisteredComparatorOrAnotherCodec() throws Exception {
    List<Map.Entry<Writable, Writable>> all = Stream.of(4, 2, 6)
        .map(key -> Map.<Writable, Writable>entry(new IntWritable(key), new Text())).toList();
    TestEdge zipped = edge(1, MEGABYTE, IntWritable.class, Text.class);
    zipped.conf.setBoolean("tez.runtime.compress", true);
    zipped.conf.set("tez.runtime.compress.codec", GzipCodec.class.getName());
    zipped.write(true, all);
    assertEquals(List.of("2=[]", "4=[]", "6=[]"), zipped.read(true, 0));

    TestEdge edge = edge(1, MEGABYTE, IntWritable.class, Text.class);
    try {
      WritableComparator.define(IntWritable.class, new Descending());
      edge.write(true, all);
      edge.write(false, all);
      assertEquals(List.of("6=[, ]", "4=[, ]", "2=[, ]"), edge.read(true, 0));

      // One that is registered only after the input has started must not be passed over.
      WritableComparator.define(IntWritable.class, new IntWritable.Comparator());
      edge.onProgress = () -> WritableComparator.define(IntWritable.class, new Descending());
      assertTrue(assertThrows(IOException.class, () -> edge.read(true, 0)).getMessage().contains("Descending"));
    } finally {
      WritableComparator.define(IntWritable.class, new IntWritable.Comparator());
    }
  }

  @Test
  void anOrderThatMayDifferIsLeftToTez() {
    Text subclass = new Text() {};
    for (Map<String, String> settings : List.of(Map.of("tez.runtime.key.class", subclass.getClass().getName()),
        Map.of("tez.runtime.key.comparator.class", LongWritable.DecreasingComparator.class.getName()),
        Map.of("io.serializations", "com.example.Own"), Map.of("tez.runtime.compress.codec", "com.example.Own"))) {
      Configuration conf = new Configuration(false);
      conf.set("tez.runtime.key.class", LongWritable.class.getName());
      conf.setBoolean("tez.runtime.compress", true);
      settings.forEach(conf::set);
      String message = assertThrows(Format.Unknown.class, () -> Format.of(conf)).getMessage();
      assertTrue(message.contains(settings.values().iterator().next()), message);
    }
  }
}
