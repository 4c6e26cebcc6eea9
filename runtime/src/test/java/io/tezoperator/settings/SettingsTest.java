package io.tezoperator.settings;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.MasterConfig;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.CompressionCodecFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class SettingsTest {
  @TempDir
  private Path folder;
  private final MasterConfig.Builder config = MasterConfig.newBuilder()
      .putOwned("hadoop.security.authentication", "simple").putOwned("tez.session.am.dag.submit.timeout.secs", "-1");

  /** Each setting is NAME=VALUE, and is final if it begins with an exclamation mark. */
  private void site(String file, String... settings) throws IOException {
    StringBuilder xml = new StringBuilder("<configuration>");
    for (String setting : settings) {
      String[] parts = setting.replace("!", "").split("=", 2);
      xml.append("<property><name>%s</name><value>%s</value><final>%s</final></property>"
          .formatted(parts[0], parts[1], setting.startsWith("!")));
    }
    Files.writeString(folder.resolve(file), xml + "</configuration>");
  }

  private Configuration merged() throws IOException, Refusal {
    return new Settings(config.setSiteFolder(folder.toString()).build(), null).configuration();
  }

  @Test
  void precedenceIsHadoopsUnderEitherName() throws IOException, Refusal {
    site("core-site.xml", "!kept=core", "replaced=core", "fs.default.name=hdfs://old");
    site("mapred-site.xml", "kept=mapred", "replaced=mapred", "mapreduce.output.fileoutputformat.compress=true");
    config.putSettings("mapred.output.compress", "false").putDefaults("fs.defaultFS", "file:///");
    Configuration conf = merged();
    assertEquals(List.of("core", "mapred", "false", "hdfs://old"), Stream
        .of("kept", "replaced", "mapreduce.output.fileoutputformat.compress", "fs.defaultFS").map(conf::get).toList());
    assertEquals("3", conf.get("dfs.replication"));
  }

  @Test
  void whatNoLongerAppliesIsLeftOutAndNamedWithoutItsValue() throws IOException, Refusal {
    site("core-site.xml", "net.topology.script.file.name=/etc/hadoop/conf/topology_script.py", "release=3");
    site("tez-site.xml", "tez.session.am.dag.submit.timeout.secs=600", "tez.runtime.io.sort.mb={{sort_mb}}",
        "tez.history.logging.service.class=org.apache.tez.dag.history.logging.ats.ATSHistoryLoggingService",
        "tez.task.launch.env=LD_LIBRARY_PATH=/usr/hdp/${hdp.version}/lib,TOOLS={{PWD}}/${tool.home}",
        "tez.task.launch.cmd-opts=-server -Dhdp.version=${hdp.version} -Da='b  c' -XX:MaxPermSize=256m "
            + "-XX:+PrintGCTimeStamps -XX:+UseG1GC -XX:+ResizeTLAB{{heap_dump_opts}}");
    config.putDefaults("tez.history.logging.service.class", "Ours").putSettings("tool.home", "opt");
    Configuration conf = merged();
    assertEquals("-server -Da='b  c' -XX:+UseG1GC -XX:+ResizeTLAB", conf.get("tez.task.launch.cmd-opts"));
    assertEquals("TOOLS={{PWD}}/opt", conf.get("tez.task.launch.env"));
    assertEquals("Ours", conf.get("tez.history.logging.service.class"));
    assertNull(conf.get("net.topology.script.file.name"));
    assertNull(conf.get("tez.runtime.io.sort.mb"));
    String notes = LeftOut.notes().toString();
    assertTrue(notes.contains("tez-site.xml: tez.session.am.dag.submit.timeout.secs (the operator owns it)"), notes);
    assertTrue(notes.contains("-XX:MaxPermSize (") && !notes.contains("256m"), notes);
  }

  @Test
  void whatWouldChangeAResultOrWeakenSecurityIsNotLeftOut() throws IOException, Refusal {
    site("core-site.xml", "fs.defaultFS=hdfs://{{name_node}}",
        "io.compression.codecs=org.apache.hadoop.io.compress.GzipCodec, com.hadoop.compression.lzo.LzopCodec");
    assertEquals("hdfs://{{name_node}}", merged().get("fs.defaultFS"));
    CompressionCodec lzo = new CompressionCodecFactory(merged()).getCodec(new org.apache.hadoop.fs.Path("a.lzo"));
    assertThrows(IllegalStateException.class, () -> lzo.createInputStream(InputStream.nullInputStream()));
    site("core-site.xml", "hadoop.security.authentication=kerberos");
    assertTrue(assertThrows(Refusal.class, this::merged).getMessage().startsWith("core-site.xml sets hadoop.security"));
  }
}
