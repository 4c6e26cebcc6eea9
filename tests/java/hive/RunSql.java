import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.ql.DriverFactory;
import org.apache.hadoop.hive.ql.IDriver;
import org.apache.hadoop.hive.ql.metadata.HiveMaterializedViewsRegistry;
import org.apache.hadoop.hive.ql.session.SessionState;

/** Runs a file of SQL through Hive's Driver in one session, and prints the rows. */
public final class RunSql {
  private RunSql() {}

  public static void main(String[] arguments) {
    PrintStream rows = System.out;
    System.setOut(System.err);
    try {
      HiveConf conf = new HiveConf();
      SessionState session = SessionState.start(conf);
      HiveMaterializedViewsRegistry.get().init();
      for (String statement : Files.readString(Path.of(arguments[0])).replaceAll("(?m)^--.*$", "").split("(?m);$")) {
        run(conf, statement.strip(), rows);
      }
      session.close();
    } catch (Exception | Error e) {
      e.printStackTrace();
      System.exit(1);
    }
    // Hive leaves threads behind.
    System.exit(0);
  }

  private static void run(HiveConf conf, String sql, PrintStream rows) throws Exception {
    if (sql.startsWith("set ")) {
      String[] setting = sql.substring("set ".length()).split("=", 2);
      conf.verifyAndSet(setting[0], setting[1]);
    } else if (!sql.isEmpty()) {
      try (IDriver driver = DriverFactory.newDriver(conf)) {
        driver.run(sql);
        for (List<Object> batch = new ArrayList<>(); driver.getResults(batch); batch.clear()) {
          batch.forEach(rows::println);
        }
      }
    }
  }
}
