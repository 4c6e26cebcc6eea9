package io.tezoperator.shuffle;

import java.io.IOException;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.WritableComparator;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.common.ConfigUtils;
import org.apache.tez.runtime.library.common.comparator.TezBytesComparator;
import org.apache.tez.runtime.library.common.serializer.TezBytesWritableSerialization;
import org.apache.tez.runtime.library.utils.CodecUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The order of an edge's keys and its compression, where the library knows both. */
public record Format(KeyOrder order, Codec codec) {
  static final String SWITCH = "tez.operator.shuffle.native";
  private static final Logger LOG = LoggerFactory.getLogger(Format.class);
  private static final String IO = "org.apache.hadoop.io.";
  private static final String HIVE_KEY = "org.apache.hadoop.hive.ql.io.HiveKey";
  private static final String AS_WRITABLE = IO + "serializer.WritableSerialization";
  private static final String AS_BYTES = TezBytesWritableSerialization.class.getName();
  /** The library packs 64 KiB at a time, for which a stock reader needs room. */
  private static final int LEAST_CODEC_BUFFER = 128 << 10;

  private static final Map<String, KeyOrder> KEYS = Map.ofEntries(
      Map.entry(IO + "Text", KeyOrder.TEXT),
      Map.entry(IO + "BytesWritable", KeyOrder.SIZED_BYTES),
      Map.entry(HIVE_KEY, KeyOrder.SIZED_BYTES),
      Map.entry(IO + "ByteWritable", KeyOrder.INTEGER),
      Map.entry(IO + "ShortWritable", KeyOrder.INTEGER),
      Map.entry(IO + "IntWritable", KeyOrder.INTEGER),
      Map.entry(IO + "LongWritable", KeyOrder.INTEGER),
      Map.entry(IO + "FloatWritable", KeyOrder.FLOAT),
      Map.entry(IO + "DoubleWritable", KeyOrder.FLOAT),
      Map.entry(IO + "VIntWritable", KeyOrder.VARIABLE_INTEGER),
      Map.entry(IO + "VLongWritable", KeyOrder.VARIABLE_INTEGER));
  private static final Map<String, Codec> CODECS = Map.of(IO + "compress.SnappyCodec", Codec.SNAPPY,
      IO + "compress.Lz4Codec", Codec.LZ4, IO + "compress.ZStandardCodec", Codec.ZSTANDARD,
      IO + "compress.DefaultCodec", Codec.ZLIB);

  /** As in src/shuffle/order.rs. */
  public enum KeyOrder { BYTES, SIZED_BYTES, TEXT, INTEGER, FLOAT, VARIABLE_INTEGER }

  /** As in src/shuffle/codec.rs. */
  public enum Codec { NONE, SNAPPY, LZ4, ZSTANDARD, ZLIB }

  /** Its message says what the library does not know. */
  static final class Unknown extends IOException {
    private static final long serialVersionUID = 1L;

    Unknown(String message) {
      super(message);
    }
  }

  /** It goes by the classes' names, so a subclass, which may have another order, is unknown. */
  static Format of(Configuration conf) throws Unknown {
    if (!conf.getBoolean(SWITCH, true)) {
      throw new Unknown(SWITCH + " is false");
    }
    return new Format(orderOf(conf), codecOf(conf));
  }

  /** The task has the last word, since only its JVM knows which comparators the user's code has registered. */
  public static Optional<Format> inTask(Configuration conf, String end) {
    try {
      Format format = of(conf);
      requireKnownComparator(conf);
      return Optional.of(format);
    } catch (Unknown e) {
      LOG.info("The {} is Tez's own, since {}", end, e.getMessage());
      return Optional.empty();
    }
  }

  /** Asks Hadoop's registry, as Tez does where no setting names a comparator. */
  static void requireKnownComparator(Configuration conf) throws Unknown {
    Class<?> key = ConfigUtils.getIntermediateInputKeyClass(conf);
    RawComparator<?> comparator = ConfigUtils.getIntermediateInputKeyComparator(conf);
    Class<?> type = comparator.getClass();
    boolean isKnown = conf.get(TezRuntimeConfiguration.TEZ_RUNTIME_KEY_COMPARATOR_CLASS) != null
        || type.getName().equals(key.getName() + "$Comparator") || type == WritableComparator.class;
    if (!isKnown) {
      throw new Unknown("the library does not know the order of " + type.getName() + ", which is registered for "
          + key.getName());
    }
  }

  private static KeyOrder orderOf(Configuration conf) throws Unknown {
    String key = conf.getTrimmed(TezRuntimeConfiguration.TEZ_RUNTIME_KEY_CLASS, "");
    KeyOrder order = KEYS.get(key);
    if (order == null) {
      throw new Unknown("the library does not know the order of " + key);
    }
    // Hadoop takes the first serialization that accepts the class, and Tez's accepts only bytes.
    String serialization = Stream.of(conf.getTrimmedStrings("io.serializations", AS_WRITABLE))
        .filter(name -> order == KeyOrder.SIZED_BYTES || !name.equals(AS_BYTES)).findFirst().orElse("");
    String own = key + "$Comparator";
    String comparator = conf.getTrimmed(TezRuntimeConfiguration.TEZ_RUNTIME_KEY_COMPARATOR_CLASS, own);
    if (serialization.equals(AS_WRITABLE) && comparator.equals(own)) {
      return order;
    }
    if (serialization.equals(AS_BYTES) && comparator.equals(TezBytesComparator.class.getName())) {
      return KeyOrder.BYTES;
    }
    throw new Unknown("the library does not know the order of " + comparator + " with " + serialization);
  }

  private static Codec codecOf(Configuration conf) throws Unknown {
    if (!ConfigUtils.shouldCompressIntermediateOutput(conf)) {
      return Codec.NONE;
    }
    String name = conf.getTrimmed(TezRuntimeConfiguration.TEZ_RUNTIME_COMPRESS_CODEC, IO + "compress.DefaultCodec");
    Codec codec = CODECS.get(name);
    if (codec == null) {
      throw new Unknown("the library does not have " + name);
    }
    boolean hasBlocks = codec == Codec.SNAPPY || codec == Codec.LZ4;
    if (hasBlocks && conf.getInt(CodecUtils.getBufferSizeProperty(name), LEAST_CODEC_BUFFER) < LEAST_CODEC_BUFFER) {
      throw new Unknown(CodecUtils.getBufferSizeProperty(name) + " is too small for the library's blocks");
    }
    return codec;
  }
}
