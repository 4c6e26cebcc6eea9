package io.tezoperator.seam;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.Collectors;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.tez.dag.app.dag.DAG;
import org.apache.tez.dag.app.dag.TaskAttempt;
import org.apache.tez.dag.app.dag.Vertex;
import org.apache.tez.dag.app.dag.event.DAGEventSchedulerUpdate;
import org.apache.tez.dag.app.dag.event.TaskAttemptEvent;
import org.apache.tez.dag.records.TezDAGID;
import org.apache.tez.dag.records.TezTaskAttemptID;
import org.apache.tez.dag.records.TezTaskID;
import org.apache.tez.dag.records.TezVertexID;
import org.junit.jupiter.api.Test;

class UpstreamFirstTest {
  private static final TezDAGID ID = TezDAGID.getInstance(ApplicationId.newInstance(1, 1), 1);

  private static <T> T fake(Class<T> type, BiFunction<String, Object[], Object> answers) {
    return type.cast(Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type},
        (self, method, arguments) -> switch (method.getName()) {
          case "hashCode" -> System.identityHashCode(self);
          case "equals" -> self == arguments[0];
          default -> answers.apply(method.getName(), arguments);
        }));
  }

  /** The vertices form a chain. An ask is two digits, for its vertex and its task. Returns the asks that pass. */
  private static String passed(List<Integer> tasks, int... asks) {
    List<Vertex> chain = new ArrayList<>();
    BiFunction<Integer, Integer, Map<Vertex, Object>> neighbour = (place, step) -> {
      Map<Vertex, Object> found = new HashMap<>();
      if (place + step >= 0 && place + step < chain.size()) {
        found.put(chain.get(place + step), null);
      }
      return found;
    };
    for (int count : tasks) {
      int place = chain.size();
      chain.add(fake(Vertex.class, (method, unused) -> switch (method) {
        case "getTotalTasks" -> count;
        case "getVertexId" -> TezVertexID.getInstance(ID, place);
        case "getInputVertices" -> neighbour.apply(place, -1);
        case "getOutputVertices" -> neighbour.apply(place, 1);
        default -> place;
      }));
    }
    DAG dag = fake(DAG.class,
        (method, given) -> given == null ? (Object) chain.size() : chain.get(((TezVertexID) given[0]).getId()));
    List<TaskAttemptEvent> events = new ArrayList<>();
    UpstreamFirst scheduler = new UpstreamFirst(dag, event -> events.add((TaskAttemptEvent) event));
    for (int ask : asks) {
      TezTaskAttemptID id =
          TezTaskAttemptID.getInstance(TezTaskID.getInstance(TezVertexID.getInstance(ID, ask / 10), ask % 10), 0);
      scheduler.scheduleTask(new DAGEventSchedulerUpdate(DAGEventSchedulerUpdate.UpdateType.TA_SCHEDULE,
          fake(TaskAttempt.class, (method, unused) -> method.equals("getDAGID") ? ID : id)));
    }
    return events.stream().map(event -> "" + event.getVertexID().getId() + event.getTaskID().getId())
        .collect(Collectors.joining(" "));
  }

  @Test
  void aTaskWaitsUntilAllBeforeItHaveAsked() {
    assertEquals("00 00", passed(List.of(2, 1, 1), 20, 10, 0, 0));
    assertEquals("00 01 10 20", passed(List.of(2, 1, 1), 20, 10, 0, 1));
  }

  @Test
  void aSourceWithNoTasksHoldsNothingUpButAnUndecidedOneDoes() {
    assertEquals(List.of("10", ""), List.of(passed(List.of(0, 1), 10), passed(List.of(-1, 1), 10)));
  }
}
