package io.rdistcp;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.net.URLClassLoader;
import java.nio.file.Files;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IOUtils;
import org.apache.hadoop.io.SequenceFile;
import org.apache.hadoop.io.Writable;
import org.apache.hadoop.security.Credentials;
import org.apache.hadoop.util.ReflectionUtils;

/** Runs Apache's {@code CopyListing}, or the user's subclass. It is called by reflection, since 2.10 and 3.x differ. */
public final class ApacheListing {
  public static final String PATH_KEY = "distcp.listing.file.path";
  public static final String TARGET_EXISTS_KEY = "rdistcp.target.exists";
  static final String APACHE_TARGET_EXISTS_KEY = "distcp.target.path.exists";
  static final String CLASS_KEY = "distcp.copy.listing.class";

  private ApacheListing() {}

  /** Sets the keys that Apache DistCp sets before it lists, and returns whether the target counts as existing. */
  public static boolean describeTarget(Configuration conf, Path target, Path scratch) throws IOException {
    FileSystem fileSystem = target.getFileSystem(conf);
    boolean exists = countsAsExisting(conf, target);
    conf.setBoolean(APACHE_TARGET_EXISTS_KEY, exists);
    conf.set("distcp.target.final.path", fileSystem.makeQualified(target).toString());
    conf.set("distcp.target.work.path", fileSystem.makeQualified(target).toString());
    conf.set("distcp.meta.folder", scratch.toString());
    return exists;
  }

  static boolean countsAsExisting(Configuration conf, Path target) throws IOException {
    boolean isSet = !conf.getTrimmed(TARGET_EXISTS_KEY, "").isEmpty();
    return isSet ? conf.getBoolean(TARGET_EXISTS_KEY, true) : target.getFileSystem(conf).exists(target);
  }

  /** Builds a listing from the drop-in's {@code options} and {@code context}. It throws what the listing throws. */
  public static void build(Configuration conf, Credentials credentials, Object options, Object context, Path listing)
      throws IOException {
    ClassLoader ordinary = conf.getClassLoader();
    try (URLClassLoader loader = ApacheClassPath.newLoader(conf, false)) {
      // Keep the program's loader if we add no jar, since it may know classes that ours does not.
      conf.setClassLoader(loader.getURLs().length == 0 ? ordinary : loader);
      run(loader, conf, credentials, options, context, listing);
    } catch (ReflectiveOperationException e) {
      Throwable cause = e instanceof InvocationTargetException ? e.getCause() : e;
      if (cause instanceof RuntimeException) {
        throw (RuntimeException) cause;
      }
      throw cause instanceof IOException ? (IOException) cause : new IOException(cause);
    } finally {
      conf.setClassLoader(ordinary);
    }
  }

  /** The listing takes {@code options} in 2.10, and {@code context} in 3.x. */
  static void run(
      ClassLoader loader, Configuration conf, Credentials credentials, Object options, Object context, Path listing)
      throws ReflectiveOperationException {
    Class<?> listings = Class.forName(ApacheDistCp.PACKAGE + "CopyListing", true, loader);
    for (Method factory : listings.getMethods()) {
      if (factory.getName().equals("getCopyListing")) {
        Class<?> type = factory.getParameterTypes()[2];
        Object argument = type.isInstance(options) ? options : context;
        Object builder = factory.invoke(null, conf, credentials, argument);
        listings.getMethod("buildListing", Path.class, type).invoke(builder, listing, argument);
      }
    }
  }

  /** Copies a listing to a local file, without the compression that Hadoop's writers use by default. */
  static void fetch(Configuration conf, Path listing, File output) throws IOException {
    try (SequenceFile.Reader reader = new SequenceFile.Reader(conf, SequenceFile.Reader.file(listing));
        FSDataOutputStream stream = new FSDataOutputStream(Files.newOutputStream(output.toPath()), null)) {
      if (!reader.isCompressed()) {
        IOUtils.copyBytes(listing.getFileSystem(conf).open(listing), stream, conf, true);
        return;
      }
      Writable key = (Writable) ReflectionUtils.newInstance(reader.getKeyClass(), conf);
      Writable value = (Writable) ReflectionUtils.newInstance(reader.getValueClass(), conf);
      try (SequenceFile.Writer writer = SequenceFile.createWriter(conf, SequenceFile.Writer.stream(stream),
          SequenceFile.Writer.keyClass(key.getClass()), SequenceFile.Writer.valueClass(value.getClass()),
          SequenceFile.Writer.compression(SequenceFile.CompressionType.NONE))) {
        while (reader.next(key, value)) {
          writer.append(key, value);
        }
      }
    }
  }
}
