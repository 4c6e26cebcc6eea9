package io.tezoperator.driver;

import io.tezoperator.proto.MasterConfig;
import io.tezoperator.steps.Lookout;
import java.io.IOException;
import java.util.Map;

/** The client jar knows how to call the gateway. Only a pod has it on its class path. */
record GatewayCalls(MasterConfig session) implements Lookout.Gateway {
  @Override
  public String call(String verb, String json) throws IOException {
    try {
      return (String) Class.forName("io.tezoperator.client.DriverCalls")
          .getMethod("call", Map.class, String.class, String.class, String.class)
          .invoke(null, session.getDefaultsMap(), session.getApplicationId(), verb, json);
    } catch (ReflectiveOperationException e) {
      throw new IOException(String.valueOf(e.getCause()), e);
    }
  }
}
