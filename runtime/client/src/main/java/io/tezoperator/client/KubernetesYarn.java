package io.tezoperator.client;

import java.io.Closeable;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.net.InetSocketAddress;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.ipc.Server;
import org.apache.hadoop.security.token.SecretManager;
import org.apache.hadoop.security.token.TokenIdentifier;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.ipc.YarnRPC;

/** Stands in for the ResourceManager in a client's JVM. Selected by yarn.ipc.rpc.class. */
@SuppressWarnings("rawtypes") // YarnRPC declares them so.
public class KubernetesYarn extends YarnRPC {
  @Override
  public Object getProxy(Class protocol, InetSocketAddress address, Configuration conf) {
    JobProvider.turnAwayOthers();
    Applications applications = new Applications(conf, gateway(conf));
    return Proxy.newProxyInstance(protocol.getClassLoader(), new Class<?>[] {protocol, Closeable.class},
        (proxy, method, arguments) -> call(applications, method, arguments));
  }

  /** Tests answer in its place. */
  Gateway gateway(Configuration conf) {
    return new Gateway(conf);
  }

  private static Object call(Applications target, Method method, Object[] arguments) throws Throwable {
    try {
      return Applications.class.getMethod(method.getName(), method.getParameterTypes()).invoke(target, arguments);
    } catch (InvocationTargetException e) {
      throw e.getCause();
    } catch (NoSuchMethodException e) {
      throw new YarnException("tez-operator does not serve YARN's " + method.getName());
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
