package io.tezoperator.client;

import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** For a driver's launcher, which finds this class by its name. */
public final class DriverResults {
  private DriverResults() {}

  /** Makes one attempt to hand the gateway a driver's result, which is JSON. */
  public static void deliver(Map<String, String> settings, String application, String result)
      throws IOException, YarnException {
    Configuration conf = new Configuration(false);
    settings.forEach(conf::set);
    conf.setLong("tez.operator.gateway.patience.secs", -1);
    new Gateway(conf).call(ApplicationId.fromString(application), "result", Gateway.JSON.readTree(result));
  }
}
