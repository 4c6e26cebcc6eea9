package io.tezoperator.files;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.FileRef;
import io.tezoperator.proto.TaskFile;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class FileStoreTest {
  @Test
  void anExpectedFileStandsInOnlyForTheSameBytes(@TempDir Path folder) throws IOException, Refusal {
    FileStore store = new FileStore(folder.resolve("files"));
    store.expect(List.of(store.add("known.jar", new ByteArrayInputStream("same".getBytes(StandardCharsets.UTF_8)))));
    for (String content : List.of("same", "sane", "sam", "same and more")) {
      Path source = Files.writeString(folder.resolve("source"), content);
      FileRef ref = FileRef.newBuilder().setName("own.jar").setPath(source.toUri().toString())
          .setVersion(FileStore.version(4, 1)).build();
      TaskFile file = store.download(ref, new Configuration()).get(0);
      assertEquals(List.of("own.jar", content), List.of(file.getPath(), Files.readString(store.pathOf(file))));
    }
  }
}
