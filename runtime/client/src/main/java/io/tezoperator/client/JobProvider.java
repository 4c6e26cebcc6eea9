package io.tezoperator.client;

import java.net.InetSocketAddress;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.mapreduce.protocol.ClientProtocol;
import org.apache.hadoop.mapreduce.protocol.ClientProtocolProvider;
import org.apache.hadoop.yarn.conf.YarnConfiguration;

/** Takes the MapReduce jobs that are meant for YARN. Hadoop finds it as a service. */
public final class JobProvider extends ClientProtocolProvider {
  /** Hadoop asks the providers in the order of the class path, and goes on to the next if one fails. */
  static void turnAwayOthers() {
    if (Applications.isCalledBy("org.apache.hadoop.mapred.YarnClientProtocolProvider", "create")
        || Applications.isCalledBy("org.apache.tez.mapreduce.client.YarnTezClientProtocolProvider", "create")) {
      throw new IllegalStateException("tez-operator's own provider runs MapReduce jobs");
    }
  }

  @Override
  public ClientProtocol create(Configuration conf) {
    boolean isForYarn = Arrays.asList("yarn", "yarn-tez").contains(conf.getTrimmed("mapreduce.framework.name"));
    if (isForYarn && KubernetesYarn.class.getName().equals(new YarnConfiguration(conf).get("yarn.ipc.rpc.class"))) {
      return new Jobs(conf);
    }
    return null;
  }

  @Override
  public ClientProtocol create(InetSocketAddress address, Configuration conf) {
    return create(conf);
  }

  @Override
  public void close(ClientProtocol jobs) {}
}
