package io.tezoperator.launch;

import io.tezoperator.files.FileSet;
import io.tezoperator.files.FileStore;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.task.TaskMain;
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
  /** Marks a stock client's task, whose own class path comes first, as on YARN. */
  public static final String OWN_ORDER = "TEZ_OPERATOR_OWN_ORDER";
  /** The system property with the image's jars, where the master's own class path has a client's too. */
  public static final String IMAGE_CLASS_PATH = "tez-operator.image-class-path";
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
  private final String opens = ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
      .filter(argument -> argument.startsWith("--add-opens=")).map(TaskScripts::quote).collect(Collectors.joining(" "));

  public TaskScripts(FileStore store, TaskFile settings, String user, String shuffleService) {
    this.store = store;
    this.settings = settings;
    this.user = user;
    this.shuffleService = shuffleService;
  }

  /** As on YARN, the options are shell words and each value of the environment is in double quotes. */
  public TaskLaunch launch(String javaOpts, Map<String, String> environment) {
    FileSet files = store.fileSet(environment.get(FILE_SET));
    String image = System.getProperty(IMAGE_CLASS_PATH, System.getProperty("java.class.path"));
    String jars = files.jars().stream().map(jar -> ":./" + jar.getPath()).collect(Collectors.joining());
    boolean ownFirst =
        environment.containsKey(OWN_ORDER) && hasOwnCode(environment, files.files().stream().map(TaskFile::getPath));
    String classPath = ownFirst ? "\"$CLASSPATH:\"" + quote(image)
        : quote(image + ":." + jars) + "\"${CLASSPATH:+:$CLASSPATH}\"";

    StringBuilder script = new StringBuilder("export USER=" + quote(user) + "\n");
    // As on YARN. Otherwise glibc gives a JVM eight arenas of 64 MiB for each of the node's cores.
    script.append("export MALLOC_ARENA_MAX=\"${MALLOC_ARENA_MAX:-4}\"\n").append(exports(environment));
    script.append("export CLASSPATH=").append(classPath).append("\n")
        .append("export ").append(quote("NM_AUX_SERVICE_" + shuffleService + "="
            + Base64.getEncoder().encodeToString(shufflePort().array()))).append("\n")
        .append("exec ").append(quote(System.getProperty("java.home") + "/bin/java")).append(' ').append(opens)
        .append(ownFirst ? "" : " " + archiveOption())
        .append(" -XX:+ExitOnOutOfMemoryError " + TUNING + " ").append(quote("-Duser.name=" + user)).append(' ')
        .append(withOwnLog(javaOpts)).append(" -Djava.io.tmpdir=\"$PWD/tmp\" ")
        .append(TaskMain.class.getName());

    List<TaskFile> all = new ArrayList<>(files.files());
    all.add(settings);
    return new TaskLaunch(script.toString(), all);
  }

  /** If a client brings no code, the order of its class path does not matter, and the image's jars can come first. */
  public static boolean hasOwnCode(Map<String, String> environment, Stream<String> files) {
    String classPath = expandYarn(environment.getOrDefault("CLASSPATH", ""));
    return files.anyMatch(name -> name.matches("(?is).*\\.(jar|class)"))
        || Stream.of(classPath.split(":")).anyMatch(entry -> !entry.matches("|\\$\\{?(PWD|HADOOP_CONF_DIR)\\b.*"));
  }

  /** Lets a JVM map the image's classes, provided that its class path begins with the image's jars. */
  public static String archiveOption() {
    return ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(argument -> argument.startsWith("-XX:SharedArchiveFile=")).map(TaskScripts::quote).findFirst()
            .orElse("");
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
