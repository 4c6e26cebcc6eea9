package io.tezoperator.launch;

import io.tezoperator.files.FileSet;
import io.tezoperator.files.FileStore;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.task.TaskMain;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Writes the shell script that starts a task JVM. Workers run the master's image, so they share its class path. */
public final class TaskScripts {
  /** Names a task's files. As part of its environment it keeps Tez from reusing a JVM that has other jars. */
  public static final String FILE_SET = "TEZ_OPERATOR_FILES";
  /** Marks a stock client's task, which has a class path of its own. Its value is a ClassOrder. */
  public static final String FIRST = "TEZ_OPERATOR_FIRST";
  public static final int SHUFFLE_PORT = 13563;
  /**
   * The optimizing compiler waits ten to twenty times as long as usual. A loop over rows gets there in a moment all the
   * same, but the code around each task, which takes longer to compile than to run, does not. And no collection is
   * made only because classes have been loaded.
   */
  private static final String TUNING = "-XX:Tier4InvocationThreshold=100000 -XX:Tier4MinInvocationThreshold=12000"
      + " -XX:Tier4CompileThreshold=300000 -XX:Tier4BackEdgeThreshold=400000 -XX:MetaspaceSize=128m"
      + " -XX:+UseTransparentHugePages -XX:-UsePerfData";
  private static final Pattern VARIABLE = Pattern.compile("[A-Za-z_][A-Za-z0-9_]*");

  private final FileStore store;
  private final TaskFile settings;
  private final String user;
  private final String shuffleService;

  public TaskScripts(FileStore store, TaskFile settings, String user, String shuffleService) {
    this.store = store;
    this.settings = settings;
    this.user = user;
    this.shuffleService = shuffleService;
  }

  /** As on YARN, the options are shell words and each value of the environment is in double quotes. */
  public TaskLaunch launch(String javaOpts, Map<String, String> environment) throws IOException {
    FileSet files = store.fileSet(environment.get(FILE_SET));
    String jars = files.jars().stream().map(jar -> ":./" + jar.getPath()).collect(Collectors.joining());
    String classPath = quote(Image.CLASS_PATH + ":." + jars) + "\"${CLASSPATH:+:$CLASSPATH}\"";
    Need need = Need.NEW_JVM;
    if (ClassOrder.FRAMEWORK.name().equals(environment.get(FIRST))
        && ClassOrder.FRAMEWORK.putsImageFirst(files.files())) {
      classPath = beforeClients();
    } else if (environment.containsKey(FIRST)) {
      need = ClientFiles.need(environment, files.files(), store);
      classPath = need == Need.FIRST_PLACE ? "\"$CLASSPATH:\"" + quote(Image.CLASS_PATH) : aroundClients();
    }
    StringBuilder script = new StringBuilder();
    ownVariables().forEach((name, value) -> script.append("export ").append(quote(name + "=" + value)).append("\n"));
    script.append(start(environment, classPath, need == Need.FIRST_PLACE ? "" : Image.archiveOption(),
        quote("-Duser.name=" + user) + " " + withOwnLog(javaOpts), TaskMain.class));

    List<TaskFile> all = new ArrayList<>(files.files());
    all.add(settings);
    JvmShape shape = JvmShape.of(javaOpts, environment);
    boolean canJoin = need == Need.NOTHING && files.files().stream().noneMatch(file -> shape.names(file.getPath()));
    return new TaskLaunch(script.toString(), all, canJoin ? shape : null,
        files.files().isEmpty() ? "" : ClientFiles.classPath(environment));
  }

  /** For a JVM that starts before its tasks are known. It gets its user and its files later. */
  public static TaskLaunch ahead(String javaOpts, Map<String, String> environment, Class<?> main) {
    JvmShape shape = JvmShape.of(javaOpts, environment);
    String script = "export LD_LIBRARY_PATH=\"" + JvmShape.LIBRARY_PATH + "\"\n"
        + start(shape.environment(), quote(Image.CLASS_PATH + ":."), Image.archiveOption(), withOwnLog(javaOpts), main);
    return new TaskLaunch(script, List.of(), shape, "");
  }

  /** What a JVM that was started ahead can be told as soon as there is a client. The files are those to load from. */
  public TaskInput preparation(Map<String, String> mastersEnvironment, List<TaskFile> files) {
    TaskAssignment message = TaskAssignment.newBuilder().putAllVariables(ownVariables())
        .setClassPath(files.isEmpty() ? "" : ClientFiles.classPath(mastersEnvironment)).build();
    return new TaskInput(message, Stream.concat(Stream.of(settings), files.stream()).toList());
  }

  /** The variables that a JVM lacks if it was started ahead. */
  public Map<String, String> lateVariables(Map<String, String> environment) {
    Map<String, String> variables = JvmShape.lateVariables(environment);
    variables.putAll(ownVariables());
    return variables;
  }

  private Map<String, String> ownVariables() {
    return new TreeMap<>(Map.of("USER", user,
        "NM_AUX_SERVICE_" + shuffleService, Base64.getEncoder().encodeToString(shufflePort().array())));
  }

  private static String start(Map<String, String> environment, String classPath, String archive, String options,
      Class<?> main) {
    String opens = ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(it -> it.startsWith("--add-opens=")).map(TaskScripts::quote).collect(Collectors.joining(" "));
    // As on YARN. Otherwise glibc gives a JVM eight arenas of 64 MiB for each of the node's cores.
    return "export MALLOC_ARENA_MAX=\"${MALLOC_ARENA_MAX:-4}\"\n" + exports(environment)
        + "export CLASSPATH=" + classPath + "\n"
        + String.join(" ", "exec", quote(System.getProperty("java.home") + "/bin/java"), opens, archive,
            "-XX:+ExitOnOutOfMemoryError", TUNING, options, "-Djava.io.tmpdir=\"$PWD/tmp\"", main.getName());
  }

  /** Shell text for a class path that has the client's between the image's two parts. */
  public static String aroundClients() {
    Image.Parts image = Image.parts();
    return quote(image.archived()) + "\":$CLASSPATH\"" + quote(image.rest());
  }

  /** Shell text for a class path that has all of the image before the client's. */
  public static String beforeClients() {
    return quote(Image.CLASS_PATH) + "\":$CLASSPATH\"";
  }

  /** Each value is shell text in double quotes, as on YARN. */
  public static String exports(Map<String, String> environment) {
    return new TreeMap<>(environment).entrySet().stream().filter(entry -> VARIABLE.matcher(entry.getKey()).matches())
        .map(entry -> "export " + entry.getKey() + "=\"" + entry.getValue() + "\"\n")
        // A shell fails on a variable such as ${hdp.version}. It stays text, as part of a path that leads nowhere.
        .map(line -> line.replaceAll("(?<!\\\\)\\$(?=\\{[\\w-]+\\.[\\w.-]+})", "\\\\\\$"))
        .collect(Collectors.joining());
  }

  /** Sends Tez's log to standard error, where YARN's would go to a folder. */
  public static String withOwnLog(String javaOpts) {
    return javaOpts.strip().replace("log.dir=<LOG_DIR>", "log.dir=.")
        + " -Dlog4j.configuration=tez-operator-log4j.properties";
  }

  /** For shell text from a stock client or its plan, in which YARN would expand these. */
  public static String expandYarn(String text) {
    return text.replace("<LOG_DIR>", ".").replace("<CPS>", ":").replaceAll("\\{\\{(\\w+)}}", "\\${$1}");
  }

  /** The port in the form in which a NodeManager's shuffle service announces it. */
  public static ByteBuffer shufflePort() {
    return ByteBuffer.allocate(Integer.BYTES).putInt(SHUFFLE_PORT).flip();
  }

  public static String quote(String text) {
    return "'" + text.replace("'", "'\\''") + "'";
  }
}
