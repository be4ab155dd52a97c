package io.rdistcp;

import java.io.IOException;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Tool;
import org.slf4j.LoggerFactory;

/** What {@code hadoop jar} starts: resolves configuration and identity, then hands over to the native client. */
public final class Launcher extends Configured implements Tool {
  /** Where Apache DistCp leaves the id, and Hive looks for it. */
  public static final String JOB_ID_KEY = "distcp.job.id";

  private boolean ownsJvm;

  public Launcher() {}

  /** What {@code conf} holds beyond Hadoop's default and site files counts as the user's settings. */
  public Launcher(Configuration conf) {
    super(conf);
  }

  /** Does without ToolRunner, which would parse Hadoop's default files and stop at our own flags. */
  public static void main(String[] args) {
    Launcher launcher = new Launcher(Oozie.actionConf());
    launcher.ownsJvm = launcher.getConf() == null;
    // Oozie turns the exit into an exception, which nothing here may catch.
    System.exit(launcher.run(args));
  }

  @Override
  public int run(String[] args) {
    return run(withoutClassName(Arrays.asList(args)), Caller.ofTool(getConf()));
  }

  /** For the drop-in, which follows the run from other threads. */
  public int run(List<String> args, Caller caller) {
    ClassLoader callersLoader = Thread.currentThread().getContextClassLoader();
    int exitCode = Failure.UNKNOWN_ERROR;
    try {
      exitCode = launch(args, caller);
    } catch (IOException | RuntimeException | LinkageError e) {
      Failure failure = Failure.of(e);
      LoggerFactory.getLogger(ApacheDistCp.MAIN_CLASS).error(failure.getMessage());
      LoggerFactory.getLogger(Launcher.class).debug("The launcher failed", e);
      caller.tell(Arrays.asList("failed", failure.getMessage()));
      // Hive takes -1 for the success of a snapshot job.
      boolean hasSnapshots = args.stream().anyMatch(arg -> arg.matches("-(diff|rdiff|-rdiff)(=.*)?"));
      exitCode = hasSnapshots ? Failure.UNKNOWN_ERROR : failure.exitCode;
    } finally {
      // -libjars replaces the thread's class loader.
      Thread.currentThread().setContextClassLoader(callersLoader);
      caller.end(exitCode);
    }
    return exitCode;
  }

  private int launch(List<String> args, Caller caller) throws IOException {
    Settings settings = new Settings(getConf());
    if (ownsJvm) {
      // Otherwise logging in parses Hadoop's default files again. As in Hadoop, generic options do not affect it.
      UserGroupInformation.setConfiguration(settings.snapshot());
    }
    NativeFiles.loadLibrary(() -> settings.nativeDirectory(args));
    List<String> all = Settings.ownDefinitions(getConf());
    all.addAll(args);
    Arguments arguments = Arguments.split(all);
    if (caller.listing != null) {
      // Any value makes the native client ask the JVM for the listing.
      arguments.addOption("D", ApacheListing.CLASS_KEY + "=a subclass of DistCp");
    }
    settings.apply(arguments);
    settings.addOpenMountTables(arguments.rest());
    ResolvedSettings resolved = settings.resolve();
    NativeClient client = new NativeClient(new ApacheDistCp(resolved), caller);
    return Identity.runAsUser(resolved.withoutDefaults(), () -> client.run(arguments.rest(), resolved));
  }

  /** The manifest names a main class, so RunJar takes a class name that the user gives for an argument. */
  private static List<String> withoutClassName(List<String> args) {
    List<String> names = Arrays.asList(Launcher.class.getName(), ApacheDistCp.MAIN_CLASS);
    return !args.isEmpty() && names.contains(args.get(0)) ? args.subList(1, args.size()) : args;
  }
}
