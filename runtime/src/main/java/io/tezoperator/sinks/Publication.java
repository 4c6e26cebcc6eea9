package io.tezoperator.sinks;

import com.google.protobuf.ByteString;
import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import io.tezoperator.storage.Location;
import io.tezoperator.storage.Names;
import io.tezoperator.storage.Prepare;
import java.io.IOException;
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
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.ToLongBiFunction;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.mapreduce.hadoop.MRJobConfig;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Takes an attempt's sinks from their old rows to their new ones, all or none. Once the whole DAG has succeeded, every
 * sink is claimed, then installed, then marked as committed. Until the last mark a failure takes all of them back, and
 * only after it are the old rows given up.
 */
public final class Publication {
  private static final Logger LOG = LoggerFactory.getLogger(Publication.class);

  /** A store's error often passes, and a sink that is left half way waits for its next writer. */
  private static final List<Long> PAUSES_MILLIS = List.of(0L, 500L, 2_000L);

  /** What a lost master has left of an attempt's publication. */
  public enum Remains {
    /** Every sink is installed, and `finish` ends it. */
    COMMITTED,
    /** `takeBack` leaves every sink as it was. */
    UNCOMMITTED,
    /** It had not begun, or it had ended either way. */
    NOTHING
  }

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
    boolean isObjectStore = !Stores.renamesFolders(at.fs());
    Sink sink;
    if (isObjectStore || (!replaces && existedAtTheStart(at))) {
      sink = new InPlaceSink(field, at, runKey, replaces,
          uploads ? new HeldUploads(endpoint, ApplicationId.fromString(config.getApplicationId())) : null);
    } else {
      sink = new RenamedSink(field, at, runKey, replaces);
    }
    sinks.putIfAbsent(sink.folder, sink);
    if (isObjectStore) {
      // The old files stay until the new ones are there, and only its name can show that an object is this attempt's.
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

  /** A master that takes up a lost one's attempt may find the folder that this very attempt has renamed into place. */
  private boolean existedAtTheStart(Location at) throws IOException {
    return at.fs().exists(at.path())
        && (at.path().isRoot() || !at.fs().exists(RenamedSink.workFolder(at.path(), runKey)));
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
   * If this throws, every sink that we publish is as it was, or the message says which is not.
   */
  public synchronized void install(ToLongBiFunction<String, String> records) throws Refusal {
    try {
      if (remains() != Remains.COMMITTED) {
        installAndCommit(records);
      }
    } catch (Refusal e) {
      List<String> notes = undo();
      throw notes.isEmpty() ? e : new Refusal(e.reason(), e.getMessage() + ". " + String.join(" ", notes));
    } catch (IOException | RuntimeException e) {
      LOG.warn("Could not publish {}", runKey, e);
      throw new Refusal("PublishFailed", "its sinks could not be published: " + e + ". " + takeBack());
    }
  }

  private void installAndCommit(ToLongBiFunction<String, String> records) throws IOException, Refusal {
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
    for (Sink sink : sinks.values()) {
      sink.commit();
    }
  }

  /** Work folders are removed one by one at the end, so only those that are left have a say. */
  public Remains remains() throws IOException {
    Remains remains = Remains.NOTHING;
    for (Sink sink : sinks.values()) {
      if (!sink.wasOvertaken()) {
        if (!sink.isCommitted(sink.work)) {
          return Remains.UNCOMMITTED;
        }
        remains = Remains.COMMITTED;
      }
    }
    return remains;
  }

  /** Undoes all that was installed, and tells the user in whole sentences what each sink holds now. */
  public synchronized String takeBack() {
    List<String> notes = undo();
    if (notes.isEmpty()) {
      return "Nothing was published, and every sink has its old rows.";
    }
    return String.join(" ", notes) + (notes.size() < sinks.size() ? " Every other sink has its old rows." : "");
  }

  /** Returns a note on each sink that is not as it was. */
  private List<String> undo() {
    List<String> notes = new ArrayList<>();
    for (Sink sink : sinks.values()) {
      try {
        withRetries(() -> sink.undo().ifPresent(note -> notes.add(note + ".")));
      } catch (IOException e) {
        LOG.warn("Could not take back {}", sink.folder, e);
        notes.add(sink.folder + " could not be taken back, and may have new rows. " + sink.whereOldRowsAre()
            + ". The next DAG that writes it repairs it first.");
      }
    }
    return notes;
  }

  private void requireOutput(String field, Path folder, Collection<String> newFiles,
      ToLongBiFunction<String, String> records) throws Refusal {
    long written = writers.get(field).stream().mapToLong(it -> records.applyAsLong(it.vertex(), it.output())).sum();
    if (written > 0 && newFiles.stream().allMatch(Contents.SUCCESS::equals)) {
      throw new Refusal("OutputNotPublished", field + ": its tasks wrote " + written + " records, but no file was "
          + "committed to " + folder + ". Its processor must commit its outputs, as SimpleMRProcessor does.");
    }
  }

  /** Follows a successful `install`. There is no way back from here, so a failure says what is left to do. */
  public synchronized void finish() throws Refusal {
    List<String> notes = new ArrayList<>();
    for (Sink sink : sinks.values()) {
      try {
        withRetries(sink::finish);
      } catch (IOException e) {
        LOG.warn("Could not finish {}", sink.folder, e);
        notes.add(sink.folder + " may still have old files too, or no _SUCCESS (" + e + ").");
      }
    }
    if (!notes.isEmpty()) {
      throw new Refusal("PublishIncomplete", "every sink has its new rows, but " + String.join(" ", notes)
          + " No DAG reads such a sink until the next one that writes it has completed that.");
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
  public synchronized void release() {
    for (Sink sink : sinks.values()) {
      try {
        sink.release();
      } catch (IOException | RuntimeException e) {
        LOG.warn("Could not clean up after {}", sink.folder, e);
      }
    }
  }

  private interface Step {
    void take() throws IOException;
  }

  private static void withRetries(Step step) throws IOException {
    IOException last = null;
    for (long pause : PAUSES_MILLIS) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(pause));
      try {
        step.take();
        return;
      } catch (IOException e) {
        last = e;
      } catch (RuntimeException e) {
        last = new IOException(e);
      }
    }
    throw last;
  }
}
