package io.tezoperator.task;

import io.tezoperator.logs.LogArchive;
import java.io.FilterWriter;
import java.io.IOException;
import org.apache.tez.common.TezContainerLogAppender;

/** Logs to standard error. Tez expects this type, and asks it for a new file for every task. */
public final class ConsoleLog extends TezContainerLogAppender {
  @Override
  public synchronized void activateOptions() {
    if (qw == null) {
      setWriter(new FilterWriter(createWriter(System.err)) {
        @Override
        public void write(String text) throws IOException {
          out.write(Secrets.redact(text));
          LogArchive.append("master.log", text);
        }
      });
    }
  }
}
