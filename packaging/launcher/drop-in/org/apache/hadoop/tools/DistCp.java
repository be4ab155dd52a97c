package org.apache.hadoop.tools;

import io.rdistcp.ApacheListing;
import io.rdistcp.Failure;
import io.rdistcp.Launcher;
import java.io.File;
import java.io.IOException;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.util.Tool;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * rdistcp under Apache's class name. HBase's backup finds {@code context}, {@code submitted} and {@code cleanup} by
 * name.
 */
public class DistCp extends Configured implements Tool {
  static final Logger LOG = LoggerFactory.getLogger(DistCp.class);

  DistCpContext context;
  private boolean submitted;
  /** Holds a subclass's listing until the job has taken it. */
  private File scratch;
  /** {@link #execute} will wait for the job, so the job need not outlast this JVM. */
  private boolean isAwaited;
  /** As in Apache's class, only {@link #run} looks at the target. Otherwise the context says whether it exists. */
  private boolean looksAtTarget;

  /** {@code conf} is copied. The arguments of {@link #run} replace {@code options}, which may be null then. */
  public DistCp(Configuration conf, DistCpOptions options) throws Exception {
    super(new Configuration(conf));
    context = options == null ? null : new DistCpContext(options);
  }

  DistCp() {}

  public static void main(String[] args) {
    Launcher.main(args);
  }

  /** Returns Apache's exit codes, and leaves the job's id under {@code distcp.job.id} in {@link #getConf}. */
  @Override
  public int run(String[] args) {
    if (!hasOwnListing() && !overrides("execute", "createAndSubmitJob", "waitForJobCompletion")) {
      return new Launcher(getConf()).run(args);
    }
    try {
      context = new DistCpContext(OptionsParser.parse(args));
      looksAtTarget = true;
    } catch (IllegalArgumentException e) {
      LOG.error("Invalid arguments: " + e.getMessage());
      OptionsParser.usage();
      return Failure.INVALID_ARGUMENT;
    }
    try {
      execute();
      return 0;
    } catch (Exception e) {
      if (e instanceof InterruptedException) {
        Thread.currentThread().interrupt();
      }
      LOG.error(Failure.of(e).getMessage());
      return ApacheExceptions.exitCodeOf(e);
    }
  }

  /** Returns once the job has succeeded or, if the options are not blocking, once it is submitted. */
  public Job execute() throws Exception {
    isAwaited = requireContext().shouldBlock();
    try {
      Job job = createAndSubmitJob();
      if (isAwaited) {
        waitForJobCompletion(job);
      }
      return job;
    } finally {
      isAwaited = false;
    }
  }

  public Job createAndSubmitJob() throws Exception {
    // A listing may change the context's sources.
    List<String> args = requireContext().arguments(getConf());
    // The setters of Hadoop 2 have checked nothing.
    OptionsParser.check(args);
    CopyJob job = new CopyJob(getConf());
    context.appendToConf(job.getConfiguration());
    if (!looksAtTarget) {
      job.getConfiguration().setBoolean(ApacheListing.TARGET_EXISTS_KEY, context.isTargetPathExists());
    }
    try {
      Path listing = hasOwnListing() && !context.shouldUseSnapshotDiff() ? ownListing(job) : null;
      Job running = job.start(args, listing, !isAwaited);
      submitted = true;
      getConf().set(Launcher.JOB_ID_KEY, running.getJobID().toString());
      return running;
    } finally {
      removeScratch();
    }
  }

  public void waitForJobCompletion(Job job) throws Exception {
    if (!job.waitForCompletion(true)) {
      throw job instanceof CopyJob
          ? ((CopyJob) job).failure()
          : new IOException("DistCp failure: Job " + job.getJobID() + " has failed: "
              + job.getStatus().getFailureInfo());
    }
  }

  /** Called only if a subclass overrides this or {@link #getFileListingPath}. It needs Apache's jar. */
  protected Path createInputFileListing(Job job) throws IOException {
    Path listing = getFileListingPath();
    ApacheListing.build(job.getConfiguration(), job.getCredentials(), context.options, context, listing);
    return listing;
  }

  protected Path getFileListingPath() throws IOException {
    return new Path(scratch(), "fileList.seq");
  }

  protected DistCpContext getContext() {
    return context;
  }

  /** A job cleans up after itself, so only a listing can be left. */
  protected synchronized void cleanup() {
    removeScratch();
  }

  private Path ownListing(Job job) throws IOException {
    Configuration conf = job.getConfiguration();
    conf.unset(ApacheListing.PATH_KEY);
    boolean targetExists = ApacheListing.describeTarget(conf, context.getTargetPath(), scratch());
    if (looksAtTarget) {
      context.options.setTargetPathExists(targetExists);
    }
    Path returned = createInputFileListing(job);
    // Apache's job reads the listing that this key names.
    String named = conf.get(ApacheListing.PATH_KEY);
    return named != null ? new Path(named) : returned != null ? returned : getFileListingPath();
  }

  private synchronized Path scratch() throws IOException {
    if (scratch == null) {
      scratch = Files.createTempDirectory("distcp-listing").toFile();
    }
    return new Path(scratch.toURI());
  }

  private synchronized void removeScratch() {
    if (scratch != null) {
      FileUtil.fullyDelete(scratch);
      scratch = null;
    }
  }

  private DistCpContext requireContext() {
    if (context == null) {
      throw new IllegalStateException("This DistCp has no options; give them to its constructor, or call run");
    }
    return context;
  }

  private boolean hasOwnListing() {
    return overrides("createInputFileListing", "getFileListingPath");
  }

  private boolean overrides(String... names) {
    for (Class<?> subclass = getClass(); subclass != DistCp.class; subclass = subclass.getSuperclass()) {
      for (Method method : subclass.getDeclaredMethods()) {
        if (Arrays.asList(names).contains(method.getName())) {
          return true;
        }
      }
    }
    return false;
  }
}
