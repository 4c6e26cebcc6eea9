package io.tezoperator.driver;

import io.tezoperator.common.Refusal;
import io.tezoperator.launch.TaskScripts;
import io.tezoperator.proto.DriverConfig;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Writes start.sh, which runs a `script` step with every word in quotes.
 *
 * <p>A script with an image of its own is started by a container that waits for the pipe `exit`. That sends the
 * script's output through the pipes `out` and `err`, and then its exit code. Here, a relay stands in for the script.
 */
final class ScriptProgram {
  private static final String RELAY = "cd ..; mkfifo out err; cat out & cat err >&2 & mkfifo exit; read -r code <exit; "
      + "[ -z \"$code\" ] || wait; exit \"${code:-137}\"";
  /** Oozie's shell actions find these commands on every node. */
  private static final String HADOOP = """
      #!/bin/sh
      case $1 in
        fs | dfs) class=io.tezoperator.driver.HadoopShell ;;
        jar) class=org.apache.hadoop.util.RunJar ;;
        distcp) class=org.apache.hadoop.tools.DistCp ;;
        *) echo "only hadoop fs, hdfs dfs, hadoop jar and hadoop distcp are here" >&2; exit 2 ;;
      esac
      shift
      exec %s /dev/null "$class" "$@"
      """;
  private static final int LONGEST_FIRST_LINE = 256;

  private final DriverConfig config;
  private final Path scratch;

  ScriptProgram(DriverConfig config, Path scratch) {
    this.config = config;
    this.scratch = scratch;
  }

  List<String> command(Map<String, String> environment, List<String> java) throws IOException, Refusal {
    StringBuilder start = new StringBuilder("cd " + TaskScripts.quote(scratch.resolve("work").toString()) + "\n");
    environment.forEach((name, value) -> start.append("export " + TaskScripts.quote(name + "=" + value) + "\n"));
    start.append("export OOZIE_ACTION_CONF_XML=\"$HADOOP_CONF_DIR/action.xml\" PATH=\"$PWD:$PATH\"\n");
    if (!config.getScript().getInOwnContainer()) {
      Path bin = Files.createDirectories(scratch.resolve("bin"));
      for (String name : List.of("hadoop", "hdfs")) {
        writeProgram(bin.resolve(name), HADOOP.formatted(quoted(java)));
      }
      start.append("PATH=\"$PATH\":" + TaskScripts.quote(bin.toString()) + "\n");
    }
    Path file = Files.writeString(scratch.resolve("start.sh"), start + "exec " + quoted(words()) + "\n");
    return config.getScript().getInOwnContainer() ? List.of("sh", "-c", RELAY) : List.of("sh", file.toString());
  }

  private List<String> words() throws IOException, Refusal {
    List<String> words = new ArrayList<>();
    String source = config.getScript().getSource();
    if (!source.isEmpty()) {
      words.addAll(source.startsWith("#!") ? List.of() : List.of("sh", "-e"));
      words.add(writeProgram(scratch.resolve("script"), source).toString());
    }
    words.addAll(config.getArgsList());
    refuseCarriageReturn(scratch.resolve("work").resolve(words.get(0)));
    return words;
  }

  /** The kernel would not find an interpreter with a CR in its name, and the shell would blame the script. */
  private static void refuseCarriageReturn(Path program) throws IOException, Refusal {
    if (!Files.isRegularFile(program) || !Files.isReadable(program)) {
      return;
    }
    try (InputStream content = Files.newInputStream(program)) {
      String start = new String(content.readNBytes(LONGEST_FIRST_LINE), StandardCharsets.ISO_8859_1);
      if (start.matches("(?s)#![^\n]*\r.*")) {
        throw new Refusal("InvalidScript", program.getFileName() + ", line 1: the #! line ends with a CR; save the "
            + "file with Unix line ends");
      }
    }
  }

  private static Path writeProgram(Path file, String text) throws IOException {
    Files.writeString(file, text).toFile().setExecutable(true);
    return file;
  }

  private static String quoted(List<String> words) {
    return words.stream().map(TaskScripts::quote).collect(Collectors.joining(" "));
  }
}
