package com.example;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.util.Comparator;
import java.util.Optional;
import java.util.Properties;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;

/** Finds the latest day's folder below its argument, and passes its name on as Oozie's Java actions do. */
public final class PickDay {
  private PickDay() {}

  public static void main(String[] arguments) throws IOException {
    Path days = new Path(arguments[0]);
    Optional<String> latest = Stream.of(days.getFileSystem(new Configuration()).listStatus(days))
        .filter(FileStatus::isDirectory).map(day -> day.getPath().getName()).max(Comparator.naturalOrder());
    Properties outputs = new Properties();
    outputs.setProperty("ready", String.valueOf(latest.isPresent()));
    latest.ifPresent(day -> outputs.setProperty("day", day));
    try (OutputStream file = new FileOutputStream(System.getProperty("oozie.action.output.properties"))) {
      outputs.store(file, null);
    }
  }
}
