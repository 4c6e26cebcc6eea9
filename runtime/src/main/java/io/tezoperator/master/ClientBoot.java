package io.tezoperator.master;

import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileStore;
import io.tezoperator.launch.TaskScripts;
import io.tezoperator.proto.FileRef;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.settings.JavaOptions;
import io.tezoperator.settings.Settings;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.tez.dag.api.TezConstants;

/**
 * Does for a client's master what YARN does before it starts one: fetches its files into the working directory, and
 * writes a script with the client's options, environment and class path. Takes the arguments of Main.
 */
public final class ClientBoot {
  private static final Pattern COMMAND = Pattern.compile("\\S+/bin/java (.*) \\S+DAGAppMaster .*", Pattern.DOTALL);
  /** The master's gRPC service needs these very versions, so only they come before the client's jars. */
  private static final Pattern PINNED = Pattern.compile(".*/(0-tez-operator|grpc|protobuf-java|guava)-[^/]*");
  /** Tez reads these two from elsewhere. */
  private static final List<String> NOT_NEEDED =
      List.of(TezConstants.TEZ_PB_BINARY_CONF_NAME, TezConstants.TEZ_AM_LOCAL_RESOURCES_PB_FILE_NAME);

  private ClientBoot() {}

  public static void main(String[] arguments) throws IOException, InterruptedException {
    MasterConfig config = Main.readConfig(arguments);
    if (config.getClient().getStandby()) {
      config = Standby.awaitClaim(config, arguments);
    }
    try {
      ClientLaunch launch = ClientLaunch.of(config);
      Map<String, LocalResource> needed = new HashMap<>(launch.context().getLocalResources());
      needed.keySet().removeAll(NOT_NEEDED);
      List<String> fetched = new ArrayList<>();
      if (!needed.isEmpty()) {
        Configuration conf = new Settings(config, launch).configuration();
        Main.logIn(config, conf, launch);
        FileStore store = new FileStore(Path.of(arguments[1], "files"));
        for (FileRef ref : ClientLaunch.refsOf(needed)) {
          List<TaskFile> files = store.keep(ref, conf);
          store.link(files, Path.of(""));
          files.forEach(file -> fetched.add(file.getPath()));
        }
      }
      boolean ownFirst = TaskScripts.hasOwnCode(launch.context().getEnvironment(), fetched.stream());
      Files.writeString(Files.createDirectories(Path.of(arguments[1])).resolve("start.sh"),
          script(launch, arguments, ownFirst));
    } catch (Refusal | IOException | RuntimeException e) {
      Main.exit(config, 1, e instanceof Refusal ? e.getMessage() : e.toString());
    }
    // A file system may have left threads behind.
    Runtime.getRuntime().halt(0);
  }

  /** The script takes the session's JVM options as its arguments. */
  private static String script(ClientLaunch launch, String[] arguments, boolean ownFirst) throws IOException {
    Matcher command = COMMAND.matcher(String.join(" ", launch.context().getCommands()));
    if (!command.matches()) {
      throw new IOException("not the command of a Tez master");
    }
    String options = JavaOptions.fromYarn("the master's options", TaskScripts.expandYarn(command.group(1)));
    // This JVM has the session's options, which may name a collector too.
    if (!String.join(" ", ManagementFactory.getRuntimeMXBean().getInputArguments()).matches(".*-XX:\\+Use\\w+GC.*")) {
      options = JavaOptions.withCollector(options, 0);
    }
    String image = System.getProperty("java.class.path");
    String pinned = Stream.of(image.split(":")).filter(PINNED.asMatchPredicate()).collect(Collectors.joining(":"));
    return TaskScripts.expandYarn(TaskScripts.exports(launch.context().getEnvironment()))
        + "export CLASSPATH=" + TaskScripts.quote(ownFirst ? pinned : image) + "\":$CLASSPATH:\""
        + TaskScripts.quote(ownFirst ? image : ".") + "\n"
        + "exec java \"$@\" " + (ownFirst ? "" : TaskScripts.archiveOption() + " ")
        + TaskScripts.withOwnLog(options) + " "
        + TaskScripts.quote("-D" + TaskScripts.IMAGE_CLASS_PATH + "=" + image) + " " + Main.class.getName() + " "
        + Stream.of(arguments).map(TaskScripts::quote).collect(Collectors.joining(" ")) + "\n";
  }
}
