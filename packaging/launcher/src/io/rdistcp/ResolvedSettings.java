package io.rdistcp;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;

/** The site's and the user's settings, in the forms that the native client and Hadoop's classes need. */
final class ResolvedSettings {
  /** Initializing these registers their default files and old key names. */
  private static final String[] CONFIGURATION_CLASSES = {
    "org.apache.hadoop.hdfs.HdfsConfiguration",
    "org.apache.hadoop.yarn.conf.YarnConfiguration",
    "org.apache.hadoop.mapred.JobConf",
  };

  private final Map<String, String> unexpanded;
  private final Configuration withoutDefaults;
  private Configuration withDefaults;

  /** {@code unexpanded} holds the values of {@code withoutDefaults} in rising precedence. */
  ResolvedSettings(Map<String, String> unexpanded, Configuration withoutDefaults) {
    this.unexpanded = unexpanded;
    this.withoutDefaults = withoutDefaults;
  }

  /** Keys alternating with their expanded values, in rising precedence. */
  List<String> pairs() {
    List<String> pairs = new ArrayList<>();
    for (Map.Entry<String, String> setting : unexpanded.entrySet()) {
      boolean hasVariable = setting.getValue().contains("${");
      pairs.add(setting.getKey());
      pairs.add(hasVariable ? expand(withoutDefaults, setting.getKey()) : setting.getValue());
    }
    // Only a variable that is still unbound, such as hadoop.tmp.dir, is worth parsing the default files for.
    for (int key = 0; key < pairs.size(); key += 2) {
      if (pairs.get(key + 1).contains("${")) {
        pairs.set(key + 1, expand(withDefaults(), pairs.get(key)));
      }
    }
    return pairs;
  }

  Configuration withoutDefaults() {
    return withoutDefaults;
  }

  /** The configuration that Apache DistCp would have had. */
  Configuration withDefaults() {
    if (withDefaults == null) {
      registerDefaults();
      withDefaults = new Configuration();
      withDefaults.setClassLoader(withoutDefaults.getClassLoader());
      for (Map.Entry<String, String> setting : unexpanded.entrySet()) {
        withDefaults.set(setting.getKey(), setting.getValue());
      }
    }
    return withDefaults;
  }

  private static String expand(Configuration conf, String key) {
    try {
      return conf.get(key, "");
    } catch (IllegalStateException e) {
      // Hadoop's message holds the value, which may be a secret.
      throw new Failure("Cannot expand " + key + ": its variables form a cycle, or are too many");
    }
  }

  private static void registerDefaults() {
    for (String name : CONFIGURATION_CLASSES) {
      try {
        Class.forName(name);
      } catch (ClassNotFoundException e) {
        // An installation without that part of Hadoop has no defaults for it.
      }
    }
  }
}
