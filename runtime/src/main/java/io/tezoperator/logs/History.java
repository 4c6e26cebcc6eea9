package io.tezoperator.logs;

import org.apache.tez.dag.history.DAGHistoryEvent;
import org.apache.tez.dag.history.logging.HistoryLoggingService;
import org.apache.tez.dag.history.logging.impl.HistoryEventJsonConversion;
import org.codehaus.jettison.json.JSONException;
import org.slf4j.LoggerFactory;

/** Tez's history in its own JSON, one event to a line. Tez's file service would write it only as the master ends. */
@SuppressWarnings("try") // Inherited: Hadoop's services are AutoCloseable.
public final class History extends HistoryLoggingService {
  public History() {
    super(History.class.getName());
  }

  @Override
  public void handle(DAGHistoryEvent event) {
    try {
      LogArchive.append("history.json", HistoryEventJsonConversion.convertToJson(event.getHistoryEvent()) + "\n");
    } catch (JSONException | UnsupportedOperationException e) {
      LoggerFactory.getLogger(History.class).warn("An event is missing from the history: {}", e.toString());
    }
  }
}
