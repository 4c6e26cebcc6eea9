package io.tezoperator.launch;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class JvmShapeTest {
  @Test
  void onlyWhatIsUnusualCounts() {
    JvmShape usual = JvmShape.of(" -Xmx819m -server -Dtez.root.logger=INFO,CLA -Djava.io.tmpdir=${PWD}/tmp",
        Map.of("CLASSPATH", "$PWD", "SHELL", "/bin/sh", "LD_LIBRARY_PATH", "$PWD:{{HADOOP_COMMON_HOME}}/lib/native/"));
    assertEquals(new JvmShape(List.of("-Xmx819m"), Map.of()), usual);

    Map<String, String> unusual = Map.of("TZ", "UTC", "SHELL", "$OTHER", "LD_LIBRARY_PATH", "$PWD:/opt/lib");
    assertEquals(new JvmShape(List.of("-Dtez.root.logger=DEBUG,CLA", "-Da='b c'"), unusual),
        JvmShape.of("-Dtez.root.logger=DEBUG,CLA -Da='b c'", unusual));
  }

  @Test
  void aRunningMasterNeedsEachOptionAndAtLeastTezsOwnHeap() {
    List<String> running = List.of("-Xmx1228m", "-XX:+UseG1GC");
    assertTrue(JvmShape.of("-Xmx819m -XX:+UseG1GC", Map.of()).isMetBy(running, 1228));
    assertFalse(JvmShape.of("-Xmx1638m", Map.of()).isMetBy(running, 1228));
    assertFalse(JvmShape.of("-Xmx819m -Da=b", Map.of()).isMetBy(running, 1228));
    assertFalse(JvmShape.of("-Xmx819m", Map.of("TZ", "UTC")).isMetBy(running, 1228));
    // A heap that the user has chosen may be meant to leave room for something else.
    assertFalse(JvmShape.of("-XX:+UseG1GC -Xmx819m", Map.of()).isMetBy(running, 1228));
  }
}
