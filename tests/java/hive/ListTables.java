import org.apache.hadoop.hive.metastore.HiveMetaStoreClient;
import org.apache.hadoop.hive.metastore.conf.MetastoreConf;

/** Prints the tables that a metastore has. */
public final class ListTables {
  private ListTables() {}

  public static void main(String[] unused) throws Exception {
    try (HiveMetaStoreClient client = new HiveMetaStoreClient(MetastoreConf.newMetastoreConf())) {
      System.out.println(client.getAllTables("default"));
    }
  }
}
