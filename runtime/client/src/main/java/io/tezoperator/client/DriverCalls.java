package io.tezoperator.client;

import java.io.IOException;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** For a driver's launcher, which finds this class by its name. */
public final class DriverCalls {
  private DriverCalls() {}

  /** Makes one attempt at a call to the gateway, with JSON both ways. */
  public static String call(Map<String, String> settings, String application, String verb, String body)
      throws IOException, YarnException {
    Configuration conf = new Configuration(false);
    settings.forEach(conf::set);
    conf.setLong("tez.operator.gateway.patience.secs", -1);
    return new Gateway(conf).call(ApplicationId.fromString(application), verb, Gateway.JSON.readTree(body)).toString();
  }
}
