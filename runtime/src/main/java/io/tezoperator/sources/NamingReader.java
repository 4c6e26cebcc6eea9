package io.tezoperator.sources;

import java.io.IOException;
import java.io.InterruptedIOException;
import org.apache.hadoop.fs.ChecksumException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.FileSplit;

/** Adds the file's name to a reader's errors. A codec reports only "Unexpected end of input stream". */
final class NamingReader<K, V> extends RecordReader<K, V> {
  private final RecordReader<K, V> reader;
  private Path file;

  NamingReader(RecordReader<K, V> reader) {
    this.reader = reader;
  }

  @Override
  public void initialize(InputSplit split, TaskAttemptContext context) throws IOException, InterruptedException {
    file = ((FileSplit) split).getPath();
    try {
      reader.initialize(split, context);
    } catch (IOException e) {
      throw named(e);
    }
  }

  @Override
  public boolean nextKeyValue() throws IOException, InterruptedException {
    try {
      return reader.nextKeyValue();
    } catch (IOException e) {
      throw named(e);
    }
  }

  /** The new exception has no cause, since status shows the root cause, and that must name the file. */
  private IOException named(IOException error) {
    if (error instanceof InterruptedIOException) {
      return error;
    }
    boolean hasSidecar = error instanceof ChecksumException && "file".equals(file.toUri().getScheme());
    String advice = hasSidecar ? ". If it was changed on purpose, remove ." + file.getName() + ".crc beside it." : "";
    IOException named = new IOException("cannot read " + file + ": " + error + advice);
    named.setStackTrace(error.getStackTrace());
    return named;
  }

  @Override
  public K getCurrentKey() throws IOException, InterruptedException {
    return reader.getCurrentKey();
  }

  @Override
  public V getCurrentValue() throws IOException, InterruptedException {
    return reader.getCurrentValue();
  }

  @Override
  public float getProgress() throws IOException, InterruptedException {
    return reader.getProgress();
  }

  @Override
  public void close() throws IOException {
    reader.close();
  }
}
