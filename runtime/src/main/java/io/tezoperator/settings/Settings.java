package io.tezoperator.settings;

import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.common.Secrets;
import io.tezoperator.proto.MasterConfig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.common.TezClassLoader;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.records.DAGProtos.ConfigurationProto;

/** The session's settings, layered. Site files and Secrets are read here, so the operator never sees them. */
public final class Settings {
  /** Later ones win, as in Tez. */
  private static final List<String> SITE_FILES =
      List.of("core-site.xml", "hdfs-site.xml", "mapred-site.xml", "tez-site.xml");

  private final Map<String, String> values = new TreeMap<>();

  /** The launch is null unless the session is a client's. */
  public Settings(MasterConfig config, ClientLaunch launch) throws IOException, Refusal {
    values.putAll(config.getDefaultsMap());
    if (!config.getSiteFolder().isEmpty()) {
      readSiteFiles(config);
    }
    values.putAll(config.getSettingsMap());
    if (launch != null) {
      values.putAll(launch.chosenSettings());
    }
    for (Map.Entry<String, String> secret : config.getSecretSettingsMap().entrySet()) {
      // A Secret made from a file or by echo ends in a line break that is no part of the value.
      String value = Files.readString(Path.of(secret.getValue())).replaceFirst("[\r\n]+\\z", "");
      // Sinks get a copy of the settings, which reaches the recovery log. So they hold only a reference.
      String variable = Secrets.PREFIX + Path.of(secret.getValue()).getFileName();
      values.put(secret.getKey(), "${" + variable + "}");
      values.put(variable, value);
      System.setProperty(variable, value);
      Secrets.hide(value);
    }
    values.putAll(config.getOwnedMap());
  }

  private void readSiteFiles(MasterConfig config) throws IOException, Refusal {
    Path folder = Path.of(config.getSiteFolder());
    List<String> present = SITE_FILES.stream().filter(name -> Files.exists(folder.resolve(name))).toList();
    if (present.isEmpty()) {
      throw new Refusal("InvalidSetting", "none of " + String.join(", ", SITE_FILES) + " is in " + folder);
    }
    for (String name : present) {
      Configuration site = new Configuration(false);
      site.addResource(folder.resolve(name).toUri().toURL());
      try {
        site.forEach(entry -> values.put(entry.getKey(), entry.getValue()));
      } catch (RuntimeException e) {
        throw new Refusal("InvalidSetting", name + " cannot be read: " + e.getMessage());
      }
      for (Map.Entry<String, String> owned : config.getOwnedMap().entrySet()) {
        // A local run overrides instead, so that a cluster's own files work there too.
        if (!config.getLocal() && !site.getTrimmed(owned.getKey(), owned.getValue()).equals(owned.getValue())) {
          throw new Refusal("InvalidSetting", name + " sets " + owned.getKey() + ", which the operator owns");
        }
      }
    }
  }

  /** Without Hadoop's defaults. */
  public Configuration alone() {
    Configuration conf = new Configuration(false);
    values.forEach(conf::set);
    return conf;
  }

  public Configuration configuration() {
    Configuration.addDefaultResource("mapred-default.xml");
    Configuration conf = new Configuration();
    values.forEach(conf::set);
    TezClassLoader.setupForConfiguration(conf);
    return conf;
  }

  /** The content of tez-conf.pb. */
  public byte[] forTasks() {
    ConfigurationProto.Builder proto = ConfigurationProto.newBuilder();
    TezUtils.populateConfProtoFromEntries(values.entrySet(), proto);
    return proto.build().toByteArray();
  }
}
