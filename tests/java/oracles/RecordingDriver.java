package oracles;

import java.lang.reflect.Array;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.Driver;
import java.sql.DriverManager;
import java.sql.DriverPropertyInfo;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Properties;
import java.util.logging.Logger;

/** A JDBC driver that keeps each statement, and answers every question with nothing. */
public final class RecordingDriver implements Driver {
  static final String URL = "jdbc:recording:";
  static final List<String> STATEMENTS = new ArrayList<>();

  static void register() throws SQLException {
    DriverManager.registerDriver(new RecordingDriver());
  }

  private static Object blank(Class<?> type) {
    if (type.isPrimitive()) {
      return type == void.class ? null : Array.get(Array.newInstance(type, 1), 0);
    }
    if (!type.isInterface()) {
      return type == String.class ? "" : null;
    }
    Class<?>[] types = {type};
    return Proxy.newProxyInstance(RecordingDriver.class.getClassLoader(), types, (it, method, given) -> {
      if (!method.getName().equals("execute")) {
        return blank(method.getReturnType());
      }
      // Beeline asks for the variables itself, before it reads another file.
      boolean isOwnQuestion = given[0].equals("set");
      if (!isOwnQuestion) {
        STATEMENTS.add((String) given[0]);
      }
      return isOwnQuestion;
    });
  }

  @Override
  public Connection connect(String url, Properties settings) {
    return acceptsURL(url) ? (Connection) blank(Connection.class) : null;
  }

  @Override
  public boolean acceptsURL(String url) {
    return url.startsWith(URL);
  }

  @Override
  public DriverPropertyInfo[] getPropertyInfo(String url, Properties settings) {
    return new DriverPropertyInfo[0];
  }

  @Override
  public int getMajorVersion() {
    return 1;
  }

  @Override
  public int getMinorVersion() {
    return 0;
  }

  @Override
  public boolean jdbcCompliant() {
    return false;
  }

  @Override
  public Logger getParentLogger() {
    return Logger.getGlobal();
  }
}
