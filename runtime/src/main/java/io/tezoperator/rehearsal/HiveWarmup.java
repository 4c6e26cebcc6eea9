package io.tezoperator.rehearsal;

import java.io.IOException;
import java.net.JarURLConnection;
import java.net.URL;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.jar.JarEntry;
import java.util.regex.Pattern;
import org.slf4j.LoggerFactory;

/** Does ahead what any Hive query would do first in a JVM. None of it reads a session's settings. */
public final class HiveWarmup {
  private static final ClassLoader LOADER = ClassLoader.getSystemClassLoader();
  private static final String HIVE = "org.apache.hadoop.hive.";
  private static final List<String> INITIALIZED = List.of(HIVE + "conf.HiveConf", HIVE + "ql.exec.Utilities",
      HIVE + "serde2.typeinfo.TypeInfoFactory", HIVE + "serde2.lazybinary.LazyBinaryUtils",
      HIVE + "ql.exec.vector.VectorizationContext", HIVE + "ql.io.orc.OrcInputFormat", "org.apache.orc.OrcProto");
  /** Without their subpackages, some of which hold thousands of generated classes. */
  private static final Pattern LOADED = Pattern.compile("(org/apache/hadoop/hive/(conf|shims|common(/type)?|serde2(/io"
      + "|/lazy|/lazybinary|/binarysortable|/typeinfo|/objectinspector(/primitive)?)?"
      + "|ql/(io(/orc)?|plan|exec(/tez|/vector(/wrapper|/reducesink)?)?))"
      + "|org/apache/orc(/impl(/reader(/tree)?)?)?|org/apache/hive/com/esotericsoftware/.*)/[^/]*\\.class");

  private HiveWarmup() {}

  public static boolean isHivePresent() {
    return processor() != null;
  }

  private static URL processor() {
    return LOADER.getResource("org/apache/hadoop/hive/ql/exec/tez/TezProcessor.class");
  }

  /** For a JVM that has its client's files. The first query meets any fault again, and has a client to tell. */
  public static void initializeIfPresent() {
    try {
      if (isHivePresent()) {
        initialize();
      }
    } catch (ReflectiveOperationException | LinkageError e) {
      LoggerFactory.getLogger(HiveWarmup.class).warn("Cannot load Hive's classes ahead", e);
    }
  }

  public static void initialize() throws ReflectiveOperationException {
    for (String name : INITIALIZED) {
      Class.forName(name, true, LOADER);
    }
    Class.forName(HIVE + "shims.ShimLoader", true, LOADER).getMethod("getHadoopShims").invoke(null);
    // This takes an empty plan through Kryo, as a query's will go.
    Object plan = Class.forName(HIVE + "ql.plan.MapWork", true, LOADER).getConstructor().newInstance();
    Class.forName(HIVE + "ql.exec.SerializationUtilities", true, LOADER)
        .getMethod("cloneBaseWork", Class.forName(HIVE + "ql.plan.BaseWork", true, LOADER)).invoke(null, plan);
  }

  /** Loads and verifies the classes that most queries use, and runs none of their code. It takes a second or two. */
  public static void loadPackages(BooleanSupplier isNeededNow) throws IOException {
    List<String> entries = ((JarURLConnection) processor().openConnection()).getJarFile().stream()
        .map(JarEntry::getName).filter(LOADED.asMatchPredicate()).toList();
    for (String entry : entries) {
      if (isNeededNow.getAsBoolean()) {
        return;
      }
      try {
        // Asking for its constructors links it.
        Class.forName(entry.replaceFirst("\\.class$", "").replace('/', '.'), false, LOADER).getDeclaredConstructors();
      } catch (ClassNotFoundException | LinkageError e) {
        LoggerFactory.getLogger(HiveWarmup.class).debug("{} needs a jar that only a HiveServer2 has", entry);
      }
    }
  }
}
