package io.tezoperator.launch;

import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * What a client's files need of a JVM in order to work as on YARN, where they come before all of the image's jars. Each
 * is slower than the one before it.
 */
public enum Need {
  /** They can join a JVM that is running. */
  NOTHING,
  /** They hold something that a JVM reads once, as it starts. */
  NEW_JVM,
  /** They replace something in the archived jars, so their JVM must do without the archive. */
  FIRST_PLACE;

  private static final String SERVICES = "META-INF/services/";
  /** The order of their providers does not matter. RunningJvm has the first two read again. */
  private static final Set<String> LATE_SERVICES = Set.of("org.apache.hadoop.fs.FileSystem",
      "org.apache.hadoop.security.token.TokenIdentifier", "java.sql.Driver", "java.time.chrono.Chronology");
  private static final Pattern OF_JAVA = Pattern.compile("(javax?|jdk|sun|com\\.sun|org\\.xml|org\\.w3c)\\..*");
  private static final Pattern READ_AT_START =
      Pattern.compile("(core|hdfs|yarn|mapred|tez|hive\\w*)-site\\.xml|[^/]*\\.so(\\.[\\d.]+)?");
  private static final Pattern WITHIN_FOLDER = Pattern.compile("|\\$(PWD|\\{PWD})(/(?!.*\\.\\.)[\\w./*-]*)?");
  private static final Pattern SITE_FOLDER = Pattern.compile("\\$(HADOOP_CONF_DIR|\\{HADOOP_CONF_DIR})");

  public Need and(Need other) {
    return compareTo(other) >= 0 ? this : other;
  }

  /** Nothing is known of what lies outside a JVM's own folder. */
  static Need ofClassPath(String classPath, boolean hasSiteFolder) {
    return Stream.of(classPath.split(":")).map(entry -> {
      if (SITE_FOLDER.matcher(entry).matches()) {
        return hasSiteFolder ? NEW_JVM : NOTHING;
      }
      return WITHIN_FOLDER.matcher(entry).matches() ? NOTHING : FIRST_PLACE;
    }).reduce(NOTHING, Need::and);
  }

  /** For a file that is no jar. */
  static Need ofFile(String path, Map<String, Long> archived) {
    String name = path.substring(path.lastIndexOf('/') + 1);
    return name.endsWith(".class") ? FIRST_PLACE : ofEntry(name, -1, archived);
  }

  /** Both maps give the CRC of each entry by its name. */
  static Need ofJar(Map<String, Long> entries, Map<String, Long> archived) {
    // The image has the last release of Protocol Buffers 3, which runs the code of all earlier ones. Hive brings one.
    boolean hasProtobuf3 = entries.containsKey("com/google/protobuf/GeneratedMessageV3.class")
        && !entries.containsKey("com/google/protobuf/RuntimeVersion.class");
    Need need = NOTHING;
    for (Map.Entry<String, Long> entry : entries.entrySet()) {
      String name = entry.getKey();
      if (!(hasProtobuf3 && (name.startsWith("com/google/protobuf/") || name.startsWith("google/protobuf/")))) {
        need = need.and(ofEntry(name, entry.getValue(), archived));
      }
    }
    return need;
  }

  private static Need ofEntry(String name, long checksum, Map<String, Long> archived) {
    if (name.endsWith("/")) {
      return NOTHING;
    }
    if (name.startsWith(SERVICES)) {
      return ofService(name.substring(SERVICES.length()), checksum, archived);
    }
    if (archived.getOrDefault(name, checksum) != checksum && !describesItsJar(name)) {
      return FIRST_PLACE;
    }
    return name.indexOf('/') < 0 && READ_AT_START.matcher(name).matches() ? NEW_JVM : NOTHING;
  }

  private static Need ofService(String service, long checksum, Map<String, Long> archived) {
    if (LATE_SERVICES.contains(service)) {
      return NOTHING;
    }
    if (archived.getOrDefault(SERVICES + service, checksum) != checksum) {
      return FIRST_PLACE;
    }
    boolean mayHaveBeenRead =
        OF_JAVA.matcher(service).matches() || archived.containsKey(service.replace('.', '/') + ".class");
    return mayHaveBeenRead ? NEW_JVM : NOTHING;
  }

  private static boolean describesItsJar(String name) {
    return Stream.of("META-INF/", "module-info.class", "LICENSE", "NOTICE", "README").anyMatch(name::startsWith);
  }
}
