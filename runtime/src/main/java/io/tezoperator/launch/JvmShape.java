package io.tezoperator.launch;

import io.tezoperator.settings.JavaOptions;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** The options and variables that a JVM must be started with, without those that Tez gives to every JVM. */
public record JvmShape(List<String> options, Map<String, String> environment) {
  /** Where a JVM that starts before its client comes looks for native libraries. The same as in a master's pod. */
  static final String LIBRARY_PATH = "$PWD:$HADOOP_COMMON_HOME/lib/native${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}";

  private static final Pattern USUAL_OPTION = Pattern.compile(String.join("|", "-server", "-XX:-UsePerfData",
      "-Djava.net.preferIPv4Stack=true", "-Dhadoop.metrics.log.level=WARN", "-Dsun.nio.ch.bugLevel=''",
      "-Dlog4j.configuratorClass=org.apache.tez.common.TezLog4jConfigurator", "-Dtez.root.logger=INFO,CLA",
      "-Dlog4j.configuration=tez-container-log4j.properties", "-Dyarn.app.container.log.dir=.*",
      "-Djava.io.tmpdir=\\$\\{?PWD}?/tmp"));
  private static final Pattern USUAL_LIBRARIES =
      Pattern.compile("|\\$\\{?(PWD}?|LD_LIBRARY_PATH}?|HADOOP_COMMON_HOME}?/lib/native/?)");
  /** Only programs read these, and not the JVM itself, so they can be set while it runs. */
  private static final Pattern LATE_VARIABLE =
      Pattern.compile("(SHELL|HADOOP_ROOT_LOGGER|TEZ_CLIENT_VERSION|TEZ_OPERATOR_\\w+)=[\\w/,.-]*");
  private static final Pattern PLAIN_OPTION =
      Pattern.compile("-(XX:[+-]\\w+|XX:\\w+=[\\d.]+\\w?|X(m[sxn]|ss)\\w+|D.*)");

  /** Both are shell text. The class path is no part of a shape. */
  public static JvmShape of(String options, Map<String, String> environment) {
    Map<String, String> unusual = new TreeMap<>(environment);
    unusual.keySet().removeAll(lateVariables(environment).keySet());
    unusual.remove("CLASSPATH");
    if (Stream.of(TaskScripts.expandYarn(unusual.getOrDefault("LD_LIBRARY_PATH", "")).split(":"))
        .allMatch(USUAL_LIBRARIES.asMatchPredicate())) {
      unusual.remove("LD_LIBRARY_PATH");
    }
    return new JvmShape(JavaOptions.words(options).stream().filter(USUAL_OPTION.asMatchPredicate().negate()).toList(),
        unusual);
  }

  public static Map<String, String> lateVariables(Map<String, String> environment) {
    Map<String, String> late = new TreeMap<>(environment);
    late.entrySet().removeIf(entry -> !LATE_VARIABLE.matcher(entry.getKey() + "=" + entry.getValue()).matches());
    return late;
  }

  /** Whether such a JVM starts without any file of its client's, which one with an agent would not. */
  public boolean isPlain() {
    return environment.isEmpty() && options.stream().allMatch(PLAIN_OPTION.asMatchPredicate());
  }

  /** A JVM may read a file that its options or variables name as it starts, so that must not come later. */
  boolean names(String path) {
    String name = path.split("/")[0];
    return Stream.concat(options.stream(), environment.values().stream()).anyMatch(text -> text.contains(name));
  }

  /**
   * Whether a master's JVM, started with these arguments, has this shape. Tez puts the heap size first if it has worked
   * that out from the memory, and then a larger pod's larger heap will do.
   */
  public boolean isMetBy(List<String> arguments, long heapMb) {
    boolean hasDefaultHeap = !options.isEmpty() && options.get(0).matches("-Xmx\\d{1,9}m");
    if (hasDefaultHeap && Long.parseLong(options.get(0).replaceAll("\\D", "")) > heapMb) {
      return false;
    }
    return environment.isEmpty() && arguments.containsAll(options.subList(hasDefaultHeap ? 1 : 0, options.size()));
  }
}
