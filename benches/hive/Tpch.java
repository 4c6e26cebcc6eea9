import io.trino.tpch.TpchColumn;
import io.trino.tpch.TpchEntity;
import io.trino.tpch.TpchTable;
import java.io.IOException;
import java.io.InputStream;
import java.io.Writer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.stream.Collectors;

/** TPC-H's tables and queries, from the generator's jar, in Hive's dialect. */
final class Tpch {
  static final int QUERIES = 22;

  private Tpch() {}

  /** Creates the database, with its tables in ORC and their statistics. */
  static void load(Statement hive, String database, double scale, Path folder) throws IOException, SQLException {
    hive.execute("drop database if exists " + database + " cascade");
    hive.execute("create database " + database);
    hive.execute("use " + database);
    for (TpchTable<?> table : TpchTable.getTables()) {
      String name = table.getTableName();
      Path text = Files.createDirectories(folder.resolve("text").resolve(name)).resolve("rows");
      try (Writer rows = Files.newBufferedWriter(text)) {
        for (TpchEntity row : table.createGenerator(scale, 1, 1)) {
          rows.append(row.toLine()).append('\n');
        }
      }
      String columns = table.getColumns().stream().map(Tpch::column).collect(Collectors.joining(", ", " (", ") "));
      hive.execute("create external table raw_" + name + columns
          + "row format delimited fields terminated by '|' location 'file://" + text.getParent() + "'");
      hive.execute("create external table " + name + columns + "stored as orc location 'file://"
          + folder.resolve(name) + "'");
      hive.execute("insert overwrite table " + name + " select * from raw_" + name);
      Files.delete(text);
    }
  }

  private static String column(TpchColumn<?> column) {
    return column.getColumnName() + switch (column.getType().getBase()) {
      case INTEGER -> " int";
      case IDENTIFIER -> " bigint";
      case DATE -> " date";
      case DOUBLE -> " decimal(12,2)";
      case VARCHAR -> " string";
    };
  }

  static String query(int number, double scale) throws IOException {
    try (InputStream file = TpchTable.class.getResourceAsStream("queries/q" + number + ".sql")) {
      return new String(file.readAllBytes(), StandardCharsets.UTF_8).replaceAll("(?m)^--.*", "")
          .replaceAll("(?i)decimal '([\\d.]+)'", "$1").replace("* 0.0001", "* 0.0001 / " + scale)
          .replaceAll("(?i)date\\('([\\d-]+)'\\)", "date '$1'")
          .replaceAll("(?s)count\\(o_orderkey\\)(.*c_orders) \\(c_custkey, c_count\\)", "count(o_orderkey) c_count$1")
          .replaceAll("(?s)CREATE OR REPLACE VIEW revenue AS(.*?);", "WITH revenue AS ($1)").replace(";", "");
    }
  }
}
