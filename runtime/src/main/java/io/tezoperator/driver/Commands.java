package io.tezoperator.driver;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.DriverConfig;
import io.tezoperator.proto.SqlScript;
import io.tezoperator.proto.SqlStep;
import io.tezoperator.settings.JavaOptions;
import io.tezoperator.steps.JdbcUrls;
import io.tezoperator.steps.SqlMain;
import io.tezoperator.steps.SqlReader;
import java.io.File;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.conf.Configuration;

/** The command that runs a driver's program, its script or its SQL. */
final class Commands {
  private final DriverConfig config;
  private final DriverSettings settings;
  private final Path scratch;
  private final List<String> defaultOptions;

  Commands(DriverConfig config, DriverSettings settings, Path scratch, List<String> defaultOptions) {
    this.config = config;
    this.settings = settings;
    this.scratch = scratch;
    this.defaultOptions = defaultOptions;
  }

  List<String> of(List<String> jars, Configuration conf) throws IOException, Refusal {
    if (config.hasScript()) {
      return new ScriptProgram(config, scratch).command(settings.environment(), java(jars, ""));
    }
    List<String> command = java(jars, config.hasSql() ? jdbcJars() : "");
    command.add(scratch.resolve("error").toString());
    if (config.hasSql()) {
      Path step = Files.write(scratch.resolve("sql.pb"), sql(conf).toByteArray());
      command.addAll(List.of(SqlMain.class.getName(), step.toString(), config.getSecretFile()));
    } else {
      command.add(config.getMainClass());
      command.addAll(config.getArgsList());
    }
    return command;
  }

  /** It lacks the arguments of DriverCall. As in Oozie, the driver's own files come before Hadoop's. */
  private List<String> java(List<String> jars, String lastJars) throws IOException {
    List<String> classPath = new ArrayList<>(List.of(settings.writeFiles().toString(), "."));
    classPath.addAll(jars);
    classPath.addAll(List.of(System.getProperty("java.class.path"), config.getClientClassPath(), lastJars));
    List<String> command = new ArrayList<>(List.of(Path.of(System.getProperty("java.home"), "bin", "java").toString()));
    ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
        .filter(option -> option.matches("(--add-opens=|-Dlog4j\\.|-Djava\\.security\\.krb5\\.).*"))
        .forEach(command::add);
    command.addAll(List.of("-XX:+ExitOnOutOfMemoryError", "-XX:-UsePerfData"));
    if (!config.hasSql() && !config.hasScript()) {
      command.addAll(defaultOptions);
    } else {
      command.addAll(List.of("-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"));
    }
    command.addAll(settings.systemProperties());
    command.addAll(JavaOptions.usable("driver.javaOpts", config.getJavaOptsList()));
    command.addAll(List.of("-cp", String.join(File.pathSeparator, classPath), DriverCall.class.getName()));
    return command;
  }

  /** They are in a folder beside our own jar, which is the first. */
  private static String jdbcJars() {
    return Path.of(System.getProperty("java.class.path").split(File.pathSeparator)[0]).resolveSibling("jdbc") + "/*";
  }

  private SqlScript sql(Configuration conf) throws Refusal {
    SqlStep.Builder step = config.getSql().toBuilder();
    if (step.getUser().isEmpty()) {
      step.setUser(config.getSession().getUser());
    }
    if (config.getCredentialsCount() > 0) {
      step.setUrl(JdbcUrls.withDelegationToken(step.getUrl()));
    }
    return SqlReader.read(step.build(), config.getSession().getWorkingDirectory(), conf);
  }
}
