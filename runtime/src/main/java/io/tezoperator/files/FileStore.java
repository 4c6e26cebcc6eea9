package io.tezoperator.files;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.FileRef;
import io.tezoperator.proto.StartJvm;
import io.tezoperator.proto.TaskFile;
import io.tezoperator.shuffle.Native;
import io.tezoperator.tokens.FileSystems;
import io.tezoperator.tokens.KerberosFailure;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.commons.codec.digest.DigestUtils;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileStatus;
import org.apache.hadoop.fs.FileSystem;

/** The master's copies of the files that tasks need, by digest. Workers fetch them from here. */
public final class FileStore {
  private static final int COMPARED_BYTES = 256 * 1024;

  private final Path folder;
  private final Path kept;
  private final Map<String, FileSet> sets = new ConcurrentHashMap<>();
  private final Set<String> pinned = ConcurrentHashMap.newKeySet();
  private final List<TaskFile> keptBefore = new ArrayList<>();
  private final List<TaskFile> expected = new ArrayList<>();

  public FileStore(Path folder) throws IOException {
    this.folder = Files.createDirectories(folder);
    this.kept = Files.createDirectories(folder.resolveSibling("kept"));
    try (Stream<Path> lists = Files.list(kept)) {
      for (Path list : lists.toList()) {
        readList(list).forEach(file -> keptBefore.add(pin(file)));
      }
    }
  }

  public static String version(long size, long modified) {
    return size + "@" + modified;
  }

  /** Downloads a file that every DAG of a client's session will name, for this and any later JVM of the pod. */
  public List<TaskFile> keep(FileRef ref, Configuration conf) throws Refusal, IOException {
    List<TaskFile> files = download(ref, conf);
    Files.write(listOf(ref), StartJvm.newBuilder().addAllFiles(files).build().toByteArray());
    return files;
  }

  /** What had been kept when this store was opened: the files of a client's master. */
  public List<TaskFile> keptBefore() {
    return keptBefore;
  }

  private Path listOf(FileRef ref) {
    return kept.resolve(DigestUtils.sha256Hex(ref.toByteArray()));
  }

  private static List<TaskFile> readList(Path list) throws IOException {
    return StartJvm.parseFrom(Files.readAllBytes(list)).getFilesList();
  }

  /** A name that is taken stays as it is. */
  public void link(List<TaskFile> files, Path into) throws IOException {
    for (TaskFile file : files) {
      Path link = into.toAbsolutePath().resolve(file.getPath());
      if (!Files.exists(link)) {
        Files.createDirectories(link.getParent());
        Files.createLink(link, pathOf(file));
      }
    }
  }

  public TaskFile add(String name, InputStream content) throws IOException {
    Path partial = folder.resolve("partial");
    Files.copy(content, partial, StandardCopyOption.REPLACE_EXISTING);
    // A master has only the quick compiler, which does not use the processor's instructions for SHA-256.
    byte[] digest = Native.FAILURE == null ? Native.sha256(partial.toString())
        : DigestUtils.digest(DigestUtils.getSha256Digest(), partial);
    TaskFile file = TaskFile.newBuilder().setPath(name).setDigest(HexFormat.of().formatHex(digest)).build();
    if (!Files.exists(pathOf(file))) {
      partial.toFile().setExecutable(true);
      Files.move(partial, pathOf(file));
    }
    return file;
  }

  /** Unless it is kept, reads the source again: neither its size nor its time proves that it is unchanged. */
  public List<TaskFile> download(FileRef ref, Configuration conf) throws Refusal, IOException {
    if (ref.getName().endsWith("/*")) {
      return downloadEach(new org.apache.hadoop.fs.Path(ref.getPath()), conf);
    }
    if (ref.getName().contains("/") || List.of("", ".", "..", "tmp").contains(ref.getName())) {
      throw new Refusal("InvalidPlan", "files: '" + ref.getName() + "' cannot be the name of a task's file");
    }
    if (Files.exists(listOf(ref))) {
      return readList(listOf(ref));
    }
    org.apache.hadoop.fs.Path source = new org.apache.hadoop.fs.Path(ref.getPath());
    try {
      TaskFile file = copy(ref, FileSystems.of(source, conf), source);
      return ref.getArchive() ? Archives.unpack(this, file, source.getName().toLowerCase(Locale.ROOT)) : List.of(file);
    } catch (KerberosFailure e) {
      throw e;
    } catch (IOException e) {
      throw new Refusal("FileNotReadable", "files: cannot read " + ref.getPath() + ": " + e.getMessage());
    }
  }

  /** Names files of this store that a download may bring again. Comparing a large one is quicker than copying it. */
  public void expect(List<TaskFile> files) {
    expected.addAll(files);
  }

  private TaskFile copy(FileRef ref, FileSystem from, org.apache.hadoop.fs.Path source) throws IOException {
    for (TaskFile known : expected) {
      if (ref.getVersion().startsWith(Files.size(pathOf(known)) + "@")) {
        try (InputStream theirs = from.open(source); InputStream ours = open(known.getDigest())) {
          if (areEqual(theirs, ours)) {
            return known.toBuilder().setPath(ref.getName()).build();
          }
        }
      }
    }
    try (InputStream content = from.open(source)) {
      return add(ref.getName(), content);
    }
  }

  /** Commons IO compares byte by byte, which takes longer than a copy. */
  private static boolean areEqual(InputStream left, InputStream right) throws IOException {
    byte[] ofLeft = new byte[COMPARED_BYTES];
    byte[] ofRight = new byte[COMPARED_BYTES];
    int count;
    do {
      count = left.readNBytes(ofLeft, 0, COMPARED_BYTES);
      if (!Arrays.equals(ofLeft, 0, count, ofRight, 0, right.readNBytes(ofRight, 0, COMPARED_BYTES))) {
        return false;
      }
    } while (count == COMPARED_BYTES);
    return true;
  }

  /** Such a name has YARN link all files of a folder, which is how a MapReduce job brings its `-libjars`. */
  private List<TaskFile> downloadEach(org.apache.hadoop.fs.Path folder, Configuration conf)
      throws Refusal, IOException {
    List<TaskFile> files = new ArrayList<>();
    for (FileStatus file : FileSystems.of(folder, conf).listStatus(folder)) {
      FileRef.Builder ref = FileRef.newBuilder().setName(file.getPath().getName()).setPath(file.getPath().toString());
      files.addAll(download(ref.build(), conf));
    }
    return files;
  }

  public String register(FileSet set) {
    String digest = set.digest();
    sets.put(digest, set);
    return digest;
  }

  public FileSet fileSet(String digest) {
    return Objects.requireNonNull(sets.get(digest), "the DAG's files have changed since its first master read them");
  }

  public Path pathOf(TaskFile file) {
    return folder.resolve(file.getDigest());
  }

  public InputStream open(String digest) throws IOException {
    if (!digest.matches("[0-9a-f]{64}")) {
      throw new FileNotFoundException("not a digest");
    }
    return Files.newInputStream(folder.resolve(digest));
  }

  /** Keeps a file for as long as this master lives. */
  public TaskFile pin(TaskFile file) {
    pinned.add(file.getDigest());
    return file;
  }

  /** Drops what the last DAG brought. */
  public void clear() throws IOException {
    sets.clear();
    try (Stream<Path> files = Files.list(folder)) {
      for (Path file : files.filter(path -> !pinned.contains(path.getFileName().toString())).toList()) {
        Files.delete(file);
      }
    }
  }
}
