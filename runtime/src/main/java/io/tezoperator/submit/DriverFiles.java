package io.tezoperator.submit;

import io.tezoperator.common.Refusal;
import io.tezoperator.files.FileSet;
import io.tezoperator.files.FileStore;
import io.tezoperator.proto.DriverConfig;
import io.tezoperator.proto.FileRef;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.storage.PathGuard;
import io.tezoperator.storage.Prepare;
import io.tezoperator.tokens.FileSystems;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.Path;

/** A driver's work on file systems, through the same guard as a graph's. */
public final class DriverFiles {
  private final DriverConfig config;
  private final Configuration conf;
  private final PathGuard guard;
  private final Prepare prepare;

  public DriverFiles(DriverConfig config, Configuration conf) throws IOException {
    this.config = config;
    this.conf = conf;
    this.guard = new PathGuard(config.getSession());
    this.prepare = new Prepare(config.getRun().getPrepareList(), conf);
  }

  /** Fills its folder and checks `prepare`, but changes nothing of the user's. Returns its jars in order. */
  public List<String> fetch(FileStore store, java.nio.file.Path folder) throws Refusal, IOException {
    List<FileRef> refs = new ArrayList<>(config.getRun().getFilesList());
    for (String lib : config.getLibList()) {
      refs.addAll(filesIn(new Path(lib)));
    }
    refs.addAll(config.getSession().getFilesList());
    Set<String> names = new HashSet<>();
    List<TaskFile> files = new ArrayList<>();
    for (FileRef ref : refs) {
      if (names.add(ref.getName())) {
        files.addAll(store.download(ref, conf));
        guard.input("files", new Path(ref.getPath()), conf);
      }
    }
    store.link(files, folder);
    guard.check(prepare, conf);
    return new FileSet(files).jars().stream().map(jar -> folder.resolve(jar.getPath()).toString()).toList();
  }

  public PathGuard guard() {
    return guard;
  }

  public void prepare() throws IOException {
    prepare.run(List.of());
  }

  private List<FileRef> filesIn(Path folder) throws IOException {
    try {
      return Stream.of(FileSystems.of(folder, conf).listStatus(folder)).filter(FileStatus::isFile)
          .map(FileStatus::getPath)
          .sorted().map(file -> FileRef.newBuilder().setName(file.getName()).setPath(file.toString()).build()).toList();
    } catch (FileNotFoundException e) {
      return List.of();
    }
  }
}
