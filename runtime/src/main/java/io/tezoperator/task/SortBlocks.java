package io.tezoperator.task;

import com.sun.management.HotSpotDiagnosticMXBean;
import java.lang.management.ManagementFactory;
import java.util.Map;
import org.apache.tez.runtime.library.api.TezRuntimeConfiguration;

/**
 * Chooses the size of the blocks in Tez's sort buffer. It is sorted block by block, and a small block stays in the
 * processor's cache. But a collector with regions gives each block whole regions, which can double the buffer.
 */
public final class SortBlocks {
  private static final String PROPERTY = "tez-operator.sort-block.mb";
  /** Hadoop fills in the variable from the system properties of the JVM that reads the setting. */
  public static final Map<String, String> DEFAULTS =
      Map.of(TezRuntimeConfiguration.TEZ_RUNTIME_PIPELINED_SORTER_MIN_BLOCK_SIZE_IN_MB, "${" + PROPERTY + "}");
  private static final long SMALL_MB = 4;
  /** A block of this many regions wastes one more at most. */
  private static final long REGIONS = 16;
  private static final long TEZ_DEFAULT_MB = 2000;

  private SortBlocks() {}

  /** For a JVM that will run tasks. */
  public static void choose() {
    HotSpotDiagnosticMXBean jvm = ManagementFactory.getPlatformMXBean(HotSpotDiagnosticMXBean.class);
    long size = TEZ_DEFAULT_MB;
    if (isOn(jvm, "UseSerialGC") || isOn(jvm, "UseParallelGC")) {
      size = SMALL_MB;
    } else if (isOn(jvm, "UseG1GC")) {
      size = Math.min(TEZ_DEFAULT_MB, REGIONS * (Long.parseLong(jvm.getVMOption("G1HeapRegionSize").getValue()) >> 20));
    }
    System.setProperty(PROPERTY, Long.toString(size));
  }

  private static boolean isOn(HotSpotDiagnosticMXBean jvm, String option) {
    return Boolean.parseBoolean(jvm.getVMOption(option).getValue());
  }
}
