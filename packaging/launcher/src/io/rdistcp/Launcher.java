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
    ClassLoader callersLoader = Thread.currentThread().getContextClassLoader();
    try {
      return launch(withoutClassName(Arrays.asList(args)));
    } catch (IOException | RuntimeException | LinkageError e) {
      Failure failure = Failure.of(e);
      LoggerFactory.getLogger(ApacheDistCp.MAIN_CLASS).error(failure.getMessage());
      LoggerFactory.getLogger(Launcher.class).debug("The launcher failed", e);
      return failure.exitCode;
    } finally {
      // -libjars replaces it.
      Thread.currentThread().setContextClassLoader(callersLoader);
    }
  }

  private int launch(List<String> args) throws IOException {
    Settings settings = new Settings(getConf());
    if (ownsJvm) {
      // Otherwise logging in parses Hadoop's default files again. As in Hadoop, generic options do not affect it.
      UserGroupInformation.setConfiguration(settings.snapshot());
    }
    NativeFiles.loadLibrary(settings.nativeDirectory(args));
    Arguments arguments = Arguments.split(args);
    settings.apply(arguments);
    ResolvedSettings resolved = settings.resolve();
    NativeClient client = new NativeClient(new ApacheDistCp(resolved), new Caller(getConf()));
    return Identity.runAsUser(resolved.withoutDefaults(), () -> client.run(arguments.rest(), resolved));
  }

  /** Since the manifest names a main class, RunJar passes on one that the user names too. */
  private static List<String> withoutClassName(List<String> args) {
    List<String> names = Arrays.asList(Launcher.class.getName(), ApacheDistCp.MAIN_CLASS);
    return !args.isEmpty() && names.contains(args.get(0)) ? args.subList(1, args.size()) : args;
  }
}
