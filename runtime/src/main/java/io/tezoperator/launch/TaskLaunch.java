package io.tezoperator.launch;

import io.tezoperator.proto.TaskFile;
import java.util.List;

/**
 * All that tells one kind of task JVM from another. A prewarmed JVM can serve any container with an equal launch, and a
 * standby's any with an equal shape. The shape is null if the files cannot join a JVM that is running.
 */
public record TaskLaunch(String script, List<TaskFile> files, JvmShape shape) {}
