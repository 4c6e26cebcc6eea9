import io.trino.tpch.LineItem;
import io.trino.tpch.LineItemGenerator;
import java.io.PrintStream;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.DriverFactory;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.hive.ql.metadata.HiveMaterializedViewsRegistry;
import org.apache.hadoop.hive.ql.session.SessionState;

/**
 * Times two of Hive's queries that shuffle all of TPC-H's `lineitem`, and checks them. Its argument is a folder where
 * it keeps that table from one run to the next.
 */
public final class Queries {
  private static final String ROWS = "6001215";
  private static final String COLUMNS = "(orderkey bigint, partkey bigint, suppkey bigint, linenumber int, "
      + "quantity decimal(12,2), price decimal(12,2), discount decimal(12,2), tax decimal(12,2), returnflag string, "
      + "linestatus string, shipdate date, commitdate date, receiptdate date, shipinstruct string, shipmode string, "
      + "remark string)";

  private final HiveConf conf = new HiveConf();

  private Queries() {}

  public static void main(String[] arguments) throws Exception {
    PrintStream samples = System.out;
    System.setOut(System.err);
    Queries hive = new Queries();
    hive.conf.set("hive.tez.container.size", "1024");
    hive.conf.set("hive.stats.autogather", "false");
    // The tests' site file has options for Java 8, which YARN would pass on.
    hive.conf.set("hive.tez.java.opts", "-Xmx819m");
    hive.conf.set("hive.remove.orderby.in.subquery", "false");
    SessionState session = SessionState.start(hive.conf);
    HiveMaterializedViewsRegistry.get().init();
    hive.load(Path.of(arguments[0]));
    for (String prefix : List.of("first-", "")) {
      Meter.measure(samples, prefix + "hive-distinct",
          () -> hive.expect(ROWS, "select count(distinct concat(remark, orderkey, '|', linenumber)) from lineitem"));
      Meter.measure(samples, prefix + "hive-order", () -> hive.expect(ROWS, "select count(remark) from (select * from "
          + "lineitem order by price, orderkey, linenumber) sorted"));
    }
    session.close();
    System.exit(0);
  }

  private void load(Path folder) throws Exception {
    boolean isNew = !Files.exists(folder.resolve("loaded"));
    run("create external table lineitem " + COLUMNS + " stored as orc location 'file://" + folder + "/orc'");
    if (isNew) {
      try (Writer text = Files.newBufferedWriter(Files.createDirectories(folder.resolve("text")).resolve("rows"))) {
        for (LineItem item : new LineItemGenerator(1, 1, 1)) {
          text.append(item.toLine()).append('\n');
        }
      }
      run("create external table raw " + COLUMNS + " row format delimited fields terminated by '|' location 'file://"
          + folder + "/text'");
      run("insert overwrite table lineitem select * from raw");
      Files.createFile(folder.resolve("loaded"));
    }
  }

  private Object expect(String row, String sql) throws Exception {
    List<Object> rows = run(sql);
    Bench.require(rows.equals(List.of(row)), sql + " gave " + rows);
    return rows;
  }

  private List<Object> run(String sql) throws Exception {
    try (IDriver driver = DriverFactory.newDriver(conf)) {
      driver.run(sql);
      List<Object> rows = new ArrayList<>();
      driver.getResults(rows);
      return rows;
    }
  }
}
