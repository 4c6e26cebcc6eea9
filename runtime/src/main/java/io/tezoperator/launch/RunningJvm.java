package io.tezoperator.launch;

import java.io.File;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.security.Groups;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.security.token.Token;
import org.apache.hadoop.yarn.util.RackResolver;
import org.apache.tez.common.counters.Limits;

/**
 * Makes this JVM into one that might have been started for a client. Neither Java nor Hadoop has an interface for that,
 * so all that reaches into their private parts is here.
 */
public final class RunningJvm {
  private static final ClassLoader LOADER = ClassLoader.getSystemClassLoader();

  private RunningJvm() {}

  /** Hadoop and Tez keep these from the first settings that they see, which were a rehearsal's. */
  public static void forgetSettings() throws ReflectiveOperationException {
    Limits.reset();
    UserGroupInformation.reset();
    field(Groups.class, "GROUPS").set(null, null);
    field(RackResolver.class, "initCalled").set(null, false);
  }

  /** Java's code sees them, and so does a process whose builder has been asked for its environment. */
  @SuppressWarnings("unchecked") // The field holds a map of strings.
  public static void setVariables(Map<String, String> variables) throws ReflectiveOperationException {
    Map<String, String> environment = System.getenv();
    ((Map<String, String>) field(environment.getClass(), "m").get(environment)).putAll(variables);
  }

  /** Puts a client's class path between the image's two parts. Its files must need nothing. */
  public static void joinClassPath(String ofClient) throws ReflectiveOperationException {
    Image.Parts image = Image.parts();
    String classPath = image.archived() + ":" + String.join(":", expand(ofClient)) + image.rest();
    Class<?> type = Class.forName("jdk.internal.loader.URLClassPath");
    Constructor<?> constructor = type.getDeclaredConstructor(String.class, boolean.class);
    constructor.setAccessible(true);
    field(Class.forName("jdk.internal.loader.BuiltinClassLoader"), "ucp")
        .set(LOADER, constructor.newInstance(classPath, false));
    System.setProperty("java.class.path", classPath);
    setVariables(Map.of("CLASSPATH", classPath));
    field(FileSystem.class, "FILE_SYSTEMS_LOADED").set(null, false);
    field(Token.class, "tokenKindMap").set(null, null);
  }

  /** Does what the shell and Java's launcher would. An empty entry, like an unset variable, means the own folder. */
  private static List<String> expand(String classPath) {
    String folder = System.getProperty("user.dir");
    List<String> entries = new ArrayList<>();
    for (String entry : classPath.split(":", -1)) {
      File file = new File(folder + entry.replaceFirst("^\\$\\{?\\w+}?", ""));
      File[] jars = file.getName().equals("*")
          ? file.getParentFile().listFiles((parent, name) -> name.endsWith(".jar") || name.endsWith(".JAR")) : null;
      Stream.of(jars == null ? new File[] {file} : jars).forEach(it -> entries.add(it.getPath()));
    }
    return entries;
  }

  /** Takes the names of a jar's entries. */
  static boolean hasLoadedAny(Stream<String> entries) {
    Set<String> folders = Stream.of(LOADER.getDefinedPackages()).map(it -> it.getName().replace('.', '/') + "/")
        .collect(Collectors.toSet());
    return entries.filter(name -> name.endsWith(".class"))
        .filter(name -> folders.contains(name.substring(0, name.lastIndexOf('/') + 1))).anyMatch(RunningJvm::hasLoaded);
  }

  private static boolean hasLoaded(String entry) {
    try {
      Method find = ClassLoader.class.getDeclaredMethod("findLoadedClass", String.class);
      find.setAccessible(true);
      return find.invoke(LOADER, entry.substring(0, entry.lastIndexOf('.')).replace('/', '.')) != null;
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(e);
    }
  }

  private static Field field(Class<?> type, String name) throws NoSuchFieldException {
    Field field = type.getDeclaredField(name);
    field.setAccessible(true);
    return field;
  }
}
