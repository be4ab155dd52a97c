package io.rdistcp;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;

/** Which stores a job may use, as far as that shows before it is parsed. Most jobs need no keystore or trust store. */
final class StoreHints {
  private static final Pattern OBJECT_STORE = Pattern.compile("(?i)\\b(s3[an]?|oss|gs|abfss?|wasbs?):/");
  /** The last is the URI of a key server. */
  private static final Pattern HADOOP_TLS = Pattern.compile("(?i)swebhdfs:|hsftp:|https@");
  private static final Pattern SOURCE_LIST_FLAG = Pattern.compile("^--?f(=|$)");
  private static final Pattern SAVED_JOB_FLAG = Pattern.compile("^--?(resume|discard)(=|$)");
  private static final String MOUNT_PREFIX = "fs.viewfs.mounttable.";
  private static final List<String> URI_KEYS = Arrays.asList(
      "fs.defaultFS", "hadoop.security.key.provider.path", "rdistcp.backup.dir", "rdistcp.listing.copy",
      "rdistcp.report", "rdistcp.retry.from", "rdistcp.state");

  /** The arguments, and the values of {@link #URI_KEYS}. */
  private final List<String> words;
  private final List<String> mounts = new ArrayList<>();

  /** {@code pairs} has keys alternating with their values. */
  StoreHints(List<String> args, List<String> pairs) {
    words = new ArrayList<>(args);
    for (int key = 0; key < pairs.size(); key += 2) {
      if (URI_KEYS.contains(pairs.get(key))) {
        words.add(pairs.get(key + 1));
      } else if (pairs.get(key).startsWith(MOUNT_PREFIX)) {
        mounts.add(pairs.get(key + 1));
      }
    }
  }

  /** Whether the command names an object store, or a file of sources that may name one. */
  boolean expectsObjectStore() {
    return has(words, OBJECT_STORE) || has(words, SOURCE_LIST_FLAG);
  }

  boolean mayUseObjectStore() {
    return mayUse(OBJECT_STORE);
  }

  boolean mayUseHadoopTls() {
    return mayUse(HADOOP_TLS);
  }

  /** A file of sources and a saved job have paths that only the native client reads. */
  private boolean mayUse(Pattern store) {
    return has(words, store) || has(mounts, store) || has(words, SOURCE_LIST_FLAG) || has(words, SAVED_JOB_FLAG);
  }

  private static boolean has(List<String> texts, Pattern pattern) {
    return texts.stream().anyMatch(text -> pattern.matcher(text).find());
  }
}
