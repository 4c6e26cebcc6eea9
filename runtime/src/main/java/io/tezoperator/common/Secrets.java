package io.tezoperator.common;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The values of the session's Secrets, which no log line or message of this JVM may show. */
public final class Secrets {
  /** Begins the names of the settings that hold them. */
  public static final String PREFIX = "tez-operator.secret.";
  /** Hiding a shorter value, such as "true", would garble messages and protect nothing. */
  private static final int SHORTEST = 5;
  private static final Set<String> VALUES = ConcurrentHashMap.newKeySet();

  private Secrets() {}

  /** By lines, since a stack trace is logged line by line. */
  public static void hide(String value) {
    value.lines().filter(line -> line.length() >= SHORTEST).forEach(VALUES::add);
  }

  public static String redact(String text) {
    String safe = text;
    for (String value : VALUES) {
      safe = safe.replace(value, "[secret]");
    }
    return safe;
  }
}
