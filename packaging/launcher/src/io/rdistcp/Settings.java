package io.rdistcp;

import java.io.IOException;
import java.net.URL;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Collects what the site and the user have set.
 *
 * <p>Hadoop's default files are not parsed, and the classes that know the old names of MapReduce and HDFS keys are not
 * loaded: both cost start-up time. Settings come out in rising precedence instead, so that whoever translates the
 * names lets the later one win.
 */
final class Settings {
  static final String NATIVE_DIRECTORY_KEY = "rdistcp.native.dir";

  private static final String MOUNT_KEYS = "^fs\\.viewfs\\.mounttable\\..*\\.link";
  /** In rising precedence. */
  private static final List<String> SITE_FILES = Arrays.asList(
      "core-site.xml", "emrfs-site.xml", "hdfs-site.xml", "yarn-site.xml", "mapred-site.xml", "distcp-site.xml",
      "rdistcp-site.xml");

  private final Configuration conf = new Configuration(false);
  /** The sources of {@link #conf} that are files, in rising precedence. */
  private final List<String> files = new ArrayList<>(SITE_FILES);
  /** The keys that -D has set, the latest last. */
  private final Set<String> definedKeys = new LinkedHashSet<>();

  /** {@code callers} is the configuration of a program that runs us as a Tool, or null. */
  Settings(Configuration callers) {
    for (String name : SITE_FILES) {
      conf.addResource(name);
    }
    ConfFiles.load(conf);
    if (callers != null) {
      inherit(callers);
    }
  }

  Configuration snapshot() {
    return new Configuration(conf);
  }

  /** The library that parses generic options is not loaded yet, so this key is looked for by its spelling. */
  String nativeDirectory(List<String> args) {
    String directory = conf.getTrimmed(NATIVE_DIRECTORY_KEY, "");
    for (String arg : args) {
      if (arg.startsWith(NATIVE_DIRECTORY_KEY + "=") || arg.startsWith("-D" + NATIVE_DIRECTORY_KEY + "=")) {
        directory = arg.substring(arg.indexOf('=') + 1).trim();
      }
    }
    return directory;
  }

  /** Turns the rdistcp.* keys that a ToolRunner has taken from -D back into arguments, so that a typo is refused. */
  static List<String> ownDefinitions(Configuration callers) {
    List<String> args = new ArrayList<>();
    for (Map.Entry<String, String> setting : callers == null ? new Configuration(false) : callers) {
      if (setting.getKey().startsWith("rdistcp.") && source(callers, setting.getKey()).equals("from command line")) {
        args.add("-D" + setting.getKey() + "=" + setting.getValue());
      }
    }
    return args;
  }

  /**
   * Without a mount table of our own, takes that of a viewfs which the program has open. Apache DistCp would get that
   * file system from Hadoop's cache.
   */
  void addOpenMountTables(List<String> args) {
    if (!conf.getValByRegex(MOUNT_KEYS).isEmpty()) {
      return;
    }
    for (String arg : args) {
      try {
        if (arg.startsWith("viewfs:")) {
          new Path(arg).getFileSystem(new Configuration()).getConf().getValByRegex(MOUNT_KEYS).forEach(conf::set);
        }
      } catch (IOException | IllegalArgumentException e) {
        // No such viewfs is open, and the native client says what is missing.
      }
    }
  }

  void apply(Arguments arguments) throws IOException {
    for (String name : arguments.confFiles()) {
      URL file = ConfFiles.open(name);
      ConfFiles.add(conf, file);
      files.add(file.toString());
    }
    define(arguments.definitions());
    if (!arguments.otherOptions().isEmpty()) {
      try {
        new GenericOptionsParser(conf, arguments.otherOptions().toArray(new String[0]));
      } catch (IOException | RuntimeException e) {
        throw Failure.during("Cannot apply the generic options", e);
      }
      // -D beats -fs and -jt, but was needed first to reach a remote -libjars.
      define(arguments.definitions());
    }
  }

  ResolvedSettings resolve() {
    Map<Integer, Map<String, String>> byRank = new TreeMap<>();
    for (Map.Entry<String, String> setting : conf) {
      int rank = rank(setting.getKey());
      byRank.putIfAbsent(rank, new TreeMap<>());
      byRank.get(rank).put(setting.getKey(), setting.getValue());
    }
    Map<String, String> unexpanded = new LinkedHashMap<>();
    for (Map<String, String> settings : byRank.values()) {
      unexpanded.putAll(settings);
    }
    for (String key : definedKeys) {
      String value = unexpanded.remove(key);
      if (value != null) {
        unexpanded.put(key, value);
      }
    }
    return new ResolvedSettings(unexpanded, conf);
  }

  private void inherit(Configuration callers) {
    conf.setClassLoader(callers.getClassLoader());
    for (Map.Entry<String, String> setting : callers) {
      if (!isDefault(callers, setting.getKey()) && !SITE_FILES.contains(source(callers, setting.getKey()))) {
        conf.set(setting.getKey(), setting.getValue());
      }
    }
  }

  private void define(List<String> definitions) {
    for (String definition : definitions) {
      String[] parts = definition.split("=", 2);
      String key = parts[0].trim();
      conf.set(key, parts[1]);
      definedKeys.remove(key);
      definedKeys.add(key);
    }
  }

  private int rank(String key) {
    int index = files.lastIndexOf(source(conf, key));
    return index < 0 ? files.size() : index;
  }

  /** A configuration that was written to a file, as Oozie's is, still tells where each value first came from. */
  private static boolean isDefault(Configuration conf, String key) {
    String[] sources = conf.getPropertySources(key);
    return sources != null && sources.length > 0 && sources[0].matches("[a-z-]+-default\\.xml");
  }

  private static String source(Configuration conf, String key) {
    String[] sources = conf.getPropertySources(key);
    return sources == null || sources.length == 0 ? "" : sources[sources.length - 1];
  }
}
