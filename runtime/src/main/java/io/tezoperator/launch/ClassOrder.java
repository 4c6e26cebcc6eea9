package io.tezoperator.launch;

import io.tezoperator.proto.TaskFile;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezConstants;

/** Whose class counts where a stock client and the framework both have one. */
public enum ClassOrder {
  /** Tez's default. */
  CLIENT,
  /** MapReduce's default. */
  FRAMEWORK;

  public static ClassOrder of(Configuration conf) {
    return conf.getBoolean(TezConfiguration.TEZ_USER_CLASSPATH_FIRST, TezConfiguration.TEZ_USER_CLASSPATH_FIRST_DEFAULT)
        ? CLIENT : FRAMEWORK;
  }

  /** The image is the framework, unless the client brings Tez's archive, which its own class path then puts first. */
  public boolean putsImageFirst(List<TaskFile> files) {
    return this == FRAMEWORK
        && files.stream().noneMatch(file -> file.getPath().startsWith(TezConstants.TEZ_TAR_LR_NAME + "/"));
  }
}
