package io.tezoperator.sources;

import java.io.IOException;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.MapFile;
import org.apache.hadoop.mapreduce.InputSplit;
import org.apache.hadoop.mapreduce.JobContext;
import org.apache.hadoop.mapreduce.RecordReader;
import org.apache.hadoop.mapreduce.TaskAttemptContext;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;

/** Hadoop's sequence file format over our listing. The master puts it in that format's place. */
public final class SequenceFiles<K, V> extends SequenceFileInputFormat<K, V> {
  @Override
  protected List<FileStatus> listStatus(JobContext job) throws IOException {
    List<FileStatus> files = SourceFiles.of(job);
    Set<Path> indexes = mapFileIndexes(files);
    return files.stream().filter(file -> !indexes.contains(file.getPath())).toList();
  }

  /** A MapFile is a folder with the files `data` and `index`, of which only the first holds rows. */
  public static Set<Path> mapFileIndexes(List<FileStatus> files) {
    return files.stream().map(FileStatus::getPath).filter(path -> path.getName().equals(MapFile.DATA_FILE_NAME))
        .map(data -> new Path(data.getParent(), MapFile.INDEX_FILE_NAME)).collect(Collectors.toSet());
  }

  @Override
  public RecordReader<K, V> createRecordReader(InputSplit split, TaskAttemptContext context) throws IOException {
    return new NamingReader<>(super.createRecordReader(split, context));
  }
}
