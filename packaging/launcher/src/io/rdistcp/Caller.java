package io.rdistcp;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;

/** The state of one run, shared with the program that has started it. Any thread may read it. */
public final class Caller {
  /** Receives the job's id. Null under {@code hadoop jar}, and with {@link #holdsJob}. */
  private final Configuration conf;
  /** The program follows the run through the drop-in's {@code Job}. */
  final boolean holdsJob;
  /** A listing that the program has made, or null. */
  final Path listing;
  /** A job on YARN may outlast this JVM. */
  final boolean mayLeave;

  private final long startTime = System.currentTimeMillis();
  /** Also opens if the run ends without an id. */
  private final CountDownLatch identified = new CountDownLatch(1);
  private final CountDownLatch ended = new CountDownLatch(1);
  private volatile String jobId;
  private volatile Object apacheJob;
  private volatile String trackingUrl = "";
  private volatile String failure = "the job has not succeeded; see its log";
  private volatile List<Counter> counters = Collections.emptyList();
  private volatile float fraction;
  private volatile boolean hasBegun;
  private volatile boolean isDetached;
  private volatile boolean isKilled;
  private volatile boolean isStopped;
  private volatile boolean wasInterrupted;
  private volatile int exitCode;
  private volatile long finishTime;

  /** A MapReduce counter. Programs know it by {@code group} and {@code name}. */
  public static final class Counter {
    public final String group;
    public final String heading;
    public final String name;
    public final String label;
    public final long value;

    private Counter(List<String> words) {
      group = words.get(0);
      heading = words.get(1);
      name = words.get(2);
      label = words.get(3);
      value = Long.parseLong(words.get(4));
    }
  }

  private Caller(Configuration conf, boolean holdsJob, Path listing, boolean mayLeave) {
    this.conf = conf;
    this.holdsJob = holdsJob;
    this.listing = listing;
    this.mayLeave = mayLeave;
  }

  static Caller ofTool(Configuration conf) {
    return new Caller(conf, false, null, false);
  }

  /** With {@code mayLeave}, a job on YARN outlasts this JVM. */
  public static Caller holdingJob(Path listing, boolean mayLeave) {
    return new Caller(null, true, listing, mayLeave);
  }

  void tellJobId(String id) {
    if (conf != null) {
      conf.set(Launcher.JOB_ID_KEY, id);
    }
    // YARN does not know a local job, so Oozie could not show it.
    if (!id.startsWith("job_local")) {
      Oozie.addChild(id);
    }
    jobId = id;
    identified.countDown();
  }

  void tellApacheJob(Object job) {
    apacheJob = job;
  }

  /** Takes news from the native client. The first word is its kind, and the default is {@code progress}. */
  void tell(List<String> news) {
    switch (news.get(0)) {
      case "url":
        trackingUrl = news.get(1);
        break;
      case "detached":
        isDetached = true;
        break;
      case "killed":
        isKilled = true;
        break;
      case "failed":
        failure = news.get(1);
        break;
      default:
        List<Counter> latest = new ArrayList<>();
        for (int start = 2; start < news.size(); start += 5) {
          latest.add(new Counter(news.subList(start, start + 5)));
        }
        counters = latest;
        fraction = Float.parseFloat(news.get(1));
        hasBegun = true;
    }
  }

  /** Polled on the run's thread. An interrupt is put off until the end, since it would break the cleanup's calls. */
  boolean isStopped() {
    wasInterrupted |= Thread.interrupted();
    return isStopped || wasInterrupted;
  }

  void stop() {
    isStopped = true;
  }

  void end(int code) {
    exitCode = code;
    finishTime = System.currentTimeMillis();
    ended.countDown();
    identified.countDown();
    if (wasInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  /** Returns when the run has ended. */
  public void kill() {
    stop();
    boolean isInterrupted = false;
    while (!hasEnded()) {
      try {
        ended.await();
      } catch (InterruptedException e) {
        isInterrupted = true;
      }
    }
    if (isInterrupted) {
      Thread.currentThread().interrupt();
    }
  }

  public void awaitJobId() throws InterruptedException {
    killOnInterrupt(identified);
  }

  public void awaitEnd() throws InterruptedException {
    killOnInterrupt(ended);
  }

  private void killOnInterrupt(CountDownLatch awaited) throws InterruptedException {
    try {
      awaited.await();
    } catch (InterruptedException e) {
      kill();
      throw e;
    }
  }

  public boolean hasEnded() {
    return ended.getCount() == 0;
  }

  public String jobId() {
    return jobId;
  }

  public Object apacheJob() {
    return apacheJob;
  }

  public String trackingUrl() {
    return trackingUrl;
  }

  public String failure() {
    return failure;
  }

  public List<Counter> counters() {
    return counters;
  }

  public float fraction() {
    return fraction;
  }

  public boolean hasBegun() {
    return hasBegun;
  }

  public boolean isDetached() {
    return isDetached;
  }

  public boolean isKilled() {
    return isKilled;
  }

  public int exitCode() {
    return exitCode;
  }

  public long startTime() {
    return startTime;
  }

  public long finishTime() {
    return finishTime;
  }
}
