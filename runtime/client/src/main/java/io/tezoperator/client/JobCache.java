package io.tezoperator.client;

import java.io.IOException;
import java.net.URI;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.MRJobConfig;

/** A job's distributed cache, which is two lists in its settings. */
enum JobCache {
  FILES(MRJobConfig.CACHE_FILES),
  ARCHIVES(MRJobConfig.CACHE_ARCHIVES);

  private final String key;

  JobCache(String key) {
    this.key = key;
  }

  /**
   * Hadoop copies nothing into the job's folder that is on the same file system already. So it loses such a file of
   * `-libjars`, and with a folder on a volume it leaves files on the client's own disk, where no task can see them.
   */
  static void complete(Configuration job, Path jobFolder) throws IOException {
    boolean hasWildcard = Stream.of(job.getTrimmedStrings(FILES.key)).anyMatch(entry -> entry.endsWith("/*"));
    for (String entry : job.getTrimmedStrings(MRJobConfig.CLASSPATH_FILES)) {
      Path jar = new Path(entry);
      if (hasWildcard && !isIn(jobFolder, jar) && !FILES.has(job, jar)) {
        FILES.add(job, jar, jar.getName());
      }
    }
    if (qualified(jobFolder, job).getScheme().equals("file")) {
      FILES.copyLocalEntries(job, jobFolder);
      ARCHIVES.copyLocalEntries(job, jobFolder);
    }
  }

  void add(Configuration job, Path file, String linkName) throws IOException {
    FileStatus status = file.getFileSystem(job).getFileStatus(file);
    append(job, key, qualified(file, job) + "#" + new Path(linkName).toUri());
    append(job, key + ".filesizes", Long.toString(status.getLen()));
    append(job, key + ".timestamps", Long.toString(status.getModificationTime()));
    append(job, key + ".visibilities", "false");
  }

  private boolean has(Configuration job, Path file) {
    return Stream.of(job.getTrimmedStrings(key))
        .anyMatch(entry -> URI.create(entry).getPath().equals(file.toUri().getPath()));
  }

  private void copyLocalEntries(Configuration job, Path jobFolder) throws IOException {
    FileSystem fs = jobFolder.getFileSystem(job);
    String[] entries = job.getTrimmedStrings(key);
    for (int i = 0; i < entries.length; i++) {
      URI uri = URI.create(entries[i]);
      Path file = new Path(uri.getScheme(), uri.getAuthority(), uri.getPath());
      if (qualified(file, job).getScheme().equals("file") && !isIn(jobFolder, file)) {
        Path copy = new Path(jobFolder, name() + "-" + i + "/" + file.getName());
        FileUtil.copy(fs, file, fs, copy, false, job);
        entries[i] = qualified(copy, job) + (uri.getRawFragment() == null ? "" : "#" + uri.getRawFragment());
        job.setStrings(key, entries);
      }
    }
  }

  private static boolean isIn(Path folder, Path file) {
    return file.toUri().getPath().startsWith(folder.toUri().getPath() + "/");
  }

  static URI qualified(Path path, Configuration conf) throws IOException {
    return path.getFileSystem(conf).makeQualified(path).toUri();
  }

  private static void append(Configuration conf, String key, String value) {
    String before = conf.get(key, "");
    conf.set(key, before.isEmpty() ? value : before + "," + value);
  }
}
