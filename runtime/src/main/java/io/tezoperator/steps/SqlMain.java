package io.tezoperator.steps;

import io.tezoperator.proto.SqlScript;
import io.tezoperator.proto.SqlStep;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Properties;

/** Runs an `sql` step. Arguments: a file with the script, and one with the password or else the empty text. */
public final class SqlMain {
  private static final int SHOWN_ROWS = 1000;

  private SqlMain() {}

  public static void main(String[] arguments) throws IOException, SQLException {
    SqlScript script = SqlScript.parseFrom(Files.readAllBytes(Path.of(arguments[0])));
    SqlStep step = script.getStep();
    if (script.getStatementsCount() == 0) {
      System.err.println("tez-operator: the script has no statement, so nothing runs");
    }
    Properties settings = new Properties();
    settings.setProperty("user", step.getUser());
    if (!arguments[1].isEmpty()) {
      settings.setProperty("password", Files.readString(Path.of(arguments[1])).replaceFirst("\r?\n\\z", ""));
    }
    step.getVariablesMap().forEach((name, value) -> settings.setProperty("hivevar:" + name, value));
    step.getSettingsMap().forEach((name, value) -> settings.setProperty("hiveconf:" + name, value));
    Connection connection = DriverManager.getConnection(step.getUrl(), settings);
    Statement statement = connection.createStatement();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> end(statement, connection)));
    Properties firstRow = new Properties();
    for (SqlScript.Statement next : script.getStatementsList()) {
      try {
        firstRow = statement.execute(next.getText()) ? show(statement.getResultSet()) : new Properties();
      } catch (SQLException e) {
        throw new SQLException(next.getPlace() + ": " + e.getMessage());
      }
    }
    try (OutputStream file = Files.newOutputStream(Path.of(System.getProperty("oozie.action.output.properties")))) {
      firstRow.store(file, null);
    }
  }

  /** Prints the first rows, and returns the very first by the names of its columns. */
  private static Properties show(ResultSet rows) throws SQLException {
    Properties first = new Properties();
    int columns = rows.getMetaData().getColumnCount();
    for (int count = 0; count < SHOWN_ROWS && rows.next(); count++) {
      List<String> cells = new ArrayList<>();
      for (int column = 1; column <= columns; column++) {
        cells.add(Objects.toString(rows.getString(column), "NULL"));
        first.putIfAbsent(rows.getMetaData().getColumnLabel(column), cells.get(column - 1));
      }
      System.out.println(String.join("\t", cells));
    }
    return first;
  }

  /** The query runs in the server, and would outlive this JVM. */
  private static void end(Statement statement, Connection connection) {
    try (connection) {
      statement.cancel();
    } catch (SQLException e) {
      System.err.println("tez-operator: the query could not be cancelled: " + e.getMessage());
    }
  }
}
