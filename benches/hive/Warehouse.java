import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hive.jdbc.HiveStatement;
import org.apache.hive.service.server.HiveServer2;

/**
 * Starts a HiveServer2, and times it over JDBC. The first side to run a query leaves its rows, and every later run must
 * give the same. Arguments: the folder that is kept between runs, and any of `tpch`, `four` and `connect`.
 */
public final class Warehouse {
  private static final String URL = "jdbc:hive2://localhost:10000/";
  private static final PrintStream SAMPLES = System.out;

  private final Path folder;

  private Warehouse(Path folder) {
    this.folder = folder;
  }

  public static void main(String[] arguments) {
    System.setOut(System.err);
    int status = 0;
    try {
      HiveServer2 server = new HiveServer2();
      server.init(new HiveConf());
      server.start();
      new Warehouse(Path.of(arguments[0])).run(List.of(arguments));
    } catch (Exception e) {
      e.printStackTrace();
      status = 1;
    }
    // Hive leaves threads behind.
    System.exit(status);
  }

  private void run(List<String> parts) throws Exception {
    if (parts.contains("tpch")) {
      double scale = Double.parseDouble(System.getenv().getOrDefault("BENCH_SCALE", "1"));
      String database = database(scale);
      Meter.measure(SAMPLES, "tpch", () -> {
        SAMPLES.println("tpch-run-ms " + queries(database, scale));
        return null;
      });
    }
    if (parts.contains("four")) {
      String database = database(0.1);
      List<Callable<Double>> connections = Collections.nCopies(4, () -> queries(database, 0.1));
      Meter.measure(SAMPLES, "tpch-four", () -> {
        for (Future<Double> connection : Executors.newCachedThreadPool().invokeAll(connections)) {
          SAMPLES.println("tpch-four-run-ms " + connection.get());
        }
        return null;
      });
    }
    for (int i = 0; parts.contains("connect") && i <= 5; i++) {
      String database = database(0.1);
      // The last connection's session ends meanwhile, and a standby is refilled.
      Thread.sleep(15_000 + i * 200L);
      long began = System.nanoTime();
      try (Connection connection = connect(database); Statement statement = connection.createStatement()) {
        Bench.require(rows(statement.executeQuery("select count(*) from nation")).equals(List.of("25")), "no count");
        SAMPLES.println((i == 0 ? "first-" : "") + "hive-connection-ms " + (System.nanoTime() - began) / 1e6);
      }
    }
  }

  private String database(double scale) throws Exception {
    String name = "tpch" + Math.round(scale * 100);
    if (!Files.exists(folder.resolve(name).resolve("rows"))) {
      try (Connection connection = connect("default"); Statement statement = connection.createStatement()) {
        Tpch.load(statement, name, scale, folder.resolve(name));
      }
      Files.createDirectory(folder.resolve(name).resolve("rows"));
    }
    return name;
  }

  /** Returns their time without Hive's compiling, which is the same on both sides. */
  private double queries(String database, double scale) throws Exception {
    long nanos = 0;
    try (Connection connection = connect(database); Statement statement = connection.createStatement()) {
      for (int number = 1; number <= Tpch.QUERIES; number++) {
        ((HiveStatement) statement).executeAsync(Tpch.query(number, scale));
        long began = System.nanoTime();
        List<String> rows = rows(statement.getResultSet());
        nanos += System.nanoTime() - began;
        System.err.println("query " + number + " took " + (System.nanoTime() - began) / 1_000_000 + " ms");
        check(folder.resolve(database).resolve("rows").resolve("" + number), rows);
      }
    }
    return nanos / 1e6;
  }

  private static synchronized void check(Path file, List<String> rows) throws Exception {
    if (!Files.exists(file)) {
      Files.write(file, rows);
    }
    Bench.require(!rows.isEmpty() && rows.equals(Files.readAllLines(file)), "the rows differ from " + file);
  }

  private static Connection connect(String database) throws Exception {
    return DriverManager.getConnection(URL + database + ";retries=30;retryInterval=200", "bench", "");
  }

  /** Sorted, since the queries leave ties open. */
  private static List<String> rows(ResultSet results) throws Exception {
    List<String> rows = new ArrayList<>();
    while (results.next()) {
      List<String> cells = new ArrayList<>();
      for (int column = 1; column <= results.getMetaData().getColumnCount(); column++) {
        cells.add(results.getString(column));
      }
      rows.add(String.join("|", cells));
    }
    Collections.sort(rows);
    return rows;
  }
}
