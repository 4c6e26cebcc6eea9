package io.tezoperator.seam;

import java.io.Closeable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.security.token.SecretManager;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.hadoop.yarn.api.ApplicationMasterProtocol;
import org.apache.hadoop.yarn.ipc.YarnRPC;

/** Answers YARN's allocator and launcher protocols inside the master. Selected by yarn.ipc.rpc.class. */
@SuppressWarnings("rawtypes") // YarnRPC declares them so.
public final class InProcessYarn extends YarnRPC {
  // Hadoop creates this class by name, so its parts cannot be passed in.
  private static volatile Allocator allocator;
  private static volatile Launcher launcher;

  public static void install(Allocator newAllocator, Launcher newLauncher) {
    allocator = newAllocator;
    launcher = newLauncher;
  }

  static WorkerPool pool() {
    return allocator.pool();
  }

  @Override
  public Object getProxy(Class protocol, InetSocketAddress address, Configuration conf) {
    Object target = protocol == ApplicationMasterProtocol.class ? allocator : launcher;
    return Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {protocol, Closeable.class},
        (proxy, method, arguments) -> method.getName().equals("close") ? null : call(target, method, arguments));
  }

  private static Object call(Object target, Method method, Object[] arguments) throws Throwable {
    try {
      return target.getClass().getMethod(method.getName(), method.getParameterTypes()).invoke(target, arguments);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    } catch (NoSuchMethodException e) {
      throw new UnsupportedOperationException("tez-operator does not serve YARN's " + method.getName(), e);
    }
  }

  @Override
  public void stopProxy(Object proxy, Configuration conf) {}

  @Override
  public Server getServer(Class protocol, Object instance, InetSocketAddress address, Configuration conf,
      SecretManager<? extends TokenIdentifier> secrets, int handlers, String portRange) {
    throw new UnsupportedOperationException("tez-operator runs no YARN server");
  }
}
