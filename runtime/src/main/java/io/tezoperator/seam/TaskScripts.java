package io.tezoperator.seam;

import io.tezoperator.proto.TaskFile;
import io.tezoperator.submit.FileSet;
import io.tezoperator.submit.FileStore;
import io.tezoperator.task.TaskMain;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Writes the shell script that starts a task JVM. Workers run the master's image, so they share its class path. */
public final class TaskScripts {
  /** Names a task's files. As part of its environment it keeps Tez from reusing a JVM that has other jars. */
  public static final String FILE_SET = "TEZ_OPERATOR_FILES";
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
    StringBuilder classPath = new StringBuilder(quote(System.getProperty("java.class.path") + ":."));
    files.jars().forEach(jar -> classPath.append(quote(":./" + jar.getPath())));

    StringBuilder script = new StringBuilder("export USER=" + quote(user) + "\n");
    new TreeMap<>(environment).forEach((name, value) -> {
      if (VARIABLE.matcher(name).matches()) {
        script.append("export ").append(name).append("=\"").append(value).append("\"\n");
      }
    });
    script.append("export CLASSPATH=").append(classPath).append("\"${CLASSPATH:+:$CLASSPATH}\"\n")
        .append("export ").append(quote("NM_AUX_SERVICE_" + shuffleService + "="
            + Base64.getEncoder().encodeToString(Launcher.shufflePort().array()))).append("\n")
        .append("exec ").append(quote(System.getProperty("java.home") + "/bin/java")).append(' ').append(opens)
        .append(" -XX:+ExitOnOutOfMemoryError -XX:-UsePerfData ").append(quote("-Duser.name=" + user)).append(' ')
        .append(javaOpts.strip().replace("container.log.dir=<LOG_DIR>", "container.log.dir=."))
        .append(" -Dlog4j.configuration=tez-operator-log4j.properties -Djava.io.tmpdir=\"$PWD/tmp\" ")
        .append(TaskMain.class.getName());

    List<TaskFile> all = new ArrayList<>(files.files());
    all.add(settings);
    return new TaskLaunch(script.toString(), all);
  }

  private static String quote(String text) {
    return "'" + text.replace("'", "'\\''") + "'";
  }
}
