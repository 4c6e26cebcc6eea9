package io.tezoperator.files;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.tezoperator.proto.TaskFile;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import org.apache.commons.compress.archivers.tar.TarArchiveEntry;
import org.apache.commons.compress.archivers.tar.TarArchiveOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class ArchivesTest {
  @TempDir
  private Path folder;

  /** An entry is a file's name, or `link>target`. */
  private List<String> unpack(String... entries) throws IOException {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (TarArchiveOutputStream tar = new TarArchiveOutputStream(bytes)) {
      for (String entry : entries) {
        String[] parts = entry.split(">");
        boolean isLink = parts.length > 1;
        TarArchiveEntry header =
            new TarArchiveEntry(parts[0], isLink ? TarArchiveEntry.LF_SYMLINK : TarArchiveEntry.LF_NORMAL);
        header.setLinkName(isLink ? parts[1] : "");
        tar.putArchiveEntry(header);
        tar.closeArchiveEntry();
      }
    }
    FileStore store = new FileStore(folder.resolve("files"));
    TaskFile archive = store.add("env", new ByteArrayInputStream(bytes.toByteArray()));
    return Archives.unpack(store, archive, "env.tar").stream().map(TaskFile::getPath).toList();
  }

  @Test
  void linksLeadToFilesAndFolders() throws IOException {
    assertEquals(List.of("env/bin/py", "env/bin/py3", "env/lib-x", "env/lib/a", "env/lib64/a"),
        unpack("bin/py>py3", "bin/py3>../lib/a", "./lib/a", "lib-x", "lib64>lib"));
  }

  @Test
  void nothingLeadsOutOrInACircle() {
    for (String bad : List.of("../x", "a>/etc/passwd", "a>../x", "d/a>.", "p/x q/y p/l>../q q/l>../p")) {
      assertThrows(IOException.class, () -> unpack(bad.split(" ")), bad);
    }
  }
}
