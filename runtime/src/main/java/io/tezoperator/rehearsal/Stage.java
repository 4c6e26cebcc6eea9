package io.tezoperator.rehearsal;

import io.tezoperator.launch.RunningJvm;
import java.io.IOException;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.security.Credentials;
import org.apache.log4j.Level;
import org.apache.log4j.LogManager;
import org.apache.log4j.spi.LoggerRepository;
import org.apache.tez.dag.api.ProcessorDescriptor;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.hadoop.shim.HadoopShimsLoader;
import org.apache.tez.runtime.api.impl.ExecutionContextImpl;
import org.apache.tez.runtime.library.processor.SleepProcessor;
import org.apache.tez.runtime.task.TezChild;

/** Runs a rehearsal so that it leaves no line in the log, no file and no setting behind. */
public final class Stage {
  public static final String USER = "rehearsal";
  public static final String APPLICATION = "application_1_0001";

  /** Takes a folder of its own. */
  public interface Rehearsal {
    void run(Path folder) throws Exception;
  }

  private Stage() {}

  public static void perform(Path folder, Rehearsal rehearsal)
      throws IOException, InterruptedException, ExecutionException, ReflectiveOperationException {
    LoggerRepository log = LogManager.getLoggerRepository();
    PrintStream out = System.out;
    PrintStream err = System.err;
    log.setThreshold(Level.OFF);
    System.setOut(new PrintStream(OutputStream.nullOutputStream()));
    System.setErr(System.out);
    FutureTask<Void> run = new FutureTask<>(() -> {
      rehearsal.run(Files.createDirectories(folder.toAbsolutePath()));
      return null;
    });
    try {
      // Hadoop and Tez keep some state with the thread.
      new Thread(run, "Rehearsal").start();
      run.get();
    } finally {
      System.setOut(out);
      System.setErr(err);
      log.setThreshold(Level.ALL);
    }
    FileSystem.closeAll();
    FileUtil.fullyDelete(folder.toFile());
    RunningJvm.forgetSettings();
  }

  public static ProcessorDescriptor doingNothing() {
    return ProcessorDescriptor.create(SleepProcessor.class.getName())
        .setUserPayload(new SleepProcessor.SleepProcessorConfig(0).toUserPayload());
  }

  /** Tez's task loop within this JVM. It takes the arguments of TezChild's `main`. */
  static TezChild taskLoop(Configuration conf, List<String> arguments, Credentials credentials, Path folder)
      throws IOException, InterruptedException, TezException {
    String host = arguments.get(0);
    return TezChild.newTezChild(conf, host, Integer.parseInt(arguments.get(1)), arguments.get(2), arguments.get(3), 1,
        new String[] {folder.toString()}, folder.toString(), Map.of(), null, new ExecutionContextImpl(host),
        credentials, Runtime.getRuntime().maxMemory(), USER, null, true, new HadoopShimsLoader(conf).getHadoopShim());
  }
}
