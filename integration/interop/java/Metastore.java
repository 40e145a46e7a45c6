package interop;

import java.net.InetSocketAddress;
import java.util.Arrays;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/**
 * Serves the metastore on the class path, of version 2.3, 3 or 4, on a loopback port. Hive's own
 * main class listens on every interface before version 4. Settings come from hive-site.xml.
 */
public final class Metastore {
  private static final String PACKAGE = "org.apache.hadoop.hive.metastore.";

  private Metastore() {}

  /** Takes the major version, prints the port, and serves until its input ends. */
  public static void main(String[] args) throws Exception {
    Thread.currentThread().setUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      System.exit(1);
    });
    var socket = new TServerSocket(new InetSocketAddress("127.0.0.1", 0));
    var options = new TThreadPoolServer.Args(socket);
    options.processor(new ThriftHiveMetastore.Processor<>(handler(args[0])));
    System.out.println("READY " + socket.getServerSocket().getLocalPort());
    new Thread(new TThreadPoolServer(options)::serve).start();
    System.in.readAllBytes();
    System.exit(0);
  }

  /** Each version keeps the same two steps in other classes. */
  private static ThriftHiveMetastore.Iface handler(String version) throws Exception {
    Object conf =
        "2".equals(version)
            ? Class.forName("org.apache.hadoop.hive.conf.HiveConf").getConstructor().newInstance()
            : Class.forName(PACKAGE + "conf.MetastoreConf").getMethod("newMetastoreConf").invoke(null);
    Class<?> confType = "2".equals(version) ? conf.getClass() : Configuration.class;
    Object plain =
        "4".equals(version)
            ? Class.forName(PACKAGE + "HMSHandler").getConstructor(String.class, confType).newInstance("test", conf)
            : Class.forName(PACKAGE + "HiveMetaStore$HMSHandler")
                .getConstructor(String.class, confType, boolean.class)
                .newInstance("test", conf, false);
    String factory = "4".equals(version) ? "HMSHandlerProxyFactory" : "RetryingHMSHandler";
    return (ThriftHiveMetastore.Iface)
        Arrays.stream(Class.forName(PACKAGE + factory).getMethods())
            .filter(method -> "getProxy".equals(method.getName()))
            .findFirst()
            .orElseThrow()
            .invoke(null, conf, plain, false);
  }
}
