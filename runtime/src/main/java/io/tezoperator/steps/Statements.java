package io.tezoperator.steps;

import java.util.ArrayList;
import java.util.List;

/** Splits a script of SQL at its semicolons, by Hive's rules for quotes and comments. */
final class Statements {
  /** A statement, with the line on which it begins. */
  record Statement(int line, String text) {}

  private final List<Statement> found = new ArrayList<>();
  private final StringBuilder current = new StringBuilder();
  private int line = 1;
  private int firstLine;

  private Statements() {}

  static List<Statement> of(String script) {
    Statements statements = new Statements();
    statements.read(script.replaceFirst("^\uFEFF", "").replace("\r\n", "\n"));
    return statements.found;
  }

  private void read(String script) {
    int at = 0;
    while (at < script.length()) {
      int end = endOfToken(script, at);
      String token = script.substring(at, end);
      boolean isComment = token.startsWith("--") || (token.startsWith("/*") && current.isEmpty());
      if (token.equals(";")) {
        endStatement();
      } else if (!isComment && !(current.isEmpty() && token.isBlank())) {
        firstLine = current.isEmpty() ? line : firstLine;
        current.append(token.equals("\\;") ? ";" : token);
      }
      line += (int) token.chars().filter(c -> c == '\n').count();
      at = end;
    }
    endStatement();
  }

  private void endStatement() {
    if (!current.isEmpty()) {
      found.add(new Statement(firstLine, current.toString().strip()));
    }
    current.setLength(0);
  }

  /** A token is a comment, a quoted text, an escaped semicolon, or else one character. */
  private int endOfToken(String script, int start) {
    char first = script.charAt(start);
    if (script.startsWith("--", start)) {
      return script.indexOf('\n', start) < 0 ? script.length() : script.indexOf('\n', start);
    }
    if (script.startsWith("/*", start) && script.indexOf("*/", start + 2) >= 0) {
      return script.indexOf("*/", start + 2) + 2;
    }
    if ("'\"`".indexOf(first) < 0) {
      return start + (script.startsWith("\\;", start) ? 2 : 1);
    }
    for (int at = start + 1; at < script.length(); at++) {
      if (script.charAt(at) == first) {
        return at + 1;
      }
      at += script.charAt(at) == '\\' && first != '`' ? 1 : 0;
    }
    throw new IllegalArgumentException("line " + line + ": a quote is not closed");
  }
}
