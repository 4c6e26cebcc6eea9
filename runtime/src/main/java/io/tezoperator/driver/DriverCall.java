package io.tezoperator.driver;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.StringUtils;

/** Calls a main method, and ends the JVM when that ends. Arguments: a file for an error, the class, and its own. */
public final class DriverCall {
  private DriverCall() {}

  public static void main(String[] arguments) throws IOException {
    try {
      logIn(System.getProperty("user.name"), System.getenv(UserGroupInformation.HADOOP_TOKEN_FILE_LOCATION));
      String shared = System.getProperty(DriverFileSystem.WORKING_DIRECTORY);
      if (!shared.isEmpty()) {
        org.apache.hadoop.fs.Path folder = new org.apache.hadoop.fs.Path(shared);
        folder.getFileSystem(new Configuration()).setWorkingDirectory(folder);
      }
      Method main = Class.forName(arguments[1]).getMethod("main", String[].class);
      main.setAccessible(true);
      main.invoke(null, (Object) Arrays.copyOfRange(arguments, 2, arguments.length));
    } catch (IOException | ReflectiveOperationException | RuntimeException | Error e) {
      Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
      cause.printStackTrace();
      Files.write(Path.of(arguments[0]), StringUtils.stringifyException(cause).getBytes(StandardCharsets.UTF_8));
      System.exit(1);
    }
    System.exit(0);
  }

  /** Hadoop's own login fails for a uid that has no passwd entry. */
  static void logIn(String name, String tokenFile) throws IOException {
    UserGroupInformation user = UserGroupInformation.createRemoteUser(name);
    if (tokenFile != null && !tokenFile.isEmpty()) {
      user.addCredentials(Credentials.readTokenStorageFile(new File(tokenFile), new Configuration(false)));
    }
    UserGroupInformation.setLoginUser(user);
  }
}
