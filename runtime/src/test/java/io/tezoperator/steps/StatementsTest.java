package io.tezoperator.steps;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import io.tezoperator.steps.Statements.Statement;
import java.util.List;
import org.junit.jupiter.api.Test;

class StatementsTest {
  @Test
  void onlyASemicolonOutsideQuotesAndCommentsEndsAStatement() {
    String script = "\uFEFF-- it's; a comment\r\n/* one; more */ set a=1;;\r\n\r\n"
        + "select /*+ hint; */ 'a;\\'--', \"b;\", `c;\\` -- d;\nfrom t;\nselect 1\\; 2\n-- the end";
    assertEquals(List.of(new Statement(2, "set a=1"),
        new Statement(4, "select /*+ hint; */ 'a;\\'--', \"b;\", `c;\\` \nfrom t"), new Statement(6, "select 1; 2")),
        Statements.of(script));
  }

  @Test
  void anOpenQuoteIsNamed() {
    assertEquals("line 2: a quote is not closed",
        assertThrows(IllegalArgumentException.class, () -> Statements.of("drop table t;\nselect 'a;")).getMessage());
  }
}
