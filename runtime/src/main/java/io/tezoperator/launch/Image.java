package io.tezoperator.launch;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.zip.ZipFile;

/**
 * The image's class path, which has two parts. A JVM maps the classes of the first from an archive, provided that its
 * class path begins with just those jars. The second has the libraries that clients often bring in other versions.
 */
public final class Image {
  /** The system property with the image's jars, where a JVM's own class path has a client's too. */
  public static final String PROPERTY = "tez-operator.image-class-path";
  public static final String CLASS_PATH =
      System.getProperty(PROPERTY, System.getProperty("java.class.path").replaceFirst(":\\.$", ""));
  /** deploy/archive-classes.sh gives the second part's jars these names. */
  private static final Pattern SECOND_PART = Pattern.compile(":[^:]*/(lib/zz-|extra/)|$");

  private static Map<String, Long> checksums;

  private Image() {}

  /** A client's class path goes between these. The rest begins with its colon. */
  public record Parts(String archived, String rest) {}

  public static Parts parts() {
    Matcher cut = SECOND_PART.matcher(CLASS_PATH);
    cut.find();
    return new Parts(CLASS_PATH.substring(0, cut.start()), CLASS_PATH.substring(cut.start()));
  }

  /** Empty if this JVM has no archive itself. */
  public static String archiveOption() {
    return ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(argument -> argument.startsWith("-XX:SharedArchiveFile=")).map(TaskScripts::quote).findFirst()
        .orElse("");
  }

  /** The CRC of each entry in the archived jars, by its name. */
  public static synchronized Map<String, Long> checksums() throws IOException {
    if (checksums == null) {
      Map<String, Long> all = new HashMap<>(1 << 17);
      for (String jar : parts().archived().split(":")) {
        try (ZipFile zip = new ZipFile(jar)) {
          zip.stream().forEach(entry -> all.putIfAbsent(entry.getName(), entry.getCrc()));
        }
      }
      checksums = all;
    }
    return checksums;
  }
}
