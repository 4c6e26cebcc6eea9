package io.tezoperator.submit;

import com.google.protobuf.ByteString;
import io.tezoperator.common.Refusal;
import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.common.TezUtils;
import org.apache.tez.dag.api.records.DAGProtos.ConfigurationProto;
import org.apache.tez.dag.api.records.DAGProtos.RootInputLeafOutputProto;

/** Reads the two forms in which a plan holds settings. */
final class Payloads {
  private Payloads() {}

  static ByteString of(RootInputLeafOutputProto.Builder endpoint) {
    return endpoint.getIODescriptor().getTezUserPayload().getUserPayload();
  }

  static void set(RootInputLeafOutputProto.Builder endpoint, ByteString payload) {
    endpoint.getIODescriptorBuilder().getTezUserPayloadBuilder().setUserPayload(payload);
  }

  static Configuration settings(String field, ByteString payload) throws Refusal {
    try {
      return payload.isEmpty() ? new Configuration(false) : TezUtils.createConfFromByteString(payload);
    } catch (IOException e) {
      throw new Refusal("InvalidPlan", field + ": its payload must be a configuration");
    }
  }

  static Configuration overlay(Configuration base, ConfigurationProto settings) {
    Configuration merged = new Configuration(base);
    settings.getConfKeyValuesList().forEach(pair -> merged.set(pair.getKey(), pair.getValue()));
    return merged;
  }

  static Configuration overlay(Configuration base, Configuration settings) {
    Configuration merged = new Configuration(base);
    settings.forEach(entry -> merged.set(entry.getKey(), entry.getValue()));
    return merged;
  }
}
