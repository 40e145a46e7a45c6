package interop;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.IMetaStoreClient;
import org.apache.hadoop.hive.metastore.api.ColumnStatistics;
import org.apache.hadoop.hive.metastore.api.ColumnStatisticsData;
import org.apache.hadoop.hive.metastore.api.ColumnStatisticsDesc;
import org.apache.hadoop.hive.metastore.api.ColumnStatisticsObj;
import org.apache.hadoop.hive.metastore.api.LongColumnStatsData;
import org.apache.hadoop.hive.ql.Driver;
import org.apache.hadoop.hive.ql.io.AcidUtils;
import org.apache.hadoop.hive.ql.metadata.Hive;
import org.apache.hadoop.hive.ql.session.SessionState;

/**
 * Runs Hive 2.3's own code, one command a line, so that no timing includes the JVM's start. A
 * command is SQL, "SET key=value", or "PUBLISH table overwrite staging": the step of INSERT that
 * follows the query. "MEASURE table [partition]" stores statistics for the int column k, and
 * "MEASURED table [partition]" gives a row if they are there; both work on any metastore version.
 * A command's rows come back as "ROW text", and then "DONE" or "FAILED reason".
 */
public final class HiveShell {
  private HiveShell() {}

  /** Settings come from hive-site.xml. */
  public static void main(String[] args) throws Exception {
    HiveConf conf = new HiveConf();
    SessionState.start(conf);
    System.out.println("READY");
    var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String command = commands.readLine(); command != null; command = commands.readLine()) {
      try {
        run(conf, command).forEach(row -> System.out.println("ROW " + row));
        System.out.println("DONE");
      } catch (Exception failure) {
        StringBuilder reasons = new StringBuilder("FAILED");
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
          reasons.append(' ').append(cause.toString().replace('\n', ' '));
        }
        System.out.println(reasons);
      }
    }
  }

  private static List<String> run(HiveConf conf, String command) throws Exception {
    List<String> rows = new ArrayList<>();
    if (command.startsWith("SET ")) {
      String[] pair = command.substring("SET ".length()).split("=", 2);
      conf.set(pair[0], pair[1]);
    } else if (command.startsWith("PUBLISH ")) {
      String[] words = command.split(" ", 4);
      publish(Hive.get(conf), words[1], Boolean.parseBoolean(words[2]), new Path(words[3]));
    } else if (command.startsWith("MEASURE ")) {
      measure(Hive.get(conf).getMSC(), command.split(" ", 3));
    } else if (command.startsWith("MEASURED ")) {
      if (measured(Hive.get(conf).getMSC(), command.split(" ", 3))) {
        rows.add("yes");
      }
    } else {
      Driver driver = new Driver(conf);
      var response = driver.run(command);
      if (response.getResponseCode() != 0) {
        throw new IllegalStateException(response.getErrorMessage());
      }
      driver.setMaxRows(Integer.MAX_VALUE);
      driver.getResults(rows);
      driver.close();
    }
    return rows;
  }

  private static void measure(IMetaStoreClient client, String[] words) throws Exception {
    var subject = new ColumnStatisticsDesc(words.length == 2, "default", words[1]);
    var figures = ColumnStatisticsData.longStats(new LongColumnStatsData(0, 7));
    var statistics = new ColumnStatistics(subject, List.of(new ColumnStatisticsObj("k", "int", figures)));
    if (subject.isIsTblLevel()) {
      client.updateTableColumnStatistics(statistics);
    } else {
      subject.setPartName(words[2]);
      client.updatePartitionColumnStatistics(statistics);
    }
  }

  private static boolean measured(IMetaStoreClient client, String[] words) throws Exception {
    if (words.length == 2) {
      return !client.getTableColumnStatistics("default", words[1], List.of("k")).isEmpty();
    }
    return !client.getPartitionColumnStatistics("default", words[1], List.of(words[2]), List.of("k")).isEmpty();
  }

  private static void publish(Hive hive, String table, boolean overwrite, Path staging) throws Exception {
    var dynamic = new LinkedHashMap<String, String>();
    hive.getTable(table).getPartCols().forEach(column -> dynamic.put(column.getName(), null));
    if (dynamic.isEmpty()) {
      hive.loadTable(staging, table, overwrite, false, false, false, false);
    } else {
      hive.loadDynamicPartitions(
          staging, table, dynamic, overwrite, dynamic.size(), false, false, 0, false, AcidUtils.Operation.NOT_ACID);
    }
  }
}
