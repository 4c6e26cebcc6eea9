package io.tezoperator.sources;

import java.io.IOException;
import java.util.List;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;

/** Hadoop's text format over our listing. The master puts it in that format's place. */
public final class TextFiles extends TextInputFormat {
  @Override
  protected List<FileStatus> listStatus(JobContext job) throws IOException {
    return SourceFiles.of(job);
  }

  @Override
  public RecordReader<LongWritable, Text> createRecordReader(InputSplit split, TaskAttemptContext context) {
    return new NamingReader<>(super.createRecordReader(split, context));
  }
}
