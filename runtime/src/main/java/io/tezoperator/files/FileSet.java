package io.tezoperator.files;

import io.tezoperator.proto.TaskFile;
import java.util.List;
import org.apache.commons.codec.digest.DigestUtils;

/** The files of one vertex's tasks, in class path order. */
public record FileSet(List<TaskFile> files) {
  /** Jars inside an archive stay off the class path, as on YARN. */
  public List<TaskFile> jars() {
    return files.stream().filter(file -> file.getPath().endsWith(".jar") && !file.getPath().contains("/")).toList();
  }

  public String digest() {
    StringBuilder listing = new StringBuilder();
    files.forEach(file -> listing.append(file.getDigest()).append(file.getPath()).append('\0'));
    return DigestUtils.sha256Hex(listing.toString());
  }
}
