package io.tezoperator.steps;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.tezoperator.common.Refusal;
import io.tezoperator.proto.SqlStep;
import io.tezoperator.steps.Statements.Statement;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Where we go beyond Beeline, or refuse. tests/oracles compares all the rest with Beeline itself. */
class StatementsTest {
  @TempDir
  Path folder;

  @Test
  void onlyASemicolonOutsideQuotesAndCommentsEndsAStatement() {
    String script = "\uFEFF-- it's; a comment\r\n/* one; more */ set a=1;;\r\n\r\n"
        + "select /*+ hint; */ 'a;\\'--', \"b;\", `c;\\` -- d;\nfrom t;\nselect 1\\; 2\n-- the end";
    assertEquals(List.of(new Statement(2, "set a=1"),
        new Statement(4, "select /*+ hint; */ 'a;\\'--', \"b;\", `c;\\`\nfrom t"), new Statement(6, "select 1; 2")),
        Statements.of(script));
  }

  @Test
  void aVariableMayHoldACommandWithGlobs() {
    assertEquals(2, Statements.of("${remove} stage/*;\n${copy} archive/*/a stage;").size());
  }

  @Test
  void aCommentThatNeverEndsIsNone() {
    assertEquals(300_000, Statements.of("a /*;".repeat(150_000) + "\nb /*;".repeat(150_000)).size());
  }

  @Test
  void includedFilesAreFoundBesideTheScriptAndQuitEndsIt() throws IOException, Refusal {
    Files.writeString(folder.resolve("common-eu.sql"), "-- shared\nset a=1;\nexit;\nnever");
    assertEquals(List.of("line 2: one", "common-eu.sql, line 2: set a=1"),
        read("!set outputformat tsv2\none; source common-${hivevar:area}.sql;\nnever;"));
  }

  @Test
  void aFaultIsNamedWithItsLineBeforeAnythingRuns() {
    Map<String, String> cases = Map.of(
        "select 'a;", "line 2: a quote is not closed",
        "set a=it's;\ndrop table u;\nset b=it's;", "line 2: a quote is not closed",
        "select 'caf\u00e9';", "line 2: this is not UTF-8",
        "!sh rm x", "line 2: `!sh` is a command of Beeline's own",
        "!set force true", "line 2: `!set` is a command",
        "source missing.sql;", "line 2: cannot read",
        "source main.sql;", "main.sql, line 2: a script can include",
        "set hivevar:area=us; source ${area}.sql;", "line 2: included files are read before");
    cases.forEach((script, cause) -> {
      String message = assertThrows(Refusal.class, () -> read("drop table t; -- caf\u00e9\n" + script)).getMessage();
      assertTrue(message.startsWith(cause), message);
    });
  }

  @Test
  void everyFormOfUrlGetsOneWayToLogIn() {
    Map.of("h:10000", "h:10000/;auth=delegationToken",
        "h:1;ssl=true", "h:1/;ssl=true;auth=delegationToken",
        "h/db;auth=kerberos;ssl=true;", "h/db;ssl=true;auth=delegationToken",
        "a:1,b:1/;auth=delegationToken?x=/y;z=1#v=2", "a:1,b:1/;auth=delegationToken?x=/y;z=1#v=2")
        .forEach((given, used) ->
            assertEquals("jdbc:hive2://" + used, JdbcUrls.withDelegationToken("jdbc:hive2://" + given)));
  }

  private List<String> read(String script) throws IOException, Refusal {
    Path file = Files.writeString(folder.resolve("main.sql"), script, StandardCharsets.ISO_8859_1);
    SqlStep step = SqlStep.newBuilder().setFile(file.toUri().toString()).putVariables("area", "eu").build();
    return SqlReader.read(step, "", new Configuration()).getStatementsList().stream()
        .map(statement -> statement.getPlace() + ": " + statement.getText()).toList();
  }
}
