package io.tezoperator.settings;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.Map;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionInputStream;
import org.apache.hadoop.io.compress.CompressionOutputStream;
import org.apache.hadoop.io.compress.Compressor;
import org.apache.hadoop.io.compress.Decompressor;
import org.apache.hadoop.util.ReflectionUtils;

/** Keeps the file ending of a codec that the image lacks, and looks for the real one only when such a file is used. */
public abstract class AbsentCodec extends Configured implements CompressionCodec {
  private static final String PACKAGE = "com.hadoop.compression.lzo.";
  static final Map<String, String> STAND_INS =
      Map.of(PACKAGE + "LzoCodec", LzoCodec.class.getName(), PACKAGE + "LzopCodec", LzopCodec.class.getName());

  public static final class LzoCodec extends AbsentCodec {
    @Override
    public String getDefaultExtension() {
      return ".lzo_deflate";
    }
  }

  public static final class LzopCodec extends AbsentCodec {
    @Override
    public String getDefaultExtension() {
      return ".lzo";
    }
  }

  private CompressionCodec real() {
    String name = PACKAGE + getClass().getSimpleName();
    Class<?> found = getConf().getClassByNameOrNull(name);
    if (found == null) {
      throw new IllegalStateException(
          "a " + getDefaultExtension() + " file needs " + name + ", which is neither in the image nor in `files`");
    }
    return (CompressionCodec) ReflectionUtils.newInstance(found, getConf());
  }

  @Override
  public CompressionOutputStream createOutputStream(OutputStream out) throws IOException {
    return real().createOutputStream(out);
  }

  @Override
  public CompressionOutputStream createOutputStream(OutputStream out, Compressor compressor) throws IOException {
    return real().createOutputStream(out, compressor);
  }

  @Override
  public Class<? extends Compressor> getCompressorType() {
    return real().getCompressorType();
  }

  @Override
  public Compressor createCompressor() {
    return real().createCompressor();
  }

  @Override
  public CompressionInputStream createInputStream(InputStream in) throws IOException {
    return real().createInputStream(in);
  }

  @Override
  public CompressionInputStream createInputStream(InputStream in, Decompressor decompressor) throws IOException {
    return real().createInputStream(in, decompressor);
  }

  @Override
  public Class<? extends Decompressor> getDecompressorType() {
    return real().getDecompressorType();
  }

  @Override
  public Decompressor createDecompressor() {
    return real().createDecompressor();
  }
}
