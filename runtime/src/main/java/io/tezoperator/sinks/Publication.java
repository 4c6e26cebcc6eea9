package io.tezoperator.sinks;

import com.google.protobuf.ByteString;
import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Names;
import io.tezoperator.storage.Prepare;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.ToLongBiFunction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsAction;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.security.AccessControlException;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.mapreduce.hadoop.MRJobConfig;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Keeps each of an attempt's sinks whole or absent. Tasks write where no reader looks. Once the whole DAG has
 * succeeded, every sink is claimed, then every sink is installed, and only then are the old rows given up. If one
 * cannot be installed, the others are taken back.
 */
public final class Publication {
  private static final Logger LOG = LoggerFactory.getLogger(Publication.class);

  /** A sink whose files are counted. `before` is what its folder held when the DAG began. */
  private record Watched(FileSystem fs, Path folder, Contents before) {}

  /** One vertex's output to a sink. */
  private record Writer(String vertex, String output) {}

  private final MasterConfig config;
  private final String runKey;
  /** By folder, so that two DAGs take their locks in the same order. */
  private final Map<Path, Sink> sinks = new TreeMap<>();
  private final Map<String, Watched> watched = new LinkedHashMap<>();
  private final Map<String, List<Writer>> writers = new HashMap<>();
  private final Set<String> uploaded = new HashSet<>();

  public Publication(MasterConfig config, String runKey) {
    this.config = config;
    this.runKey = runKey;
  }

  /** Notes that this vertex writes to the sink of that field. The members of a group share one. */
  public void addWriter(String field, String vertex, String output) {
    writers.computeIfAbsent(field, unused -> new ArrayList<>()).add(new Writer(vertex, output));
  }

  /** For a sink that a committer of its own publishes. It is only checked for having published something. */
  public void watch(String field, FileSystem fs, Path folder) throws IOException {
    if (!watched.containsKey(field)) {
      watched.put(field, new Watched(fs, folder, Contents.of(fs, folder)));
    }
  }

  /** Takes over a sink, and changes its settings and committer so that its tasks write where no reader looks. */
  public void stage(String field, Location at, boolean replaces, RootInputLeafOutputProto.Builder endpoint,
      Configuration settings, Configuration conf) throws IOException {
    boolean isOnS3 = "s3a".equals(at.path().toUri().getScheme());
    boolean uploads = isOnS3 && !conf.getTrimmed("fs.s3a.committer.name", "file").equals("file");
    Sink sink;
    if (isOnS3 || (!replaces && isFixed(at))) {
      ApplicationId application = ApplicationId.fromString(config.getApplicationId());
      sink = new InPlaceSink(field, at, runKey, replaces,
          uploads ? own -> HeldCommitter.commit(own, endpoint.build(), application) : null);
    } else {
      // A link stays, unless `prepare` deletes it.
      boolean followsLink = !replaces && !at.entry().equals(at.target());
      Path folder = followsLink ? new Path("file", null, at.target().toString()) : at.path();
      sink = new RenamedSink(field, at, folder, runKey, replaces);
    }
    sinks.putIfAbsent(sink.folder, sink);
    if (isOnS3 && replaces) {
      // The old files stay until the new ones are there, so no name may repeat.
      String base = settings.get(MRJobConfig.FILEOUTPUTFORMAT_BASE_OUTPUT_NAME, "part");
      settings.set(MRJobConfig.FILEOUTPUTFORMAT_BASE_OUTPUT_NAME,
          base + "-" + Sink.digest(runKey) + "-" + writers.get(field).size());
    }
    if (uploads) {
      uploaded.add(field);
      HeldCommitter.takeOverMarker(settings);
      endpoint.getControllerDescriptorBuilder().setClassName(HeldCommitter.class.getName()).getTezUserPayloadBuilder()
          .setUserPayload(ByteString.copyFromUtf8(sink.work.toString()));
    } else {
      settings.set(FileOutputFormat.OUTDIR, sink.staged(sink.work).toString());
    }
  }

  /** Whether the sink is a folder that a rename cannot replace. */
  private boolean isFixed(Location at) throws IOException {
    if (!at.fs().exists(at.path())) {
      return false;
    }
    java.nio.file.Path parent = at.target().getParent();
    if (parent == null) {
      return true;
    }
    if (at.isLocal()) {
      return config.containsMounts(at.target().toString()) || !Files.isWritable(parent)
          || !Files.getAttribute(parent, "unix:dev").equals(Files.getAttribute(at.target(), "unix:dev"));
    }
    try {
      at.fs().access(at.path().getParent(), FsAction.WRITE);
    } catch (AccessControlException e) {
      return true;
    }
    // HDFS renames nothing into or out of an encryption zone.
    return at.fs().getFileStatus(at.path()).isEncrypted() != at.fs().getFileStatus(at.path().getParent()).isEncrypted();
  }

  /** Runs `prepare`, whose deletes of sinks take effect only when those are published. */
  public void begin(Prepare prepare) throws IOException, Refusal {
    List<Location> folders = prepare.run(sinks.values().stream().map(sink -> sink.location).toList());
    for (Sink sink : sinks.values()) {
      sink.begin();
      for (Location folder : folders) {
        if (sink.location.removes(folder) && !folder.removes(sink.location)) {
          String inner = sink.location.entry().relativize(folder.entry()).toString();
          sink.createFolder(Names.child(sink.staged(sink.work), inner));
        }
      }
    }
  }

  /**
   * For a DAG that Tez has ended with success. `records` says how many a vertex has written to one of its outputs.
   * If this throws, every sink that we publish is as it was.
   */
  public void install(ToLongBiFunction<String, String> records) throws IOException, Refusal {
    try {
      for (Map.Entry<String, Watched> entry : watched.entrySet()) {
        Watched sink = entry.getValue();
        requireOutput(entry.getKey(), sink.folder(), Contents.of(sink.fs(), sink.folder()).newSince(sink.before()),
            records);
      }
      for (Sink sink : sinks.values()) {
        sink.claim();
        if (!uploaded.contains(sink.field) && sink.fs.exists(sink.staged(sink.work))) {
          Contents written = Contents.of(sink.fs, sink.staged(sink.work));
          requireOutput(sink.field, sink.folder, written.files().keySet(), records);
        }
      }
      for (Sink sink : sinks.values()) {
        sink.install();
        if (uploaded.contains(sink.field)) {
          requireOutput(sink.field, sink.folder, Contents.of(sink.fs, sink.folder).newSince(sink.before(sink.work)),
              records);
        }
      }
    } catch (IOException | Refusal | RuntimeException e) {
      forEach("take back", Sink::undo);
      throw e;
    }
  }

  private void requireOutput(String field, Path folder, Collection<String> newFiles,
      ToLongBiFunction<String, String> records) throws Refusal {
    long written = writers.get(field).stream().mapToLong(it -> records.applyAsLong(it.vertex(), it.output())).sum();
    if (written > 0 && newFiles.stream().allMatch(Contents.SUCCESS::equals)) {
      throw new Refusal("OutputNotPublished", field + ": its tasks wrote " + written + " records, but no file was "
          + "committed to " + folder + ". Its processor must commit its outputs, as SimpleMRProcessor does.");
    }
  }

  /** Follows a successful `install`. */
  public void finish() throws IOException {
    for (Sink sink : sinks.values()) {
      sink.finish();
    }
  }

  /** Set if another writer has published one of the sinks, and so has taken this DAG's work folder from under it. */
  public Optional<Refusal> overtaken() throws IOException {
    for (Sink sink : sinks.values()) {
      if (sink.wasOvertaken()) {
        return Optional.of(sink.changed("another DAG has published it"));
      }
    }
    return Optional.empty();
  }

  /** Removes all that was not published, however the attempt has ended. */
  public void release() {
    forEach("clean up after", Sink::release);
  }

  private interface Step {
    void take(Sink sink) throws IOException;
  }

  private void forEach(String what, Step step) {
    for (Sink sink : sinks.values()) {
      try {
        step.take(sink);
      } catch (IOException | RuntimeException e) {
        LOG.warn("Could not {} {}", what, sink.folder, e);
      }
    }
  }
}
