package io.tezoperator.seam;

import java.io.IOException;
import java.util.List;
import org.apache.tez.common.TezTaskUmbilicalProtocol;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.runtime.api.impl.EventType;
import org.apache.tez.runtime.api.impl.TezEvent;
import org.apache.tez.runtime.api.impl.TezHeartbeatRequest;
import org.apache.tez.runtime.api.impl.TezHeartbeatResponse;

/**
 * Sends a task's events for vertex managers ahead of its completion. Within one heartbeat, Tez queues the completion
 * first, and a manager that hears of it before any event gives up auto-parallelism.
 */
final class Heartbeats {
  /** The master wants one JVM's requests numbered without a gap, and the task wants its own numbers back. */
  private long added;

  synchronized TezHeartbeatResponse send(TezHeartbeatRequest request, List<TezEvent> all,
      TezTaskUmbilicalProtocol master) throws IOException, TezException {
    List<TezEvent> events = all;
    List<TezEvent> forManagers = events.stream().filter(Heartbeats::isForManager).toList();
    if (!forManagers.isEmpty()
        && events.stream().anyMatch(event -> event.getEventType() == EventType.TASK_ATTEMPT_COMPLETED_EVENT)) {
      // A task that has completed ignores the events in a reply, and an order to die comes again with the next.
      master.heartbeat(renumbered(request, forManagers));
      added++;
      events = events.stream().filter(event -> !isForManager(event)).toList();
    }
    TezHeartbeatResponse response = master.heartbeat(renumbered(request, events));
    response.setLastRequestId(response.getLastRequestId() - added);
    return response;
  }

  private static boolean isForManager(TezEvent event) {
    return event.getEventType() == EventType.VERTEX_MANAGER_EVENT;
  }

  private TezHeartbeatRequest renumbered(TezHeartbeatRequest request, List<TezEvent> events) {
    return new TezHeartbeatRequest(request.getRequestId() + added, events, request.getPreRoutedStartIndex(),
        request.getContainerIdentifier(), request.getCurrentTaskAttemptID(), request.getStartIndex(),
        request.getMaxEvents(), request.getUsedMemory());
  }
}
