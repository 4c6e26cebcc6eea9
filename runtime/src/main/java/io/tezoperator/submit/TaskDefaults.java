package io.tezoperator.submit;

import io.tezoperator.launch.TaskScripts;
import io.tezoperator.settings.JavaOptions;
import java.util.Map;
import java.util.TreeMap;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.api.records.Resource;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.tez.client.TezClientUtils;
import org.apache.tez.common.TezYARNUtils;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.dag.api.TezException;
import org.apache.tez.dag.api.records.DAGProtos.PlanKeyValuePair;
import org.apache.tez.dag.api.records.DAGProtos.PlanTaskConfiguration;

/** Fills in a vertex's task settings from the configuration, as TezClient does before it submits. */
public final class TaskDefaults {
  private TaskDefaults() {}

  /** The tasks of a vertex that sets nothing itself. */
  public static PlanTaskConfiguration.Builder of(Configuration conf) throws TezException {
    PlanTaskConfiguration.Builder tasks = PlanTaskConfiguration.newBuilder().setMemoryMb(-1).setVirtualCores(-1);
    apply(tasks, conf);
    return tasks;
  }

  static void apply(PlanTaskConfiguration.Builder tasks, Configuration conf) throws TezException {
    if (tasks.getMemoryMb() < 0) {
      tasks.setMemoryMb(conf.getInt(TezConfiguration.TEZ_TASK_RESOURCE_MEMORY_MB,
          TezConfiguration.TEZ_TASK_RESOURCE_MEMORY_MB_DEFAULT));
    }
    if (tasks.getVirtualCores() < 0) {
      tasks.setVirtualCores(conf.getInt(TezConfiguration.TEZ_TASK_RESOURCE_CPU_VCORES,
          TezConfiguration.TEZ_TASK_RESOURCE_CPU_VCORES_DEFAULT));
    }
    String options = TezClientUtils.addDefaultsToTaskLaunchCmdOpts(tasks.getJavaOpts(), conf);
    tasks.setJavaOpts(JavaOptions.withCollector(options, tasks.getMemoryMb()));

    Map<String, String> environment = new TreeMap<>();
    TezYARNUtils.appendToEnvFromInputString(environment, conf.get(TezConfiguration.TEZ_TASK_LAUNCH_ENV), ":");
    TezYARNUtils.appendToEnvFromInputString(environment,
        conf.get(TezConfiguration.TEZ_TASK_LAUNCH_CLUSTER_DEFAULT_ENV), ":");
    environment.putAll(environmentOf(tasks));
    tasks.clearEnvironmentSetting();
    environment.forEach((name, value) -> tasks.addEnvironmentSetting(pair(name, value)));
  }

  /** What YARN does to a plan from Tez's own API. Pig, for one, asks for tasks of size -1. */
  static void applyYarns(PlanTaskConfiguration.Builder tasks, Configuration conf) {
    if (tasks.getMemoryMb() < 1) {
      tasks.setMemoryMb(conf.getInt(YarnConfiguration.RM_SCHEDULER_MINIMUM_ALLOCATION_MB,
          YarnConfiguration.DEFAULT_RM_SCHEDULER_MINIMUM_ALLOCATION_MB));
    }
    tasks.setVirtualCores(Math.max(1, tasks.getVirtualCores()));
    String options = JavaOptions.fromYarn("a task's options", TaskScripts.expandYarn(tasks.getJavaOpts()));
    tasks.setJavaOpts(JavaOptions.withCollector(options, tasks.getMemoryMb()));
    tasks.getEnvironmentSettingBuilderList().forEach(pair -> pair.setValue(TaskScripts.expandYarn(pair.getValue())));
  }

  /** The files leave the plan: a reused JVM would download additions itself, past the worker's cache. */
  static void setFiles(PlanTaskConfiguration.Builder tasks, String fileSet) {
    tasks.clearLocalResource().addEnvironmentSetting(pair(TaskScripts.FILE_SET, fileSet));
    // Tez would reuse a JVM that is too small, or that has another vertex's variables besides.
    String exactly = tasks.getMemoryMb() + " " + tasks.getJavaOpts() + " " + environmentOf(tasks);
    tasks.addEnvironmentSetting(pair("TEZ_OPERATOR_SIGNATURE", DigestUtils.sha256Hex(exactly)));
  }

  public static Map<String, String> environmentOf(PlanTaskConfiguration.Builder tasks) {
    Map<String, String> environment = new TreeMap<>();
    tasks.getEnvironmentSettingList().forEach(pair -> environment.put(pair.getKey(), pair.getValue()));
    return environment;
  }

  /** The options as Tez's master will hand them to the launcher. */
  public static String launchOptions(PlanTaskConfiguration.Builder tasks, Configuration conf) {
    String level = TezClientUtils.parseLogParams(
        conf.get(TezConfiguration.TEZ_TASK_LOG_LEVEL, TezConfiguration.TEZ_TASK_LOG_LEVEL_DEFAULT))[0];
    return TezClientUtils.maybeAddDefaultMemoryJavaOpts(
        TezClientUtils.maybeAddDefaultLoggingJavaOpts(level, tasks.getJavaOpts()),
        Resource.newInstance(tasks.getMemoryMb(), tasks.getVirtualCores()),
        conf.getDouble(TezConfiguration.TEZ_CONTAINER_MAX_JAVA_HEAP_FRACTION,
            TezConfiguration.TEZ_CONTAINER_MAX_JAVA_HEAP_FRACTION_DEFAULT));
  }

  static PlanKeyValuePair pair(String key, String value) {
    return PlanKeyValuePair.newBuilder().setKey(key).setValue(value).build();
  }
}
