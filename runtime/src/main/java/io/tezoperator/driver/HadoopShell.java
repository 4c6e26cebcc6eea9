package io.tezoperator.driver;

import java.io.File;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * A script's `hadoop fs`. Where a shared volume stands in for HDFS, one file system serves both sides of a copy. So
 * each relative path is first made absolute: a local one from the script's folder, and the other from the shared one.
 */
public final class HadoopShell {
  private static final Set<String> DOWNLOADS = Set.of("-get", "-getmerge", "-copyToLocal");
  private static final Set<String> UPLOADS = Set.of("-put", "-copyFromLocal", "-moveFromLocal", "-appendToFile");
  private static final Set<String> OPTIONS_WITH_A_VALUE = Set.of("-t", "-q");

  private HadoopShell() {}

  public static void main(String[] arguments) throws Exception {
    Configuration conf = new Configuration();
    List<String> words = new ArrayList<>(List.of(new GenericOptionsParser(conf, arguments).getRemainingArgs()));
    boolean isCopy = !words.isEmpty() && (DOWNLOADS.contains(words.get(0)) || UPLOADS.contains(words.get(0)));
    if (isCopy && "file".equals(FileSystem.getDefaultUri(conf).getScheme())) {
      String shared = FileSystem.get(conf).getWorkingDirectory().toUri().getPath() + "/";
      // The shell reads a local path as a URI.
      makeAbsolute(words, new File("").getAbsoluteFile().toURI().getRawPath(), shared);
    }
    FsShell shell = new FsShell(conf);
    int code = shell.run(words.toArray(String[]::new));
    shell.close();
    System.exit(code);
  }

  private static void makeAbsolute(List<String> words, String local, String shared) {
    int first = 1;
    while (first < words.size() && words.get(first).matches("-.+")) {
      first += OPTIONS_WITH_A_VALUE.contains(words.get(first)) ? 2 : 1;
    }
    if (words.size() == first + 1 && !Set.of("-getmerge", "-appendToFile").contains(words.get(0))) {
      words.add(".");
    }
    for (int i = first; i < words.size(); i++) {
      boolean isTarget = i == words.size() - 1;
      boolean isLocal = isTarget == DOWNLOADS.contains(words.get(0));
      // A dash is the standard input.
      if (!words.get(i).matches("(?s)-|/.*|[\\w+.-]+:/.*")) {
        words.set(i, (isLocal ? local : shared) + words.get(i));
      }
    }
  }
}
