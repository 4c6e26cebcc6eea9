package io.tezoperator.clients;

import io.tezoperator.files.FileStore;
import io.tezoperator.proto.FileRef;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.volumes.VolumeFileSystem;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URISyntaxException;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.zip.GZIPInputStream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.LocalResource;
import org.apache.hadoop.yarn.api.records.LocalResourceType;
import org.apache.hadoop.yarn.api.records.impl.pb.ContainerLaunchContextPBImpl;
import org.apache.hadoop.yarn.proto.YarnProtos.ContainerLaunchContextProto;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezConstants;
import org.apache.tez.dag.api.records.DAGProtos.ConfigurationProto;
import org.slf4j.LoggerFactory;

/** What a client would have asked YARN to start, from the session's Secret. */
public record ClientLaunch(ContainerLaunchContext context, ConfigurationProto settings) {
  private static final Configuration STOCK = new Configuration(false);

  static {
    List.of("core", "hdfs", "yarn", "mapred").forEach(part -> STOCK.addResource(part + "-default.xml"));
  }

  /** Null unless the session is a client's. */
  public static ClientLaunch of(MasterConfig config) throws IOException {
    if (!config.hasClient()) {
      return null;
    }
    Path folder = Path.of(config.getClient().getFolder());
    ContainerLaunchContextProto context =
        ContainerLaunchContextProto.parseFrom(Files.readAllBytes(folder.resolve("launch")));
    try (InputStream settings = new GZIPInputStream(Files.newInputStream(folder.resolve("settings")))) {
      return new ClientLaunch(new ContainerLaunchContextPBImpl(context), ConfigurationProto.parseFrom(settings));
    }
  }

  /** A client sends all of Hadoop's defaults too, which must not override the session's settings. */
  public Map<String, String> chosenSettings() {
    Map<String, String> chosen = new TreeMap<>();
    settings.getConfKeyValuesList().stream()
        .filter(pair -> !pair.getValue().equals(STOCK.getRaw(pair.getKey())))
        .filter(pair -> !pair.getValue().equals(STOCK.get(pair.getKey())))
        // These are about the client's own disk.
        .filter(pair -> !List.of("hadoop.tmp.dir", "mapreduce.cluster.local.dir").contains(pair.getKey()))
        .filter(pair -> !pair.getValue().equals(VolumeFileSystem.class.getName()))
        .forEach(pair -> chosen.put(pair.getKey(), pair.getValue()));
    return chosen;
  }

  public Credentials credentials() throws IOException {
    ByteBuffer tokens = context.getTokens().duplicate();
    byte[] bytes = new byte[tokens.remaining()];
    tokens.get(bytes);
    Credentials credentials = new Credentials();
    credentials.readTokenStorageStream(new DataInputStream(new ByteArrayInputStream(bytes)));
    return credentials;
  }

  /** Whether the client brought one DAG, with which the application ends. */
  public boolean isSingleDag() {
    return context.getLocalResources().containsKey(TezConstants.TEZ_PB_PLAN_BINARY_NAME);
  }

  /** On YARN too, that is the master's job. */
  public void deleteStaging(Configuration conf) {
    try {
      org.apache.hadoop.fs.Path folder =
          context.getLocalResources().get(TezConstants.TEZ_PB_BINARY_CONF_NAME).getResource().toPath().getParent();
      boolean isTezs = folder.getParent().getName().equals(".tez");
      if (isTezs && conf.getBoolean(TezConfiguration.TEZ_AM_STAGING_SCRATCH_DATA_AUTO_DELETE, true)) {
        // A MapReduce job's own folder, which is named after the same id, holds Tez's.
        org.apache.hadoop.fs.Path outer = folder.getParent().getParent();
        boolean isJobs = outer.getName().equals(folder.getName().replace("application_", "job_"));
        folder.getFileSystem(conf).delete(isJobs ? outer : folder, true);
      }
    } catch (IOException | URISyntaxException e) {
      LoggerFactory.getLogger(ClientLaunch.class).warn("Could not delete the client's staging folder", e);
    }
  }

  public static List<FileRef> refsOf(Map<String, LocalResource> resources) throws IOException {
    List<FileRef> refs = new ArrayList<>();
    for (Map.Entry<String, LocalResource> entry : resources.entrySet()) {
      LocalResource file = entry.getValue();
      try {
        refs.add(FileRef.newBuilder().setName(entry.getKey()).setPath(file.getResource().toPath().toString())
            .setArchive(file.getType() == LocalResourceType.ARCHIVE)
            .setVersion(FileStore.version(file.getSize(), file.getTimestamp())).build());
      } catch (URISyntaxException e) {
        throw new IOException("the file " + entry.getKey() + " has no valid path", e);
      }
    }
    return refs;
  }
}
