package io.tezoperator.steps;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import io.tezoperator.sources.Glob;
import io.tezoperator.storage.Names;
import io.tezoperator.tokens.FileSystems;
import java.io.IOException;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Looks at paths for the DAGs of one session: for `waitFor`, and for expressions that test them. */
public final class Lookout {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final long SHORTEST_PAUSE_MILLIS = 2_000;
  private static final long LONGEST_PAUSE_MILLIS = 30_000;

  /** One call to the operator's gateway. */
  public interface Gateway {
    String call(String verb, String json) throws IOException;
  }

  private final String workingDirectory;
  private final Configuration conf;
  /** By their keys. */
  private final Map<String, JsonNode> looks = new ConcurrentHashMap<>();
  /** A file system that does not answer holds up only one of these. */
  private final ScheduledExecutorService threads = Executors.newScheduledThreadPool(8);

  public Lookout(String workingDirectory, Configuration conf) {
    this.workingDirectory = workingDirectory;
    this.conf = conf;
  }

  /** For a local run, which has no gateway. Both the look and its answer are JSON. */
  public String lookOnce(String look) throws IOException {
    return answer(JSON.readTree(look)).toString();
  }

  /** Goes on until the pod is deleted. */
  public void serve(Gateway gateway) throws InterruptedException {
    while (true) {
      try {
        JsonNode list = JSON.readTree(gateway.call("looks", JSON.writeValueAsString(looks.keySet())));
        Set<String> open = new HashSet<>();
        list.path("open").forEach(key -> open.add(key.asText()));
        looks.keySet().retainAll(open);
        for (JsonNode look : list.path("new")) {
          if (looks.putIfAbsent(look.path("key").asText(), look) == null) {
            threads.execute(() -> follow(gateway, look, null, SHORTEST_PAUSE_MILLIS));
          }
        }
      } catch (IOException e) {
        System.err.println("tez-operator: " + e.getMessage());
      }
      Thread.sleep(SHORTEST_PAUSE_MILLIS);
    }
  }

  /** Looks again and again, ever less often, and tells each answer that differs from the last. */
  private void follow(Gateway gateway, JsonNode look, JsonNode lastTold, long pauseMillis) {
    if (looks.get(look.path("key").asText()) != look) {
      return;
    }
    ObjectNode answer = answer(look);
    JsonNode told = answer.equals(lastTold) || tell(gateway, answer) ? answer : lastTold;
    if (told == null || !told.has("seen")) {
      long next = Math.min(LONGEST_PAUSE_MILLIS, pauseMillis + pauseMillis / 10);
      threads.schedule(() -> follow(gateway, look, told, next), pauseMillis, TimeUnit.MILLISECONDS);
    }
  }

  private static boolean tell(Gateway gateway, JsonNode answer) {
    try {
      gateway.call("answer", answer.toString());
      return true;
    } catch (IOException e) {
      System.err.println("tez-operator: " + e.getMessage());
      return false;
    }
  }

  private ObjectNode answer(JsonNode look) {
    ObjectNode answer = JSON.createObjectNode().put("dag", look.path("dag").asText())
        .put("key", look.path("key").asText());
    ObjectNode seen = JSON.createObjectNode();
    for (JsonNode entry : look.path("paths")) {
      try {
        Path path = resolve(entry.asText());
        FileSystem fs = FileSystems.of(path, conf);
        boolean exists = !Glob.all(fs, path).isEmpty();
        if (!look.path("untilPresent").asBoolean()) {
          seen.set(entry.asText(), facts(fs, path).put("exists", exists));
        } else if (!exists) {
          return answer.put("obstacle", fs.makeQualified(path).toString());
        }
      } catch (IOException | RuntimeException e) {
        String cause = e.toString().lines().findFirst().orElse("");
        return answer.put("obstacle", entry.asText() + ", which cannot be looked at: " + cause);
      }
    }
    return answer.set("seen", seen);
  }

  private Path resolve(String path) throws IOException {
    if (path.matches("(?s)[A-Za-z][A-Za-z0-9+.-]*:/.*") || (workingDirectory.isEmpty() && path.startsWith("/"))) {
      return new Path(path);
    }
    if (workingDirectory.isEmpty()) {
      throw new IOException("it is relative, but the session has no workingDirectory");
    }
    return Names.child(new Path(workingDirectory), path);
  }

  private static ObjectNode facts(FileSystem fs, Path path) throws IOException {
    ObjectNode facts = JSON.createObjectNode().put("fileSize", -1).put("dirSize", -1).put("blockSize", -1);
    if (!fs.exists(path)) {
      return facts;
    }
    FileStatus status = fs.getFileStatus(path);
    if (status.isDirectory()) {
      facts.put("dirSize", Names.entries(fs, path).stream().filter(FileStatus::isFile).mapToLong(FileStatus::getLen)
          .sum());
    }
    return facts.put("isDir", status.isDirectory()).put("fileSize", status.getLen())
        .put("blockSize", status.getBlockSize());
  }
}
