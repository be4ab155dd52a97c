package io.rdistcp;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLClassLoader;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.util.GenericOptionsParser;

/** Finds Apache DistCp's jar, which installations keep off the class path of {@code hadoop jar}. */
final class ApacheClassPath {
  private static final String JAR_KEY = "rdistcp.apache.distcp.jar";
  private static final String TOOLS_DIRECTORY = "share/hadoop/tools/lib";

  private ApacheClassPath() {}

  /**
   * One loader holds Apache's jar and the user's -libjars, so that the user's classes can extend Apache's. With
   * {@code hidesDropIn}, it loads Apache's classes in place of the drop-in's.
   */
  static URLClassLoader newLoader(Configuration conf, boolean hidesDropIn) throws IOException {
    ClassLoader parent = ApacheClassPath.class.getClassLoader();
    List<URL> jars = new ArrayList<>();
    List<String> locations = locationsOf(ApacheDistCp.MAIN_CLASS, parent);
    boolean hasDropIn = locations.removeAll(locationsOf(Launcher.class.getName(), parent)) && hidesDropIn;
    if (locations.isEmpty()) {
      jars.add(findJar(conf).toURI().toURL());
    } else if (hasDropIn) {
      jars.add(new URL(locations.get(0)));
    }
    URL[] libJars = GenericOptionsParser.getLibJars(conf);
    if (libJars != null) {
      Collections.addAll(jars, libJars);
    }
    URL[] urls = jars.toArray(new URL[0]);
    return hasDropIn ? new ApacheFirstLoader(urls, parent) : new URLClassLoader(urls, parent);
  }

  /** The URLs of the jars and directories that have a class of this name. */
  private static List<String> locationsOf(String className, ClassLoader loader) throws IOException {
    String resource = className.replace('.', '/') + ".class";
    List<String> locations = new ArrayList<>();
    for (URL url : Collections.list(loader.getResources(resource))) {
      locations.add(url.toString().substring(0, url.toString().length() - resource.length()));
    }
    return locations;
  }

  private static File findJar(Configuration conf) {
    String configured = conf.getTrimmed(JAR_KEY, "");
    if (!configured.isEmpty()) {
      if (!new File(configured).isFile()) {
        throw new Failure(JAR_KEY + " is " + configured + ", which is not a local file");
      }
      return new File(configured);
    }
    List<File> directories = directories();
    for (File directory : directories) {
      String[] names = directory.isDirectory() ? directory.list() : null;
      if (names != null) {
        Arrays.sort(names);
        for (String name : names) {
          if (name.matches("hadoop-distcp(-\\d.*)?(?<!tests|sources|javadoc)\\.jar")) {
            return new File(directory, name);
          }
        }
      }
    }
    throw new Failure("Apache DistCp's jar is neither on the class path nor in " + directories + "; set " + JAR_KEY);
  }

  private static List<File> directories() {
    List<File> directories = new ArrayList<>();
    String[] homes = {
      System.getenv("HADOOP_TOOLS_HOME"), System.getenv("HADOOP_HOME"), System.getProperty("hadoop.home.dir"),
    };
    for (String home : homes) {
      if (home != null && !directories.contains(new File(home, TOOLS_DIRECTORY))) {
        directories.add(new File(home, TOOLS_DIRECTORY));
      }
    }
    // Bigtop's layout, which EMR and others follow, keeps the tools with MapReduce.
    String mapReduceHome = System.getenv("HADOOP_MAPRED_HOME");
    if (mapReduceHome != null) {
      directories.add(new File(mapReduceHome));
    }
    return directories;
  }
}
