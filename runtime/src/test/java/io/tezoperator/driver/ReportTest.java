package io.tezoperator.driver;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

class ReportTest {
  @Test
  void aReportHasTheFieldsThatTheOperatorReadsAndItsFirstFailureStands() throws IOException {
    Report report = new Report();
    report.logs("hdfs://nn/logs/d");
    report.refuse("FileNotReadable", "files: a.jar is missing");
    report.fail("DriverFailed", "later");
    assertEquals(Files.readString(Path.of("../tests/contracts/driver-report.json")).trim(), report.whole());
  }
}
