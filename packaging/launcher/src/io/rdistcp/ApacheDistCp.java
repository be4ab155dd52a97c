package io.rdistcp;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.StandardCopyOption;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FileUtil;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.util.Tool;

/** The cluster's own DistCp. It is called by reflection: it is off the class path, and differs from 2.10 to 3.x. */
final class ApacheDistCp {
  static final String PACKAGE = "org.apache.hadoop.tools.";
  static final String MAIN_CLASS = PACKAGE + "DistCp";

  private final ResolvedSettings settings;
  private ClassLoader loader;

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

  /** Returns DistCp's exit code. */
  int run(List<String> args) {
    try {
      Configuration conf = prepareThread();
      // Otherwise MapReduce warns that generic options were not parsed.
      conf.setBoolean("mapreduce.client.genericoptionsparser.used", true);
      Object distCp = load("DistCp").getConstructor(Configuration.class, load("DistCpOptions")).newInstance(conf, null);
      return ((Tool) distCp).run(args.toArray(new String[0]));
    } catch (Exception e) {
      throw Failure.of(e);
    }
  }

  /** Hadoop writes checksums and a sorted copy beside a listing, so it is built in a directory of its own. */
  void buildListing(List<String> args, File output) {
    try {
      File scratch = Files.createTempDirectory(output.getAbsoluteFile().getParentFile().toPath(), "listing").toFile();
      try {
        File listing = new File(scratch, "fileList.seq");
        runCopyListing(args, new Path(listing.toURI()));
        Files.move(listing.toPath(), output.toPath(), StandardCopyOption.REPLACE_EXISTING);
      } finally {
        FileUtil.fullyDelete(scratch);
      }
    } catch (IOException | ReflectiveOperationException e) {
      throw Failure.of(e);
    }
  }

  private void runCopyListing(List<String> args, Path listing) throws IOException, ReflectiveOperationException {
    Configuration conf = prepareThread();
    conf.addResource("distcp-default.xml");
    Object context = parse(args);
    Class<?> contextClass = context.getClass();

    Path target = (Path) contextClass.getMethod("getTargetPath").invoke(context);
    FileSystem targetFileSystem = target.getFileSystem(conf);
    boolean targetExists = targetFileSystem.exists(target);
    contextClass.getMethod("setTargetPathExists", boolean.class).invoke(context, targetExists);
    contextClass.getMethod("appendToConf", Configuration.class).invoke(context, conf);
    conf.setBoolean("distcp.target.path.exists", targetExists);
    conf.set("distcp.target.final.path", targetFileSystem.makeQualified(target).toString());
    conf.set("distcp.target.work.path", targetFileSystem.makeQualified(target).toString());
    conf.set("distcp.meta.folder", listing.getParent().toString());

    Class<?> listings = load("CopyListing");
    Credentials credentials = UserGroupInformation.getCurrentUser().getCredentials();
    Object builder = listings.getMethod("getCopyListing", Configuration.class, Credentials.class, contextClass)
        .invoke(null, conf, credentials, context);
    listings.getMethod("buildListing", Path.class, contextClass).invoke(builder, listing, context);
  }

  /** Returns what a CopyListing takes: a DistCpContext in 3.x, and the DistCpOptions themselves in 2.10. */
  private Object parse(List<String> args) throws ReflectiveOperationException {
    Object argv = args.toArray(new String[0]);
    Object options = load("OptionsParser").getMethod("parse", String[].class).invoke(null, argv);
    try {
      return load("DistCpContext").getConstructor(options.getClass()).newInstance(options);
    } catch (ClassNotFoundException e) {
      return options;
    }
  }

  /** Makes Apache's classes visible to this thread until the launcher returns, and to the configuration returned. */
  private Configuration prepareThread() throws IOException {
    Configuration conf = new Configuration(settings.withDefaults());
    if (loader == null) {
      loader = ApacheClassPath.newLoader(conf);
    }
    conf.setClassLoader(loader);
    Thread.currentThread().setContextClassLoader(loader);
    return conf;
  }

  private Class<?> load(String simpleName) throws ClassNotFoundException {
    return Class.forName(PACKAGE + simpleName, true, loader);
  }
}
