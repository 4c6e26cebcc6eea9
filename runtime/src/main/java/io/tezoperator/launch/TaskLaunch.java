package io.tezoperator.launch;

import io.tezoperator.proto.TaskFile;
import java.util.List;

/**
 * All that tells one kind of task JVM from another. A prewarmed JVM can serve any container with an equal launch, and
 * one that was started ahead of its client any with an equal shape. The shape is null if the files cannot join a JVM
 * that is running. The class path is the client's, as shell text, and empty if it has no files.
 */
public record TaskLaunch(String script, List<TaskFile> files, JvmShape shape, String classPath) {}
