package io.tezoperator.steps;

import java.util.ArrayList;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Splits a script into statements as Beeline does: line by line, without its comments and its lines' indentation.
 *
 * <p>Beeline knows nothing of block comments and backticks, and breaks a statement with a semicolon or a quote inside
 * one. Here they count, but only in SQL. In a command such as `dfs` or `set` they are plain text, as in a glob.
 */
final class Statements {
  /** A statement, with the line on which it begins. */
  record Statement(int line, String text) {}

  /** Stands for bytes that were not UTF-8, which do no harm in a comment. */
  static final char UNREADABLE = '\0';

  /** What Hive does not hand to its parser of SQL, Beeline's own commands, and a variable that may be either. */
  private static final Pattern COMMAND = Pattern.compile(
      "(?i)!|\\$\\{|(set|reset|dfs|add|list|source|compile|crypto|erasure|delete\\s+(jar|file|archive)s?)(\\s|$)");
  private static final char NO_QUOTE = ' ';

  private final List<Statement> found = new ArrayList<>();
  private final StringBuilder current = new StringBuilder();
  /** No block comment can begin on a later line, since it would never end. */
  private int lastLineThatEndsAComment;
  private int line;
  private int firstLine;
  private boolean isCommand;
  private boolean isInComment;
  private char quote = NO_QUOTE;

  private Statements() {}

  /** Throws an IllegalArgumentException that names the line. */
  static List<Statement> of(String script) {
    Statements statements = new Statements();
    List<String> lines = script.replaceFirst("^\uFEFF", "").lines().map(String::trim).toList();
    for (int i = 0; i < lines.size(); i++) {
      if (lines.get(i).contains("*/")) {
        statements.lastLineThatEndsAComment = i + 1;
      }
    }
    lines.forEach(statements::read);
    statements.requireClosedQuote();
    statements.endStatement();
    return statements.found;
  }

  private void read(String text) {
    line++;
    if (text.isEmpty() || (quote == NO_QUOTE && !isInComment && (text.startsWith("#") || text.startsWith("--")))) {
      return;
    }
    if (!current.isEmpty()) {
      current.append('\n');
    }
    int lastEndOfComment = text.lastIndexOf("*/");
    int at = 0;
    while (at < text.length()) {
      if (isInComment) {
        at = readComment(text, at);
      } else if (quote == NO_QUOTE && text.startsWith("--", at)) {
        dropTrailingSpace();
        break;
      } else if (startsComment(text, at, lastEndOfComment)) {
        isInComment = true;
        current.append(current.isEmpty() ? "" : "/*");
        at += 2;
      } else {
        at = readCode(text, at);
      }
    }
    if (isCommand && text.endsWith(";")) {
      // The quote would take in the next statements, and they would never run.
      requireClosedQuote();
    }
    if (!current.isEmpty() && current.charAt(0) == '!') {
      endStatement();
    }
  }

  private boolean startsComment(String text, int at, int lastEndOfComment) {
    boolean canEnd = line < lastLineThatEndsAComment || lastEndOfComment >= at + 2;
    return quote == NO_QUOTE && !isCommand && canEnd && text.startsWith("/*", at);
  }

  /** A comment inside a statement is kept, since it may be a hint. Returns where to read on. */
  private int readComment(String text, int start) {
    int close = text.indexOf("*/", start);
    int end = close < 0 ? text.length() : close + 2;
    isInComment = close < 0;
    if (!current.isEmpty()) {
      current.append(text.substring(start, end).replace(UNREADABLE, '?'));
    }
    return end;
  }

  /** Reads one character, or a backslash with the one after it. Returns where to read on. */
  private int readCode(String text, int at) {
    char c = text.charAt(at);
    if (c == ';' && quote == NO_QUOTE) {
      endStatement();
      return at + 1;
    }
    if (current.isEmpty()) {
      if (Character.isWhitespace(c)) {
        return at + 1;
      }
      if (c == '#') {
        // Beeline skips from here to the next semicolon, even if that ends a statement on a later line.
        throw new IllegalArgumentException("line " + line + ": a comment with # needs a line of its own; use --");
      }
      Matcher command = COMMAND.matcher(text).region(at, text.length());
      isCommand = command.lookingAt();
      firstLine = line;
    }
    if (c == '\\' && quote != '`' && at + 1 < text.length()) {
      char escaped = text.charAt(at + 1);
      if (escaped != ';' || quote != NO_QUOTE) {
        add(c);
      }
      add(escaped);
      return at + 2;
    }
    if (c == quote) {
      quote = NO_QUOTE;
    } else if (quote == NO_QUOTE && (c == '\'' || c == '"' || (c == '`' && !isCommand))) {
      quote = c;
    }
    add(c);
    return at + 1;
  }

  private void add(char c) {
    if (c == UNREADABLE) {
      throw new IllegalArgumentException("line " + line + ": this is not UTF-8; save the file as UTF-8");
    }
    current.append(c);
  }

  private void requireClosedQuote() {
    if (quote != NO_QUOTE) {
      throw new IllegalArgumentException("line " + firstLine + ": a quote is not closed");
    }
  }

  private void dropTrailingSpace() {
    while (!current.isEmpty() && current.charAt(current.length() - 1) <= ' ') {
      current.setLength(current.length() - 1);
    }
  }

  private void endStatement() {
    dropTrailingSpace();
    if (!current.isEmpty()) {
      found.add(new Statement(firstLine, current.toString()));
    }
    current.setLength(0);
    isCommand = false;
  }
}
