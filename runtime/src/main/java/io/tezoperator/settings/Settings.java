package io.tezoperator.settings;

import io.tezoperator.clients.ClientLaunch;
import io.tezoperator.common.Refusal;
import io.tezoperator.common.Secrets;
import io.tezoperator.proto.MasterConfig;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.common.TezClassLoader;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.records.DAGProtos.ConfigurationProto;

/** The session's settings, layered. Site files and Secrets are read here, so the operator never sees them. */
public final class Settings {
  /** Later ones win, as in Tez. */
  private static final List<String> SITE_FILES =
      List.of("core-site.xml", "hdfs-site.xml", "mapred-site.xml", "tez-site.xml");

  public static final String AUTHENTICATION = "hadoop.security.authentication";
  private static final String SHUFFLE_TLS = "tez.runtime.shuffle.ssl.enable";
  private static final List<String> BUFFERS =
      List.of("tez.runtime.io.sort.mb", "tez.runtime.unordered.output.buffer.size-mb");

  static {
    // Hadoop takes a deprecated name for the current one only once these have been loaded.
    org.apache.hadoop.mapreduce.util.ConfigUtil.loadResources();
    org.apache.hadoop.hdfs.HdfsConfiguration.init();
    new TezConfiguration(false);
  }

  private final Configuration values = new Configuration(false);

  /** The launch is null unless the session is a client's. */
  public Settings(MasterConfig config, ClientLaunch launch) throws IOException, Refusal {
    Configuration site = readSiteFiles(config);
    Map<String, String> ofClient = launch == null ? Map.of() : launch.chosenSettings();
    for (String key : List.of(AUTHENTICATION, SHUFFLE_TLS)) {
      requireSecurity(config, fileOf(site, key), key, site.get(key));
    }
    requireSecurity(config, "the client", SHUFFLE_TLS, ofClient.get(SHUFFLE_TLS));
    if (ofClient.containsKey(AUTHENTICATION) && !config.hasKerberos()) {
      LeftOut.note("the client", AUTHENTICATION, "its template has no `kerberos`, so no token is renewed");
    }
    Carryover carryover = new Carryover(config.getOwnedMap(), name -> site.getRaw(name) != null
        || config.containsSettings(name) || ofClient.containsKey(name) || System.getProperty(name) != null);

    config.getDefaultsMap().forEach(values::set);
    for (Map.Entry<String, String> entry : sorted(site).entrySet()) {
      carryover.valueOf(fileOf(site, entry.getKey()), entry.getKey(), entry.getValue())
          .ifPresent(value -> values.set(entry.getKey(), value));
    }
    config.getSettingsMap().forEach(values::set);
    for (Map.Entry<String, String> entry : ofClient.entrySet()) {
      // Every client has some of these, since its own settings are how it reaches the operator.
      if (!config.containsOwned(entry.getKey())) {
        carryover.valueOf("the client", entry.getKey(), entry.getValue())
            .ifPresent(value -> values.set(entry.getKey(), value));
      }
    }
    addSecrets(config);
    config.getOwnedMap().forEach(values::set);
    if (config.getLocal()) {
      capBuffers();
    }
  }

  /** Hadoop merges the files itself, with their includes, final settings and deprecated names. */
  private static Configuration readSiteFiles(MasterConfig config) throws IOException, Refusal {
    Configuration site = new Configuration(false);
    if (config.getSiteFolder().isEmpty()) {
      return site;
    }
    Path folder = Path.of(config.getSiteFolder());
    List<String> present = SITE_FILES.stream().filter(name -> Files.exists(folder.resolve(name))).toList();
    if (present.isEmpty()) {
      throw new Refusal("InvalidSetting", "none of " + String.join(", ", SITE_FILES) + " is in " + folder);
    }
    for (String name : present) {
      try {
        site.addResource(folder.resolve(name).toUri().toURL());
        site.size();
      } catch (RuntimeException e) {
        throw new Refusal("InvalidSetting", name + " cannot be read: " + e.getMessage());
      }
    }
    return site;
  }

  public static boolean siteAsksForKerberos(MasterConfig config) throws IOException, Refusal {
    return readSiteFiles(config).getTrimmed(AUTHENTICATION, "").equalsIgnoreCase("kerberos");
  }

  /** Leaving out such a setting would weaken security without a word. */
  private static void requireSecurity(MasterConfig config, String origin, String key, String asked) throws Refusal {
    String ours = config.getOwnedOrDefault(key, "");
    // A local run has no network to secure, so a secured cluster's own files work there.
    if (config.getLocal() || asked == null || asked.trim().equalsIgnoreCase(ours)) {
      return;
    }
    if (key.equals(AUTHENTICATION) && ours.equals("simple")) {
      throw new Refusal("InvalidSetting", origin + " sets " + key + " to " + asked.trim()
          + ". Give the session `kerberos`, with a principal, its keytab and krb5.conf.");
    }
    if (key.equals(SHUFFLE_TLS) && ours.equals("false") && Boolean.parseBoolean(asked.trim())) {
      throw new Refusal("InvalidSetting", origin + " sets " + key + ". Set the session's `workers.encryptShuffle`.");
    }
  }

  private static String fileOf(Configuration site, String key) {
    String sources = Arrays.toString(site.getPropertySources(key));
    return SITE_FILES.stream().filter(sources::contains).findFirst().orElse("a site file");
  }

  private static Map<String, String> sorted(Configuration conf) {
    Map<String, String> all = new TreeMap<>();
    conf.forEach(entry -> all.put(entry.getKey(), entry.getValue()));
    return all;
  }

  private void addSecrets(MasterConfig config) throws IOException {
    for (Map.Entry<String, String> secret : config.getSecretSettingsMap().entrySet()) {
      // A Secret made from a file or by echo ends in a line break that is no part of the value.
      String value = Files.readString(Path.of(secret.getValue())).replaceFirst("[\r\n]+\\z", "");
      // Sinks get a copy of the settings, which reaches the recovery log. So they hold only a reference.
      String variable = Secrets.PREFIX + Path.of(secret.getValue()).getFileName();
      values.set(secret.getKey(), "${" + variable + "}");
      values.set(variable, value);
      System.setProperty(variable, value);
      Secrets.hide(value);
    }
  }

  /** In a local run all tasks share one heap, which a buffer that was sized for a cluster's task may not fit. */
  private void capBuffers() {
    int tasks = Math.max(1, values.getInt("tez.am.inline.task.execution.max-tasks", 1));
    long most = (Runtime.getRuntime().maxMemory() >> 20) / tasks / 2;
    for (String key : BUFFERS) {
      String asked = values.getTrimmed(key, "");
      if (asked.matches("\\d{1,9}") && Long.parseLong(asked) > most) {
        values.setLong(key, most);
        LeftOut.note("the session", key, "it is lowered to " + most + " for this machine");
      }
    }
  }

  public void adjust(Consumer<Configuration> change) {
    change.accept(values);
  }

  /** Without Hadoop's defaults. */
  public Configuration alone() {
    return new Configuration(values);
  }

  public Configuration configuration() {
    Configuration conf = new Configuration();
    sorted(values).forEach(conf::set);
    TezClassLoader.setupForConfiguration(conf);
    return conf;
  }

  /** The content of tez-conf.pb. */
  public byte[] forTasks() {
    ConfigurationProto.Builder proto = ConfigurationProto.newBuilder();
    TezUtils.populateConfProtoFromEntries(sorted(values).entrySet(), proto);
    return proto.build().toByteArray();
  }
}
