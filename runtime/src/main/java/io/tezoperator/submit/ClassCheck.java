package io.tezoperator.submit;

import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileSet;
import io.tezoperator.files.FileStore;
import java.io.Closeable;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.tez.dag.api.records.DAGProtos.TezEntityDescriptorProto;
import org.apache.tez.runtime.library.api.Partitioner;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;
import org.apache.tez.runtime.library.common.combine.Combiner;

/** Looks classes up exactly as one vertex's tasks will, whatever earlier DAGs left in the master. Runs no user code. */
final class ClassCheck implements Closeable {
  private record EdgeClass(String field, Class<?> kind) {}

  private static final Map<String, EdgeClass> EDGE_CLASSES = Map.of(
      TezRuntimeConfiguration.TEZ_RUNTIME_KEY_CLASS, new EdgeClass("key", Object.class),
      TezRuntimeConfiguration.TEZ_RUNTIME_VALUE_CLASS, new EdgeClass("value", Object.class),
      TezRuntimeConfiguration.TEZ_RUNTIME_PARTITIONER_CLASS, new EdgeClass("partitioner", Partitioner.class),
      TezRuntimeConfiguration.TEZ_RUNTIME_KEY_COMPARATOR_CLASS, new EdgeClass("comparator", RawComparator.class),
      TezRuntimeConfiguration.TEZ_RUNTIME_COMBINER_CLASS, new EdgeClass("combiner", Combiner.class),
      TezRuntimeConfiguration.TEZ_RUNTIME_COMPRESS_CODEC, new EdgeClass("compression", CompressionCodec.class));

  private final URLClassLoader loader;

  ClassCheck(FileSet files, FileStore store) throws IOException {
    List<URL> jars = new ArrayList<>();
    for (io.tezoperator.proto.TaskFile jar : files.jars()) {
      jars.add(store.pathOf(jar).toUri().toURL());
    }
    loader = new URLClassLoader(jars.toArray(new URL[0]), ClassCheck.class.getClassLoader());
  }

  /** An entity that the plan leaves out passes. */
  void entity(String field, TezEntityDescriptorProto entity, Class<?> kind) throws Refusal {
    if (entity.hasClassName()) {
      find(field + ".class", entity.getClassName(), kind);
    }
  }

  /** One end of an edge and, if it is one of Tez's own, the classes that its settings name. */
  void edgeEnd(String edge, String end, TezEntityDescriptorProto entity, Class<?> kind) throws Refusal {
    entity(edge + "." + end, entity, kind);
    if (!entity.getClassName().startsWith("org.apache.tez.runtime.library.")) {
      return;
    }
    Configuration settings = Payloads.settings(edge + "." + end, entity.getTezUserPayload().getUserPayload());
    for (Map.Entry<String, EdgeClass> known : EDGE_CLASSES.entrySet()) {
      String name = settings.getTrimmed(known.getKey());
      if (name != null) {
        find(edge + "." + known.getValue().field(), name, known.getValue().kind());
      }
    }
  }

  /**
   * The format of a source or sink, or Object if its settings name none. Only a JVM can tell which of Hadoop's two APIs
   * a format is for, so the compiler always says the new one, and this corrects the settings.
   */
  Class<?> format(String field, Configuration settings, String newKey, String oldKey, Class<?> newApi, Class<?> oldApi)
      throws Refusal {
    boolean saysNew = settings.getBoolean("mapred.mapper.new-api", false);
    String name = settings.getTrimmed(saysNew ? newKey : oldKey);
    if (name == null) {
      return Object.class;
    }
    Class<?> format = find(field + ".format", name, newApi, oldApi);
    if (saysNew && !newApi.isAssignableFrom(format)) {
      settings.unset(newKey);
      settings.set(oldKey, name);
      settings.setBoolean("mapred.mapper.new-api", false);
      settings.setBoolean("mapred.reducer.new-api", false);
    }
    return format;
  }

  /** A class that cannot be found is none of them. */
  boolean isOneOf(String name, Class<?>... kinds) {
    try {
      find("", name, kinds);
      return true;
    } catch (Refusal e) {
      return false;
    }
  }

  private Class<?> find(String field, String name, Class<?>... kinds) throws Refusal {
    Class<?> found;
    try {
      found = Class.forName(name, false, loader);
    } catch (ClassNotFoundException e) {
      throw new Refusal("ClassNotFound", field + ": there is no class " + name
          + ". Is its jar in `files`? A nested class is written Outer$Inner.");
    } catch (LinkageError e) {
      throw new Refusal("ClassNotFound", field + ": the class " + name + " cannot be loaded: " + e);
    }
    for (Class<?> kind : kinds) {
      if (kind.isAssignableFrom(found)) {
        return found;
      }
    }
    throw new Refusal("WrongClass", field + ": " + name + " is not a " + kinds[0].getName());
  }

  @Override
  public void close() throws IOException {
    loader.close();
  }
}
