package interop;

import java.io.File;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hdfs.MiniDFSCluster;

/** Runs Hadoop's mini cluster, which binds loopback, in the working directory. */
public final class Hdfs {
  private Hdfs() {}

  /** Prints the NameNode's port, and serves until its input ends. /open/file has a writer at work. */
  public static void main(String[] args) throws Exception {
    try (var cluster = new MiniDFSCluster.Builder(new Configuration(), new File("dfs")).build();
        var open = cluster.getFileSystem().create(new Path("/open/file"))) {
      open.writeBytes("flushed");
      open.hflush();
      System.out.println("READY " + cluster.getNameNodePort());
      System.in.readAllBytes();
      System.exit(0);
    }
  }
}
