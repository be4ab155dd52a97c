package org.apache.hadoop.tools;

import io.rdistcp.Caller;
import io.rdistcp.Launcher;
import java.io.IOException;
import java.security.PrivilegedAction;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.JobID;
import org.apache.hadoop.mapreduce.JobPriority;
import org.apache.hadoop.mapreduce.JobStatus;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.mapreduce.TaskCompletionEvent;
import org.apache.hadoop.mapreduce.TaskReport;
import org.apache.hadoop.mapreduce.TaskType;
import org.apache.hadoop.security.UserGroupInformation;

/** A run of the native client, on a thread of its own, as a MapReduce job that has no tasks. */
final class CopyJob extends Job {
  private final UserGroupInformation user = UserGroupInformation.getCurrentUser();
  private Caller run;

  /** Job's only public constructors are deprecated. */
  @SuppressWarnings("deprecation")
  CopyJob(Configuration conf) throws IOException {
    super(new Configuration(conf));
  }

  /** Waits for an id. Returns this job, or Apache DistCp's own for a file system that only Java knows. */
  Job start(List<String> args, Path listing, boolean mayLeave) throws Exception {
    Caller caller = Caller.holdingJob(listing, mayLeave);
    Launcher launcher = new Launcher(getConfiguration());
    PrivilegedAction<Integer> copy = () -> launcher.run(args, caller);
    Thread thread = new Thread(() -> user.doAs(copy), "rdistcp-job");
    thread.setDaemon(true);
    run = caller;
    thread.start();
    caller.awaitJobId();
    if (caller.apacheJob() != null) {
      return (Job) caller.apacheJob();
    }
    if (caller.jobId() == null) {
      throw failure();
    }
    if (!caller.isDetached()) {
      keepJvmAliveFor(thread);
    }
    return this;
  }

  /** A job that is not detached would end with the JVM. MapReduce's local runner keeps the JVM alive too. */
  private static void keepJvmAliveFor(Thread job) {
    Thread keeper = new Thread(() -> {
      try {
        job.join();
      } catch (InterruptedException e) {
        Thread.currentThread().interrupt();
      }
    }, "rdistcp-keep-alive");
    keeper.setDaemon(false);
    keeper.start();
  }

  Exception failure() {
    return ApacheExceptions.of(run.exitCode(), run.failure());
  }

  private Caller run() {
    if (run == null) {
      throw new IllegalStateException("Job in state DEFINE instead of RUNNING");
    }
    return run;
  }

  @Override
  public JobID getJobID() {
    return run == null ? null : JobID.forName(run.jobId());
  }

  @Override
  public String getJobName() {
    String name = getConfiguration().get("mapreduce.job.name");
    return name == null ? "distcp" : "distcp: " + name;
  }

  @Override
  public String getUser() {
    return user.getShortUserName();
  }

  @Override
  public JobStatus getStatus() {
    return new Status(getJobState());
  }

  private final class Status extends JobStatus {
    Status(JobStatus.State state) {
      super(CopyJob.this.getJobID(), setupProgress(), mapProgress(), reduceProgress(), cleanupProgress(), state,
          JobPriority.DEFAULT, getUser(), CopyJob.this.getJobName(),
          getConfiguration().get("mapreduce.job.queuename", "default"), "", getTrackingURL());
      setStartTime(run.startTime());
      setFinishTime(run.finishTime());
      if (state == JobStatus.State.FAILED || state == JobStatus.State.KILLED) {
        setFailureInfo(run.failure());
      }
    }
  }

  @Override
  public JobStatus.State getJobState() {
    if (!isComplete()) {
      return run.hasBegun() ? JobStatus.State.RUNNING : JobStatus.State.PREP;
    }
    return isSuccessful() ? JobStatus.State.SUCCEEDED
        : run.isKilled() ? JobStatus.State.KILLED : JobStatus.State.FAILED;
  }

  @Override
  public boolean isComplete() {
    return run().hasEnded();
  }

  @Override
  public boolean isSuccessful() {
    return isComplete() && run.exitCode() == 0;
  }

  /** An interrupt kills the job. */
  @Override
  public boolean waitForCompletion(boolean verbose) throws InterruptedException {
    run().awaitEnd();
    return isSuccessful();
  }

  @Override
  public boolean monitorAndPrintJob() throws InterruptedException {
    return waitForCompletion(true);
  }

  /** Returns when the job has cleaned up. */
  @Override
  public void killJob() {
    run().kill();
  }

  @Override
  public void submit() {
    throw new IllegalStateException("Only DistCp can submit this job");
  }

  @Override
  public Counters getCounters() {
    Counters counters = new Counters();
    for (Caller.Counter counter : run().counters()) {
      counters.getGroup(counter.group).setDisplayName(counter.heading);
      counters.getGroup(counter.group).addCounter(counter.name, counter.label, counter.value);
    }
    return counters;
  }

  @Override
  public float setupProgress() {
    return run().hasBegun() ? 1 : 0;
  }

  @Override
  public float mapProgress() {
    return isSuccessful() ? 1 : run.fraction();
  }

  @Override
  public float reduceProgress() {
    return isSuccessful() ? 1 : 0;
  }

  @Override
  public float cleanupProgress() {
    return isComplete() ? 1 : 0;
  }

  /** Empty for a job that runs in this JVM. */
  @Override
  public String getTrackingURL() {
    return run().trackingUrl();
  }

  @Override
  public long getStartTime() {
    return run().startTime();
  }

  @Override
  public long getFinishTime() {
    return run().finishTime();
  }

  @Override
  public JobPriority getPriority() {
    return getStatus().getPriority();
  }

  @Override
  public String getJobFile() {
    return "";
  }

  @Override
  public String getHistoryUrl() {
    return "";
  }

  @Override
  public String getSchedulingInfo() {
    return getStatus().getSchedulingInfo();
  }

  @Override
  public boolean isRetired() {
    return false;
  }

  @Override
  public boolean isUber() {
    return false;
  }

  @Override
  public TaskReport[] getTaskReports(TaskType type) {
    return new TaskReport[0];
  }

  @Override
  public TaskCompletionEvent[] getTaskCompletionEvents(int first, int count) {
    return new TaskCompletionEvent[0];
  }

  @Override
  public String[] getTaskDiagnostics(TaskAttemptID task) {
    return new String[0];
  }

  @Override
  public void setPriority(JobPriority priority) throws IOException, InterruptedException {
    requireUnsubmitted();
    super.setPriority(priority);
  }

  @Override
  public void setPriorityAsInteger(int priority) throws IOException, InterruptedException {
    requireUnsubmitted();
    super.setPriorityAsInteger(priority);
  }

  private void requireUnsubmitted() throws IOException {
    if (run != null) {
      throw new IOException("rdistcp cannot change a running job's priority; set mapreduce.job.priority before");
    }
  }

  @Override
  public String toString() {
    return run == null ? getJobName() : "Job: " + getJobID() + "\nJob Tracking URL : " + getTrackingURL()
        + "\nmap() completion: " + mapProgress() + "\nJob state: " + getJobState();
  }
}
