package io.tezoperator.settings;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** JVM options that were written for another cluster, and usually for Java 8. */
public final class JavaOptions {
  /** A shell word, which may have spaces within quotes. */
  private static final Pattern WORD = Pattern.compile("(?:\"[^\"]*+\"|'[^']*+'|\\S)++");
  private static final Pattern FLAG = Pattern.compile("-XX:[+-]?(\\w+)(=.*)?", Pattern.DOTALL);
  private static final Pattern GONE = Pattern.compile(
      "-d64|-Xincgc|-XX:[+-]?(PrintGC\\w*Stamps|\\w*PermSize|\\w*CMS\\w*|UseConcMarkSweepGC|UseParNewGC)(=.*)?");
  private static final Pattern COLLECTOR = Pattern.compile("-XX:\\+Use\\w+GC\\b");
  private static final int SMALL_JVM_MB = 4096;

  private JavaOptions() {}

  /** For shell text that a stock client has made. It has filled in the variables that it could. */
  public static String fromYarn(String origin, String options) {
    return String.join(" ", usable(origin, Placeholders.without(origin, words(options), name -> false)));
  }

  /** Returns the options without those with which this Java could not work. None of them changes a result. */
  public static List<String> usable(String origin, List<String> options) {
    // Until a JVM has been told to unlock them, it does not admit to knowing its experimental flags.
    boolean unlocks = options.stream().anyMatch(option -> option.startsWith("-XX:+Unlock"));
    List<String> kept = new ArrayList<>();
    for (String option : options) {
      Matcher flag = FLAG.matcher(option);
      if (GONE.matcher(option).matches() || (!unlocks && flag.matches() && !isKnown(flag.group(1)))) {
        LeftOut.note(origin, option.split("=")[0], "Java " + Runtime.version().feature() + " has no such option");
      } else if (option.equals("-Djava.net.preferIPv4Stack=true") && isOnIpv6()) {
        LeftOut.note(origin, "-Djava.net.preferIPv4Stack", "the pods reach each other over IPv6");
      } else if (option.startsWith("-Xloggc:/")) {
        LeftOut.note(origin, "-Xloggc", "a pod has no such folder");
      } else {
        kept.add(option);
      }
    }
    return kept;
  }

  /** A pod sees all of its node's cores, and under G1 each small JVM would start a collector thread for every one. */
  public static String withCollector(String options, long memoryMb) {
    if (COLLECTOR.matcher(options).find()) {
      return options;
    }
    return options + (memoryMb <= SMALL_JVM_MB ? " -XX:+UseSerialGC" : " -XX:+UseParallelGC");
  }

  /** What `-Xmx` has given this JVM. */
  public static long heapMb() {
    return Long.parseLong(
        ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).getVMOption("MaxHeapSize").getValue()) >> 20;
  }

  public static List<String> words(String options) {
    // Ambari joins a placeholder to the option before it.
    String separated = Placeholders.AMBARI.matcher(options).replaceAll(it -> " " + it.group().replace(" ", "") + " ");
    return WORD.matcher(separated).results().map(java.util.regex.MatchResult::group).toList();
  }

  private static boolean isOnIpv6() {
    return System.getenv().getOrDefault("TEZ_OPERATOR_ADDRESS", "").contains(":");
  }

  private static boolean isKnown(String flag) {
    try {
      ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class).getVMOption(flag);
      return true;
    } catch (IllegalArgumentException e) {
      return false;
    }
  }
}
