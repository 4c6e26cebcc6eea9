package io.tezoperator.task;

import io.tezoperator.common.Secrets;
import io.tezoperator.logs.LogArchive;
import java.io.FilterWriter;
import java.io.IOException;
import java.util.List;
import org.apache.log4j.Level;
import org.apache.log4j.Logger;
import org.apache.tez.common.TezContainerLogAppender;

/** Logs to standard error. Tez expects this type, and asks it for a new file for every task. */
public final class ConsoleLog extends TezContainerLogAppender {
  /** At INFO these write some fifty lines for every task, which cost a short one more than its work. */
  private static final List<String> BOOKKEEPING = List.of("runtime.task", "runtime.LogicalIOProcessorRuntimeTask",
      "runtime.metrics", "runtime.common.resources", "runtime.library.resources", "common.TezUtilsInternal",
      "dag.history.HistoryEventHandler", "dag.app.rm.DagAwareYarnTaskScheduler", "dag.app.dag.impl.TaskImpl",
      "dag.app.dag.impl.TaskAttemptImpl");

  @Override
  public synchronized void activateOptions() {
    if (qw == null) {
      if (Logger.getRootLogger().getLevel() == Level.INFO) {
        BOOKKEEPING.forEach(name -> Logger.getLogger("org.apache.tez." + name).setLevel(Level.WARN));
        // Hive logs a line here for each row that passes a LIMIT.
        Logger.getLogger("org.apache.hadoop.hive.ql.exec.tez.ObjectCache").setLevel(Level.WARN);
      }
      setWriter(new FilterWriter(createWriter(System.err)) {
        @Override
        public void write(String text) throws IOException {
          out.write(Secrets.redact(text));
          LogArchive.append("master.log", text);
        }

        /** A program that sets up its own logging, as Pig does, closes this appender and still needs the stream. */
        @Override
        public void close() throws IOException {
          flush();
        }
      });
    }
  }
}
