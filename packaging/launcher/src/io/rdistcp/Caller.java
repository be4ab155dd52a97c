package io.rdistcp;

import org.apache.hadoop.conf.Configuration;

/** The program that has started us, if it wants to know more than the exit code. */
final class Caller {
  /** Where Apache DistCp leaves the id, and Hive looks for it. */
  private static final String JOB_ID_KEY = "distcp.job.id";

  private final Configuration conf;

  /** {@code conf} is null under {@code hadoop jar}. */
  Caller(Configuration conf) {
    this.conf = conf;
  }

  void tellJobId(String jobId) {
    if (conf != null) {
      conf.set(JOB_ID_KEY, jobId);
    }
    // YARN does not know a local job, so Oozie could not show it.
    if (!jobId.startsWith("job_local")) {
      Oozie.addChild(jobId);
    }
  }
}
