package io.tezoperator.submit;

import io.tezoperator.common.Refusal;
import io.tezoperator.sources.SequenceFiles;
import io.tezoperator.sources.SourceFiles;
import io.tezoperator.sources.TextFiles;
import io.tezoperator.sources.UnreadableSource;
import io.tezoperator.storage.Names;
import io.tezoperator.storage.PathGuard;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.InputFormat;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.SequenceFileInputFormat;
import org.apache.hadoop.mapreduce.lib.input.TextInputFormat;
import org.apache.hadoop.security.AccessControlException;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;
import org.apache.tez.mapreduce.common.MRInputAMSplitGenerator;
import org.apache.tez.mapreduce.protos.MRRuntimeProtos.MRInputUserPayloadProto;
import org.apache.tez.runtime.api.InputInitializer;
import org.apache.tez.runtime.api.LogicalInput;

/** Checks and completes one vertex's sources, and tells the guard what they read. */
record Sources(ClassCheck classes, PathGuard guard, Configuration vertexConf) {
  private static final String FORMAT = "mapreduce.job.inputformat.class";
  private static final Map<Class<?>, Class<?>> OUR_FORMATS =
      Map.of(TextInputFormat.class, TextFiles.class, SequenceFileInputFormat.class, SequenceFiles.class);

  void complete(String field, RootInputLeafOutputProto.Builder source) throws Refusal, IOException {
    classes.entity(field + ".input", source.getIODescriptor(), LogicalInput.class);
    classes.entity(field + ".initializer", source.getControllerDescriptor(), InputInitializer.class);
    if (!source.getIODescriptor().getClassName().startsWith("org.apache.tez.mapreduce.input.")) {
      return;
    }
    MRInputUserPayloadProto payload = MRInputUserPayloadProto.parseFrom(Payloads.of(source));
    Configuration settings = Payloads.settings(field, payload.getConfigurationBytes());
    Class<?> format = classes.format(field, settings, FORMAT, "mapred.input.format.class", InputFormat.class,
        org.apache.hadoop.mapred.InputFormat.class);
    boolean listedByMaster =
        source.getControllerDescriptor().getClassName().equals(MRInputAMSplitGenerator.class.getName());
    Configuration conf = Payloads.overlay(vertexConf, settings);
    Path[] paths = org.apache.hadoop.mapred.FileInputFormat.getInputPaths(new JobConf(settings));
    SourceFiles listing = new SourceFiles(conf, path -> true);
    try {
      list(listing, paths, listedByMaster);
      if (listedByMaster && readsFiles(format)) {
        // A filter is the user's code, which no check runs, and it may pass over what looks like a fault.
        if (conf.get(FileInputFormat.PATHFILTER_CLASS) == null) {
          requireReadable(listing, format);
        }
        adapt(format, paths, listing, settings, conf);
      }
    } catch (FileNotFoundException e) {
      throw new Refusal("InputNotFound", field + ".paths: " + e.getMessage());
    } catch (UnreadableSource | AccessControlException | AccessDeniedException e) {
      throw new Refusal("FileNotReadable", field + ".paths: " + e.getMessage());
    }
    for (Path root : listing.roots()) {
      guard.input(field + ".paths", root, conf);
    }
    Payloads.set(source,
        payload.toBuilder().setConfigurationBytes(TezUtils.createByteStringFromConf(settings)).build().toByteString());
  }

  private static void list(SourceFiles listing, Path[] paths, boolean mustExist) throws IOException {
    for (Path path : paths) {
      try {
        listing.add(path);
      } catch (FileNotFoundException e) {
        if (mustExist) {
          throw e;
        }
      }
    }
  }

  private static boolean readsFiles(Class<?> format) {
    return FileInputFormat.class.isAssignableFrom(format)
        || org.apache.hadoop.mapred.FileInputFormat.class.isAssignableFrom(format);
  }

  private static void requireReadable(SourceFiles listing, Class<?> format) throws IOException {
    listing.requireReadable();
    if (format != TextInputFormat.class && format != org.apache.hadoop.mapred.TextInputFormat.class) {
      return;
    }
    for (FileStatus file : listing.files()) {
      if (file.getLen() == 0 && file.getPath().getName().endsWith(".gz")) {
        throw new UnreadableSource(file.getPath() + " is empty, which even a gzip file of no text is not");
      }
    }
  }

  /** Has the format find the files that the listing has found. */
  private static void adapt(Class<?> format, Path[] paths, SourceFiles listing, Configuration settings,
      Configuration conf) throws IOException {
    if (OUR_FORMATS.containsKey(format)) {
      settings.set(FORMAT, OUR_FORMATS.get(format).getName());
      return;
    }
    for (Path path : paths) {
      if (!hadoopFinds(path, conf)) {
        throw new UnreadableSource(format.getName() + " lists files with Hadoop's glob, which does not find " + path
            + ". Rename it, or use the format Text or SequenceFile.");
      }
    }
    // A format for MapFiles wants each such folder as it is.
    if (listing.hasSubfolders() && SequenceFiles.mapFileIndexes(listing.files()).isEmpty()) {
      settings.setBoolean(FileInputFormat.INPUT_DIR_RECURSIVE, SourceFiles.readsSubfolders(conf));
    }
  }

  private static boolean hadoopFinds(Path pattern, Configuration conf) throws IOException {
    try {
      FileStatus[] matches = pattern.getFileSystem(conf).globStatus(pattern, path -> !Names.isHidden(path.getName()));
      return matches != null && matches.length > 0;
    } catch (IllegalArgumentException e) {
      return false;
    }
  }
}
