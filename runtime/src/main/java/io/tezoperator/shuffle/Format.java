package io.tezoperator.shuffle;

import java.io.IOException;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.common.ConfigUtils;
import org.apache.tez.runtime.library.common.comparator.TezBytesComparator;
import org.apache.tez.runtime.library.common.serializer.TezBytesWritableSerialization;
import org.apache.tez.runtime.library.utils.CodecUtils;

/** The order of an edge's keys and its compression, where the library knows both. */
record Format(KeyOrder order, Codec codec) {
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
  enum KeyOrder { BYTES, SIZED_BYTES, TEXT, INTEGER, FLOAT, VARIABLE_INTEGER }

  /** As in src/shuffle/codec.rs. */
  enum Codec { NONE, SNAPPY, LZ4, ZSTANDARD, ZLIB }

  /** Its message says what the library does not know. */
  static final class Unknown extends IOException {
    private static final long serialVersionUID = 1L;

    Unknown(String message) {
      super(message);
    }
  }

  /** It goes by the classes' names, so a subclass, which may have another order, is unknown. */
  static Format of(Configuration conf) throws Unknown {
    return new Format(orderOf(conf), codecOf(conf));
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
