package io.tezoperator.driver;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.DriverConfig;
import io.tezoperator.proto.KerberosConfig;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.settings.Settings;
import io.tezoperator.tokens.FileSystems;
import io.tezoperator.tokens.TokenLease;
import io.tezoperator.tokens.Tokens;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.tez.dag.api.TezConfiguration;

/** What a driver finds around it: site files, Oozie's system properties and the environment. */
final class DriverSettings {
  /** Each Hadoop library loads its own defaults over what came before, and then only its own site file. */
  private static final List<String> FILES =
      List.of("action.xml", "core-site.xml", "hdfs-site.xml", "hdfs-rbf-site.xml", "mapred-site.xml", "yarn-site.xml",
          "tez-site.xml");

  private final DriverConfig config;
  private final Path scratch;
  private final String staging;
  private final Settings settings;
  private TokenLease lease;

  DriverSettings(DriverConfig config, Path scratch) throws IOException, Refusal {
    this.config = config;
    this.scratch = scratch;
    MasterConfig.Builder session = config.getSession().toBuilder().putAllSettings(config.getRun().getConfigMap())
        .putDefaults("fs.file.impl", DriverFileSystem.class.getName());
    String shared = session.getWorkingDirectory();
    staging = session.getLocal() ? scratch.resolve("staging").toUri().toString()
        : (shared.isEmpty() ? "/tmp" : shared) + "/.tez-staging/" + config.getRun().getKey();
    session.putDefaults(TezConfiguration.TEZ_AM_STAGING_DIR, staging).putDefaults("pig.temp.dir", staging)
        .putDefaults("hadoop.tmp.dir", scratch.resolve("tmp").toString());
    if (shared.contains("://")) {
      session.putDefaults("fs.defaultFS", shared.substring(0, shared.indexOf('/', shared.indexOf("://") + 3) + 1));
    }
    if (!session.getKerberos().getSocket().isEmpty()) {
      // A TezClient would ask for tokens of its own, which takes a login. And its sessions must not cancel these.
      session.putOwned(TezConfiguration.TEZ_CREDENTIALS_PATH, tokenFile())
          .putOwned(TezConfiguration.TEZ_CANCEL_DELEGATION_TOKENS_ON_COMPLETION, "false")
          .putOwned("mapreduce.job.complete.cancel.delegation.tokens", "false");
    }
    settings = new Settings(session.build(), null);
  }

  Configuration logIn() throws IOException, Refusal {
    Configuration conf = settings.configuration();
    UserGroupInformation.setConfiguration(conf);
    try {
      DriverCall.logIn(config.getSession().getUser(), config.getTokenFile());
    } catch (IOException e) {
      throw new Refusal("InvalidSetting", "driver.tokens: this is not a Hadoop token file");
    }
    KerberosConfig kerberos = config.getSession().getKerberos();
    if (kerberos.getServicesCount() < config.getCredentialsCount()) {
      throw new Refusal("InvalidSetting", "driver.credentials: the session's kerberos.services lacks one of "
          + config.getCredentialsList());
    }
    lease = new TokenLease(kerberos, UserGroupInformation.getLoginUser(), true, trouble -> {});
    lease.check();
    FileSystems.coverDefaults(config.getSession().getWorkingDirectory(), conf);
    return conf;
  }

  /** Call this once every file system that the driver names has been used. */
  void writeTokens() throws IOException {
    if (lease.isOn()) {
      FileSystems.of(new org.apache.hadoop.fs.Path(staging), settings.configuration());
      lease.coverServices();
      Credentials all = UserGroupInformation.getLoginUser().getCredentials();
      Files.write(Path.of(tokenFile()), Tokens.encode(all).toByteArray());
    }
  }

  private String tokenFile() {
    boolean hasKeeper = !config.getSession().getKerberos().getSocket().isEmpty();
    return hasKeeper ? scratch.resolve("tokens").toString() : config.getTokenFile();
  }

  /** Returns their folder. */
  Path writeFiles() throws IOException {
    Path folder = Files.createDirectories(scratch.resolve("conf"));
    Files.createDirectories(scratch.resolve("tmp"));
    for (String name : FILES) {
      try (OutputStream file = Files.newOutputStream(folder.resolve(name))) {
        settings.alone().writeXml(file);
      }
    }
    return folder;
  }

  Path outputFile() {
    return scratch.resolve("output.properties");
  }

  List<String> systemProperties() {
    return List.of(
        "-Doozie.job.id=" + config.getRun().getConfigOrThrow("oozie.job.id"),
        "-Doozie.action.id=" + config.getRun().getConfigOrThrow("oozie.action.id"),
        "-Doozie.action.conf.xml=" + scratch.resolve("conf/action.xml"),
        "-Doozie.action.output.properties=" + outputFile(),
        "-Duser.name=" + config.getSession().getUser(),
        "-Djava.io.tmpdir=" + scratch.resolve("tmp"),
        // Pig's own default, a pod's private /tmp, would win over a site file.
        "-Dpig.temp.dir=" + settings.configuration().get("pig.temp.dir"),
        "-D" + DriverFileSystem.WORKING_DIRECTORY + "=" + config.getSession().getWorkingDirectory());
  }

  Map<String, String> environment() {
    Map<String, String> environment = new HashMap<>(Map.of("HADOOP_USER_NAME", config.getSession().getUser(),
        "HADOOP_CONF_DIR", scratch.resolve("conf").toString(), "PWD", scratch.resolve("work").toString()));
    if (!tokenFile().isEmpty()) {
      environment.put(UserGroupInformation.HADOOP_TOKEN_FILE_LOCATION, tokenFile());
    }
    environment.putAll(config.getEnvMap());
    return environment;
  }

  /** A session that is killed leaves its files there. */
  void deleteStaging() throws IOException {
    org.apache.hadoop.fs.Path folder = new org.apache.hadoop.fs.Path(staging);
    folder.getFileSystem(settings.configuration()).delete(folder, true);
  }
}
