package io.tezoperator.common;

import java.util.stream.Collectors;

/** Keeps users' exceptions to a size that a master can hold, once for each attempt of each task. */
public final class Diagnostics {
  private static final int LONGEST_LINE = 2000;
  private static final int LIMIT = 32 << 10;
  private static final String GAP = " [...]";

  private Diagnostics() {}

  /** Cuts each long line, and then the middle of a long text, so that the stack trace after a message survives. */
  public static String abridged(String text) {
    String lines = Secrets.redact(text).lines()
        .map(line -> line.length() > LONGEST_LINE ? line.substring(0, LONGEST_LINE) + GAP : line)
        .collect(Collectors.joining("\n"));
    if (lines.length() <= LIMIT) {
      return lines;
    }
    return lines.substring(0, LIMIT / 2) + GAP + lines.substring(lines.length() - LIMIT / 2);
  }
}
