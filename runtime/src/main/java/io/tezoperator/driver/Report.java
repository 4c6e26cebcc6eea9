package io.tezoperator.driver;

import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tezoperator.common.Secrets;
import io.tezoperator.logs.LogArchive;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.Reader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** How a driver ended. The first failure stands. The operator reads it as the `DriverResult` of its status. */
final class Report {
  private static final int TAIL_LIMIT = 4096;
  private static final int OUTPUT_LIMIT = 64 << 10;
  private static final Pattern NO_JVM =
      Pattern.compile("(?m)^(Error: Could not create the Java Virtual Machine|Error occurred during initialization)");
  private static final int PROGRAM_NOT_FOUND = 127;
  private static final Pattern NOT_FOUND = Pattern.compile("not found|No such file");
  private static final int MESSAGE_LIMIT = 2000;
  private static final int LONGEST_LINE = 64 << 10;

  private final ObjectNode json = new ObjectMapper().createObjectNode();
  private final StringBuilder tail = new StringBuilder();
  private boolean decided;

  synchronized void fail(String reason, String message) {
    if (!decided) {
      String safe = Secrets.redact("" + message);
      json.put("reason", reason).put("message", safe.substring(0, Math.min(safe.length(), MESSAGE_LIMIT)));
    }
    decided = true;
  }

  /** For work that the launcher has done itself. */
  synchronized void succeed(Map<String, String> outputs) {
    if (!decided) {
      outputs.forEach((name, value) -> json.with("outputs").put(name, value));
    }
    decided = true;
  }

  /** For a fault that was found before anything was touched. */
  synchronized void refuse(String reason, String message) {
    json.put("refused", !decided);
    fail(reason, message);
  }

  synchronized boolean hasFailed() {
    return json.has("reason");
  }

  synchronized void logs(String folder) {
    json.put("logs", folder);
  }

  synchronized void lostLogs(LogArchive.Shortfall shortfall) {
    if (shortfall.isLost()) {
      json.remove("logs");
    }
    note("tez-operator: " + shortfall.message() + "\n", System.err);
  }

  /** `outputs` is null unless they are captured. */
  synchronized void ended(int code, Path error, Path outputs) throws IOException {
    if (code != 0 && Files.exists(error)) {
      try (InputStream trace = Files.newInputStream(error)) {
        fail("DriverException", abridged(new String(trace.readNBytes(1 << 20), StandardCharsets.UTF_8)));
      }
    } else if (code != 0 && NO_JVM.matcher(tail).find()) {
      Stream<String> words = tail.toString().lines().filter(line -> !line.startsWith("tez-operator: "));
      fail("LaunchFailed", "its JVM did not start: " + words.collect(Collectors.joining(" ")));
    } else if (code == PROGRAM_NOT_FOUND) {
      String complaint = tail.toString().lines().filter(line -> NOT_FOUND.matcher(line).find())
          .reduce((earlier, later) -> later).map(line -> ": " + line).orElse("");
      fail("DriverFailed", "it ended with exit code " + code + ", for a program that was not found" + complaint);
    } else if (code != 0) {
      boolean outOfMemory = code == 137 || tail.indexOf("Terminating due to java.lang.OutOfMemoryError") >= 0;
      fail("DriverFailed", "it ended with exit code " + code + (outOfMemory ? ", most likely for its memory" : ""));
    } else if (outputs != null && !decided) {
      capture(outputs);
    }
    decided = true;
  }

  /** Each exception with its first frame. */
  private static String abridged(String trace) {
    return trace.replaceAll("(?m)^(\t.*\n)(?:\t.*\n)++", "$1");
  }

  private void capture(Path file) throws IOException {
    Properties properties = new Properties();
    try (InputStream content = Files.exists(file) ? Files.newInputStream(file) : InputStream.nullInputStream()) {
      if (Files.exists(file) && Files.size(file) > 1 << 20) {
        fail("OutputTooLarge", "its output file has " + Files.size(file) + " bytes; the limit is " + OUTPUT_LIMIT);
        return;
      }
      // As Oozie reads it. A file from Properties.store(OutputStream) is plain ASCII.
      properties.load(new InputStreamReader(content, StandardCharsets.UTF_8.newDecoder()));
    } catch (IllegalArgumentException | IOException e) {
      fail("OutputInvalid", "its output is not a properties file in ASCII or UTF-8: " + e);
      return;
    }
    ObjectNode outputs = json.objectNode();
    properties.stringPropertyNames().forEach(name -> outputs.put(name, properties.getProperty(name)));
    int size = outputs.toString().getBytes(StandardCharsets.UTF_8).length;
    if (size > OUTPUT_LIMIT) {
      fail("OutputTooLarge", "its outputs have " + size + " bytes as JSON; the limit is " + OUTPUT_LIMIT);
    } else if (!Secrets.redact(properties.toString()).equals(properties.toString())) {
      fail("OutputInvalid", "an output holds a value from secretConfig, which status must not show");
    } else {
      json.set("outputs", outputs);
    }
  }

  /** Passes the program's output on, line by line. */
  Thread pump(InputStream from, PrintStream to) {
    Thread thread = new Thread(() -> {
      StringBuilder line = new StringBuilder();
      try (Reader text = new BufferedReader(new InputStreamReader(from, StandardCharsets.UTF_8))) {
        for (int next = text.read(); next >= 0; next = text.read()) {
          if (line.append((char) next).length() >= LONGEST_LINE || next == '\n') {
            note(line.toString(), to);
            line.setLength(0);
          }
        }
      } catch (IOException e) {
        line.append(e);
      }
      note(line.isEmpty() ? "" : line + "\n", to);
    });
    thread.start();
    return thread;
  }

  void note(String line, PrintStream to) {
    String safe = Secrets.redact(line);
    to.print(safe);
    LogArchive.append("driver.log", safe);
    synchronized (this) {
      tail.append(safe).delete(0, Math.max(0, tail.length() - TAIL_LIMIT));
    }
  }

  synchronized String whole() {
    return json.deepCopy().put("log", tail.toString()).toString();
  }

  /**
   * Writes what fits this many bytes, for an operator that the whole report does not reach. The end of the program's
   * output gets what room is left. Returns false if there is no room for the outputs.
   */
  synchronized boolean write(Path file, int room) throws IOException {
    ObjectNode brief = json.deepCopy();
    String log = tail.toString();
    boolean hasOutputs = true;
    while (bytes(brief.put("log", log)).length > room) {
      String message = brief.path("message").asText();
      if (!log.isEmpty()) {
        log = log.substring(Math.min(log.length(), Math.max(100, log.indexOf('\n') + 1)));
      } else if (message.length() > 100) {
        brief.put("message", message.substring(0, message.length() / 2));
      } else if (brief.has("logs")) {
        brief.remove("logs");
      } else if (brief.has("outputs")) {
        brief.remove("outputs");
        brief.put("reason", "OutputLost")
            .put("message", "it succeeded, but its pod went before an operator had its outputs");
        hasOutputs = false;
      } else {
        break;
      }
    }
    Files.write(file, bytes(brief));
    return hasOutputs;
  }

  private static byte[] bytes(ObjectNode report) {
    return ("Driver: " + report).getBytes(StandardCharsets.UTF_8);
  }
}
