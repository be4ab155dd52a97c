package io.rdistcp;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Field;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Tool;

/** The cluster's own DistCp. It is called by reflection: it is off the class path, and differs from 2.10 to 3.x. */
final class ApacheDistCp {
  static final String PACKAGE = "org.apache.hadoop.tools.";
  static final String MAIN_CLASS = PACKAGE + "DistCp";

  private final ResolvedSettings settings;

  ApacheDistCp(ResolvedSettings settings) {
    this.settings = settings;
  }

  boolean knowsScheme(String scheme) {
    try {
      FileSystem.getFileSystemClass(scheme, settings.withDefaults());
      return true;
    } catch (IOException | RuntimeException | LinkageError e) {
      // Hadoop's defaults name classes for some schemes whose jars are not installed.
      return false;
    }
  }

  boolean lacksAcls(String uri) throws IOException {
    FileSystem fileSystem = fileSystemOf(uri);
    try {
      return fileSystem.getAclStatus(new Path("/")) == null;
    } catch (UnsupportedOperationException e) {
      return true;
    }
  }

  boolean lacksXattrs(String uri) throws IOException {
    FileSystem fileSystem = fileSystemOf(uri);
    try {
      return fileSystem.getXAttrs(new Path("/")) == null;
    } catch (UnsupportedOperationException e) {
      return true;
    }
  }

  private FileSystem fileSystemOf(String uri) throws IOException {
    return new Path(uri).getFileSystem(settings.withDefaults());
  }

  /** Returns DistCp's exit code. */
  int run(List<String> args) {
    try {
      Configuration conf = prepareThread(true);
      return ((Tool) newDistCp(conf, null)).run(args.toArray(new String[0]));
    } catch (Exception e) {
      throw Failure.of(e);
    }
  }

  /** Returns DistCp's MapReduce job. */
  Object submit(List<String> args) {
    try {
      Configuration conf = prepareThread(true);
      Object options = parse(conf, args);
      Object distCp = newDistCp(conf, options);
      boolean exists = ApacheListing.countsAsExisting(conf, target(options));
      ((Tool) distCp).getConf().setBoolean(ApacheListing.APACHE_TARGET_EXISTS_KEY, exists);
      setTargetExists(contextIn(distCp, options), exists);
      return distCp.getClass().getMethod("createAndSubmitJob").invoke(distCp);
    } catch (IOException | ReflectiveOperationException e) {
      throw Failure.of(e);
    }
  }

  /** Hadoop writes checksums and a sorted copy beside a listing, so it is built in a directory of its own. */
  void buildListing(List<String> args, File output) {
    try {
      File scratch = Files.createTempDirectory(output.getAbsoluteFile().getParentFile().toPath(), "listing").toFile();
      Configuration conf = prepareThread(false);
      URLClassLoader loader = (URLClassLoader) conf.getClassLoader();
      try {
        conf.addResource("distcp-default.xml");
        Path listing = new Path(new File(scratch, "fileList.seq").toURI());
        Object options = parse(conf, args);
        Object context = newContext(conf, options);
        setTargetExists(context, ApacheListing.describeTarget(conf, target(options), listing.getParent()));
        options.getClass().getMethod("appendToConf", Configuration.class).invoke(options, conf);
        ApacheListing.run(
            loader, conf, UserGroupInformation.getCurrentUser().getCredentials(), options, context, listing);
        ApacheListing.fetch(conf, listing, output);
      } finally {
        FileUtil.fullyDelete(scratch);
        Thread.currentThread().setContextClassLoader(settings.withDefaults().getClassLoader());
        loader.close();
      }
    } catch (IOException | ReflectiveOperationException e) {
      throw Failure.of(e);
    }
  }

  void fetchListing(Path listing, File output) throws IOException {
    ApacheListing.fetch(settings.withDefaults(), listing, output);
  }

  private static Object newDistCp(Configuration conf, Object options) throws ReflectiveOperationException {
    // Otherwise MapReduce warns that generic options were not parsed.
    conf.setBoolean("mapreduce.client.genericoptionsparser.used", true);
    return load(conf, "DistCp").getConstructor(Configuration.class, load(conf, "DistCpOptions"))
        .newInstance(conf, options);
  }

  private static Object parse(Configuration conf, List<String> args) throws ReflectiveOperationException {
    Object argv = args.toArray(new String[0]);
    return load(conf, "OptionsParser").getMethod("parse", String[].class).invoke(null, argv);
  }

  /** In 2.10 the options are their own context. */
  private static Object newContext(Configuration conf, Object options) throws ReflectiveOperationException {
    try {
      return load(conf, "DistCpContext").getConstructor(options.getClass()).newInstance(options);
    } catch (ClassNotFoundException e) {
      return options;
    }
  }

  private static Object contextIn(Object distCp, Object options) throws IllegalAccessException {
    try {
      Field context = distCp.getClass().getDeclaredField("context");
      context.setAccessible(true);
      return context.get(distCp);
    } catch (NoSuchFieldException e) {
      return options;
    }
  }

  private static Path target(Object options) throws ReflectiveOperationException {
    return (Path) options.getClass().getMethod("getTargetPath").invoke(options);
  }

  private static void setTargetExists(Object context, boolean exists) throws ReflectiveOperationException {
    context.getClass().getMethod("setTargetPathExists", boolean.class).invoke(context, exists);
  }

  /** Makes Apache's classes visible to this thread until the launcher returns, and to the configuration returned. */
  private Configuration prepareThread(boolean hidesDropIn) throws IOException {
    Configuration conf = new Configuration(settings.withDefaults());
    ClassLoader loader = ApacheClassPath.newLoader(conf, hidesDropIn);
    conf.setClassLoader(loader);
    Thread.currentThread().setContextClassLoader(loader);
    return conf;
  }

  private static Class<?> load(Configuration conf, String simpleName) throws ClassNotFoundException {
    return Class.forName(PACKAGE + simpleName, true, conf.getClassLoader());
  }
}
