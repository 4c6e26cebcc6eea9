import java.io.IOException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.LongAccumulator;
import java.util.regex.Pattern;
import java.util.stream.IntStream;

/** Prints what a piece of work costs: its time, the whole machine's CPU time, and the peak memory of Tez's JVMs. */
public final class Meter {
  private static final Pattern OF_TEZ = Pattern.compile("DAGAppMaster|TezChild|io\\.tezoperator\\.(master|task)");
  private static final long SAMPLE_MILLIS = 500;

  private Meter() {}

  static void measure(PrintStream samples, String name, Callable<?> work) throws Exception {
    LongAccumulator peakKib = new LongAccumulator(Math::max, 0);
    ScheduledExecutorService sampler = Executors.newSingleThreadScheduledExecutor();
    sampler.scheduleWithFixedDelay(() -> peakKib.accumulate(residentKib()), 0, SAMPLE_MILLIS, TimeUnit.MILLISECONDS);
    long ticks = busyTicks();
    long began = System.nanoTime();
    try {
      work.call();
    } finally {
      sampler.shutdownNow();
    }
    samples.println(name + "-ms " + (System.nanoTime() - began) / 1e6);
    samples.println(name + "-cpu-s " + (busyTicks() - ticks) / 100.0);
    samples.println(name + "-peak-mib " + peakKib.get() / 1024);
  }

  /** User, nice, system and interrupts, in hundredths of a second. */
  private static long busyTicks() {
    String[] fields = read("/proc/stat").split("\\s+");
    return IntStream.of(1, 2, 3, 6, 7).mapToLong(place -> Long.parseLong(fields[place])).sum();
  }

  private static long residentKib() {
    return ProcessHandle.allProcesses().filter(it -> OF_TEZ.matcher(read("/proc/" + it.pid() + "/cmdline")).find())
        .flatMap(it -> read("/proc/" + it.pid() + "/status").lines()).filter(line -> line.startsWith("VmRSS"))
        .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", ""))).sum();
  }

  /** Empty for a process that has ended. */
  private static String read(String file) {
    try {
      return new String(Files.readAllBytes(Path.of(file)), StandardCharsets.UTF_8);
    } catch (IOException e) {
      return "";
    }
  }
}
