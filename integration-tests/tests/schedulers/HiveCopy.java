import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.hive.shims.Hadoop23Shims;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.util.GenericOptionsParser;

/** Has Hive's own code call DistCp. Arguments: generic options, source, target, and perhaps two snapshots. */
public final class HiveCopy {
  public static void main(String[] commandLine) throws Exception {
    Configuration conf = new JobConf();
    String[] args = new GenericOptionsParser(conf, commandLine).getRemainingArgs();
    List<Path> sources = Collections.singletonList(new Path(args[0]));
    Path target = new Path(args[1]);
    Hadoop23Shims hive = new Hadoop23Shims();
    boolean succeeded = args.length == 2
        ? copy(hive, sources, target, conf)
        : hive.runDistCpWithSnapshots(args[2], args[3], sources, target, true, conf);
    System.out.println("Hive sees " + succeeded + " and " + conf.get("distcp.job.id"));
  }

  private static boolean copy(Hadoop23Shims hive, List<Path> sources, Path target, Configuration conf)
      throws Exception {
    try {
      return hive.runDistCp(sources, target, conf);
    } catch (NoSuchMethodError inHive2) {
      return (Boolean) Hadoop23Shims.class.getMethod("runDistCp", Path.class, Path.class, Configuration.class)
          .invoke(hive, sources.get(0), target, conf);
    }
  }
}
