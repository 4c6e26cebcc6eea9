package io.tezoperator.launch;

import com.google.protobuf.ByteString;
import io.tezoperator.proto.JvmInput;
import io.tezoperator.proto.TaskAssignment;
import io.tezoperator.proto.TaskFile;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.List;

/** What a task JVM is told on its standard input, and the files that it must have by then. */
public record TaskInput(TaskAssignment message, List<TaskFile> files) {
  /** A JVM that has had a class path has loaded classes from it, so another jar would come too late. */
  public boolean suits(TaskLaunch wanted) {
    return message.getClassPath().isEmpty() || message.getClassPath().equals(wanted.classPath())
        && wanted.files().containsAll(files) && lacks(wanted).stream().noneMatch(ClientFiles::isJar);
  }

  public List<TaskFile> lacks(TaskLaunch wanted) {
    return wanted.files().stream().filter(file -> !files.contains(file)).toList();
  }

  public JvmInput toJvm(long number) {
    ByteString.Output bytes = ByteString.newOutput();
    try {
      message.writeDelimitedTo(bytes);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return JvmInput.newBuilder().setJvm(number).setBytes(bytes.toByteString()).addAllFiles(files).build();
  }
}
