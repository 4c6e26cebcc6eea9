package io.tezoperator.launch;

import io.tezoperator.proto.TaskFile;
import java.util.List;

/** All that tells one kind of task JVM from another. A spare can serve any container with an equal launch. */
public record TaskLaunch(String script, List<TaskFile> files) {}
