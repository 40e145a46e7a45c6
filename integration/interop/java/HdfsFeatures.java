package interop;

import java.io.File;
import java.util.EnumSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.crypto.key.KeyProvider;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.MiniDFSCluster;
import org.apache.hadoop.hdfs.client.CreateEncryptionZoneFlag;
import org.apache.hadoop.hdfs.client.HdfsAdmin;

/** Runs a mini cluster with what only Hadoop's own client can set up. It binds loopback. */
public final class HdfsFeatures {
  private static final String CODE = "XOR-2-1-1024k";

  private HdfsFeatures() {}

  /**
   * Prints the NameNode's port, and serves until its input ends. /coded is erasure-coded, /zone is an
   * encryption zone, /quota is full, and /open/file has a writer that has sent nothing yet.
   */
  public static void main(String[] args) throws Exception {
    var conf = new Configuration();
    conf.set("hadoop.security.key.provider.path", "jceks://file" + new File("keys.jks").getAbsolutePath());
    try (var cluster = new MiniDFSCluster.Builder(conf, new File("dfs")).numDataNodes(3).build()) {
      var fs = cluster.getFileSystem();
      fs.enableErasureCodingPolicy(CODE);
      fs.mkdirs(new Path("/coded"));
      fs.setErasureCodingPolicy(new Path("/coded"), CODE);
      write(fs, "/coded/source/file", 3 << 20);

      var keys = cluster.getNamesystem().getProvider();
      keys.createKey("key", new KeyProvider.Options(conf));
      keys.flush();
      fs.getClient().setKeyProvider(keys);
      fs.mkdirs(new Path("/zone"));
      new HdfsAdmin(fs.getUri(), conf)
          .createEncryptionZone(new Path("/zone"), "key", EnumSet.of(CreateEncryptionZoneFlag.NO_TRASH));
      write(fs, "/zone/p=1/file", 10);

      fs.mkdirs(new Path("/quota"));
      fs.setQuota(new Path("/quota"), 1, Long.MAX_VALUE);

      var open = fs.create(new Path("/open/file"));
      System.out.println("READY " + cluster.getNameNodePort());
      System.in.readAllBytes();
      open.close();
      System.exit(0);
    }
  }

  private static void write(FileSystem fs, String path, int size) throws Exception {
    try (var file = fs.create(new Path(path))) {
      for (int i = 0; i < size; i++) {
        file.write(i % 251);
      }
    }
  }
}
