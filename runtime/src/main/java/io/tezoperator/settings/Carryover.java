package io.tezoperator.settings;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Pattern;

/**
 * Decides what still applies of settings that describe another cluster: a site file's, or a stock client's.
 * It leaves out only what can change neither a result nor who may see it. Anything else stays, and fails if it is used.
 */
record Carryover(Map<String, String> owned, Predicate<String> isDefined) {
  private static final String CODECS = "io.compression.codecs";
  private static final Set<String> OPTIONAL_CLASSES =
      Set.of("tez.history.logging.service.class", "net.topology.node.switch.mapping.impl");
  private static final Set<String> OPTIONAL_FILES =
      Set.of("net.topology.script.file.name", "net.topology.table.file.name");
  private static final Pattern JAVA_OPTIONS = Pattern.compile(".*[.-](cmd-opts|command-opts|java\\.opts)");
  private static final Pattern ENVIRONMENT = Pattern.compile("tez\\..*\\.launch\\.(cluster-default\\.)?env");
  private static final Pattern TUNING = Pattern.compile("(tez|yarn|mapreduce)\\..*(\\.mb|vcores|opts|\\.env)");

  /** Returns the value to use, or nothing if the setting is left out. */
  Optional<String> valueOf(String origin, String key, String value) {
    String why;
    if (owned.containsKey(key) && !owned.get(key).equals(value.trim())) {
      why = "the operator owns it";
    } else if (OPTIONAL_CLASSES.contains(key) && !hasClass(value.trim())) {
      why = "its class is not in the image";
    } else if (OPTIONAL_FILES.contains(key) && !Files.exists(Path.of(value.trim()))) {
      why = "its file is not in the image";
    } else if (key.equals(CODECS)) {
      return Optional.of(codecs(origin, value));
    } else if (JAVA_OPTIONS.matcher(key).matches()) {
      List<String> options = Placeholders.without(origin + ", " + key, JavaOptions.words(value), isDefined);
      return Optional.of(String.join(" ", JavaOptions.usable(origin + ", " + key, options)));
    } else if (ENVIRONMENT.matcher(key).matches()) {
      List<String> entries = Placeholders.without(origin + ", " + key, List.of(value.split(",")), isDefined);
      return Optional.of(String.join(",", entries));
    } else if (TUNING.matcher(key).matches() && Placeholders.AMBARI.matcher(value).find()) {
      why = "Ambari would have filled it in";
    } else {
      return Optional.of(value);
    }
    LeftOut.note(origin, key, why);
    return Optional.empty();
  }

  /** Hadoop reads no file at all while a listed codec is missing. Without the entry, it would read LZO as text. */
  private static String codecs(String origin, String value) {
    List<String> codecs = new ArrayList<>();
    for (String name : org.apache.hadoop.util.StringUtils.getTrimmedStrings(value)) {
      String standIn = AbsentCodec.STAND_INS.get(name);
      if (standIn == null || hasClass(name)) {
        codecs.add(name);
      } else {
        LeftOut.note(origin, name, "it is not in the image, so a DAG that reads its files must bring it");
        codecs.add(standIn);
      }
    }
    return String.join(",", codecs);
  }

  private static boolean hasClass(String name) {
    return Carryover.class.getClassLoader().getResource(name.replace('.', '/') + ".class") != null;
  }
}
