package io.tezoperator.launch;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Map;
import org.junit.jupiter.api.Test;

class NeedTest {
  private static final String SERVICES = "META-INF/services/";
  private static final String MESSAGE = "com/google/protobuf/Message.class";
  private static final String OF_VERSION_3 = "com/google/protobuf/GeneratedMessageV3.class";
  private static final Map<String, Long> ARCHIVED = Map.of("org/apache/tez/A.class", 1L, "core-default.xml", 1L,
      "META-INF/MANIFEST.MF", 1L, "LICENSE.txt", 1L, MESSAGE, 1L, "org/apache/hadoop/Plugin.class", 1L,
      SERVICES + "org.apache.hadoop.fs.FileSystem", 1L, SERVICES + "javax.xml.stream.XMLInputFactory", 1L);

  private static Need ofEntry(String name, long checksum) {
    return Need.ofJar(Map.of("own/Code.class", 5L, name, checksum), ARCHIVED);
  }

  @Test
  void aJarComesFirstOnlyIfItDiffersFromTheArchive() {
    assertEquals(Need.NOTHING, ofEntry("org/apache/tez/A.class", 1));
    assertEquals(Need.NOTHING, ofEntry("org/apache/tez/New.class", 2));
    assertEquals(Need.NOTHING, ofEntry("META-INF/MANIFEST.MF", 2));
    assertEquals(Need.NOTHING, ofEntry("LICENSE.txt", 2));
    assertEquals(Need.FIRST_PLACE, ofEntry("org/apache/tez/A.class", 2));
    assertEquals(Need.FIRST_PLACE, ofEntry("core-default.xml", 2));
  }

  @Test
  void theImageStandsInForProtocolBuffers3Alone() {
    assertEquals(Need.NOTHING, Need.ofJar(Map.of(MESSAGE, 2L, OF_VERSION_3, 2L), ARCHIVED));
    assertEquals(Need.FIRST_PLACE, Need.ofJar(Map.of(MESSAGE, 2L), ARCHIVED));
    assertEquals(Need.FIRST_PLACE,
        Need.ofJar(Map.of(MESSAGE, 2L, OF_VERSION_3, 2L, "com/google/protobuf/RuntimeVersion.class", 2L), ARCHIVED));
  }

  @Test
  void whatAJvmReadsOnceNeedsANewOne() {
    assertEquals(Need.NOTHING, ofEntry(SERVICES + "org.apache.hadoop.fs.FileSystem", 2));
    assertEquals(Need.NOTHING, ofEntry(SERVICES + "own.Code", 2));
    assertEquals(Need.NEW_JVM, ofEntry(SERVICES + "org.apache.hadoop.Plugin", 2));
    assertEquals(Need.NEW_JVM, ofEntry(SERVICES + "java.nio.file.spi.FileSystemProvider", 2));
    assertEquals(Need.FIRST_PLACE, ofEntry(SERVICES + "javax.xml.stream.XMLInputFactory", 2));
    assertEquals(Need.NEW_JVM, ofEntry("core-site.xml", 2));
    assertEquals(Need.NEW_JVM, Need.ofFile("conf/tez-site.xml", ARCHIVED));
    assertEquals(Need.NEW_JVM, Need.ofFile("libhadoop.so.1.0.0", ARCHIVED));
    assertEquals(Need.NOTHING, Need.ofFile("lookup.txt", ARCHIVED));
    assertEquals(Need.FIRST_PLACE, Need.ofFile("core-default.xml", ARCHIVED));
    assertEquals(Need.FIRST_PLACE, Need.ofFile("classes/own/Code.class", ARCHIVED));
  }

  @Test
  void aClassPathThatLeavesTheOwnFolderComesFirst() {
    assertEquals(Need.NOTHING, Need.ofClassPath("$PWD:${PWD}/*:$PWD/tezlib/lib/*:$HADOOP_CONF_DIR:", false));
    assertEquals(Need.NEW_JVM, Need.ofClassPath("$PWD:$HADOOP_CONF_DIR", true));
    for (String entry : new String[] {"/opt/hive/lib/*", "$HIVE_HOME/lib/*", "$PWD/$OTHER", "$PWD/../../opt/*"}) {
      assertEquals(Need.FIRST_PLACE, Need.ofClassPath("$PWD:" + entry, false), entry);
    }
  }
}
