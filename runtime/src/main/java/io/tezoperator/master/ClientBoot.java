package io.tezoperator.master;

import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileStore;
import io.tezoperator.launch.ClassOrder;
import io.tezoperator.launch.ClientFiles;
import io.tezoperator.launch.Image;
import io.tezoperator.launch.JvmShape;
import io.tezoperator.launch.Need;
import io.tezoperator.launch.RunningJvm;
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
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.tez.dag.api.TezConstants;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Does for a client's master what YARN does before it starts one, and fetches its files into the working directory.
 * If this JVM can be what the client has asked for, it goes on as the master. Otherwise it leaves a script that starts
 * another, with the client's options, environment and class path. Takes the arguments of Main.
 */
public final class ClientBoot {
  private static final Logger LOG = LoggerFactory.getLogger(ClientBoot.class);
  private static final Pattern COMMAND = Pattern.compile("\\S+/bin/java (.*) \\S+DAGAppMaster .*", Pattern.DOTALL);
  /** The master's gRPC service needs these very versions, so they come before the client's jars in any case. */
  private static final Pattern PINNED = Pattern.compile(".*/(0-tez-operator|grpc|protobuf-java|guava)-[^/]*");
  /** Tez reads these two from elsewhere. */
  private static final List<String> NOT_NEEDED =
      List.of(TezConstants.TEZ_PB_BINARY_CONF_NAME, TezConstants.TEZ_AM_LOCAL_RESOURCES_PB_FILE_NAME);

  private final String[] arguments;
  private final Map<String, String> environment;
  private final String options;
  private final FileStore store;
  private final List<TaskFile> files = new ArrayList<>();
  /** The jars that this JVM has loaded classes from while it was a standby. */
  private final List<TaskFile> loaded;
  private final Need need;
  private boolean putsImageFirst;

  private ClientBoot(MasterConfig config, String[] arguments, List<TaskFile> loaded) throws IOException, Refusal {
    this.arguments = arguments;
    this.loaded = loaded;
    ClientLaunch launch = ClientLaunch.of(config);
    Matcher command = COMMAND.matcher(String.join(" ", launch.context().getCommands()));
    if (!command.matches()) {
      throw new IOException("not the command of a Tez master");
    }
    options = JavaOptions.fromYarn("the master's options", TaskScripts.expandYarn(command.group(1)));
    environment = launch.context().getEnvironment();
    store = new FileStore(Path.of(arguments[1], "files"));
    store.expect(loaded);
    fetch(config, launch);
    // A running JVM can only put a client's files into the middle of its class path.
    need = putsImageFirst ? Need.NEW_JVM : ClientFiles.need(environment, files, store);
  }

  public static void main(String[] arguments) throws IOException {
    MasterConfig config = Main.readConfig(arguments);
    try {
      Standby standby = config.getClient().getStandby() ? new Standby(config, arguments) : null;
      if (standby != null) {
        config = standby.awaitClaim();
      }
      ClientBoot boot = new ClientBoot(config, arguments, standby == null ? List.of() : standby.loaded());
      String obstacle = boot.obstacle();
      if (obstacle == null) {
        boot.adaptThisJvm();
        Main.run(config, arguments, standby);
      }
      LOG.info("The master needs a new JVM for the client's {}", obstacle);
      Files.writeString(Path.of(arguments[1], "start.sh"), boot.script());
      if (standby != null) {
        standby.makeWay();
      }
    } catch (Refusal e) {
      Main.exit(config, 1, e.getMessage());
    } catch (Exception | Error e) {
      LOG.error("The master could not start", e);
      Main.exit(config, 1, e.toString());
    }
    // A file system may have left threads behind.
    Runtime.getRuntime().halt(0);
  }

  private void fetch(MasterConfig config, ClientLaunch launch) throws IOException, Refusal {
    Map<String, LocalResource> needed = new HashMap<>(launch.context().getLocalResources());
    needed.keySet().removeAll(NOT_NEEDED);
    if (needed.isEmpty()) {
      return;
    }
    Configuration conf = new Settings(config, launch).configuration();
    Master.logIn(config, conf, launch);
    for (FileRef ref : ClientLaunch.refsOf(needed)) {
      files.addAll(store.keep(ref, conf));
    }
    store.link(files, Path.of(""));
    FileSystem.closeAll();
    putsImageFirst = ClassOrder.of(conf).putsImageFirst(files);
  }

  /** What keeps this JVM from being the master, or null. */
  private String obstacle() throws IOException {
    List<String> digests = files.stream().map(TaskFile::getDigest).toList();
    if (loaded.stream().anyMatch(jar -> !digests.contains(jar.getDigest()))) {
      return "files, none of which is the template's standbyHiveJar";
    }
    JvmShape shape = JvmShape.of(options, environment);
    if (!shape.isMetBy(ManagementFactory.getRuntimeMXBean().getInputArguments(), JavaOptions.heapMb())) {
      return "options or variables";
    }
    return need != Need.NOTHING || ClientFiles.comeTooLate(files, store) ? "files or class path" : null;
  }

  private void adaptThisJvm() throws ReflectiveOperationException {
    RunningJvm.setVariables(JvmShape.lateVariables(environment));
    if (!files.isEmpty()) {
      RunningJvm.joinClassPath(ClientFiles.classPath(environment));
    }
  }

  /** The script takes the session's JVM options as its arguments. */
  private String script() {
    // This JVM has the session's options, which may name a collector too.
    boolean hasCollector =
        String.join(" ", ManagementFactory.getRuntimeMXBean().getInputArguments()).matches(".*-XX:\\+Use\\w+GC.*");
    String classPath = putsImageFirst ? TaskScripts.beforeClients() : TaskScripts.aroundClients();
    if (need == Need.FIRST_PLACE) {
      String pinned =
          Stream.of(Image.CLASS_PATH.split(":")).filter(PINNED.asMatchPredicate()).collect(Collectors.joining(":"));
      classPath = TaskScripts.quote(pinned) + "\":$CLASSPATH:\"" + TaskScripts.quote(Image.CLASS_PATH);
    }
    return TaskScripts.expandYarn(TaskScripts.exports(environment)) + "export CLASSPATH=" + classPath + "\n"
        + "exec java \"$@\" " + (need == Need.FIRST_PLACE ? "" : Image.archiveOption() + " ")
        + TaskScripts.withOwnLog(hasCollector ? options : JavaOptions.withCollector(options, 0)) + " "
        + TaskScripts.quote("-D" + Image.PROPERTY + "=" + Image.CLASS_PATH) + " " + Main.class.getName() + " "
        + Stream.of(arguments).map(TaskScripts::quote).collect(Collectors.joining(" ")) + "\n";
  }
}
