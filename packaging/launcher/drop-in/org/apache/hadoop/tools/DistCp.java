package org.apache.hadoop.tools;

import io.rdistcp.Launcher;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.util.Tool;

/** rdistcp under Apache's class name, for programs that have the name built in, as Oozie and Hive do. */
public class DistCp extends Configured implements Tool {
  /** As in Apache's class, {@code conf} is copied, and the arguments of {@link #run} replace {@code options}. */
  public DistCp(Configuration conf, DistCpOptions options) throws Exception {
    super(new Configuration(conf));
  }

  public static void main(String[] args) {
    Launcher.main(args);
  }

  /** Returns Apache's exit codes, and leaves the job's id under {@code distcp.job.id} in {@link #getConf}. */
  @Override
  public int run(String[] args) {
    return new Launcher(getConf()).run(args);
  }

  public Job execute() throws Exception {
    throw noMapReduceJob("execute");
  }

  public Job createAndSubmitJob() throws Exception {
    throw noMapReduceJob("createAndSubmitJob");
  }

  private static UnsupportedOperationException noMapReduceJob(String method) {
    return new UnsupportedOperationException(
        "rdistcp-dropin.jar runs no MapReduce job that DistCp." + method + "() could return; call run(String[])");
  }
}
