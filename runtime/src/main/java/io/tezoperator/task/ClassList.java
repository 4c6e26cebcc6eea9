package io.tezoperator.task;

import java.io.File;
import java.io.IOException;
import java.util.regex.Pattern;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/** Prints the classes that masters and tasks need only on a cluster, for the image's class archive. */
public final class ClassList {
  private static final Pattern WANTED =
      Pattern.compile("(io/tezoperator|org/apache/tez/(client|dag|http|runtime|common)"
      + "|org/apache/hadoop/(ipc|security|io/retry|metrics2|thirdparty/protobuf"
      + "|yarn/(api/(proto.*)?records|client|factories|security)))/.*\\.class");

  private ClassList() {}

  public static void main(String[] unused) throws IOException {
    for (String jar : System.getProperty("java.class.path").split(File.pathSeparator)) {
      try (ZipFile entries = new ZipFile(jar)) {
        entries.stream().map(ZipEntry::getName).filter(WANTED.asMatchPredicate())
            .forEach(name -> System.out.println(name.substring(0, name.lastIndexOf('.'))));
      }
    }
  }
}
