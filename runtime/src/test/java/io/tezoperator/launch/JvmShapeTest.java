package io.tezoperator.launch;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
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

  @Test
  void aJvmThatMayNeedItsClientsFilesToStartIsKnown() {
    assertTrue(JvmShape.of("-server -Xmx819m -XX:+UseG1GC -XX:NewRatio=8 -Dhdp.version=3", Map.of()).isPlain());
    assertFalse(JvmShape.of("-Xmx819m -javaagent:agent.jar", Map.of()).isPlain());
    assertFalse(JvmShape.of("-Xmx819m", Map.of("JAVA_TOOL_OPTIONS", "-javaagent:agent.jar")).isPlain());

    JvmShape shape = JvmShape.of("-Djava.security.krb5.conf=krb5.conf", Map.of("TRUST", "$PWD/stores"));
    assertEquals(List.of("krb5.conf", "stores/a.jks"),
        Stream.of("krb5.conf", "stores/a.jks", "app.jar").filter(shape::names).toList());
  }
}
