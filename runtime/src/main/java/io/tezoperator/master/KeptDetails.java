package io.tezoperator.master;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import io.tezoperator.proto.Run;
import io.tezoperator.proto.RunDetails;
import org.apache.tez.dag.app.dag.DAG;
import org.slf4j.LoggerFactory;

/** The details of the runs that are not yet acknowledged. While the operator is away, the oldest give way. */
final class KeptDetails {
  private static final long MOST_BYTES = 32 << 20;

  private final Cache<String, ByteString> byKey = CacheBuilder.newBuilder().concurrencyLevel(1)
      .maximumWeight(MOST_BYTES).weigher((String key, ByteString details) -> details.size()).build();

  /** No DAG fails for the sake of its history. */
  void keep(DAG dag, Run run, long startMillis) {
    try {
      byKey.put(run.getKey(), Details.of(dag, run, startMillis).toByteString());
    } catch (RuntimeException e) {
      LoggerFactory.getLogger(KeptDetails.class).warn("History will lack the tasks of run {}", run.getKey(), e);
    }
  }

  /** Null if there are none. */
  RunDetails recall(String key) throws InvalidProtocolBufferException {
    ByteString details = byKey.getIfPresent(key);
    return details == null ? null : RunDetails.parseFrom(details);
  }

  void forget(String key) {
    byKey.invalidate(key);
  }
}
